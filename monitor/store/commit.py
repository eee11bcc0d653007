"""Merge a run's new days with the stored ones, and make the result the store's one state."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import uuid4

import polars as pl

from calibrant.monitor.data_checks.outcomes import short_of_events
from calibrant.monitor.errors import DataError
from calibrant.monitor.history import SET_ASIDE, set_aside_by_reason
from calibrant.monitor.sources.matching import refuse_if_no_id_matches
from calibrant.monitor.sources.screening import STRAY_ROWS, UNUSABLE_SHARE, Reason, refuse_if_too_many
from calibrant.monitor.store.packing import repacked
from calibrant.monitor.store.plan import Plan
from calibrant.monitor.store.purges import lost_outcomes, lost_predictions, lost_usable_rows, pooled_with
from calibrant.monitor.store.state import (
    STORED_DAYS,
    State,
    part_file,
    remove_unused,
    write_state,
    write_table,
)


def commit(plan: Plan, made: Sequence[pl.DataFrame]) -> None:
    """`made` are the results of `summarise_batch`. If the days as a whole are refused, the old state stands."""
    stored = plan.previous.days if plan.previous else STORED_DAYS.to_frame()
    remade = _as_stored(plan, made)
    days = _with_status(plan, _merged(plan, stored, remade))
    _refuse_if_unsound(plan, days)
    days = repacked(plan.folder, days, pl.concat([stored, remade]))
    state = State(
        plan.as_of,
        plan.settings,
        days,
        plan.survey.undated_rows,
        _unused_outcomes(plan, days),
        _assumed_negative(plan),
        _saved_survey(plan),
    )
    if not (plan.previous and plan.previous.is_same_as(state)):
        write_state(plan.folder, state)
    remove_unused(plan.folder, state)


def _as_stored(plan: Plan, made: Sequence[pl.DataFrame]) -> pl.DataFrame:
    days = STORED_DAYS.to_frame()
    if made:
        days = pl.concat(made, how="vertical_relaxed").join(plan.days, on="day")
        days = days.with_columns(
            status=None,
            frozen=False,
            repeats=(pl.col("source_rows") - pl.col("rows") - SET_ASIDE).clip(0),
            known_to=plan.as_of,
            settings=pl.lit(plan.settings.to_json()),
        )
    if days.height < sum(len(batch.days) for batch in plan.batches):
        raise DataError(f"{plan.model.predictions.path} lost rows while it was being read. Run again.")
    return days.select(STORED_DAYS.names()).cast(STORED_DAYS)


def _merged(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> pl.DataFrame:
    frozen = lost_predictions(stored, plan.days, plan.settings) | lost_usable_rows(
        stored, remade, plan.settings
    )
    frozen |= lost_outcomes(stored, remade, plan.settings, plan.feed)
    is_frozen = pl.col("day").is_in(sorted(frozen))
    untouched = set(plan.days["day"]) - set(remade["day"])
    kept = stored.filter(is_frozen | pl.col("day").is_in(sorted(untouched))).with_columns(frozen=is_frozen)
    return pl.concat([kept, remade.filter(~is_frozen)]).sort("day")


def _with_status(plan: Plan, days: pl.DataFrame) -> pl.DataFrame:
    age = (pl.col("known_to") - pl.col("day")).dt.total_days()
    days = days.with_columns(known_to=pl.when("frozen").then("known_to").otherwise(plan.as_of))
    days = days.with_columns(
        status=pl.when(~pooled_with(plan.settings, days))
        .then(pl.lit("outdated"))
        .when(SET_ASIDE > STRAY_ROWS, UNUSABLE_SHARE * (pl.col("rows") + SET_ASIDE) < SET_ASIDE)
        .then(pl.lit("withheld"))
        .when(age >= plan.model.horizon_days)
        .then(pl.lit("mature"))
        .otherwise(pl.lit("young"))
    )
    is_short = pl.col("day").is_in(
        short_of_events(plan.model, plan.as_of, days.filter(pl.col("status") != "outdated"))
    )
    return days.with_columns(
        status=pl.when(is_short, status="mature").then(pl.lit("incomplete")).otherwise("status")
    )


def _refuse_if_unsound(plan: Plan, days: pl.DataFrame) -> None:
    model, pooled = plan.model, days.filter(pl.col("status") != "outdated")
    if pooled.is_empty():
        raise DataError(
            "Every stored day was made under other settings, and the sources no longer hold it whole. "
            "Restore the settings, or accept the loss with `calibrant run --rebuild`."
        )
    set_aside = set_aside_by_reason(pooled) | {Reason.NO_DATE.value: plan.survey.undated_rows}
    rows = int(pooled["rows"].sum()) + sum(set_aside.values())
    refuse_if_too_many(set_aside, rows, model.predictions.path, plan.survey.label_counts)

    mature = pooled.filter(status="mature")
    is_due = mature.height or plan.survey.outcomes["rows"].sum()
    if model.outcomes.path and is_due and not pooled["arrivals"].list.len().sum():
        refuse_if_no_id_matches(model, plan.timezone, plan.survey)
    total = mature.select(pl.col("rows", "unobserved", "with_outcome", "events").sum()).row(0, named=True)
    if 0 < total["events"] == total["with_outcome"] < total["rows"] - total["unobserved"]:
        raise DataError(
            "Every outcome is an event, and the other predictions have none. If the outcomes list only "
            f'the events, set missing = "negative" under [models.{plan.name}.outcomes].'
        )


def _unused_outcomes(plan: Plan, days: pl.DataFrame) -> int:
    """A purge leaves outcomes whose predictions are gone, so the count starts beyond their reach."""
    model, first, frozen = plan.model, days["day"][0], days.filter("frozen")["day"]
    if model.outcomes.time:
        first = frozen[-1] + timedelta(model.horizon_days + 1) if len(frozen) else first
        arrivals = days["arrivals"].explode().drop_nulls().struct.unnest()
        used = arrivals.filter(pl.col("dated").fill_null(first) >= first)["rows"].sum()
    elif len(frozen):
        return 0
    else:
        used = days["events" if model.outcomes.is_events_only else "with_outcome"].sum()
    return max(plan.survey.outcomes_given(model, first, plan.as_of) - int(used), 0)


def _assumed_negative(plan: Plan) -> str:
    labels = plan.survey.labels(plan.model)
    return (
        "".join(labels.negative) if labels and labels.are_custom and not plan.model.outcomes.negative else ""
    )


def _saved_survey(plan: Plan) -> str:
    if plan.previous and plan.is_survey_unchanged:
        return plan.previous.survey
    name = uuid4().hex
    write_table(part_file(plan.folder, "survey", name), plan.survey.entries)
    return name
