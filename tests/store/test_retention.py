"""Retention freezes, a small loss corrects, any other loss holds, and an edit is judged by its effect."""

import numpy as np
import polars as pl
import pytest
from worlds import day, events_of, scored, totals, totals_of

from calibrant.monitor.incidents import acknowledge, read_incidents

ROWS = scored(days=20, rows_a_day=200)
EVENTS = events_of(ROWS, np.arange(ROWS.height) % 3)
OFFSET, PLACE = pl.col("id") // 200, pl.col("id") % 200
FEED = {"horizon_days": 3, "time": "seen", "missing": "negative"}


def offsets(days):
    return [(each - day(0)).days for each in days]


def frozen(world):
    return offsets(world.history().days.filter("frozen")["day"])


def open_incidents(world):
    return [incident for incident in read_incidents(world.store) if not incident.closed]


def open_causes(world):
    return [incident.cause for incident in open_incidents(world)]


@pytest.fixture
def table(world):
    """Outcomes are a column."""
    world.write("p.parquet", ROWS).configure({"id": "id"}).run(19)
    return world


@pytest.fixture
def feed(world):
    """Outcomes are a feed of dated events."""
    world.write("p.parquet", ROWS.drop("y")).write("o.parquet", EVENTS).join(**FEED).run(20)
    return world


class TestRetention:
    @pytest.mark.parametrize(
        "blank", [pl.lit(None, pl.Int64), -1 - pl.col("id")], ids=["nulls", "pseudonyms"]
    )
    @pytest.mark.parametrize(
        ("file", "rows"), [("p.parquet", ROWS.drop("y")), ("o.parquet", EVENTS)], ids=list("po")
    )
    def test_blanked_ids_freeze_the_oldest_days(self, feed, file, rows, blank):
        feed.write(file, rows.with_columns(id=pl.when(OFFSET < 6).then(blank).otherwise("id")))
        assert totals(feed.run(20)) == totals_of(ROWS[:3_600])
        assert (frozen(feed), open_causes(feed)) == ([*range(6)], [])
        assert feed.night(20).days_read == 0

    def test_blanked_scores_freeze_them_too(self, table):
        table.write("p.parquet", ROWS.with_columns(p=pl.when(OFFSET >= 4).then("p")))
        assert (totals(table.run(19)), open_causes(table)) == (totals_of(ROWS), [])

    def test_the_day_that_a_purge_has_only_begun_on_is_frozen(self, table):
        assert totals(table.write("p.parquet", ROWS[403:]).run(19)) == totals_of(ROWS)
        assert frozen(table) == [0, 1, 2]

    @pytest.mark.parametrize(
        ("horizon", "purged", "days"), [(18, 403, [0, 1, 2]), (18, 401, [0, 1]), (20, 3, [])]
    )
    def test_so_is_a_young_day_unless_the_loss_may_be_a_correction(self, world, horizon, purged, days):
        world.write("p.parquet", ROWS).configure({"id": "id"}, horizon_days=horizon).fill(19)
        world.write("p.parquet", ROWS[purged:]).fill(20)
        assert frozen(world) == days

    def test_a_purge_of_rare_events_passes_over_days_that_had_none(self, world):
        rows = ROWS.with_columns(y=pl.col("y") * (OFFSET % 2))
        world.write("p.parquet", rows.drop("y")).join(missing="negative")
        world.write("o.parquet", rows.filter(y=1).select("id")).fill(19)
        history = world.write("o.parquet", rows.filter(OFFSET > 6, y=1).select("id")).fill(19)
        assert (frozen(world), history.held_days) == ([1, 3, 5], ())

    def test_a_snapshot_of_the_same_accounts_is_not_taken_for_moved_rows(self, world):
        accounts = ROWS[:200]
        for night in range(4):
            window = [accounts.with_columns(day=day(offset)) for offset in (night, night + 1)]
            history = world.write("p.parquet", pl.concat(window)).configure({"id": "id"}).fill(night + 1)
        assert history.days["rows"].to_list() == [200] * 5


