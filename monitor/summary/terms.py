"""What each row adds to its cell."""

import polars as pl

from calibrant.monitor.summary.tables import MOMENTS

LOG_LOSS_CLIP = 1e-15

# Without weights these sums equal others, so they are neither computed nor stored, but copied.
UNWEIGHTED_TWINS = {
    "weight": "n",
    "weight_sq": "n",
    "weighted_p": "sum_p",
    "weighted_p2": "sum_p2",
    "w2_error": "sum_error",
    "w2_abs_error": "abs_error",
    "w2_sq_error": "sq_error",
}


def with_weights(cells: pl.LazyFrame) -> pl.LazyFrame:
    present = cells.collect_schema()
    twins = UNWEIGHTED_TWINS.items()
    return cells.with_columns(
        pl.col(twin).cast(pl.Float64).alias(name)
        for name, twin in twins
        if twin in present and name not in present
    )


def probability_terms(columns: list[str]) -> dict[str, pl.Expr]:
    p, outcome, weight = pl.col("prediction").cast(pl.Float64), pl.col("outcome"), pl.col("weight")
    likelihood = (1 - outcome - p).abs()  # p for an event, 1 − p for any other
    log_loss = -likelihood.clip(LOG_LOSS_CLIP, 1 - LOG_LOSS_CLIP).log()
    terms = {"sum_p": p, "sum_p2": p * p, "weighted_log_loss": log_loss}
    if "weight" in columns:
        terms |= {
            "weight": weight,
            "weight_sq": weight**2,
            "weighted_p": weight * p,
            "weighted_p2": weight * p * p,
            "weighted_log_loss": weight * log_loss,
        }
    if "cost" in columns:
        cost = _weight(columns) * pl.col("cost")
        terms |= {"cost": cost, "cost_sq": cost**2}
    return terms


def numeric_terms(columns: list[str]) -> dict[str, pl.Expr]:
    outcome, weight = pl.col("outcome"), _weight(columns)
    error = pl.col("prediction") - outcome
    terms = {
        "zero_outcomes": (outcome == 0).cast(pl.Int64),
        "weight": weight,
        "mean_prediction": pl.col("prediction"),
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


def error_terms(columns: list[str]) -> dict[str, pl.Expr]:
    weight = _weight(columns)
    costs: dict[str, pl.Expr] = {
        name: weight * pl.col(name) for name in ("short_cost", "long_cost") if name in columns
    }
    return {
        "weight": weight,
        "mean_prediction": pl.col("prediction"),
        "mean_outcome": pl.col("outcome"),
        **costs,
    }


def _weight(columns: list[str]) -> pl.Expr:
    return pl.col("weight") if "weight" in columns else pl.lit(1.0)
