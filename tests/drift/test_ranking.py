from datetime import date, timedelta
from math import log

import polars as pl
import pytest
from histories import history_of, model_of, words
from scipy import stats

from calibrant.monitor.drift import check_drift
from calibrant.reports.wording.drift import describe_obstacle

t, noise, prediction, channel = map(pl.col, ("t", "noise", "prediction", "channel"))


def day(number):
    return date(2025, 1, 1) + timedelta(number)


def ranking(rows, kind="probability", **settings):
    history = history_of(rows, kind, segments=["channel"], drift={"false_alarms_per_year": 0.05}, **settings)
    return [finding for finding in check_drift(history).findings if finding.kind == "ranking"]


def auc(rows):
    events, others = (rows.filter(outcome=outcome)["prediction"] for outcome in (1, 0))
    return stats.mannwhitneyu(events, others).statistic / len(events) / len(others)


def replaced(rows, where, by):
    return rows.with_columns(prediction=pl.when(where).then(by).otherwise(prediction))


@pytest.mark.parametrize(
    "score", [0.12 + 0.004 * noise, prediction.shuffle(1), pl.lit(0.12)], ids=["narrow", "wide", "constant"]
)
def test_a_score_that_becomes_noise_is_an_incident_within_a_week(loans, score):
    rows = replaced(loans(), t >= 120, score)
    (finding,) = ranking(rows)
    assert (finding.cause, finding.slice.value, finding.closed) == ("fall", None, None)
    assert day(120) <= finding.opened < day(127)
    now, then = auc(rows.filter(pl.col("day") >= finding.first)), auc(rows.filter(t < 90))
    assert (finding.observed, finding.expected) == pytest.approx((2 * now - 1, 2 * then - 1), abs=0.01)
    assert f"the AUC is {(1 + finding.observed) / 2:.2f}" in words(finding)


def test_the_channel_whose_score_became_noise_is_named_until_it_is_mended(loans):
    rows = replaced(loans(rows=1_500), t.is_between(100, 129) & (channel == "shop"), 0.12 + 0.004 * noise)
    (finding,) = ranking(rows)
    assert finding.slice.value == "shop"
    assert day(130) < finding.closed < day(145)


@pytest.mark.parametrize("score", [pl.lit(0.12), prediction.shuffle(1)], ids=["constant", "noise"])
def test_a_score_that_never_ranked_is_an_incident_until_it_does(loans, score):
    rows = replaced(loans(rows=2_000), t < 120, score)
    (finding,) = ranking(rows.filter(t < 100))
    assert (finding.cause, finding.started, finding.opened, finding.closed) == ("none", day(0), day(89), None)
    assert "no better than chance" in words(finding)
    assert day(120) < ranking(rows)[0].closed < day(135)


@pytest.mark.parametrize(
    "score", [prediction / 4, 0.51 + prediction / 100], ids=["divided", "within one bin"]
)
def test_a_score_that_keeps_its_order_keeps_its_ranking(loans, score):
    assert ranking(replaced(loans(), t >= 0, score)) == []
    assert ranking(replaced(loans(), t >= 120, score)) == []


def test_a_drift_in_level_is_no_loss_of_ranking(loans):
    assert ranking(loans(log(3) * (t >= 120))) == []


@pytest.mark.parametrize("settings", [{}, {"quantile": 0.83}], ids=["point", "quantile"])
@pytest.mark.parametrize("forecast", [prediction.shuffle(1), pl.lit(104.0)], ids=["noise", "constant"])
def test_a_forecast_that_loses_its_skill_is_an_incident(demand, forecast, settings):
    rows = replaced(demand(prediction + 10 * noise), t >= 110, forecast)
    (finding,) = ranking(rows, "numeric", **settings)
    before = rows.filter(t < 90).select(pl.corr("prediction", "outcome")).item()
    assert (finding.slice.value, finding.started) == (None, day(110))
    assert (finding.observed, finding.expected) == pytest.approx((0, before), abs=0.03)


@pytest.mark.parametrize("level", [0, 1e9])
def test_a_constant_forecast_has_no_skill_at_any_level(demand, level):
    rows = demand(prediction + 10 * noise + level)
    assert ranking(rows.with_columns(prediction=prediction + level), "numeric") == []
    (finding,) = ranking(rows.with_columns(prediction=104.1 + level), "numeric")
    assert (finding.cause, finding.observed) == ("none", 0)


def test_one_row_a_day_cannot_be_ranked_and_says_so(loans):
    result = check_drift(history_of(loans(days=600, rows=1, centre=0)))
    assert (result.outcomes_extent.through, result.ranking_extent.through) == (day(599), None)
    assert "compares rows of one day" in describe_obstacle(result.ranking_extent, model_of())


def test_a_healthy_ranking_is_judged_to_the_last_mature_day(loans):
    history = history_of(loans(), as_of=day(159), horizon_days=10)
    assert check_drift(history).ranking_extent.through == day(149)


def blurred(rows, kept):
    """Scores of which only a share is signal. The Gini coefficient falls by about the rest."""
    score = kept * pl.col("score") + (1 - kept**2).sqrt() * noise
    return rows.with_columns(prediction=1 / (1 + (2.3 - score).exp()))


def fall(rows, first, last):
    now, then = auc(rows.filter(t.is_between(first, last))), auc(rows.filter(t < 90))
    return 1 - (2 * now - 1) / (2 * then - 1)


def test_a_fall_that_proves_under_a_quarter_closes_and_opens_again_when_it_deepens(loans):
    kept = pl.when(t < 100).then(1.0).when(t < 105).then(0.5).when(t < 170).then(0.82).otherwise(0.4)
    rows = blurred(loans(days=180, rows=2_000), kept)
    assert 0.15 < fall(rows, 105, 169) < 0.21
    first, second = ranking(rows)
    assert day(100) <= first.opened < day(105) < first.closed < day(150)
    assert (second.started, second.closed) == (day(170), None)
    assert second.opened < day(173)
    (then,) = ranking(rows.filter(pl.col("day") <= first.closed))
    assert then.closed == first.closed


def test_a_fall_that_stays_a_little_over_a_quarter_stays_open(loans):
    rows = blurred(loans(days=220, rows=1_000), pl.when(t < 100).then(1.0).otherwise(0.7))
    assert 0.26 < fall(rows, 100, 219) < 0.33
    (finding,) = ranking(rows)
    assert finding.closed is None
