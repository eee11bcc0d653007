"""Metrics that mean the same for both kinds of model."""

import polars as pl
from polars import col

from calibrant.monitor.metrics.metric import Gap, Metric, positive, symmetric
from calibrant.monitor.metrics.pool import MEANS
from calibrant.monitor.summary.tables import weighted_mean

_SUMS = ("n", "weight", "weight_sq", "sum_error", "abs_error", "sq_error")
_W2_SUMS = ("w2_error", "w2_abs_error", "w2_sq_error", "w2_quartic_error")

SUMS = {name: col(name).sum() for name in _SUMS + _W2_SUMS} | {name: weighted_mean(name) for name in MEANS}
SUMS["effective_rows"] = SUMS["weight"] ** 2 / SUMS["weight_sq"]


def _centred_sum(name: str, one: str, other: str) -> pl.Expr:
    """The last term takes out the rounding error of the group's own means."""
    first, second = ((col("weight") * col(side)).sum() for side in (one, other))
    return (col(name) + col("weight") * col(one) * col(other)).sum() - first * second / col("weight").sum()


CENTRED_SUMS = {
    "m2_prediction": _centred_sum("m2_prediction", "mean_prediction", "mean_prediction").clip(0),
    "m2_outcome": _centred_sum("m2_outcome", "mean_outcome", "mean_outcome").clip(0),
    "co_moment": _centred_sum("co_moment", *MEANS),
}


def variance_of_mean(mean: pl.Expr, w2_terms: str, w2_squares: str) -> pl.Expr:
    """Σw²(x − mean)² ÷ (Σw)², which holds whatever the weights stand for."""
    return (col(w2_squares) - 2 * mean * col(w2_terms) + mean**2 * col("weight_sq")) / col("weight") ** 2


def _constant(side: str) -> Gap:
    """A spread this small beside the mean is rounding noise."""
    spread = (col(f"m2_{side}") / col("weight")).sqrt()
    return spread <= col("rounding") * col(f"mean_{side}").abs(), f"every {side} is the same"


SAME_OUTCOMES, SAME_PREDICTIONS = _constant("outcome"), _constant("prediction")
NO_SPREAD = (SAME_OUTCOMES, SAME_PREDICTIONS)

BIAS, MAE, MSE = (col(name) / col("weight") for name in ("sum_error", "abs_error", "sq_error"))
BIAS_VARIANCE = variance_of_mean(BIAS, "w2_error", "w2_sq_error")
PEARSON = (col("co_moment") / (col("m2_prediction").sqrt() * col("m2_outcome").sqrt())).clip(-1, 1)
OUTCOME_VARIANCE = col("m2_outcome") / col("weight")

_MSE_INTERVAL = positive(MSE, variance_of_mean(MSE, "w2_sq_error", "w2_quartic_error"))
_BASELINE = pl.coalesce("reference_mean", "mean_outcome")
_BASELINE_MSE = OUTCOME_VARIANCE + (col("mean_outcome") - _BASELINE) ** 2
_PERFECT_BASELINE = (_BASELINE_MSE.sqrt() <= 1e-13 * _BASELINE.abs(), "the baseline makes no error")

METRICS = {
    "mean_prediction": Metric("Mean prediction", col("mean_prediction")),
    "mean_outcome": Metric("Mean outcome", col("mean_outcome")),
    "bias": Metric("Bias", BIAS, interval=symmetric(BIAS, BIAS_VARIANCE)),
    "mae": Metric(
        "MAE", MAE, (), positive(MAE, variance_of_mean(MAE, "w2_abs_error", "w2_sq_error")), "lower"
    ),
    "mse": Metric("MSE", MSE, (), _MSE_INTERVAL, "lower"),
    "rmse": Metric("RMSE", MSE.sqrt(), (), (_MSE_INTERVAL[0].sqrt(), _MSE_INTERVAL[1].sqrt()), "lower"),
    "r2": Metric("R²", 1 - MSE / OUTCOME_VARIANCE, (SAME_OUTCOMES,), better="higher"),
    "pearson": Metric("Pearson r", PEARSON, NO_SPREAD, better="higher"),
    "pearson_squared": Metric("Pearson r²", PEARSON**2, NO_SPREAD, better="higher"),
    "baseline": Metric("Baseline prediction", _BASELINE),
    "baseline_rmse": Metric("Baseline RMSE", _BASELINE_MSE.sqrt()),
    "skill": Metric(
        "Skill over the baseline", 1 - MSE / _BASELINE_MSE, (_PERFECT_BASELINE,), better="higher"
    ),
}