class TestCorrections:
    def test_one_cancelled_loan_of_fifteen_is_a_correction(self, world):
        rows = scored(days=40, rows_a_day=15)
        world.write("p.parquet", rows).configure({"id": "id"}, horizon_days=10).run(38)
        rest = rows.filter(pl.col("id") != 35 * 15)
        assert not world.write("p.parquet", rest).run(39).days["frozen"].any()
        assert (open_causes(world), totals(world.fill(60))) == ([], totals_of(rest))

    @pytest.mark.parametrize(("lost", "is_held"), [(10, False), (11, True)])
    def test_up_to_a_twentieth_of_the_rows_is_a_correction(self, table, lost, is_held):
        rest = ROWS.filter(~pl.col("id").is_in(ROWS.filter(OFFSET == 7, y=0)["id"][:lost].to_list()))
        assert totals(table.write("p.parquet", rest).run(19)) == totals_of(ROWS if is_held else rest)
        assert open_causes(table) == ["rows deleted"] * is_held

    def test_a_few_rows_that_hold_many_of_the_events_are_not(self, table):
        rest = ROWS.filter(~pl.col("id").is_in(ROWS.filter(OFFSET == 7, y=1)["id"][:8].to_list()))
        assert offsets(table.write("p.parquet", rest).fill(19).held_days) == [7]

    @pytest.mark.parametrize("horizon", [3, 30], ids=["mature", "young"])
    def test_a_slow_leak_is_held_once_it_adds_up(self, world, horizon):
        world.write("p.parquet", ROWS.drop("y")).write("o.parquet", EVENTS)
        world.join(**FEED | {"horizon_days": horizon}).fill(22)
        leaking = EVENTS.filter(OFFSET == 9)["id"].to_list()
        for lost in range(1, 7):
            history = world.write("o.parquet", EVENTS.filter(~pl.col("id").is_in(leaking[:lost]))).fill(22)
        assert offsets(history.held_days) == [9]
        assert history.days["events"][9] == len(leaking) - len(leaking) // 20

    @pytest.mark.parametrize("id_column", ["id", None])
    @pytest.mark.parametrize(
        "stamped",
        [
            pl.when(OFFSET == 11).then(10).otherwise(OFFSET),
            pl.when(OFFSET.is_in([3, 9, 15]), PLACE < 50).then(12).otherwise(OFFSET),
            OFFSET - (PLACE < 70),
        ],
        ids=["a batch a day early", "from several days", "every day's first hours"],
    )
    def test_rows_whose_date_is_mended_count_once(self, world, stamped, id_column):
        world.write("p.parquet", ROWS.with_columns(day=day(0) + pl.duration(days=stamped)))
        world.configure({"id": id_column}).fill(19)
        history = world.write("p.parquet", ROWS).fill(19)
        assert (totals(history), history.days["rows"].to_list()) == (totals_of(ROWS), [200] * 20)

    def test_a_loss_on_every_day_is_no_retention(self, table):
        assert offsets(table.write("p.parquet", ROWS.filter(PLACE < 60)).fill(19).held_days) == [
            *range(1, 20)
        ]
        assert (
            table.write("p.parquet", ROWS.filter(PLACE > 0)).fill(19).days["rows"][1:].to_list() == [199] * 19
        )

    def test_new_events_of_a_feed_that_runs_a_day_behind_do_not_hide_a_lost_file(self, world):
        rows = ROWS[:1_600].with_columns(y=(PLACE < 50).cast(pl.Int64))
        events = events_of(rows, np.arange(rows.height) % 10)
        world.write("p.parquet", rows).join(path="o", **FEED | {"horizon_days": 30})
        for offset in range(9):
            world.write(f"o/{offset}.parquet", events.filter(seen=day(offset)))
        world.fill(9)
        (world.folder / "o/7.parquet").unlink()
        assert world.write("o/9.parquet", events.filter(seen=day(9))).fill(10).days["frozen"].all()

    @pytest.fixture
    def answers(self, world):
        """A feed of all outcomes, which brings a tenth of each day's every night. The store is at day 8."""
        rows = ROWS[:1_600].with_columns(seen=pl.col("day") + pl.duration(days=PLACE % 10))
        world.write("p.parquet", rows.drop("y")).write("o.parquet", rows)
        world.join(value="y", time="seen", horizon_days=10).fill(8)
        return rows

    def test_new_outcomes_do_not_hide_lost_ones(self, world, answers):
        world.write("o.parquet", answers.filter(pl.col("seen") != day(7)))
        assert offsets(world.fill(9).days.filter("frozen")["day"]) == [*range(8)]
        assert world.fill(20).days["frozen"].all()
        assert totals(world.write("o.parquet", answers).fill(20)) == totals_of(answers)

    def test_outcomes_that_are_revised_and_dated_anew_are_not_lost(self, world, answers):
        is_revised = pl.col("seen") == day(7)
        answers = answers.with_columns(
            y=pl.when(is_revised).then(0).otherwise("y"),
            seen=pl.when(is_revised).then(day(9)).otherwise("seen"),
        )
        assert not world.write("o.parquet", answers).fill(9).days["frozen"].any()
        assert totals(world.fill(20)) == totals_of(answers)

    def test_late_rows_do_not_pass_for_the_lost_ones(self, table):
        late = scored(days=20, rows_a_day=200, seed=1).filter(OFFSET == 8).with_columns(-pl.col("id"))
        table.write("p.parquet", pl.concat([ROWS.filter(OFFSET != 7), late]))
        assert offsets(table.fill(19).held_days) == [7]

    def test_labels_that_are_mended_as_one_row_is_erased_restate_the_day(self, world):
        inverted = ROWS.with_columns(y=pl.when(OFFSET == 7).then(1 - pl.col("y")).otherwise("y"))
        world.write("p.parquet", inverted).fill(19)
        rest = ROWS.filter(pl.col("id") != 1_400)
        assert totals(world.write("p.parquet", rest).fill(19)) == totals_of(rest)

    def test_an_event_that_is_relabelled_is_revised_and_one_that_is_blanked_is_lost(self, world):
        labelled = ROWS.select("id", "y", seen="day")
        world.write("p.parquet", ROWS.drop("y")).write("o.parquet", labelled).join(value="y", **FEED).fill(22)
        cured = pl.col("y") * ((OFFSET != 5) | (PLACE < 100))
        assert totals(world.write("o.parquet", labelled.with_columns(cured)).fill(22)) == totals_of(
            ROWS.with_columns(cured)
        )
        world.write("o.parquet", labelled.with_columns(pl.when(OFFSET != 12).then(cured)))
        assert offsets(world.fill(22).held_days) == [12]


