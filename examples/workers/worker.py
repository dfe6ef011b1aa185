"""An outside worker. It needs REPRISE_SERVER, and a REPRISE_TOKEN with the `work` scope."""

import json
import os
import time
from typing import Any
from urllib.request import Request, urlopen


def post(path: str, body: object = None) -> Any:
    request = Request(
        f"{os.environ['REPRISE_SERVER']}/v1/{path}",
        data=json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {os.environ['REPRISE_TOKEN']}"},
    )
    with urlopen(request, timeout=60) as response:
        return json.loads(response.read() or "null")


def count_words(text: str) -> int:
    return len(text.split())


def work_once() -> None:
    if task := post("queues/text/poll?wait=30s"):
        try:
            result = count_words(task["input"])
        except Exception as error:  # noqa: BLE001 - the host decides whether to try again
            post(f"tasks/{task['token']}/fail", {"message": str(error)})
        else:
            post(f"tasks/{task['token']}/complete", result)


if __name__ == "__main__":
    while True:
        try:
            work_once()
        except OSError as error:
            # An attempt that goes unreported times out, and is offered again.
            print(f"cannot report to the host: {error}")
            time.sleep(1)
