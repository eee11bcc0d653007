"""Metrics of models that predict an amount."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import polars as pl

from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import NO_SPREAD, Totals, centred_sums, correlation
from calibrant.monitor.metrics.groups import Floats, Mask, add_up, ratio
from calibrant.monitor.metrics.metric import Gap, Metric
from calibrant.monitor.metrics.pool import Cells, Columns, Pool, added
from calibrant.monitor.summary.tables import MEANS

ERROR_STEP = 0.11  # the usual width of a stored error's step, as a share of the error
SPREAD_NEEDED = 0.8  # the share of the variance that the stored cells must keep for ranks to be trusted

_CENTRED = ("m2_prediction", "m2_outcome", "co_moment")
_SUMS = (
    *("n", "zero_outcomes", "weight", "weight_sq", "abs_outcome", "pct_error", "pct_weight", *MEANS),
    *("sum_error", "abs_error", "sq_error", "w2_error", "w2_abs_error", "w2_sq_error", "w2_quartic_error"),
)


class NumericTotals(Totals):
    @cached_property
    def _added(self) -> pl.DataFrame:
        return added(self.summary.bins, self.keys, _SUMS).sort(self.keys).collect()

    @cached_property
    def groups(self) -> pl.DataFrame:
        return self._added.select(self.keys)

    @cached_property
    def sums(self) -> Columns:
        return {name: self._added[name].to_numpy() for name in _SUMS} | {"rounding": np.array(1e-13)}

    @cached_property
    def centred(self) -> Columns:
        cells = self.summary.bins.select(*self.keys, "weight", *MEANS, *_CENTRED)
        return Pool(cells, self.keys).totals(_centred)

    @cached_property
    def errors(self) -> Columns:
        """From rows when the summary is exact, and otherwise from clusters of rows at their means."""
        keys, columns = (*self.keys, "bin", "error"), ("n", "weight", *MEANS)
        points = self.summary.detail.select(*keys, *columns)
        if not self.summary.exact:
            # Rounding restores the ties that averaging equal values blurs.
            points = added(points, keys, columns).with_columns(pl.col(MEANS).round_sig_figs(13))
        return Pool(points, self.keys).totals(partial(_errors, exact=self.summary.exact))


def _centred(cells: Cells) -> Columns:
    between = centred_sums(cells, cells["weight"], cells["mean_prediction"], cells["mean_outcome"])
    return {name: between[name] + cells.total(cells[name]) for name in _CENTRED}


def _errors(cells: Cells, exact: bool) -> Columns:
    n, weight, error, p, y = (cells[name] for name in ("n", "weight", "error", *MEANS))
    # A pile of zeros with a few small outcomes among them must stay one tie.
    level = np.where((n > 1) & (np.abs(y) < ERROR_STEP / 4 * np.abs(error)), 0, y)
    (p_rank,), (y_rank,) = cells.ranks(p, weight), cells.ranks(level, weight)
    if not exact:
        # The more rows a cluster has, the nearer their mean rank lies to that of its whole bin.
        tie, _ = cells.ties(cells["bin"])
        middle = ratio(add_up(tie, weight * p_rank), add_up(tie, weight))[tie]
        p_rank = middle + (p_rank - middle) / np.sqrt(n)
    return centred_sums(cells, weight, p, y) | {
        "rank_correlation": correlation(centred_sums(cells, weight, p_rank, y_rank)),
        "coverage": cells.total(weight * (error >= 0)) / cells.total(weight),
        "median": _median(cells, n * (weight > 0), weight, np.abs(error), np.abs(p - y)),
    }


def _median(cells: Cells, n: Floats, weight: Floats, rounded: Floats, size: Floats) -> Floats:
    """Rows with one `rounded` error spread evenly about their mean `size`, unless it shows them to be equal."""
    tie, steps = cells.ties(rounded)
    share, middle = steps.shares(add_up(tie, weight))
    # Where half the weight falls between two steps, these differ, and the median is their midpoint.
    found: list[Floats] = []
    for half in (0.5 - 1e-10, 0.5 + 1e-10):
        at = steps.starts + steps.total(middle + share / 2 < half).astype(np.intp)
        inside = weight * (tie == cells.each(at))
        mean, step = (cells.total(inside * values) / cells.total(inside) for values in (size, rounded))
        width = (
            (np.abs(mean - step) > 1e-6 * step) * ERROR_STEP * step * (1 - 1 / cells.total(n * (inside > 0)))
        )
        found.append(mean + (0.5 - middle[at]) / share[at] * width)
    return (found[0] + found[1]) / 2


def _spearman(t: NumericTotals) -> Floats:
    """Clustering moves Pearson's r, which is known exactly, about as far as it moves Spearman's."""
    return (t.errors["rank_correlation"] + correlation(t.centred) - correlation(t.errors)).clip(-1, 1)


def _is_blurred(t: NumericTotals) -> Mask:
    predictions, outcomes = (t.errors[name] < SPREAD_NEEDED * t.centred[name] for name in _CENTRED[:2])
    return predictions | outcomes


def _pinball(t: NumericTotals) -> Floats:
    return (t.mean("abs_error") + (1 - 2 * (t.settings.quantile or 0)) * t.mean("sum_error")) / 2


def _criterion(label: str, penalty: Callable[[Floats], Floats | float]) -> Metric[NumericTotals]:
    def value(t: NumericTotals) -> Floats:
        return t["n"] * np.log(1 - correlation(t.centred) ** 2) + (t.settings.variables or 0) * penalty(
            t["n"]
        )

    not_given = _Gap("the number of `variables` is not given", lambda t: t.settings.variables is None)
    perfect = _Gap("the correlation is perfect", lambda t: correlation(t.centred) ** 2 > 1 - 1e-14)
    return Metric(label, value, "lower", (not_given, *NO_SPREAD, perfect))


_Gap = Gap[NumericTotals]
TOO_FEW = _Gap("an interval needs 10 rows", lambda t: t.effective_rows < 9.999)
_BLURRED = _Gap(
    "the values lie too close together for the store's bins; `calibrant evaluate` gives it", _is_blurred
)
_SAME_ERRORS = _Gap(
    "every error is the same",
    lambda t: t.bias_variance * t.effective_rows <= 1e-14 * t.mean("sum_error") ** 2,
)
_ALL_ZERO = _Gap("every outcome is 0", lambda t: t["pct_weight"] == 0)
_NO_QUANTILE = _Gap("no `quantile` or constant costs are given", lambda t: t.settings.quantile is None)

METRICS: dict[str, Metric[NumericTotals]] = {
    **common.METRICS,
    "spearman": Metric("Spearman ρ", _spearman, "higher", (*NO_SPREAD, _BLURRED), estimate=True),
    "z": Metric(
        "Observed − expected, in standard errors",
        lambda t: -t.mean("sum_error") / np.sqrt(t.bias_variance),
        gaps=(Gap("it needs 10 rows", TOO_FEW.applies), _SAME_ERRORS),
    ),
    "coverage": Metric("Outcomes at or under the forecast", lambda t: t.errors["coverage"]),
    "mape": Metric("MAPE", lambda t: t["pct_error"] / t["pct_weight"], "lower", (_ALL_ZERO,)),
    "zero_outcomes": Metric("Zeros left out of MAPE", lambda t: t["zero_outcomes"], counts_rows=True),
    "wape": Metric("WAPE", lambda t: t["abs_error"] / t["abs_outcome"], "lower", (_ALL_ZERO,)),
    "median_ae": Metric("Median absolute error", lambda t: t.errors["median"], "lower", estimate=True),
    "pinball": Metric("Pinball loss", _pinball, "lower", (_NO_QUANTILE,)),
    "bic": _criterion("BIC′", np.log),
    "aic": _criterion("AIC′", lambda n: 2),
}
