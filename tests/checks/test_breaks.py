"""Sudden breaks in scores, volume and outcomes are named, and slow or modest changes are not."""

import numpy as np
import polars as pl
import pytest
from histories import history_of
from worlds import day, events_of, scored

from calibrant.monitor.assessment import assess
from calibrant.monitor.checks import check_data
from calibrant.monitor.checks.findings import ScoresObstacle
from calibrant.monitor.slices import Slice
from calibrant.reports.wording.data import describe, describe_obstacle, headline, remarks

ID, P, Y = pl.col("id"), pl.col("p"), pl.col("y")
OFFSET, IS_WEB, WEB = ID // 1_000, pl.col("channel") == "web", Slice.of("channel", "web")
ROWS = scored(days=120, rows_a_day=1_000, rate=-3).with_columns(
    channel=pl.when(ID % 20 < 9)
    .then(pl.lit("web"))
    .when(ID % 20 < 16)
    .then(pl.lit("shop"))
    .otherwise(pl.lit("post"))
)
COSTS = {"false_positive": 1, "false_negative": 15, "current_cutoff": 0.06}


def history(rows, kind="probability", as_of=None, **settings):
    rows = rows.select("day", "region", "channel", prediction=P, outcome=Y.cast(pl.Float64))
    return history_of(
        rows, kind, as_of=as_of or rows["day"].max(), segments=["region", "channel"], **settings
    )


def times(factor, first=100, last=999, where=True):
    return (P * pl.when(OFFSET.is_between(first, last), where).then(factor).otherwise(1)).alias("p")


def story(found):
    return [(each.cause, each.slice, each.opened, each.closed) for each in found.findings]


@pytest.mark.parametrize(("kind", "factor"), [("probability", 0.25), ("numeric", 2), ("numeric", 1e6)])
def test_scores_that_jump_are_an_incident_on_the_first_day(kind, factor):
    rows = ROWS.with_columns(times(factor)).filter(OFFSET <= 100)
    past = history(rows, kind, horizon_days=90)
    found = check_data(past)
    assert story(found) == [("scores jumped", Slice(), day(100), None)]
    jump = found.blocker
    assert (jump.kind, found.scores_extent.through, found.incomplete_days) == ("scores", day(100), set())
    assert jump.mean == pytest.approx(rows.filter(OFFSET == 100)["p"].mean())
    assert jump.usual == pytest.approx(ROWS["p"].mean(), rel=0.05)
    assert f"due on {day(190)}" in describe(jump, past.model)


def test_a_weekday_that_has_had_one_row_gives_no_usual_score():
    is_saturday, is_odd_one = pl.col("day").dt.weekday() == 6, ID == 5_000
    rows = ROWS.filter(~is_saturday | is_odd_one | (OFFSET == 110), ID % 1_000 < 50)
    rows = rows.with_columns(p=pl.when(is_odd_one).then(0.01).otherwise(P))
    assert story(check_data(history(rows, horizon_days=90))) == []


def test_a_jump_in_one_channel_is_named():
    found = check_data(history(ROWS.with_columns(times(0.25, where=IS_WEB)), horizon_days=90))
    assert story(found) == [("scores jumped", WEB, day(100), None)]


def test_amounts_of_either_sign_are_judged_by_their_size():
    rows = ROWS.with_columns(p=(P / (1 - P)).log() + 3)
    assert story(check_data(history(rows, "numeric", horizon_days=90))) == []
    assert story(check_data(history(rows.with_columns(times(100)), "numeric", horizon_days=90))) == [
        ("scores jumped", Slice(), day(100), None)
    ]


def test_scores_that_go_back_close_it_in_the_past_tense_and_may_jump_again():
    past = history(ROWS.with_columns(times(0.25, 50, 89)).with_columns(times(0.25, 110)), horizon_days=90)
    found = check_data(past)
    assert story(found) == [
        ("scores jumped", Slice(), day(50), day(92)),
        ("scores jumped", Slice(), day(110), None),
    ]
    words = describe(found.findings[0], past.model)
    assert "mean was" in words
    assert words.endswith(f"It was over by {day(92)}.")


def test_outcomes_vouch_for_scores_that_are_right_but_never_for_wrong_ones():
    mended = ROWS.with_columns(times(0.25, 0, 59))
    (jump,) = check_data(history(mended, horizon_days=30)).findings
    assert (jump.opened, jump.closed) == (day(60), day(90))
    assert "outcomes had vouched" in describe(jump, history(mended).model)
    assert story(check_data(history(mended))) == []  # they vouch on the very day
    broken = check_data(history(ROWS.with_columns(times(0.25, 30)), horizon_days=30))
    assert (story(broken), broken.blocker) == ([("scores jumped", Slice(), day(30), None)], None)


