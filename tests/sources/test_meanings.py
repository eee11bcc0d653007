"""As-of, maturity, repeats and unusable rows, on cases small enough to work out by hand."""

from datetime import datetime

import polars as pl
import pytest
from worlds import World, assert_same_history, cells, day, scored, totals, totals_of

from calibrant.monitor.history import set_aside_by_reason
from calibrant.monitor.sources import batch, spill

NAN = float("nan")


def at(hour):
    return datetime.fromisoformat(f"2024-01-01T{hour:02}:00")


def outcome_by_score(history):
    bins = history.select("mature").bins.filter(pl.col("segment").is_null()).collect()
    assert set(bins["n"]) == {1}
    return dict(bins.select("bin", "outcome").rows())


def test_only_days_as_old_as_the_horizon_are_mature_whatever_labels_have_come(world):
    rows = scored(days=10)
    history = world.write("p.parquet", rows).configure(horizon_days=3).fill(as_of=7)
    assert history.days["status"].to_list() == ["mature"] * 5 + ["young"] * 3
    assert totals(history) == totals_of(rows.filter(pl.col("day") <= day(4)))


def test_an_event_counts_from_its_day_to_the_horizon_inclusive(world):
    world.write("p.parquet", {"id": range(6), "day": day(1), "p": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]})
    world.write("o.parquet", {"id": [0, 1, 2, 3, 5, 5, 5], "seen": [day(d) for d in (0, 1, 6, 7, 0, 4, 3)]})
    history = world.join(horizon_days=5, time="seen", missing="negative").fill()
    assert outcome_by_score(history) == {0.1: 0, 0.2: 1, 0.3: 1, 0.4: 0, 0.5: 0, 0.6: 1}
    assert cells(history)[1]["age"].to_list() == [0, 2, 5]


@pytest.mark.parametrize("growth", [3, 0], ids=["plain join", "narrowed join"])
def test_the_latest_outcome_up_to_the_as_of_day_stands(world, monkeypatch, growth):
    monkeypatch.setattr(batch, "JOIN_GROWTH", growth)
    world.write("p.parquet", {"id": range(4), "day": day(1), "p": [0.1, 0.2, 0.3, 0.4]})
    dates = [day(d) for d in (2, 5, 9, 0, 3, 4, 3)]
    world.write("o.parquet", {"id": [0, 0, 0, 1, 2, 2, 2], "seen": dates, "y": [1, 0, 1, 1, 1, None, 1]})
    world.join(value="y", time="seen")
    assert outcome_by_score(world.fill(as_of=8)) == {0.1: 0, 0.2: None, 0.3: 1, 0.4: None}
    world.write("o2.parquet", {"id": [3], "seen": day(9), "y": 0}).join(
        path="o*.parquet", value="y", time="seen"
    )
    assert outcome_by_score(world.fill(as_of=9)) == {0.1: 1, 0.2: None, 0.3: 1, 0.4: 0}


def test_an_outcome_dated_in_the_same_table_does_not_exist_before_its_day(world):
    world.write(
        "p.parquet", {"day": day(0), "p": [0.1, 0.2, 0.3], "y": [0, 1, 1], "seen": [day(1), day(1), day(5)]}
    )
    world.configure(outcomes={"value": "y", "time": "seen"})
    assert outcome_by_score(world.fill(as_of=4)) == {0.1: 0, 0.2: 1, 0.3: None}
    assert outcome_by_score(world.fill(as_of=5)) == {0.1: 0, 0.2: 1, 0.3: 1}


def test_a_date_column_alone_can_mark_the_events(world):
    world.write("p.parquet", {"day": day(0), "p": [0.1, 0.2, 0.3], "seen": [None, day(2), day(9)]})
    world.configure(outcomes={"time": "seen", "missing": "negative"}, horizon_days=5)
    assert outcome_by_score(world.fill()) == {0.1: 0, 0.2: 1, 0.3: 0}


