"""Rehearse a model's first night in a temporary store, and say what would make its figures wrong."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException

from calibrant.flows.filling import fill
from calibrant.flows.runner import Runner
from calibrant.monitor.assessment import Assessment, assess
from calibrant.monitor.checks.excusing import is_excused
from calibrant.monitor.checks.findings import OutcomesMissing, PredictionsStopped
from calibrant.monitor.checks.predictions import silence
from calibrant.monitor.config import Config, Model
from calibrant.monitor.errors import CalibrantError, NothingDueError
from calibrant.monitor.history import OBSERVED, DayStatus, History
from calibrant.monitor.incidents import identify
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.onboarding.fading import Fading, find_fading
from calibrant.monitor.onboarding.joins import check_ids
from calibrant.monitor.onboarding.relation import check_relation
from calibrant.monitor.onboarding.remarks import Level, Remark
from calibrant.monitor.scratch import scratch_folder
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources.copies import keeping_copies
from calibrant.monitor.sources.survey import Survey, survey_sources
from calibrant.monitor.store import read_history
from calibrant.monitor.store.state import read_state
from calibrant.monitor.summary.sampling import as_sampled
from calibrant.reports import write_index, write_report
from calibrant.reports.wording import describe, with_incidents
from calibrant.reports.wording.data import remarks

ISSUE_DAY = pl.coalesce("issued", "day")


def rehearse(config: Config, name: str, as_of: date) -> list[Remark]:
    try:
        with scratch_folder() as scratch, keeping_copies():
            return [*_rehearse(config, name, as_of, scratch)]
    except NothingDueError as reason:
        return [Remark(Level.WARNING, f"{reason} Until then, little can be checked.")]
    except (CalibrantError, OSError) as error:
        return [Remark(Level.FAULT, str(error))]
    except (Exception, PanicException) as error:  # noqa: BLE001  # the other models are still to be checked
        message = f"Calibrant itself failed, with {error!r}, and so would a run. Please report this."
        return [Remark(Level.FAULT, message)]


def _rehearse(config: Config, name: str, as_of: date, scratch: Path) -> Iterator[Remark]:
    model, store, end = config.models[name], scratch / "store", as_of
    survey = Runner().call(f"{name}: survey", survey_sources, model, config.timezone)
    dates = pl.concat(
        [survey.entries.select(ISSUE_DAY).to_series(), survey.entries["last_outcome"]]
    ).drop_nulls()
    if last := _stopped_after(survey, model, as_of):
        # An old extract is no fault of the config, and is judged as of when it was taken.
        end = max(dates.filter(dates <= as_of))
        yield Remark(
            Level.WARNING,
            f"The last predictions are dated {last}, so a run will report that they "
            f"stopped. If this is an extract taken on {end}, use `calibrant run --as-of {end}`.",
        )
    survey = fill(config, name, end, store, surveyed=survey).survey
    assessment = with_incidents(assess(read_history(config, name, store)))
    write_report(replace(assessment, incidents=identify(assessment.incidents)), scratch / "reports")
    write_index(scratch / "reports", [name], {})
    yield from _remarks(assessment, survey)
    if end < as_of and (
        model.outcomes.omits_zeros or end < max([*dates, *survey.entries["day"].drop_nulls()])
    ):
        fill(config, name, as_of, store, read_state(store))  # tonight's run will read these later rows too


def _stopped_after(survey: Survey, model: Model, as_of: date) -> date | None:
    """The day of the last predictions, if a run would report that they have stopped."""
    made = survey.made_by(as_of).group_by(day=ISSUE_DAY).agg(pl.sum("rows"))
    stops, _ = silence(made.filter(pl.col("day") <= as_of).sort("day"), as_of)
    return next((each.last for each in stops if not is_excused(each, model, as_of)), None)


def _remarks(assessment: Assessment, survey: Survey) -> Iterator[Remark]:
    history, data = assessment.history, assessment.data
    mature = _mature_days(history)
    yield from (
        Remark(Level.NOTE, note) for note in (_overview(history, mature), *remarks(data.notes, history.model))
    )
    yield from check_relation(history)
    fading = None if history.model.outcomes.time else find_fading(mature)
    if fading:
        yield _short_horizon(history, fading)
    # Outcomes that are still to come would pass for a poor join, and for a broken feed.
    yield from check_ids(history, survey, None if fading else mature)
    explained = (PredictionsStopped, OutcomesMissing) if fading else PredictionsStopped
    for finding in *data.findings, *assessment.inputs.findings:
        if not (finding.closed or isinstance(finding, explained)):
            yield Remark(Level.FAULT, describe(finding, history.model))


def _mature_days(history: History) -> pl.DataFrame:
    """With the rows that could have an outcome, and the events that those which have one predicted."""
    days = history.days.filter(status=DayStatus.MATURE)
    return days.with_columns(expected="predicted", observed=OBSERVED)


def _overview(history: History, mature: pl.DataFrame) -> str:
    days, model = history.days, history.model
    read = f"{days['rows'].sum():,} predictions from {days['day'][0]} to {days['day'][-1]}."
    if mature.is_empty() and (days["status"] == DayStatus.INCOMPLETE).any():
        return read
    if mature.is_empty():
        return f"{read} None is {model.horizon_days} days old yet, so the outcomes could be checked only in part."
    known = f"{read} {mature['with_outcome'].sum():,} are mature and have an outcome"
    if not kind_of(model).has_labels:
        return f"{known}."
    events, expected = mature["events"].sum(), mature["expected"].sum()
    if history.is_sampled:
        cells = as_sampled(history.in_outline.mature().with_outcomes().bins.filter(ALL_ROWS), is_sampled=True)
        expected = cells.select(pl.sum("sum_p")).collect().item()
        known += ", in a sample drawn by outcome"
    return f"{known}: {events:,} {model.event_name}, where {expected:,.0f} were predicted."


def _short_horizon(history: History, fading: Fading) -> Remark:
    return Remark(
        Level.FAULT,
        f"{fading} {'Unless that fall is real, the' if fading.of_events else 'The'} horizon of "
        f"{history.model.horizon_days} days is too short. Set `horizon_days` to the time that the slowest outcomes "
        f"take: over {(history.as_of - fading.since).days} days"
        f"{', and perhaps several times that' if fading.found else ''}.",
    )
