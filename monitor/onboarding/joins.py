"""Joins that run without an error and still give wrong figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from calibrant.monitor.history import History
from calibrant.monitor.sources.connection import connect
from calibrant.monitor.sources.sides import describe_sources, open_sides
from calibrant.monitor.sources.survey import Survey, files_of
from calibrant.sql import query

COMPOSITE = (
    'Use an id that names one prediction, or a composite one such as id = ["store", "date"], on both sides'
)


@dataclass(frozen=True)
class Remark:
    """A fault fails the check. Anything else may be as intended, and is a warning."""

    message: str
    is_fault: bool = True


@dataclass(frozen=True)
class Ids:
    predictions: int  # one for each id and day
    recurring: int  # of those, the ones whose id is also on another day
    overwritten: int  # of the recurring, the ones whose id has outcomes of several dates
    rescored: int  # with differing scores within the day
    outcomes: int  # ids that have one
    unmatched: int


def count_ids(history: History, survey: Survey) -> Ids:
    model = history.model
    with connect(describe_sources(model), history.timezone) as connection:
        files = files_of(survey.predictions), files_of(survey.outcomes)
        sides = open_sides(connection, model, survey.labels(model), *files)
        counting = query(
            "onboarding_ids",
            predictions=sides.predictions_query(),
            outcomes=sides.outcomes_query(),
            keys=sides.keys,
            dated=model.outcomes.time is not None,
            events_only=model.outcomes.is_events_only,
            first=history.days["day"][0],
            as_of=history.as_of,
        )
        return Ids(*connection.sql(counting).fetchall()[0])


def recurring_ids(history: History, ids: Ids) -> Iterator[Remark]:
    outcomes, of_all = history.model.outcomes, f"of {ids.predictions:,} predictions"
    if not outcomes.time and ids.recurring > 0.01 * ids.predictions:
        yield Remark(
            f"Ids recur: {ids.recurring:,} {of_all} share their id with one on another day, and outcomes have "
            f"no dates, so all of an id's predictions get the same outcome. {COMPOSITE}, or set `outcomes.time`.",
            is_fault=ids.recurring > 0.1 * ids.predictions,
        )
    if outcomes.missing == "unknown" and ids.overwritten > 0.01 * ids.predictions:
        yield Remark(
            f"Ids recur on both sides: {ids.overwritten:,} {of_all} have an id with several predictions and "
            f"several outcomes, and each would be judged against the id's latest outcome. {COMPOSITE}.",
            is_fault=ids.overwritten > 0.1 * ids.predictions,
        )
    if ids.rescored > 0.01 * ids.predictions:
        yield Remark(
            f"Ids recur within a day: {ids.rescored:,} {of_all} replace another score for the same id and day, "
            f"which is then left out. That is right for rescoring. Otherwise: {COMPOSITE.lower()}.",
            is_fault=False,
        )


def poor_match(history: History, ids: Ids, days: pl.DataFrame) -> Iterator[Remark]:
    """`days` are the mature ones, with the events `expected`."""
    observed, found, events, expected = days.select(
        pl.col("observed", "with_outcome", "events", "expected").sum()
    ).row(0)
    strays = f"{ids.unmatched:,} of the outcomes' {ids.outcomes:,} ids match no prediction"
    remedy = "Check that both sides write the id the same way."
    if history.model.outcomes.missing == "unknown":
        if found < 0.9 * observed:
            yield Remark(
                f"The join matches only {found / observed:.0%} of mature predictions ({found:,} of {observed:,}), "
                f"and {strays}. {remedy} If only some cases can have an outcome, such as approved loans, set "
                '`predictions.observed`. If only events are listed, set missing = "negative".',
                is_fault=found < 0.5 * observed,
            )
    # A feed may also hold other models' events, so strays matter only where this model's fall short.
    elif ids.unmatched > 0.1 * ids.outcomes and events < 0.9 * expected - 3 * expected**0.5:
        yield Remark(
            f"The join matches little: {strays}, and mature days have {events:,} {history.model.event_name} "
            f"where {expected:,.0f} were predicted. {remedy} If the others belong to another model, leave "
            "them out with `outcomes.where`.",
            is_fault=ids.unmatched > 0.25 * ids.outcomes and events < 0.75 * expected,
        )
