"""The same rows give the same summary, wherever and however they are kept."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime

import duckdb
import polars as pl
import pytest
from worlds import World, assert_same_history, cells, day, scored, totals, totals_of

ROWS = scored()
HOSTILE = ["<script>", "=1+1", "'; DROP TABLE rows; --", "../x", "<!channel>", '"', "{{ 7 * 7 }}"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("clean")).write("p.parquet", ROWS)
    history = world.configure(segments=["region"]).fill()
    assert totals(history) == totals_of(ROWS)
    return history


@pytest.mark.parametrize(
    "source",
    [
        {"path": "p.csv"},
        {"path": "p.duckdb", "table": "ROWS"},
        {"path": "p.duckdb", "query": "SELECT * FROM rows -- all of them"},
        {"path": "parts/*.parquet"},
        {"path": "hive"},
        {"path": "hive/**/*.parquet"},
        {"path": "odd [1]'s/*.parquet"},
    ],
    ids=str,
)
def test_every_kind_of_source_gives_the_same_summary(world, clean, source):
    world.write("p.csv", ROWS).write("p.duckdb", ROWS).write("odd [1]'s/p[0].parquet", ROWS)
    world.write("parts/a.parquet", ROWS[:123]).write(
        "parts/b.parquet", ROWS[123:].select(reversed(ROWS.columns))
    )
    for (when, region), rows in ROWS.partition_by("day", "region", as_dict=True, include_key=False).items():
        world.write(f"hive/day={when}/region={region}/0.parquet", rows)
    world.write("hive/_temporary/0.parquet", ROWS)
    assert_same_history(world.configure(source, segments=["region"]).fill(), clean)


@pytest.mark.parametrize(
    ("predictions", "outcomes"),
    [
        ({"path": "p.parquet"}, {"path": "o.csv"}),
        ({"path": "p.csv"}, {"path": "o.duckdb", "table": "rows"}),
        ({"path": "p.duckdb", "table": "rows"}, {"path": "p.duckdb", "query": "FROM labels"}),
        ({"path": "p.duckdb", "query": "FROM rows"}, {"path": "o.duckdb", "query": "FROM rows;"}),
        ({"path": "p.parquet", "id": ["id", "day"]}, {"path": "o.csv", "id": ["id", "day"]}),
    ],
    ids=str,
)
def test_a_join_gives_the_summary_of_one_table(world, clean, predictions, outcomes):
    labels = ROWS.select("id", "day", "y").sample(fraction=1, shuffle=True, seed=1)
    for suffix in ("parquet", "csv", "duckdb"):
        world.write(f"p.{suffix}", ROWS.drop("y")).write(f"o.{suffix}", labels)
    world.write("p.duckdb", labels, table="labels")
    world.join(predictions, settings={"segments": ["region"]}, value="y", **outcomes)
    assert_same_history(world.fill(), clean)


CSV = ROWS.write_csv()
SAVED = {
    "semicolons": CSV.replace(",", ";").encode(),
    "tabs": CSV.replace(",", "\t").encode(),
    "byte-order mark and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "empty rows": (CSV.replace("\n", "\n\n", 5) + ",,,,\n" * 60).encode(),
    "empty lines first": f"\n\n{CSV}".encode(),
    "a repeated header": (ROWS[:99].write_csv() + ROWS[99:].write_csv()).encode(),
    "a title": f"Scores for January\n\n{CSV}".encode(),
    "a title padded by a spreadsheet": f"Scores for January,,,,\n,,,,\n{CSV}".encode(),
    "case and padding": CSV.replace("id,day,p,y,region", "ID , Day,P ,Y, REGION")
    .replace(",north", ", north ")
    .encode(),
    "quotes everywhere": ROWS.write_csv(quote_style="always").encode(),
    "true and false": ROWS.with_columns(pl.col("y") == 1).write_csv().replace("true", "TRUE").encode(),
    "1.0 and 0.0": ROWS.cast({"y": float}).write_csv().encode(),
    "an offset after a space": ROWS.write_csv(date_format="%Y-%m-%d 09:30:00 -0500").encode(),
    "times of day": ROWS.cast({"day": pl.Datetime}).write_csv().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(world, clean, form):
    (world.folder / "p.csv").write_bytes(SAVED[form])
    history = world.configure({"path": "p.csv"}, segments=["region"]).fill()
    assert_same_history(history, clean)
    assert history.undated == ()


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (ROWS.write_csv(separator=";", decimal_comma=True).encode(), {"decimal_separator": ","}),
        (ROWS.write_csv(date_format="%d/%m/%Y").encode(), {"date_format": "%d/%m/%Y"}),
        (ROWS.write_csv(date_format="%m/%d/%y").encode(), {"date_format": "%m/%d/%y"}),
        (ROWS.write_csv(date_format="%d-%b-%Y").encode(), {"date_format": "%d-%b-%Y"}),
        (ROWS.write_csv(date_format="%Y.%m.%d").encode(), {"date_format": "%Y.%m.%d"}),
        (ROWS.write_csv(date_format="%Y%m%d").encode(), {"date_format": "%Y%m%d"}),
        (
            ROWS.with_columns(pl.col("day").dt.epoch("s")).write_csv().encode(),
            {"date_format": "epoch_seconds"},
        ),
        (
            ROWS.with_columns(note=pl.lit("café")).write_csv().replace("id,", "nº,").encode("latin-1"),
            {"encoding": "latin-1"},
        ),
        (CSV.encode("utf-16"), {"encoding": "utf-16"}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_ambiguous_file_names_its_setting_and_is_right_once_that_is_set(world, clean, content, setting):
    (world.folder / "p.csv").write_bytes(content)
    assert f"`{next(iter(setting))}`" in world.configure({"path": "p.csv"}, segments=["region"]).failure()
    assert_same_history(world.configure({"path": "p.csv"} | setting, segments=["region"]).fill(), clean)


def test_a_folder_may_mix_files_with_and_without_a_title(world, clean):
    world.write("p/a.csv", ROWS[:200]).write("p/c.csv", ROWS[400:])
    (world.folder / "p/b.csv").write_text("February,,,,\n" + ROWS[200:400].write_csv())
    assert_same_history(world.configure({"path": "p"}, segments=["region"]).fill(), clean)


def test_ids_and_dates_that_went_through_a_spreadsheet_still_join(world, clean):
    world.write("p.parquet", ROWS.with_columns(pl.col("id").cast(str).str.zfill(6)))
    (world.folder / "o.csv").write_text(ROWS.write_csv(date_format="%d/%m/%Y"))
    ids = {"id": ["id", "day"]}
    world.join(ids, settings={"segments": ["region"]}, path="o.csv", value="y", date_format="%d/%m/%Y", **ids)
    assert_same_history(world.fill(), clean)


def test_a_few_amounts_with_a_thousands_mark_are_never_dropped(world):
    world.write("p.csv", {"day": day(0), "p": ["5"] * 99 + ["1,200.5"], "y": 1})
    assert "decimal_separator" in world.configure({"path": "p.csv"}, kind="numeric").failure()
    history = world.configure({"path": "p.csv", "decimal_separator": "."}, kind="numeric").fill()
    assert history.mature().bins.collect()["sum_error"].sum() == 99 * 4 + 1199.5


def test_odd_column_names_and_segment_values_stay_text(world):
    rows = ROWS.with_columns(region=pl.lit(pl.Series(HOSTILE)).gather(pl.col("id") % len(HOSTILE)))
    names = {"p": 'the "score"', "region": "it's; a {{ region }}", "y": "day", "day": "outcome"}
    world.write("p.parquet", rows.rename(names))
    world.configure({"value": names["p"], "time": "outcome"}, {"value": "day"}, segments=[names["region"]])
    history = world.run()
    assert totals(history) == totals_of(ROWS)
    assert set(cells(history)[0]["value"]) == {None, *HOSTILE}


def test_an_accent_spelled_two_ways_is_one_slice(world):
    world.write("p.parquet", {"day": day(0), "p": 0.5, "y": 1, "s": ["Z\u00fcrich", "Zu\u0308rich"]})
    assert cells(world.configure(segments=["s"]).fill())[0]["value"].to_list() == [None, "Zürich"]


def test_null_and_empty_segment_values_are_one_slice_of_their_own(world):
    world.write(
        "p.parquet", {"day": day(0), "p": 0.5, "y": 1, "s": ["a", None, "", " "], "f": [1.0, 1.0, 2.5, None]}
    )
    bins = cells(world.configure(segments=["s", "f"]).fill())[0]
    assert set(bins.select("segment", "value", "n").rows()) == {
        (None, None, 4),
        *(("s", "a", 1), ("s", None, 3)),
        *(("f", "1", 2), ("f", "2.5", 1), ("f", None, 1)),
    }


# New York's clocks went back at 06:00 UTC on 3 November 2024, so that day lasted 25 hours.
INSTANTS = [datetime(2024, 11, d, h, 30, tzinfo=UTC) for d, h in [(3, 3), (3, 4), (4, 4), (4, 5)]]


@pytest.mark.parametrize("name", ["p.parquet", "p.csv"])
def test_days_follow_the_configured_zone_and_not_the_hosts(world, name):
    world.write(name, {"day": INSTANTS, "p": 0.5, "y": [0, 1, 0, 1]})
    world.configure({"path": name}, top='timezone = "America/New_York"')
    command = [sys.executable, "-m", "calibrant.cli", "run", "--config", world.config]
    subprocess.run(command, env=os.environ | {"TZ": "Asia/Tokyo"}, check=True, capture_output=True)
    expected = [(date(2024, 11, 2), 1), (date(2024, 11, 3), 2), (date(2024, 11, 4), 1)]
    assert world.history().days.select("day", "rows").rows() == expected


def test_a_time_with_no_zone_keeps_its_own_date(world):
    world.write(
        "p.parquet", {"day": [instant.replace(tzinfo=None) for instant in INSTANTS], "p": 0.5, "y": 1}
    )
    assert world.configure(top='timezone = "America/New_York"').fill().days["rows"].to_list() == [2, 2]


def test_a_source_database_is_never_written_to(world):
    database = world.write("p.duckdb", ROWS).folder / "p.duckdb"
    before = database.read_bytes()
    assert world.configure(
        {"path": "p.duckdb", "query": "FROM rows); DROP TABLE rows; FROM (SELECT 1"}
    ).failure()
    world.configure({"path": "p.duckdb", "table": "rows"}).fill()
    assert database.read_bytes() == before
    with duckdb.connect(database) as connection:
        assert connection.sql("SELECT count(*) FROM rows").fetchall() == [(ROWS.height,)]
