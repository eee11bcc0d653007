"""Intervals and back-tests from a history whose rows are not independent."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from histories import history_of
from metric_rows import rows_of
from scipy import stats
from worlds import World, day

from calibrant.monitor.figures.pooling import all_rows_pooled
from calibrant.monitor.kinds import KINDS
from calibrant.monitor.metrics import backtests, metrics, model_metrics, reliability, with_design
from calibrant.monitor.stats.dependence import over_lags


@pytest.fixture
def coverage(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("interval_coverage")


def drawn(coverage, title, seed=0):
    world = coverage.WORLDS[title]
    return history_of(
        coverage.draw(world, np.random.default_rng(seed)), world.kind, horizon_days=world.horizon
    )


def width(record, name):
    return record[f"{name}_high"] - record[f"{name}_low"]


@pytest.mark.parametrize("title", ["Lasting shocks", "Rescored monthly", "Amounts, daily shocks"])
def test_intervals_hold_the_truth_and_a_right_model_passes(coverage, title):
    shares = coverage.measure(coverage.WORLDS[title], 25)
    assert shares.pop("if_independent") < 0.65
    assert min(shares.values()) >= 0.8, shares  # 95% gives fewer than 20 of 25 once in 800


def test_independent_rows_are_hardly_widened(coverage):
    widening = coverage.measure(coverage.WORLDS["Independent monthly cohorts"], 25)["widening"]
    assert 1 <= round(widening, 9) < 1.1


def test_every_interval_of_rescored_accounts_widens_by_the_times_that_an_event_is_counted(coverage):
    history = drawn(coverage, "Rescored monthly")
    ours, plain = model_metrics(history).row(0, named=True), metrics(history.mature()).row(0, named=True)
    counted = np.convolve(np.ones(48), np.ones(12))
    effect = (counted**2).sum() / counted.sum()
    for name in (name for name, metric in KINDS["probability"].metrics.items() if metric.interval):
        assert ours[name] == pytest.approx(plain[name])
        assert width(ours, name) / width(plain, name) == pytest.approx(effect**0.5, rel=0.05), name
    designed = with_design(history).mature()
    bands = width(reliability(designed), "mean_outcome") / width(
        reliability(history.mature()), "mean_outcome"
    )
    assert bands.to_numpy() == pytest.approx(effect**0.5, rel=0.05)
    whole = backtests(designed).row(-1, named=True)
    assert whole["design_effect"] == pytest.approx(effect, rel=0.1)
    n, events = whole["n"] / whole["design_effect"], whole["events"] / whole["design_effect"]
    assert whole["jeffreys"] == pytest.approx(
        stats.beta.cdf(whole["mean_prediction"], events + 0.5, n - events + 0.5)
    )


def test_one_month_of_rescored_accounts_counts_each_once(coverage):
    history = drawn(coverage, "Rescored monthly")
    ours, plain = model_metrics(history, "day", only=["auc"]), metrics(history.mature(), "day", only=["auc"])
    assert width(ours, "auc").to_list() == pytest.approx(width(plain, "auc").to_list())


def test_pooling_the_days_changes_no_interval(coverage):
    plain = drawn(coverage, "Lasting shocks")
    history = with_design(plain)
    daily, pooled = (model_metrics(each, only=["bias"]) for each in (history, all_rows_pooled(history, [])))
    assert width(pooled, "bias").item() == pytest.approx(width(daily, "bias").item())
    assert width(daily, "bias").item() > 2 * width(metrics(plain.mature()), "bias").item()


def test_a_drift_after_the_reference_is_not_taken_for_luck(coverage):
    rows = coverage.draw(replace(coverage.WORLDS["Independent rows"], days=150), np.random.default_rng(0))
    halved = pl.col("prediction") / (1 + (pl.col("day").to_physical() >= 120))
    history = history_of(rows.with_columns(halved))
    whole = backtests(with_design(history).mature()).row(-1, named=True)
    assert (whole["design_effect"], whole["jeffreys"] < 1e-6) == (1, True)


def test_one_forecast_a_day_with_lasting_errors_has_the_variance_of_its_series():
    random, errors = np.random.default_rng(0), np.zeros(2_000)
    for t in range(1, len(errors)):
        errors[t] = 0.6 * errors[t - 1] + random.normal()
    days = pl.Series(np.arange(len(errors))).cast(pl.Date)
    history = history_of(
        rows_of(errors, 0.0 * errors, day=days), "numeric", drift={"reference": (days[0], days[-1])}
    )
    standard_error = 1 / (1 - 0.6) / len(errors) ** 0.5
    assert width(model_metrics(history), "bias").item() == pytest.approx(2 * 1.96 * standard_error, rel=0.1)


@pytest.mark.parametrize("kind", ["probability", "numeric"])
@pytest.mark.parametrize("weight", [0.0, 2.0])
def test_rows_that_are_all_alike_and_empty_ranges_give_figures(kind, weight):
    rows = rows_of([0.0] * 60, [0.0] * 60, day=[day(i % 20) for i in range(60)], weight=[weight] * 60)
    history = history_of(rows, kind, horizon_days=5)
    assert model_metrics(history)["bias"].to_list() == [0 if weight else None]
    assert model_metrics(history, first=day(100)).is_empty()


def test_pairs_of_days_add_what_their_covariance_matrix_holds():
    matrix = 0.7 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    assert 1 + over_lags(np.array([6.0]), 0.7 ** np.arange(1, 20)) == pytest.approx(matrix.sum() / 6)


def test_the_terminal_says_how_many_different_events_there_are(calibrant, tmp_path):
    ids, months = np.arange(600), np.random.default_rng(0).integers(0, 40, 600)
    scores = pl.concat(
        pl.DataFrame({"id": ids[months >= m]}).with_columns(p=0.3, day=day(30 * m)) for m in range(12)
    )
    events = pl.DataFrame({"id": ids, "seen": [day(30 * int(m) + 15) for m in months]})
    world = World(tmp_path).write("p.parquet", scores).write("o.parquet", events)
    world.join(None, 359, time="seen", missing="negative").fill(30 * 11 + 360)
    printed = " ".join(calibrant("metrics", "--config", world.config).out.split())
    assert f"as few as {(months < 23).sum()} different events" in printed
