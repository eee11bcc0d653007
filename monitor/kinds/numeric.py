"""A model that predicts an amount, and aims at its mean: a point forecast."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from polars import col

from calibrant.monitor.edges import COARSE_BINS, ERROR_STEPS, FINE_BINS, LARGEST_AMOUNT
from calibrant.monitor.kinds import common
from calibrant.monitor.kinds.common import NO_SPREAD, mean
from calibrant.monitor.kinds.kind import MOMENTS, Analysis, Kind, Table, Words, outside, row_weight
from calibrant.monitor.kinds.metric import Formulas, Metric, Undefined
from calibrant.monitor.text import number

SPREAD_NEEDED = 0.8  # the share of the variance that the stored cells must keep for ranks to be trusted
HEAVY_TAILS = 1.5  # RMSE ÷ MAE is 1.25 for normal errors and 1.41 for exponential ones
STRONG, WEAK = 0.7, 0.3  # correlations
SMALL_ERROR = 0.2  # RMSE as a share of the mean outcome


def _checks(predictions: Sequence[str]) -> dict[str, pl.Expr]:
    return {
        "prediction missing or not a number": outside(predictions, -LARGEST_AMOUNT, LARGEST_AMOUNT),
        "outcome not a number": col("outcome").abs() > LARGEST_AMOUNT,
    }


def _with_errors(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.cast({"prediction": pl.Float64, "outcome": pl.Float64})
    return rows.with_columns(known=col("outcome").is_not_null(), error=col("prediction") - col("outcome"))


def _terms(columns: Sequence[str]) -> dict[str, pl.Expr]:
    outcome, error, weight = col("outcome"), col("error"), row_weight(columns)
    terms = {
        "zero_outcomes": (outcome == 0).cast(pl.Int64),
        "weight": weight,
        "mean_prediction": col("prediction"),
        "mean_outcome": outcome,
        **dict.fromkeys(MOMENTS, pl.lit(0.0)),
        "sum_error": weight * error,
        "abs_error": weight * error.abs(),
        "sq_error": weight * error**2,
        "w2_quartic_error": (weight * error**2) ** 2,
        "abs_outcome": weight * outcome.abs(),
        "pct_error": pl.when(outcome != 0).then(weight * (error / outcome).abs()),
        "pct_weight": pl.when(outcome != 0).then(weight),
    }
    if "weight" in columns:
        terms |= {f"w2_{name}": weight * terms[name] for name in ("abs_error", "sq_error")}
        terms |= {"weight_sq": weight**2, "w2_error": weight * terms["sum_error"]}
    return terms


def _error_terms(columns: Sequence[str]) -> dict[str, pl.Expr]:
    weight = row_weight(columns)
    costs = {name: weight * col(name) for name in ("short_cost", "long_cost") if name in columns}
    return {"weight": weight, "mean_prediction": col("prediction"), "mean_outcome": col("outcome"), **costs}


_TABLES = {
    "bins": Table(_with_errors, {"bin": FINE_BINS, "known": None}, _terms, implies_weights=True),
    "detail": Table(
        lambda rows: _with_errors(rows.drop_nulls("outcome")),
        {"bin": COARSE_BINS, "error": ERROR_STEPS},
        _error_terms,
    ),
}


def _criterion(label: str, penalty: pl.Expr | float) -> Metric:
    r_squared = col("correlation") ** 2
    not_given = Undefined("the number of `variables` is not given", col("variables").is_null())
    perfect = Undefined("the correlation is perfect", r_squared > 1 - 1e-14)
    value = col("n") * (1 - r_squared).log() + col("variables") * penalty
    return Metric(label, value, "lower", (not_given, *NO_SPREAD, perfect))


_TOO_FEW = col("effective_rows") < 9.999
_BLURRED = Undefined(
    "the values lie too close together for the store's bins; `calibrant evaluate` gives it",
    pl.any_horizontal(
        col(f"cluster_{m2}") < SPREAD_NEEDED * col(m2) for m2 in ("m2_prediction", "m2_outcome")
    ),
)
_SAME_ERRORS = Undefined(
    "every error is the same", col("bias_variance") * col("effective_rows") <= 1e-14 * mean("sum_error") ** 2
)
_ALL_ZERO = Undefined("every outcome is 0", col("pct_weight") == 0)

_METRICS = common.METRICS | {
    "spearman": Metric(
        "Spearman ρ",
        # The store's clusters move Pearson's r, which is known exactly, about as far as they move Spearman's.
        (col("rank_correlation") + (col("correlation") - col("cluster_correlation")).fill_null(0)).clip(
            -1, 1
        ),
        "higher",
        (*NO_SPREAD, _BLURRED),
        estimate=True,
    ),
    "z": Metric(
        "Observed − expected, in standard errors",
        -mean("sum_error") / (col("bias_variance") * col("bias_design_effect")).sqrt(),
        undefined=(Undefined("it needs 10 rows", _TOO_FEW), _SAME_ERRORS),
    ),
    "coverage": Metric("Outcomes at or under the forecast", col("share_covered")),
    "mape": Metric("MAPE", col("pct_error") / col("pct_weight"), "lower", (_ALL_ZERO,)),
    "zero_outcomes": Metric("Zeros left out of MAPE", col("zero_outcomes"), counts_rows=True),
    "wape": Metric("WAPE", col("abs_error") / col("abs_outcome"), "lower", (_ALL_ZERO,)),
    "median_ae": Metric("Median absolute error", col("median_error"), "lower", estimate=True),
    "pinball": Metric(
        "Pinball loss",
        (mean("abs_error") + (1 - 2 * col("quantile")) * mean("sum_error")) / 2,
        "lower",
        (Undefined("no `quantile` or constant costs are given", col("quantile").is_null()),),
    ),
    "bic": _criterion("BIC′", col("n").log()),
    "aic": _criterion("AIC′", 2),
}


def reading(record: Mapping[str, Any], *, faults_bias: bool = True) -> tuple[str, ...]:
    level, bias, mae, rmse, r, r2 = (
        record[name] for name in ("mean_outcome", "bias", "mae", "rmse", "pearson", "r2")
    )
    sentences = []
    if mae and rmse > HEAVY_TAILS * mae:
        sentences.append(f"RMSE is {rmse / mae:.1f} times MAE: a few large misses make up much of the error.")
    if r is None or r2 is None:
        return tuple(sentences)
    # 1 − r² is the error that would remain after the best straight-line correction.
    if r >= STRONG and 1 - r2 > 1.5 * (1 - r**2) + 1e-9 and faults_bias:
        fault = f"runs {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average"
        if bias**2 < 0.5 * rmse**2 * (r**2 - r2) / (1 - r2):
            fault = "is on the wrong scale"
        sentences.append(f"The direction is right (r = {r:.2f}), but the model is biased: it {fault}.")
    if r < WEAK and rmse <= SMALL_ERROR * abs(level):
        sentences.append(
            f"The range is right, but the model does not track the outcomes (r = {number(r, 2)})."
        )
    if r2 < 0 and faults_bias:
        sentences.append("Always predicting the mean outcome would have had a smaller error.")
    return tuple(sentences)


NUMERIC = Kind(
    name="numeric",
    settings=frozenset(
        {
            "quantile",
            "variables",
            "predictions.challengers",
            "costs.short",
            "costs.long",
            'outcomes.missing = "zero"',
        }
    ),
    costs=("short", "long"),
    example_costs="""\
