"""Metrics of models that predict the chance of an event."""

import math
from dataclasses import replace
from functools import partial

import polars as pl
from polars import col

from calibrant.monitor.metrics import common, ranking
from calibrant.monitor.metrics.common import BIAS_VARIANCE, NO_SPREAD, SAME_OUTCOMES, variance_of_mean
from calibrant.monitor.metrics.fits import fit_logistic, logit
from calibrant.monitor.metrics.metric import Gap, Metric, Totals, positive, symmetric, wilson
from calibrant.monitor.metrics.pool import TENTHS, Pool, band_of, centred, moments, rounding

_P, _Y, _WEIGHT = col("mean_prediction"), col("outcome"), col("weight")


def _usual_weight(rows: pl.Expr) -> pl.Expr:
    """Taken for each outcome apart, since sampling often weights the two differently."""
    own = (col("weight_sq") * rows).sum() / (_WEIGHT * rows).sum()
    return own.fill_nan(col("weight_sq").sum() / _WEIGHT.sum()).fill_nan(0)


_DOUBT = _WEIGHT * _P * (1 - _P)
_CHANCE_VARIANCE = _usual_weight(_Y) * (_DOUBT * (1 - _P)).sum() + _usual_weight(1 - _Y) * (_DOUBT * _P).sum()
"""Of the weighted count of events, were the predictions right."""


def _bands(pool: Pool) -> pl.LazyFrame:
    """Each band's gap between expected and observed events, and the gap that chance alone would leave."""
    edges = TENTHS if pool.settings.bands is None else pool.settings.bands
    # The mean size of a normal gap, capped by a bound that is exact when events are very rare.
    noise = pl.min_horizontal((_CHANCE_VARIANCE * 2 / math.pi).sqrt(), 2 * _DOUBT.sum())
    bands = moments(pool).with_columns(ece_band=band_of(edges)).group_by("group", "ece_band")
    return bands.agg(gap=col("sum_error").sum().abs(), noise=noise)


def _points(pool: Pool) -> pl.LazyFrame:
    """A cell with a spread of scores enters the fit as two points, with its mean and variance."""
    cells = moments(pool).filter(_WEIGHT > 0).with_columns(sd=(col("m2_prediction") / _WEIGHT).sqrt())
    kept, weights = (col("group"), _Y.cast(pl.Float64)), col("weight", "weight_sq")
    points = [cells.filter(col("sd") == 0).select(*kept, weights, p=_P)]
    points += [
        cells.filter(col("sd") > 0).select(*kept, weights / 2, p=_P + side * col("sd")) for side in (-1, 1)
    ]
    return pl.concat(points).sort("group")


def _logistic(pool: Pool, *, fixed_slope: bool) -> pl.LazyFrame:
    table = pool.once(_points).collect()
    p, *others = (table[name].to_numpy() for name in ("p", "outcome", "weight", "weight_sq", "group"))
    fit = fit_logistic(logit(p), *others, fixed_slope=fixed_slope)
    value, at = (fit.intercept, 0) if fixed_slope else (fit.slope, 1)
    groups = table.select("group").unique(maintain_order=True)
    return groups.with_columns(fit=value, variance=fit.covariance[:, at, at]).lazy()


_EVENTS = (col("n") * _Y).sum()
_CELL_LOSS = (col("weighted_log_loss") / _WEIGHT).fill_nan(0)

TOTALS: Totals = {
    moments: common.SUMS
    | {
        "rounding": rounding(col("n").sum()),
        "events": _EVENTS,
        "chance_variance": _CHANCE_VARIANCE,
        "rarer_rows": pl.min_horizontal(_EVENTS, col("n").sum() - _EVENTS),
        "weighted_log_loss": col("weighted_log_loss").sum(),
        "w2_loss": (col("weight_sq") * _CELL_LOSS).sum(),
        "w2_sq_loss": (col("weight_sq") * _CELL_LOSS**2).sum(),
    },
    centred: common.CENTRED_SUMS,
    _bands: {"band_gaps": col("gap").sum(), "band_noise": col("noise").sum()},
    **{
        partial(_logistic, fixed_slope=name == "intercept"): {
            name: col("fit").first(),
            f"{name}_variance": col("variance").first(),
        }
        for name in ("intercept", "slope")
    },
    **ranking.TOTALS,
}

TOO_FEW: Gap = (col("rarer_rows") < 5, "an interval needs 5 events and 5 non-events")

_RATE_LOW, _RATE_HIGH = wilson(col("mean_outcome"), BIAS_VARIANCE, col("effective_rows"))
_LOG_LOSS = col("weighted_log_loss") / _WEIGHT
_SEPARATED = (col("slope").is_nan(), "the predictions part the outcomes perfectly, so the slope is infinite")


def _fitted(label: str, name: str, *gaps: Gap) -> Metric:
    return Metric(label, col(name), gaps, symmetric(col(name), col(f"{name}_variance")), estimate=True)


METRICS = common.METRICS | {
    "bias": replace(common.METRICS["bias"], interval=(_P - _RATE_HIGH, _P - _RATE_LOW), always_bounded=True),
    # A model that says only 0 or 1 beats the true probabilities on MAE, so no direction is good.
    "mae": replace(common.METRICS["mae"], better=None),
    "events": Metric("Events", col("events"), counts_rows=True),
    "observed_over_expected": Metric(
        "Observed ÷ expected",
        col("mean_outcome") / _P,
        ((_P == 0, "every prediction is 0"),),
        (_RATE_LOW / _P, _RATE_HIGH / _P),
        always_bounded=True,
    ),
    "z": Metric(
        "Observed − expected, in standard errors",
        -col("sum_error") / col("chance_variance").sqrt(),
        ((col("chance_variance") == 0, "every prediction is 0 or 1"),),
    ),
    "brier": replace(common.METRICS["mse"], label="Brier score"),
    "brier_skill": replace(common.METRICS["r2"], label="Brier skill"),
    "log_loss": Metric(
        "Log loss",
        _LOG_LOSS,
        (),
        positive(_LOG_LOSS, variance_of_mean(_LOG_LOSS, "w2_loss", "w2_sq_loss")),
        "lower",
    ),
    "ece": Metric("ECE", col("band_gaps") / _WEIGHT, better="lower"),
    "ece_noise": Metric("ECE from noise alone", col("band_noise") / _WEIGHT),
    "calibration_intercept": _fitted("Calibration intercept", "intercept", SAME_OUTCOMES),
    "calibration_slope": _fitted("Calibration slope", "slope", *NO_SPREAD, _SEPARATED),
    **ranking.METRICS,
}
