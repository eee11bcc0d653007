"""Forecasts that are overwritten with the actuals."""

import polars as pl
import pytest
from output_rows import forecast
from worlds import day

from calibrant.monitor.checks import check_data

ALWAYS, LATELY = pl.lit(True), pl.col("day") >= day(57)


def overwritten(world, where):
    rows = forecast(days=60).with_columns(p=pl.when(where).then("y").otherwise("q0.5"))
    return world.write("p.parquet", rows).configure(kind="numeric", segments=["region"])


@pytest.mark.parametrize(
    ("where", "first", "value"),
    [(ALWAYS, 0, None), (LATELY, 57, None), (LATELY & (pl.col("region") == "north"), 57, "north")],
)
def test_they_are_a_data_incident(world, where, first, value):
    (incident,) = overwritten(world, where).night(59).incidents
    assert (incident.cause, incident.opened, incident.value) == (
        "predictions equal outcomes",
        day(first),
        value,
    )
    assert "overwritten with the actuals" in incident.message


def test_it_closes_with_the_first_day_of_real_forecasts(world):
    (found,) = check_data(overwritten(world, pl.col("day").is_between(day(40), day(44))).fill(59)).findings
    assert (found.days, found.closed) == (tuple(map(day, range(40, 45))), day(45))


def test_a_forecast_that_is_mostly_exact_is_none(world):
    assert check_data(overwritten(world, pl.col("id").hash(1) % 20 > 0).fill(59)).findings == ()


def test_nor_is_one_whose_errors_are_tiny_beside_its_level(world):
    rows = forecast(days=30).with_columns(p=pl.col("q0.5") + 1e12, y=pl.col("y") + 1e12)
    assert check_data(world.write("p.parquet", rows).configure(kind="numeric").fill(29)).findings == ()
