"""Metrics of models that predict an amount."""

import polars as pl
from polars import col

from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import BIAS, BIAS_VARIANCE, MAE, NO_SPREAD, PEARSON
from calibrant.monitor.metrics.metric import Gap, Metric, Totals
from calibrant.monitor.metrics.pool import MEANS, Pool, centred, from_group_mean, moments
from calibrant.monitor.summary.tables import weighted_mean

ERROR_STEP = 0.11  # the usual width of a stored error's step, as a share of the error
SPREAD_NEEDED = 0.8  # the share of the variance that the stored cells must keep for ranks to be trusted

_SIDES = ("prediction", "outcome")


def _errors(pool: Pool) -> pl.LazyFrame:
    return pool.summary.detail


def _points(pool: Pool) -> pl.LazyFrame:
    """Rows when the summary is exact, and otherwise clusters of rows at their means."""
    cells = _errors(pool).select("group", "bin", "error", "n", "weight", *MEANS)
    if not pool.summary.exact:
        # Rounding restores the ties that averaging equal values blurs.
        means = {name: weighted_mean(name).round_sig_figs(13) for name in MEANS}
        cells = cells.group_by("group", "bin", "error").agg(col("n", "weight").sum(), **means)
    return cells.filter(col("weight") > 0)


def _mid_rank(value: pl.Expr) -> pl.Expr:
    """For cells in order of `value`, the share of the weight below each, with ties counted as half."""
    running = col("weight").cum_sum()
    below = pl.when(value.ne_missing(value.shift(1))).then(running - col("weight")).forward_fill()
    through = pl.when(value.ne_missing(value.shift(-1))).then(running).backward_fill()
    return (below + through) / 2 / col("weight").sum()


def _ranks(pool: Pool) -> pl.LazyFrame:
    """The points' means and ranks, as distances from their group's."""
    # A pile of zeros with a few small outcomes among them must stay one tie.
    near_zero = (col("n") > 1) & (col("mean_outcome").abs() < ERROR_STEP / 4 * col("error").abs())
    points = pool.once(_points).with_columns(level=pl.when(near_zero).then(0).otherwise("mean_outcome"))
    for name, of in (("outcome_rank", "level"), ("prediction_rank", "mean_prediction")):
        points = points.sort(of).with_columns(_mid_rank(col(of)).over("group").alias(name))
    if not pool.summary.exact:
        # The more rows a cluster has, the nearer their mean rank lies to that of its whole bin.
        middle = weighted_mean("prediction_rank").over("group", "bin")
        points = points.with_columns(
            prediction_rank=middle + (col("prediction_rank") - middle) / col("n").sqrt()
        )
    return points.with_columns(from_group_mean(*MEANS, "outcome_rank", "prediction_rank"))


def _error_sizes(pool: Pool) -> pl.LazyFrame:
    """Absolute errors in order, each step with the `width` over which its rows are taken to spread."""
    cells = pool.once(_points).with_columns(
        col("error").abs(), size=(col("mean_prediction") - col("mean_outcome")).abs()
    )
    if pool.summary.exact:
        return cells.with_columns(width=0.0).sort("error")
    steps = cells.group_by("group", "error").agg(col("n", "weight").sum(), size=weighted_mean("size"))
    untied = (col("size") - col("error")).abs() > 1e-6 * col("error")
    return steps.with_columns(width=untied * ERROR_STEP * col("error") * (1 - 1 / col("n"))).sort("error")


def _median() -> pl.Expr:
    """Where half the weight falls between two steps, their midpoint."""
    through = 1 - (col("weight").cum_sum() - col("weight").sum() / 2) / col("weight")
    size = col("size") + (through - 0.5) * col("width")
    share = col("weight").cum_sum() / col("weight").sum()
    return (size.filter(share >= 0.5 - 1e-12).first() + size.filter(share > 0.5 + 1e-12).first()) / 2


def _co_moment(one: str, other: str) -> pl.Expr:
    return (col("weight") * col(one) * col(other)).sum()


def _correlation(one: str, other: str) -> pl.Expr:
    return _co_moment(one, other) / (_co_moment(one, one).sqrt() * _co_moment(other, other).sqrt())


TOTALS: Totals = {
    moments: common.SUMS
    | {"rounding": pl.lit(1e-13)}
    | {name: col(name).sum() for name in ("zero_outcomes", "abs_outcome", "pct_error", "pct_weight")},
    centred: common.CENTRED_SUMS,
    _errors: {"coverage": (col("weight") * (col("error") >= 0)).sum() / col("weight").sum()},
    _error_sizes: {"median_ae": _median()},
    _ranks: {
        "rank_correlation": _correlation("prediction_rank", "outcome_rank"),
        "point_correlation": _correlation(*MEANS),
        **{f"point_m2_{side}": _co_moment(f"mean_{side}", f"mean_{side}") for side in _SIDES},
    },
}

TOO_FEW: Gap = (col("effective_rows") < 9.999, "an interval needs 10 rows")

# Clustering moves Pearson's r, which is known exactly, about as far as it moves Spearman's.
_SPEARMAN = (col("rank_correlation") + PEARSON - col("point_correlation")).clip(-1, 1)
_BLURRED = (
    pl.any_horizontal(col(f"point_m2_{side}") < SPREAD_NEEDED * col(f"m2_{side}") for side in _SIDES),
    "the values lie too close together for the store's bins; `calibrant evaluate` gives it",
)
_SAME_ERRORS = (BIAS_VARIANCE * col("effective_rows") <= 1e-14 * BIAS**2, "every error is the same")
_ALL_ZERO = (col("pct_weight") == 0, "every outcome is 0")
_NO_QUANTILE = (col("quantile").is_null(), "no `quantile` or constant costs are given")
_MISFIT = col("n") * (1 - PEARSON**2).log()
_NO_CRITERION = (
    (col("variables").is_null(), "the number of `variables` is not given"),
    *NO_SPREAD,
    (PEARSON**2 > 1 - 1e-14, "the correlation is perfect"),
)

METRICS = common.METRICS | {
    "spearman": Metric("Spearman ρ", _SPEARMAN, (*NO_SPREAD, _BLURRED), better="higher", estimate=True),
    "z": Metric(
        "Observed − expected, in standard errors",
        -BIAS / BIAS_VARIANCE.sqrt(),
        ((TOO_FEW[0], "it needs 10 rows"), _SAME_ERRORS),
    ),
    "coverage": Metric("Outcomes at or under the forecast", col("coverage")),
    "mape": Metric("MAPE", col("pct_error") / col("pct_weight"), (_ALL_ZERO,), better="lower"),
    "zero_outcomes": Metric("Zeros left out of MAPE", col("zero_outcomes"), counts_rows=True),
    "wape": Metric("WAPE", col("abs_error") / col("abs_outcome"), (_ALL_ZERO,), better="lower"),
    "median_ae": Metric("Median absolute error", col("median_ae"), better="lower", estimate=True),
    "pinball": Metric(
        "Pinball loss", (MAE + (1 - 2 * col("quantile")) * BIAS) / 2, (_NO_QUANTILE,), None, "lower"
    ),
    "bic": Metric("BIC′", _MISFIT + col("variables") * col("n").log(), _NO_CRITERION, better="lower"),
    "aic": Metric("AIC′", _MISFIT + col("variables") * 2, _NO_CRITERION, better="lower"),
}
