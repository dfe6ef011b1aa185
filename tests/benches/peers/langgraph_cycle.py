"""1,000 supersteps around a cycle of two nodes, on LangGraph with its SQLite checkpointer."""

import os
import sqlite3
import uuid
from pathlib import Path
from typing import TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from timing import STEPS, measure


class Counter(TypedDict):
    value: int


def add_one(state: Counter) -> Counter:
    return {"value": state["value"] + 1}


database = sqlite3.connect(Path(os.environ["DATA"], "checkpoints.db"), check_same_thread=False)
database.execute("PRAGMA synchronous=FULL")
graph = (
    StateGraph(Counter)
    .add_sequence([("a", add_one), ("b", add_one)])
    .add_edge(START, "a")
    .add_conditional_edges("b", lambda state: "a" if state["value"] < STEPS else END)
    .compile(checkpointer=SqliteSaver(database))
)


def cycle() -> None:
    config = RunnableConfig(
        configurable={"thread_id": str(uuid.uuid4())}, recursion_limit=STEPS + 100
    )
    result = graph.invoke(Counter(value=0), config, durability="sync")
    assert result["value"] == STEPS, result


measure(cycle)
