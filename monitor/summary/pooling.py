"""The one way to add up cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from calibrant.monitor.kinds.kind import MEANS, MOMENTS
from calibrant.monitor.slices import SLICE


def roll_up(
    cells: pl.LazyFrame, by: Sequence[str | pl.Expr], columns: Iterable[str] = (), **terms: pl.Expr
) -> pl.LazyFrame:
    """Pool the cells that agree on `by`: a row for each group, in no order, with `columns` and the sums of `terms`.

    The result is a table of cells again. Means and centred moments are merged, and other columns summed.

    >>> cells = pl.LazyFrame({"day": [1, 1, 2], "n": [3, 4, 5], "outcome": [0, 1, 1]})
    >>> roll_up(cells, ["day"], ["n"], events=pl.col("n") * pl.col("outcome")).sort("day").collect().rows()
    [(1, 7, 4), (2, 5, 5)]
    """
    columns = list(columns)
    if not MOMENTS.keys().isdisjoint(columns):
        # Joining the means to the cells lets the query stream, which is several times as fast as nesting them.
        cells = cells.with_columns(key for key in by if not isinstance(key, str))
        by = [key if isinstance(key, str) else key.meta.output_name() for key in by]
        cells = cells.join(roll_up(cells, by, MEANS), by, nulls_equal=True, suffix="_of_group")
    sums = {name: term.sum() for name, term in terms.items()}
    return cells.group_by(by).agg(*(_pooled(name).alias(name) for name in columns), **sums)


@dataclass(frozen=True)
class DailySums:
    """A roll-up by slice, day and `group`. Each day's sums rest on its own cells alone, so a store can keep them."""

    name: str
    group: pl.Expr
    terms: Mapping[str, pl.Expr]
    """They may use the column `group`."""

    @property
    def fingerprint(self) -> list[tuple[str, bytes]]:
        return [(name, each.meta.serialize()) for name, each in {"group": self.group, **self.terms}.items()]

    def of(self, cells: pl.LazyFrame, days: pl.Series) -> pl.DataFrame:
        keys = [*SLICE, "day", "group"]
        cells = cells.filter(pl.col("day").is_in(days.implode())).with_columns(group=self.group)
        return roll_up(cells, keys, (), **self.terms).sort(keys).collect()


def _pooled(column: str) -> pl.Expr:
    if column in MOMENTS:
        return _merged_moment(column)
    return weighted_mean(column) if column in MEANS else pl.sum(column)


def weighted_mean(column: str) -> pl.Expr:
    """Zero where there is no weight, so that such a cell adds nothing when pooled again."""
    return ((pl.col("weight") * pl.col(column)).sum() / pl.col("weight").sum()).fill_nan(0)


def _merged_moment(column: str) -> pl.Expr:
    """The moment within the cells plus that between them. No amount is squared, so 1e9 ± 1 keeps its digits.

    This is the corrected two-pass formula: its last term takes out the rounding error of the group's means.
    """
    weight = pl.col("weight")
    one, other = (pl.col(side) - pl.col(f"{side}_of_group") for side in MOMENTS[column])
    rounding = ((weight * one).sum() * (weight * other).sum() / weight.sum()).fill_nan(0)
    moment = (pl.col(column) + weight * one * other).sum() - rounding
    return moment if column == "co_moment" else moment.clip(0)
