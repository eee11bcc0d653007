from dataclasses import replace
from datetime import date, timedelta
from math import exp, log
from operator import attrgetter

import numpy as np
import polars as pl
import pytest
from histories import history_of, model_of, words

from calibrant.monitor.assessment import assess
from calibrant.monitor.drift import check_drift
from calibrant.reports.wording.drift import describe_obstacle

t, region, channel = pl.col("t"), pl.col("region"), pl.col("channel")
SEGMENTS = ["region", "channel"]
STRICT = {"false_alarms_per_year": 0.05}


def day(number):
    return date(2025, 1, 1) + timedelta(number)


def check(rows, skip=(), drift=STRICT, **settings):
    return check_drift(history_of(rows, segments=SEGMENTS, drift=drift, **settings), skip)


def named(result):
    return [(incident.kind, incident.cause, incident.slice.value) for incident in result.findings]


def test_a_steady_model_raises_nothing(loans):
    result = check(loans())
    assert (result.findings, result.wait) == ((), None)
    assert set(result.slices["status"]) == {"steady"}


def test_a_drift_in_all_rows_is_one_incident_with_its_start_and_its_counts(loans):
    rows = loans(log(2) * (t >= 120))
    result = check(rows, event_name="defaults")
    (incident,) = result.findings
    assert (incident.kind, incident.cause, incident.slice.segment, incident.closed) == (
        "drift",
        "level",
        None,
        None,
    )
    assert incident.started == day(120)
    assert incident.opened <= day(121)
    assert f"{rows.filter(t >= 120)['outcome'].sum():,} defaults where" in words(
        incident, event_name="defaults"
    )
    assert "over the 40 days from 2025-05-01. The odds are about 2.0 times" in words(incident)


@pytest.mark.parametrize("odds", [2.5, 0.3])
def test_a_drift_in_one_slice_names_it_and_not_the_siblings_that_mirror_it(loans, odds):
    result = check(loans(log(odds) * (t >= 110) * (region == "north")))
    assert named(result) == [("drift", "level", "north")]
    assert result.slices.row(0, named=True)["status"] == "drifting"
    (finding,) = result.findings
    assert exp(finding.size) == pytest.approx(odds, rel=0.25)
    assert finding.against_rest


def test_a_flatter_slope_is_found_though_the_rate_stands(loans):
    assert named(check(loans((0.09 - 0.15 * pl.col("score")) * (t >= 110), rows=3_000))) == [
        ("drift", "slope", None)
    ]


def test_a_slope_that_takes_the_ranking_with_it_leaves_one_incident_open(loans):
    rows = loans((0.27 - 0.5 * pl.col("score")) * (t >= 110))
    assessment = assess(history_of(rows))
    assert [each.kind for each in assessment.findings if not each.closed] == ["ranking"]
    assert {each.closed_because for each in assessment.findings if each.closed} <= {"superseded"}
    assert [line.claim for line in assessment.lines if line.state == "failing"] == ["outcomes", "ranking"]


def test_a_flat_slope_that_outlasts_the_loss_of_ranking_is_open(loans):
    rows = loans((0.27 - 0.5 * pl.col("score")) * t.is_between(100, 129))
    odds = (pl.col("prediction") / (1 - pl.col("prediction"))) ** 2 * 6
    rows = rows.with_columns(prediction=pl.when(t >= 130).then(odds / (1 + odds)).otherwise("prediction"))
    findings = check(rows).findings
    assert [each.closed is None for each in findings if each.kind == "ranking"] == [False]
    assert "slope" in [each.cause for each in findings if not each.closed]


def test_a_slice_inside_another_is_one_cause(loans):
    nested = pl.when(region == "east").then(pl.lit("phone")).otherwise(channel)
    result = check(loans(log(3) * (t >= 110) * (region == "east"), channel=nested))
    assert named(result) == [("drift", "level", "east")]
    assert "It also shows for channel = phone" in words(result.findings[0])


@pytest.mark.parametrize(
    ("second", "value"), [(region == "west", "west"), (channel == "phone", "phone"), (pl.lit(True), None)]
)
def test_a_second_unrelated_drift_gets_its_own_incident(loans, second, value):
    result = check(loans(log(3) * (t >= 100) * (region == "east") + log(2.5) * (t >= 135) * second, days=180))
    assert named(result) == [("drift", "level", "east"), ("drift", "level", value)]
    assert abs(result.findings[1].started - day(135)).days <= 4


def test_many_slices_that_drift_together_do_not_flood(loans):
    shops = (pl.int_range(pl.len()) % 30).cast(pl.String)
    result = check(loans(log(4) * (t >= 110) * (region.cast(pl.Int32) < 10), rows=1_500, region=shops))
    assert 1 <= len(result.findings) <= 3


def test_a_drift_that_ends_closes_and_one_that_returns_is_new(loans):
    result = check(loans(log(2) * (t.is_between(100, 119) | (t >= 150))))
    first, second = result.findings
    assert day(120) <= first.closed <= day(134)
    assert "over the 20 days" in words(first)
    assert (second.started, second.closed) == (day(150), None)


