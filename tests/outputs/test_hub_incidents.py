"""Forecasts as a hub has them: quantiles of counts, for places of any size, at several leads."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from worlds import day

from calibrant.monitor.assessment import assess
from calibrant.monitor.checks import check_data
from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.incidents import read_incidents
from calibrant.monitor.joint import join_findings
from calibrant.monitor.slices import Slice
from calibrant.reports.wording import with_incidents

LEVELS = ["0.025", "0.25", "0.975"]
LEADS, PLACES, ISSUE = 4, 50, pl.col("issue")


def issued(issues, wait, outcomes, quantile):
    issue, lead, place = (
        each.ravel() for each in np.meshgrid(range(issues), range(1, LEADS + 1), range(PLACES))
    )
    levels = {level: quantile(float(level), issue, lead, place) for level in LEVELS}
    rows = pl.DataFrame(
        {"issue": issue, "h": lead, "place": place, "y": outcomes[issue + lead, place], **levels}
    )
    return rows.with_columns(
        made=day(0) + pl.duration(days=ISSUE * wait),
        day=day(0) + pl.duration(days=(ISSUE + pl.col("h")) * wait),
    )


def seasonal_counts(weeks, size):
    """The true quantiles of counts that are 150 times as large in winter."""
    random, week = np.random.default_rng(1), np.arange(weeks + LEADS)[:, None]
    mean = size * random.lognormal(0, 1.5, PLACES) * np.exp(2.5 * np.cos((week - 14) * 2 * np.pi / 52))
    chance = 10 / (10 + mean)
    outcomes = random.negative_binomial(10, chance)
    return issued(
        weeks, 7, outcomes, lambda level, issue, h, at: stats.nbinom.ppf(level, 10, chance[issue + h, at])
    )


def random_walks(issues, wait):
    walks = 100 + np.random.default_rng(0).normal(0, 1, (issues + LEADS, PLACES)).cumsum(axis=0)
    return issued(
        issues, wait, walks, lambda level, issue, h, at: stats.norm.ppf(level, walks[issue, at], h**0.5)
    )


def incidents(world, rows, value=None):
    source = {
        "value": value or {level: level for level in LEVELS},
        "id": ["place", "day"],
        "issued": "made",
        "lead": "h",
    }
    world.write("p.parquet", rows).configure(source, kind="numeric")
    return with_incidents(assess(world.fill((rows["made"].max() - day(0)).days))).incidents


@pytest.mark.parametrize("size", [0.5, 5])
def test_right_quantiles_that_tie_and_sink_to_zero_in_summer_raise_nothing(world, size):
    assert [each.message for each in incidents(world, seasonal_counts(100, size))] == []


def test_a_quantile_that_falls_to_zero_below_a_lower_one_is_a_fault(world):
    rows = random_walks(30, 7).with_columns(pl.col("0.25") * (pl.col("day") < day(7 * 28)))
    (incident,) = (each for each in incidents(world, rows) if each.kind == "data")
    assert (incident.cause, incident.outputs) == ("constant score", ("0.25",))


def test_an_issue_of_zeros_is_one_incident(world):
    (incident,) = incidents(world, random_walks(30, 7).with_columns(pl.col(LEVELS) * (ISSUE != 24)))
    assert (incident.cause, sorted(incident.outputs)) == ("constant score", LEVELS)


@pytest.mark.parametrize(
    ("wait", "is_wrong", "value"),
    [(7, ISSUE == 110, None), (1, ISSUE == 110, "0.25"), (1, ISSUE >= 110, None)],
)
def test_a_change_that_reaches_one_lead_after_another_is_one_incident(world, wait, is_wrong, value):
    rows = random_walks(120, wait).with_columns(pl.col(LEVELS) + is_wrong * 3 * pl.col("h") ** 0.5)
    rows = rows.with_columns(pl.col("0.25") + (value is not None) * 0.6745 * pl.col("h") ** 0.5)  # the median
    (incident,) = incidents(world, rows, value)
    assert (incident.kind, incident.started) == ("drift", day(111 * wait))
    assert "h = 2" in incident.message


def test_a_later_change_at_another_lead_is_another_incident(world):
    is_wrong = ((ISSUE >= 100) & (pl.col("h") == 1)) | ((ISSUE >= 125) & (pl.col("h") == 3))
    rows = random_walks(140, 1).with_columns(pl.col(LEVELS) + is_wrong * 3)
    assert [each.finding.slice.value for each in incidents(world, rows)] == ["1", "3"]


def test_only_a_lead_that_is_no_longer_issued_is_noted_as_ended(world):
    rows = random_walks(20, 7).remove(ISSUE > 14, h=2)
    incidents(world, rows)
    assert [str(part) for part, _ in check_data(world.fill(7 * 24)).notes.ended] == ["h = 2"]


def test_an_older_change_that_is_found_later_does_not_reopen_an_incident(world):
    incidents(world, random_walks(5, 7))
    alike = {"kind": IncidentKind.DRIFT, "cause": "level", "output": "0.25"}
    brief = Finding(slice=Slice.of("h", "1"), started=day(100), opened=day(100), closed=day(120), **alike)
    slow = Finding(started=day(10), opened=day(300), **alike)
    assert [each.closed for each in join_findings([brief, slow], world.history())] == [day(120), None]


def test_an_incident_keeps_its_id_and_says_which_leads_are_off_now(world, calibrant):
    """One bad issue, of a weekly model. Each lead recovers with its next batch."""
    rows = random_walks(66, 7).with_columns(
        p=pl.col("0.25") + (0.6745 + 3 * (ISSUE == 60)) * pl.col("h") ** 0.5
    )
    source = {"value": "p", "id": ["place", "day"], "issued": "made", "lead": "h"}
    world.write("p.parquet", rows).configure(source, kind="numeric")
    seen = []
    for week, place in (61, "h = 1"), (63, "h = 3"), (65, "all rows"):
        page = world.night(7 * week).report.read_text()
        (incident,) = read_incidents(world.store)
        seen.append(incident)
        assert f"{incident.id} in {place}," in calibrant("incidents", "--config", world.config).out
        assert incident.closed or f"The model has drifted for {place}, since" in page
    assert len({each.id for each in seen}) == 1
    assert "It is over for h = 1 and h = 2." in seen[1].message
    assert seen[2].message.startswith("Every lead was affected.")
    assert (seen[2].closed, seen[2].closed_because) == (day(7 * 65), "recovered")


def test_every_lead_stands_for_all_rows_and_some_leads_do_not(world):
    incidents(world, random_walks(5, 7))
    alike = {"kind": IncidentKind.DRIFT, "cause": "level", "output": "0.25"}
    found = [Finding(slice=Slice.of("h", str(h)), opened=day(7 * h), **alike) for h in range(1, LEADS + 1)]
    (some,), (every,) = (join_findings(each, world.history()) for each in (found[:-1], found))
    assert (str(some.now_in), str(every.now_in), str(every.slice)) == ("h = 1", "all rows", "h = 1")


def test_a_report_on_leads_names_target_dates_and_does_not_say_to_keep_what_is_off(world):
    rows = random_walks(40, 7).with_columns(pl.col("0.25") + 2 * (pl.col("h") == 1) - 2 * (pl.col("h") == 2))
    world.write("p.parquet", rows).configure(
        {"value": "0.25", "id": ["place", "day"], "issued": "made", "lead": "h"},
        kind="numeric",
        quantile=0.25,
    )
    page = world.night(7 * 39).report.read_text()
    assert "Predictions for targets dated" in page
    assert "Have the predictions corrected" in page
    assert not re.search("redictions? made|outcome, made|scoring dates|Keep (it|the forecast) as", page)
