"""An incident needs harm, and its words describe today."""

import re
from datetime import date, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from histories import history_of, words

from calibrant.monitor.drift import check_drift
from calibrant.monitor.drift.findings import DriftFinding, Miscalibration

t, region, noise, forecast = map(pl.col, ("t", "region", "noise", "prediction"))
STRICT = {"false_alarms_per_year": 0.05}


def day(number):
    return date(2025, 1, 1) + timedelta(number)


def check(rows, kind="probability", drift=STRICT):
    return check_drift(history_of(rows, kind, segments=["region"], drift=drift))


def named(findings):
    return [(each.kind, each.slice.value, each.closed is None) for each in findings]


@pytest.mark.parametrize("odds", [1.4, 2, 0.5])
def test_a_miscalibration_that_was_mended_opens_again_when_it_returns(loans, odds):
    first, second = check(loans(log(odds) * ~t.is_between(100, 179), days=230), drift={}).findings
    assert day(100) < first.closed < day(180) <= second.opened < day(210)
    assert (second.kind, second.closed) == ("miscalibration", None)
    assert abs(second.started - day(180)).days <= 4
    assert words(first).startswith("Predictions were too")
    assert "from the start" not in words(second)


@pytest.mark.parametrize("later", [0, 0.5])
def test_a_slice_that_has_recovered_is_not_blamed_again_for_the_days_that_all_rows_remember(loans, later):
    shift = 1.2 * (t.is_between(100, 140) & (region == "north")) + later * (t >= 170)
    found = [each for each in check(loans(shift, days=200), drift={}).findings if each.kind != "ranking"]
    assert named(found) == [("drift", "north", False), *[("drift", None, True)] * bool(later)]


@pytest.mark.parametrize("lasting", [0, -0.5])
def test_a_slice_that_shared_its_rows_is_named_after_a_recovery_only_if_it_is_still_off(loans, lasting):
    passing = -1.5 * (t.is_between(110, 139) & (region == "north"))
    shift = passing + lasting * (t >= 110) * (pl.col("channel") == "web")
    channel = pl.when(noise > 0, region == "north").then(pl.lit("web")).otherwise("channel")
    rows = loans(shift, days=220, centre=-1.5, channel=channel)
    found = check_drift(history_of(rows, "probability", segments=["region", "channel"])).findings
    late = [each.slice.value for each in found if (each.closed or date.max) > day(165)]
    assert "web" in late if lasting else not late


@pytest.mark.parametrize("odds", [4, 20])
def test_a_thin_start_does_not_blind_the_alarm_for_good(loans, odds):
    rows = loans(log(odds) * (t >= 7 * 430), days=list(range(0, 7 * 470, 7)), rows=30)
    result = check(rows.filter((t >= 7 * 13) | (pl.int_range(pl.len()).over("t") < 4)), drift={})
    assert named(result.findings)[-1] == ("drift", None, True)
    assert result.outcomes_extent.through == day(7 * 469)


@pytest.mark.parametrize("pace", [1, 30])
def test_a_new_product_that_is_under_priced_is_named_and_ranked_first_though_the_total_is_right(loans, pace):
    start, steps = (100, 130) if pace == 1 else (14, 22)
    is_later = t >= start * pace
    rows = loans(
        is_later * pl.when(region == "new").then(0.4).otherwise(-0.16),
        days=list(range(0, steps * pace, pace)),
        rows=1_000 if pace == 1 else 4_000,
        region=pl.when(is_later & (noise > 0.67)).then(pl.lit("new")).otherwise(region),
    )
    result = check(rows, drift={})
    assert ("miscalibration", "new", True) in named(result.findings)
    assert None not in [finding.slice.value for finding in result.findings]
    assert result.slices["value"][0] == "new"


