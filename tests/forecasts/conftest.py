"""Sales by store and item, and forecasts at several leads. Every forecast is the true mean."""

import shutil

import numpy as np
import polars as pl
import pytest
from worlds import World, day

KEY = ["store", "item", "day"]


@pytest.fixture
def afresh(world, tmp_path):
    """The history that a first night makes of the same files."""

    def fill(as_of):
        other = World(tmp_path / "afresh")
        shutil.copytree(
            world.folder, other.folder, ignore=lambda *_: ["calibrant-output"], dirs_exist_ok=True
        )
        return other.fill(as_of)

    return fill


@pytest.fixture
def shop(world):
    class Shop:
        def rows(self, days=130, stores=4, items=12, low=0.1, high=2.5, seed=0):
            random = np.random.default_rng(seed)
            series = pl.DataFrame({"store": [f"s{n}" for n in range(stores)]}).join(
                pl.DataFrame({"item": [f"i{n}" for n in range(items)]}), how="cross"
            )
            series = series.with_columns(p=random.uniform(low, high, series.height))
            rows = pl.DataFrame({"day": [day(n) for n in range(days)]}).join(series, how="cross")
            return rows.with_columns(y=random.poisson(rows["p"].to_numpy()))

        def export(self, rows, lost=False):
            """The table of sales has no row where nothing was sold."""
            world.write("p.parquet", rows.drop("y"))
            return world.write("o.parquet", rows.filter(pl.col("y") > 0).remove(lost).select(*KEY, "y"))

        def configure(self, horizon_days=0, segments=("store",), **outcomes):
            settings = {"kind": "numeric", "segments": segments}
            return world.join({"id": KEY}, horizon_days, settings=settings, id=KEY, value="y", **outcomes)

    return Shop()


@pytest.fixture
def planner(world):
    class Planner:
        def rows(self, days=130, stores=6, leads=7, seed=0):
            """Issued daily. An outcome's surprise is the same at every lead, and far larger than the rest."""
            random = np.random.default_rng(seed)
            targets = pl.DataFrame({"n": range(1, days + leads)}).join(
                pl.DataFrame({"store": [f"s{n}" for n in range(stores)]}), how="cross"
            )
            mean = random.uniform(50, 150, targets.height)
            targets = targets.with_columns(mean=mean, y=random.normal(mean, 10).round(2))
            rows = targets.join(pl.DataFrame({"h": range(1, leads + 1)}), how="cross")
            rows = rows.filter((pl.col("n") - pl.col("h")).is_between(0, days - 1))
            return rows.select(
                "store",
                "h",
                "y",
                day=day(0) + pl.duration(days="n"),
                made=day(0) + pl.duration(days=pl.col("n") - pl.col("h")),
                p=pl.col("mean") + pl.col("h") * pl.lit(random.normal(0, 0.2, rows.height)),
            )

        def export(self, rows):
            return world.write("p.parquet", rows.drop("y")).write(
                "o.parquet", rows.select("store", "day", "y").unique()
            )

        def configure(self, **predictions):
            key, settings = ["store", "day"], {"kind": "numeric", "segments": ["store"]}
            predictions = {"id": key} | (predictions or {"issued": "made"})
            return world.join(predictions, settings=settings, id=key, value="y")

    return Planner()
