"""A sample drawn by outcome is judged as the population that it stands for."""

import polars as pl
import pytest
from histories import history_of
from polars import col

from calibrant.monitor.assessment import assess

DRAW = pl.int_range(pl.len()) % 20
ONE_IN = {
    "fixed": pl.lit(10),
    "changing": pl.when(col("t") < 120).then(5).otherwise(20),
    "by channel": pl.when(channel="web").then(20).otherwise(5),
    "flagged too": pl.when(col("prediction") > 0.05).then(1).otherwise(10),
}


def alarms(rows):
    rows = rows.select("day", "region", "channel", "prediction", "outcome", col("weight").cast(pl.Float64))
    predictions = {"path": "rows.parquet", "time": "day", "value": "prediction", "weight": "weight"}
    return assess(history_of(rows, segments=["region", "channel"], predictions=predictions)).drift.findings


def sampled(rows, one_in):
    weight = pl.when(outcome=1).then(1).otherwise(one_in)
    return rows.with_columns(weight=weight).filter(DRAW % col("weight") == 0)


@pytest.mark.parametrize("design", ONE_IN)
def test_a_calibrated_model_raises_nothing(loans, design):
    assert alarms(sampled(loans(rows=2000, centre=-4), ONE_IN[design])) == ()


def test_a_drift_is_found_at_its_true_size(loans):
    rows = loans((col("t") >= 120) * 0.7, rows=2000, centre=-4)
    (drift,) = alarms(sampled(rows, ONE_IN["changing"]))
    assert (drift.kind, drift.slice.is_all_rows) == ("drift", True)
    assert drift.size == pytest.approx(0.7, abs=0.12)


def test_a_ranking_that_is_lost_is_found_though_high_scores_are_all_kept(loans):
    rows = loans(pl.when(col("t") >= 120).then(0.5 - col("score")).otherwise(0), rows=2000, centre=-4)
    (lost,) = (each for each in alarms(sampled(rows, ONE_IN["flagged too"])) if each.kind == "ranking")
    assert 120 <= (lost.opened - rows["day"][0]).days < 130


def test_exposures_change_nothing_though_events_are_larger(loans):
    rows = loans(0.7).with_columns(weight=col("noise").exp() * (1 + col("outcome")))
    assert alarms(rows) == alarms(rows.with_columns(weight=1)) != ()
