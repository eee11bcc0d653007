"""Metrics of models that predict the chance of an event."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import NO_SPREAD, SAME_OUTCOMES, Totals, centred_sums
from calibrant.monitor.metrics.fits import fit_logistic, logit
from calibrant.monitor.metrics.groups import Floats, ratio
from calibrant.monitor.metrics.metric import Gap, Interval, Metric, Z, margin, symmetric, wilson
from calibrant.monitor.metrics.pool import Cells, Columns, Pool, added
from calibrant.monitor.metrics.ranking import ranking, rounding, scores

TENTHS = tuple(tenth / 10 for tenth in range(1, 10))
_SUMS = ("n", "weight", "weight_sq", "weighted_p", "weighted_p2", "weighted_log_loss")


class ProbabilityTotals(Totals):
    @cached_property
    def _pool(self) -> Pool:
        keys, cells = (*self.keys, "bin", "outcome"), self.summary.bins
        return Pool(
            cells.select(*keys, *_SUMS) if self.summary.exact else added(cells, keys, _SUMS), self.keys
        )

    def _totals(self, reduce: Callable[[Cells, bool], Columns]) -> Columns:
        return self._pool.totals(lambda cells: reduce(cells, self.summary.exact))

    @cached_property
    def groups(self) -> pl.DataFrame:
        return self._pool.groups

    @cached_property
    def sums(self) -> Columns:
        return self._totals(_sums)

    @cached_property
    def centred(self) -> Columns:
        return self._totals(_centred)

    @cached_property
    def bands(self) -> Columns:
        return self._totals(partial(_bands, TENTHS if self.settings.bands is None else self.settings.bands))

    @cached_property
    def fits(self) -> Columns:
        return self._totals(_fits)

    @cached_property
    def ranking(self) -> Columns:
        return self._totals(ranking)

    @property
    def rarer_rows(self) -> Floats:
        return np.minimum(self["events"], self["n"] - self["events"])

    @property
    def recalibrated_brier(self) -> Floats:
        return np.minimum(
            np.minimum(self.ranking["isotonic_brier"], self.mean("sq_error")), self.variance("outcome")
        )


def _chance_variance(total: Callable[[Floats], Floats], w: Floats, q: Floats, p: Floats, y: Floats) -> Floats:
    """Of the weighted count of events, were the predictions right. `q` sums the squared weights."""
    doubt, usual = w * p * (1 - p), ratio(total(q), total(w))

    def part(rows: Floats, chance: Floats) -> Floats:
        """Each outcome has its own usual weight, since sampling often weights the two differently."""
        weight = total(w * rows)
        return np.where(weight > 0, total(q * rows) / weight, usual) * total(doubt * chance)

    return part(y, 1 - p) + part(1 - y, p)


def _sums(cells: Cells, exact: bool) -> Columns:
    (w, p, variance), total = scores(cells, exact), cells.total
    n, q, y, loss = (cells[name] for name in ("n", "weight_sq", "outcome", "weighted_log_loss"))
    error = p - y
    means = {
        "error": error,
        "abs_error": np.abs(error),
        "sq_error": error**2 + variance,
        "loss": ratio(loss, w),
    }
    return {
        "n": total(n),
        "events": total(n * y),
        "rounding": rounding(total(n)),
        "weight": total(w),
        "weight_sq": total(q),
        "effective_rarer": np.minimum(*(total(w * rows) ** 2 / total(q * rows) for rows in (y, 1 - y))),
        "mean_prediction": total(w * p) / total(w),
        "mean_outcome": total(w * y) / total(w),
        "chance_variance": _chance_variance(total, w, q, p, y),
        **{"sum_error" if name == "error" else name: total(w * terms) for name, terms in means.items()},
        **{f"w2_{name}": total(q * terms) for name, terms in means.items()},
        "w2_quartic_error": total(q * (error**2) ** 2),
        "w2_sq_loss": total(q * means["loss"] ** 2),
    }


def _centred(cells: Cells, exact: bool) -> Columns:
    weight, p, variance = scores(cells, exact)
    sums = centred_sums(cells, weight, p, cells["outcome"])
    return sums | {"m2_prediction": sums["m2_prediction"] + cells.total(weight * variance)}


def _bands(edges: tuple[float, ...], cells: Cells, exact: bool) -> Columns:
    """The bands' gaps between expected and observed events, and the gaps that chance alone would leave."""
    (w, p, _), y, total = scores(cells, exact), cells["outcome"], cells.per_band(edges)
    # The mean size of a normal gap, capped by a bound that is exact when events are very rare.
    normal = np.sqrt(_chance_variance(total, w, cells["weight_sq"], p, y) * 2 / np.pi)
    noise = np.minimum(normal, 2 * total(w * p * (1 - p)))
    return {"gaps": np.abs(total(w * (p - y))).sum(axis=1), "noise": noise.sum(axis=1)}


