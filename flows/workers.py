"""Run jobs side by side, each in a worker process, so that one that is killed takes no other with it.

The standard library's pools will not do: one death breaks the whole pool, and their workers import the user's
main script again. A forked child would hang in polars.
"""

import logging
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from typing import Any

import duckdb
import polars as pl

from calibrant.flows.runner import PROGRESS, R, Runner
from calibrant.flows.worker import Progress, Reply, StepReady
from calibrant.monitor.errors import CalibrantError
from calibrant.monitor.scratch import scratch_folder

MOST_WORKERS = 4
WORKER_BYTES = 1_500_000_000

# Ctrl-C is for the parent, which then ends its workers.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
turn, *sys.path = sys.argv[1:]
from calibrant.flows.process import tune_process
tune_process()
from calibrant.flows.worker import serve
serve(turn)
"""


class WorkerDiedError(CalibrantError):
    """The process that ran a job ended before the job did."""


@contextmanager
def side_by_side(jobs: Mapping[str, Callable[[Runner], R]], runner: Runner) -> Iterator[list[Future[R]]]:
    """Each job, and each of its steps, is a call of `runner`. Leaving stops whatever is still running."""

    def run_model(job: Callable[[Runner], R]) -> R:
        worker = idle.get()
        try:
            return worker.run(job)
        finally:
            idle.put(worker)

    def submit(name: str) -> Future[R]:
        return threads.submit(copy_context().run, lambda: runner.call(name, run_model, jobs[name]))

    with scratch_folder() as scratch, ThreadPoolExecutor(count := _worker_count()) as threads:
        workers = [_Worker(runner, scratch / "large.lock") for _ in range(min(count, len(jobs)))]
        idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in workers:
            idle.put(worker)
        try:
            yield list(map(submit, jobs))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.dismiss()
            for worker in workers:
                worker.wait()


def result_of(future: Future[R]) -> R:
    """In short waits: polars' signal handler resumes a long one, which would then never hear Ctrl-C."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


def _worker_count() -> int:
    """DuckDB's default memory follows a container's limit, and polars' threads its CPU quota and affinity."""
    with duckdb.connect(config={"threads": 1}) as connection:
        ((memory,),) = connection.sql(
            "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        ).fetchall()
    return max(1, min(MOST_WORKERS, pl.thread_pool_size(), int(memory) // WORKER_BYTES))


class _Worker:
    """The parent's end of a worker process, which is started whenever a job finds none."""

    def __init__(self, runner: Runner, turn: Path) -> None:
        self._runner, self._turn = runner, turn
        self._process: Any = None  # a `Popen`, from the first job on
        self._starting, self._is_dismissed = Lock(), False

    def run(self, job: Callable[[Runner], R]) -> R:
        self._start()
        result: R = self._ask(job)
        return result

    def dismiss(self) -> None:
        with self._starting, suppress(OSError):
            self._is_dismissed = True
            if self._process:
                self._process.stdin.close()

    def wait(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # which closes its pipes, and waits
                pass

    def _start(self) -> None:
        with self._starting:
            if self._is_dismissed:
                raise WorkerDiedError("The run was stopped.")
            if self._process is None or self._process.poll() is not None:
                self.wait()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM, self._turn, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                )

    def _ask(self, order: object) -> Any:
        """Act on what the worker says, until it replies."""
        self._send(order)
        while True:
            match self._receive():
                case Progress(model, doing, share):
                    PROGRESS.get()(model, doing, share)
                case logging.LogRecord() as record:
                    logging.getLogger(record.name).handle(record)
                case StepReady(name, function):
                    self._attend(name, function)
                case Reply(value, is_last):
                    if is_last:
                        self.wait()
                    return value

    def _attend(self, name: str, function: str) -> None:
        def attempt() -> None:
            if failure := self._ask(True):
                raise failure

        attempt.__name__ = function
        with suppress(Exception):  # the worker raises the step's own error, and its job reports that
            self._runner.call(name, attempt)
        self._send(False)

    def _send(self, order: object) -> None:
        with suppress(OSError, ValueError):  # it has died or been dismissed, as `_receive` will find
            self._process.stdin.write(pickle.dumps(order))
            self._process.stdin.flush()

    def _receive(self) -> object:
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, ValueError, pickle.UnpicklingError):
            self.wait()
            status = self._process.returncode
            raise WorkerDiedError(
                f"Its process ended {f'on signal {-status}' if status < 0 else f'with status {status}'}, as when "
                "the system runs out of memory. Its store is whole. Give the run 4 GiB of memory, and run again."
            ) from None
