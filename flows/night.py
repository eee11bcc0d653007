"""The night's job, written once: it runs the same way with Prefect and without."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from polars.exceptions import PanicException

from calibrant.flows.filling import fill
from calibrant.flows.runner import PROGRESS, Runner
from calibrant.flows.steps import assess_and_record, assess_apart, not_rewound, refuse_if_outrun, report_apart
from calibrant.flows.workers import WorkerDiedError, result_of, side_by_side
from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Config
from calibrant.monitor.config_file import select_models
from calibrant.monitor.errors import CalibrantError, DataError, NothingDueError, UsageError
from calibrant.monitor.incidents import retire
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.log import log_settings
from calibrant.monitor.scratch import scratch_folder
from calibrant.monitor.sources.copies import keeping_copies
from calibrant.monitor.store import locked
from calibrant.monitor.store.state import SPARE_STATE, NewerStoreError, State, read_state, remove_unused
from calibrant.reports import write_index, write_report
from calibrant.reports.delivery import Announcement, Outbox, Receipt, beat, deliver, notify_failure
from calibrant.reports.exports import write_daily_metrics, write_prometheus
from calibrant.reports.glance import retired_glance, unjudged_glance
from calibrant.reports.index import INDEX, mark_started, note_unreported
from calibrant.reports.wording.data import remarks
from calibrant.reports.wording.verdict import Verdict, retired_verdict, verdict

LAST_STEP = "write the index"

Events = Callable[[Announcement], object] | None
"""Told of each incident that opens or closes."""

logger = logging.getLogger("calibrant")


@dataclass(frozen=True)
class ModelRun:
    """One model's night: a `verdict` and a `report`, or a `failure`."""

    name: str
    verdict: Verdict | None = None
    report: Path | None = None
    days_read: int = 0
    """Whole, or only for their new outcomes."""
    notes: tuple[str, ...] = ()
    incidents: tuple[Incident, ...] = ()
    """Those that are open, the gravest first."""
    failure: str | None = None
    is_look_back: bool = False
    is_recorded: bool = False
    """Whether its incidents reached the ledger. They are then announced, even if the report failed."""

    @property
    def record(self) -> dict[str, Any]:
        """As `run --format json` gives it."""
        status, headline = (
            (self.verdict.status, self.verdict.headline) if self.verdict else ("failed", self.failure)
        )
        incidents = [incident.record for incident in self.incidents]
        return {
            "model": self.name,
            "status": status,
            "headline": headline,
            "report": self.report,
            "incidents": incidents,
        }


@dataclass(frozen=True)
class Night:
    as_of: date
    models: tuple[ModelRun, ...]
    index: Path
    receipts: tuple[Receipt, ...] = ()

    @property
    def has_failed(self) -> bool:
        """An alert that reached no one is a failure too."""
        return any(run.failure for run in self.models) or any(receipt.failure for receipt in self.receipts)

    @property
    def has_incident(self) -> bool:
        return any(run.verdict and run.verdict.status == "incident" for run in self.models)


def run_night(
    config: Config,
    as_of: date | None = None,
    model: str | Sequence[str] | None = None,
    rebuild: bool = False,
    runner: Runner | None = None,
    events: Events = None,
    restate: tuple[date, date] | None = None,
) -> Night:
    """Run every model, or those named. A model that fails does not stop the others."""
    runner, as_of = runner or Runner(), checked_as_of(config, as_of)
    jobs = [_Job(config, name, as_of, rebuild, restate) for name in select_models(config, model)]
    if current := [job.name for job in jobs if not job.looks_back()]:
        with suppress(CalibrantError, OSError):  # the models still run, and writing the index will say why
            mark_started(config.reports_folder, current)
    with closing(_finished(jobs, runner)) as finished:
        runs = tuple(finished)
    owners = {name: each.owner for name, each in config.models.items()}
    failures = {run.name: run.failure for run in runs if run.failure and not run.is_look_back}
    receipts = _announce(runs, config, as_of, runner, events)
    receipts += notify_failure(config.notify, failures, config.output, owners)
    night = Night(
        as_of, runs, runner.call(LAST_STEP, write_index, config.reports_folder, owners, failures), receipts
    )
    write_prometheus(config.output, config.reports_folder)
    if night.has_failed or all(run.is_look_back for run in runs):
        return night
    return replace(night, receipts=receipts + beat(config.heartbeat))


