"""A query over any source, a column inside a struct, and a variable in a path."""

import polars as pl
import pytest
from worlds import day, scored, totals, totals_of

from calibrant.monitor.config import Source
from calibrant.monitor.errors import CalibrantError, DataError
from calibrant.monitor.kinds import KINDS
from calibrant.monitor.slices import Slice, slices_of
from calibrant.monitor.sources import usable_rows

ROWS = scored(days=4, rows_a_day=20)
HOME_WIN = "SELECT *, score1 > score2 AS won FROM source;"


def wins(tmp_path, text, **settings):
    (tmp_path / "games.csv").write_text(text)
    source = Source(path=tmp_path / "games.csv", **{"query": HOME_WIN} | settings)
    return usable_rows(source, KINDS["probability"], ["p"], "won").rows["outcome"].to_list()


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("p,score1,score2\n0.6,10,9\n0.3,2,11\n0.5,NA,1\n", {}),
        ("Games,,\n,,\np,score1,score2\n0.6,10,9\n,,\np,score1,score2\n0.3,2,11\n0.5,,1\n", {}),
        ("Games\np;score1;score2\n0,6;1.000,5;9\n0,3;2;11\n0,5;;1\n", {"decimal_separator": ","}),
        (
            "p,score1,score2\n0.6,10,9\n0.3,2,11\n0.5,,1\n0.9,3,1\n",
            {"where": "won IS NOT true OR score1 > 3"},
        ),
    ],
)
def test_an_outcome_is_derived_from_the_numbers_of_a_csv_file(tmp_path, text, settings):
    assert wins(tmp_path, text, **settings) == [1, 0, None]


@pytest.mark.parametrize("stray", ["void", "010", "03/04/2024"])
def test_numbers_are_never_compared_as_text(tmp_path, stray):
    text = f"p,score1,score2\n0.6,10,9\n0.3,{stray},{stray}\n"
    with pytest.raises(DataError, match="alphabetical order"):
        wins(tmp_path, text)
    cast = "SELECT *, try_cast(score1 AS INT) > try_cast(score2 AS INT) AS won FROM source"
    assert wins(tmp_path, text, query=cast)[0] == 1


def test_a_query_whose_rows_depend_on_other_files_is_read_afresh(world):
    query = "SELECT * REPLACE (p / (SELECT max(id) FROM source) AS p) FROM source"
    world.write("p/a.parquet", ROWS[:40]).configure({"path": "p", "query": query}).fill(10)
    history = world.write("p/b.parquet", ROWS[40:]).fill(11)
    assert totals(history) == totals_of(ROWS.with_columns(pl.col("p") / 79))


def test_both_sides_may_have_a_query(world):
    world.write("p.parquet", ROWS.drop("y")).write("o.csv", ROWS.select("id", late=pl.col("y") * 95 + 5))
    world.join(
        {"query": "FROM source"}, path="o.csv", query="SELECT id, late > 90 AS bad FROM source", value="bad"
    )
    assert totals(world.fill()) == totals_of(ROWS)


@pytest.mark.parametrize("query", [None, "FROM source"])
def test_a_column_name_reaches_into_a_struct_that_differs_between_files(world, query):
    world.write("p/a.parquet", ROWS[:30].select("day", "y", response=pl.struct(model=pl.struct(score="p"))))
    later = pl.struct("region", model=pl.struct("id", score="p"))
    world.write("p/b.parquet", ROWS[30:].select("day", "y", response=later))
    world.configure({"path": "p", "value": "Response.model.score", "query": query})
    assert totals(world.fill()) == totals_of(ROWS)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("${PLACE}", "{}/hush-hush/"),
        ("${PLACE}/*.csv", "{}/hush-hush"),
        ("${PLACE}", "{}/hush-hush/*.csv"),
        ("${PLACE}/*.csv", "./hush-hush"),
        ("hu${PLACE}sh", "sh-hu"),
    ],
)
def test_the_value_of_a_variable_is_used_and_never_shown(world, monkeypatch, path, value):
    monkeypatch.setenv("PLACE", value.format(world.folder))
    world.write("hush-hush/a.csv", ROWS[:30]).write("hush-hush/b.csv", ROWS[30:]).configure({"path": path})
    assert totals(world.fill()) == totals_of(ROWS)
    for file in filter(lambda file: file.is_file(), world.store.rglob("*")):
        text = pl.read_parquet(file).write_json() if file.suffix == ".parquet" else file.read_text()
        assert "hush-hush" not in text
    for text in ("day,q\n2024-01-01,1\n", "day,p,y\n1/2/2024,1,1\n", 'day,p,y\n"1,1,1\n2,2,2\n', "\udcff"):
        (world.folder / "hush-hush/c.csv").write_text(text, errors="surrogateescape")
        with pytest.raises(DataError, match="PLACE") as fault:
            world.fill()
        assert "hush-hush" not in str(fault.value)


def test_a_variable_that_is_not_set_is_named(world):
    with pytest.raises(CalibrantError, match="variable NOWHERE, which is not set"):
        world.configure({"path": "${NOWHERE}/p.parquet"}).fill()


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        (1_704_067_200_000_000, "epoch_microseconds"),
        (1_704_067_200_000_000_000, "epoch_nanoseconds"),
        ("1704153599999999000", "epoch_nanoseconds"),
        (45292, "excel_serial"),
        ("2024-01", "%Y-%m"),
        (202401, "%Y%m"),
        (2024, "%Y"),
    ],
)
def test_a_date_may_be_a_count_or_a_bare_month_or_year(world, written, date_format):
    world.write("p.parquet", ROWS.with_columns(day=pl.lit(written))).configure({"date_format": date_format})
    assert world.fill().days["day"].to_list() == [day(0)]


def test_crossed_segments_have_a_slice_for_each_pair_of_values(world):
    regions, channels = ['a", "b', "é\\", " north", None], [7, None]
    rows = ROWS.with_columns(region=pl.Series(regions * 20), channel=pl.Series([7] * 60 + [None] * 20))
    world.write("p/a.parquet", rows[:40]).write("p/b.parquet", rows[40:].cast({"channel": pl.Float64}))
    bins = world.configure({"path": "p"}, segments=["region × channel"]).fill().summary.bins.collect()
    sizes = bins.drop_nulls("segment").group_by("segment", "value").agg(pl.sum("n"))
    assert dict(zip(slices_of(sizes), sizes["n"], strict=True)) == {
        Slice(("region", "channel"), (region and region.strip(), channel and "7")): 15 if channel else 5
        for region in regions
        for channel in channels
    }


def test_a_segment_that_a_query_only_lists_stays_as_written(world):
    world.write("p.csv", ROWS.with_columns(release=pl.Series(["1.1", "1.10"] * 40)))
    world.configure({"path": "p.csv", "query": "SELECT day, p, y, release FROM source"}, segments=["release"])
    assert set(world.fill().summary.bins.collect()["value"]) == {None, "1.1", "1.10"}


def test_values_that_look_the_same_are_one_slice(world):
    cities = ["New York", "New\xa0York", "\ufeffNew\u202fYork\u3000", "New York\u200b"]
    world.write("p.parquet", ROWS.with_columns(city=pl.Series(cities * 20), zone=pl.lit("a")))
    bins = world.configure(segments=["city", ["city", "zone"]]).fill().summary.bins.collect()
    assert set(bins["value"]) == {None, "New York", '["New York", "a"]'}
