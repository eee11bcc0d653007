"""Metrics that mean the same for every kind. With error e = prediction − outcome and weight w:

`weight` is Σw and `weight_sq` Σw²; `sum_error`, `abs_error` and `sq_error` are Σwe, Σw|e| and Σwe²; a name that
starts with `w2_` has w² in place of w; and `m2_` and `co_moment` are sums of products about the means.
"""

from collections.abc import Sequence

import polars as pl
from polars import col

from calibrant.monitor.kinds.kind import row_weight
from calibrant.monitor.kinds.metric import Metric, Undefined
from calibrant.monitor.stats.intervals import Interval, log_symmetric, standard_errors, symmetric


def mean(total: str) -> pl.Expr:
    return col(total) / col("weight")


SERIES = {
    "bias": ("sum_error", "w2_error", "w2_sq_error"),
    "mae": ("abs_error", "w2_abs_error", "w2_sq_error"),
    "mse": ("sq_error", "w2_sq_error", "w2_quartic_error"),
    "log_loss": ("weighted_log_loss", "w2_loss", "w2_sq_loss"),
    "score": ("score", "w2_score", "w2_sq_score"),  # one that rests on all of a model's outputs
}
"""The metrics that are means of a term x, and their Σwx, Σw²x and Σw²x². Each has a design effect of its own."""


def series_terms(name: str, term: pl.Expr, columns: Sequence[str]) -> dict[str, pl.Expr]:
    weight = row_weight(columns)
    return dict(zip(SERIES[name], (weight * term, weight**2 * term, (weight * term) ** 2), strict=True))


def variance_of_mean(name: str) -> pl.Expr:
    """Σw²(x − mean)² ÷ (Σw)², which holds for independent rows whatever the weights stand for."""
    total, w2_total, w2_squares = SERIES[name]
    about_mean = col(w2_squares) - 2 * mean(total) * col(w2_total) + mean(total) ** 2 * col("weight_sq")
    return (about_mean / col("weight") ** 2).clip(0)


def margin(name: str) -> pl.Expr:
    """Half the interval of one of the `SERIES`."""
    return col("standard_errors") * (variance_of_mean(name) * col(f"{name}_design_effect")).sqrt()


def mean_loss(label: str, total: str, half: str) -> Metric:
    return Metric(label, mean(total), "lower", interval=log_symmetric(mean(total), col(half)))


def mean_score(label: str, factor: float = 1) -> Metric:
    value = factor * mean("score")
    return Metric(label, value, "lower", interval=log_symmetric(value, factor * margin("score")))


def _constant(side: str) -> Undefined:
    """Each kind says what relative `rounding` error its means can have. A smaller spread is no spread."""
    is_noise = mean(f"m2_{side}").sqrt() <= col("rounding") * col(f"mean_{side}").abs()
    return Undefined(f"every {side} is the same", is_noise)


OF_TOTALS = {
    "effective_rows": col("weight") ** 2 / col("weight_sq"),  # Kish's
    "standard_errors": standard_errors(col("effective_rows")),
    "bias_variance": variance_of_mean("bias"),
    "mae_margin": margin("mae"),
    "mse_margin": margin("mse"),
    "correlation": (col("co_moment") / (col("m2_prediction").sqrt() * col("m2_outcome").sqrt())).clip(-1, 1),
    "baseline_guess": pl.coalesce("reference_mean", "mean_outcome"),
    "baseline_mse": mean("m2_outcome") + (col("mean_outcome") - col("baseline_guess")) ** 2,
}

SAME_OUTCOMES = _constant("outcome")
NO_SPREAD = (SAME_OUTCOMES, _constant("prediction"))
_PERFECT_BASELINE = Undefined(
    "the baseline makes no error", col("baseline_mse").sqrt() <= 1e-13 * col("baseline_guess").abs()
)
_MSE_INTERVAL = log_symmetric(mean("sq_error"), col("mse_margin"))

METRICS = {
    "mean_prediction": Metric("Mean prediction", col("mean_prediction")),
    "mean_outcome": Metric("Mean outcome", col("mean_outcome")),
    "bias": Metric("Bias", mean("sum_error"), interval=symmetric(mean("sum_error"), margin("bias"))),
    "mae": mean_loss("MAE", "abs_error", "mae_margin"),
    "mse": mean_loss("MSE", "sq_error", "mse_margin"),
    "rmse": Metric(
        "RMSE", mean("sq_error").sqrt(), "lower", interval=Interval(*(end.sqrt() for end in _MSE_INTERVAL))
    ),
    "r2": Metric("R²", 1 - col("sq_error") / col("m2_outcome"), "higher", (SAME_OUTCOMES,)),
    "pearson": Metric("Pearson r", col("correlation"), "higher", NO_SPREAD),
    "pearson_squared": Metric("Pearson r²", col("correlation") ** 2, "higher", NO_SPREAD),
    "baseline": Metric("Baseline prediction", col("baseline_guess")),
    "baseline_rmse": Metric("Baseline RMSE", col("baseline_mse").sqrt()),
    "skill": Metric(
        "Skill over the baseline", 1 - mean("sq_error") / col("baseline_mse"), "higher", (_PERFECT_BASELINE,)
    ),
}

ROWS_PER_BAND = 20
EVIDENCE_OF_BIAS = col("z").round(6).abs()  # rounded, so that the order of a sum cannot break a tie
