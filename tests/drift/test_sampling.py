"""A sample drawn by outcome is judged as the population that it stands for."""

import polars as pl
import pytest
from histories import history_of
from polars import col

from calibrant.monitor.assessment import assess
from calibrant.monitor.metrics.stored import StoredModel
from calibrant.monitor.slices import ALL_ROWS
from calibrant.reports.bands import backtest_table
from calibrant.reports.formats import percent

DRAW = pl.int_range(pl.len()) % 20
ONE_IN = {
    "fixed": pl.lit(10),
    "changing": pl.when(col("t") < 120).then(5).otherwise(20),
    "by channel": pl.when(channel="web").then(20).otherwise(5),
    "flagged too": pl.when(col("prediction") > 0.05).then(1).otherwise(10),
}


def history(rows, **settings):
    rows = rows.select("day", "region", "channel", "prediction", "outcome", col("weight").cast(pl.Float64))
    predictions = {"path": "rows.parquet", "time": "day", "value": "prediction", "weight": "weight"}
    return history_of(rows, segments=["region", "channel"], predictions=predictions, **settings)


def alarms(rows):
    return assess(history(rows)).drift.findings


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


TESTS = ("jeffreys", "binomial", "z_test", "hosmer_lemeshow", "spiegelhalter")


def backtest(rows):
    return StoredModel(history(rows)).backtests().filter(ALL_ROWS).row(-1, named=True)


@pytest.mark.parametrize("design", ["fixed", "flagged too"])
def test_backtests_pass_a_calibrated_model_and_fail_one_that_is_too_low(loans, design):
    rows, low = (loans(shift, days=60, rows=2000, centre=-4) for shift in (0, 0.3))
    found = backtest(sampled(rows, ONE_IN[design]))
    assert all(0.01 < found[name] < 0.99 for name in TESTS)
    assert found["event_rate"] == pytest.approx(rows["outcome"].mean(), rel=0.02)
    assert found["mean_prediction"] == pytest.approx(rows["prediction"].mean(), rel=0.02)
    assert backtest(sampled(low, ONE_IN[design]))["jeffreys"] < 1e-4


def test_the_report_s_backtests_set_the_population_s_rate_beside_its_prediction(loans):
    table = StoredModel(history(sampled(loans(days=20, rows=2000, centre=-4), ONE_IN["fixed"]))).backtests()
    overall = table.filter(ALL_ROWS, col("band").is_null())
    assert percent(overall["event_rate"].item()) in backtest_table(overall)


def test_precision_and_the_reviews_that_fit_are_the_populations(loans):
    rows = loans(days=60, rows=2000, centre=-4)
    costs = {"false_positive": 1, "false_negative": 19, "current_cutoff": 0.05, "capacity": 300}
    decision = assess(history(sampled(rows, ONE_IN["fixed"]), costs=costs)).decision
    point = decision.points.filter(ALL_ROWS, label="current").row(0, named=True)
    flagged = rows.filter(col("prediction") >= 0.05)
    assert point["precision"] == pytest.approx(flagged["outcome"].mean(), rel=0.05)
    assert point["flag_rate"] == pytest.approx(len(flagged) / len(rows), rel=0.05)
    assert (rows["prediction"] >= decision.capacity["cutoff"][0]).sum() / 60 == pytest.approx(300, rel=0.07)


def test_exposures_leave_the_backtests_and_precision_to_the_rows(loans):
    rows = loans(days=40).with_columns(weight=col("noise").exp() * (1 + col("outcome")))
    assert backtest(rows)["event_rate"] == pytest.approx(rows["outcome"].mean())
    costs = {"false_positive": 1, "false_negative": 9, "current_cutoff": 0.1}
    points = assess(history(rows, costs=costs)).decision.points.filter(ALL_ROWS, label="current")
    assert points["precision"][0] == pytest.approx(rows.filter(col("prediction") >= 0.1)["outcome"].mean())


def test_a_rate_of_sampling_that_changes_at_the_cutoff_is_no_sign_of_declined_cases(loans):
    rows = sampled(loans(days=60, rows=2000, centre=-4), ONE_IN["flagged too"])
    costs = {"false_positive": 1, "false_negative": 19, "current_cutoff": 0.05}
    assert assess(history(rows, costs=costs)).data.findings == ()
