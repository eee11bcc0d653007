"""Each broken feed raises its own incident, and each ordinary rhythm raises none."""

import numpy as np
import polars as pl
import pytest
from worlds import day, events_of, scored

from calibrant.monitor.checks import check_data
from calibrant.reports.wording.data import describe, remarks

ROWS = scored(days=120, rows_a_day=300, rate=-2.5)
OFFSET = pl.col("id") // 300
DELAYS = np.minimum(np.random.default_rng(1).exponential(5, ROWS.height), 20).astype(int)
EVENTS = events_of(ROWS, DELAYS)


def check(world, rows, as_of=119, events=None, **settings):
    world.write("p.parquet", rows)
    if events is not None:
        outcomes = {"time": "seen", "missing": "negative", "horizon_days": 20} | settings
        world.write("o.parquet", events).join(**outcomes)
    else:
        world.configure(**settings)
    return check_data(world.fill(as_of))


def open_causes(found):
    return [finding.cause for finding in found.findings if not finding.closed]


@pytest.mark.parametrize(
    ("keep", "as_of"),
    [
        (pl.lit(True), 120),
        (pl.col("day").dt.weekday() <= 5, 118),
        ((pl.col("day").dt.weekday() <= 5) & ~OFFSET.is_in([88, 91]), 91),
        ((pl.col("day").dt.weekday() <= 5) | (pl.col("id") % 20 == 0), 118),
        (pl.col("day").dt.day() == 1, 120),
        (pl.col("id") % 997 < 2, 119),
    ],
    ids=["a day late", "weekdays", "a long weekend", "quiet weekends", "monthly", "a few rows"],
)
def test_an_ordinary_rhythm_raises_nothing(world, keep, as_of):
    found = check(world, ROWS.filter(keep), as_of, EVENTS)
    assert (found.findings, found.incomplete_days) == ((), frozenset())


@pytest.mark.parametrize(
    ("keep", "as_of"), [(pl.lit(True), 121), (pl.col("day").dt.day() == 1, 135)], ids=["daily", "monthly"]
)
def test_predictions_that_stop_are_an_incident(world, keep, as_of):
    assert open_causes(check(world, ROWS.filter(keep), as_of)) == ["predictions stopped"]


def test_the_season_that_was_silent_last_year_is_no_incident(world):
    summers = scored(days=610, rows_a_day=5).filter(pl.col("day").dt.month().is_in([6, 7, 8]))
    assert open_causes(check(world, summers, 700)) == []
    assert "last year" in world.night(700).verdict.headline
    assert open_causes(check(world, summers, 930)) == ["predictions stopped"]


@pytest.mark.parametrize(("outages", "causes"), [([565], ["predictions stopped"]), ([200, 565], [])])
def test_one_outage_is_no_season_but_two_a_year_apart_are(world, outages, causes):
    rows = scored(days=930, rows_a_day=5).filter(
        ~pl.col("day").is_between(day(start), day(start + 60)) for start in outages
    )
    assert open_causes(check(world, rows, 945)) == causes


def test_a_collapsed_day_is_an_incident_that_closes_and_never_feeds_the_alarm(world):
    rows = ROWS.filter((OFFSET != 100) | (pl.col("id") % 10 == 0))
    assert open_causes(check(world, rows, 100)) == ["predictions collapsed"]
    found = check(world, rows)
    assert [(incident.opened, incident.closed) for incident in found.findings] == [(day(100), day(103))]
    assert found.incomplete_days == {day(100)}


def test_a_feed_that_stays_collapsed_does_not_become_usual(world):
    found = check(world, ROWS.filter((OFFSET < 60) | (pl.col("id") % 30 == 0)))
    assert [(i.cause, i.opened, i.closed) for i in found.findings] == [
        ("predictions collapsed", day(60), None)
    ]