def test_declined_cases_count_for_volume_only(world):
    world.write(
        "p.parquet", {"id": [0, 1, 2], "day": day(0), "p": [0.1, 0.2, 0.3], "state": ["ok", "ok", "declined"]}
    )
    world.write("o.parquet", {"id": [1]}).join({"observed": "state = 'ok'"}, missing="negative")
    history = world.fill()
    assert outcome_by_score(history) == {0.1: 0, 0.2: 1, 0.3: None}
    assert history.days.select("rows", "with_outcome", "unobserved").row(0) == (3, 2, 1)


def test_declined_cases_need_no_weight_or_cost(world):
    world.write("p.parquet", {"day": day(0), "p": [0.1, 0.2], "y": [0, None], "amount": [5.0, None]})
    world.configure(
        {"observed": "p < 0.15", "weight": "amount"}, costs={"false_positive": 1, "false_negative": "amount"}
    )
    assert outcome_by_score(world.fill()) == {0.1: 0, 0.2: None}


def test_an_event_that_is_used_many_times_hides_no_unused_one_of_another_date(world):
    world.write("p.parquet", scored(5, 20).with_columns(pl.col("id") % 20))
    world.write("o.parquet", {"id": [3, -1, -2], "seen": [day(5), day(6), day(7)]})
    assert world.join(horizon_days=10, time="seen", missing="negative").fill(20).unused_outcomes == 2


def test_events_that_stand_for_no_prediction_are_counted(world):
    rows = scored()
    events = rows.filter(y=1).select("id")
    world.write("p.parquet", rows).write(
        "o.parquet", pl.concat([events, events[:9].select(-pl.col("id") - 1)])
    ).join(missing="negative")
    assert any(note.startswith("Outcomes not used: 9.") for note in world.night(9).notes)
    world.write("o.parquet", events.with_columns(pl.when(pl.col("id") < 400).then("id")))
    assert "outcome without an id" in world.failure()


def test_where_leaves_rows_out(world):
    rows = scored()
    history = world.write("p.parquet", rows).configure({"where": "region = 'north' OR p > 0.5"}).fill()
    assert totals(history) == totals_of(rows.filter((pl.col("region") == "north") | (pl.col("p") > 0.5)))


def test_exact_repeats_on_either_side_count_once(world):
    rows = scored()
    world.write("p.parquet", pl.concat([rows, rows[:70]])).write("o.parquet", pl.concat([rows, rows[30:200]]))
    history = world.join(value="y").fill()
    assert totals(history) == totals_of(rows)
    assert history.days["repeats"].sum() == 70


def test_identical_rows_with_no_id_are_different_cases(world):
    assert totals(world.write("p.parquet", {"day": day(0), "p": 0.5, "y": [1, 1, 0]}).fill()) == (3, 2, 1.5)


def test_the_latest_prediction_of_a_day_stands_and_another_day_is_another_prediction(world):
    times = [at(15), at(9), datetime.fromisoformat("2024-01-02T01:00")]
    world.write("p.parquet", {"id": 7, "day": times, "p": [0.1, 0.2, 0.3]}).write(
        "o.parquet", {"id": [7], "y": 0}
    )
    assert outcome_by_score(world.join(value="y").fill()) == {0.1: 0, 0.3: 0}


def test_the_hour_that_the_clocks_repeat_is_ordered_by_its_offset(world):
    times = ["2024-11-03T01:50:00-04:00", "2024-11-03T01:10:00-05:00"]
    world.write("p.csv", {"id": 7, "day": times, "p": [0.1, 0.2], "y": 0})
    world.configure({"path": "p.csv", "id": "id"}, top='timezone = "America/New_York"')
    assert outcome_by_score(world.fill()) == {0.2: 0}