class TestHolds:
    def test_a_hole_is_held_until_its_rows_are_restored(self, table):
        assert totals(table.write("p.parquet", ROWS.filter(~OFFSET.is_in([7, 8]))).run(19)) == totals_of(ROWS)
        (incident,) = open_incidents(table)
        assert "run --model m --restate 2024-01-08 2024-01-09" in incident.message
        assert totals(table.run(20, rebuild=True)) == totals_of(ROWS)
        assert [each.id for each in open_incidents(table)] == [incident.id]
        table.write("p.parquet", ROWS).run(20)
        assert [each.closed_because for each in read_incidents(table.store)] == ["recovered"]

    def test_an_acknowledged_hold_comes_back_when_many_more_days_are_lost(self, table):
        (hold,) = table.write("p.parquet", ROWS.filter(OFFSET != 7)).night(19).incidents
        acknowledge(table.store, hold.id, day(19), "data", "One day is lost for good", None)
        night = table.write("p.parquet", ROWS.filter(~OFFSET.is_between(7, 14))).night(19)
        assert [(each.id, each.acknowledged) for each in night.incidents] == [(hold.id, None)]

    def test_a_restatement_accepts_its_own_days_alone(self, table):
        is_kept = (OFFSET > 1) & (~OFFSET.is_in([7, 12]) | (PLACE < 100))
        table.write("p.parquet", ROWS.filter(is_kept)).run(19)
        history = table.run(19, restate=(7, 7))
        assert totals(history) == totals_of(ROWS.filter((OFFSET != 7) | (PLACE < 100)))
        assert (frozen(table), offsets(history.held_days)) == ([0, 1, 12], [12])
        table.run(19, restate=(12, 12))
        assert {each.closed_because for each in read_incidents(table.store)} == {"restated"}

    def test_a_held_day_becomes_history_once_retention_reaches_it(self, table):
        table.write("p.parquet", ROWS.filter(OFFSET != 7)).run(19)
        history = table.write("p.parquet", ROWS.filter(OFFSET > 7)).run(19)
        assert (history.held_days, totals(history)) == ((), totals_of(ROWS))
        assert [each.closed_because for each in read_incidents(table.store)] == ["restated"]

    def test_a_rebuild_recovers_purged_days_when_the_state_is_damaged(self, table):
        table.write("p.parquet", ROWS[1_000:]).run(19)
        (table.store / "days.parquet").write_bytes(b"damaged")
        assert totals(table.run(19, rebuild=True)) == totals_of(ROWS)

    def test_a_purged_day_whose_summary_is_damaged_is_given_up_only_by_name(self, table):
        table.write("p.parquet", ROWS[1_000:]).run(19)
        next(table.store.glob("bins/*")).write_bytes(b"damaged")
        assert "--restate" in table.night(19, rebuild=True).failure
        assert totals(table.run(19, rebuild=True, restate=(0, 4))) == totals_of(ROWS[1_000:])


