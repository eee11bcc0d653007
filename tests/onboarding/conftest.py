"""Lending, fraud and demand files as users have them. Every model is calibrated, and ends yesterday."""

import tomllib
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

YESTERDAY = datetime.now(UTC).date() - timedelta(1)


@pytest.fixture
def loans():
    """Defaults come within 60 days. `bad` is the final truth, and `default_date` may be in the future."""
    random, rows = np.random.default_rng(1), 6_000
    pd = 1 / (1 + np.exp(-random.normal(-2.3, 0.9, rows)))
    age = pl.Series(np.arange(rows)[::-1] // 25)
    frame = pl.DataFrame(
        {
            "ApplicationRef": [f"A{number:06}" for number in range(rows)],
            "ApplicationDate": pl.select(YESTERDAY - pl.duration(days=age)).to_series(),
            "bureau_score": random.integers(300, 850, rows),
            "amount": random.integers(10, 400, rows) * 100.5,
            "Product": random.choice(["car", "card", "home"], rows),
            "PD": pd.round(5),
            "bad": (random.random(rows) < pd).astype(int),
            "default_date": pl.select(
                YESTERDAY + pl.duration(days=random.integers(1, 61, rows) - age)
            ).to_series(),
        }
    )
    return frame.with_columns(default_date=pl.when(pl.col("bad") == 1).then("default_date"))


@pytest.fixture
def sales():
    """A forecast for each of 4 stores and 6 items, made two days ahead."""
    random = np.random.default_rng(2)
    days = pl.date_range(YESTERDAY - timedelta(119), YESTERDAY + timedelta(2), eager=True).to_frame("day")
    grid = days.join(pl.DataFrame({"store_id": [11, 12, 13, 14]}), how="cross")
    grid = grid.join(pl.DataFrame({"item": list("abcdef")}), how="cross")
    mean = random.uniform(5, 60, grid.height).round(2)
    return grid.with_columns(made_on=pl.col("day") - timedelta(2), yhat=mean, units=random.poisson(mean))


@pytest.fixture
def newcomer(world, calibrant, monkeypatch):
    """Runs the commands in a folder that has no config yet."""
    world.config.unlink()
    monkeypatch.chdir(world.folder)

    class Newcomer:
        yesterday, write = YESTERDAY, staticmethod(world.write)

        def init(self, *arguments):
            self.told = calibrant("init", *arguments)
            assert self.told.status == 0, self.told.err
            self.text = world.config.read_text(encoding="utf-8")
            (model,) = tomllib.loads(self.text)["models"].values()
            return model

        def checked(self):
            result = calibrant("check")
            assert (result.status, result.err) == (0, "")
            return result.out

        def figures(self):
            self.checked()
            assert calibrant("run").status == 0
            return next(r for r in calibrant("metrics", "--format", "json").json if r["segment"] is None)

        def refusal(self):
            assert "TO SETTLE" in self.text
            assert "To settle" in self.told.out
            checked, ran = calibrant("check"), calibrant("run")
            assert checked.status != 0
            assert ran.status != 0
            assert "itself failed" not in ran.err
            return checked.err

    return Newcomer()