def test_predictions_that_time_cannot_order_are_set_aside(world):
    rows = scored(days=1, rows_a_day=100)
    history = (
        world.write("p.parquet", pl.concat([rows, rows[:1].with_columns(p=0.99)]))
        .configure({"id": "id"})
        .fill()
    )
    assert totals(history) == totals_of(rows[1:])
    assert set_aside_by_reason(history.days) == {"differing predictions for one id at one time": 1}


@pytest.mark.parametrize("copies", [1, 9])
def test_outcomes_that_disagree_with_no_date_are_refused(world, copies):
    world.write("p.parquet", {"id": [7], "day": day(0), "p": 0.5}).write(
        "o.parquet", {"id": 7, "y": [0, 1] * copies}
    )
    message = world.join(value="y").failure()
    assert "'7'" in message
    assert "composite id" in message


@pytest.mark.parametrize("written", ["{}", "{:05}", "{}.0", " {} "])
def test_an_id_that_is_text_on_one_side_joins(world, written):
    rows = scored()
    world.write("p.parquet", rows).write(
        "o.parquet", {"id": [written.format(i) for i in rows["id"]], "y": rows["y"]}
    )
    assert totals(world.join(value="y").fill()) == totals_of(rows)


@pytest.mark.parametrize("missing", ["unknown", "negative"])
def test_a_join_that_matches_nothing_is_an_error_that_names_both_types(world, missing):
    rows = scored()
    world.write("p.parquet", rows).write("o.parquet", rows.with_columns(id="L-" + pl.col("id").cast(str)))
    message = world.join(value="y", missing=missing).failure()
    assert all(word in message for word in ("No outcome matches", "BIGINT", "VARCHAR", "'L-0'"))
    assert not (world.store / "days.parquet").exists()


def test_a_table_of_events_alone_never_gives_a_rate_of_100_percent(world):
    rows = scored()
    world.write("p.parquet", rows).write("o.parquet", rows.filter(y=1))
    assert 'missing = "negative"' in world.join(value="y").failure()
    assert totals(world.join(value="y", missing="negative").fill()) == totals_of(rows)


@pytest.mark.parametrize(("good", "bad"), [("good", "bad"), ("N", "Y")])
def test_text_labels_need_positive_and_then_ignore_case_and_padding(world, good, bad):
    rows = scored()
    spellings = pl.Series([good, bad, f" {good.swapcase()}", f"{bad.swapcase()} "])
    world.write("p.parquet", rows.with_columns(y=spellings.gather(rows["y"] + 2 * (rows["id"] % 2))))
    message = world.failure()
    assert all(word in message for word in (f"'{good.lower()}'", f"'{bad.lower()}'", "`positive`"))
    assert totals(world.configure(outcomes={"value": "y", "positive": bad}).fill()) == totals_of(rows)


def test_a_third_label_is_never_taken_for_a_good_outcome(world):
    world.write("p.parquet", {"day": day(0), "p": 0.5, "y": ["paid"] * 5 + ["bad"] * 2 + ["open"] * 3})
    assert "`negative`" in world.configure(outcomes={"value": "y", "positive": "bad"}).failure()
    assert "'bda'" in world.configure(outcomes={"value": "y", "positive": "bda"}).failure()
    world.configure(outcomes={"value": "y", "positive": "bad", "negative": ["paid", "open"]})
    assert totals(world.fill()) == (10, 2, 5)


def test_the_label_that_is_assumed_to_mean_no_event_is_shown(world):
    world.write("p.parquet", {"day": day(0), "p": 0.5, "y": ["fraud", "fraud online"]})
    night = world.configure(outcomes={"value": "y", "positive": "fraud"}).night(0)
    assert any("'fraud online' is read as no event" in note for note in night.notes)


def test_labels_1_and_2_need_positive(world):
    assert (
        "`positive`"
        in world.write("p.parquet", {"day": day(0), "p": 0.02, "y": [1] * 98 + [2] * 2}).failure()
    )


def test_a_stray_old_date_does_not_start_the_reference(world):
    rows = scored(days=100, rows_a_day=20)
    history = world.write("p.parquet", pl.concat([rows, rows[:1].with_columns(day=day(-5_000))])).fill()
    assert history.reference == (day(0), day(89))


