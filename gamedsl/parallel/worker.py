"""One worker of a local cluster, as a process."""

import asyncio
import json
import os
import sys
import threading

from gamedsl.parallel.local import CANNOT_START, LOOPBACK, SETTINGS


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


async def _work() -> None:
    try:
        import dask
        from distributed import Security, Worker

        dask.config.set(SETTINGS)
        orders = json.loads(sys.stdin.readline())
        threading.Thread(target=_end_with_parent, daemon=True).start()
        worker = await Worker(
            orders["address"],
            nthreads=1,
            host=LOOPBACK,
            dashboard=False,
            dashboard_address=f"{LOOPBACK}:0",
            memory_limit=0,
            local_directory=orders["scratch"],
            security=Security(require_encryption=True, **orders["keys"]),
        )
    except Exception:
        os._exit(CANNOT_START)
    await worker.finished()


if __name__ == "__main__":
    asyncio.run(_work())
