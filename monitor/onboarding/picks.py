"""The plausible candidates for each role: by a column's name, and then by how its values go with the scores.

Each function returns all that the evidence does not tell apart, since more than one leaves the setting open.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import polars as pl

from calibrant.monitor.onboarding.columns import SampledColumn, mostly

CLEAR = 4  # standard errors
MAX_LEVELS = 25  # a number with no more values than this may be a grade, a lead time or a quantile's level
MAX_UNNAMED = 4  # among more fractions than this, one from 0 to 1 is as likely to be a feature

T = TypeVar("T")


class HigherLabel(NamedTuple):
    """The label whose rows score highest, by how many standard errors (Mann-Whitney), and its share of the rows."""

    label: str
    z: float
    share: float


def first_passing(candidates: Sequence[T], *tests: Callable[[T], object]) -> list[T]:
    """Those that pass the first test that any of them passes."""
    return next((passed for test in tests if (passed := list(filter(test, candidates)))), [])


def times(columns: Sequence[SampledColumn]) -> list[SampledColumn]:
    return first_passing(
        [c for c in columns if c.date_formats and c.filled.len() > c.text.len() / 2],
        lambda c: c.is_named("scoring") and not c.is_outcome_named,
        lambda c: c.is_named("time") and not c.is_outcome_named,
        lambda c: True,
    )


def days_forecast(columns: Sequence[SampledColumn]) -> list[SampledColumn]:
    """The dates that predictions may be for, as against the date on which they were made."""
    dates = [c for c in columns if c.date_formats]

    def is_issue_date(column: SampledColumn) -> bool:
        later = (delays(column, other) for other in dates if other is not column)
        return column.is_named("scoring") and any(mostly(days >= 0) and (days > 0).any() for days in later)

    return first_passing(dates, lambda c: c.is_named("truth"), lambda c: not is_issue_date(c))


def outcome_times(
    columns: Sequence[SampledColumn], time: SampledColumn, is_own_table: bool
) -> list[SampledColumn]:
    """Neither an export's stamp, nor an earlier date, nor the prediction's own, in this zone or another."""

    def is_later(column: SampledColumn) -> bool:
        days, by_zone = delays(time, column), 0 if column.is_outcome_named else 1
        return days.is_empty() or bool((days > by_zone).any()) or mostly(days == 1)

    return first_passing(
        [c for c in columns if c.date_formats and c.days.drop_nulls().n_unique() > 1 and is_later(c)],
        lambda c: c.is_outcome_named and not c.is_named("earlier") and mostly(delays(time, c) >= 0),
        lambda c: is_own_table and c.is_outcome_named,
        lambda c: is_own_table and not c.is_named("scoring"),
    )


def delays(time: SampledColumn, later: SampledColumn) -> pl.Series:
    if len(time.date_formats) != 1 or len(later.date_formats) != 1:
        return pl.Series(dtype=pl.Int64)
    return (later.days - time.days).dt.total_days().drop_nulls()


def quantile_levels(columns: Sequence[SampledColumn]) -> list[SampledColumn]:
    """In a table with a row for each quantile of a forecast, the column that says which."""
    return [c for c in columns if c.is_named("quantile") and c.is_share and c.distinct <= MAX_LEVELS]


def scores(columns: Sequence[SampledColumn]) -> list[SampledColumn]:
    numbers = [c for c in columns if c.is_number and not (c.is_named("id", "earlier") or c.counts_rows)]
    numbers = [
        c for c in numbers if not c.numbers.is_in([0.0, 1.0]).all() and c not in quantile_levels(columns)
    ]
    unexplained = [c for c in numbers if c.is_fractional and not c.is_outcome_named]
    has_unnamed_score = len(unexplained) <= MAX_UNNAMED and any(c.is_share for c in unexplained)
    found = first_passing(
        numbers,
        lambda c: c.is_named("prediction") or (c.is_named("chance", "score") and c.is_share),
        lambda c: c.is_named("chance"),
        lambda c: has_unnamed_score and c in unexplained,
        lambda c: c.is_named("score"),
        lambda c: len(numbers) == 1,
    )
    # What only goes with a prediction is no rival to it: its grade, its bounds, its other percentiles, and p_0 of p_1.
    names = {c.name for c in found}
    for is_main in (
        lambda c: c.is_fractional or c.distinct > MAX_LEVELS,
        lambda c: not c.is_named("bound"),
        lambda c: c.level in (None, 0.5),
        lambda c: not (c.name.endswith("0") and f"{c.name[:-1]}1" in names),
    ):
        found = first_passing(found, is_main) or found
    return sorted(found, key=lambda c: not c.is_share)


def higher_label(labels: pl.Series, score: SampledColumn) -> HigherLabel:
    rows = pl.DataFrame({"label": labels, "score": score.numbers}).drop_nulls()
    rank, share = (pl.col("score").rank() - 0.5) / pl.len(), pl.len() / rows.height
    z = (pl.mean("rank") - 0.5) * (12 * pl.len() / (1 - share)).sqrt()
    by_label = rows.with_columns(rank=rank).group_by("label").agg(z=z.fill_nan(0), share=share)
    return HigherLabel(*by_label.sort("z", "label").row(-1)) if rows.height else HigherLabel("", 0, 0)


def goes_with(column: SampledColumn, score: SampledColumn) -> bool:
    """Its labels or amounts are related to the scores, beyond chance."""
    if column.is_label:
        return higher_label(column.labels, score).z > CLEAR
    both = pl.DataFrame({"a": column.numbers, "b": score.numbers}).drop_nulls()
    z = pl.corr("a", "b", method="spearman").fill_nan(0) * pl.len().sqrt()
    return column.is_number and bool(both.select(z > CLEAR).item())


def is_cutoff(column: SampledColumn, score: SampledColumn) -> bool:
    """Its labels only say on which side of a threshold the score is."""
    return column.labels.gather(score.numbers.arg_sort()).drop_nulls().rle().len() <= 2


def labels(columns: Sequence[SampledColumn], score: SampledColumn) -> list[SampledColumn]:
    """Those that may be a probability's outcome. The one whose rate is nearest to the scores' is first."""
    columns = [
        c for c in columns if c.is_label and not c.is_decision and not c.is_named("earlier", "group", "id")
    ]
    found = {column: higher_label(column.labels, score) for column in columns}
    gap = {c: abs(math.log(max(found[c].share, 1e-9) / max(score.mean, 1e-9))) for c in columns}

    likely = first_passing(
        columns,
        lambda c: c.is_named("truth", "event", "state") and found[c].z > CLEAR,
        lambda c: c.is_named("truth", "event") and not c.is_named("later"),
        lambda c: (
            c.distinct == 2 and found[c].z > CLEAR and gap[c] < math.log(1.5) and not is_cutoff(c, score)
        ),
    )
    return sorted(likely, key=gap.__getitem__)


def amounts(
    columns: Sequence[SampledColumn], score: SampledColumn, is_own_table: bool
) -> list[SampledColumn]:
    """Those that may be a forecast's outcome. Another forecast looks like one, so a name is needed."""

    def is_of_like_size(column: SampledColumn) -> bool:
        both = pl.DataFrame({"a": column.numbers, "b": score.numbers}).drop_nulls()
        return bool(
            both.select((pl.col("a").abs().sum() / pl.col("b").abs().sum()).is_between(0.33, 3)).item()
        )

    def is_alike(column: SampledColumn) -> bool:
        both = pl.DataFrame({"a": column.numbers, "b": score.numbers}).drop_nulls()
        return is_of_like_size(column) and bool(both.select(pl.corr("a", "b").fill_nan(0) > 0.1).item())

    return first_passing(
        [
            c
            for c in columns
            if c.is_number and not c.is_label and not c.is_named("earlier", "prediction", "id")
        ],
        lambda c: c.is_named("truth") and (not score.is_share or is_of_like_size(c)),
        lambda c: c.is_named("amount") and is_alike(c),
        lambda c: is_own_table and is_alike(c),
    )
