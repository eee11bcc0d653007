"""Metrics of models that predict an amount."""

from collections.abc import Callable

import numpy as np
import polars as pl

from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import (
    CENTRED,
    NO_SPREAD,
    bias_variance,
    centred_sums,
    correlation,
    effective_rows,
)
from calibrant.monitor.metrics.groups import Floats, Mask, add_up, ratio
from calibrant.monitor.metrics.metric import AMOUNT_SUMS, Gap, Metric, Totals, Views
from calibrant.monitor.metrics.pool import Cells, Columns, Pool
from calibrant.monitor.summary.tables import MEANS

ERROR_STEP = 0.11  # the usual width of a stored error's step, as a share of the error
SPREAD_NEEDED = 0.8  # the share of the variance that the stored cells must keep for ranks to be trusted


def _sums(cells: Cells) -> Columns:
    means = {name: cells.mean(cells[name], cells["weight"]) for name in MEANS}
    return (
        {name: cells.total(cells[name]) for name in AMOUNT_SUMS}
        | means
        | {"rounding": np.full(len(cells.sizes), 1e-13)}
    )


def _centred(t: Totals) -> Columns:
    def centred(cells: Cells) -> Columns:
        between = centred_sums(cells, cells["weight"], cells["mean_prediction"], cells["mean_outcome"])
        return {name: squares + cells.total(cells[name]) for name, squares in between.items()}

    if t.summary.exact:  # a row has no spread of its own
        return t.bins.totals(
            lambda rows: centred_sums(rows, rows["weight"], rows["mean_prediction"], rows["mean_outcome"])
        )
    return Pool(t.summary.bins.select(*t.keys, "weight", *MEANS, *CENTRED.split()), t.keys).totals(centred)


def _errors(cells: Cells) -> Columns:
    """From rows when the summary is exact, and otherwise from clusters of rows at their means."""
    n, weight, error, p, y = (cells[name] for name in ("n", "weight", "error", *MEANS))
    median = _median(cells, n, weight, np.abs(error), np.abs(p - y))
    if not cells.exact:  # rounding restores the ties that averaging equal values blurs
        p, y = (pl.Series(side).round_sig_figs(13).to_numpy() for side in (p, y))
    # A pile of zeros with a few small outcomes among them must stay one tie.
    level = np.where((n > 1) & (np.abs(y) < ERROR_STEP / 4 * np.abs(error)), 0, y)
    (p_rank,), (y_rank,) = cells.ranks(p, weight), cells.ranks(level, weight)
    if not cells.exact:
        # The more rows a cluster has, the nearer their mean rank lies to that of its whole bin.
        tie, _ = cells.ties(cells["bin"])
        middle = ratio(add_up(tie, weight * p_rank), add_up(tie, weight))[tie]
        p_rank = middle + (p_rank - middle) / np.sqrt(n)
    clusters = centred_sums(cells, weight, p, y)
    return {
        "median": median,
        "coverage": cells.mean((error >= 0).astype(float), weight),
        # Clustering moves Pearson's r, which is known exactly, about as far as it moves Spearman's.
        "rho_less_r": correlation(centred_sums(cells, weight, p_rank, y_rank)) - correlation(clusters),
        "kept_prediction": clusters["m2_prediction"],
        "kept_outcome": clusters["m2_outcome"],
    }


def _median(cells: Cells, n: Floats, weight: Floats, rounded: Floats, size: Floats) -> Floats:
    """Rows with one `rounded` error spread evenly about their mean `size`, unless it shows them to be equal."""
    tie, steps = cells.ties(rounded)
    share, middle = steps.shares(add_up(tie, weight))

    def near(half: float) -> Floats:
        at = steps.starts + steps.total(middle + share / 2 < half).astype(np.intp)
        inside = weight * (tie == cells.each(at))
        mean, step, rows = (
            cells.mean(size, inside),
            cells.mean(rounded, inside),
            cells.total(n * (inside > 0)),
        )
        width = np.where(np.abs(mean - step) > 1e-6 * step, ERROR_STEP * step * (1 - 1 / rows), 0)
        return np.asarray(mean + (0.5 - middle[at]) / share[at] * width)

    return (near(0.5 - 1e-10) + near(0.5 + 1e-10)) / 2  # they differ where half falls between two steps


VIEWS: Views = {
    **common.VIEWS,
    "": lambda t: t.bins.totals(_sums),
    CENTRED: _centred,
    "median coverage rho_less_r kept_prediction kept_outcome": lambda t: t.pool(
        t.summary.detail, ("bin", "error"), ("n", "weight", *MEANS)
    ).totals(_errors),
}


def _spearman(t: Totals) -> Floats:
    return (t["rho_less_r"] + correlation(t)).clip(-1, 1)


def _is_blurred(t: Totals) -> Mask:
    p, y = (t[f"kept_{side}"] < SPREAD_NEEDED * t[f"m2_{side}"] for side in ("prediction", "outcome"))
    return p | y


def pinball(size: Floats, error: Floats, quantile: float | None) -> Floats:
    return (size + (1 - 2 * (quantile or 0)) * error) / 2


def _criterion(label: str, penalty: Callable[[Floats], Floats | float]) -> Metric:
    def value(t: Totals) -> Floats:
        return t["n"] * np.log(1 - correlation(t) ** 2) + (t.settings.variables or 0) * penalty(t["n"])

    not_given: Gap = ("the number of `variables` is not given", lambda t: t.settings.variables is None)
    perfect: Gap = ("the correlation is perfect", lambda t: correlation(t) ** 2 > 1 - 1e-14)
    return Metric(label, value, "lower", (not_given, *NO_SPREAD, perfect))


TOO_FEW: Gap = ("an interval needs 10 rows", lambda t: effective_rows(t) < 9.999)
_BLURRED = (
    "the values lie too close together for the store's bins; `calibrant evaluate` gives it",
    _is_blurred,
)
_SAME_ERRORS: Gap = (
    "every error is the same",
    lambda t: bias_variance(t) * effective_rows(t) <= 1e-14 * t.mean("sum_error") ** 2,
)
_ALL_ZERO: Gap = ("every outcome is 0", lambda t: t["pct_weight"] == 0)

METRICS = common.METRICS | {
    "spearman": Metric("Spearman ρ", _spearman, "higher", (*NO_SPREAD, _BLURRED), estimate=True),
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
