"""Releases, canaries and rollbacks, and versions that nobody declared."""

import tomllib
from datetime import date

import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, QUANTILE_COLUMNS, classified, forecast
from worlds import day, scored, totals, totals_of

from calibrant.monitor.checks import check_data
from calibrant.monitor.incidents import read_incidents
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources.versions import oldest_first

VERSIONED = {"id": "id", "version": "version"}
QUIET = {"false_alarms_per_year": 0.01}


def since(offset):
    return pl.col("day") >= day(offset)


def versioned(rows, is_new):
    return rows.with_columns(version=pl.when(is_new).then(pl.lit("v2")).otherwise(pl.lit("v1")))


def scaled(rows, where, factor):
    return rows.with_columns(p=pl.when(where).then(pl.col("p") * factor).otherwise("p"))


def open_kinds(world):
    return {each.kind.value for each in read_incidents(world.store) if not each.closed}


def test_a_release_that_mends_a_model_starts_its_own_reference(world):
    rows = versioned(scaled(scored(260, 200), ~since(130), 0.4), since(130))
    world.write("p.parquet", rows).configure(VERSIONED, horizon_days=5, drift=QUIET)
    assert world.run(129).reference == (day(0), day(89))
    assert open_kinds(world) == {"miscalibration"}
    world.run(132)
    assert open_kinds(world) == set()
    assert {each.closed_because for each in read_incidents(world.store)} == {"reference changed"}
    night = world.night(259)
    assert (night.verdict.status, world.history().reference) == ("healthy", (day(130), day(219)))
    page = night.report.read_text(encoding="utf-8")
    assert "v2 live</text>" in page
    assert "v2 took over from v1" in page


def test_a_bad_release_is_found_long_before_its_reference_ends(world):
    rows = versioned(scaled(scored(145, 200), since(130), 0.4), since(130))
    world.write("p.parquet", rows).configure(VERSIONED, drift={"reference": [day(0), day(59)]})
    assert world.run(144).reference[0] == day(130)
    assert open_kinds(world) == {"miscalibration"}


def test_a_canary_is_a_slice_and_may_be_withdrawn(world):
    is_canary = (pl.col("id") % 4 == 0) & since(100) & ~since(130)
    rows = versioned(scored(140, 400), is_canary)
    history = world.write("p.parquet", rows).configure(VERSIONED, drift=QUIET).run(139)
    assert (history.releases, totals(history), read_incidents(world.store)) == ((), totals_of(rows), ())
    assert history.summary.bins.filter(segment="version", value="v2").collect()["n"].sum() == 3000


def test_a_rollback_returns_to_the_old_reference_without_the_other_version_s_days(world):
    is_new = since(110) & ~since(125)
    rows = versioned(scaled(scored(130, 200), is_new, 0.3), is_new)
    history = world.write("p.parquet", rows).configure(VERSIONED, drift=QUIET).run(129)
    assert history.releases == ((day(110), "v2", "v1"), (day(125), "v1", "v2"))
    assert history.reference == (day(0), day(89))
    assert read_incidents(world.store) == ()


def with_shadow(world, is_silent, **settings):
    """A miscalibrated v1, which `is_silent` on some days, and from day 5 a shadow that is right."""
    rows = scored(60, 200)
    live = versioned(scaled(rows, True, 0.4), False).filter(~is_silent)
    world.write("p.parquet", pl.concat([live, versioned(rows, True).filter(since(5))]))
    world.configure(VERSIONED, **{"drift": QUIET} | settings)
    return live


def test_an_outage_of_the_live_version_is_no_release_of_its_shadow(world):
    live = with_shadow(world, since(40) & ~since(45))
    stopped, off = world.night(44).incidents
    assert (stopped.cause, off.kind) == ("predictions stopped", "miscalibration")
    assert "Only its shadow, v2, has scored since" in stopped.message
    assert [each.id for each in world.night(59).incidents] == [off.id]
    assert (world.history().releases, totals(world.history())) == ((), totals_of(live))
    assert pl.read_parquet(world.folder / "calibrant-output/exports/daily")["day"].n_unique() == 55


@pytest.mark.parametrize("tenths", [2, 4, 6])
def test_a_partial_outage_of_the_live_version_lets_in_no_rows_of_its_shadow(world, tenths):
    live = with_shadow(world, since(40) & (pl.col("id") % 10 >= tenths))
    history = world.fill(44)
    assert (history.releases, totals(history)) == ((), totals_of(live.filter(~since(45))))


@pytest.mark.parametrize(
    ("made", "kind", "value"),
    [(classified, "multiclass", CLASS_COLUMNS), (forecast, "numeric", QUANTILE_COLUMNS)],
)
def test_nor_is_it_one_for_a_model_with_several_outputs(world, made, kind, value):
    rows = made(30, 50)
    live = versioned(rows, False).remove(since(20) & ~since(25))
    world.write("p.parquet", pl.concat([live, versioned(rows, True).filter(since(5))]))
    world.configure(VERSIONED | {"value": value}, kind=kind, drift=QUIET)
    (stopped,) = world.night(24).incidents
    assert "Only its shadow, v2, has scored since" in stopped.message
    history = world.fill(29)
    assert history.releases == ()
    for own in history.outputs.values():
        for cells in own.summary.bins, own.in_outline.summary.bins:
            assert cells.filter(ALL_ROWS).collect()["n"].sum() == live.height


