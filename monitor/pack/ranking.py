"""How well the predictions order the outcomes, and whether they do so less well than at first. Cases count alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
from polars import col
from scipy.special import ndtr

from calibrant.monitor.arrays import Ints, sum_by
from calibrant.monitor.metrics import metrics
from calibrant.monitor.pack.scope import Missing, Scope
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.stats.intervals import Z
from calibrant.monitor.stats.ordinal import somers_d

# Between the ECB's twelve segments of a loss rate or a conversion factor.
SEGMENT_EDGES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MOST_RANKS = 1_000

Measure = Callable[[Scope], dict[str, float]]
"""Gives `n`, `auc`, `auc_low`, `auc_high` and `standard_error`."""


def event_ranking(scope: Scope) -> pl.DataFrame:
    return _against_initial(scope, _auc, scope.model.initial_auc)


def amount_ranking(scope: Scope) -> pl.DataFrame:
    return _against_initial(scope, lambda part: _generalised_auc(part, None), scope.model.initial_auc)


def ranking_in_segments(scope: Scope) -> pl.DataFrame:
    """`initial_auc` is not on this footing, so the initial value is the reference period's."""
    return _against_initial(scope, lambda part: _generalised_auc(part, SEGMENT_EDGES), None)


def predicts_shares(scope: Scope) -> bool:
    """Whether most predictions lie from 0 to 1, as those of a loss rate or a conversion factor do."""
    bins = scope.history.summary.bins.filter(ALL_ROWS)
    return bool(
        bins.select(col("n").filter(col("bin").is_between(0, 1)).sum() > col("n").sum() / 2).collect().item()
    )


def _against_initial(scope: Scope, measure: Measure, stated: float | None) -> pl.DataFrame:
    """One row. The p-value is 1 − Φ((initial − current) ÷ the current standard error)."""
    now, initial, reason = measure(scope), stated, None
    if initial is None:
        try:
            initial = measure(_reference(scope, scope.history.reference))["auc"]
        except Missing as missing:
            reason = f"in the reference period, {missing}"
    error = now["standard_error"]
    z = (initial - now["auc"]) / error if initial is not None and error else None
    figures = {
        "gini": 2 * now["auc"] - 1,
        "initial": initial,
        "z": z,
        "p_value": None if z is None else ndtr(-z),
    }
    origin = "config" if stated else "reference"
    reason = reason or (
        None if error else "the outcomes are too few, or too well ordered, for a standard error"
    )
    table = pl.DataFrame([now | figures]).cast({pl.selectors.exclude("n"): pl.Float64})
    return table.with_columns(initial_from=pl.lit(origin), reason=pl.lit(reason, pl.String))


def _reference(scope: Scope, days: tuple[date, date] | None) -> Scope:
    if days is None:
        raise Missing("which is not settled yet, there is no figure")
    return replace(scope, first=days[0], last=days[1])


def _auc(scope: Scope) -> dict[str, float]:
    summary = scope.mature().filter(ALL_ROWS)
    if not scope.history.is_sampled:
        rows = col("n").cast(pl.Float64)
        by_count = {
            "weight": rows,
            "weight_sq": rows,
            "weighted_p": col("sum_p"),
            "weighted_p2": col("sum_p2"),
        }
        summary = replace(summary, bins=summary.bins.with_columns(**by_count))
    table = metrics(summary, only=["auc"], workings=("delong_variance", "order_design_effect"))
    if reason := table["auc_reason"][0]:
        raise Missing(reason)
    error = pl.when(col("auc_low").is_not_null()).then(
        (col("delong_variance") * col("order_design_effect")).sqrt()
    )
    return table.select("n", "auc", "auc_low", "auc_high", standard_error=error).row(0, named=True)


def _generalised_auc(scope: Scope, edges: Sequence[float] | None) -> dict[str, float]:
    """(1 + Somers' D) ÷ 2, of the outcomes given the predictions. The store's cells are too coarse for it."""
    scope.mature()
    chunks = scope.rows(scope.mature_days.to_list())
    pairs = pl.concat(rows.select("prediction", "outcome").drop_nulls() for rows in chunks)
    predicted, realised = (_ranks(values, edges) for values in pairs)
    shape = int(predicted.max()) + 1, int(realised.max()) + 1
    d = somers_d(sum_by(predicted * shape[1] + realised, np.ones(len(pairs)), *shape))
    if np.isnan(d.value):
        raise Missing("every prediction is in one segment" if edges else "every prediction is the same")
    auc, error = (1 + d.value) / 2, d.standard_error / 2
    low, high = np.clip([auc - Z * error, auc + Z * error], 0, 1)
    return {"n": len(pairs), "auc": auc, "auc_low": low, "auc_high": high, "standard_error": error}


def _ranks(values: pl.Series, edges: Sequence[float] | None) -> Ints:
    """Equal values share one. Past `MOST_RANKS` different values, so do neighbours, which bounds the table."""
    if edges:
        return pl.Series(edges, dtype=values.dtype).search_sorted(values, "right").to_numpy().astype(np.int64)
    ranks = values.rank("dense").to_numpy().astype(np.int64) - 1
    return np.asarray(ranks * min(MOST_RANKS, ranks.max() + 1) // (ranks.max() + 1))
