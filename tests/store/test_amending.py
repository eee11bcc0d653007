"""A young day takes in new outcomes without being read whole, and still ends as a run from scratch would."""

import shutil

import numpy as np
import polars as pl
import pytest
from worlds import World, assert_same_history, day, events_of, scored, totals, totals_of

from calibrant.flows import runner
from calibrant.monitor.sources import lookups
from calibrant.monitor.store import amending

FEEDS = {
    "dated events": {"value": "y", "time": "seen", "missing": "negative"},
    "undated events": {"value": "y", "missing": "negative"},
    "dated outcomes": {"value": "y", "time": "seen"},
    "undated outcomes": {"value": "y"},
    "dated amounts": {"value": "y", "time": "seen"},
}
ROWS = scored(days=10)
EVENTS = events_of(ROWS, np.arange(ROWS.height) % 6)


def from_scratch(world, as_of):
    fresh = World(world.folder.with_name("fresh"))
    shutil.rmtree(fresh.folder)
    shutil.copytree(world.folder, fresh.folder, ignore=shutil.ignore_patterns("calibrant-output"))
    return fresh.fill(as_of)


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "nightly")


def untidy_feed(random, feed):
    """Predictions and outcomes, with the night on which each `lands`: repeated, unusable, revised and late."""
    rows = scored(days=9, rows_a_day=100, seed=random.integers(1_000))

    def some(share):
        return pl.lit(pl.Series(random.random(rows.height) < share))

    def up_to(days):
        return pl.Series(random.integers(0, days + 1, rows.height))

    rows = rows.with_columns(
        p=pl.when(~some(0.01)).then(pl.col("p").round(1)),
        region=pl.when(~some(0.1)).then("region"),
        y=pl.col("y") * (random.lognormal(0, 1, rows.height) if "amounts" in feed else 1),
        weight=up_to(3) / 3,
        cost=1 + random.random(rows.height),
        booked=~some(0.1),
        lands=pl.col("id") // 100,
    )
    predictions = pl.concat([rows, rows.filter(some(0.05)), rows.filter(some(0.005)).with_columns(p=0.5)])
    first = rows.select(
        "id",
        y=pl.when(some(0.005)).then(float("inf") if "amounts" in feed else 7).otherwise("y"),
        offset=pl.col("lands") + up_to(6),
    )
    again = first.with_columns(pl.col("offset") + 1 + up_to(2))
    if feed != "undated outcomes":  # where two that disagree are refused
        again = again.with_columns(y=pl.when(some(0.5)).then(1).otherwise(0))
    outcomes = pl.concat(
        (
            each.with_columns(
                seen=pl.when(~some(0.003)).then(day(0) + pl.duration(days="offset")),
                lands=pl.col("offset") + up_to(2) - 1,
            ).filter(some(share))
            for each, share in ((first, 0.95), (again, 0.2))
        ),
        how="vertical_relaxed",
    )
    return predictions.drop("y"), outcomes


@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted"])
@pytest.mark.parametrize("feed", FEEDS)
def test_amended_days_equal_a_run_from_scratch_every_night(world, feed, is_plain):
    predictions, outcomes = untidy_feed(np.random.default_rng([list(FEEDS).index(feed), is_plain]), feed)
    settings = {"kind": "numeric" if "amounts" in feed else "probability", "segments": ["region"]}
    source = {"path": "p"}
    if not is_plain:
        source |= {"weight": "weight", "observed": "booked"}
        costs = ("short", "long") if "amounts" in feed else ("false_positive", "false_negative")
        settings["costs"] = dict.fromkeys(costs, "cost")
    world.join(source, 6, settings=settings, path="o", **FEEDS[feed])
    last, amended = -9, 0
    for night in (2, 3, 4, 6, 7, 8, 15):
        for folder, table in (("p", predictions), ("o", outcomes)):
            world.write(
                f"{folder}/{night}.parquet", table.filter(pl.col("lands").is_between(last + 1, night))
            )
        assert_same_history(world.fill(night), from_scratch(world, night))
        last, amended = night, amended + len(world.days_amended)
    assert amended >= (18 if is_plain else 6)  # of 20. A cell whose weight all leaves is read whole.


@pytest.mark.parametrize("layout", ["a file a day", "one file", "a database"])
def test_a_day_is_read_whole_only_when_it_arrives_and_when_it_matures(world, layout):
    path = {"a file a day": "o", "one file": "o.csv", "a database": "o.duckdb"}[layout]
    table = {"table": "rows"} if layout == "a database" else {}
    world.write("p.parquet", ROWS).join(horizon_days=5, path=path, time="seen", missing="negative", **table)
    for night in range(5, 10):
        so_far = EVENTS.filter(pl.col("seen") <= day(night))
        if layout == "a file a day":
            world.write(f"o/{night}.parquet", so_far if night == 5 else so_far.filter(seen=day(night)))
        else:
            world.write(path, so_far)
        history = world.fill(night)
        assert history.days["events"].sum() == so_far.height
        if night > 5:
            assert (world.days_read, world.days_amended) == ([night - 5, night], [*range(night - 4, night)])


