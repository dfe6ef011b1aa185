"""How the Python drivers are timed: by the method of `timeSteps` in workloads.ts."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable

STEPS = 1000


def measure(call: Callable[[], object]) -> None:
    """Times a call of `STEPS` steps, one at a time, and prints the median as a line of JSON."""
    peer, workload = sys.argv[1:]
    span = int(os.environ["PEERS_SECONDS"])
    repeat(call, span / 2)  # to warm up
    times = repeat(call, span)
    seconds = statistics.median_high(times)
    figures = {
        "seconds": round(seconds, 4),
        "steps_per_s": round(STEPS / seconds),
        "runs": len(times),
    }
    print(json.dumps({"peer": peer, "workload": workload} | figures, separators=(",", ":")))


def repeat(call: Callable[[], object], seconds: float) -> list[float]:
    times = []
    start = time.perf_counter()
    while (before := time.perf_counter()) - start < seconds:
        call()
        times.append(time.perf_counter() - before)
    return times
