"""Records a chain of 1,000 activities on Temporal, then times its Python SDK's Replayer on it."""

import asyncio
import os
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker
from timing import STEPS, measure


@activity.defn
async def add_one(value: int) -> int:
    return value + 1


@workflow.defn
class Chain:
    @workflow.run
    async def run(self) -> int:
        value = 0
        for _ in range(STEPS):
            value = await workflow.execute_activity(
                add_one, value, start_to_close_timeout=timedelta(minutes=2)
            )
        assert value == STEPS  # on every replay too
        return value


async def connect() -> Client:
    for _ in range(300):
        try:
            return await Client.connect(f"127.0.0.1:{os.environ['PORT']}")
        except RuntimeError:
            await asyncio.sleep(0.1)
    raise TimeoutError("the server did not come up")


async def record() -> WorkflowHistory:
    client = await connect()
    async with Worker(
        client, task_queue="bench", activities=[add_one], workflows=[Chain], workflow_runner=runner
    ):
        handle = await client.start_workflow(Chain.run, id="chain", task_queue="bench")
        assert await handle.result() == STEPS
    return await handle.fetch_history()


runner = UnsandboxedWorkflowRunner()
history = asyncio.run(record())
replayer = Replayer(workflows=[Chain], workflow_runner=runner)
measure(lambda: asyncio.run(replayer.replay_workflow(history)))
