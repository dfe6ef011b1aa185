"""The same activity on a stock Temporal worker. It needs the package `temporalio`."""

import asyncio

from temporalio import activity
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker


@activity.defn
async def count_words(text: str) -> int:
    return len(text.split())


async def main() -> None:
    settings = ClientConfig.load_client_connect_config()
    settings.setdefault("target_host", "localhost:7233")
    client = await Client.connect(**settings)
    await Worker(client, task_queue="text", activities=[count_words]).run()


if __name__ == "__main__":
    asyncio.run(main())