def test_a_new_reference_accepts_the_new_scores():
    rows = ROWS.with_columns(times(0.25, 30))
    assert story(check_data(history(rows, horizon_days=90, drift={"reference": [day(30), day(119)]}))) == []


@pytest.mark.parametrize(
    "factor",
    [
        0.5 ** (OFFSET / 120),
        pl.when(pl.col("day").dt.weekday() > 5).then(0.4),
        pl.when(OFFSET > 90).then(0.8),
    ],
    ids=["a slow move", "weekends", "a campaign"],
)
def test_scores_that_move_by_nature_page_no_one(factor):
    assert story(check_data(history(ROWS.with_columns(P * factor.fill_null(1)), horizon_days=90))) == []


@pytest.mark.parametrize(("step", "known", "due"), [(1, 5, 12), (30, 2, 180)], ids=["daily", "monthly"])
def test_a_new_model_is_told_when_its_scores_will_be_judged(step, known, due):
    rows = ROWS.with_columns(day=day(0) + pl.duration(days=OFFSET * step))
    young = history(rows.filter(known > OFFSET))
    extent = check_data(young).scores_extent
    assert (extent.through, extent.obstacle, extent.due) == (None, ScoresObstacle.TOO_FEW_DAYS, day(due))
    assert str(day(due)) in describe_obstacle(extent, young.model)
    assert check_data(history(rows.filter(pl.col("day") < day(due)))).scores_extent.through is None
    assert check_data(history(rows.filter(pl.col("day") <= day(due)))).scores_extent.through == day(due)


@pytest.mark.parametrize("kind", ["probability", "numeric"])
@pytest.mark.parametrize(("where", "named"), [(IS_WEB, WEB), (ID % 97 < 68, Slice())], ids=["channel", "70%"])
def test_a_fallback_score_is_one_incident_that_names_its_rows(kind, where, named):
    rows = ROWS.with_columns(p=pl.when(OFFSET == 119, where).then(0.3).otherwise(P))
    assert story(check_data(history(rows, kind, horizon_days=30))) == [
        ("constant score", named, day(119), None)
    ]


def test_a_channel_that_stops_scoring_is_named_but_one_that_is_renamed_is_not():
    past = history(ROWS.filter((OFFSET < 80) | ~IS_WEB))
    found = check_data(past)
    assert (story(found), found.incomplete_days) == ([("predictions collapsed", WEB, day(80), None)], set())
    assert (found.findings[0].observed, found.findings[0].expected) == (0, 40 * 450)
    assert headline(found.findings[0], past.model) == "Predictions stopped for channel = web."
    renamed = ROWS.with_columns(
        channel=pl.when(OFFSET >= 80, IS_WEB).then(pl.lit("online")).otherwise("channel")
    )
    assert story(check_data(history(renamed))) == []


@pytest.mark.parametrize(
    ("is_lost", "named"), [(ID % 97 >= 10, Slice()), (IS_WEB, WEB)], ids=["nine in ten", "a channel"]
)
@pytest.mark.parametrize("feed", ["dated events", "undated events", "dated outcomes", "blank", "zero"])
def test_lost_outcomes_are_a_data_incident_with_no_drift_and_no_advice(world, feed, is_lost, named):
    settings = {"segments": ["region", "channel"], "costs": COSTS}
    rows = ROWS.with_columns(seen=pl.col("day") + pl.duration(days=ID % 11))
    is_lost &= pl.col("seen" if feed.startswith("dated") else "day") >= day(100)
    if feed in ("blank", "zero"):
        rows = rows.with_columns(y=pl.when(~is_lost).then(Y).otherwise(0 if feed == "zero" else None))
        world.configure(horizon_days=10, **settings)
    elif feed == "dated outcomes":
        world.write("o.parquet", rows.filter(~is_lost)).join(
            None, 10, "", settings, time="seen", value="y", missing="unknown"
        )
    else:
        time = "seen" if feed == "dated events" else None
        world.write("o.parquet", rows.filter(~is_lost, y=1)).join(
            None, 10, "", settings, time=time, missing="negative"
        )
    night = assess(world.write("p.parquet", rows.drop("seen")).fill(119))
    cause = "outcomes thinned" if feed.startswith("dated") else "outcomes missing"
    assert [(each.kind, each.cause, each.slice, each.closed) for each in night.findings] == [
        ("data", cause, named, None)
    ]
    assert night.decision.no_advice is not None
    assert {day(offset) for offset in range(100, 110)} <= night.data.incomplete_days
    assert day(85) not in night.data.incomplete_days


