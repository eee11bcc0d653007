"""Forecasts of one target at several leads."""

import tomllib

import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error
from worlds import assert_same_history, day

from calibrant.monitor import evaluate
from calibrant.monitor.assessment import assess
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError
from calibrant.monitor.metrics import model_metrics

DAY, MADE = pl.col("day"), pl.col("made")


def assert_scored_by_lead(history, rows):
    lead = history.model.predictions.lead_column
    found = model_metrics(history, only=["mae"]).filter(segment=lead)
    assert {int(value): (n, mae) for value, n, mae in found.select("value", "n", "mae").rows()} == {
        h: (len(own), pytest.approx(mean_absolute_error(own["y"], own["p"])))
        for (h,), own in rows.group_by("h")
    }


@pytest.mark.parametrize(
    "keys",
    [
        {"issued": "made"},
        {"lead": "h", "lead_unit": "days"},
        {"issued": "made", "lead": "h", "lead_unit": "days", "time": None, "id": ["store", "target_date"]},
    ],
    ids=["issue and target", "target and lead", "issue and lead"],
)
def test_every_lead_is_kept_and_a_stop_is_noticed_though_today_is_covered(planner, world, keys):
    rows = planner.rows(days=30, stores=12)
    planner.export(pl.concat([rows, rows.filter(made=day(3))]))
    history = planner.configure(**keys).fill(29)
    assert_scored_by_lead(history, rows.filter(day(29) >= DAY))
    assert (history.days["repeats"].sum(), assess(history).findings) == (12 * 7, ())
    (stop,) = assess(world.fill(31)).findings
    assert (stop.cause, stop.last) == ("predictions stopped", day(29))
    assert [each.cause for each in assess(world.fill(36)).findings] == ["predictions stopped"]


def test_an_issue_that_is_cut_short_is_one_incident_and_no_later_issue_is_known(planner, world, afresh):
    rows = planner.rows(days=40, stores=12).remove(MADE.is_between(day(33), day(34)), pl.col("store") > "s1")
    planner.export(
        pl.concat(
            [rows, rows.filter(h=1).with_columns(made=DAY + pl.duration(days=2), h=-2)],
            how="vertical_relaxed",
        )
    )
    planner.configure().fill(33)
    history = world.fill(34)
    (short,) = assess(history).findings
    assert (short.cause, short.days) == ("predictions collapsed", (day(33), day(34)))
    late = rows.filter(day(32) >= DAY, h=1).with_columns(h=-2)
    assert_scored_by_lead(history, pl.concat([rows.filter(day(34) >= DAY), late], how="vertical_relaxed"))
    assert_same_history(history, afresh(34))


def test_forecasts_that_are_all_for_days_to_come_are_waited_for(planner, world):
    planner.export(planner.rows(days=3))
    night = planner.configure().night(0)
    assert (night.failure, night.verdict.status) == (None, "waiting")
    assert f"first are for {day(1)}" in (world.folder / "calibrant-output/reports/index.html").read_text()


def test_a_new_version_s_forecasts_are_no_shadows_of_older_leads(planner):
    rows = planner.rows(days=20).with_columns(v=pl.when(day(10) > MADE).then(1).otherwise(2))
    planner.export(rows)
    assert_scored_by_lead(planner.configure(issued="made", version="v").fill(19), rows.filter(day(19) >= DAY))


def test_one_outcome_counts_once_in_an_interval(planner):
    rows = planner.rows(days=20, stores=20).filter(DAY.is_between(day(7), day(19)))
    targets = rows.group_by("store", "day").agg(error=(pl.col("p") - pl.col("y")).mean())["error"]
    margin = 1.96 * targets.std() / len(targets) ** 0.5
    planner.export(rows)
    stored = model_metrics(planner.configure().fill(19), only=["bias"])
    exact = evaluate(rows, "p", "y", kind="numeric", segments="h", target=["store", "day"]).metrics
    for table in (stored, exact):
        for row in table.filter(pl.col("value").is_null() | (pl.col("value") == "1")).to_dicts():
            assert row["bias_high"] - row["bias"] == pytest.approx(margin, rel=0.1)


def test_one_outcome_counts_once_in_the_alarm_which_still_finds_a_lead_that_is_off(planner, world):
    rows = planner.rows(days=110, stores=8, leads=28)
    planner.export(rows.with_columns(pl.col("p") + 8 * (pl.col("h") == 5)))
    findings = assess(planner.configure().fill(109)).findings
    assert [(each.kind, str(each.slice)) for each in findings] == [("miscalibration", "days_ahead = 5")]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"lead": "h"}, "lead_unit"),
        ({"issued": "day"}, "the date that is forecast"),
        ({"issued": "made", "id": ["store", "made"]}, "name the target"),
    ],
)
def test_settings_that_would_mislead_are_refused(planner, keys, remedy):
    with pytest.raises(UsageError, match=remedy):
        load_config(planner.configure(**keys).config)


@pytest.mark.parametrize(
    "columns",
    [
        {"forecast_date": "made", "target_end_date": "day"},
        {"reference_date": "made", "horizon": "h"},
        {"date": "day", "lead": "h"},
        {"cutoff": "made", "ds": "day", "actual": "y"},
    ],
    ids=" ".join,
)
def test_init_recognises_leads(planner, world, calibrant, monkeypatch, columns):
    rows = planner.rows(days=20)
    world.write("f.csv", rows.select("store", yhat="p", **columns))
    world.write("a.csv", rows.select("store", date="day", actual="y").unique())
    monkeypatch.chdir(world.folder)
    world.config.unlink()
    calibrant("init", "f.csv", *([] if "actual" in columns else ["a.csv"]), "--name", "m")
    model = tomllib.loads(world.config.read_text())["models"]["m"]
    assert (model["horizon_days"], model["segments"], "features" in model) == (0, ["store"], False)
    assert_scored_by_lead(world.fill(19), rows.filter(day(19) >= DAY))


def test_a_check_of_an_old_extract_also_reads_the_targets_after_its_last_issue(planner, world, calibrant):
    rows = planner.rows(days=20)
    planner.export(rows)
    planner.configure()
    sound = calibrant("check", "--config", world.config)
    assert (sound.status, f"--as-of {day(19)}" in sound.err) == (0, True)
    assert f"{rows.filter(day(19) >= DAY).height} predictions" in sound.out
    planner.export(rows.with_columns(pl.col("y") + pl.col("h") * (day(22) == DAY)))
    assert "outcomes that disagree" in calibrant("check", "--config", world.config).err
