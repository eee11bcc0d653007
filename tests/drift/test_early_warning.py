from datetime import date, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from histories import history_of, model_of, words

from calibrant.monitor.drift import check_drift
from calibrant.reports.wording.drift import describe_young_days

HORIZON = 40
t, age, outcome = pl.col("t"), pl.col("age"), pl.col("outcome")
EVENTS_ONLY = {"time": "dated", "missing": "negative"}


def day(number):
    return date(2025, 1, 1) + timedelta(number)


@pytest.fixture
def dated(loans):
    """Events are equally likely at every age within the horizon."""

    def build(shift=0.0):
        rows = loans(shift, days=230)
        return rows.with_columns(age=np.random.default_rng(5).integers(0, HORIZON, rows.height))

    return build


def night(rows, number, feed_stops=10_000, outcomes=EVENTS_ONLY):
    """The check as it would have been on that night."""
    has_come = t + age <= min(number, feed_stops)
    if outcomes is EVENTS_ONLY:
        seen = outcome * has_come
    else:
        seen = pl.when(pl.when(outcome == 1).then(has_come).otherwise(t + HORIZON <= number)).then(outcome)
    rows = rows.filter(t <= number).with_columns(outcome=seen)
    settings = {"horizon_days": HORIZON, "outcomes": outcomes, "drift": {"false_alarms_per_year": 0.2}}
    matured_short = map(day, range(feed_stops - HORIZON + 1, number - HORIZON + 1))
    return check_drift(history_of(rows, as_of=day(number), segments=["region"], **settings), [*matured_short])


@pytest.mark.parametrize("outcomes", [EVENTS_ONLY, {"time": "dated", "value": "outcome"}])
def test_young_days_are_set_against_the_events_due_by_their_age(dated, outcomes):
    rows = dated()
    result = night(rows, 200, outcomes=outcomes)
    young = result.young.filter(pl.col("segment").is_null())
    due = rows.filter(t.is_between(161, 200)).select(
        expected=(pl.col("prediction") * (201 - t) / HORIZON).sum(), seen=(outcome * (t + age <= 200)).sum()
    )
    assert result.findings == ()
    assert young["day"].to_list() == [day(n) for n in range(161, 201)]
    assert young["observed"].sum() == due["seen"].item()
    assert young["expected"].sum() == pytest.approx(due["expected"].item(), rel=0.05)
    assert describe_young_days(result.provisional, model_of()).startswith(
        f"Provisional: {due['seen'].item():,} events where"
    )


def test_a_warning_comes_long_before_the_drift_that_takes_it_over(dated):
    rows = dated(log(2) * (t >= 150))
    (warning,) = night(rows, 175).findings
    assert (warning.kind, warning.slice.segment, warning.closed) == ("early_warning", None, None)
    assert day(150) < warning.opened <= day(168)
    assert "provisional" in words(warning)

    drift, closed = night(rows, 229).findings
    assert (drift.kind, drift.started, drift.closed) == ("drift", day(150), None)
    assert (closed.opened, closed.started) == (warning.opened, warning.started)
    assert (closed.closed, closed.closed_because) == (drift.opened + timedelta(HORIZON), "superseded")


def test_a_warning_names_its_slice(dated):
    result = night(dated(log(4) * (t >= 150) * (pl.col("region") == "west")), 185)
    assert [(incident.kind, incident.slice.value) for incident in result.findings] == [
        ("early_warning", "west")
    ]


def test_a_stalled_feed_is_not_good_news(dated):
    result = night(dated(), 170, feed_stops=158)
    assert result.findings == ()
    assert "not good news" in describe_young_days(result.provisional, model_of())


def test_a_stalled_feed_does_not_close_a_warning(dated):
    (warning,) = night(dated(log(2) * (t >= 150)), 188, feed_stops=168).findings
    assert (warning.kind, warning.closed) == ("early_warning", None)


def test_without_dated_outcomes_the_setting_is_named(dated):
    result = check_drift(history_of(dated().drop("age"), as_of=day(229), horizon_days=HORIZON))
    assert "`outcomes.time`" in describe_young_days(result.provisional, model_of())
    assert result.young.is_empty()


@pytest.mark.parametrize("horizon", [897, 1_900])
def test_events_that_come_years_after_their_prediction_are_counted(loans, horizon):
    last = horizon + 600
    rows = loans(days=list(range(0, last, 30)), rows=300)
    rows = rows.with_columns(age=np.random.default_rng(5).integers(0, horizon, rows.height))
    rows = rows.with_columns(outcome=outcome * (t + age <= last))
    result = check_drift(history_of(rows, as_of=day(last), horizon_days=horizon, outcomes=EVENTS_ONLY))
    so_far = rows.filter(t > last - horizon)["outcome"].sum()
    assert result.young["observed"].sum() == so_far
    assert f"{so_far:,} events where" in describe_young_days(result.provisional, model_of())


def test_a_new_value_is_expected_to_bring_its_events_as_fast_as_the_rest(dated):
    is_new = (t >= 150) & (pl.col("noise") > 0.5)
    rows = dated().with_columns(region=pl.when(is_new).then(pl.lit("new")).otherwise("region"))
    result = night(rows, 185)
    due = rows.filter(is_new, t <= 185).select((pl.col("prediction") * (186 - t) / HORIZON).sum()).item()
    assert result.findings == ()
    assert result.young.filter(value="new")["expected"].sum() == pytest.approx(due, rel=0.1)


def test_a_warning_in_a_slice_inside_another_is_one_cause(dated):
    is_west = pl.col("region") == "west"
    rows = dated(log(4) * (t >= 150) * is_west).filter(t <= 185)
    rows = rows.with_columns(
        outcome=outcome * (t + age <= 185),
        channel=pl.when(is_west).then(pl.lit("phone")).otherwise("channel"),
    )
    settings = {"horizon_days": HORIZON, "outcomes": EVENTS_ONLY, "segments": ["region", "channel"]}
    result = check_drift(history_of(rows, as_of=day(185), **settings))
    assert [(incident.kind, incident.slice.value) for incident in result.findings] == [
        ("early_warning", "west")
    ]
