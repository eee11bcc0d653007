"""Time a command as its user would see it."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

CALIBRANT = [sys.executable, "-m", "calibrant.cli"]

# A process inherits its parent's peak memory, so a small one stands between the benchmark and the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
sys.exit(done.stderr if done.returncode else 0)
"""


class Timing(NamedTuple):
    seconds: float
    gibibytes: float


def timed(command: list, repeats: int = 1, prepare: Callable[[], object] = lambda: None) -> Timing:
    """The quickest of some runs."""
    timings = []
    for _ in range(repeats):
        prepare()
        os.sync()  # or the run would share the disk with the writing of its own input
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, command)])
        timings.append(Timing(*map(float, printed.split())))
    return min(timings)


def show(words: str, timing: Timing, baseline: Timing | None = None) -> None:
    ratio = f"{timing.seconds / baseline.seconds:6.2f} x" if baseline else ""
    memory = f"{timing.gibibytes:6.2f} GiB" if timing.gibibytes else ""
    print(f"{words:<58}{timing.seconds:7.2f} s{memory:10}{ratio}", flush=True)


@contextmanager
def prefect_server(home: Path) -> Iterator[None]:
    """A server on loopback, which the commands timed meanwhile will use."""
    with mock.patch.dict(os.environ, PREFECT_HOME=str(home)):
        import calibrant.flows  # noqa: F401 - turns usage reports off before Prefect is imported

        from prefect.server.api.server import SubprocessASGIServer  # isort: skip

        server = SubprocessASGIServer()
        server.start(timeout=180)
        try:
            with mock.patch.dict(os.environ, PREFECT_API_URL=server.api_url):
                yield
        finally:
            server.stop()