def test_a_holiday_may_be_as_quiet_as_a_weekend_but_a_week_may_not(world):
    weekday, trickle = pl.col("day").dt.weekday() <= 5, pl.col("id") % 10 == 0
    assert check(world, ROWS.filter((weekday & (OFFSET != 112)) | trickle), 112).findings == ()
    world.write("p.parquet", ROWS.filter((weekday & (OFFSET < 112)) | trickle))
    assert open_causes(check_data(world.fill(116))) == ["predictions collapsed"]


def test_a_hole_and_a_slice_that_ended_are_mentioned(world):
    rows = ROWS.filter(~OFFSET.is_between(80, 89), (pl.col("region") != "north") | (OFFSET < 100))
    assert tuple(remarks(check(world, rows, segments=["region"]).notes, world.history().model)) == (
        "There are no predictions between 2024-03-20 and 2024-03-31.",
        "There are no predictions for region = north after 2024-04-09.",
    )


def test_a_withheld_day_is_an_incident(world):
    found = check(world, ROWS.with_columns(p=pl.when((OFFSET != 119) | (pl.col("id") % 5 > 0)).then("p")))
    assert open_causes(found) == ["unusable rows"]
    assert found.findings[0].rows == 60


def test_bad_labels_that_come_at_the_horizon_are_still_heard_of(world):
    rows = ROWS.with_columns(y=pl.when(OFFSET == 99).then(7).otherwise("y"))
    assert open_causes(check(world, rows, horizon_days=20)) == ["unusable rows"]


def test_a_jump_in_unusable_rows_is_an_incident_below_the_limit_too(world):
    rows = scored(days=10, rows_a_day=2_000)
    rows = rows.with_columns(p=pl.when(pl.col("id") < 19_930).then("p"))
    assert open_causes(check(world, rows, 9)) == ["unusable rows"]
    assert set(world.history().days["status"]) == {"mature"}


@pytest.mark.parametrize("kind", ["probability", "numeric"])
def test_a_score_that_goes_constant_is_an_incident(world, kind):
    found = check(world, ROWS.with_columns(p=pl.when(OFFSET < 50).then("p").otherwise(0.07)), kind=kind)
    assert [(i.cause, i.opened, i.closed) for i in found.findings] == [("constant score", day(50), None)]


def test_a_fallback_score_on_nearly_all_rows_is_an_incident(world):
    is_scored = (OFFSET < 110) | (pl.col("id") % 50 == 0)
    assert open_causes(check(world, ROWS.with_columns(p=pl.when(is_scored).then("p").otherwise(0.07)))) == [
        "constant score"
    ]


def test_past_outages_do_not_make_silence_usual(world):
    rows = ROWS.filter(~OFFSET.is_between(30, 45), ~OFFSET.is_between(70, 85))
    assert open_causes(check(world, rows, 125)) == ["predictions stopped"]


def test_a_few_rows_between_monthly_batches_are_no_collapse_but_a_small_batch_is(world):
    rows, first = scored(days=215, rows_a_day=200), pl.col("day").dt.day() == 1
    stragglers = (pl.col("day") == day(165)) & (pl.col("id") % 70 == 0)
    rows = rows.filter((first & ((pl.col("day") < day(200)) | (pl.col("id") % 20 == 0))) | stragglers)
    assert [(i.cause, i.opened) for i in check(world, rows, 214).findings] == [
        ("predictions collapsed", day(213))
    ]


def test_a_score_that_was_always_constant_is_not(world):
    assert check(world, ROWS.with_columns(p=0.1)).findings == ()


def test_a_stalled_feed_is_one_incident_and_its_days_are_incomplete(world):
    found = check(world, ROWS, events=EVENTS.filter(pl.col("seen") < day(90)))
    assert open_causes(found) == ["outcomes stalled"]
    assert (found.blocker.since, found.blocker.closed) == (day(90), None)
    assert {day(offset) for offset in range(80, 118)} <= found.incomplete_days
    assert day(69) not in found.incomplete_days


