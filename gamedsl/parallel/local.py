"""A Dask cluster of this machine, for one run: on loopback, with no dashboard, and shut to other users by TLS.

The workers are plain subprocesses. Those of `multiprocessing` would run the user's script again, and hear its Ctrl-C.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from gamedsl.diagnostics import ModelError
from gamedsl.diagnostics.extras import require_extra

if TYPE_CHECKING:
    from gamedsl.parallel.pool import Pool

LOOPBACK = "127.0.0.1"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Else glibc hands a thread's freed arrays back to the system after every batch, and takes them again page by page.
KEEP_MEMORY = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
CANNOT_START = 3  # a worker's exit status
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 1,
    "distributed.scheduler.worker-ttl": None,  # a solver may hold the interpreter for long
    "distributed.comm.timeouts.connect": "10s",  # how long a worker that has just died is asked for its answer
    "distributed.worker.profile.enabled": False,
}


class _Crew:
    """Each worker reads its orders from standard input, and ends when that closes, however this process ends."""

    def __init__(self, size: int) -> None:
        self._orders = b""
        self._processes = [self._hired() for _ in range(size)]

    def _hired(self) -> subprocess.Popen[bytes]:
        path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        environment = ONE_THREAD | KEEP_MEMORY | dict(os.environ) | path
        command = [sys.executable, "-P", "-m", "gamedsl.parallel.worker"]
        quiet = subprocess.DEVNULL
        return subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
        )

    def _briefed(self, process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(self._orders)
        return process

    def brief(self, orders: dict[str, Any]) -> None:
        self._orders = json.dumps(orders).encode() + b"\n"
        for process in self._processes:
            self._briefed(process)

    def tend(self) -> None:
        for place, process in enumerate(self._processes):
            if process.poll() == CANNOT_START:
                raise ModelError("a worker process could not start", hint="leave out `jobs`")
            if process.returncode is not None:
                _dismiss(process)
                self._processes[place] = self._briefed(self._hired())

    def dismiss(self) -> None:
        for process in self._processes:
            _dismiss(process)


def _dismiss(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


@contextmanager
def local_pool(size: int) -> Iterator["Pool"]:
    with ExitStack() as closing:
        scratch = closing.enter_context(TemporaryDirectory(prefix="gamedsl-"))
        crew = _Crew(size)  # first, so that they load Dask while this process does
        closing.callback(crew.dismiss)
        require_extra("cluster", "running on several processes", "distributed", "cryptography")
        import dask
        from distributed import Client, LocalCluster, Security

        from gamedsl.parallel.pool import Pool, without_logs

        closing.enter_context(dask.config.set(SETTINGS))
        closing.enter_context(without_logs())
        security = Security.temporary()
        cluster = LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            security=security,
            silence_logs=False,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        )
        closing.enter_context(cluster)
        keys = {name: getattr(security, name) for name in ("tls_ca_file", "tls_worker_key", "tls_worker_cert")}
        crew.brief({"address": cluster.scheduler_address, "keys": keys, "scratch": scratch})
        client = closing.enter_context(Client(cluster, set_as_default=False))
        closing.callback(crew.dismiss)  # before the scheduler closes, which would wait for their jobs
        yield Pool(client, crew.tend, ahead=1)
