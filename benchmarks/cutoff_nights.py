"""How often a year of nightly looks advises a needless change, and how often advice comes and goes."""

from dataclasses import replace
from datetime import date
from unittest.mock import patch

import numpy as np
import polars as pl
from cutoff_advice import CUTOFF_ONLY, WORLDS, World
from scipy.special import expit, logit, ndtr

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions import Window, cutoff, decide
from calibrant.monitor.decisions.cost_curve import BinTotals, CostCurve
from calibrant.reports.wording import incident_of

YEAR = 365


def ever_advised(world: World, rows_a_day: float, series: int, span: int, threshold, seed: int):
    """Whether each series is ever told to change. Drawing counts, not rows, makes thousands affordable.

    The series stand in the curve as slices, all held to one `threshold`. No allowance is made for good and bad
    days, which in a real run makes false advice rarer still.
    """
    random, edges = np.random.default_rng(seed), logit(world.formula) + np.arange(-30, 31) / 10
    rows = rows_a_day * np.diff(ndtr((edges - world.mean) / world.spread), append=1)
    rows[-1], scores = 0, expit(edges + 0.05)
    truth = expit(world.true_log_odds(edges + 0.05))
    events, others = (
        random.poisson(rows * chance, (YEAR + 1, series, len(edges))).cumsum(axis=0, dtype=np.int32)
        for chance in (truth, 1 - truth)
    )

    def between(first: int, last: int) -> BinTotals:
        yes, no = (1.0 * (totals[last] - totals[first]) for totals in (events, others))
        return BinTotals(yes, no, 0 * no, yes, no, yes + no, yes * world.miss, no, yes * world.miss**2, no)

    costs = Costs(false_positive=1, false_negative=world.miss, current_cutoff=world.formula)
    slices = pl.DataFrame({"segment": [None] * series, "value": [None] * series})
    window, nothing = Window(date.min, date.max, span, date.max, 1), np.zeros(series, bool)
    advised = nothing
    with patch.object(cutoff, "thresholds", lambda _: threshold):
        for night in range(2, YEAR + 1):
            first = max(night - span, 0)
            middle = (first + night) // 2
            parts = between(first, night), between(first, middle), between(middle, night), between(0, 0)
            curve = CostCurve(
                window, costs, slices, 0.0 * nothing, expit(edges), expit(edges), scores, *parts
            )
            choice = cutoff.choose(curve, parts[0].unknown > 0, nothing, False)
            advised = advised | (choice.chosen != choice.start)
    return advised


def false_advice(world: World, rows_a_day: int, slices: int, models: int) -> float:
    """Slices are drawn apart from all rows and from each other, each with a fifteenth of the volume."""
    span, limits = int(np.clip(10_000 / rows_a_day, 90, YEAR)), np.column_stack(cutoff.thresholds(slices))
    advised = ever_advised(world, rows_a_day, models, span, limits[0], seed=0)
    for seed in range(1, slices):
        advised |= ever_advised(world, rows_a_day / 15, models, span, limits[seed], seed)
    return advised.mean()


def incidents_in_a_year(world: World, rows_a_day: int, seed: int, daily_shock: float = 0.0) -> int:
    """The whole analysis on rows, night after night, with the incidents that a ledger would hold."""
    history = world.history(np.random.default_rng(seed), rows_a_day * YEAR, YEAR, daily_shock)
    ledger = []
    for day in history.days["day"]:
        tonight = replace(history, as_of=day, days=history.days.filter(pl.col("day") <= day))
        found = decide(tonight, ledger=ledger, question=CUTOFF_ONLY).findings
        if not ledger or ledger[-1].closed:
            ledger += [incident_of(finding, history) for finding in found]
        elif not found:
            ledger[-1] = replace(ledger[-1], closed=day)
    return len(ledger)


def nearly_right() -> None:
    """A cutoff whose true saving is too small to be worth a change."""
    world = replace(WORLDS["loans"], distortion="odds × 1.1")
    cost, best = world.future_costs(world.formula)
    for rows_a_day in (120, 500, 5000):
        share = false_advice(world, rows_a_day, slices=1, models=300)
        print(f"true saving {1 - best / cost:.2%}, {rows_a_day} rows a day: {share:.1%} of 300", flush=True)


def main() -> None:
    for name, rows_a_day, slices, models in [
        ("loans", 10, 1, 1000),
        ("loans", 120, 1, 1000),
        ("loans", 2000, 1, 1000),
        ("fraud", 120, 1, 1000),
        ("loans", 500, 47, 300),
    ]:
        share = false_advice(WORLDS[name], rows_a_day, slices, models)
        print(
            f"calibrated {name}, {rows_a_day} rows a day, {slices} slices: {share:.1%} of {models}",
            flush=True,
        )
    nearly_right()
    borderline = replace(WORLDS["loans"], distortion="odds × 1.3")
    print("odds × 1.3:", [incidents_in_a_year(borderline, 120, seed) for seed in range(10)], flush=True)
    print("daily shocks:", [incidents_in_a_year(WORLDS["loans"], 1000, seed, 0.3) for seed in range(10)])


if __name__ == "__main__":
    main()
