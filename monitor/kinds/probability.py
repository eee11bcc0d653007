"""A model that predicts the chance of an event."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from polars import col

from calibrant.monitor.edges import LARGEST_AMOUNT, SCORE_BINS, outline_group
from calibrant.monitor.kinds import common
from calibrant.monitor.kinds.common import NO_SPREAD, SAME_OUTCOMES, margin, mean
from calibrant.monitor.kinds.kind import Analysis, Kind, Table, Words, outside, row_weight
from calibrant.monitor.kinds.metric import Formulas, Metric, Undefined
from calibrant.monitor.stats.intervals import (
    Interval,
    Z,
    effective_trials,
    standard_errors,
    symmetric,
    wilson,
)

LOG_LOSS_CLIP = 1e-15
EVENTS_PER_BAND = 5


def _checks(predictions: Sequence[str]) -> dict[str, pl.Expr]:
    return {
        "prediction missing or not a number": outside(predictions, -LARGEST_AMOUNT, LARGEST_AMOUNT),
        "probability outside 0 to 1": outside(predictions, 0, 1),
        "unknown label": (col("outcome") != 0) & (col("outcome") != 1),
    }


def log_loss(p: pl.Expr, outcome: pl.Expr) -> pl.Expr:
    likelihood = (1 - outcome - p).abs()  # p for an event, 1 − p for any other
    return -likelihood.clip(LOG_LOSS_CLIP, 1 - LOG_LOSS_CLIP).log()


def _terms(columns: Sequence[str]) -> dict[str, pl.Expr]:
    p, weight = col("prediction").cast(pl.Float64), col("weight")
    loss = log_loss(p, col("outcome"))
    terms = {"sum_p": p, "sum_p2": p * p, "weighted_log_loss": loss}
    if "weight" in columns:
        terms |= {
            "weight": weight,
            "weight_sq": weight**2,
            "weighted_p": weight * p,
            "weighted_p2": weight * p * p,
            "weighted_log_loss": weight * loss,
        }
    if "cost" in columns:  # of misjudging the row
        cost = row_weight(columns) * col("cost")
        terms |= {"cost": cost, "cost_sq": cost**2}
    return terms


def with_cost(rows: pl.DataFrame) -> pl.DataFrame:
    """Where costs vary by row: the `cost` of misjudging each."""
    if "false_negative_cost" not in rows:
        return rows
    outcome = col("outcome")
    return rows.with_columns(
        cost=pl.when(outcome == 1).then("false_negative_cost").when(outcome == 0).then("false_positive_cost")
    )


def _dated_events(rows: pl.DataFrame) -> pl.DataFrame:
    dated = rows if "age" in rows else rows.clear().with_columns(age=None)
    return dated.filter(col("outcome") == 1, col("age").is_not_null()).cast({"age": pl.Int32})


_TABLES = {
    "bins": Table(
        lambda rows: rows.cast({"outcome": pl.Int8}),
        {"bin": SCORE_BINS, "outcome": None},
        _terms,
        implies_weights=True,
    ),
    "detail": Table(_dated_events, {"age": None}, lambda _: {}),
}


def rounding(rows: Any) -> Any:
    """The most relative error that a running sum of so many scores can gather. For expressions or arrays."""
    return 1e-12 + 4e-16 * rows


def _quotient(top: str, bottom: str, otherwise: pl.Expr | float = 0.0) -> pl.Expr:
    return pl.when(col(bottom) > 0).then(col(top) / col(bottom)).otherwise(otherwise)


# A cell's rows have one outcome and nearly one prediction. From that come the sums that `common` describes.
# A name that ends in 1 belongs to the events, and in 0 to the others.
_w, _w2, _p, _y = col("weight"), col("weight_sq"), col("mean_prediction"), col("mean_outcome")
_error, _spread = col("error"), col("weighted_p2") - _w * _p**2
_OF_CELLS = {
    "mean_prediction": _quotient("weighted_p", "weight").clip(0, 1),
    "mean_outcome": col("outcome").cast(pl.Float64),
    # Equal scores leave only rounding noise, which must not read as a spread.
    "m2_prediction": pl.when(_spread > rounding(col("n")) * col("weighted_p2")).then(_spread).otherwise(0.0),
    "m2_outcome": pl.lit(0.0),
    "co_moment": pl.lit(0.0),
    "error": _p - _y,
    "score_variance": _quotient("m2_prediction", "weight"),
    "row_loss": _quotient("weighted_log_loss", "weight"),
    "event_rows": col("n") * col("outcome"),
    "sum_error": _w * _error,
    "abs_error": _w * _error.abs(),
    "sq_error": _w * _error**2 + col("m2_prediction"),
    "w2_error": _w2 * _error,
    "w2_abs_error": _w2 * _error.abs(),
    "w2_sq_error": _w2 * (_error**2 + col("score_variance")),
    "w2_quartic_error": _w2 * (_error**2) ** 2,
    "w2_loss": _w2 * col("row_loss"),
    "w2_sq_loss": _w2 * col("row_loss") ** 2,
    "weight0": _w * (1 - _y),
    "weight1": _w * _y,
    "weight_sq0": _w2 * (1 - _y),
    "weight_sq1": _w2 * _y,
    # The binomial variance p(1 − p), split by the outcome that would bring it.
    "binomial0": _w * _p**2 * (1 - _p),
    "binomial1": _w * _p * (1 - _p) ** 2,
}

# The variance of the weighted count of events, were the predictions right. Each outcome has its own usual
# weight, since sampling often weights the two differently.
_CHANCE_VARIANCE = pl.sum_horizontal(
    _quotient(f"weight_sq{y}", f"weight{y}", _quotient("weight_sq", "weight")) * col(f"binomial{y}")
    for y in "01"
)

_OF_BANDS = {
    "band_error": col("sum_error").abs(),
    # The mean size of a normal error, capped by a bound that is exact when events are very rare.
    "band_noise": pl.min_horizontal(
        (_CHANCE_VARIANCE * (2 / math.pi)).sqrt(), 2 * (col("binomial0") + col("binomial1"))
    ),
}

_rate, _auc = wilson(_y, col("rate_trials")), wilson(col("concordance"), col("auc_trials"))
_OF_TOTALS = common.OF_TOTALS | {
    "rounding": rounding(col("n")),
    "chance_variance": _CHANCE_VARIANCE,
    "log_loss_margin": margin("log_loss"),
    "rate_trials": effective_trials(_y, col("bias_variance"), col("effective_rows"))
    / col("bias_design_effect"),
    "rate_low": _rate.low,
    "rate_high": _rate.high,
    # The variances of AUC and the slope rest on the rarer outcome, which so gives their degrees of freedom.
    "rarer_rows": pl.min_horizontal("event_rows", col("n") - col("event_rows")),
    "rarer_effective": pl.min_horizontal(col(f"weight{y}") ** 2 / col(f"weight_sq{y}") for y in "01").clip(
        1.01
    ),
    "rarer_errors": standard_errors(col("rarer_effective")),
    "auc_trials": effective_trials(
        col("concordance"), col("delong_variance") * (col("rarer_errors") / Z) ** 2, col("rarer_rows")
    )
    / col("order_design_effect"),
    "concordance_low": _auc.low,
    "concordance_high": _auc.high,
    # Rounding may not leave the recalibrated Brier score above the model's or the base rate's.
    "recalibrated_brier": pl.min_horizontal("isotonic_brier", mean("sq_error"), mean("m2_outcome")),
}


def _fitted(name: str, errors: str, effect: str, *undefined: Undefined) -> Metric:
    unsettled = Undefined("the fit did not converge", col(name).is_null())
    interval = symmetric(col(name), col(errors) * (col(f"{name}_variance").clip(0) * col(effect)).sqrt())
    return Metric(f"Calibration {name}", col(name), None, (*undefined, unsettled), interval, estimate=True)


_SEPARATED = Undefined(
    "the predictions part the outcomes perfectly, so the slope is infinite", col("overlap") == 0
)
_BLURRED = Undefined(
    "the predictions lie too close together for the store's bins; `calibrant evaluate` gives it",
    col("untied_share") > 0.2,
)

_METRICS = common.METRICS | {
    "bias": Metric(
        "Bias", _p - _y, interval=Interval(_p - col("rate_high"), _p - col("rate_low")), always_bounded=True
    ),
    # A model that says only 0 or 1 beats the true probabilities on MAE, so no direction is good.
    "mae": replace(common.METRICS["mae"], better=None),
    "events": Metric("Events", col("event_rows"), counts_rows=True),
    "observed_over_expected": Metric(
        "Observed ÷ expected",
        _y / _p,
        undefined=(Undefined("every prediction is 0", _p == 0),),
        interval=Interval(col("rate_low") / _p, col("rate_high") / _p),
        always_bounded=True,
    ),
    "z": Metric(
        "Observed − expected, in standard errors",
        -col("sum_error") / (col("chance_variance") * col("bias_design_effect")).sqrt(),
        undefined=(Undefined("every prediction is 0 or 1", col("chance_variance") == 0),),
    ),
    "brier": replace(common.METRICS["mse"], label="Brier score"),
    "brier_skill": replace(common.METRICS["r2"], label="Brier skill"),
    "log_loss": common.mean_loss("Log loss", "weighted_log_loss", "log_loss_margin"),
    "ece": Metric("ECE", mean("band_error"), "lower"),
    "ece_noise": Metric("ECE from noise alone", mean("band_noise")),
    "calibration_intercept": _fitted("intercept", "standard_errors", "bias_design_effect", SAME_OUTCOMES),
    "calibration_slope": _fitted("slope", "rarer_errors", "order_design_effect", *NO_SPREAD, _SEPARATED),
    "auc": Metric(
        "AUC",
        col("concordance"),
        "higher",
        (SAME_OUTCOMES,),
        Interval(col("concordance_low"), col("concordance_high")),
        estimate=True,
    ),
    "gini": Metric(
        "Gini",
        2 * col("concordance") - 1,
        "higher",
        (SAME_OUTCOMES,),
        Interval(2 * col("concordance_low") - 1, 2 * col("concordance_high") - 1),
        estimate=True,
    ),
    "ks": Metric("KS", col("largest_separation"), "higher", (SAME_OUTCOMES, _BLURRED), estimate=True),
    "spearman": Metric(
        "Spearman ρ",
        ((col("concordance") - 0.5) * (mean("m2_outcome") / col("rank_variance")).sqrt()).clip(-1, 1),
        "higher",
        NO_SPREAD,
        estimate=True,
    ),
    "mcb": Metric(
        "Miscalibration (MCB)", mean("sq_error") - col("recalibrated_brier"), "lower", estimate=True
    ),
    "dsc": Metric(
        "Discrimination (DSC)", mean("m2_outcome") - col("recalibrated_brier"), "higher", estimate=True
    ),
    "unc": Metric("Uncertainty (UNC)", mean("m2_outcome")),
}

_rows, _expected = col("n").sum(), col("sum_p").sum()

PROBABILITY = Kind(
    name="probability",
    settings=frozenset(
        {
            "bands",
            "grades",
            "predictions.points",
            "predictions.challengers",
            "outcomes.positive",
            "outcomes.negative",
            'outcomes.missing = "negative"',
        }
        | {"costs.false_positive", "costs.false_negative", "costs.current_cutoff"}
        | {"costs.capacity", "costs.review_cost", "costs.catch_value"}
    ),
    costs=("false_positive", "false_negative"),
    example_costs="""\
