"""Each simulated sample is a day, and the truth is the figure of all days together."""

import numpy as np
import polars as pl
import pytest
from metric_rows import numeric_rows, rows_of, score
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from calibrant.monitor.kinds import KINDS
from calibrant.monitor.metrics import metrics
from calibrant.monitor.summary import summarise

SAMPLES, ROWS = 400, 500


def exposure(rng, n):
    p = special.expit(rng.normal(-1.5, 1, n))
    return "probability", p, rng.random(n) < p, rng.lognormal(0, 0.7, n)


def downsampled(rng, n):
    p = special.expit(rng.normal(-4, 1, 10 * n))
    y = rng.random(10 * n) < p
    kept = np.flatnonzero(y | (rng.random(10 * n) < 0.1))[:n]
    return "probability", p[kept], y[kept], np.where(y[kept], 1.0, 10.0)


def averages(rng, n):
    weight, p = rng.integers(1, 50, n).astype(float), rng.normal(50, 5, n)
    return "numeric", p, p + rng.normal(0, 5 / weight**0.5), weight


@pytest.mark.parametrize("draw", [exposure, downsampled, averages])
def test_intervals_and_noise_levels_are_right_under_weights(draw):
    kind, p, y, weight = draw(np.random.default_rng(1), SAMPLES * ROWS)
    day = pl.Series(np.arange(len(p)) // ROWS).cast(pl.Date)
    summary = summarise(rows_of(p, y.astype(float), weight=weight, day=day), kind)
    each, truth = metrics(summary, "day"), metrics(summary)
    for name in (name for name, metric in KINDS[kind].metrics.items() if metric.interval):
        held = (each[f"{name}_low"] <= truth[name][0]) & (truth[name][0] <= each[f"{name}_high"])
        assert 0.915 < held.mean() < 0.985, name
    assert each["z"].std() == pytest.approx(1, abs=0.1)
    if kind == "probability":
        assert each["ece_noise"].mean() == pytest.approx(each["ece"].mean(), rel=0.08)


def test_the_interval_of_a_numeric_bias_is_students():
    rows = numeric_rows("plain", 1, 15)
    found = score(rows, "numeric")
    known = stats.ttest_1samp(rows["prediction"] - rows["outcome"], 0).confidence_interval()
    assert (found["bias_low"], found["bias_high"]) == pytest.approx(known, abs=0.01)


@pytest.mark.parametrize("events", [0, 7, 200])
def test_observed_over_expected_has_wilsons_interval_even_with_no_events(events):
    found = score(rows_of([0.02] * 200, np.arange(200) < events))
    low, high = stats.binomtest(events, 200).proportion_ci(method="wilson")
    bounds = found["observed_over_expected_low"], found["observed_over_expected_high"]
    assert bounds == pytest.approx((low / 0.02, high / 0.02))


def test_too_few_events_give_no_interval_and_say_so():
    found = score(rows_of(np.linspace(0.01, 0.1, 200), np.arange(200) % 70 == 0))
    assert found["brier"] > 0
    assert (found["brier_low"], found["auc_high"]) == (None, None)
    assert "5 events" in found["interval_reason"]


def test_the_interval_of_auc_holds_with_a_dozen_events():
    rng = np.random.default_rng(5)
    p = special.expit(rng.normal(-4, 1, 1500 * 400))
    day = pl.Series(np.arange(len(p)) // 400).cast(pl.Date)
    y = rng.random(len(p)) < p
    each = metrics(summarise(rows_of(p, y.astype(float), day=day), "probability"), "day", only=["auc"])
    truth = roc_auc_score(y, p)
    assert 0.935 < ((each["auc_low"] <= truth) & (truth <= each["auc_high"])).mean() < 0.975
