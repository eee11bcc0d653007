"""Propose a use for the other columns: as segments, as the sign of a declined case, or as weights."""

from collections.abc import Sequence

import polars as pl

from calibrant.monitor.checks.zeros import WATCHED_SLICE
from calibrant.monitor.onboarding.columns import SampledColumn, mostly
from calibrant.monitor.onboarding.draft import Draft
from calibrant.sql import identifier, literal

MAX_PROPOSED = 5
MAX_VALUES = 50
MIN_ROWS_A_VALUE = 20
MISSED_EVENTS = 12


def propose(
    draft: Draft, columns: Sequence[SampledColumn], score: SampledColumn | None, is_event: pl.Series | None
) -> list[str]:
    """Gives the columns that may follow from the outcome."""
    kept: list[str] = []
    leaks: list[str] = []
    for column in columns:
        # Without it, a sample that keeps every event and a few of the rest looks grossly miscalibrated.
        if column.is_named("weight") and column.is_named("sampling") and column.is_number:
            draft.guess(
                "predictions.weight", column.name, "its name says that the rows are a weighted sample."
            )
        # Among zeros, a store that the feed has lost shows only as a slice.
        is_watched = draft.get("outcomes.missing") == "zero" and column.name in draft.get(
            "predictions.id", ()
        )
        if is_watched and 2 <= column.distinct <= 1 / WATCHED_SLICE and not column.date_formats:
            kept.append(column.name)
            continue
        if not 2 <= column.text.n_unique() <= min(MAX_VALUES, column.text.len() / MIN_ROWS_A_VALUE):
            leaks += [column.name] * _is_filled_in_by_events(column, is_event)
            continue
        barren, is_telling = _by_value(column, score, is_event)
        if barren and column.is_decision and not column.is_named("prediction"):
            why = "the other rows never have an event, so they seem to be declined cases with no outcome."
            condition = f"{identifier(column.name)} NOT IN ({', '.join(map(literal, barren))})"
            draft.guess("predictions.observed", condition, why)
        is_group = not column.is_number or (column.is_named("group") and not column.is_fractional)
        if is_group and not (column.date_formats or column.is_named("time")):
            # One that is filled in after the outcome would look miscalibrated for ever.
            (leaks if is_telling or column.is_outcome_named or column.is_decision else kept).append(
                column.name
            )
    why = "columns with few values. Keep only those that are known when the prediction is made."
    if leaks:
        why += f" Left out, since they may follow from the outcome: {', '.join(map(repr, leaks))}."
    draft.guess("segments", kept[:MAX_PROPOSED], why)
    return leaks


def _is_filled_in_by_events(column: SampledColumn, is_event: pl.Series | None) -> bool:
    """As is the date or the amount of a charge-off: events have one, and next to no other row does."""
    if is_event is None:
        return False
    is_filled = column.text.is_not_null() & column.numbers.ne_missing(0)
    filled, empty = (is_event.filter(each).drop_nulls() for each in (is_filled, ~is_filled))
    return filled.sum() >= MISSED_EVENTS and mostly(filled) and mostly(~empty)


def _by_value(
    column: SampledColumn, score: SampledColumn | None, is_event: pl.Series | None
) -> tuple[list[str], bool]:
    """The values that never have an event, and whether any has all or none where the scores expect a mixture."""
    if not (score and score.is_share and is_event is not None and is_event.any()):
        return [], False
    rows = pl.DataFrame({"value": column.text, "score": score.numbers, "event": is_event})
    rows = rows.filter(pl.col("score").is_between(0, 1))
    n, events, due = (
        pl.count("event"),
        pl.sum("event"),
        pl.col("score").filter(pl.col("event").is_not_null()).sum(),
    )
    has_all = (events >= 0.9 * n) & (events - due >= MISSED_EVENTS) & (due < 0.6 * n)
    values = rows.group_by("value").agg(
        is_barren=(events == 0) & (pl.sum("score") >= MISSED_EVENTS),
        is_telling=has_all | ((events == 0) & (due >= MISSED_EVENTS)),
    )
    return sorted(values.filter("is_barren")["value"].drop_nulls()), bool(values["is_telling"].any())
