"""Which rows are unusable, and when there are too many to go on."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

import polars as pl

from calibrant.monitor.edges import LARGEST_AMOUNT
from calibrant.monitor.errors import DataError
from calibrant.monitor.kinds import Kind
from calibrant.monitor.kinds.kind import outside
from calibrant.monitor.sources.labels import describe_labels, listed_labels

UNUSABLE_SHARE = 0.05
STRAY_ROWS = 5  # so many unusable rows never withhold a day, however small it is
MAX_SEGMENT_VALUES = 5_000


class Reason(StrEnum):
    NO_DATE = "no date"
    NO_ID = "no id"
    OUTCOME_WITHOUT_ID = "outcome without an id"
    NO_PREDICTION = "prediction missing or not a number"
    INCOMPLETE = "a class or quantile missing, or given with differing values"
    NOT_A_PROBABILITY = "probability outside 0 to 1"
    AMBIGUOUS = "differing predictions for one id at one time"
    UNKNOWN_LABEL = "unknown label"
    NOT_ADDING_UP = "probabilities that do not add up to 1"
    UNCOVERED_LABEL = "a label that no column covers"
    BAD_OUTCOME = "outcome not a number"
    UNDATED_OUTCOME = "outcome without a date"
    BAD_WEIGHT = "weight missing or negative"
    BAD_COST = "cost missing or negative"
    TOTALS = "a last row that is the total of the others"


_REMEDIES = {
    Reason.NO_DATE: "Check the `time` column and `date_format`, or leave these rows out with `where`.",
    Reason.NO_ID: "Check the `id` column, or leave these rows out with `where`.",
    Reason.OUTCOME_WITHOUT_ID: "Check `outcomes.id`, or leave these rows out with `where`.",
    Reason.NO_PREDICTION: "Check that the right column is named, or leave these rows out.",
    Reason.INCOMPLETE: (
        "A prediction needs one row for each of `outputs`. List only those that all have. If the table holds "
        "several targets or models, keep one with `where`, or add the column that tells them apart to `id`."
    ),
    Reason.NOT_A_PROBABILITY: (
        "The scores look like percent or scorecard points. Divide percent by 100, or for points set "
        "`predictions.points`. If they are amounts, the kind is numeric."
    ),
    Reason.AMBIGUOUS: 'Use a `time` column that orders them, or a composite id such as id = ["store", "item"].',
    Reason.NOT_ADDING_UP: "Check that every class has its column, and that each is named once.",
    Reason.UNCOVERED_LABEL: "Name each class as the outcomes do, as in cat=p_cat, and give every one its column.",
    Reason.BAD_OUTCOME: "Check that the right column is named. If it holds labels, the kind is probability.",
    Reason.UNDATED_OUTCOME: 'Check `outcomes.time`. If only events are dated, set missing = "negative".',
    Reason.BAD_WEIGHT: "Give every row a weight of 0 or more.",
    Reason.TOTALS: "Remove that row.",
    Reason.BAD_COST: "Give every row both costs, each 0 or more.",
}


def faults(
    kind: Kind, predictions: Sequence[str], columns: Sequence[str], is_long: bool = False
) -> list[tuple[Reason, pl.Expr]]:
    """The tests on a row's own values."""
    is_incomplete = pl.any_horizontal(pl.col(predictions).is_nan().fill_null(True))
    found = [(Reason.INCOMPLETE, is_incomplete)] if is_long else []
    found += [(Reason(reason), test) for reason, test in kind.checks(predictions).items()]
    if "weight" in columns:
        found += [(Reason.BAD_WEIGHT, outside(["weight"], 0, LARGEST_AMOUNT))]
    if costs := [name for name in columns if name.endswith("_cost")]:
        found += [(Reason.BAD_COST, outside(costs, 0, LARGEST_AMOUNT))]
    return found


def split(rows: pl.DataFrame, tests: Sequence[tuple[Reason, pl.Expr]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable rows, and the others with the first `reason` that applies."""
    unusable = rows.select(pl.any_horizontal(test for _, test in tests).fill_null(False)).to_series()
    reason = pl.coalesce(pl.when(test).then(pl.lit(reason.value)) for reason, test in tests)
    return rows.filter(~unusable) if unusable.any() else rows, rows.filter(unusable).with_columns(
        reason=reason
    )


def refuse_if_too_many(
    set_aside: Mapping[str, int], rows: int, name: object, labels: Mapping[str, int]
) -> None:
    unusable = sum(set_aside.values())
    if unusable > UNUSABLE_SHARE * rows:
        reason = Reason(max(set_aside, key=set_aside.__getitem__))
        raise DataError(
            f"{unusable:,} of the {rows:,} rows of {name} are unusable, past the limit of {UNUSABLE_SHARE:.0%}. "
            f"The main cause is: {reason} ({set_aside[reason]:,}). "
            + (_REMEDIES.get(reason) or describe_labels(labels))
            + (f" {listed_labels(labels)}" if labels and reason is Reason.UNCOVERED_LABEL else "")
        )


def refuse_if_too_fine(segment: str, values: int) -> None:
    if values > MAX_SEGMENT_VALUES:
        raise DataError(
            f"Segment {segment!r} has more values than the limit of {MAX_SEGMENT_VALUES:,} segment values, "
            "so it looks like an id or an amount. Remove it from the segments, or group its values."
        )