Give costs to get advice on how far above or below the forecast to plan.
short = 3  # for each unit by which the forecast is too low
long = 1   # and too high""",
    limits=None,
    outcome_type="amount",
    checks=_checks,
    tables=_TABLES,
    has_outcome=col("known"),
    outline_bin=pl.lit(0.0),
    day_counts={"events": 0 * col("n"), "predicted": 0.0 * col("n")},
    mean_score=col("mean_prediction"),
    scores_vary=col("m2_prediction") / col("weight") > 1e-22 * col("mean_prediction") ** 2,
    formulas=Formulas(
        of_totals=common.OF_TOTALS | {"rounding": pl.lit(1e-13)},
        no_interval=Undefined("an interval needs 10 rows", _TOO_FEW),
    ),
    metrics=_METRICS,
    headline=("bias", "mae", "rmse"),
    calibration="bias",
    loss="rmse",
    per_slice={"bias": "Bias", "mae": "MAE", "rmse": "RMSE", "wape": "WAPE", "r2": "R²"},
    beside_ranking=("rmse",),
    per_band=("mae", "rmse"),
    over_time=("mae", "rmse"),
    compared=("mae", "rmse"),
    redundant=frozenset({"z"}),
    band_mass=col("n"),
    band_capacity=col("n").sum() // common.ROWS_PER_BAND,
    evidence_of_bias=common.EVIDENCE_OF_BIAS,
    reading=reading,
    analyses=frozenset({Analysis.ERROR_SIZES, Analysis.SERVICE_LEVEL}),
    words=Words(observed="Actual", outcomes="outcomes", mean_outcome="Average amount"),
)
