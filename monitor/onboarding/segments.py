"""Propose a use for the other columns: as segments, as the sign of a declined case, or as weights."""

from collections.abc import Iterator, Sequence

import polars as pl

from calibrant.monitor.onboarding.columns import Column
from calibrant.monitor.onboarding.draft import Setting
from calibrant.monitor.onboarding.picks import is_decision, is_outcome_named
from calibrant.sql import identifier, literal

MAX_PROPOSED = 5
MAX_VALUES = 50
MIN_ROWS_A_VALUE = 20
MISSED_EVENTS = 12


def segments(columns: Sequence[Column], rows: pl.DataFrame | None) -> Setting:
    """One that is filled in after the outcome would look miscalibrated for ever.

    `rows` has each sampled row's `score` and `event`, for a probability model.
    """
    groups = [
        column
        for column in columns
        if 2 <= column.text.n_unique() <= min(MAX_VALUES, column.text.len() / MIN_ROWS_A_VALUE)
        and (not column.is_number or (column.says("group") and not column.is_fractional))
        and not (column.date_formats or column.says("time"))
    ]
    leaks = [
        c for c in groups if is_outcome_named(c) or is_decision(c) or (rows is not None and _leaks(c, rows))
    ]
    kept = [column.name for column in groups if column not in leaks][:MAX_PROPOSED]
    why = (
        f"columns with up to {MAX_VALUES} values. Keep only those that are known when the prediction is made."
    )
    if leaks:
        why += f" Left out, since they may follow from the outcome: {', '.join(repr(c.name) for c in leaks)}."
    return Setting("segments", kept, why)


def declined(columns: Sequence[Column], rows: pl.DataFrame) -> Iterator[Setting]:
    for column in columns:
        if column.is_label and is_decision(column) and not column.says("prediction"):
            values = _by_value(column, rows).drop_nulls("value")
            barren = values.filter(pl.col("events") == 0, pl.col("predicted") >= MISSED_EVENTS)[
                "value"
            ].sort()
            if barren.len() and values["events"].sum():
                condition = f"{identifier(column.name)} NOT IN ({', '.join(map(literal, barren))})"
                why = "the other rows never have an event, so they seem to be declined cases with no outcome."
                yield Setting("predictions.observed", condition, why)
                return


def weight(columns: Sequence[Column]) -> Iterator[Setting]:
    """Without it, a sample that keeps every event and a few of the rest looks grossly miscalibrated."""
    for column in [c for c in columns if c.says("weight") and c.says("sampling") and c.is_number][:1]:
        yield Setting("predictions.weight", column.name, "its name says that the rows are a weighted sample.")


def _by_value(column: Column, rows: pl.DataFrame) -> pl.DataFrame:
    by_value = rows.with_columns(value=column.text).group_by("value")
    known = pl.col("event").is_not_null()
    return by_value.agg(
        n=known.sum(),
        events=pl.sum("event"),
        predicted=pl.sum("score"),
        due=pl.col("score").filter(known).sum(),
    )


def _leaks(column: Column, rows: pl.DataFrame) -> bool:
    """A value has nearly all events, or none at all, where the scores expect a mixture."""
    n, events, due = pl.col("n"), pl.col("events"), pl.col("due")
    is_telling = ((events >= 0.9 * n) & (events - due >= MISSED_EVENTS) & (due < 0.6 * n)) | (
        (events == 0) & (due >= MISSED_EVENTS)
    )
    return bool(_by_value(column, rows).select(is_telling.any() & (events.sum() > 0)).item())
