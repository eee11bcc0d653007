"""Reduce a history to the small arrays of counts that the alarm works on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.drift.tally import Floats, Ints, sum_by
from calibrant.monitor.history import History
from calibrant.monitor.summary import ALL_ROWS, SLICE, Summary, has_outcome
from calibrant.monitor.summary.edges import outline_group

LARGE_SHARE, EXTREME_SHARE = 0.2, 0.02  # of the reference's errors
GROUP_ROWS, MAX_GROUPS = 100, 30  # of predicted amounts that share a threshold for large


@dataclass(frozen=True)
class Counts:
    """Cells of one `step` (a day with rows), `slice` and `bin` of the prediction.

    `days` counts each step from 1970. `columns` numbers each slice's segment column; slice 0 is all rows, in
    column 0. `events` and `claimed` have a row for each measure: how many rows met it, and how many should
    have before anything is learned. Point forecasts add `errors`: sums of outcome − prediction, of its square,
    and of outcomes that are not zero. Quantile forecasts add `ties`: outcomes equal to the forecast.
    """

    days: Ints
    columns: Ints
    step: Ints
    slice: Ints
    bin: Ints
    n: Floats
    events: Floats
    claimed: Floats
    errors: Floats | None = None
    ties: Floats | None = None

    def per_day(self, values: Floats) -> Floats:
        """Cells added up by step and slice."""
        return sum_by(self.step * len(self.columns) + self.slice, values, len(self.days), len(self.columns))


@dataclass(frozen=True)
class Labelled:
    """Counts, with the `segment` and `value` of each slice."""

    counts: Counts
    slices: pl.DataFrame


def read_counts(history: History, skip: Collection[date]) -> tuple[Labelled | None, Labelled | None]:
    """From the start of the reference on: the mature rows, and all that an early warning may use."""
    model, (first, last) = history.model, history.reference or (None, None)
    complete = ~pl.col("day").is_in(list(skip))
    if model.kind == "numeric":
        return _error_counts(history.mature(first).filter(complete), last or date.max, model.quantile), None
    group, known = outline_group(pl.col("bin")), pl.col("known")
    cells = (
        history.in_outline.select("mature", "young", first=first)
        .bins.filter(complete)
        .group_by("day", *SLICE, group=group, known=has_outcome(model.kind))
        .agg(pl.col("n", "sum_p").sum(), events=(pl.col("n") * pl.col("outcome")).sum())
        .collect()
    )
    mature = cells.filter(known, pl.col("day").is_in(history.mature_days.to_list()))
    # Where a missing outcome is unknown, it may still come. Otherwise the row can never have one.
    pending = cells.filter(known | (model.outcomes.missing == "unknown"), model.horizon_days > 0)
    return _as_arrays(mature, ["events"], ["sum_p"]), _as_arrays(pending, ["events"], ["sum_p"])


def _error_counts(summary: Summary, reference_end: date, quantile: float | None) -> Labelled | None:
    """Errors become events, which no outlier can sway: above the forecast, a large miss, an extreme one."""
    n, error = pl.col("n"), pl.col("error")
    # The pinball loss; at one half it ranks errors by their size.
    loss = pl.max_horizontal(-(quantile or 0.5) * error, (1 - (quantile or 0.5)) * error)
    reference = summary.detail.filter(ALL_ROWS, pl.col("day") <= reference_end)
    groups = _amount_groups(reference.group_by("bin", loss=loss).agg(n.sum()).collect())
    if groups.is_empty():
        return None
    group = pl.lit(groups["bin"].slice(1)).search_sorted(pl.col("bin"), side="right")
    # The means are exact where `error` is rounded, but a cell without weight has none.
    short = pl.when(pl.col("weight") > 0).then(pl.col("mean_outcome") - pl.col("mean_prediction"))
    rows = summary.detail.with_columns(group=group, short=short.otherwise(-error))
    terms = {"above": error < 0} | {
        size: loss > pl.lit(groups[size]).gather(pl.col("group")) for size in ("large", "extreme")
    }
    extra = {"short": pl.col("short"), "square": pl.col("short") ** 2, "nonzero": pl.col("mean_outcome") != 0}
    extra = {"ties": error == 0} if quantile else extra
    rows = rows.select("day", *SLICE, "group", n, **{name: n * x for name, x in (terms | extra).items()})
    shares = {"above_due": 1 - (quantile or 0.5), "large_due": LARGE_SHARE, "extreme_due": EXTREME_SHARE}
    cells = rows.group_by("day", *SLICE, "group").sum().collect()
    cells = cells.with_columns(**{name: n * share for name, share in shares.items()})
    found, sums = _as_arrays(cells, list(terms), list(shares)), _floats(cells, list(extra))
    assert found, "the reference's rows are among these"
    counts = replace(found.counts, ties=sums[0]) if quantile else replace(found.counts, errors=sums)
    return replace(found, counts=counts)


def _amount_groups(losses: pl.DataFrame) -> pl.DataFrame:
    """Runs of bins: the first `bin` of each, and the losses above which an error is `large` or `extreme`."""
    n, loss = pl.col("n"), pl.col("loss")
    size = pl.max_horizontal(GROUP_ROWS, n.sum() // MAX_GROUPS)
    last_group = pl.max_horizontal(n.sum() // size - 1, 0)
    bins = losses.group_by("bin").agg(n.sum()).sort("bin")
    bins = bins.select("bin", group=((n.cum_sum() - n // 2) // size).clip(upper_bound=last_group))

    def top(values: pl.Expr, share: float) -> pl.Expr:
        return values.sort().filter(n.sort_by(values).cum_sum() >= (1 - share) * n.sum()).first()

    # One group has too few extreme errors to place a threshold, so all share a multiple of their mean loss.
    mean = ((n * loss).sum() / n.sum()).over("group")
    losses = losses.join(bins, on="bin").with_columns(
        extreme=mean * top((loss / mean).fill_nan(0), EXTREME_SHARE)
    )
    return losses.group_by("group").agg(pl.min("bin", "extreme"), large=top(loss, LARGE_SHARE)).sort("bin")


def _floats(table: pl.DataFrame, names: list[str]) -> Floats:
    return np.stack([table[name].cast(pl.Float64).to_numpy() for name in names])


def _as_arrays(cells: pl.DataFrame, events: list[str], claimed: list[str]) -> Labelled | None:
    if cells.is_empty():
        return None
    slices = cells.select(SLICE).unique().sort(SLICE).with_row_index("slice")
    placed = cells.join(slices, on=SLICE, nulls_equal=True, maintain_order="left")
    days = cells["day"].unique().sort().cast(pl.Int64).to_numpy()
    counts = Counts(
        days=days,
        columns=slices["segment"].rle_id().cast(pl.Int64).to_numpy(),
        step=np.searchsorted(days, cells["day"].cast(pl.Int64).to_numpy()),
        slice=placed["slice"].cast(pl.Int64).to_numpy(),
        bin=(cells["group"] - cells["group"].min()).cast(pl.Int64).to_numpy(),
        n=_floats(cells, ["n"])[0],
        events=_floats(cells, events),
        claimed=_floats(cells, claimed),
    )
    return Labelled(counts, slices.drop("slice"))