def test_unusable_rows_are_counted_by_reason_and_shown(world, calibrant):
    good = scored(days=1, rows_a_day=200).select("day", "p", "y", w=1.0)
    bad = {"day": [None, *[day(0)] * 5], "p": [0.5, NAN, None, 1.2, 0.5, 0.5], "y": [1, 1, 1, 1, 2, 1]}
    world.write("p.parquet", pl.concat([good, pl.DataFrame(bad | {"w": [1.0] * 5 + [-1.0]})])).configure(
        {"weight": "w"}
    )
    result = calibrant("run", "--config", world.config)
    assert totals(world.history()) == totals_of(good)
    for reason in (
        "no date (1)",
        "not a number (2)",
        "outside 0 to 1 (1)",
        "unknown label (1)",
        "not known: '2'",
        "negative (1)",
    ):
        assert reason in result.err


def test_an_event_that_lost_its_date_is_not_read_as_a_good_outcome(world):
    rows = scored(days=1, rows_a_day=100)
    world.write("p.parquet", rows).write("o.parquet", {"id": [0, 1], "seen": [None, day(0)]})
    history = world.join(time="seen", missing="negative").fill()
    assert totals(history)[:2] == (99, 1)
    assert set_aside_by_reason(history.days) == {"outcome without a date": 1}


def test_a_day_with_too_many_unusable_rows_is_withheld_but_a_few_strays_are_not_too_many(world):
    rows = scored(days=20, rows_a_day=40)
    broken = pl.col("id").is_between(0, 5) | pl.col("id").is_between(40, 44)
    history = world.write("p.parquet", rows.with_columns(p=pl.when(~broken).then("p"))).fill()
    assert history.days["status"].to_list() == ["withheld"] + ["mature"] * 19
    assert totals(history) == totals_of(rows[45:])


@pytest.mark.parametrize("scale", [100, 900])
def test_scores_in_percent_or_points_are_refused(world, scale):
    assert (
        "percent or scorecard points"
        in world.write("p.parquet", scored().with_columns(pl.col("p") * scale)).failure()
    )


def test_per_row_costs_are_summed_by_outcome(world):
    world.write(
        "p.parquet", {"day": day(0), "p": 0.5, "y": [1, 1, 0], "loss": [100, 30, 999], "w": [2, 1, 3]}
    )
    world.configure({"weight": "w"}, costs={"false_positive": 5, "false_negative": "loss"})
    assert cells(world.fill())[0].select("outcome", "cost").rows() == [(0, 15), (1, 230)]


def test_an_id_listed_as_a_segment_is_refused(world):
    world.write("p.parquet", scored(days=2, rows_a_day=3_000))
    assert "limit of 5,000 segment values" in world.configure(segments=["id"]).failure()


def test_days_are_summarised_alike_in_one_batch_or_many(world, monkeypatch):
    rows = scored(days=12)
    for (when,), part in rows.partition_by("day", as_dict=True).items():
        world.write(f"p/{when}.parquet", part)
    monkeypatch.setattr("calibrant.monitor.store.plan.BATCH_ROWS", 200)
    monkeypatch.setattr(batch, "CHUNK_ROWS", 70)
    assert totals(world.configure({"path": "p"}).fill()) == totals_of(rows)
    assert len(list((world.store / "bins").iterdir())) == 3


