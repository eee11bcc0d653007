"""Metrics of models that predict an amount."""

from collections.abc import Callable

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, exact_ratio, sum_by
from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import (
    CENTRED,
    NO_SPREAD,
    bias_variance,
    centred_sums,
    correlation,
    effective_rows,
)
from calibrant.monitor.metrics.metric import AMOUNT_SUMS, Gap, Metric, Totals, Views
from calibrant.monitor.metrics.pool import Cells, Columns, Pool
from calibrant.monitor.summary.tables import MEANS, MOMENTS

ERROR_STEP = 0.11  # the usual width of a stored error's step, as a share of the error
SPREAD_NEEDED = 0.8  # the share of the variance that the stored cells must keep for ranks to be trusted


def _sums(cells: Cells) -> Columns:
    sums = {name: cells.total(cells[name]) for name in AMOUNT_SUMS} | {
        "rounding": np.full(len(cells.sizes), 1e-13)
    }
    return sums | {name: cells.mean(cells[name], cells["weight"]) for name in MEANS}


def _between(cells: Cells) -> dict[str, Floats]:
    return centred_sums(cells, cells["weight"], cells["mean_prediction"], cells["mean_outcome"])


def _centred(t: Totals) -> Columns:
    if t.summary.exact:  # a row has no spread of its own
        return t.bins.totals(_between)
    pool = Pool(t.summary.bins.select(*t.keys, "weight", *MEANS, *MOMENTS), t.keys)
    return pool.totals(
        lambda cells: {name: m2 + cells.total(cells[name]) for name, m2 in _between(cells).items()}
    )


def _ordered(t: Totals) -> Columns:
    if t.summary.exact:
        return {**t.bins.totals(_of_rows), "blurred": np.zeros_like(t["n"])}
    found = t.pool(t.summary.detail, ("bin", "error"), ("n", "weight", *MEANS)).totals(_of_clusters)
    lost = [found[name] < SPREAD_NEEDED * t[name] for name in ("m2_prediction", "m2_outcome")]
    # Clustering moves Pearson's r, which is known exactly, about as far as it moves Spearman's.
    rho = (found["rho"] + correlation(t) - correlation(found)).clip(-1, 1)
    return {
        "median": found["median"],
        "coverage": found["coverage"],
        "rho": rho,
        "blurred": np.sum(lost, axis=0),
    }


def _of_rows(rows: Cells) -> Columns:
    weight, p, y = (rows[name] for name in ("weight", *MEANS))
    return {
        "median": np.mean(_middles(rows, np.abs(p - y), weight), axis=0),
        "coverage": rows.mean((p >= y).astype(float), weight),
        "rho": correlation(centred_sums(rows, weight, *rows.ranks(p, weight), *rows.ranks(y, weight))),
    }


def _of_clusters(cells: Cells) -> Columns:
    """The store keeps clusters of rows with like predictions and errors, at their means."""
    n, weight, error = cells["n"], cells["weight"], cells["error"]
    # Rounding restores the ties that averaging equal values blurs.
    p, y = (pl.Series(cells[name]).round_sig_figs(13).to_numpy() for name in MEANS)
    # A pile of zeros with a few small outcomes among them must stay one tie.
    level = np.where((n > 1) & (np.abs(y) < ERROR_STEP / 4 * np.abs(error)), 0, y)
    (p_rank,), (y_rank,) = cells.ranks(p, weight), cells.ranks(level, weight)
    # The more rows a cluster has, the nearer their mean rank lies to that of its whole bin.
    tie, bins = cells.ties(cells["bin"])
    middle = exact_ratio(sum_by(tie, weight * p_rank, bins.length), sum_by(tie, weight, bins.length))[tie]
    p_rank = middle + (p_rank - middle) / np.sqrt(n)

    def median(step: Floats) -> Floats:
        """Rows with one rounded error spread evenly about their mean size, unless it shows them to be equal."""
        inside, below = (
            weight * (np.abs(error) == cells.each(step)),
            weight * (np.abs(error) < cells.each(step)),
        )
        size, rows = cells.mean(np.abs(p - y), inside), cells.total(n * (inside > 0))
        width = np.where(np.abs(size - step) > 1e-6 * step, ERROR_STEP * step * (1 - 1 / rows), 0)
        return np.asarray(size + (cells.total(weight / 2 - below) / cells.total(inside) - 0.5) * width)

    return centred_sums(cells, weight, p, y) | {
        "median": np.mean([median(step) for step in _middles(cells, np.abs(error), weight)], axis=0),
        "coverage": cells.mean((error >= 0).astype(float), weight),
        "rho": correlation(centred_sums(cells, weight, p_rank, y_rank)),
    }


