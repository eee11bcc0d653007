"""How good the cutoff advice is, on simulated models whose true event rates are known."""

import argparse
import sys
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri

from calibrant.monitor.decisions import Question, decide

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from histories import history_of

FIRST_DAY = np.datetime64("2026-01-01")
CUTOFF_ONLY = Question(recalibrate=False)

# True log-odds, given a case's raw log-odds x and those of the formula's cutoff c.
DISTORTIONS = {
    "calibrated": lambda x, c: x,
    "odds × 1.1": lambda x, c: x + np.log(1.1),
    "odds × 1.3": lambda x, c: x + np.log(1.3),
    "doubled odds": lambda x, c: x + np.log(2),
    "slope 0.7": lambda x, c: 0.7 * x,
    "bump": lambda x, c: x + 1.2 * np.exp(-2 * (x - c + 0.5) ** 2),
    "step": lambda x, c: x + np.where(x > c + 0.6, 0.8, -0.8),
    "wave": lambda x, c: x + 0.7 * np.cos(2 * (x - c)),
}


@dataclass(frozen=True)
class World:
    """Raw log-odds are normal. A false alarm costs 1, and the cutoff in use is the formula's."""

    mean: float
    spread: float
    miss: float
    distortion: str = "calibrated"

    @property
    def formula(self) -> float:
        return 1 / (1 + self.miss)

    def true_log_odds(self, x):
        return DISTORTIONS[self.distortion](x, logit(self.formula))

    def history(self, random, rows, days, daily_shock=0.0):
        x, day = random.normal(self.mean, self.spread, rows), random.integers(0, days, rows)
        chance = expit(self.true_log_odds(x) + random.normal(0, daily_shock, days)[day])
        frame = pl.DataFrame(
            {"day": FIRST_DAY + day, "prediction": expit(x), "outcome": 1.0 * (random.random(rows) < chance)}
        )
        costs = {"false_positive": 1, "false_negative": self.miss, "current_cutoff": self.formula}
        return history_of(frame, costs=costs)

    def future_costs(self, cutoffs):
        """The expected cost of a case at each cutoff, and at the best one, by quadrature."""
        x = self.mean + self.spread * ndtri(np.linspace(0, 1, 200_002)[1:-1])
        chance = expit(self.true_log_odds(x))
        curve = ((1 - chance).sum() + np.cumsum([0, *(self.miss * chance - (1 - chance))])) / len(x)
        return curve[np.searchsorted(expit(x), cutoffs)], curve.min()


WORLDS = {"loans": World(-3, 1, 20), "fraud": World(-6, 1.8, 50), "even": World(0, 1.2, 2)}


def once(world: World, rows: int, runs: int) -> dict[str, float]:
    """One analysis of 30 days. Costs are those above the best cutoff's, on future cases."""
    histories = (world.history(np.random.default_rng([rows, run]), rows, 30) for run in range(runs))
    found = pl.concat(decide(history, question=CUTOFF_ONLY).cutoffs for history in histories)
    costs, best = world.future_costs(found["recommended", "current", "empirical"].to_numpy())
    true_saving = rows * (costs[:, 1] - costs[:, 0])
    covered = found.with_columns(truth=true_saving).filter("change")
    covered = covered.select(pl.col("truth").is_between("saving_low", "saving_high").mean()).item()
    excess = dict(zip(("advice", "keeping", "empirical"), costs.mean(axis=0) / best - 1, strict=True))
    return {"changed": found["change"].mean(), **excess, "interval holds": covered}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rows", type=int, default=10_000)
    options = parser.parse_args()
    for (name, world), distortion in product(WORLDS.items(), DISTORTIONS):
        figures = once(replace(world, distortion=distortion), options.rows, options.runs)
        cells = (f"{key} {value:6.2%}" for key, value in figures.items() if value is not None)
        print(f"{name:5} {distortion:12}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