def test_a_slice_that_is_far_off_on_few_rows_is_ranked_under_one_that_is_surely_off(loans):
    rare = pl.when(pl.int_range(pl.len()) % 20_000 == 19_999).then(pl.lit("rare")).otherwise(region)
    result = check(loans(0.4 * (region == "east") + 1.5 * (region == "rare"), region=rare))
    assert result.slices["value"][0] == "east"


def test_a_forecast_that_gets_better_is_a_line_and_no_incident(demand):
    result = check(demand(forecast + noise * pl.when(t >= 100).then(6).otherwise(10)), "numeric")
    assert result.findings == ()
    assert words(result.improvements[0]).startswith("Errors have shrunk across all rows")


def test_a_slice_that_stays_as_it_was_while_the_others_improve_is_left_alone(demand):
    is_better = (t >= 100) & (region != "east")
    result = check(demand(forecast + noise * pl.when(is_better).then(6).otherwise(10)), "numeric")
    assert result.findings == ()
    assert "east" not in [each.slice.value for each in result.improvements]


def test_a_release_that_mends_the_bias_does_not_hide_its_larger_errors(demand):
    result = check(demand(forecast + pl.when(t >= 100).then(15 * noise).otherwise(10 * noise + 6)), "numeric")
    assert any(words(each).startswith("Errors have grown") and not each.closed for each in result.findings)


def test_a_drift_is_over_once_the_model_is_right_though_its_reference_was_not(loans):
    result = check(loans(pl.when(t < 100).then(-0.3).when(t < 130).then(0.7).otherwise(0), days=200))
    assert named(result.findings) == [("miscalibration", None, False), ("drift", None, False)]
    assert [each.closed_because for each in result.findings] == ["superseded", None]


def test_an_error_that_changes_sign_supersedes_its_incident(loans):
    fall, rise = check(loans(pl.when(t >= 130).then(0.4).when(t >= 100).then(-0.7).otherwise(0))).findings
    assert (fall.direction, fall.closed_because, rise.direction, rise.closed) == (-1, "superseded", 1, None)
    assert words(fall).startswith("Events fell")
    assert fall.closed <= rise.opened <= day(140)


def test_the_incident_of_a_slice_that_is_gone_is_retired(loans):
    rows = loans(log(3) * (region == "west"), days=500, rows=200).filter((t < 120) | (region != "west"))
    assert [(each.slice.value, each.closed_because) for each in check(rows).findings] == [("west", "retired")]


@pytest.mark.parametrize(("events", "said"), [(0, ": 0 events where"), (1, ": events numbered 1 where")])
def test_next_to_no_events_are_put_in_plain_words(loans, events, said):
    rows = loans(-30 * (t >= 120), days=130)
    rows[-1, "outcome"] = events
    (finding,) = check(rows).findings
    assert said in words(finding)
    assert "odds" not in words(finding)


@pytest.mark.parametrize("seed", range(8))
def test_no_sentence_disagrees_with_the_rows(loans, seed):
    random = np.random.default_rng(seed)
    places = [pl.lit(True), region == "north", region == "south", region == "east"]
    changes = (
        random.normal(0, 0.6) * (t >= start) * places[random.integers(4)]
        for start in (0, *random.integers(95, 170, 3))
    )
    rows = loans(sum(changes), days=200, seed=seed)
    findings = [each for each in check(rows).findings if isinstance(each, DriftFinding | Miscalibration)]
    assert findings
    for finding in (each for each in findings if each.cause == "level"):
        quoted = rows.filter(
            pl.col("day").is_between(finding.first, finding.last),
            region == finding.slice.value if finding.slice.value else True,
        )
        seen, predicted, text = quoted["outcome"].sum(), quoted["prediction"].sum(), words(finding)
        assert f"{seen:,} events where" in text
        assert str(finding.first) in text
        assert bool(re.search("risen|rose|too low", text)) == (seen > predicted) == (seen > finding.expected)
        assert bool(re.search("have (been|risen|fallen)", text)) == (finding.closed is None)
