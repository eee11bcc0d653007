"""Joins that run without an error and still give wrong figures."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.history import History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.onboarding.remarks import Level, Remark
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources.connection import connect
from calibrant.monitor.sources.sides import describe_sources, open_sides
from calibrant.monitor.sources.survey import Survey, files_of
from calibrant.monitor.sources.table import folded

COMPOSITE = 'an id that names one prediction, or a composite one such as id = ["store", "date"]'
TOTALS = pl.sum("observed", "with_outcome", "events", "expected")


def check_ids(history: History, survey: Survey, mature: pl.DataFrame | None) -> Iterator[Remark]:
    """How well the ids match is judged only on `mature` days."""
    model, (repeats, rows) = history.model, history.days.select(pl.sum("repeats", "source_rows")).row(0)
    if repeats > 0.01 * rows:
        yield Remark(
            Level.WARNING,
            f"Ids recur within a day: {repeats:,} of {rows:,} rows are left out for another with the same id and "
            f"day. That is right for rescoring, and for rows exported twice. Otherwise use {COMPOSITE}.",
        )
    series = [name for name in model.predictions.id if folded(name) != folded(model.predictions.time)]
    if model.outcomes.omits_zeros and series and all(map(model.is_by_lead, model.segments)):
        yield Remark(
            Level.WARNING,
            "No segment is set, so a feed that loses a small part of its rows, such as one store's, cannot be told "
            "from zeros. List the store, or whatever the feed comes from, in `segments`.",
        )
    if not model.outcomes.path:
        return
    # Counting the ids reads every row again. With dated outcomes, it serves only to explain a shortfall.
    is_short = mature is not None and _falls_short(history, mature)
    if model.outcomes.time and not is_short:
        return
    with connect(describe_sources(model), history.timezone) as connection:
        files = files_of(survey.predictions), files_of(survey.outcomes)
        sides = open_sides(connection, model, survey.labels(model), *files)
        counting = sides.query(
            "onboarding_ids", model=model, first=history.days["day"][0], as_of=history.as_of
        )
        predictions, recurring, outcomes, unmatched = connection.sql(counting).fetchall()[0]
    if recurring > 0.01 * predictions:
        yield Remark(
            Level.FAULT if recurring > 0.1 * predictions else Level.WARNING,
            f"Ids recur: {recurring:,} of {predictions:,} predictions share their id with one on another day, and "
            "outcomes have no dates, so all of an id's predictions get the same outcome. Set `outcomes.time`, "
            f"or give both sides {COMPOSITE}.",
        )
    if mature is not None and is_short:
        yield from _poor_match(history, mature, outcomes, unmatched)


def _falls_short(history: History, mature: pl.DataFrame) -> bool:
    """Of outcomes, or in a feed of events of those predicted. Sales with no zeros are judged on their amounts."""
    observed, found, events, expected = mature.select(TOTALS).row(0)
    if history.model.outcomes.omits_zeros:
        return True
    if history.model.outcomes.is_events_only:
        return bool(events < 0.9 * expected - 3 * expected**0.5)
    return bool(found < 0.9 * observed)


def _unmatched_sales(history: History, strays: str, remedy: str) -> Iterator[Remark]:
    """A sale that finds no forecast leaves a false zero. But the table may hold other models' sales too."""
    totals = (pl.col("mean_outcome", "mean_prediction") * pl.col("weight")).sum()
    sold, forecast = history.mature().bins.filter(ALL_ROWS).select(totals).collect().row(0)
    if sold < 0.9 * forecast and not kind_of(history.model).is_biased_by_design:
        yield Remark(
            Level.WARNING,
            f"{strays}, and the outcomes come to {sold / forecast:.0%} of the forecasts. A row that is not matched "
            f"is read as a zero. {remedy}",
        )


def _poor_match(history: History, mature: pl.DataFrame, outcomes: int, unmatched: int) -> Iterator[Remark]:
    observed, found, events, expected = mature.select(TOTALS).row(0)
    strays = f"{unmatched:,} of the outcomes' {outcomes:,} ids match no prediction"
    remedy = "Check that both sides write the id the same way."
    if history.model.outcomes.omits_zeros:
        yield from _unmatched_sales(history, strays, remedy) if unmatched > 0.1 * outcomes else ()
    elif not history.model.outcomes.is_events_only:
        yield Remark(
            Level.FAULT if found < 0.5 * observed else Level.WARNING,
            f"The join matches only {found / observed:.0%} of mature predictions ({found:,} of {observed:,}). "
            + (f"{strays}. {remedy} " if unmatched else "")
            + "If only some cases can have an outcome, such as approved loans, set `predictions.observed`."
            + (' If only events are listed, set missing = "negative".' if expected else ""),
        )
    # A feed may also hold other models' events, so strays matter only where this model's fall short.
    elif unmatched > 0.1 * outcomes:
        yield Remark(
            Level.FAULT if unmatched > 0.25 * outcomes and events < 0.75 * expected else Level.WARNING,
            f"The join matches little: {strays}, and mature days have {events:,} {history.model.event_name} "
            f"where {expected:,.0f} were predicted. {remedy} If the others belong to another model, leave "
            "them out with `outcomes.where`.",
        )
