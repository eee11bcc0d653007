from dataclasses import replace
from datetime import date, timedelta
from math import exp, log

import numpy as np
import polars as pl
import pytest
from histories import history_of

from calibrant.monitor.drift import check_drift
from calibrant.monitor.drift.findings import DriftFinding, Miscalibration, Quantity, WaitingFor
from calibrant.monitor.drift.group import find_episodes
from calibrant.monitor.drift.kinds import ProbabilitySignals
from calibrant.monitor.drift.scan import scan
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.signals import Measure, Share, Signal
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.slices import Slice

t, region = pl.col("t"), pl.col("region")
STRICT = {"false_alarms_per_year": 0.05}


def day(number):
    return date(2025, 1, 1) + timedelta(number)


def test_a_drift_carries_the_figures_of_its_rows(loans):
    rows = loans(log(0.4) * (t >= 120) * (region == "north"))
    (finding,) = check_drift(history_of(rows, segments=["region"], drift=STRICT)).findings
    quoted = rows.filter(pl.col("day").is_between(finding.first, finding.last), region="north")
    assert isinstance(finding, DriftFinding)
    assert (finding.signal, finding.slice, finding.direction) == ("level", Slice.of("region", "north"), -1)
    assert finding.observed == quoted["outcome"].sum()
    assert finding.expected == pytest.approx(quoted["prediction"].sum(), rel=0.05)
    assert exp(finding.size) == pytest.approx(0.4, rel=0.15)
    assert finding.z > finding.threshold > 3


def test_a_biased_forecast_carries_its_shortfall(demand):
    rows = demand(pl.col("prediction") + 10 * pl.col("noise") + 5)
    (finding,) = check_drift(history_of(rows, "numeric", drift=STRICT)).findings
    assert isinstance(finding, Miscalibration)
    assert (finding.quantity, finding.rows, finding.expected) == (Quantity.SHORTFALL, rows.height, 0)
    assert finding.observed == pytest.approx((rows["outcome"] - rows["prediction"]).sum())
    assert finding.size == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("days", "drift", "reason"),
    [
        (5, {}, WaitingFor.REFERENCE_DATA),
        (60, {}, WaitingFor.REFERENCE_OUTCOMES),
        (60, {"reference": (day(0), day(4))}, WaitingFor.LONGER_REFERENCE),
        (90, {}, WaitingFor.LATER_DATA),
    ],
)
def test_a_wait_has_its_reason(loans, days, drift, reason):
    wait = check_drift(history_of(loans(days=days, rows=50), drift=drift)).wait
    assert (wait.obstacle, wait.days) == (reason, days)


@pytest.mark.parametrize("skipped", [0, 30])
def test_a_thin_start_has_one_reference_which_needs_only_the_days(skipped):
    # At an eighth of a predicted event a day, 20 take 160 days.
    rows = pl.DataFrame({"day": map(day, range(400))}).with_columns(prediction=0.125, outcome=0)
    history, skip = history_of(rows), [*map(day, range(skipped))]
    period = day(0), day(159 + skipped)
    assert replace(history, summary=None).reference_without(skip).period == period
    assert check_drift(history, skip).reference == period


def test_a_new_signal_is_one_small_function(loans):
    def volume(watch):
        rows = watch.counts.rows
        series = Series.poisson(rows, np.broadcast_to(rows[: watch.reference].mean(axis=0), rows.shape))
        measure = Measure("rows", Quantity.EVENTS, "volume", "")
        is_exposed = np.ones(rows.shape[1], bool)
        return Signal(
            name="volume",
            measure=measure,
            share=Share(0.02, 0.02),
            own=series,
            tested=series,
            is_exposed=is_exposed,
        )

    history = history_of(loans().filter((t < 120) | (region != "west")), segments=["region"])
    counts, _ = ProbabilitySignals().counts(history, pl.lit(True), day(89))
    watch = Watch(counts, 90, history.model.drift)
    (episode,) = find_episodes(scan(watch, [volume(watch)]))
    assert (counts.slice_at(episode.check.slice).value, episode.started) == ("west", 120)


def test_the_figures_use_the_reference_that_the_alarm_grew():
    rows = pl.DataFrame({"day": map(day, range(400))}).with_columns(prediction=0.125, outcome=0)
    assert history_of(rows).reference == (day(0), day(159))


@pytest.mark.parametrize(("pace", "horizon", "due"), [(1, 90, 180), (1, 0, 90), (30, 365, 725)])
def test_the_date_of_the_first_verdict_is_known_from_the_start_and_kept(loans, pace, horizon, due):
    rows = loans(days=list(range(0, 800, pace))[:200], rows=1_000)

    def extent(night):
        history = history_of(rows.filter(t <= night), as_of=day(night), horizon_days=horizon)
        return check_drift(history).outcomes_extent

    assert {extent(night).due for night in (pace, due // 2, due - 1)} == {day(due)}
    assert extent(due).through == day(due - horizon)


def test_an_improvement_that_seems_to_end_and_comes_back_is_told_once(loans):
    t = pl.col("t")
    shift = pl.when((t < 100) | t.is_between(160, 175)).then(-1.5).otherwise(-0.2)
    (improvement,) = check_drift(history_of(loans(shift, days=240, rows=60))).improvements
    assert 95 <= (improvement.started - date(2025, 1, 1)).days <= 105