Give costs to get advice on the cutoff.
false_positive = 1_000   # what it costs to flag a case that would have been fine
false_negative = 20_000  # what it costs to miss an event
current_cutoff = 0.1""",
    limits=(0.0, 1.0),
    outcome_type="label",
    checks=_checks,
    tables=_TABLES,
    has_outcome=col("outcome").is_not_null(),
    outline_bin=pl.min("bin").over(outline_group(col("bin"))),
    day_counts={"events": col("n") * col("outcome"), "predicted": col("sum_p")},
    mean_score=col("sum_p") / col("n"),
    scores_vary=col("sum_p2") * col("n") > (1 + 1e-10) * col("sum_p") ** 2,
    formulas=Formulas(
        cell_keys=("bin", "outcome"),
        of_cells=_OF_CELLS,
        of_bands=_OF_BANDS,
        of_totals=_OF_TOTALS,
        no_interval=Undefined("an interval needs 5 events and 5 non-events", col("rarer_rows") < 5),
        series=("bias", "mae", "mse", "log_loss"),
        shock_scale=mean("binomial0") + mean("binomial1"),  # a shock moves the log odds
    ),
    metrics=_METRICS,
    headline=("observed_over_expected", "brier", "auc"),
    calibration="observed_over_expected",
    loss="brier",
    per_slice={"mean_prediction": "Expected", "mean_outcome": "Observed"}
    | {"brier": "Brier", "ece": "ECE", "auc": "AUC"},
    beside_ranking=("events", "observed_over_expected"),
    per_band=("events",),
    over_time=("observed_over_expected", "rmse", "brier", "ece", "ece_noise", "auc"),
    compared=("brier", "log_loss", "auc"),
    redundant=frozenset({"mse", "r2", "baseline", "pearson_squared", "z"}),
    # Rows and expected events count alike, so that the few high scores do not vanish in one band.
    band_mass=col("n") * _expected.replace(0, 1) + col("sum_p") * _rows,
    band_capacity=pl.min_horizontal(
        _rows // common.ROWS_PER_BAND, pl.min_horizontal(_expected, _rows - _expected) // EVENTS_PER_BAND
    ),
    evidence_of_bias=common.EVIDENCE_OF_BIAS,
    analyses=frozenset({Analysis.BACKTESTS, Analysis.EARLY_WARNING, Analysis.RECALIBRATION, Analysis.CUTOFF}),
    words=Words(observed="Observed", outcomes="{events}", mean_outcome="Rate of {events}"),
)