def test_an_outage_is_seen_while_the_live_version_s_old_forecasts_still_cover_the_day(world):
    rows = forecast(45, 10).join(pl.DataFrame({"h": range(1, 8)}), how="cross")
    rows = rows.with_columns(made=pl.col("day") - pl.duration(days="h"))
    live = versioned(rows, False).filter(pl.col("made") < day(20))
    world.write("p.parquet", pl.concat([live, versioned(rows, True).filter(since(5))]))
    world.configure(VERSIONED | {"value": "q0.5", "issued": "made"}, kind="numeric")
    (stopped,) = check_data(world.fill(22)).findings
    assert (stopped.cause, stopped.last) == ("predictions stopped", day(19))
    assert stopped.stand_in == ("v2", (day(20), day(21), day(22)))
    promoted = world.fill(35)
    assert (check_data(promoted).findings, promoted.releases[-1].version) == ((), "v2")


@pytest.mark.parametrize(("night", "drift"), [(47, {}), (40, {"reference": [day(40), day(99)]})])
def test_a_shadow_is_promoted_once_that_lasts_or_is_confirmed(world, night, drift):
    with_shadow(world, since(40), drift=drift)
    assert world.fill(night).releases == ((day(40), "v2", "v1"),)


def test_an_even_split_is_no_release(world):
    rows = versioned(scored(200, 3), pl.col("id").hash(1) % 2 == 0)
    assert world.write("p.parquet", rows).configure(VERSIONED).fill(199).releases == ()


@pytest.mark.parametrize(
    "names",
    [
        ["v9", "v10"],
        ["champion", "challenger"],
        ["(missing)", "1"],
        ["1.9", "1.10"],
        ["v1", "v2-preprod"],
        ["pd_2023", "pd_2024_shadow_prod"],
        ["delivery-champion", "delivery-challenger"],
    ],
)
def test_names_order_the_versions_that_began_together(names):
    assert oldest_first(dict.fromkeys(reversed(names), date.min)) == names


def twice(column, values=("v1", "v2")):
    rows = scored(3, 50).with_columns(at=pl.col("day").cast(pl.Datetime))
    again = rows.with_columns(pl.col("p") / 2, pl.col("at") + pl.duration(hours=1))
    return [
        each.with_columns(pl.lit(value).alias(column))
        for each, value in zip((rows, again), values, strict=True)
    ]


def test_a_word_inside_another_does_not_make_a_version_live(world):
    world.write("p.parquet", pl.concat(twice("version", ("v1", "product_v2")))).configure(VERSIONED)
    assert "nothing says which is live" in world.failure()


def test_versions_that_nothing_orders_are_refused_until_one_is_the_newer(world):
    live, shadow = twice("version", ("xgboost", "logit"))
    world.write("p.parquet", pl.concat([live, shadow])).configure(VERSIONED)
    assert "nothing says which is live" in world.failure()
    world.configure(VERSIONED | {"where": "NOT (version = 'logit' AND day = '2024-01-01')"})
    assert totals(world.fill()) == totals_of(live)


@pytest.mark.parametrize("time", ["day", "at"])
def test_an_undeclared_shadow_stops_the_run(world, time):
    world.write("p.csv", pl.concat(twice("Model Version"))).configure(
        {"path": "p.csv", "id": "id", "time": time}
    )
    assert 'Set `predictions.version = "Model Version"`' in world.failure()


@pytest.mark.parametrize(("column", "values"), [("model_version", ("v1", "v1")), ("row_version", (1, 2))])
def test_plain_rescoring_keeps_the_latest(world, column, values):
    first, again = twice(column, values)
    world.write("p.parquet", pl.concat([first, again])).configure({"id": "id", "time": "at"})
    assert totals(world.fill()) == totals_of(again)


@pytest.mark.parametrize("outcomes", [(), ("o.parquet",)])
def test_init_proposes_the_version(world, calibrant, monkeypatch, outcomes):
    rows = scored(30, 50).with_columns(pl.col("id") * 7 + 100, model=pl.lit("Fiesta"))
    both = pl.concat(rows.with_columns(model_version=pl.lit(name)) for name in ("1.0", "2.0"))
    world.write("p.parquet", both.drop("y") if outcomes else both).write("o.parquet", rows.select("id", "y"))
    world.config.unlink()
    monkeypatch.chdir(world.folder)
    assert calibrant("init", "p.parquet", *outcomes).status == 0
    (model,) = tomllib.loads(world.config.read_text(encoding="utf-8"))["models"].values()
    assert (model["predictions"]["version"], model["predictions"]["id"]) == ("model_version", "id")
    assert model["segments"] == ["region"]
