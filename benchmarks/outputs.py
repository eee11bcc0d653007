"""False alarms of models with several outputs, and how a change in them is reported.

    python benchmarks/outputs.py [--runs 20] [--seed 2028]

Each run is a whole first run on simulated rows, as far as the assessment. It prints the table of docs/outputs.md.
"""

import argparse
import tempfile
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from calibrant.flows.filling import fill
from calibrant.monitor.assessment import assess
from calibrant.monitor.config import Config
from calibrant.monitor.store import read_history

START, REFERENCE, ROWS = date(2026, 1, 1), 90, 300
LEVELS = ("0.05", "0.25", "0.5", "0.75", "0.95")


def classes(random, is_changed, count=5, moved=0.0):
    """From the change on, a share of the cases of class 3 turn out to be of class 0."""
    odds = np.exp(random.normal(np.linspace(-1, 1, count), 1.2, (len(is_changed), count)))
    chances = odds / odds.sum(axis=1, keepdims=True)
    label = (random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    label[is_changed & (label == 3) & (random.random(len(label)) < moved)] = 0
    return "multiclass", {str(place): chance for place, chance in enumerate(chances.T)}, label


def quantiles(random, is_changed, shift=0.0, spread=1.0):
    middle = random.uniform(50, 150, len(is_changed))
    outcome = random.normal(middle + 10 * shift * is_changed, np.where(is_changed, 10 * spread, 10))
    return "numeric", {level: stats.norm.ppf(float(level), middle, 10) for level in LEVELS}, outcome


def slow_sellers(random, is_changed, mean=1.0, fall=0.0):
    """Right quantiles of Poisson sales, with a weekly and a yearly season."""
    days = np.arange(len(is_changed)) // ROWS
    season = (1 + 0.3 * np.sin(2 * np.pi * (days / 365 + random.random()))) * (
        1 + 0.2 * np.sin(2 * np.pi * days / 7)
    )
    demand = np.resize(mean * random.lognormal(-0.25, 0.7, ROWS), len(days)) * season
    outputs = {level: stats.poisson.ppf(float(level), demand) for level in LEVELS}
    return "numeric", outputs, random.poisson(demand * (1 - fall * is_changed))


def found(world, random, days, onset):
    step = np.arange(days * ROWS) // ROWS
    kind, outputs, outcome = world(random, step >= onset)
    rows = {"day": np.datetime64(START) + step, "y": outcome, "region": random.integers(0, 4, len(step))}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        pl.DataFrame(rows | outputs).write_parquet(path)
        model = {"kind": kind, "horizon_days": 0, "segments": ["region"], "outcomes": {"value": "y"}}
        model["predictions"] = {"path": path, "time": "day", "value": {name: name for name in outputs}}
        config = Config.model_validate({"models": {"m": model}, "output": Path(folder) / "output"})
        fill(config, "m", START + timedelta(days - 1), config.store_folder("m"))
        return assess(read_history(config, "m")).findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2028)
    given = parser.parse_args()
    random, runs = np.random.default_rng(given.seed), range(given.runs)
    worlds = {"5 classes": classes, "5 quantiles": quantiles, "5 quantiles of one sale a day": slow_sellers}
    worlds["5 quantiles of 0.4 sales a day"] = partial(slow_sellers, mean=0.4)
    for name, world in worlds.items():
        raised = sum(len(found(world, random, REFERENCE + 365, np.inf)) for _ in runs)
        print(f"{name}, no change: {raised / given.runs:.2f} incidents a year", flush=True)
    changes = {
        "15% of one class move to another": (partial(classes, moved=0.15), {"0", "3"}),
        "outcomes rise by 0.3 sd": (partial(quantiles, shift=0.3), set()),
        "outcomes spread 1.3 times as wide": (partial(quantiles, spread=1.3), set()),
        "one sale a day falls by 40%": (partial(slow_sellers, fall=0.4), set()),
    }
    onset = REFERENCE + 20
    for name, (world, wanted) in changes.items():
        every = [found(world, random, onset + 50, onset) for _ in runs]
        single = sum(len(each) == 1 and wanted <= set(each[0].outputs) for each in every)
        delays = [(min(one.opened for one in each) - START).days - onset + 1 for each in every if each]
        print(
            f"{name}: caught in {len(delays)} of {given.runs}, after a median of {np.median(delays):g} days; "
            f"exactly one incident{', naming both,' * bool(wanted)} in {single}",
            flush=True,
        )


if __name__ == "__main__":
    main()