@pytest.mark.parametrize("seed", [1, 5])
def test_a_drift_that_only_shrinks_stays_open(loans, seed):
    (incident,) = check(loans(log(4) * (t >= 100) - log(2.7) * (t >= 115), rows=2_000, seed=seed)).findings
    assert incident.closed is None


def test_a_change_within_the_tolerance_is_left_alone(loans):
    rows = loans(log(1.4) * (t >= 110))
    assert named(check(rows)) == [("drift", "level", None)]
    assert named(check(rows, drift={"tolerance": 2.0})) == []


def test_incomplete_days_do_not_feed_the_alarm(loans):
    rows = loans(-9 * t.is_between(120, 124))
    assert named(check(rows)) == [("drift", "level", None)]
    assert named(check(rows, skip=[day(n) for n in range(120, 125)])) == []


def test_each_night_extends_the_one_before(loans):
    rows = loans(
        log(2) * (region == "west")
        + log(2.2) * t.is_between(100, 125) * (channel == "phone")
        + log(1.5) * (t >= 140)
        + log(3) * (region == "new"),
        region=pl.when((t > 105) & (pl.col("noise") > 1.5)).then(pl.lit("new")).otherwise(region),
    )
    identity = attrgetter("kind", "cause", "slice", "started", "opened")
    whole = history_of(rows, segments=SEGMENTS)
    final = check_drift(whole).findings
    assert len(final) >= 4
    for last in map(day, [0, 20, *range(88, 160, 3)]):
        known = pl.col("day") <= last
        then = replace(whole, as_of=last, days=whole.days.filter(known), summary=whole.summary.filter(known))
        assert [(*identity(each), each.closed) for each in check_drift(then).findings] == [
            (*identity(i), i.closed if i.closed and i.closed <= last else None)
            for i in final
            if i.opened <= last
        ]


def test_a_model_that_was_always_off_is_miscalibrated_once_and_has_not_drifted(loans):
    rows = loans(log(1.6))
    result = check(rows)
    assert named(result) == [("miscalibration", "level", None)]
    counts = f"{rows['outcome'].sum():,} events where {rows['prediction'].sum():,.0f} were predicted"
    assert counts in words(result.findings[0])
    assert "too low" in words(result.findings[0])


def test_a_model_that_was_always_too_sure_is_miscalibrated(loans):
    assert named(check(loans(0.27 - 0.5 * pl.col("score")))) == [("miscalibration", "slope", None)]


def test_slices_that_cancel_in_the_total_are_both_named(loans):
    result = check(loans(0.5 * (region == "east") - 0.5 * (region == "south")))
    assert sorted(named(result)) == [
        ("miscalibration", "level", "east"),
        ("miscalibration", "level", "south"),
    ]


def test_a_miscalibration_closes_once_it_is_mended(loans):
    result = check(loans(log(2) * (t < 100)))
    assert named(result) == [("miscalibration", "level", None)]
    assert [(each.slice.value, each.started) for each in result.improvements] == [(None, day(100))]
    assert day(100) < result.findings[0].closed < day(140)


def test_a_slice_of_nothing_but_events_is_named_on_its_first_day(loans):
    result = check(loans(30 * (region == "west"), days=3, centre=-3.4))
    assert named(result) == [("miscalibration", "level", "west")]
    assert result.findings[0].opened == day(0)
    assert result.wait


def test_a_slice_of_nothing_but_events_never_counts_as_drifting(loans):
    assert named(check(loans(30 * (region == "west")))) == [("miscalibration", "level", "west")]


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        (0.0, []),
        (log(2.5), [("miscalibration", "level", "new")]),
        (log(3) * (t >= 160), [("drift", "level", "new")]),
    ],
)
def test_a_value_first_seen_later_is_judged_on_its_predictions_and_then_on_its_own_past(
    loans, shift, expected
):
    arrives = pl.when((t >= 110) & (pl.col("noise") > 0.8)).then(pl.lit("new")).otherwise(region)
    assert named(check(loans(shift * (region == "new"), days=190, region=arrives))) == expected


def test_a_drift_is_seen_when_every_row_moves_to_a_new_value(loans):
    version = pl.when(t >= 110).then(pl.lit("v2")).otherwise(pl.lit("v1"))
    assert named(check(loans(log(2) * (t >= 110), region=version))) == [("drift", "level", None)]


def test_a_slice_that_was_off_and_grows_is_no_drift(loans):
    grows = pl.when((t >= 110) & (pl.col("noise") > 0)).then(pl.lit("west")).otherwise(region)
    assert named(check(loans(log(2) * (region == "west"), region=grows))) == [
        ("miscalibration", "level", "west")
    ]


def test_a_weekly_rhythm_neither_alarms_nor_hides_a_drift(loans):
    rhythm = 0.8 * ((t % 7 < 2) - 1 / 3)
    assert named(check(loans(rhythm))) == []
    (incident,) = check(loans(rhythm + log(1.5) * (t >= 120))).findings
    assert day(120) <= incident.opened <= day(126)


