"""DuckDB's threads and memory, on machines of other sizes, and what one use of it leaves to the next."""

import os
from functools import partial

import duckdb
import polars as pl
import pytest

from calibrant.monitor.errors import DataError
from calibrant.monitor.sources.connection import connect


@pytest.fixture
def machine(monkeypatch):
    """As the libraries would find it: DuckDB's default is 80% of the memory."""
    real = duckdb.connect

    def sized(defaults, config):
        return real(config=defaults | config)

    def become(cores, gigabytes):
        defaults = {"threads": cores, "memory_limit": f"{0.8 * gigabytes}GB"}
        monkeypatch.setattr(duckdb, "connect", partial(sized, defaults))
        monkeypatch.setattr("calibrant.monitor.sources.connection._IDLE", [])
        monkeypatch.setattr(pl, "thread_pool_size", lambda: cores)

    return become


@pytest.mark.parametrize(
    ("cores", "gigabytes", "threads", "memory"),
    [(2, 16, 2, "1.3 GiB"), (128, 512, 12, "1.3 GiB"), (128, 1, 3, "381.4 MiB"), (4, 0.25, 1, "95.3 MiB")],
)
def test_threads_and_memory_follow_the_limits(machine, cores, gigabytes, threads, memory):
    machine(cores, gigabytes)
    with connect("rows") as connection:
        settings = connection.sql(
            "SELECT current_setting('threads'), current_setting('memory_limit')"
        ).fetchall()
    assert settings == [(threads, memory)]


def test_running_out_of_memory_asks_for_memory_and_not_for_disk(machine):
    machine(1, 0.05)
    with (
        pytest.raises(DataError, match=r"Out of Memory.*GiB of memory") as refusal,
        connect("rows") as connection,
    ):
        connection.sql("SELECT list(i) FROM range(20_000_000) t(i)").fetchall()
    assert "disk" not in str(refusal.value)


@pytest.mark.parametrize(
    ("use", "is_reused"),
    [
        ("SET preserve_insertion_order = false; SET streaming_buffer_size = '32MB'", True),
        ("ATTACH ':memory:' AS other; USE other", False),
        ("CREATE TEMP TABLE kept AS SELECT 1", False),
        ("CREATE TEMP VIEW kept AS SELECT 1", False),
        (
            "SET memory_limit = '20MB'; SET threads = 1; FROM range(3_000_000) t(i) ORDER BY -i OFFSET 2_999_999",
            False,
        ),
    ],
)
def test_a_connection_is_used_again_only_as_it_was_first_given(use, is_reused):
    settings = "SELECT name, value FROM duckdb_settings() WHERE name <> 'temp_directory' ORDER BY name"
    with connect("rows") as first:
        before = first.sql(settings).fetchall()
        first.execute(use).fetchall()
    with connect("rows", "Asia/Tokyo") as second, connect("rows") as beside:
        assert (second is first) == is_reused
        assert beside is not second
    with connect("rows") as third:
        assert third is second
        assert third.sql(settings).fetchall() == before


def test_a_file_that_is_rewritten_between_two_uses_is_read_afresh(tmp_path):
    path = tmp_path / "rows.parquet"
    for value in (1, 2):
        pl.DataFrame({"x": [value]}).write_parquet(path)
        os.utime(path, (0, 0))
        with connect(path) as connection:
            assert connection.read_parquet(str(path)).fetchall() == [(value,)]
