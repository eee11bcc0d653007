import numpy as np
import polars as pl
import pytest
from histories import history_of, words
from scipy.stats import poisson

from calibrant.monitor.drift import check_drift

t, noise, forecast = pl.col("t"), pl.col("noise"), pl.col("prediction")
later = t >= 110
Z_83 = 0.954


def check(rows, **settings):
    drift = {"false_alarms_per_year": 0.05}
    return check_drift(history_of(rows, "numeric", segments=["region"], drift=drift, **settings))


def named(result):
    return [(incident.kind, incident.cause, incident.slice.value) for incident in result.findings]


@pytest.mark.parametrize(
    "outcome",
    [
        forecast + 10 * noise,
        forecast + noise**5,
        forecast + noise * (noise.abs() > 1),
        forecast * 10 * (noise > 1.2816),  # nine in ten are zero, and the mean is right
    ],
    ids=["normal", "heavy tails", "mostly exact", "mostly zero"],
)
def test_a_steady_fair_forecast_raises_nothing(demand, outcome):
    result = check(demand(outcome))
    assert (result.findings, result.wait) == ((), None)


def test_larger_forecasts_with_their_usual_errors_are_no_drift(demand):
    rows = demand(forecast).with_columns(prediction=forecast * (1 + 0.2 * later))
    assert named(check(rows.with_columns(outcome=forecast * (1 + 0.1 * noise)))) == []


def test_a_new_bias_is_one_incident_that_gives_the_bias(demand):
    rows = demand(forecast + 10 * noise + 8 * later)
    result = check(rows)
    assert named(result) == [("drift", "level", None)]
    bias = rows.filter(later).select((forecast - pl.col("outcome")).mean()).item()
    assert f"to −{-bias:.2f}, and RMSE" in words(result.findings[0])


def test_larger_errors_in_one_slice_are_named(demand):
    result = check(demand(forecast + 10 * noise * (1 + (later & (pl.col("region") == "east")))))
    (incident,) = result.findings
    assert words(incident).startswith("Errors have grown for region = east")


def test_a_changed_slope_is_named(demand):
    assert named(check(demand(forecast + 10 * noise - 0.15 * (forecast - 100) * later))) == [
        ("drift", "slope", None)
    ]


def test_whole_number_errors_show_a_drift(demand):
    rows = demand(forecast.round() + (0.6 * noise - 0.4 * later).round()).with_columns(forecast.round())
    assert [incident.slice.segment for incident in check(rows).findings] == [None]


def test_the_first_errors_of_a_perfect_forecast_are_a_drift(demand):
    assert [incident.kind for incident in check(demand(forecast + noise * later)).findings] == ["drift"]


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_a_slice_that_was_always_off_is_miscalibrated_in_any_unit(demand, unit):
    rows = demand(forecast + 10 * noise + 6 * (pl.col("region") == "west"))
    result = check(rows.with_columns(pl.col("prediction", "outcome") * unit))
    assert named(result) == [("miscalibration", "level", "west")]


def test_a_quantile_forecast_is_not_blamed_for_its_intended_bias(demand):
    rows = demand(forecast + 10 * (noise - Z_83))
    assert named(check(rows, quantile=0.83)) == []
    assert named(check(rows)) == [("miscalibration", "level", None)]


def test_a_quantile_forecast_with_the_wrong_coverage_is_miscalibrated(demand):
    rows = demand(forecast + 10 * noise)
    (incident,) = check(rows, quantile=0.83).findings
    above = (rows["outcome"] > rows["prediction"]).sum()
    assert f"{above:,} outcomes above the forecast where {0.17 * rows.height:,.0f} were" in words(incident)


def test_outcomes_that_equal_a_quantile_forecast_may_count_either_way(demand):
    # 7% lie above and 24% on it, so the forecast is the 83rd percentile.
    rows = demand(forecast.round() + noise.round() - 1).with_columns(forecast.round())
    assert named(check(rows, quantile=0.83)) == []


def test_lost_coverage_is_a_drift(demand):
    (incident,) = check(demand(forecast + 10 * (noise - Z_83) + 4 * later), quantile=0.83).findings
    assert words(incident).startswith("Coverage has fallen across all rows")


def test_a_greater_pinball_loss_at_the_same_coverage_is_a_drift(demand):
    (incident,) = check(demand(forecast + 10 * (noise - Z_83) * (1 + 0.5 * later)), quantile=0.83).findings
    assert words(incident).startswith("Pinball losses have grown across all rows")


def test_larger_claims_are_seen_though_most_outcomes_stay_zero(demand):
    claim = 10 * forecast * (noise > 1.2816) * (0.5 + (pl.int_range(pl.len()) % 11) / 10)
    assert named(check(demand(claim * (1 + 0.4 * later)))) == [("drift", "extreme errors", None)]


@pytest.mark.parametrize("seed", range(4))
def test_rare_claims_that_have_not_come_yet_are_no_bias(demand, seed):
    rows = demand(100 * forecast * (noise > 2.326), days=200, rows=4, seed=seed)
    assert named(check_drift(history_of(rows, "numeric"))) == []


def sales(demand, rate, quantile=None, change=1.0):
    """Poisson counts of items that are much alike, over most of a year with a weekly and a yearly season."""
    season = (1 + 0.5 * (t / 58).sin()) * (1 + 0.25 * (t * 2 * np.pi / 7).sin())
    rows = demand(0, days=300, rows=300).with_columns(prediction=rate * season * (forecast / 100) ** 0.3)
    mean, truth = rows.select(forecast, truth=forecast * pl.when(t >= 260).then(change).otherwise(1))
    return rows.with_columns(
        prediction=mean if quantile is None else poisson.ppf(quantile, mean),
        outcome=np.random.default_rng(2).poisson(truth).astype(float),
    )


@pytest.mark.parametrize(("rate", "quantile"), [(0.3, None), (2, None), (12, None), (4, 0.9)])
def test_right_forecasts_of_small_counts_raise_nothing_as_the_season_turns(demand, rate, quantile):
    result = check(sales(demand, rate, quantile), quantile=quantile)
    assert [each for each in named(result) if each[0] != "ranking"] == []
    assert result.improvements == ()


def test_a_rise_in_small_counts_is_found(demand):
    rows = sales(demand, 2, change=1.25)
    (drift,) = check(rows).findings
    assert 260 <= (drift.opened - rows["day"][0]).days < 267


def test_a_fall_in_small_counts_is_set_against_their_true_chances(demand):
    rows = sales(demand, 2, change=0.8)
    (drift,) = check(rows).findings
    assert 260 <= (drift.opened - rows["day"][0]).days < 267
    mean = rows.filter(pl.col("day").is_between(drift.first, drift.last))["prediction"].to_numpy()
    assert (drift.cause, drift.expected) == ("level", pytest.approx(poisson.sf(mean, mean).sum(), rel=0.03))


def test_whole_outcomes_that_vary_less_than_counts_still_show_larger_errors(demand):
    rows = demand(0).with_columns(prediction=forecast / 5)
    rows = rows.with_columns(outcome=(forecast + noise * (1 + 0.5 * later)).round())
    assert [cause for _, cause, _ in named(check(rows))] in (["error size"], ["extreme errors"])
