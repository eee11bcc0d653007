"""Forecasts that are whole numbers near zero."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import day

from calibrant.monitor.assessment import assess
from calibrant.monitor.checks import check_data

SERIES, LEVELS = 80, ("0.1", "0.5", "0.9")


def sales(days, mean, spread, fall=0):
    """Poisson, with its true quantiles. From day 120, demand falls."""
    random, t = np.random.default_rng(4), np.arange(days).repeat(SERIES)
    season = (1 + 0.3 * np.sin(2 * np.pi * t / 365 + 4)) * (1 + 0.2 * np.sin(2 * np.pi * t / 7))
    demand = np.tile(mean * random.lognormal(-(spread**2) / 2, spread, SERIES), days) * season
    rows = {"day": np.datetime64(day(0)) + t, "store": np.arange(len(t)) % 4}
    rows["y"] = random.poisson(demand * (1 - fall * (t >= 120)))
    return pl.DataFrame(rows | {level: stats.poisson.ppf(float(level), demand) for level in LEVELS})


def stored(world, rows, level=None):
    value = level or {each: each for each in LEVELS}
    settings = {"kind": "numeric", "segments": ["store"], "quantile": level and float(level)}
    return (
        world.write("p.parquet", rows).configure({"value": value}, **settings).fill(rows.height // SERIES - 1)
    )


@pytest.mark.parametrize(("mean", "spread"), [(0.4, 0.7), (1, 0.7)])
def test_right_quantiles_raise_nothing_through_a_season(world, mean, spread):
    assert assess(stored(world, sales(360, mean, spread))).findings == ()


@pytest.mark.parametrize("level", [None, "0.5", "0.9"])
def test_series_that_all_step_together_are_no_fault_in_the_scores(world, level):
    assert check_data(stored(world, sales(300, 1, 0.1), level)).findings == ()


@pytest.mark.parametrize(
    ("broken", "cause"),
    [(pl.col("0.9") * 3, "scores jumped"), (0.0, "constant score"), (3.0, "constant score")],
)
def test_a_fault_of_over_one_unit_is_found_on_its_first_day(world, broken, cause):
    rows = sales(60, 1, 0.7)
    rows = rows.with_columns(pl.when(pl.col("day") >= day(57)).then(broken).otherwise("0.9").alias("0.9"))
    (found,) = check_data(stored(world, rows, "0.9")).findings
    assert (found.cause, found.opened) == (cause, day(57))


def test_the_ties_of_forecasts_of_zero_do_not_hide_a_fall_in_demand(world):
    found, *later = assess(stored(world, sales(180, 1, 0.7, fall=0.4))).findings
    assert (found.kind, day(120) <= found.opened < day(130)) == ("drift", True)
    assert {each.kind for each in later} <= {"ranking"}
