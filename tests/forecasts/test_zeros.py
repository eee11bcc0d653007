"""Tables of sales that leave out the days with no sale."""

import tomllib

import numpy as np
import polars as pl
import pytest
from worlds import assert_same_history, day

from calibrant.monitor import evaluate
from calibrant.monitor.assessment import assess
from calibrant.monitor.errors import DataError
from calibrant.monitor.metrics import model_metrics

DAY, STORE = pl.col("day"), pl.col("store")


def figures(history):
    return model_metrics(history, only=["bias", "mae"]).select("n", "bias", "mae").row(0)


def by_hand(rows):
    errors = (rows["p"] - rows["y"]).to_numpy()
    return len(errors), pytest.approx(errors.mean()), pytest.approx(np.abs(errors).mean())


def found(history):
    return [(each.cause, str(each.slice), each.closed) for each in assess(history).findings]


def test_the_default_names_the_remedy_and_the_remedy_restates_every_day(shop, world, calibrant):
    shop.export(rows := shop.rows())
    night = shop.configure().night(129)
    assert [(each.kind, each.cause) for each in night.incidents] == [("data", "zeros left out")]
    assert 'missing = "zero"' in night.verdict.headline
    assert f"{(rows['y'] == 0).sum():,} mature rows" in night.verdict.headline
    assert "until the fault in the data is mended" in night.verdict.lines[2]
    printed = calibrant("metrics", "--config", world.config, "--format", "json")
    assert (printed.json, "withheld" in printed.err) == ([], True)

    night = shop.configure(missing="zero").night(129)
    assert (night.verdict.status, night.incidents) == ("healthy", ())
    assert figures(world.history()) == by_hand(rows)
    assert figures(shop.configure(missing="ignore").fill(129)) == by_hand(rows.filter(pl.col("y") > 0))


@pytest.mark.parametrize("case", ["alike", "over-forecast", "since an export changed", "in one store"])
def test_zeros_that_are_left_out_are_found(shop, world, case):
    rows = shop.rows(low=1, high=1) if case == "alike" else shop.rows()
    rows = rows.with_columns(pl.col("p") * (1.5 if case == "over-forecast" else 1))
    is_listed = {"since an export changed": day(100) > DAY, "in one store": STORE != "s1"}.get(case, False)
    shop.export(rows).write("o.parquet", rows.filter((pl.col("y") > 0) | is_listed))
    history = shop.configure().fill(129)
    assert found(history) == [("zeros left out", "store = s1" if "store" in case else "all rows", None)]
    assert len(history.mature_days) == (100 if "since" in case else 0)


def test_gaps_at_random_and_a_small_store_s_outage_are_not_zeros(shop, world):
    rows = shop.rows(low=20, high=60).with_columns(pl.col("p", "y") / (1 + 4 * (STORE == "s1")))
    is_gap = pl.lit(np.random.default_rng(1).random(rows.height) < 0.03)
    shop.export(rows, lost=is_gap | ((STORE == "s1") & DAY.is_between(day(60), day(90))))
    history = shop.configure().fill(129)
    assert [each[:2] for each in found(history)] == [("outcomes missing", "store = s1")]
    assert len(history.mature_days) == 130


@pytest.mark.parametrize(
    ("lost", "shape", "segments", "named"),
    [
        (day(120) <= DAY, {}, ["store"], "all rows"),
        (day(129) <= DAY, {}, ["store"], "all rows"),
        ((day(120) <= DAY) & (STORE == "s1"), {"stores": 40, "items": 3}, ["store"], "store = s1"),
        ((day(120) <= DAY) & (STORE == "s1"), {"items": 60}, [], "all rows"),
    ],
    ids=["stopped", "late", "one store in forty", "a store that is no segment"],
)
def test_a_fault_of_the_feed_is_no_run_of_zeros(shop, world, lost, shape, segments, named):
    shop.export(rows := shop.rows(**shape), lost)
    history = shop.configure(missing="zero", segments=segments).fill(129)
    assert found(history) == [("outcomes missing", named, None)]
    assert figures(history) == by_hand(rows.filter(rows["day"] < rows.filter(lost)["day"].min()))
    assert figures(shop.export(rows).fill(129)) == by_hand(rows)


def test_a_real_fall_is_drift_and_closed_sundays_are_zeros(shop):
    rows = shop.rows(items=30).with_columns(pl.col("p", "y") * (DAY.dt.weekday() < 7))
    fallen = pl.lit(np.random.default_rng(2).binomial(rows["y"], 0.6))
    shop.export(rows := rows.with_columns(y=pl.when(day(110) <= DAY).then(fallen).otherwise("y")))
    history = shop.configure(missing="zero").fill(129)
    assert {each.kind for each in assess(history).findings} - {"ranking"} == {"drift"}
    assert figures(history) == by_hand(rows)


def test_days_gain_their_zeros_as_they_mature_and_nights_equal_a_run_from_scratch(shop, afresh):
    rows = shop.rows(days=12)
    shop.configure(horizon_days=2, missing="zero")
    for night in (7, 8, 9):  # each day's sales come a day late, and the last night brings none
        history = shop.export(rows, lost=day(min(night, 8)) <= DAY).fill(night)
    young = history.days.filter(status="young")
    assert (young["day"].to_list(), young["with_outcome"].sum()) == ([day(8), day(9)], 0)
    assert figures(history) == by_hand(rows.filter(day(7) >= DAY))
    assert_same_history(history, afresh(9))


def test_sales_that_are_purged_do_not_become_zeros(shop, world):
    shop.export(rows := shop.rows(days=12))
    shop.configure(missing="zero").fill(9)
    for purged in (3, 5):
        shop.export(rows, lost=day(purged) > DAY).fill(11)
    shop.configure(missing="ignore").fill(11)
    assert figures(shop.configure(missing="zero").fill(11)) == by_hand(rows)


def test_init_proposes_zero_and_check_blames_nothing_else(shop, world, calibrant, monkeypatch):
    rows = shop.rows(days=40).rename({"p": "forecast", "y": "sold"})
    world.write("f.csv", rows.drop("sold")).write("s.csv", rows.filter(pl.col("sold") > 0).drop("forecast"))
    monkeypatch.chdir(world.folder)
    world.config.unlink()
    calibrant("init", "f.csv", "s.csv")
    text = world.config.read_text()
    assert tomllib.loads(text)["models"]["f"]["outcomes"]["missing"] == "zero"
    world.config.write_text(text.replace('missing = "zero"', ""))
    checked = calibrant("check", "--as-of", day(39))
    assert (checked.err.count("Fault"), "leave out zeros" in checked.err) == (1, True)


def test_evaluate_reads_blanks_as_zeros_or_refuses_them(shop):
    rows = shop.rows(days=20)
    blank = rows.with_columns(pl.col("y").replace(0, None))
    with pytest.raises(DataError, match="leave out zeros"):
        evaluate(blank, "p", "y", kind="numeric")
    for missing, counted in (("zero", rows), ("ignore", blank.drop_nulls())):
        metrics = evaluate(blank, "p", "y", kind="numeric", missing=missing).metrics
        assert metrics.select("n", "bias", "mae").row(0) == by_hand(counted)