def test_a_thin_feed_of_events_gives_no_figures_until_they_are_loaded(world):
    events = events_of(ROWS, np.arange(ROWS.height) % 11)
    world.write("p.parquet", ROWS).join(horizon_days=10, time="seen", missing="negative")
    world.write("o.parquet", events.filter((pl.col("seen") < day(100)) | (ID % 10 == 0)))
    assert day(88) < world.fill(119).mature_days[-1] < day(93)
    whole = world.write("o.parquet", events).fill(119)
    assert (whole.mature_days[-1], story(check_data(whole))) == (day(109), [])


def test_events_that_only_halve_are_left_to_the_drift_alarm():
    assert story(check_data(history(ROWS.with_columns(y=Y * ((OFFSET < 90) | (ID % 2 == 0)))))) == []


def test_stormy_days_are_noted_and_are_one_incident_only_if_they_last():
    def cancelled(days):
        return history(ROWS.with_columns(y=pl.when(~OFFSET.is_in(days) | (ID % 97 >= 20)).then(Y)))

    stormy = cancelled([30, 31, 55, 80, 81, 82])
    found = check_data(stormy)
    assert (story(found), found.notes.short_of_outcomes) == ([], tuple(map(day, [30, 31, 55, 80, 81, 82])))
    assert any("on 6 days from 2024-01-31" in remark for remark in remarks(found.notes, stormy.model))
    assert story(check_data(cancelled(list(range(80, 100))))) == [
        ("outcomes missing", Slice(), day(80), day(102))
    ]


def test_outcomes_that_fade_slowly_are_missed_in_the_end():
    rows = ROWS.with_columns(y=pl.when(ID % 97 >= (OFFSET - 40) / 2).then(Y))
    assert [(each.cause, each.closed) for each in check_data(history(rows)).findings] == [
        ("outcomes missing", None)
    ]


def test_a_silence_a_year_after_one_outage_is_no_season():
    rows = scored(days=670, rows_a_day=30).with_columns(channel=pl.lit("web"))
    found = check_data(history(rows.filter(~pl.col("day").is_between(day(305), day(355))), as_of=day(720)))
    assert ([each.cause for each in found.findings], found.off_season_since) == (
        ["predictions stopped"],
        None,
    )


def test_no_drift_rests_on_the_first_day_of_a_thin_feed(world):
    events = events_of(ROWS, np.zeros(ROWS.height, int)).filter((pl.col("seen") < day(119)) | (ID % 30 == 0))
    world.write("p.parquet", ROWS).write("o.parquet", events).join(time="seen", missing="negative")
    night = assess(world.fill(119))
    assert (night.findings, night.data.notes.short_of_outcomes) == ((), (day(119),))


def test_a_slice_whose_events_come_sooner_may_run_off(world):
    """Short loans stop defaulting while long ones go on."""
    delays = np.where(ROWS["channel"] == "web", ROWS["id"] % 7, ROWS["id"] % 61)
    world.write("p.parquet", ROWS).write("o.parquet", events_of(ROWS, delays))
    world.join(None, 60, "", {"segments": ["channel"]}, time="seen", missing="negative")
    assert [each.cause for each in check_data(world.fill(150)).findings] == ["predictions stopped"]


def test_a_slice_that_never_had_an_outcome_is_an_incident():
    found = check_data(history(ROWS.with_columns(y=pl.when(~IS_WEB).then(Y))))
    assert story(found) == [("no outcomes", WEB, day(0), None)]
    assert "54,000 mature predictions for channel = web" in describe(found.findings[0], history(ROWS).model)


def test_outcomes_are_not_called_sound_while_a_fault_keeps_the_newest_days_from_the_alarm():
    stuck = ROWS.with_columns(p=pl.when(IS_WEB, OFFSET >= 105).then(0.05).otherwise(P))
    states = {line.claim: line.state for line in assess(history(stuck)).lines}
    assert (states["scores"], states["outcomes"], states["ranking"]) == ("failing", "unjudged", "unjudged")