def checked_as_of(config: Config, as_of: date | None) -> date:
    today = datetime.now(ZoneInfo(config.timezone)).date()
    if as_of and as_of > today:
        raise UsageError(
            f"The as-of day {as_of} is in the future, where outcomes that are still due would be read as "
            f"final. Give {today} or earlier."
        )
    return as_of or today - timedelta(1)


def _finished(jobs: Sequence["_Job"], runner: Runner) -> Generator[ModelRun, None, None]:
    """In the config's order. A cluster spreads each model's days itself, so there the models take turns."""
    if len(jobs) == 1 or runner.cluster:
        yield from (job.run(runner) for job in jobs)
        return
    with side_by_side({job.name: job.run for job in jobs}, runner) as futures:
        for job, future in zip(jobs, futures, strict=True):
            try:
                yield result_of(future)
            except WorkerDiedError as error:
                PROGRESS.get()(job.name, "failed", 1)
                # It may have died after its incidents were recorded, and no channel is told anything twice.
                yield ModelRun(
                    job.name,
                    failure=str(error),
                    is_look_back=job.is_look_back,
                    is_recorded=not job.is_look_back,
                )


def _announce(
    runs: Sequence[ModelRun], config: Config, as_of: date, runner: Runner, events: Events
) -> tuple[Receipt, ...]:
    """Once every model has run, so that a channel can hear of them together."""

    def link(page: Path | None) -> str | None:
        if page and config.report_url:
            return f"{config.report_url}/{quote('/'.join(page.parts[len(config.reports_folder.parts) :]))}"
        return str(page) if page else None

    index, recorded = link(config.reports_folder / INDEX), {run.name: run for run in runs if run.is_recorded}
    outboxes = [
        Outbox(name, config.store_folder(name), as_of, config.models[name].owner, link(run.report), index)
        for name, run in recorded.items()
    ]
    others = [config.store_folder(name) for name in config.models if name not in recorded]
    return (
        runner.call("notify", deliver, outboxes, config.notify, events=events, others=others)
        if outboxes
        else ()
    )


def _explained(name: str, error: BaseException) -> str:
    if isinstance(error, CalibrantError | OSError):
        return str(error)
    logger.error("%s failed on a fault in Calibrant", name, exc_info=error)
    return f"Calibrant itself failed, with {error!r}. Please report this, with the log's traceback."


