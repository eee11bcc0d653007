"""The alarm's counts of errors are kept by part, and must always be those of the rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from worlds import day, scored

from calibrant.monitor.drift.kinds import signals_for
from calibrant.monitor.summary.pooling import DailySums

ROWS = scored(days=16, rows_a_day=100).with_columns(
    y=pl.col("p") * np.random.default_rng(1).gamma(2, 0.5, 1600)
)


def counts(history):
    return signals_for(history.model).counts(history, pl.col("day") >= day(0), day(12))[0]


def assert_counts_are_of(rows, history):
    found, afresh = counts(history), counts(replace(history, daily_sums=DailySums.of))
    expected = rows.group_by("day").agg(above=(pl.col("y") > pl.col("p")).sum()).sort("day")
    assert found.per_day(found.sums["above"])[:, 0].tolist() == expected["above"].to_list()
    assert found.slices.equals(afresh.slices)
    for name, sums in afresh.sums.items():
        np.testing.assert_allclose(found.per_day(found.sums[name]), afresh.per_day(sums), atol=1e-12)


@pytest.fixture
def stored(world):
    drift = {"reference": [day(0), day(12)]}
    world.write("p.parquet", ROWS).configure(kind="numeric", segments=["region"], drift=drift).run(14)
    return world


def test_a_night_counts_only_the_new_part_and_a_reader_none(stored, monkeypatch):
    counted, count = [], DailySums.of
    monkeypatch.setattr(DailySums, "of", lambda *given: counted.extend(given[2]) or count(*given))
    counts(stored.run(15))
    assert counted == [day(15)]
    assert_counts_are_of(ROWS, stored.history())


def test_a_correction_in_the_reference_recounts_the_parts_that_it_did_not_touch(stored):
    stored.run(15)
    rows = ROWS.with_columns(y=pl.col("y") * pl.when(pl.col("day") < day(4)).then(3).otherwise(1))
    assert_counts_are_of(rows, stored.write("p.parquet", rows).run(15))
    kept = {file.name.partition(".")[0] for file in stored.store.glob("cache/*")}
    assert kept == set(pl.read_parquet(stored.store / "days.parquet")["part"])


def test_a_damaged_file_is_counted_again_and_only_a_night_writes_it(stored):
    (file,) = stored.store.glob("cache/*")
    whole = file.read_bytes()
    for place in range(50, len(whole), len(whole) // 7):
        file.write_bytes(damaged := whole[:place] + bytes(20) + whole[place + 20 :])
        assert_counts_are_of(ROWS[:1500], stored.history())
        assert file.read_bytes() == damaged
    file.unlink()
    stored.run(14)
    assert file.exists()
