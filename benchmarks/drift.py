"""False alarms and delays of the drift alarm at its default settings, beside the ± 3 sd rule.

    python benchmarks/drift.py [--runs 100] [--seed 2028] [--only TEXT]

Prints the tables of docs/alerts.md. The alarm's constants were chosen on other seeds.
"""

import argparse
import zlib
from dataclasses import dataclass, replace

import numpy as np
from drift_worlds import THREE_PERCENT, Population, World

from calibrant.monitor.config import Drift
from calibrant.monitor.drift.arrivals import count_arrivals, find_warnings, replay
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.check import scan

SETTINGS = Drift()
RUNS_PER_POPULATION = 10
AR = {"shock": 0.2, "persistence": 0.7}
HEAVY = {"shock": 0.2, "heavy_tails": True}
MONTHLY = {"rows": 20_000, "spacing": 30, "reference": 12, "quiet": 3}
RESCORED = MONTHLY | {"rows": 5_000, "rescored": 12}

QUIET = {
    "2,000 rows a day": World(),
    "odds move by a trivial ×1.03": World(odds=1.03),
    "odds move by a trivial ×1.03, 1M rows a day": World(odds=1.03, rows=1_000_000),
    "shared shocks, AR(0.7), sd 0.2": World(**AR),
    "shared shocks, AR(0.7), sd 0.2, 1M rows a day": World(**AR, rows=1_000_000),
    "heavy-tailed shocks, t3, sd 0.2": World(**HEAVY),
    "heavy-tailed shocks, t3, sd 0.2, 1M rows a day": World(**HEAVY, rows=1_000_000),
    "12 slices each have their own AR(0.7) shocks": World(**AR, local=True),
    "volume, score mix and segment mix change": World(moving=True),
    "segments already off (sd 0.4), and one triples": World(off_by_segment=0.4),
    "a new segment value takes 10% of rows": World(newcomer=True),
    "weekend odds ×1.5": World(weekend=1.5),
    "a slice has the weekends to itself, AR(0.7) shocks": World(by_turns=True, **AR),
    "fraud, 0.3%": World(rate=0.003),
    "fraud, 0.3%, 100,000 rows a day": World(rate=0.003, rows=100_000),
    "fraud, 0.3%, AR(0.7) shocks": World(rate=0.003, **AR),
    "28-day reference": World(reference=28),
    "28-day reference, AR(0.7) shocks": World(reference=28, **AR),
    "5 rows a day": World(rows=5),
    "monthly batches of 20,000, shocks of sd 0.1": World(**MONTHLY, watched=36, shock=0.1),
    "5,000 accounts rescored monthly for the next 12 months": World(**RESCORED, watched=36),
    "weekly batches of 2,000, shocks of sd 0.1": World(spacing=7, reference=13, watched=104, shock=0.1),
    "numeric, normal errors": World(errors="normal"),
    "numeric, t3 errors": World(errors="t3"),
    "numeric, zero-inflated errors": World(errors="zero-inflated"),
    "90-day horizon, with early warning": World(horizon=90, watched=455),
    "90-day horizon, with early warning, AR(0.7) shocks": World(horizon=90, watched=455, **AR),
}

SHORT = World(watched=150)
DRIFTING = {
    "odds ×1.3": replace(SHORT, odds=1.3),
    "odds ×1.5": replace(SHORT, odds=1.5),
    "slope 0.7, mean unchanged": replace(SHORT, slope=0.7),
    "×2 in a slice with 3% of rows": replace(SHORT, odds=2, within=THREE_PERCENT),
    "×2 in a slice with 22% of rows": replace(SHORT, odds=2, within=2),
    "×1.5 in a slice with 53% of rows": replace(SHORT, odds=1.5, within=1),
    "ramp to ×1.5 over 90 days": replace(SHORT, odds=1.5, ramp=90),
    "×1.5 under AR(0.7) shocks, 1M rows a day": replace(SHORT, odds=1.5, rows=1_000_000, **AR),
    "×1.5 under heavy-tailed shocks": replace(SHORT, odds=1.5, **HEAVY),
    "×1.3 with weekend odds ×1.5": replace(SHORT, odds=1.3, weekend=1.5),
    "×1.5 in a slice that has the weekends to itself": replace(SHORT, odds=1.5, within=4, by_turns=True),
    "×2 for 30 days": replace(SHORT, odds=2, lasts=30),
    "×2 for 30 days in a slice with 3% of rows": replace(SHORT, odds=2, lasts=30, within=THREE_PERCENT),
    "×3 at 5 rows a day": World(rows=5, odds=3),
    "×1.5 in monthly batches (delay in batches)": World(**MONTHLY, watched=15, odds=1.5),
    "×1.5 in those rescored accounts (delay in batches)": World(**RESCORED, watched=24, odds=1.5),
    "numeric, t3 errors: bias of 0.1 sd": replace(SHORT, errors="t3", bias=0.1),
    "numeric, t3 errors: scale ×1.2": replace(SHORT, errors="t3", scale=1.2),
    "numeric, t3 errors: scale ×1.5 in a slice with 22% of rows": replace(
        SHORT, errors="t3", scale=1.5, within=2
    ),
    "×1.5 with a 90-day horizon, early warning": World(odds=1.5, horizon=90, quiet=100, watched=220),
}


