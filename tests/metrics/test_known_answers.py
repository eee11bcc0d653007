"""Worked examples, and inputs that have broken other tools. Each is scored exactly and from bins."""

import json
import math

import numpy as np
import polars as pl
import pytest
from metric_rows import rows_of, score

from calibrant.monitor.kinds import KINDS
from calibrant.monitor.kinds.numeric import reading
from calibrant.monitor.kinds.quantile import quantile_forecast
from calibrant.monitor.metrics import metrics
from calibrant.monitor.summary import summarise

both_ways = pytest.mark.parametrize("exact", [True, False], ids=["exact", "stored"])

X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
ANSCOMBE = [
    (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]),
    (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74]),
    (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]),
    ([8] * 7 + [19] + [8] * 3, [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]),
]


def picked(record, expected):
    return {name: record[name] for name in expected}


@both_ways
def test_five_forecasts_give_the_worked_figures(exact):
    found = score(rows_of([110, 115, 90, 140, 170], [100, 120, 80, 150, 200]), "numeric", exact, variables=1)
    expected = {"bias": -5, "mae": 13, "mse": 245, "rmse": 15.652, "mape": 0.09667, "wape": 0.1}
    expected |= {"median_ae": 10, "r2": 0.8608, "baseline_rmse": 41.95, "pearson": 0.99434, "spearman": 1}
    expected |= {"pearson_squared": 0.98871, "bic": -20.81, "aic": -20.81 - math.log(5) + 2}
    assert picked(found, expected) == pytest.approx(expected, rel=2e-4)


@both_ways
def test_three_forecasts_give_the_worked_mae_and_rmse(exact):
    found = score(rows_of([12, 18, 36], [10, 20, 30]), "numeric", exact)
    assert (found["mae"], found["rmse"]) == pytest.approx((3.333, 3.830), abs=5e-4)


@both_ways
def test_mae_favours_the_wrong_probability_model_and_so_has_no_good_direction(exact):
    honest, certain = (score(rows_of([p] * 10, [1] * 7 + [0] * 3), exact=exact) for p in (0.7, 1.0))
    assert [honest[name] for name in ("mae", "mse", "rmse")] == pytest.approx([0.42, 0.21, 0.458], abs=5e-4)
    assert [certain[name] for name in ("mae", "mse", "rmse")] == pytest.approx([0.30, 0.30, 0.548], abs=5e-4)
    assert KINDS["probability"].metrics["mae"].better is None


@both_ways
@pytest.mark.parametrize(("x", "y"), ANSCOMBE)
def test_anscombes_sets_share_r_and_rmse(x, y, exact):
    found = score(rows_of(3 + np.array(x) / 2, y), "numeric", exact)
    assert found["pearson"] == pytest.approx(0.816, abs=6e-4)
    assert 1.1175 < found["rmse"] < 1.1195


@both_ways
def test_ece_weighs_each_bands_gap_by_its_rows(exact):
    bands = [(500, 0.024, 10), (300, 0.146, 45), (150, 0.26, 45), (50, 0.61, 25)]
    p = [p for n, p, _ in bands for _ in range(n)]
    y = [int(i < events) for n, _, events in bands for i in range(n)]
    assert score(rows_of(p, y), exact=exact)["ece"] == pytest.approx(0.0147)


@both_ways
@pytest.mark.parametrize(
    ("p", "y", "brier"),
    [
        ([0.9, 0.2, 0.6, 0.1], [1, 0, 1, 0], 0.055),
        ([0.8, 0.3, 0.6, 0.1], [1, 0, 0, 0], 0.125),
        ([0.5] * 4, [1, 0, 0, 0], 0.25),
        ([1.0] * 4, [1] * 4, 0),
    ],
)
def test_brier_scores(p, y, brier, exact):
    assert score(rows_of(p, y), exact=exact)["brier"] == pytest.approx(brier)


@both_ways
@pytest.mark.parametrize(("p", "y", "bias"), [([0.2], [1], -0.8), ([0.1, 0.3], [0, 0], 0.2)])
def test_one_class_or_one_row_has_a_bias_and_a_reason_for_no_auc(p, y, bias, exact):
    found = score(rows_of(p, y), exact=exact)
    assert found["bias"] == pytest.approx(bias)
    assert (found["auc"], found["auc_reason"]) == (None, "every outcome is the same")


@both_ways
def test_each_segment_reports_its_own_auc(exact):
    rows = rows_of([0.1, 0.9, 0.1, 0.9], [0, 1, 1, 0], segment_0=["a", "a", None, None])
    table = metrics(summarise(rows, "probability", ["s"], exact=exact))
    assert table.select("segment", "value", "n", "auc").rows() == [
        (None, None, 4, 0.5),
        ("s", None, 2, 0.0),
        ("s", "a", 2, 1.0),
    ]