@pytest.mark.parametrize("kind", ["probability", "numeric"])
@pytest.mark.parametrize("id_column", ["id", None])
def test_a_day_too_large_for_memory_is_read_in_shards_with_the_same_result(
    tmp_path, monkeypatch, kind, id_column
):
    rows = scored(days=3, rows_a_day=400).with_columns(
        p=pl.when(pl.col("id") % 97 > 0).then("p"), seen=pl.col("day")
    )
    rows = pl.concat([rows, rows[::7]])
    histories = []
    for chunk_rows in (1_000_000, 60):
        monkeypatch.setattr(batch, "CHUNK_ROWS", chunk_rows)
        monkeypatch.setattr(batch, "PIECE_ROWS", 5 * chunk_rows)
        # The first piece is held, and the rest are filed.
        monkeypatch.setattr(spill, "HELD_BYTES", 300 * chunk_rows)
        world = World(tmp_path / str(chunk_rows)).write("p.parquet", rows)
        histories.append(
            world.configure(
                {"id": id_column}, {"value": "y", "time": "seen"}, kind=kind, segments="region"
            ).fill()
        )
    assert_same_history(*histories)


def monthly_accounts():
    """Forty accounts, each scored on three days and judged ten days after each."""
    rows = scored(days=3, rows_a_day=40).with_columns(month=pl.col("id") // 40, id=pl.col("id") % 40)
    rows = rows.with_columns(day=day(0) + pl.duration(days=30 * pl.col("month")))
    return rows, rows.select("id", "month", "y", seen=pl.col("day") + pl.duration(days=10))


def test_accounts_scored_and_judged_each_month_are_refused_until_the_id_names_the_month(world):
    rows, outcomes = monthly_accounts()
    world.write("p.parquet", rows.drop("y")).write("o.parquet", outcomes)
    assert "composite id" in world.join(value="y", time="seen").failure()
    world.join({"id": ["id", "month"]}, id=["id", "month"], value="y", time="seen")
    assert totals(world.fill()) == totals_of(rows)


def test_daily_forecasts_of_a_few_stores_are_refused_when_the_id_names_only_the_store(world):
    rows = scored(days=20, rows_a_day=3).with_columns(pl.col("id") % 3)
    world.write("p.parquet", rows).write("o.parquet", rows.select("id", y="p", seen="day"))
    failure = world.join(value="y", time="seen", settings={"kind": "numeric"}).failure()
    assert "composite id" in failure
    assert "missing" not in failure  # which a numeric model does not take


def test_one_test_account_that_is_rescored_daily_does_not_stop_the_run(world):
    rows = scored(days=20).with_columns(id=pl.when(pl.col("id") % 50 > 0).then("id").otherwise(0))
    world.write("p.parquet", rows).write("o.parquet", rows.select("id", "y", seen="day"))
    assert totals(world.join(value="y", time="seen").fill())[0] == rows.height


def test_a_revised_outcome_stands_for_every_prediction_made_before_the_first(world):
    rows, outcomes = monthly_accounts()
    world.write("p.parquet", rows.drop("y"))
    world.write("o.parquet", outcomes.with_columns(pl.col("seen") + pl.duration(days=100)))
    latest = rows.with_columns(pl.last("y").over("id"))
    assert totals(world.join(value="y", time="seen").fill()) == totals_of(latest)


def test_thousands_of_segment_values_keep_their_own_rows(world):
    rows = scored(days=2, rows_a_day=6_000).with_columns(branch=pl.format("b{}", pl.col("id") % 4_999))
    bins = world.write("p.parquet", rows).configure(segments=["branch"]).fill().summary.bins
    found = bins.filter(segment="branch").group_by("value").agg(pl.sum("sum_p")).collect()
    assert dict(found.rows()) == pytest.approx(dict(rows.group_by("branch").agg(pl.sum("p")).rows()))


def test_segment_values_that_share_a_hash_in_duckdb_stay_apart(world):
    names = [f"region_{region}_store_{store}" for region in range(10) for store in range(10)]
    rows = scored(days=2, rows_a_day=101).with_columns(store=pl.Series([*names, None] * 2))
    bins = world.write("p.parquet", rows).configure(segments=["store"]).fill().summary.bins
    found = bins.filter(segment="store").group_by("value").agg(pl.sum("sum_p")).collect()
    assert dict(found.rows()) == pytest.approx(dict(rows.group_by("store").agg(pl.sum("p")).rows()))
