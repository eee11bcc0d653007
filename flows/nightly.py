"""The night as a Prefect flow."""

import string
from collections.abc import Callable
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.events import emit_event

from calibrant.flows.night import Night, run_night
from calibrant.flows.runner import RETRY_SECONDS, P, R, Runner
from calibrant.monitor.alerts import Announcement
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import CalibrantError, SourceBusyError
from calibrant.monitor.text import printable

ARTIFACT_KEY = "calibrant-verdict"


class NightFailedError(CalibrantError):
    """Fails the flow run once every model has had its turn."""

    def __init__(self, night: Night) -> None:
        super().__init__(night)
        self.night = night

    def __str__(self) -> str:
        failed = [f"{run.name}: {run.failure}" for run in self.night.models if run.failure]
        return " ".join(failed) or "A notification could not be sent."


@flow(name="calibrant", persist_result=False)
def nightly(
    config: Path = Path("calibrant.toml"),
    as_of: date | None = None,
    model: str | None = None,
    rebuild: bool = False,
) -> Night:
    """Summarise the days that changed, judge each model, write its report and send its alerts."""
    night = run_night(load_config(config), as_of, model, rebuild, _TaskRunner())
    create_markdown_artifact(_markdown(night), key=ARTIFACT_KEY, description=f"Verdicts as of {night.as_of}")
    if night.has_failed:
        raise NightFailedError(night)
    return night


class _TaskRunner(Runner):
    def __init__(self) -> None:
        self.events = _emit

    def call(self, name: str, step: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        # The arguments stay in the closure, where Prefect neither walks through nor hashes them.
        @task(
            name=step.__name__,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=list(RETRY_SECONDS),
            retry_condition_fn=_is_passing,
        )
        def run_step() -> R:
            return step(*args, **kwargs)

        return run_step()


def _is_passing(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, SourceBusyError)


def _emit(announcement: Announcement) -> None:
    incident = announcement.incident
    emitted = emit_event(
        f"calibrant.incident.{announcement.event}",
        {
            "prefect.resource.id": f"calibrant.model.{incident.model}",
            "calibrant.incident.kind": incident.kind,
        },
        payload={key: None if value is None else str(value) for key, value in asdict(incident).items()},
    )
    if emitted is None:
        raise CalibrantError("Prefect did not take the event")


def _markdown(night: Night) -> str:
    lines = ["| Model | Status | Verdict | Report |", "|---|---|---|---|"]
    for run in night.models:
        status, text = (run.verdict.status, run.verdict.headline) if run.verdict else ("failed", run.failure)
        lines.append("| " + " | ".join(map(_as_text, (run.name, status, text, run.report or ""))) + " |")
    return "\n".join(lines)


def _as_text(value: object) -> str:
    return "".join(f"\\{char}" if char in string.punctuation else char for char in printable(str(value)))
