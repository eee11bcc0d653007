"""`calibrant check` finds what would spoil the first night, and leaves sound data alone."""

import numpy as np
import polars as pl
import pytest
from webhook import webhook
from worlds import day, events_of, scored

LAST = 149
ROWS = scored(days=LAST + 1, rows_a_day=100, rate=-2)
DELAYS = np.random.default_rng(5).integers(0, 41, ROWS.height)
HAS_ARRIVED = pl.col("day") + pl.duration(days=pl.lit(pl.Series(DELAYS))) <= day(LAST)
EVENTS = events_of(ROWS, DELAYS).filter(pl.col("seen") <= day(LAST))


@pytest.fixture
def check(world, calibrant):
    world.write("p.parquet", ROWS)
    return lambda *options: calibrant("check", "--config", world.config, "--as-of", day(LAST), *options)


def assert_fault(result, *words):
    assert (result.status, "Fault" in result.err) == (1, True), result.out
    assert all(word in result.err for word in words), result.err


def assert_sound(result):
    assert (result.status, result.err) == (0, "")


def test_sound_data_passes_and_nothing_is_written(world, check):
    before = set(world.folder.rglob("*"))
    result = check()
    assert_sound(result)
    assert f"15,000 are mature and have an outcome: {ROWS['y'].sum():,} events" in result.out
    assert set(world.folder.rglob("*")) == before


def test_a_missing_column_is_named_and_the_next_model_is_still_checked(world, check):
    sound = world.config.read_text().replace("models.m", "models.next")
    world.configure(segments=["regoin"]).config.write_text(world.config.read_text() + sound)
    result = check()
    assert_fault(result, "no column 'regoin'", "Did you mean 'region'")
    assert "next: passed" in result.out
    assert_sound(check("--model", "next"))


def test_an_output_folder_that_cannot_be_made_is_refused(world, check):
    world.configure(top='output = "p.parquet/out"')
    assert (check().status, "Set `output`" in check().err) == (2, True)


def test_a_join_that_matches_little(world, check):
    mangled = pl.when(pl.col("id") % 10 == 0).then("id").otherwise(pl.col("id") + 10**6)
    world.write("o.parquet", ROWS.select("y", id=mangled)).join(value="y")
    assert_fault(check(), "matches only 10%", "13,500 of the outcomes' 15,000 ids")
    world.write("o.parquet", EVENTS.with_columns(id=mangled)).join(
        horizon_days=40, time="seen", missing="negative"
    )
    assert_fault(check(), "The join matches little")


def test_other_models_events_and_declined_cases_are_no_poor_match(world, check):
    feed = pl.concat([EVENTS, EVENTS.with_columns(pl.col("id") + 10**6)])
    world.write("o.parquet", feed).join(horizon_days=40, time="seen", missing="negative")
    assert_sound(check())
    world.write("o.parquet", ROWS.filter(pl.col("p") < 0.08).select("id", "y")).join(
        {"observed": "p < 0.08"}, value="y"
    )
    assert_sound(check())


def test_sales_that_list_no_zeros_are_named_and_random_gaps_are_not(world, check):
    random = np.random.default_rng(7)
    forecast = random.uniform(0.5, 12, ROWS.height)
    rows = ROWS.with_columns(p=forecast, y=random.poisson(forecast))
    world.write("p.parquet", rows).join(settings={"kind": "numeric"}, value="y")
    world.write("o.parquet", rows.filter(pl.col("y") > 0).select("id", "y"))
    assert_fault(check(), "leave out zeros", f"{(rows['y'] == 0).sum():,} mature rows")
    world.write("o.parquet", rows.filter(pl.col("id") % 20 > 0).select("id", y=pl.col("y") + 1))
    assert_sound(check())


def test_ids_that_recur_and_the_composite_id_that_mends_them(world, check):
    stores = ROWS.with_columns(id=pl.col("id") % 100)
    world.write("p.parquet", stores).write("o.parquet", stores.select("id", "day", "y"))
    world.join(value="y", time="day")
    assert_fault(check(), "Ids recur on both sides", "composite")
    world.write("o.parquet", stores.head(100).select("id", "y")).join(value="y")
    assert_fault(check(), "Ids recur", "same outcome")
    world.write("o.parquet", stores.select("id", "day", "y")).join(
        {"id": ["id", "day"]}, id=["id", "day"], value="y"
    )
    assert_sound(check())


def test_rescoring_within_a_day_is_only_a_warning(world, check):
    first = ROWS.with_columns(pl.col("day").cast(pl.Datetime), p=0.5)
    later = ROWS.with_columns(pl.col("day").cast(pl.Datetime) + pl.duration(hours=1))
    world.write("p.parquet", pl.concat([first.gather_every(10), later])).write(
        "o.parquet", ROWS.select("id", "y")
    )
    world.join(value="y")
    result = check()
    assert (result.status, "Warning: Ids recur within a day: 1,500 of" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("sign", "outcomes", "settings"),
    [
        ("Outcomes thin out", ROWS.filter(HAS_ARRIVED).select("id", "y"), {"value": "y"}),
        ("The event rate falls away", ROWS.select("id", y=pl.col("y") * HAS_ARRIVED), {"value": "y"}),
        ("The event rate falls away", EVENTS.select("id"), {"missing": "negative"}),
        (
            "came later",
            ROWS.select("id", "y", seen=pl.col("day") + pl.duration(days=pl.lit(pl.Series(DELAYS)))),
            {"value": "y", "time": "seen"},
        ),
    ],
    ids=["blank until known", "0 until known", "events only", "dated"],
)
def test_a_horizon_that_is_too_short_and_the_right_one(world, check, sign, outcomes, settings):
    world.write("o.parquet", outcomes).join(horizon_days=0, **settings)
    assert_fault(check(), sign, "too short", "`horizon_days`")
    world.join(horizon_days=40, **settings)
    assert_sound(check())