def _fits(cells: Cells, exact: bool) -> Columns:
    w, p, variance = scores(cells, exact)
    y, q, group = cells["outcome"], cells["weight_sq"], cells.numbers()
    if not exact:  # a bin enters as two points, with its mean and variance
        p = np.stack([p - np.sqrt(variance), p + np.sqrt(variance)], -1).ravel()
        y, w, q, group = y.repeat(2), w.repeat(2) / 2, q.repeat(2) / 2, group.repeat(2)
    x = logit(p)
    level, line = (fit_logistic(x, y, w, q, group, fixed_slope=fixed) for fixed in (True, False))
    variances = {"intercept_variance": level.covariance[:, 0, 0], "slope_variance": line.covariance[:, 1, 1]}
    return {"intercept": level.intercept, "slope": line.slope, **variances}


def _fitted(name: str, *gaps: Gap[ProbabilityTotals]) -> Metric[ProbabilityTotals]:
    def interval(t: ProbabilityTotals) -> Interval:
        return symmetric(t.fits[name], t.fits[f"{name}_variance"], t.effective_rows)

    return Metric(f"Calibration {name}", lambda t: t.fits[name], None, gaps, interval, estimate=True)


def _bias_interval(t: Totals) -> Interval:
    low, high = wilson(t["mean_outcome"], t.bias_variance, t.effective_rows)
    return t["mean_prediction"] - high, t["mean_prediction"] - low


def _ratio_interval(t: Totals) -> Interval:
    low, high = wilson(t["mean_outcome"], t.bias_variance, t.effective_rows)
    return low / t["mean_prediction"], high / t["mean_prediction"]


def _auc_interval(t: ProbabilityTotals) -> Interval:
    """DeLong's variance rests on the rarer class, so that class gives the degrees of freedom."""
    half = margin(t.ranking["auc_variance"], t["effective_rarer"].clip(1.01))
    return wilson(t.ranking["auc"], (half / Z) ** 2, t.rarer_rows)


def _gini_interval(t: ProbabilityTotals) -> Interval:
    low, high = _auc_interval(t)
    return 2 * low - 1, 2 * high - 1


def _spearman(t: ProbabilityTotals) -> Floats:
    return ((t.ranking["auc"] - 0.5) * np.sqrt(t.variance("outcome") / t.ranking["rank_variance"])).clip(
        -1, 1
    )


_Gap, _estimate = Gap[ProbabilityTotals], partial(Metric[ProbabilityTotals], estimate=True)
TOO_FEW = _Gap("an interval needs 5 events and 5 non-events", lambda t: t.rarer_rows < 5)
_SEPARATED = _Gap(
    "the predictions part the outcomes perfectly, so the slope is infinite",
    lambda t: np.isnan(t.fits["slope"]),
)
_BLURRED = _Gap(
    "the predictions lie too close together for the store's bins; `calibrant evaluate` gives it",
    lambda t: t.ranking["untied_share"] > 0.2,
)

METRICS: dict[str, Metric[ProbabilityTotals]] = {
    **common.METRICS,
    "bias": replace(common.METRICS["bias"], interval=_bias_interval, always_bounded=True),
    # A model that says only 0 or 1 beats the true probabilities on MAE, so no direction is good.
    "mae": replace(common.METRICS["mae"], better=None),
    "events": Metric("Events", lambda t: t["events"], counts_rows=True),
    "observed_over_expected": Metric(
        "Observed ÷ expected",
        lambda t: t["mean_outcome"] / t["mean_prediction"],
        gaps=(_Gap("every prediction is 0", lambda t: t["mean_prediction"] == 0),),
        interval=_ratio_interval,
        always_bounded=True,
    ),
    "z": Metric(
        "Observed − expected, in standard errors",
        lambda t: -t["sum_error"] / np.sqrt(t["chance_variance"]),
        gaps=(_Gap("every prediction is 0 or 1", lambda t: t["chance_variance"] == 0),),
    ),
    "brier": replace(common.METRICS["mse"], label="Brier score"),
    "brier_skill": replace(common.METRICS["r2"], label="Brier skill"),
    "log_loss": Metric(
        "Log loss",
        lambda t: t.mean("loss"),
        "lower",
        (),
        lambda t: t.loss_interval("loss", "w2_loss", "w2_sq_loss"),
    ),
    "ece": Metric("ECE", lambda t: t.bands["gaps"] / t["weight"], "lower"),
    "ece_noise": Metric("ECE from noise alone", lambda t: t.bands["noise"] / t["weight"]),
    "calibration_intercept": _fitted("intercept", SAME_OUTCOMES),
    "calibration_slope": _fitted("slope", *NO_SPREAD, _SEPARATED),
    "auc": _estimate("AUC", lambda t: t.ranking["auc"], "higher", (SAME_OUTCOMES,), _auc_interval),
    "gini": _estimate("Gini", lambda t: 2 * t.ranking["auc"] - 1, "higher", (SAME_OUTCOMES,), _gini_interval),
    "ks": _estimate("KS", lambda t: t.ranking["ks"], "higher", (SAME_OUTCOMES, _BLURRED)),
    "spearman": _estimate("Spearman ρ", _spearman, "higher", NO_SPREAD),
    "mcb": _estimate("Miscalibration (MCB)", lambda t: t.mean("sq_error") - t.recalibrated_brier, "lower"),
    "dsc": _estimate(
        "Discrimination (DSC)", lambda t: t.variance("outcome") - t.recalibrated_brier, "higher"
    ),
    "unc": Metric("Uncertainty (UNC)", lambda t: t.variance("outcome")),
}