class TestEdits:
    CHANCE = pl.lit(pl.Series(np.random.default_rng(1).random(13_000)))
    DRIFTED = scored(130, 100).with_columns(  # the odds double from day 100
        y=pl.when(pl.col("id") < 10_000)
        .then("y")
        .otherwise((2 * pl.col("p") / (1 + pl.col("p")) > CHANCE).cast(int))
    )
    LABELLED = DRIFTED.with_columns(y=pl.col("y").replace_strict({1: "bad", 0: "good"}))
    BAD = ({"value": "y", "positive": "bad"},)

    @pytest.fixture
    def purged(self, world):
        """A drift is open, and the days of its reference are in the store alone."""
        world.write("p.parquet", self.LABELLED).configure(None, *self.BAD).run(128)
        world.write("p.parquet", self.LABELLED[10_500:])
        return world

    @pytest.mark.parametrize(
        "edit",
        [
            {"outcomes": BAD[0] | {"negative": "good"}},
            {"top": 'timezone = "Europe/London"'},
            {"predictions": {"where": "p >= 0", "id": "id"}},
        ],
        ids=["the advised label", "a zone for plain dates", "a filter that keeps all"],
    )
    def test_an_edit_that_changes_no_figure_keeps_the_history_and_the_drift(self, purged, edit):
        (drift,) = open_incidents(purged)
        history = purged.configure(**{"outcomes": self.BAD[0]} | edit).run(129)
        assert totals(history) == totals_of(self.DRIFTED)
        assert [incident.id for incident in open_incidents(purged)] == [drift.id]

    def test_a_column_renamed_in_the_source_and_the_config_keeps_them_too(self, purged):
        purged.write("p.parquet", self.LABELLED[10_500:].rename({"p": "pd"}))
        assert totals(purged.configure({"value": "pd"}, *self.BAD).fill(129)) == totals_of(self.DRIFTED)

    def test_any_other_edit_is_an_incident_and_no_recovery(self, purged):
        north = {"where": "region = 'north'"}
        night = purged.configure(north, *self.BAD).night(129)
        assert totals(purged.history()) == totals_of(self.DRIFTED[10_500:].filter(region="north"))
        assert "history left out" in open_causes(purged)
        assert [each.closed_because for each in read_incidents(purged.store) if each.closed] == [
            "settings changed"
        ]
        assert any("began on 2024-01-01" in note and "2024-04-15" in note for note in night.notes)

        assert totals(purged.configure(None, *self.BAD).run(129)) == totals_of(self.DRIFTED)
        assert open_causes(purged) == ["level"]

    def test_the_days_left_out_can_be_given_up(self, purged):
        purged.configure({"where": "region = 'north'"}, *self.BAD).run(129)
        assert purged.run(129, restate=(0, 104)).days["day"][0] == day(105)
        assert "history left out" not in open_causes(purged)

    def test_a_new_reference_closes_a_drift_but_not_as_recovered(self, purged):
        purged.configure(None, *self.BAD, drift={"reference": [day(100), day(128)]}).run(129)
        closed = [each for each in read_incidents(purged.store) if each.kind == "drift"]
        assert [each.closed_because for each in closed] == ["reference changed"]

    def test_days_that_a_new_filter_drops_leave_the_figures_but_not_the_store(self, table):
        night = table.configure({"id": "id", "where": f"day >= '{day(5)}'"}).night(19)
        assert (totals(table.history()), open_causes(table)) == (
            totals_of(ROWS[1_000:]),
            ["history left out"],
        )
        assert any("reference period has moved" in note for note in night.notes)
        assert totals(table.write("p.parquet", ROWS[600:]).configure({"id": "id"}).fill(19)) == totals_of(
            ROWS
        )

    def test_a_filter_that_differs_only_in_case_is_another_filter(self, world):
        rows = ROWS.with_columns(region=pl.when(PLACE < 80).then(pl.lit("A")).otherwise(pl.lit("a")))
        world.write("p.parquet", rows).configure({"where": "region = 'A'"}).fill(19)
        world.write("p.parquet", rows[800:]).configure({"where": "region = 'a'"}).fill(19)
        assert totals(world.fill(19)) == totals_of(rows[800:].filter(region="a"))

    def test_a_new_table_that_holds_the_newer_days_keeps_the_older(self, world):
        world.write("p.duckdb", ROWS, "a").write("p.duckdb", ROWS[800:], "b")
        for name in "ab":
            assert totals(world.configure({"path": "p.duckdb", "table": name}).fill(19)) == totals_of(ROWS)

    def test_another_models_file_is_not_pooled_with_the_frozen_days(self, table):
        other = scored(days=20, rows_a_day=200, seed=1, rate=1)[800:]
        table.write("p.parquet", ROWS[800:]).fill(19)
        table.write("other.parquet", other).configure({"path": "other.parquet", "id": "id"})
        assert totals(table.fill(19)) == totals(table.fill(19)) == totals_of(other)
        assert totals(table.configure({"id": "id"}).fill(19)) == totals_of(ROWS)

    def test_a_new_path_with_a_new_filter_is_no_purge(self, table):
        table.write("q.parquet", ROWS).configure({"path": "q.parquet", "where": "region = 'north'"})
        assert totals(table.fill(19)) == totals_of(ROWS.filter(region="north"))