@pytest.mark.parametrize(
    "odds", [[1] * 100 + [0.7] * 50, [1] * 30 + [5] * 90 + [1] * 30], ids=["drift", "spike"]
)
def test_real_changes_in_the_event_rate_are_not_blamed_on_the_horizon(world, check, odds):
    scaled = ROWS["p"].to_numpy() * np.repeat(odds, 100)
    chance = scaled / (1 - ROWS["p"].to_numpy() + scaled)
    world.write("p.parquet", ROWS.with_columns(y=np.random.default_rng(6).random(ROWS.height) < chance))
    assert_sound(check())


def test_a_score_for_the_opposite_label(world, check):
    world.configure(outcomes={"value": "y", "positive": 0})
    assert_fault(check(), "opposite label")


def test_an_old_extract_is_a_warning_and_is_judged_as_of_its_last_day(world, check, calibrant):
    world.write("o.parquet", EVENTS).join(horizon_days=40, time="seen", missing="negative")
    result = calibrant("check", "--config", world.config)
    assert (result.status, f"calibrant run --as-of {day(LAST)}" in result.err) == (0, True)


@pytest.mark.parametrize("is_cut", [True, False], ids=["taken that day", "with a later outcome"])
def test_an_old_extract_is_judged_as_a_check_on_that_day_would(world, check, calibrant, is_cut):
    later = EVENTS.head(0 if is_cut else 1).with_columns(seen=day(400_000))
    world.write("o.parquet", pl.concat([EVENTS, later])).join(
        horizon_days=40, time="seen", missing="negative"
    )
    result = calibrant("check", "--config", world.config)
    assert f"--as-of {day(LAST)}" in result.err
    assert result.out == check().out


def test_channels_are_validated_and_hear_only_when_asked(world, check, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    assert_fault(check("--notify"), "no channel")
    with webhook() as (url, posts):
        world.configure(
            {"value": "gone"}, top=f'notify.urls = ["{url}", "nosuch://secret", "${{UNSET_URL}}"]'
        )
        result = check()
        assert_fault(result, "channel 2 (nosuch)", "UNSET_URL is not set")
        assert (posts, "secret" in result.out + result.err) == ([], False)
        world.configure(top=f'notify.urls = ["{url}"]')
        assert_sound(check("--notify"))
    assert [post["title"] for post in posts] == ["Calibrant: test message"]


def amounts(rows, signal=1.0):
    random = np.random.default_rng(8)
    forecast = random.lognormal(3, 0.6, rows.height)
    return rows.with_columns(p=forecast, y=signal * forecast + random.normal(50, 10, rows.height))


@pytest.mark.parametrize(("kind", "rows"), [("probability", ROWS), ("numeric", amounts(ROWS))])
def test_a_join_that_pairs_the_wrong_rows(world, check, kind, rows):
    world.write("p.parquet", rows).join(settings={"kind": kind}, value="y")
    world.write("o.parquet", rows.select("id", pl.col("y").shuffle(seed=1)))
    assert_fault(check(), "bear no relation", "row number")
    world.write("o.parquet", rows.select("id", "y"))
    assert_sound(check())


def test_a_weak_and_overconfident_model_is_not_taken_for_a_wrong_join(world, check):
    chance = 0.13 + 0.15 * ROWS["p"].to_numpy()  # an AUC of about 0.53
    world.write("p.parquet", ROWS.with_columns(y=np.random.default_rng(9).random(ROWS.height) < chance))
    assert_sound(check())
    world.write("p.parquet", amounts(ROWS, signal=0.05)).configure(kind="numeric")
    assert_sound(check())


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("probability", ROWS.tail(80).with_columns(y=pl.col("id") % 6 == 0)),
        ("probability", ROWS.with_columns(p=0.15)),
        ("numeric", amounts(ROWS.tail(12), signal=0)),
        ("numeric", amounts(ROWS).with_columns(p=70.0)),
    ],
    ids=["few events", "one score", "few amounts", "one forecast"],
)
def test_too_little_to_tell_a_relation_by_is_said_and_is_no_fault(world, check, kind, rows):
    world.write("p.parquet", rows).configure(kind=kind)
    result = check()
    assert "relation" not in result.err
    assert "to tell whether the two are related" in result.out


@pytest.mark.parametrize("step", ["flows.rehearsal.assess", "flows.rehearsal.write_report"])
def test_a_crash_in_a_late_step_is_a_fault_and_not_ready(check, monkeypatch, step):
    monkeypatch.setattr(f"calibrant.{step}", lambda *given: [][0])
    result = check()
    assert_fault(result, "Calibrant itself failed", "IndexError")
    assert "Ready" not in result.out