@both_ways
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_predictions_on_an_edge_go_up_and_certain_ones_keep_log_loss_finite(dtype, exact):
    def scored(p, y):
        return score(rows_of(pl.Series(p, dtype=dtype), y), exact=exact)

    assert scored([0.95, 1.0], [1, 0])["ece"] == pytest.approx(0.475)
    assert scored([0.7, 0.75], [1, 0])["ece"] == pytest.approx(0.225)
    assert scored([0.0, 1.0], [1, 0])["log_loss"] == pytest.approx(-math.log(1e-15))


@both_ways
def test_tied_grades_count_as_half(exact):
    found = score(rows_of([0.03] * 3 + [0.07] * 3, [0, 0, 1, 0, 1, 1]), exact=exact)
    assert (found["auc"], found["ks"]) == pytest.approx((6 / 9, 1 / 3))


@both_ways
def test_mape_leaves_out_zeros_and_says_how_many(exact):
    found = score(rows_of([1, 12, 3], [0, 10, 0]), "numeric", exact)
    assert (found["mape"], found["zero_outcomes"], found["wape"]) == pytest.approx((0.2, 2, 0.6))


@both_ways
def test_amounts_near_a_billion_keep_their_precision(exact):
    rng = np.random.default_rng(1)
    y = rng.normal(1e9, 3, 5000)
    p = y + rng.normal(0, 1, 5000)
    found = score(rows_of(p, y, day=pl.Series(rng.integers(0, 9, 5000)).cast(pl.Date)), "numeric", exact)
    p, y = p - 1e9, y - 1e9
    mse = np.mean((p - y) ** 2)
    expected = {"r2": 1 - mse / y.var(), "pearson": np.corrcoef(p, y)[0, 1], "rmse": mse**0.5}
    assert picked(found, expected) == pytest.approx(expected, abs=1e-6)
    assert exact or "too close together" in found["spearman_reason"]


@both_ways
@pytest.mark.parametrize("kind", ["probability", "numeric"])
def test_rounding_noise_in_a_constant_prediction_is_no_correlation(kind, exact):
    rng = np.random.default_rng(2)
    n = 200_000
    days = pl.Series(rng.integers(0, 3, n)).cast(pl.Date)
    found = score(rows_of([0.137] * n, rng.integers(0, 2, n), weight=rng.random(n), day=days), kind, exact)
    assert found["pearson_reason"] == found["spearman_reason"] == "every prediction is the same"
    assert kind == "numeric" or found["auc"] == pytest.approx(0.5)


def test_millions_of_equal_scores_in_one_day_stay_tied():
    found = score(rows_of(np.full(6_000_000, 0.1), np.arange(6_000_000) % 10 < 3), exact=False)
    assert (found["auc"], found["ks"], found["pearson"], found["calibration_slope"]) == (0.5, 0, None, None)


def test_one_outcome_against_many_distinct_predictions_is_constant():
    found = score(rows_of(np.linspace(0, 1, 300_000), np.full(300_000, 0.1)), "numeric")
    assert found["r2_reason"] == "every outcome is the same"


@both_ways
@pytest.mark.parametrize("kind", ["probability", "numeric"])
def test_every_null_has_a_reason_and_nothing_is_nan(kind, exact):
    rng = np.random.default_rng(3)
    n = 6000
    rows = rows_of(
        rng.choice([0, 1e-300, 1e-12, 0.3, 0.301, 0.5, 1 - 1e-12, 1], n),
        rng.integers(0, 2, n),
        weight=rng.choice([0, 0.1, 1, 1e6], n),
        day=pl.Series(rng.geometric(0.001, n)).cast(pl.Date),
    )
    table = metrics(summarise(rows, kind, exact=exact), "day")
    json.dumps(table.to_dicts(), default=str, allow_nan=False)
    for name, metric in KINDS[kind].metrics.items():
        assert metric.counts_rows or (table[name].is_null() == table[f"{name}_reason"].is_not_null()).all()
    assert "the weights add up to 0" in table["bias_reason"]


@pytest.mark.parametrize(
    ("predict", "words"),
    [
        (lambda y, noise: y + noise + 60 * (noise > 2.5), "a few large misses"),
        (lambda y, noise: y + noise + 15, "biased: it runs 15.0 too high"),
        (lambda y, noise: 100 + (y - 100) / 3 + noise, "on the wrong scale"),
        (lambda y, noise: 100 + noise, "does not track"),
        (lambda y, noise: y + 3 * noise, ""),
    ],
)
def test_the_reading_names_what_stands_out(predict, words):
    y, noise = np.random.default_rng(4).normal([[100], [0]], [[10], [1]], (2, 3000))
    sentences = " ".join(reading(score(rows_of(predict(y, noise), y), "numeric")))
    assert words in sentences
    assert bool(words) == bool(sentences)


def test_a_quantile_forecast_is_not_faulted_for_its_bias():
    y, noise = np.random.default_rng(4).normal([[100], [0]], [[10], [1]], (2, 3000))
    assert quantile_forecast(0.9).reading(score(rows_of(y + noise + 15, y), "numeric")) == ()