@dataclass
class _Job:
    """All of a model's night but its messages. It can be sent to a worker."""

    config: Config
    name: str
    as_of: date
    rebuild: bool
    restate: tuple[date, date] | None
    is_look_back: bool = field(default=False, init=False)
    is_recorded: bool = field(default=False, init=False)

    def looks_back(self) -> bool:
        """As far as can be told without the lock. A store that cannot be read is left for `run` to explain."""
        with suppress(CalibrantError, OSError):
            self._latest_state(self.config.store_folder(self.name))
        return self.is_look_back

    def run(self, runner: Runner) -> ModelRun:
        folder = self.config.store_folder(self.name)
        try:
            self._show("waiting for the store", 0)
            with locked(folder):
                latest = self._latest_state(folder)
                if not (latest and self.is_look_back):
                    return self._bring_up_to_date(runner, folder, latest)
            return self._look_back(runner, latest)
        except (Exception, PanicException) as error:  # noqa: BLE001 - it fails this model alone
            failure = _explained(self.name, error)
        finally:
            self._show("done", 1)
        return ModelRun(
            self.name, failure=failure, is_look_back=self.is_look_back, is_recorded=self.is_recorded
        )

    def _latest_state(self, folder: Path) -> State | None:
        """It also settles whether this run looks back."""
        try:
            latest = read_state(folder)
        except DataError as damage:
            if not self.rebuild or isinstance(damage, NewerStoreError):
                raise
            latest = read_state(folder, SPARE_STATE)
        self.is_look_back = bool(latest and self.as_of < latest.as_of)
        return latest

    def _bring_up_to_date(self, runner: Runner, folder: Path, previous: State | None) -> ModelRun:
        call, config, name = runner.call, self.config, self.name
        # A retired model ends once a run has judged its last outcomes. Its sources may then be gone.
        judged_to = previous.as_of if previous else self.as_of
        has_ended = config.models[name].has_ended(min(self.as_of, judged_to + timedelta(1)))
        was_seen_retired = previous and config.models[name].has_retired(previous.as_of)  # and not outrun
        is_left = bool(has_ended and was_seen_retired and not (self.rebuild or self.restate))
        if not self.rebuild:  # whose state may be the spare, and older than some parts
            remove_unused(folder, previous)  # or a model that fails every night would fill the disk
        try:
            days_read = set() if is_left else self._fill_store(runner, folder, previous)
        except NothingDueError as reason:
            if previous:
                raise
            glance = unjudged_glance(config.models[name], str(reason))
            note_unreported(config.reports_folder / name, glance)
            return ModelRun(name, Verdict(glance.state, str(reason)))
        refuse_if_outrun(config, name)
        if is_left:
            return self._leave_retired(folder)
        assessment = call(f"{name}: assess", assess_and_record, config, name, bool(self.restate), has_ended)
        self.is_recorded = True
        self._show("writing the report", 0.95)
        report = call(f"{name}: report", write_report, assessment, config.reports_folder)
        call(f"{name}: export", write_daily_metrics, config, assessment.history, days_read)
        notes, incidents = _notes(assessment), _open(assessment)
        return ModelRun(name, verdict(assessment), report, len(days_read), notes, incidents, is_recorded=True)

    def _leave_retired(self, folder: Path) -> ModelRun:
        model = self.config.models[self.name]
        log_settings(self.config, self.name, self.as_of)
        retire(folder, self.as_of)
        report = note_unreported(self.config.reports_folder / self.name, retired_glance(model))
        return ModelRun(self.name, retired_verdict(model), report, is_recorded=True)

    def _look_back(self, runner: Runner, latest: State) -> ModelRun:
        call, config, name = runner.call, self.config, self.name
        if self.rebuild or self.restate:
            option = "--rebuild" if self.rebuild else "--restate"
            raise UsageError(
                f"The store is at {latest.as_of}, and {option} cannot move it back. Leave out --as-of."
            )
        with scratch_folder() as scratch:
            days_read = self._fill_store(runner, scratch, None)
            assessment = call(f"{name}: assess", assess_apart, config, name, scratch)
            report = call(f"{name}: report", report_apart, assessment, config.reports_folder)
        notes = (*not_rewound(config.models[name], latest, assessment), *_notes(assessment))
        return ModelRun(
            name, verdict(assessment), report, len(days_read), notes, _open(assessment), is_look_back=True
        )

    def _fill_store(self, runner: Runner, folder: Path, previous: State | None) -> set[date]:
        with keeping_copies():
            plan = fill(
                self.config, self.name, self.as_of, folder, previous, runner, self.rebuild, self.restate
            )
        return {day for batch in plan.batches for day in batch.days} | plan.amendable

    def _show(self, doing: str, share: float) -> None:
        PROGRESS.get()(self.name, doing, share)


def _open(assessment: Assessment) -> tuple[Incident, ...]:
    return tuple(replace(incident, finding=None) for incident in assessment.open_incidents)


def _notes(assessment: Assessment) -> tuple[str, ...]:
    return tuple(remarks(assessment.data.notes, assessment.history.model))
