"""Rows of models with several classes or quantiles, which are right unless a test makes them wrong."""

import numpy as np
import polars as pl
from scipy import stats
from worlds import day

CLASSES = ["bird", "cat", "dog"]
CLASS_COLUMNS = {name: f"p_{name}" for name in CLASSES}
LEVELS = ["0.1", "0.25", "0.5", "0.75", "0.9"]
QUANTILE_COLUMNS = {level: f"q{level}" for level in LEVELS}


def _cases(days, rows_a_day, random):
    rows = np.arange(days * rows_a_day)
    dates = pl.Series([day(offset) for offset in range(days)]).gather(rows // rows_a_day)
    regions = random.choice(["north", "south"], len(rows))
    return pl.DataFrame({"id": rows, "day": dates, "region": regions, "w": random.uniform(0.5, 3, len(rows))})


def classified(days=10, rows_a_day=100, seed=0, lean=(-1, 0, 1)):
    random = np.random.default_rng(seed)
    rows = _cases(days, rows_a_day, random)
    odds = np.exp(random.normal(lean, 1.2, (len(rows), len(CLASSES))))
    chances = odds / odds.sum(axis=1, keepdims=True)
    drawn = (random.random((len(rows), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    columns = dict(zip(CLASS_COLUMNS.values(), chances.T, strict=True))
    return rows.with_columns(**columns, y=np.array(CLASSES)[drawn])


def relabelled(rows, old, new, share, where):
    is_drawn = pl.Series(np.random.default_rng(1).random(len(rows)) < share)
    return rows.with_columns(y=pl.when(where, pl.col("y") == old, is_drawn).then(pl.lit(new)).otherwise("y"))


def forecast(days=10, rows_a_day=100, seed=0):
    random = np.random.default_rng(seed)
    rows = _cases(days, rows_a_day, random)
    middle = random.uniform(50, 150, len(rows))
    columns = {name: stats.norm.ppf(float(level), middle, 10) for level, name in QUANTILE_COLUMNS.items()}
    return rows.with_columns(**columns, y=random.normal(middle, 10))
