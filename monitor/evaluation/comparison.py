"""Judge challengers against the champion on the same rows.

Each metric is close to a weighted mean of one term a row, its influence. The variance of a difference comes
from the differences of those terms, so the luck that two models share cancels. For AUC this is DeLong's test.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, exact_ratio
from calibrant.monitor.kinds import Kind
from calibrant.monitor.kinds.probability import LOG_LOSS_CLIP
from calibrant.monitor.metrics.scans import CellBatch, Figures, scan_groups
from calibrant.monitor.slices import SLICE
from calibrant.monitor.sources.repeats import IDS
from calibrant.monitor.stats.intervals import standard_errors, symmetric
from calibrant.monitor.summary import segment_column


def compare(
    rows: Mapping[str, pl.DataFrame],
    metrics: pl.DataFrame,
    kind: Kind,
    segments: Sequence[str],
    leads: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """For each challenger and slice, NAME_difference (its figure less the champion's) with its interval,
    and NAME_verdict: "better", "worse" or "not clear".

    `rows` holds each model's rows, the champion's first, and `metrics` their figures. `leads` has the forecasts to a
    target in each slice.
    """
    champion, *challengers = rows
    slices = _slice_values(segments)
    theirs, tables = metrics.filter(model=champion).select(*SLICE, *kind.compared), []
    for model in challengers:
        weight = pl.col("weight") if "weight" in rows[model] else pl.lit(1.0)
        pairs = rows[model].with_columns(champion=rows[champion]["prediction"], weight=weight)
        labelled = (pairs.with_columns(segment=pl.lit(name), value=value) for name, value in slices.items())
        cells = pl.concat(piece.cast(dict.fromkeys(SLICE, pl.String)) for piece in labelled)
        variances = scan_groups(cells, SLICE, [partial(_variances, kind)], exact=True)
        if leads is not None:
            variances = variances.join(leads, SLICE, nulls_equal=True).with_columns(
                pl.col("^.*_variance$") * pl.col("leads"), pl.col("^.*_rows$") / pl.col("leads")
            )
        ours = metrics.filter(model=model)
        for beside in (theirs, variances):
            ours = ours.join(beside, SLICE, suffix="_champion", nulls_equal=True, maintain_order="left")
        columns = (column for name in kind.compared for column in _difference(name, kind))
        tables.append(ours.select("model", *SLICE, pl.lit(champion).alias("against"), *columns))
    return pl.concat(tables)


def leads_by_slice(rows: pl.DataFrame, segments: Sequence[str]) -> pl.DataFrame:
    """For each slice: how many forecasts its average row shares its target with, itself included."""
    return pl.concat(
        rows.group_by(IDS, value=value.cast(pl.String))
        .len()
        .group_by("value")
        .agg(leads=(pl.col("len").cast(pl.Float64) ** 2).sum() / pl.sum("len"))
        .with_columns(segment=pl.lit(name, pl.String))
        for name, value in _slice_values(segments).items()
    )


def _slice_values(segments: Sequence[str]) -> dict[str | None, pl.Expr]:
    """By segment, with None for all rows."""
    return {None: pl.lit(None)} | {name: pl.col(segment_column(i)) for i, name in enumerate(segments)}


def _variances(kind: Kind, cells: CellBatch) -> Figures:
    """The variance of each difference, and the effective rows that it rests on."""
    weight, y, found = cells["weight"], cells["outcome"], {}
    for name in kind.compared:
        ours, theirs = (_influence(name, cells, cells[p], kind.quantile) for p in ("prediction", "champion"))
        found[f"{name}_variance"] = cells.total((weight * (ours - theirs)) ** 2) / cells.total(weight) ** 2
        classes = (weight * y, weight * (1 - y)) if name == "auc" else (weight,)
        found[f"{name}_rows"] = np.min([cells.total(w) ** 2 / cells.total(w**2) for w in classes], axis=0)
    return found


def _influence(name: str, cells: CellBatch, p: Floats, quantile: float | None) -> Floats:
    weight, y = cells["weight"], cells["outcome"]
    error = p - y
    match name:
        case "auc":
            beaten, behind = cells.ranks(p, weight * (1 - y), weight * y)
            rate, auc = cells.each(cells.mean(y, weight)), cells.each(cells.mean(beaten, weight * y))
            return np.where(y == 1, (beaten - auc) / rate, (1 - behind - auc) / (1 - rate))
        case "log_loss":
            terms = -np.log(np.where(y == 1, p, 1 - p).clip(LOG_LOSS_CLIP, 1))
        case "brier":
            terms = error**2
        case "rmse":
            terms = exact_ratio(error**2, 2 * cells.each(np.sqrt(cells.mean(error**2, weight))))
        case "mae":
            terms = np.abs(error)
        case "pinball" if quantile:
            terms = np.maximum(-quantile * error, (1 - quantile) * error)
        case _:
            raise NotImplementedError(f"{name} has no influence function")
    return cells.centred(terms, weight)


def _difference(name: str, kind: Kind) -> list[pl.Expr]:
    value, variance, rows = (pl.col(f"{name}{part}") for part in ("", "_variance", "_rows"))
    difference = difference_from(value, pl.col(f"{name}_champion"))
    ends = symmetric(difference, standard_errors(rows) * variance.sqrt())
    low, high = (pl.when(pl.col("interval_reason").is_null(), end.is_finite()).then(end) for end in ends)
    return [
        difference.alias(f"{name}_difference"),
        low.alias(f"{name}_difference_low"),
        high.alias(f"{name}_difference_high"),
        pl.col(f"{name}_reason").alias(f"{name}_difference_reason"),
        verdict(low, high, kind.metrics[name].better == "higher").alias(f"{name}_verdict"),
    ]


def difference_from(value: pl.Expr, champion: pl.Expr) -> pl.Expr:
    """Equal models differ in the last digits, by the order of their sums, and with no variance to hide it."""
    return pl.when((value - champion).abs() <= 1e-10 * value.abs()).then(0.0).otherwise(value - champion)


def verdict(low: pl.Expr, high: pl.Expr, is_higher_better: bool) -> pl.Expr:
    """From the ends of a difference's interval."""
    above, below = map(pl.lit, ("better", "worse") if is_higher_better else ("worse", "better"))
    return pl.when(low > 0).then(above).when(high < 0).then(below).otherwise(pl.lit("not clear"))