def test_monthly_batches_are_counted_as_batches(loans):
    result = check(loans(log(1.6) * (t >= 450), days=list(range(0, 540, 30)), rows=4_000))
    assert result.reference == (day(0), day(330))
    assert [(incident.kind, incident.started) for incident in result.findings] == [("drift", day(450))]
    assert result.findings[0].opened in (day(450), day(480))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_few_rows_a_day_lengthen_the_reference_and_still_show_a_large_drift(loans, seed):
    rows = loans(log(8) * (t >= 500), days=800, rows=2, centre=-4, seed=seed)
    result = check(rows)
    reference = rows.filter(pl.col("day") <= result.reference[1])
    assert result.reference[1] > day(89)
    assert max(reference["prediction"].sum(), reference["outcome"].sum()) == pytest.approx(20, abs=0.5)
    assert [incident.slice.segment for incident in result.findings] == [None]
    assert result.findings[0].opened >= day(500)


def test_a_gap_between_seasons_is_no_drift(loans):
    assert named(check(loans(days=[n for n in range(900) if n % 365 < 60], rows=200))) == []


def test_a_new_reference_leaves_the_old_days_behind(loans):
    rows = loans(log(1.6) * (t < 100), days=200)
    assert named(check(rows, drift=STRICT | {"reference": (day(100), day(159))})) == []


@pytest.mark.parametrize(
    ("days", "settings", "reason"),
    [
        (1, {}, "Days so far: 1"),
        (60, {}, "runs from 2025-01-01 to 2025-03-31"),
        (90, {}, "have matured since the reference period"),
        (20, {"horizon_days": 30, "as_of": day(20)}, "Days so far: 0"),
        (60, {"drift": {"reference": (day(0), day(4))}}, "Set `drift.reference` to a longer period"),
        (60, {"drift": {"reference": (day(-50), day(-10))}}, "Set `drift.reference` to a longer period"),
        (60, {"drift": {"reference": (day(100), day(150))}}, "runs from 2025-04-11"),
    ],
)
@pytest.mark.parametrize("kind", ["probability", "numeric"])
def test_until_drift_can_be_judged_the_reason_is_given(loans, kind, days, settings, reason):
    result = check(loans(days=days, rows=1 if days == 1 else 50), kind=kind, **settings)
    assert reason in describe_obstacle(result.outcomes_extent, model_of(kind))
    assert result.findings == ()


def test_a_reference_without_events_is_named_and_their_return_is_no_incident(loans):
    result = check(loans(-30 * (t < 120)))
    assert named(result) == [("miscalibration", "level", None)]
    assert result.findings[0].closed


@pytest.mark.parametrize("prediction", [0.0, 1.0, 0.5])
def test_constant_predictions_at_the_limits_are_judged_without_error(loans, prediction):
    result = check(loans(days=110, rows=100).with_columns(prediction=prediction))
    assert named(result) == [("miscalibration", "level", None), ("ranking", "none", None)]


def test_among_two_thousand_slices_the_one_that_drifts_is_named(loans):
    many = pl.when(pl.col("noise") > 2).then(0).otherwise(pl.int_range(pl.len()) % 1_999).cast(pl.String)
    result = check(
        loans(log(4) * (t >= 40) * (region == "0"), days=60, rows=3_000, region=many),
        drift=STRICT | {"reference": (day(0), day(29))},
    )
    assert named(result) == [("drift", "level", "0")]
    assert result.slices.filter(pl.col("status") == "too little data").height > 1_000
    assert np.isfinite(result.slices["evidence"].drop_nulls().to_numpy()).all()


def test_of_many_slices_that_were_always_off_a_few_get_incidents_and_all_are_marked(loans):
    shops = (pl.int_range(pl.len()) % 10).cast(pl.String)
    result = check(loans(0.8 - 1.6 * (region.cast(pl.Int32) % 2), rows=1_500, region=shops))
    incidents = [incident for incident in result.findings if incident.slice.segment]
    assert len(incidents) <= 5
    assert "They are also off for region" in words(incidents[0])
    assert set(result.slices.filter(segment="region")["status"]) == {"miscalibrated"}


@pytest.mark.parametrize(("where", "value"), [(pl.lit(True), None), (region == "west", "west")])
@pytest.mark.parametrize("shift", [5.0, 30.0])
def test_a_gross_break_in_a_rare_event_model_is_one_incident_at_once(loans, where, value, shift):
    (incident,) = check(loans(shift * (t >= 100) * where, days=130, centre=-5)).findings
    assert (incident.slice.value, incident.closed) == (value, None)
    assert day(100) <= incident.opened <= day(101)


def test_many_slices_that_drift_in_opposite_ways_do_not_flood(loans):
    shops = (pl.int_range(pl.len()) % 20).cast(pl.String)
    shift = (t >= 110) * (0.8 - 1.6 * (region.cast(pl.Int32) % 2))
    assert 1 <= len(check(loans(shift, rows=2_000, region=shops)).findings) <= 4
