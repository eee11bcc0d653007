"""`explain` finds a planted fault, and says nothing that held-out rows do not confirm."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars import col
from scipy.special import expit, logit
from worlds import day, scored

from calibrant.flows import explaining
from calibrant.monitor import evaluate, find_rules
from calibrant.monitor.incidents import read_incidents
from calibrant.reports.wording.explain import rule_text

FEATURES = ["channel", "debt", "age", "income"]
POCKET = (col("channel") == "broker") & (col("debt") > 0.7)


def book(days=60, rows_a_day=500, seed=0):
    random, n = np.random.default_rng([seed, 3]), days * rows_a_day
    return scored(days, rows_a_day, seed, rate=-2.5).with_columns(
        channel=pl.Series(random.choice(["web", "branch", "broker"], n, p=[0.5, 0.3, 0.2])),
        debt=random.random(n),
        age=random.integers(18, 80, n),
        income=pl.Series(random.lognormal(10, 1, n)).scatter(np.arange(0, n, 10), None),
    )


def with_fault(rows, log_odds, seed=0):
    chance = expit(logit(rows["p"].to_numpy()) + rows.with_columns(shift=log_odds)["shift"].to_numpy())
    return rows.with_columns(y=(np.random.default_rng([seed, 4]).random(len(rows)) < chance).astype(int))


def columns(rule):
    return {condition.column for condition in rule.conditions}


def explained(rows, **settings):
    return evaluate(rows, "p", "y", features=FEATURES, **settings).explanations["p"]


def test_a_rule_that_leaves_out_the_nulls_says_so():
    rows = book().with_columns(channel=pl.when(col("id") % 2 == 0).then("channel"))
    (rule,) = explained(with_fault(rows, (col("channel") != "broker").fill_null(False) * 1.1)).rules
    assert rule_text(rule) == "channel neither broker nor null"
    assert rule.now.n == rows["channel"].is_in(["web", "branch"]).sum()


def test_the_command_names_a_pocket_with_the_figures_of_its_rows(world, calibrant):
    rows = with_fault(book(), POCKET * 1.1)
    world.write("p.parquet", rows).configure(
        features=FEATURES[1:], segments=["channel"], event_name="defaults"
    ).fill(59)
    (rule,) = calibrant("explain", "--config", world.config, "--from", day(10), "--format", "json").json
    assert set(rule["rule"].split(" and ")) == {"channel = broker", "debt over 0.7"}
    assert {condition["column"] for condition in rule["conditions"]} == {"channel", "debt"}
    own = rows.filter(POCKET, col("day") >= day(10))
    assert (rule["n"], rule["observed"], rule["expected"]) == pytest.approx(
        (len(own), own["y"].sum(), own["p"].sum())
    )
    assert f"{own['y'].sum()} defaults where {own['p'].sum():.0f} were expected" in " ".join(
        calibrant("explain", "--config", world.config, "--from", day(10)).out.split()
    )
    assert "no mature day" in calibrant("explain", "--config", world.config, "--from", day(99)).err
    assert calibrant("explain", "--config", world.config, "--incident", "drift-0").status == 2


def test_a_crossed_segment_is_searched_by_its_columns(world):
    rows = with_fault(
        book(120), ((col("channel") == "broker") & (col("region") == "east") & (col("day") >= day(95))) * 1.8
    )
    world.write("p.parquet", rows).configure(features=["age"], segments=[["region", "channel"]]).run(119)
    (drift,) = (each for each in read_incidents(world.store) if each.kind == "drift")
    (rule,) = find_rules("m", world.config, incident=drift.id).rules
    assert {(each.column, each.value) for each in rule.conditions} == {
        ("region", "east"),
        ("channel", "broker"),
    }


def test_a_drift_is_explained_once_by_what_changed_and_not_by_what_was_always_off(world, monkeypatch):
    rows = with_fault(book(120), (col("age") > 60) * 1.0 + (POCKET & (col("day") >= day(70))) * 1.5)
    world.write("p.parquet", rows).configure(
        features=FEATURES, segments=["channel"], drift={"reference": [day(0), day(59)]}
    )
    report = world.night(118).report.read_text(encoding="utf-8")
    (drift,) = (each for each in read_incidents(world.store) if each.kind == "drift")
    assert "debt over 0.7" in drift.message
    assert "Where the drift lies" in report
    assert [columns(rule) for rule in find_rules("m", world.config, incident=drift.id).rules] == [
        {"channel", "debt"}
    ]
    assert {"age"} in [columns(rule) for rule in find_rules("m", world.config, first=day(70)).rules]

    monkeypatch.setattr(explaining, "explain_incident", lambda *_: pytest.fail("explained twice"))
    world.run(119)
    (later,) = (each for each in read_incidents(world.store) if each.id == drift.id)
    assert later.message.partition("Where")[2] == drift.message.partition("Where")[2]


def test_an_alert_does_not_wait_on_a_failed_explanation(world, monkeypatch):
    world.write("p.parquet", with_fault(book(120), pl.lit(1.0))).configure(features=FEATURES)
    monkeypatch.setattr(explaining, "explain_incident", lambda *_: 1 / 0)
    assert world.night(119).verdict.status == "incident"


def test_a_fault_that_all_rows_share_is_called_even(tmp_path, calibrant):
    with_fault(book(), pl.lit(0.7)).write_csv(file := tmp_path / "rows.csv")
    command = (
        "evaluate",
        file,
        "--prediction",
        "p",
        "--outcome",
        "y",
        "--feature",
        "debt",
        "--feature",
        "channel",
    )
    assert "spread evenly" in " ".join(calibrant(*command).out.split())
    assert calibrant(*command, "--show", "rules", "--format", "json").json == []
    assert "has no column 'det'" in calibrant(*command, "--feature", "det").err


def test_nulls_can_be_the_rule_and_the_side_that_is_off_is_the_one_named():
    (rule,) = explained(with_fault(book(), col("income").is_null() * 0.8)).rules
    assert [(each.column, each.operator) for each in rule.conditions] == [("income", "is null")]
    (rule,) = explained(with_fault(book(), (col("channel") != "broker") * 0.8)).rules
    assert [(each.operator, each.value) for each in rule.conditions] == [("!=", "broker")]


@pytest.mark.parametrize("quantile", [None, 0.5])
def test_amounts_are_explained_too(quantile):
    noise = pl.Series(np.random.default_rng(5).normal(1, 0.3, 30_000))
    rows = book().with_columns(p=col("age") ** 2 / 10).with_columns(y=col("p") * noise * 1.1)
    assert explained(rows, kind="numeric", quantile=quantile).rules == ()
    rows = rows.with_columns(y=col("y") * (1 + 0.2 * POCKET))
    assert [columns(rule) for rule in explained(rows, kind="numeric", quantile=quantile).rules] == [
        {"channel", "debt"}
    ]


def test_the_luck_of_days_and_of_rescored_accounts_makes_no_rule(world):
    found = 0
    for seed in range(3):
        random, rows = np.random.default_rng(seed), book(seed=seed)
        of_day = pl.Series(random.normal(0, 0.6, (2, 60)).repeat(500, axis=1).T).arr
        lucky = with_fault(rows, pl.lit(of_day.get(0)), seed).with_columns(debt=of_day.get(1))
        rescored = pl.concat(rows[:1500].with_columns(day=day(n)) for n in range(20))
        for each in lucky, rescored:
            world.write("p.parquet", each).configure({"id": "id"}, features=FEATURES).fill(59)
            found += len(find_rules("m", world.config).rules)
            shutil.rmtree(world.store)
    assert found == 0


def test_too_few_rows_and_constant_columns_give_no_rule():
    assert explained(book(1, 50)).rules == ()
    assert explained(book(2).with_columns(pl.lit(1).alias(name) for name in FEATURES)).columns == 0
    assert explained(book(2).with_columns(y=0)).rules == ()
    assert explained(book(2).with_columns(y="p"), kind="numeric").rules == ()


def test_a_sample_holds_whole_cases_and_finds_the_same_pocket(world, monkeypatch):
    rows = with_fault(book(), POCKET * 2.0)
    stale = rows.with_columns(p=0.999).with_columns(col("day").cast(pl.Datetime))
    latest = rows.with_columns(col("day").cast(pl.Datetime) + pl.duration(hours=1))
    world.write("p.parquet", pl.concat([stale, latest]).drop("y")).write("o.parquet", rows.select("id", "y"))
    world.join(settings={"features": FEATURES}, value="y").fill(59)
    monkeypatch.setattr("calibrant.monitor.explain.stored.MOST_ROWS", len(rows) // 3)
    found = find_rules("m", world.config)
    (rule,) = found.rules
    assert (columns(rule), found.sampled_share) == ({"channel", "debt"}, pytest.approx(1 / 3))
    own = rows.filter(POCKET)
    assert (rule.now.n, rule.now.observed, rule.now.expected) == pytest.approx(
        (len(own) / 3, own["y"].sum() / 3, own["p"].sum() / 3), rel=0.15
    )