class TestFallingBack:
    @pytest.fixture
    def young(self, world):
        world.write("p.parquet", ROWS).write("o/a.parquet", EVENTS[::2])
        world.join(horizon_days=30, path="o", time="seen", missing="negative").fill(20)
        return world.write("o/b.parquet", EVENTS[1::2])

    def test_an_amended_day_is_read_whole_as_it_matures_though_nothing_came(self, young):
        young.fill(21)
        assert young.days_read == []
        assert totals(young.fill(31)) == totals_of(ROWS[:100])
        assert young.days_read == [0, 1]
        young.fill(32)
        assert young.days_read == [2]

    def test_more_rows_than_memory_should_hold(self, young, monkeypatch):
        monkeypatch.setattr(lookups, "MOST_NEW_ROWS", 0)
        assert young.fill(21).days["events"].sum() == EVENTS.height
        assert (young.days_read, young.days_amended) == ([*range(10)], [])

    def test_but_not_if_a_few_days_at_a_time_would_fit(self, young, monkeypatch):
        monkeypatch.setattr(lookups, "MOST_NEW_ROWS", EVENTS.height // 5)
        assert young.fill(21).days["events"].sum() == EVENTS.height
        assert (young.days_read, young.days_amended) == ([], [*range(10)])

    def test_an_export_that_is_rewritten_during_the_lookup_is_read_again(self, young, monkeypatch):
        read_news = amending.read_news

        def disturbed(*arguments):
            monkeypatch.setattr(amending, "read_news", read_news)
            young.write("o/b.parquet", EVENTS[1::4])
            news = read_news(*arguments)
            young.write("o/b.parquet", EVENTS[1::2])
            return news

        monkeypatch.setattr(runner, "RETRY_SECONDS", (0, 0))
        monkeypatch.setattr(amending, "read_news", disturbed)
        assert young.fill(21).days["events"].sum() == EVENTS.height

    def test_a_wild_amount_that_is_revised_leaves_no_rounding_behind(self, world):
        rows = ROWS.with_columns(p=1.0, y=pl.col("p"), seen=pl.col("day"))
        world.write("p.parquet", rows).write("o/a.parquet", rows.with_columns(rows["y"].scatter(60, 1e12)))
        world.join(horizon_days=30, settings={"kind": "numeric"}, path="o", value="y", time="seen").fill(20)
        world.write("o/b.parquet", rows[[60, 120]].with_columns(seen=day(21)))
        assert_same_history(world.fill(21), from_scratch(world, 21))
        assert (world.days_read, world.days_amended) == ([1], [2])


@pytest.mark.parametrize("feed", ["undated outcomes", "dated events", "dated amounts"])
def test_a_rewritten_file_of_outcomes_restates_only_the_days_that_changed(world, feed):
    rows = ROWS.with_columns(id=pl.format("loan_{}", "id"), seen=pl.col("day"))
    settings = {"kind": "numeric" if "amounts" in feed else "probability"}
    world.write("p.parquet", rows).write("o.parquet", rows[:-5])
    world.join(horizon_days=3, settings=settings, **FEEDS[feed]).fill(20)
    # Two rows of one day swap their outcomes, which changes none of its counts.
    swapped = [rows[100:150]["y"].index_of(y) + 100 for y in (0, 1)]
    rows = rows.with_columns(rows["y"].scatter(swapped, [1, 0]).scatter(499, 1))
    history = world.write("o.parquet", rows.reverse()).fill(21)
    assert world.days_read == [2, 9]
    assert_same_history(history, from_scratch(world, 21))


def test_ids_that_start_to_recur_are_refused_on_the_night_that_shows_it(world):
    world.join({"path": "p"}, 5, path="o", value="y", time="seen")
    rows = ROWS.with_columns(seen=pl.col("day") + pl.duration(days=1))
    again = rows[:50].with_columns(day=day(20), seen=day(21), y=1 - pl.col("y"))
    for name, some in {"first": rows[:50], "others": rows[50:]}.items():
        world.write(f"p/{name}.parquet", some).write(f"o/{name}.parquet", some)
    world.fill(19)
    world.write("p/again.parquet", again).fill(20)
    assert "Ids recur on both sides" in world.write("o/again.parquet", again).failure(21)


def test_the_rounding_of_an_amendment_is_not_taken_for_the_effect_of_an_edit(world):
    rows = ROWS.with_columns(p=1e9 + pl.col("p"), y=1e9 + pl.col("y"), seen=pl.col("day"))
    feed = {"horizon_days": 5, "settings": {"kind": "numeric"}, "path": "o", "value": "y", "time": "seen"}
    is_late = (pl.col("id") >= 400) & (pl.col("id") % 50 > 1)
    world.write("p.parquet", rows).write("o/a.parquet", rows.filter(~is_late)).join(**feed).fill(9)
    world.write("p.parquet", rows[100:]).write("o/b.parquet", rows.filter(is_late)).fill(10)
    assert world.days_amended == [8, 9]
    days = world.join({"where": "p > 0"}, **feed).fill(11).days
    assert days.filter("frozen")["status"].to_list() == ["mature"] * 2
