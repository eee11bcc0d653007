"""Metrics that mean the same for both kinds of model."""

import numpy as np

from calibrant.monitor.arrays import Floats
from calibrant.monitor.metrics.groups import Groups
from calibrant.monitor.metrics.metric import Gap, Metric, Totals, margin, positive, symmetric
from calibrant.monitor.metrics.pool import Columns, of_slice
from calibrant.monitor.summary.tables import MOMENTS

CENTRED = " ".join(MOMENTS)


def centred_sums(groups: Groups, weight: Floats, prediction: Floats, outcome: Floats) -> dict[str, Floats]:
    """The squares and products of distances from the group's means, which stay right for amounts near 1e9."""
    # The second centring takes out the rounding error of the first.
    p, y = (groups.centred(groups.centred(side, weight), weight) for side in (prediction, outcome))
    products = {"m2_prediction": (p, p), "m2_outcome": (y, y), "co_moment": (p, y)}
    return {name: groups.total(weight * one * other) for name, (one, other) in products.items()}


def correlation(sums: Columns | Totals) -> Floats:
    spread: Floats = np.sqrt(sums["m2_prediction"]) * np.sqrt(sums["m2_outcome"])
    return (sums["co_moment"] / spread).clip(-1, 1)


def effective_rows(t: Totals) -> Floats:
    return t["weight"] ** 2 / t["weight_sq"]


def variance_of_mean(t: Totals, terms: str, w2_terms: str, w2_squares: str) -> Floats:
    """Σw²(x − mean)² ÷ (Σw)², which holds whatever the weights stand for."""
    mean = t.mean(terms)
    return (t[w2_squares] - 2 * mean * t[w2_terms] + mean**2 * t["weight_sq"]) / t["weight"] ** 2


def bias_variance(t: Totals) -> Floats:
    return variance_of_mean(t, "sum_error", "w2_error", "w2_sq_error")


def mean_loss(t: Totals, terms: str, w2_squares: str) -> Floats:
    return positive(
        t.mean(terms), margin(variance_of_mean(t, terms, f"w2_{terms}", w2_squares), effective_rows(t))
    )


def _bias(t: Totals) -> Floats:
    return symmetric(t.mean("sum_error"), margin(bias_variance(t), effective_rows(t)))


def _mse(t: Totals) -> Floats:
    return mean_loss(t, "sq_error", "w2_quartic_error")


def baseline(t: Totals) -> Columns:
    """The slice's mean outcome in the reference, or its own where there is none."""
    mean = t["mean_outcome"]
    if t.reference:
        theirs = of_slice(t.bins.groups, t.reference.bins.groups, t.reference["mean_outcome"])
        mean = np.where(np.isnan(theirs), mean, theirs)
    return {
        "baseline": mean,
        "baseline_rmse": np.sqrt(t.mean("m2_outcome") + (t["mean_outcome"] - mean) ** 2),
    }


def _constant(side: str) -> Gap:
    """A spread this small beside the mean is rounding noise."""
    reason = f"every {side} is the same"
    return reason, lambda t: np.sqrt(t.mean(f"m2_{side}")) <= t["rounding"] * np.abs(t[f"mean_{side}"])


SAME_OUTCOMES = _constant("outcome")
NO_SPREAD = (SAME_OUTCOMES, _constant("prediction"))
_PERFECT: Gap = ("the baseline makes no error", lambda t: t["baseline_rmse"] <= 1e-13 * np.abs(t["baseline"]))

VIEWS = {"baseline baseline_rmse": baseline}
METRICS = {
    "mean_prediction": Metric("Mean prediction", lambda t: t["mean_prediction"]),
    "mean_outcome": Metric("Mean outcome", lambda t: t["mean_outcome"]),
    "bias": Metric("Bias", _bias, interval=True),
    "mae": Metric("MAE", lambda t: mean_loss(t, "abs_error", "w2_sq_error"), "lower", interval=True),
    "mse": Metric("MSE", _mse, "lower", interval=True),
    "rmse": Metric("RMSE", lambda t: np.sqrt(_mse(t)), "lower", interval=True),
    "r2": Metric("R²", lambda t: 1 - t["sq_error"] / t["m2_outcome"], "higher", (SAME_OUTCOMES,)),
    "pearson": Metric("Pearson r", correlation, "higher", NO_SPREAD),
    "pearson_squared": Metric("Pearson r²", lambda t: correlation(t) ** 2, "higher", NO_SPREAD),
    "baseline": Metric("Baseline prediction", lambda t: t["baseline"]),
    "baseline_rmse": Metric("Baseline RMSE", lambda t: t["baseline_rmse"]),
    "skill": Metric(
        "Skill over the baseline",
        lambda t: 1 - t.mean("sq_error") / t["baseline_rmse"] ** 2,
        "higher",
        (_PERFECT,),
    ),
}
