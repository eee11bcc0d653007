"""Check the merged days as a whole, and make them the store's one state."""

from datetime import date, timedelta
from uuid import uuid4

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.history import HAS_FIGURES, DayStatus, set_aside_by_reason
from calibrant.monitor.sources.matching import refuse_if_no_id_matches
from calibrant.monitor.sources.screening import Reason, refuse_if_too_many
from calibrant.monitor.store.packing import repacked
from calibrant.monitor.store.plan import Plan
from calibrant.monitor.store.state import State, part_file, remove_unused, write_state, write_table


def commit(plan: Plan, days: pl.DataFrame, remade: pl.DataFrame) -> State:
    """`remade` are the days that were read, adopted or not. If the days are refused, the old state stands."""
    _refuse_if_unsound(plan, days)
    state = State(
        as_of=plan.as_of,
        settings=plan.settings,
        days=repacked(plan.folder, days, pl.concat([plan.stored, remade], how="diagonal")),
        undated_rows=plan.survey.undated_rows,
        unused_outcomes=_unused_outcomes(plan, days),
        assumed_negative=_assumed_negative(plan),
        unknown_labels=_unknown_labels(plan),
        passed_over=plan.survey.passed_over,
        earlier_start=_earlier_start(plan, days),
        survey=_saved_survey(plan),
        versions=plan.versions,
        issues=_issues(plan),
        last_issues=plan.survey.last_issues(plan.as_of),
    )
    if plan.is_rebuild or not (plan.previous and plan.previous.is_same_as(state)):
        write_state(plan.folder, state)
    remove_unused(plan.folder, state)
    return state


def _refuse_if_unsound(plan: Plan, days: pl.DataFrame) -> None:
    model, pooled = plan.model, days.filter(pl.col("status") != DayStatus.OUTDATED)
    if pooled.is_empty():
        raise DataError(
            "Every day has fewer rows or outcomes than were stored under the earlier settings, which may be a purge "
            "or the edit's doing. Make the edit one setting at a time, or accept what the sources now hold with "
            f"`calibrant run --model {plan.name} --restate {days['day'][0]} {days['day'][-1]}`."
        )
    set_aside = set_aside_by_reason(pooled) | {Reason.NO_DATE.value: plan.survey.undated_rows}
    rows = int(pooled["rows"].sum()) + sum(set_aside.values())
    refuse_if_too_many(set_aside, rows, model.predictions.path, plan.survey.label_counts)
    _refuse_outcomes_without_id(plan, days)

    mature = pooled.filter(status=DayStatus.MATURE)
    is_due = mature.height or plan.survey.outcomes["rows"].sum()
    if model.outcomes.path and is_due and not pooled["arrivals"].list.len().sum():
        refuse_if_no_id_matches(model, plan.timezone, plan.survey)
    total = mature.select(pl.col("rows", "unobserved", "with_outcome", "events").sum()).row(0, named=True)
    if 0 < total["events"] == total["with_outcome"] < total["rows"] - total["unobserved"]:
        raise DataError(
            "Every outcome is an event, and the other predictions have none. If the outcomes list only "
            f'the events, set missing = "negative" under [models.{plan.name}.outcomes].'
        )


def _refuse_outcomes_without_id(plan: Plan, days: pl.DataFrame) -> None:
    """Retention may have blanked the ids of those that frozen days already hold."""
    outcomes, frozen = plan.survey.outcomes, days.filter("frozen", held=False)
    if plan.model.outcomes.time:
        outcomes = outcomes.filter(
            pl.col("day").fill_null(date.max) >= _beyond_frozen(plan, frozen, date.min)
        )
    without_id, rows = outcomes.select(pl.sum("without_id", "rows")).row(0)
    excused = 0 if plan.model.outcomes.time else min(without_id, frozen["outcomes"].sum())
    refuse_if_too_many({Reason.OUTCOME_WITHOUT_ID: without_id - excused}, rows, plan.model.outcomes.path, {})


def _beyond_frozen(plan: Plan, days: pl.DataFrame, otherwise: date) -> date:
    """The first date at which an outcome is not due to any frozen day."""
    frozen = days.filter("frozen")["day"]
    return frozen[-1] + timedelta(plan.model.horizon_days + 1) if len(frozen) else otherwise


def _unused_outcomes(plan: Plan, days: pl.DataFrame) -> int:
    """A purge leaves outcomes whose predictions are gone, so the count starts beyond their reach."""
    model, first = plan.model, _beyond_frozen(plan, days, days["day"][0])
    if model.predictions.lead_column:  # the actuals predate the forecasts
        return 0
    given = plan.survey.outcomes_given(model, first, plan.as_of)
    if model.outcomes.time:
        # Date by date, so that an outcome which serves several predictions makes up for no other date's.
        used = days["arrivals"].explode().drop_nulls().struct.unnest().select(-pl.col("rows"), "dated")
        return int(pl.concat([given, used]).group_by("dated").sum()["rows"].clip(0).sum())
    count = {"negative": "events", "zero": "outcomes"}.get(model.outcomes.missing, "with_outcome")
    return 0 if days["frozen"].any() else max(int(given["rows"].sum()) - int(days[count].sum()), 0)


def _issues(plan: Plan) -> dict[date, int]:
    """The store remembers those that a purge has taken. Purged by its targets, the oldest issues are left short."""
    made = plan.survey.made_by(plan.as_of).drop_nulls("issued")
    now = dict(made.group_by("issued").agg(pl.sum("rows")).sort("issued").rows())
    if not (now and plan.previous) or plan.is_edit or plan.restate:
        return now
    first = min(made["day"].drop_nulls(), default=date.min)
    return now | {day: max(n, now.get(day, 0)) for day, n in plan.previous.issues.items() if day <= first}


def _assumed_negative(plan: Plan) -> str:
    labels = plan.survey.labels(plan.model)
    return (
        "".join(labels.negative) if labels and labels.are_custom and not plan.model.outcomes.negative else ""
    )


def _unknown_labels(plan: Plan) -> tuple[str, ...]:
    """The commonest few. A long one is cut short."""
    labels, counts = plan.survey.labels(plan.model), plan.survey.label_counts
    unknown = counts.keys() - {*labels.positive, *labels.negative} if labels else set()
    return tuple(label[:40] for label in sorted(unknown, key=lambda label: (-counts[label], label))[:5])


def _earlier_start(plan: Plan, days: pl.DataFrame) -> date | None:
    before, now = (next(iter(each.filter(HAS_FIGURES)["day"]), None) for each in (plan.stored, days))
    start = plan.previous.earlier_start if plan.previous else None
    if plan.is_edit or plan.is_relocated or plan.restate:
        start = start or before
    return start if start != now else None


def _saved_survey(plan: Plan) -> str:
    if plan.previous and plan.is_survey_unchanged:
        return plan.previous.survey
    name = uuid4().hex
    write_table(part_file(plan.folder, "survey", name), plan.survey.entries)
    return name