@pytest.mark.parametrize("seed", range(3))
def test_a_default_that_settles_a_year_of_monthly_scores_is_one_arrival(world, seed):
    random = np.random.default_rng(seed)
    defaults = pl.DataFrame({"id": range(3_000), "after": random.geometric(0.05 / 365, 3_000)})
    rows = defaults.join(pl.DataFrame({"made": range(0, 900, 30)}), how="cross")
    rows = rows.filter(pl.col("made") < pl.col("after"))
    rows = rows.select("id", day=day(0) + pl.duration(days="made"), p=0.04 + pl.col("id") % 20 / 1_000)
    events = defaults.filter(pl.col("after") < 880).select("id", seen=day(0) + pl.duration(days="after"))
    assert check(world, rows, 880, events, horizon_days=365).findings == ()


def test_a_weekly_feed_is_missed_in_its_second_week(world):
    weekly = EVENTS.with_columns(pl.col("seen").dt.truncate("1w") + pl.duration(days=7))
    found = check(world, ROWS, 116, weekly.filter(pl.col("seen") <= day(105)), horizon_days=30)
    assert open_causes(found) == ["outcomes stalled"]


def test_events_purged_before_the_first_run_do_not_become_the_reference(world):
    found = check(world, ROWS, events=EVENTS.filter(pl.col("seen") >= day(40)))
    assert {day(offset) for offset in range(38)} <= found.incomplete_days


@pytest.mark.parametrize("time", ["seen", None])
def test_days_whose_events_the_feed_never_held_give_no_figures(world, time):
    check(world, ROWS, events=EVENTS.filter(pl.col("id") >= 40 * 300), time=time)
    assert day(38) < world.history().mature_days[0] <= day(41)


def test_a_stall_whose_backlog_was_delivered_leaves_every_day_whole(world):
    is_held_up = pl.col("seen").is_between(day(60), day(65))
    found = check(
        world,
        ROWS,
        events=EVENTS.with_columns(seen=pl.when(is_held_up).then(day(66)).otherwise("seen")),
        horizon_days=30,
    )
    assert (open_causes(found), found.incomplete_days) == ([], frozenset())


def test_events_that_fall_and_go_on_past_the_horizon_are_not_taken_for_a_short_one(world):
    """As with lapses: a steady hazard, of which the model predicts only the first days."""
    rows = scored(days=400, rows_a_day=40)
    rows = rows.with_columns(y=pl.col("y") * ((pl.col("day") < day(100)) | (pl.col("id") % 3 == 0)))
    within = events_of(rows, np.arange(rows.height) % 21)
    later = events_of(rows.with_columns(y=1 - pl.col("y")), 21 + np.arange(rows.height) % 60)
    assert check(world, rows, 399, pl.concat([within, later])).findings == ()


def test_a_silence_is_set_against_its_own_time_and_not_against_a_later_crisis(world):
    rows = scored(days=900, rows_a_day=20, rate=0.5)
    is_calm = pl.col("day") < day(600)
    rows = rows.with_columns(y=pl.col("y") * (~is_calm | (pl.col("id") % 61 == 0)))
    events = events_of(rows, np.arange(rows.height) % 21)
    assert (
        check(world, rows, 899, events.filter(~pl.col("seen").is_between(day(400), day(420)))).findings == ()
    )


def test_a_cautious_model_is_not_taken_for_a_short_horizon(world):
    events = events_of(ROWS, np.arange(ROWS.height) % 21)
    assert check(world, ROWS.with_columns((pl.col("p") * 2).clip(0, 1)), events=events).findings == ()


def test_an_undated_feed_that_stalls_is_an_incident(world):
    found = check(world, ROWS, events=EVENTS.filter(pl.col("id") < 95 * 300), time=None)
    assert open_causes(found) == ["outcomes missing"]
    assert found.incomplete_days == {day(offset) for offset in range(95, 100)}