def _middles(cells: Cells, values: Floats, weight: Floats) -> list[Floats]:
    """The values on both sides of half the weight. They differ where it falls between two cells."""
    order = cells.order(values)
    (share, middle), rising = cells.shares(weight[order]), values[order]
    before = (cells.total(middle + share / 2 < half) for half in (0.5 - 1e-10, 0.5 + 1e-10))
    return [rising[cells.starts + count.astype(np.int64)] for count in before]


VIEWS: Views = {
    **common.VIEWS,
    "": lambda t: t.bins.totals(_sums),
    CENTRED: _centred,
    "median coverage rho blurred": _ordered,
}


def pinball(size: Floats, error: Floats, quantile: float | None) -> Floats:
    return (size + (1 - 2 * (quantile or 0)) * error) / 2


def _criterion(label: str, penalty: Callable[[Floats], Floats | float]) -> Metric:
    def value(t: Totals) -> Floats:
        return t["n"] * np.log(1 - correlation(t) ** 2) + (t.settings.variables or 0) * penalty(t["n"])

    not_given: Gap = ("the number of `variables` is not given", lambda t: t.settings.variables is None)
    perfect: Gap = ("the correlation is perfect", lambda t: correlation(t) ** 2 > 1 - 1e-14)
    return Metric(label, value, "lower", (not_given, *NO_SPREAD, perfect))


TOO_FEW: Gap = ("an interval needs 10 rows", lambda t: effective_rows(t) < 9.999)
_BLURRED: Gap = (
    "the values lie too close together for the store's bins; `calibrant evaluate` gives it",
    lambda t: t["blurred"] > 0,
)
_SAME_ERRORS: Gap = (
    "every error is the same",
    lambda t: bias_variance(t) * effective_rows(t) <= 1e-14 * t.mean("sum_error") ** 2,
)
_ALL_ZERO: Gap = ("every outcome is 0", lambda t: t["pct_weight"] == 0)

METRICS = common.METRICS | {
    "spearman": Metric("Spearman ρ", lambda t: t["rho"], "higher", (*NO_SPREAD, _BLURRED), estimate=True),
    "z": Metric(
        "Observed − expected, in standard errors",
        lambda t: -t.mean("sum_error") / np.sqrt(bias_variance(t)),
        gaps=(("it needs 10 rows", TOO_FEW[1]), _SAME_ERRORS),
    ),
    "coverage": Metric("Outcomes at or under the forecast", lambda t: t["coverage"]),
    "mape": Metric("MAPE", lambda t: t["pct_error"] / t["pct_weight"], "lower", (_ALL_ZERO,)),
    "zero_outcomes": Metric("Zeros left out of MAPE", lambda t: t["zero_outcomes"], counts_rows=True),
    "wape": Metric("WAPE", lambda t: t["abs_error"] / t["abs_outcome"], "lower", (_ALL_ZERO,)),
    "median_ae": Metric("Median absolute error", lambda t: t["median"], "lower", estimate=True),
    "pinball": Metric(
        "Pinball loss",
        lambda t: pinball(t.mean("abs_error"), t.mean("sum_error"), t.settings.quantile),
        "lower",
        (("no `quantile` or constant costs are given", lambda t: t.settings.quantile is None),),
    ),
    "bic": _criterion("BIC′", np.log),
    "aic": _criterion("AIC′", lambda n: 2),
}
