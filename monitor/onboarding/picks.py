"""Candidates for each role: by a column's name, and then by how its values go with the scores."""

import math
from collections.abc import Callable, Sequence

import polars as pl

from calibrant.monitor.onboarding.columns import Column, mostly

CLEAR = 4  # standard errors


def best(columns: Sequence[Column], *tests: Callable[[Column], object]) -> list[Column]:
    """Those that pass the first test that any of them passes."""
    return next((passed for test in tests if (passed := list(filter(test, columns)))), [])


def times(columns: Sequence[Column]) -> list[Column]:
    return best(
        [c for c in columns if c.date_formats and c.filled.len() > c.text.len() / 2],
        lambda c: c.says("scoring") and not c.is_outcome_named,
        lambda c: c.says("time") and not c.is_outcome_named,
        lambda c: True,
    )


def outcome_times(columns: Sequence[Column], time: Column, is_own_table: bool) -> list[Column]:
    """Neither an export's stamp, nor an earlier date, nor the prediction's own, in this zone or another."""

    def is_later(column: Column) -> bool:
        days, by_zone = delays(time, column), 0 if column.is_outcome_named else 1
        return days.is_empty() or bool((days > by_zone).any()) or mostly(days == 1)

    return best(
        [c for c in columns if c.date_formats and c.days.drop_nulls().n_unique() > 1 and is_later(c)],
        lambda c: c.is_outcome_named and not c.says("earlier") and mostly(delays(time, c) >= 0),
        lambda c: is_own_table and c.is_outcome_named,
        lambda c: is_own_table and not c.says("scoring"),
    )


def delays(time: Column, later: Column) -> pl.Series:
    if len(time.date_formats) != 1 or len(later.date_formats) != 1:
        return pl.Series(dtype=pl.Int64)
    return (later.days - time.days).dt.total_days().drop_nulls()


def scores(columns: Sequence[Column]) -> list[Column]:
    numbers = [c for c in columns if c.is_number and not c.says("id", "earlier")]
    numbers = [c for c in numbers if not c.numbers.is_in([0.0, 1.0]).all()]
    shares = sum(column.is_share for column in numbers)
    found = best(
        numbers,
        lambda c: c.says("prediction") and c.is_share,
        lambda c: c.says("prediction"),
        lambda c: c.says("chance", "score") and c.is_share,
        lambda c: c.says("chance"),
        lambda c: c.is_share and shares == 1 and sum(other.is_fractional for other in numbers) < 4,
        lambda c: c.says("score"),
        lambda c: len(numbers) == 1,
    )
    # A classifier's p_1 comes before its p_0, and a forecast's p50 before its p10.
    return sorted(found, key=lambda c: (c.says("bound"), not c.name.endswith("50"), c.name.endswith("0")))


def higher_label(labels: pl.Series, score: Column) -> tuple[str, float, float]:
    """The label whose rows score highest, by how many standard errors, and its share of the rows."""
    rows = pl.DataFrame({"label": labels, "score": score.numbers}).drop_nulls()
    rank, share = (pl.col("score").rank() - 0.5) / pl.len(), pl.len() / rows.height
    z = (pl.mean("rank") - 0.5) * (12 * pl.len() / (1 - share)).sqrt()
    by_label = rows.with_columns(rank=rank).group_by("label").agg(z=z.fill_nan(0), share=share)
    found: tuple[str, float, float] = by_label.sort("z", "label").row(-1) if rows.height else ("", 0, 0)
    return found


def labels(columns: Sequence[Column], score: Column) -> list[Column]:
    """Those that may be a probability's outcome. The one whose rate is nearest to the scores' is first."""
    columns = [
        c for c in columns if c.is_label and not c.is_decision and not c.says("earlier", "group", "id")
    ]
    found = {column: higher_label(column.labels, score) for column in columns}
    gap = {c: abs(math.log(max(share, 1e-9) / max(score.mean, 1e-9))) for c, (*_, share) in found.items()}

    def is_cutoff(column: Column) -> bool:
        return column.labels.gather(score.numbers.arg_sort()).drop_nulls().rle().len() <= 2

    likely = best(
        columns,
        lambda c: c.says("truth", "event", "state") and found[c][1] > CLEAR,
        lambda c: c.says("truth", "event") and not c.says("later"),
        lambda c: c.distinct == 2 and found[c][1] > CLEAR and gap[c] < math.log(1.5) and not is_cutoff(c),
    )
    return sorted(likely, key=gap.__getitem__)


def amounts(columns: Sequence[Column], score: Column, is_own_table: bool) -> list[Column]:
    """Those that may be a forecast's outcome. Another forecast looks like one, so a name is needed."""

    def is_alike(column: Column) -> bool:
        both = pl.DataFrame({"a": column.numbers, "b": score.numbers}).drop_nulls()
        ratio = pl.col("a").abs().sum() / pl.col("b").abs().sum()
        return bool(both.select((pl.corr("a", "b").fill_nan(0) > 0.1) & ratio.is_between(0.33, 3)).item())

    return best(
        [c for c in columns if c.is_number and not c.is_label and not c.says("earlier", "prediction", "id")],
        lambda c: c.says("truth") and (not score.is_share or is_alike(c)),
        lambda c: c.says("amount") and is_alike(c),
        lambda c: is_own_table and is_alike(c),
    )
