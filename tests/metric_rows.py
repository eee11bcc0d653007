"""Rows for the tests of metrics, and the two ways to score them."""

from datetime import date

import numpy as np
import polars as pl
from scipy.special import expit

from calibrant.monitor.metrics import MetricSettings, metrics
from calibrant.monitor.summary import summarise

DAY = date(2026, 1, 1)
WORLDS = ["plain", "weighted", "tied", "rare"]


def rows_of(prediction, outcome, **columns):
    given = {"prediction": prediction, "outcome": outcome} | columns
    rows = pl.DataFrame(given, strict=False)
    return rows if "day" in rows else rows.with_columns(day=DAY)


def score(rows, kind="probability", exact=True, **settings):
    return metrics(summarise(rows, kind, exact=exact), settings=MetricSettings(**settings)).row(0, named=True)


def _weights(rng, world, n):
    return np.ones(n) if world == "plain" else rng.integers(0, 6, n).astype(float)


def probability_rows(world, seed, n=1500):
    """A miscalibrated model. Weights are whole, so that repeating the rows is a reference for them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-5 if world == "rare" else -1, 1.2, n)
    p = expit(np.round(log_odds) if world == "tied" else log_odds)
    y = rng.random(n) < expit(0.8 * log_odds + 0.1)
    return rows_of(p, y.astype(float), weight=_weights(rng, world, n))


def numeric_rows(world, seed, n=1500):
    rng = np.random.default_rng(seed)
    mean = rng.gamma(3, 0.1 if world == "rare" else 10, n)
    y = rng.poisson(mean) if world in ("tied", "rare") else 1.1 * mean + 5 * rng.standard_t(4, n)
    return rows_of(
        np.round(mean) if world == "tied" else mean, y.astype(float), weight=_weights(rng, world, n)
    )


def arrays(rows):
    return (rows[name].to_numpy() for name in ("prediction", "outcome", "weight"))


def repeated(rows):
    p, y, weight = arrays(rows)
    return p.repeat(weight.astype(int)), y.repeat(weight.astype(int))
