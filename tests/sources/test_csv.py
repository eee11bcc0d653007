"""CSV as warehouses, statistics packages and careless scripts write it."""

import gzip

import polars as pl
import pytest
from worlds import cells, day, scored, totals, totals_of

from calibrant.monitor.config import Source
from calibrant.monitor.sources.connection import connect
from calibrant.monitor.sources.copies import COPIES, keeping_copies
from calibrant.monitor.sources.opening import open_table
from calibrant.monitor.sources.table import FILE_COLUMN

ROWS = scored()
LINES = ROWS.with_columns(note=pl.lit("ok")).write_csv().splitlines()


def saved(world, text, settings=None, encoding="utf-8", **model):
    (world.folder / "p.csv").write_bytes(text.encode(encoding))
    return world.configure({"path": "p.csv"} | (settings or {}), **model)


def with_notes(notes):
    return "".join(f"{line[:-2] + notes[i] if i in notes else line}\n" for i, line in enumerate(LINES))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([*LINES[:100], " ", *LINES[100:], "\t "]),
        "\r\n".join(LINES[:300]) + "\r\n" + "\n".join(LINES[300:]),
        with_notes({5: '"two, or\nthree ""lines""\n\nof text"', 9: '"and\nmore"'}),
        with_notes({5: 'screen 15"', 9: 'screen 17"'}),
    ],
    ids=["lines of spaces", "mixed line ends", "values over several lines", "inches"],
)
def test_a_blemish_loses_no_row(world, text):
    assert totals(saved(world, text).fill()) == totals_of(ROWS)


def test_a_copy_of_several_row_groups_loses_no_row(world, monkeypatch):
    monkeypatch.setattr("calibrant.monitor.sources.csv_files._BATCH_ROWS", 70)
    monkeypatch.setattr("calibrant.monitor.sources.copies.ROW_GROUP_BYTES", 10_000)
    assert totals(saved(world, "\n".join(LINES)).fill()) == totals_of(ROWS)


def test_tidy_and_untidy_files_are_read_together_with_their_folders(world):
    world.write("p/region=a/0.csv.gz", ROWS).write("p/region=b/0.csv", ROWS[250:])
    (world.folder / "p/region=a/0.csv.gz").write_bytes(gzip.compress(f"{ROWS[:250].write_csv()} \n".encode()))
    history = world.configure({"path": "p"}, segments=["region"]).fill()
    assert totals(history) == totals_of(ROWS)
    assert set(cells(history)[0]["value"]) == {None, "a", "b"}


@pytest.mark.parametrize("notes", [{100: 'screen 15"'}, {400: 'screen 15"'}, {}], ids=str)
def test_a_stray_quote_is_refused_by_its_line(world, notes):
    assert "a quote on line 100 " in saved(world, with_notes({99: '"big box'} | notes)).failure()


@pytest.mark.parametrize(("encoding", "value"), [("cp1252", "Côte – 5 €"), ("shift_jis", "東京")])
def test_any_codec_is_read_by_its_name(world, encoding, value):
    text = f"day,p,y,s\n2024-01-01,0.5,1,{value}\n"
    assert "`encoding`" in saved(world, text, encoding=encoding).failure()
    history = saved(world, text, {"encoding": encoding}, encoding, segments=["s"]).fill()
    assert cells(history)[0]["value"].to_list() == [None, value]


@pytest.mark.parametrize("blank", [r"\N", "."])
def test_a_warehouses_null_and_sass_dot_are_no_outcome(world, blank):
    text = ROWS.with_columns(y=pl.when(pl.col("id") % 2 == 0).then("y")).write_csv(null_value=blank)
    assert totals(saved(world, text).fill()) == totals_of(ROWS[::2])


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        ("02JAN2024", None),
        ("02JAN2024:23:10:00", None),
        ("45293", "excel_serial"),
        ("45293.99", "excel_serial"),
        ("2024-01-02 23:00 - 2024-01-03 00:00", None),
        ("02.01.2024 23:00 - 03.01.2024 00:00", "%d.%m.%Y %H:%M"),
        ("02.01.2024 23:00 - 03.01.2024 00:00", "%d.%m.%Y %H:%M - %d.%m.%Y %H:%M"),
        ("02.01.2024 - 23:00", "%d.%m.%Y - %H:%M"),
    ],
)
def test_a_date_falls_on_its_day(world, written, date_format):
    history = saved(world, f"day,p,y\n{written},0.5,1\n", {"date_format": date_format}).fill()
    assert history.days.select("day", "rows").rows() == [(day(1), 1)]


@pytest.mark.parametrize("date_format", [None, "epoch_seconds"])
def test_a_spreadsheets_day_count_is_never_read_as_1970(world, date_format):
    assert "excel_serial" in saved(world, "day,p,y\n45293,0.5,1\n", {"date_format": date_format}).failure()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day,p,p,y\n2024-01-01,0.9,0.2,1\n", "columns named 'p' and 'p'"),
        ('"day"\t"p"\t"y"\n"1"\t2024-01-01\t0.5\t1\n"2"\t2024-01-01\t0.5\t0\n', "row.names = FALSE"),
        ("day p y\n2024-01-01 0.5 1\n", "with spaces"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_for_its_real_cause(world, text, cause):
    assert cause in saved(world, text).failure()


@pytest.mark.parametrize("text", ["\n".join(LINES), "Title\n" + "\n \n".join(LINES)], ids=["tidy", "untidy"])
def test_a_run_parses_a_file_once_however_many_queries_read_it(world, text):
    source = Source(path=saved(world, text).folder / "p.csv")
    with keeping_copies():
        for _ in range(2):
            with connect("p.csv") as connection:
                table = open_table(connection, source, "p")
                assert "read_csv" not in table.relation
                rows = connection.sql(table.select({"id": table.raw("id"), "file": FILE_COLUMN})).fetchall()
                assert rows == [(str(id), str(source.path)) for id in ROWS["id"]]
        assert len(list(COPIES.get().folder.rglob("*.parquet"))) == 1


def test_a_file_that_is_rewritten_during_a_run_is_parsed_again(world):
    with keeping_copies():
        for lines in (LINES, LINES[:11]):
            source = Source(path=saved(world, "\n".join(lines)).folder / "p.csv")
            with connect("p.csv") as connection:
                table = open_table(connection, source, "p")
                assert connection.sql(f"SELECT count(*) FROM {table.relation}").fetchall() == [
                    (len(lines) - 1,)
                ]


@pytest.mark.parametrize(("write", "name"), [("write_excel", ".xlsx"), ("write_parquet", ".parquet")])
def test_another_format_under_the_name_of_a_csv_is_named(world, write, name):
    getattr(ROWS, write)(world.folder / f"p{name}")
    (world.folder / f"p{name}").rename(world.folder / "p.csv")
    assert f"Name it {name}" in world.configure({"path": "p.csv"}).failure()
