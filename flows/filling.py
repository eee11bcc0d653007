"""Bring a model's store up to date: plan, amend, summarise, confirm, commit."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from calibrant.flows.runner import PROGRESS, Runner, retrying
from calibrant.monitor.checks.outcomes import short_of_events
from calibrant.monitor.checks.zeros import check_zeros, may_lack_zeros
from calibrant.monitor.config import Config
from calibrant.monitor.errors import CalibrantError, SourceChangedError
from calibrant.monitor.history import DayStatus
from calibrant.monitor.inputs.storing import store_inputs
from calibrant.monitor.sources.accounting import confirm_unchanged, with_repeats
from calibrant.monitor.sources.batch import Advance
from calibrant.monitor.sources.survey import Survey
from calibrant.monitor.store.amending import amend
from calibrant.monitor.store.commit import commit
from calibrant.monitor.store.merging import as_stored, merged
from calibrant.monitor.store.plan import Plan, Request, plan_run
from calibrant.monitor.store.reader import staged_history
from calibrant.monitor.store.state import State


def fill(
    config: Config,
    name: str,
    as_of: date,
    folder: Path,
    previous: State | None = None,
    runner: Runner | None = None,
    rebuild: bool = False,
    restate: tuple[date, date] | None = None,
    surveyed: Survey | None = None,
) -> Plan:
    runner = runner or Runner()
    request = Request(
        name=name,
        model=config.models[name],
        timezone=config.timezone,
        as_of=as_of,
        folder=folder,
        previous=previous,
        is_rebuild=rebuild,
        restate=restate,
        surveyed=surveyed,
    )
    attempt = retrying(SourceChangedError).wraps(partial(_attempt, runner))
    # At a new path, the old settings may pick other rows than those of the frozen days.
    if previous and request.is_edit and not (request.is_relocated and previous.days["frozen"].any()):
        # The sources' news is first taken in under the old settings, so that it is not mistaken for the edit's
        # effect. That fails where the edit follows a change in the source, such as a renamed column.
        with suppress(CalibrantError, ValidationError):
            old = previous.settings.as_config(config, name)
            as_before = replace(request, model=old.models[name], timezone=old.timezone, restate=None)
            # These sums are about to be compared with those of a whole read.
            _, caught_up = attempt(replace(as_before, may_amend=False))
            request = replace(request, previous=caught_up, is_caught_up=True)
    plan, state = attempt(request)
    if request.model.features:
        PROGRESS.get()(name, "reading the inputs", 0.9)
        runner.call(f"{name}: inputs", store_inputs, plan, state.days)
    return plan


def _attempt(runner: Runner, request: Request) -> tuple[Plan, State]:
    name, show = request.name, PROGRESS.get()
    show(name, "looking at the sources", 0)
    plan = runner.call(f"{name}: plan", plan_run, request, runner.cluster is not None)
    amended: list[pl.DataFrame] = []
    try:
        if plan.amendable:
            show(name, "adding new outcomes", 0.05)
            amended, left = runner.call(f"{name}: amend", amend, plan)
            plan = plan.reading_whole(left)
        made = runner.summarise(name, plan.batches, plan.folder, _progress(plan))
    except CalibrantError:  # a file that is being rewritten can fail in any way
        confirm_unchanged(plan.model, plan.timezone, plan.as_of, plan.survey)
        raise
    state = runner.call(f"{name}: store", store, plan, made, amended)
    show(name, "assessing", 0.9)
    return plan, state


def _progress(plan: Plan) -> Advance:
    show, rows, done = PROGRESS.get(), sum(sum(batch.rows) for batch in plan.batches), 0.0

    def advance(more: float) -> None:
        nonlocal done
        done = min(done + more, rows)
        show(plan.name, f"summarising {rows:,} rows", 0.1 + 0.8 * done / rows)

    return advance


def store(plan: Plan, made: list[pl.DataFrame], amended: list[pl.DataFrame]) -> State:
    """`made` are the results of `summarise_batch`, and `amended` those of `amend`."""
    read = pl.concat(made, how="vertical_relaxed") if made else pl.DataFrame()
    try:
        counted = [with_repeats(batch, read) for batch in plan.batches]
    finally:
        if plan.batches or plan.amendable or plan.changes.revised or not plan.is_survey_unchanged:
            confirm_unchanged(plan.model, plan.timezone, plan.as_of, plan.survey)
    remade = as_stored(plan, counted + amended)
    days = merged(plan, remade)
    pooled = days.filter(pl.col("status") != DayStatus.OUTDATED)
    short = short_of_events(plan.model, plan.as_of, pooled)
    if may_lack_zeros(plan.model, pooled):
        short += check_zeros(staged_history(plan, pooled)).withheld
    is_incomplete = pl.when(pl.col("day").is_in(short), status=DayStatus.MATURE)
    days = days.with_columns(status=is_incomplete.then(pl.lit(DayStatus.INCOMPLETE)).otherwise("status"))
    return commit(plan, days, remade)