@dataclass(frozen=True)
class Run:
    """Incidents are (kind, slice, step at which it became known, step at which it closed)."""

    incidents: list
    three_sd: np.ndarray  # by step and slice


def runs_of(name, world, runs, seed):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    for run in range(runs):
        if run % RUNS_PER_POPULATION == 0:
            population = Population(world, rng)
        outcomes = population.outcomes(rng)
        counts = population.counts(outcomes)
        _, drifts, standing = scan(counts, world.reference, SETTINGS, world.rescored)
        incidents = [
            (kind, episode.check % len(counts.columns), episode.opened + world.horizon, episode.closed)
            for kind, episodes in (("drift", drifts), ("miscalibration", standing))
            for episode in episodes
            if episode.opened + world.horizon < world.steps
        ]
        if world.horizon:
            incidents += early_warnings(world, counts, population.ages(outcomes, rng), incidents)
        yield Run(sorted(incidents, key=lambda incident: incident[2]), three_sd_rule(counts, world.reference))


def early_warnings(world, counts, ages, incidents):
    eventual = fit_baseline(counts, 0, np.full(len(counts.columns), world.reference)).expected.sum(axis=0)
    arrivals = count_arrivals([ages], world.horizon, world.reference, *eventual.shape)
    confirmed = np.zeros(eventual.shape, bool)
    for kind, index, opened, closed in incidents:
        confirmed[opened : closed and closed + world.horizon + 1, index] |= kind == "drift"
    nights = replay(arrivals, eventual, SETTINGS)
    warnings = find_warnings(arrivals, nights, confirmed, counts.columns)
    return [("early_warning", warning.check, warning.opened, warning.closed) for warning in warnings]


def three_sd_rule(counts, reference):
    """A slice's daily bias outside its reference mean ± 3 sd."""
    gaps = counts.events[0] - counts.claimed[0] if counts.errors is None else counts.errors[0]
    rows = counts.rows
    bias = np.ma.masked_where(rows == 0, counts.per_day(gaps) / np.maximum(rows, 1))
    return (abs(bias - bias[:reference].mean(axis=0)) > 3 * bias[:reference].std(axis=0, ddof=1)).filled(
        False
    )


def false_alarm_row(name, world, runs):
    years = (world.watched - world.horizon) * world.spacing / 365
    is_true = "miscalibration" if world.off_by_segment else None
    rates = np.array([sum(kind != is_true for kind, *_ in run.incidents) for run in runs]) / years
    rule = np.mean([run.three_sd[world.reference :].any(axis=1).mean() for run in runs]) * 365 / world.spacing
    return f"| {name} | {rates.mean():.2f} ± {rates.std() / len(runs) ** 0.5:.2f} | {rule:.0f} |"


def delay_row(name, world, runs):
    """The day of onset counts as a delay of 1. Every incident from then on is charged to the drift."""
    delays, rule, right, raised, closing = [], [], [], [], []
    for run in runs:
        after = [incident for incident in run.incidents if incident[2] >= world.onset]
        hits = [
            incident for incident in after if incident[1] == world.within and incident[0] != "miscalibration"
        ]
        delays.append(hits[0][2] - world.onset + 1 if hits else np.inf)
        flagged = np.flatnonzero(run.three_sd[world.onset :, world.within])
        rule.append(flagged[0] + 1 + world.horizon if len(flagged) else np.inf)
        if after:
            right.append(after[0][1] == world.within)
            raised.append(sum(kind != "early_warning" for kind, *_ in after))
        if hits and world.lasts < world.steps:
            closing.append((hits[0][3] or np.inf) - (world.onset + world.lasts) + 1)
    figures = [
        _median(delays),
        _median(rule),
        f"{np.mean(right):.0%}",
        f"{np.mean(raised):.2f}",
        _median(closing),
    ]
    return f"| {name} | {' | '.join(figures)} |"


def _median(days):
    return "" if not days else "never" if np.isinf(np.median(days)) else f"{np.median(days):g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    options = parser.parse_args()
    tables = [
        (["No drift, and…", "False incidents a year", "± 3 sd: days a year"], QUIET, false_alarm_row),
        (["Drift", "Delay", "± 3 sd", "Right slice", "Incidents", "Days to close"], DRIFTING, delay_row),
    ]
    for header, worlds, row in tables:
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for name, world in worlds.items():
            if options.only in name:
                print(row(name, world, list(runs_of(name, world, options.runs, options.seed))), flush=True)


if __name__ == "__main__":
    main()
