"""Run the flow against the user's Prefect API, or against an embedded server started for it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date
from pathlib import Path
from uuid import UUID

from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, TaskRunFilter, TaskRunFilterName
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from calibrant.flows.api import explaining_api_failure, refuse_if_unreachable
from calibrant.flows.night import LAST_STEP, Night
from calibrant.flows.nightly import NightFailedError, nightly
from calibrant.flows.password import password_protected
from calibrant.flows.runner import PROGRESS

START_SECONDS = 180
RECORD_SECONDS = 30


def run_as_flow(
    config: Path, as_of: date, model: str | list[str] | None, rebuild: bool, restate: tuple[date, date] | None
) -> Night:
    """Gives the night's results even when a model's failure has failed the flow run."""
    is_embedded = get_current_settings().api.url is None
    with _embedded_server() if is_embedded else nullcontext(), explaining_api_failure():
        refuse_if_unreachable()
        PROGRESS.get()("Prefect", "started", 1)
        state = nightly(config, as_of, model, rebuild, restate, return_state=True)
        if is_embedded and state.state_details.flow_run_id:
            _wait_until_recorded(state.state_details.flow_run_id)
        try:
            night: Night = state.result()
        except NightFailedError as failure:
            return failure.night
    return night


@contextmanager
def _embedded_server() -> Iterator[None]:
    from prefect.server.api.server import SubprocessASGIServer

    home, server = get_current_settings().home, SubprocessASGIServer()
    with password_protected():
        try:
            # Two first starts would race to create the database.
            with FileLock(home / "calibrant-start.lock"):
                server.start(timeout=START_SECONDS)
            with temporary_settings({PREFECT_API_URL: server.api_url}):
                yield
        finally:
            server.stop()


def _wait_until_recorded(flow_run: UUID) -> None:
    """Task runs reach the server as events, in order. Stopped straight away, it would drop most of them."""
    EventsWorker.drain_all(at_exit=False)
    APILogWorker.drain_all(at_exit=False)
    ours = FlowRunFilter(id=FlowRunFilterId(any_=[flow_run]))
    last = TaskRunFilter(name=TaskRunFilterName(any_=[LAST_STEP]))
    deadline = time.monotonic() + RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if any(run.end_time for run in client.read_task_runs(flow_run_filter=ours, task_run_filter=last)):
                return
            time.sleep(0.1)