@pytest.mark.parametrize("still_known", [pl.col("id") % 2 == 0, pl.lit(False)], ids=["halved", "gone"])
def test_coverage_that_falls_on_mature_days_is_an_incident(world, still_known):
    usually_known = pl.col("id") % 10 > 0
    rows = ROWS.with_columns(y=pl.when(usually_known & ((OFFSET < 110) | still_known)).then("y"))
    found = check(world, rows)
    assert [(i.cause, i.opened, i.closed) for i in found.findings] == [("outcomes missing", day(110), None)]


def test_mature_days_that_never_had_an_outcome_are_an_incident(world):
    assert open_causes(check(world, ROWS.with_columns(y=pl.lit(None, int)))) == ["outcomes missing"]


def test_a_feed_that_always_lands_two_days_late_is_no_incident(world):
    assert check(world, ROWS, events=EVENTS.filter(pl.col("seen") <= day(117))).findings == ()


def test_an_observed_condition_that_stops_matching_is_an_incident(world):
    rows = ROWS.with_columns(state=pl.when(OFFSET < 110).then(pl.lit("ok")).otherwise(pl.lit("OK")))
    assert open_causes(check(world, rows, predictions={"observed": "state = 'ok'"})) == ["none observed"]


def test_a_horizon_that_cuts_events_off_is_named(world):
    assert open_causes(check(world, ROWS, events=EVENTS, horizon_days=3)) == ["horizon too short"]


def test_a_short_horizon_is_named_though_the_feed_runs_on_past_all_that_was_predicted(world):
    # Events come evenly over 30 days, and the model predicts those of the first 8.
    events = events_of(ROWS, np.arange(ROWS.height) % 30)
    rows = ROWS.with_columns(p=pl.col("p") * 8 / 30)
    assert open_causes(check(world, rows, events=events, horizon_days=3)) == ["horizon too short"]


def test_a_horizon_that_outcomes_overrun_is_named(world):
    outcomes = ROWS.with_columns(seen=pl.col("day") + pl.duration(days=pl.lit(pl.Series(DELAYS))))
    found = check(world, ROWS, events=outcomes, horizon_days=5, value="y", missing="unknown")
    assert "horizon too short" in open_causes(found)


@pytest.mark.parametrize(
    ("at_first", "causes"), [(pl.col("y"), []), (pl.col("y") * 0, ["horizon too short"])]
)
def test_outcomes_sent_again_overrun_the_horizon_only_if_they_changed(world, at_first, causes):
    first = ROWS.select("id", y=at_first, seen=pl.col("day") + pl.duration(days=2))
    again = ROWS.select("id", "y", seen=pl.col("day") + pl.duration(days=50))
    found = check(world, ROWS, events=pl.concat([first, again]), horizon_days=5, value="y", missing="unknown")
    assert open_causes(found) == causes


@pytest.mark.parametrize("costs", [{"current_cutoff": 0.15}, {}], ids=str)
def test_declined_cases_read_as_good_are_an_incident_that_blocks_advice(world, costs):
    rows = ROWS.with_columns(y=pl.col("y") * (pl.col("p") < 0.15))
    found = check(world, rows, costs=costs)
    assert open_causes(found) == ["declined read as good"]
    assert "`observed`" in describe(found.blocker, world.history().model)
    assert check(world, rows, costs=costs, predictions={"observed": "p < 0.15"}).findings == ()


def test_a_model_that_merely_tells_nothing_is_not_taken_for_declined_cases(world):
    rows = ROWS.with_columns(pl.col("y").shuffle(seed=1))
    assert check(world, rows, costs={"current_cutoff": 0.15}).findings == ()


def test_rows_deleted_before_they_mature_are_an_incident(world):
    check(world, ROWS, 118, horizon_days=10)
    assert open_causes(
        check(world, ROWS.filter((OFFSET != 115) | (pl.col("id") % 2 == 0)), horizon_days=10)
    ) == ["rows deleted"]
