"""Right models whose mean score swings, because it rests on a few rows or on the weather."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from worlds import day

from calibrant.monitor.checks import check_data

DAYS = 300


def rounded_chances(random):
    """Of a rare event, to two decimals, so that most are 0."""
    t = np.arange(DAYS).repeat(200)
    p = expit(random.normal(-7, 1.5, len(t))).round(2)
    return t, p, (random.random(len(t)) < p).astype(int), {}


def rain(random):
    """Its 90th percentile at 40 stations, which is 0 at all of them on a dry day."""
    t = np.arange(DAYS).repeat(40)
    wet = expit(random.normal(-1, 1.5, DAYS)[t] + random.normal(0, 0.5, len(t)))
    outcome = (random.random(len(t)) < wet) * random.exponential(5, len(t))
    return t, (5 * np.log(wet / 0.1)).clip(0), outcome, {"kind": "numeric", "quantile": 0.9}


def checked(world, made, change="p"):
    t, p, y, settings = made(np.random.default_rng(0))
    rows = pl.DataFrame({"day": np.datetime64(day(0)) + t, "p": p, "y": y, "g": np.arange(len(t)) % 4})
    rows = rows.with_columns(p=pl.when(pl.col("day") >= day(DAYS - 7)).then(change).otherwise("p"))
    world.write("p.parquet", rows).configure(segments=["g"], **settings)
    return check_data(world.fill(DAYS - 1)).findings


@pytest.mark.parametrize("made", [rounded_chances, rain])
def test_they_raise_nothing(world, made):
    assert checked(world, made) == ()


@pytest.mark.parametrize(("made", "factor"), [(rounded_chances, 0), (rounded_chances, 4), (rain, 25.4)])
def test_a_change_of_scale_is_still_found_within_a_week(world, made, factor):
    (found,) = checked(world, made, (pl.col("p") * factor).clip(0, None if made is rain else 1))
    assert found.slice.is_all_rows
    assert found.opened >= day(DAYS - 8)
