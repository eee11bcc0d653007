"""How often the data checks name a broken feed in time, and how often they page when nothing is broken.

    python benchmarks/feeds.py [--runs 40] [--seed 2028] [--only TEXT] [--table faults|quiet|worlds]

It prints the tables of docs/data-checks.md. Histories are drawn as counts, not rows. The book has four channels and
three regions, an event rate of 5%, and outcomes within 20 days (daily) or 6 months (monthly). Its volume and scores
have a weekly rhythm, a season and shocks, and its odds have shocks.
"""

import argparse
import zlib
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from drift import QUIET
from drift_worlds import SLICES, Population
from scipy.special import expit, logit

from calibrant.monitor.checks import check_data
from calibrant.monitor.config import Model
from calibrant.monitor.history import DAYS, History
from calibrant.monitor.slices import ALL_ROWS, Slice
from calibrant.monitor.summary import Summary

START = date(2024, 1, 1)
CHANNELS, REGIONS = np.array([0.45, 0.25, 0.1, 0.2]), np.array([0.5, 0.3, 0.2])
BOOK = pl.DataFrame({"segment": [None, *["channel"] * 4, *["region"] * 3], "value": [None, *"0123012"]})
HOLDS = np.array([[1, *np.eye(4)[c], *np.eye(3)[r]] for c in range(4) for r in range(3)])  # group by slice
LOGITS = np.linspace(-2.5, 2.5, 21)
RUNS_PER_POPULATION = 10


@dataclass(frozen=True)
class Case:
    """A fault in all rows or in one `channel`. It is right if just one incident is open `within` so many steps."""

    cause: str | None = None
    within: int = 1
    channel: int | None = None
    monthly: bool = False
    amounts: bool = False
    feed: str = "column"  # or "dated": a feed of events
    lasts: int = 10_000
    ramp: int = 1
    scores: float = 1  # a factor
    real: bool = False  # the outcomes follow the scores
    constant: float = 0  # the share of rows
    unscored: float = 0
    lost: float = 0  # the share of outcomes, or of a feed's events
    zeroed: float = 0

    @property
    def wait(self):
        return 30 if self.monthly else 1

    @property
    def horizon(self):
        return 180 if self.monthly else 20

    @property
    def onset(self):
        return 30 if self.monthly else 120


def _sizes(name, cause, within, batches, sizes, **same):
    for label, size in sizes.items():
        yield f"{name}: {label}, daily", Case(cause, within, **size, **same)
        yield f"{name}: {label}, monthly", Case(cause, batches, monthly=True, **size, **same)


def _each(field, *values):
    return {f"{value:g}": {field: value} for value in values}


BY_CHANNEL = {f"{CHANNELS[c]:.0%} of rows": {"channel": c} for c in range(3)}
FAULTS = dict(
    [
        *_sizes("probabilities times", "scores jumped", 1, 1, _each("scores", 0.25, 0.5, 2)),
        *_sizes("amounts times", "scores jumped", 1, 1, _each("scores", 0.01, 2, 12), amounts=True),
        *_sizes("a channel's score is constant", "constant score", 2, 1, BY_CHANNEL, constant=1),
        *_sizes("share of all rows constant", "constant score", 2, 1, _each("constant", 0.5, 0.7, 1)),
        *_sizes("a channel stops scoring", "predictions collapsed", 2, 1, BY_CHANNEL, unscored=1),
        *_sizes(
            "share of dated events lost",
            "outcomes thinned",
            5,
            1,
            _each("lost", 0.9, 0.95, 0.98),
            feed="dated",
        ),
        *_sizes("a channel's dated events lost", "outcomes thinned", 7, 1, BY_CHANNEL, lost=1, feed="dated"),
        *_sizes("share of outcomes blank", "outcomes missing", 2, 1, _each("lost", 0.7, 0.9, 1)),
        *_sizes("a channel's outcomes blank", "outcomes missing", 2, 1, BY_CHANNEL, lost=1),
        *_sizes("share of outcomes stuck at 0", "outcomes missing", 3, 1, _each("zeroed", 0.9, 0.95, 1)),
        *_sizes(
            "share of amounts stuck at 0",
            "outcomes missing",
            2,
            1,
            _each("zeroed", 0.9, 0.95, 1),
            amounts=True,
        ),
        *_sizes("a lasting share of outcomes blank", "outcomes missing", 7, 1, _each("lost", 0.15, 0.2, 0.3)),
    ]
)
ORDINARY = {
    **dict(_sizes("an ordinary book", None, 365, 36, {"probabilities": {}, "amounts": {"amounts": True}})),
    **dict(_sizes("an ordinary book", None, 365, 36, {"dated events": {"feed": "dated"}})),
    **dict(_sizes("a campaign moves the scores by", None, 60, 12, _each("scores", 0.85, 1.2), real=True)),
    "the scores double over a year, daily": Case(within=365, scores=2, ramp=365, real=True),
    "the scores double over a year, monthly": Case(within=24, scores=2, ramp=12, real=True, monthly=True),
    **{
        f"stormy days: {days}, with {lost:.0%} of outcomes blank": Case(within=30, lost=lost, lasts=days)
        for lost, days in [(0.2, 1), (0.2, 3), (0.3, 5)]
    },
}


def draw(case, rng):
    """The history as it is known `within` steps of the fault. Arrays are by step, group of rows and bin."""
    needs_outcomes = case.feed == "column" and (case.lost or case.zeroed)
    step = np.arange(case.onset + case.within + (case.horizon // case.wait if needs_outcomes else 0))
    days, steps = step * case.wait, len(step)
    in_channel = np.ones(12) if case.channel is None else HOLDS[:, 1 + case.channel]
    progress = np.clip((step - case.onset + 1) / case.ramp, 0, 1) * (step < case.onset + case.lasts)
    hit = (progress[:, None] * in_channel)[..., None]

    def wobble(weekend, season, shock):
        rhythm = weekend * (days % 7 > 4) * (not case.monthly)
        cycle = season * np.sin(2 * np.pi * (days / 365 + rng.random()))
        return (rhythm + cycle + shock * rng.standard_normal(steps))[:, None, None]

    shape = np.exp(-(LOGITS**2) / 2)
    mix = np.outer(CHANNELS, REGIONS).reshape(-1, 1) * shape / shape.sum()
    volume = (20_000 if case.monthly else 2_000) * np.exp(wobble(-0.5, 0.2, 0.1))
    n = rng.poisson(volume * mix * (1 - case.unscored * hit))
    truth = expit(LOGITS - 3.35 + wobble(0.15, 0.05, 0.02)) * np.ones(n.shape)
    score = truth * (1 + (case.scores - 1) * hit) if case.channel is None else truth
    truth = expit(logit(score if case.real else truth) + wobble(0, 0, 0.1))
    fallen = rng.binomial(n, case.constant * hit)
    n -= fallen
    n[..., 12] += fallen.sum(axis=-1)  # this bin's score is the fallback, and near the mean

    known = rng.binomial(n, 1 - case.lost * hit * (case.feed == "column"))
    if case.feed == "column":
        known *= (days <= days[-1] - case.horizon)[:, None, None]
    nonzero = rng.binomial(known, (1 if case.amounts else truth) * (1 - case.zeroed * hit))
    detail = None
    if case.feed == "dated":
        nonzero, detail = _date(case, nonzero, in_channel, rng)
    parts = [(None, n - known), (0, known - nonzero), (1, nonzero)]
    cells = []
    for outcome, rows in parts:
        by_slice = np.einsum("tgb,gs->tsb", rows, HOLDS)
        at, index, bins = np.nonzero(by_slice)
        values = {"n": by_slice[at, index, bins], "score": score[at, 0, bins], "truth": truth[at, 0, bins]}
        cells.append(_cells(BOOK, days[at], index, bins / 21, outcome, **values))
    return history_of(pl.concat(cells), case.amounts, case.horizon, detail)


def _date(case, events, in_channel, rng):
    """Spread the events evenly over the horizon, and keep those that have come and were not lost."""
    steps, ages = len(events), np.arange(1, case.horizon // case.wait + 1)
    by_age = rng.multinomial(events, np.full(len(ages), 1 / len(ages)))
    dated = np.arange(steps)[:, None, None, None] + ages
    by_age = rng.binomial(
        by_age, (dated < steps) * (1 - case.lost * (dated >= case.onset) * in_channel[:, None, None])
    )
    by_slice = np.einsum("tgba,gs->tsa", by_age, HOLDS)
    at, index, age = np.nonzero(by_slice)
    detail = BOOK[index].with_columns(
        day=_dates(at * case.wait), age=ages[age] * case.wait, n=by_slice[at, index, age].astype(int)
    )
    return by_age.sum(axis=-1), detail


def _dates(days):
    return pl.Series(np.datetime64(START) + days)


def _cells(slices, days, index, bins, outcome, n, score, truth):
    columns = {"bin": bins, "n": n.astype(int), "score": score, "truth": truth}
    return slices[index].with_columns(day=_dates(days), outcome=pl.lit(outcome, pl.Int8), **columns)


def history_of(cells, amounts, horizon, detail=None):
    """A cell's rows have one `score`. Its `outcome` is 1, 0 or none; an amount of 1 stands for the `truth`."""
    n, score, outcome = pl.col("n"), pl.col("score"), pl.col("outcome")
    kind, as_of = "numeric" if amounts else "probability", cells["day"].max()
    feed = {"path": "o.parquet", "id": "id", "time": "seen", "missing": "negative"}
    model = Model.model_validate(
        {
            "kind": kind,
            "horizon_days": horizon,
            "predictions": {"path": "p.parquet", "time": "day", "value": "p", "id": "id"},
            "outcomes": {"value": "y"} if detail is None else feed,
        }
    )
    is_known, is_mature = outcome.is_not_null(), pl.col("day") <= as_of - timedelta(horizon)
    days = cells.filter(ALL_ROWS).group_by("day")
    days = days.agg(
        rows=n.sum(),
        with_outcome=(n * is_known).sum(),
        events=(n * outcome).sum(),
        predicted=(n * score * is_known).sum(),
    ).with_columns(
        status=pl.when(is_mature).then(pl.lit("mature")).otherwise(pl.lit("young")),
        source_rows="rows",
        frozen=False,
        repeats=0,
        unobserved=0,
        targets=0,
        set_aside=[],
    )
    if detail is None:
        days = days.with_columns(arrivals=[])
    else:
        arrival = pl.struct(dated=pl.col("day") + pl.duration(days="age"), rows=n)
        days = days.join(detail.filter(ALL_ROWS).group_by("day").agg(arrivals=arrival), "day", "left")
    if amounts:
        mean, zeros = pl.col("truth") * outcome, n * (outcome == 0)
        cells = cells.with_columns(known=is_known, weight=1.0 * n, mean_prediction=score, mean_outcome=mean)
        cells = cells.with_columns(zero_outcomes=zeros, m2_prediction=0.0, m2_outcome=0.0, co_moment=0.0)
    else:
        cells = cells.with_columns(sum_p=n * score, sum_p2=n * score**2)
    summary = Summary(kind, cells.lazy(), (cells if detail is None else detail).lazy())
    return History("m", model, as_of, days.sort("day").select(DAYS.names()).cast(DAYS), summary)


def is_right(case, findings):
    named = Slice() if case.channel is None else Slice.of("channel", str(case.channel))
    return [(each.cause, each.slice, each.closed) for each in findings] == [(case.cause, named, None)]


def runs_of(name, case, runs, seed):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return [check_data(draw(case, rng)).findings for _ in range(runs)]


def world_histories(name, world, runs, seed):
    """A drift-free world of the drift benchmark. Its horizon is at least 20 days, so that no jump is vouched away."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    slices = SLICES.cast(pl.String).select(pl.when(pl.col("segment") != "0").then(pl.all()))
    for run in range(runs):
        if run % RUNS_PER_POPULATION == 0:
            population = Population(world, rng)
        (step, index, bins), n = population.places, population.n
        outcomes, score, detail = population.outcomes(rng), population.sum_p / n, None
        events = n if world.errors else population.add(outcomes)
        if world.horizon:
            dated = population.ages(outcomes, rng)
            detail = slices[dated.slice].with_columns(day=_dates(dated.day), age=dated.age)
            detail = detail.group_by(pl.all()).agg(n=pl.len().cast(int))
        cells = [
            _cells(slices, step * world.spacing, index, bins / 50, outcome, rows, score, score).filter(
                rows > 0
            )
            for outcome, rows in [(0, n - events), (1, events)]
        ]
        cells = pl.concat(cells).sort("segment", "value", "day")
        yield history_of(cells, bool(world.errors), max(world.horizon, 20), detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--only", default="")
    parser.add_argument("--table", choices=["faults", "quiet", "worlds"])
    options = parser.parse_args()

    def chosen(table, cases):
        return [pair for pair in cases.items() if options.only in pair[0] and options.table in (None, table)]

    for name, case in chosen("faults", FAULTS):
        right = sum(is_right(case, run) for run in runs_of(name, case, options.runs, options.seed))
        print(f"| {name} | within {case.within} | right in {right} of {options.runs} |", flush=True)
    for name, case in chosen("quiet", ORDINARY):
        years = options.runs * (case.onset + case.within) * case.wait / 365
        _print_false_alarms(name, runs_of(name, case, options.runs, options.seed), years)
    for name, world in chosen("worlds", QUIET):
        histories = world_histories(name, world, options.runs, options.seed)
        years = options.runs * world.steps * world.spacing / 365
        _print_false_alarms(name, [check_data(history).findings for history in histories], years)


def _print_false_alarms(name, runs, years):
    causes = [finding.cause for run in runs for finding in run]
    which = ", ".join(f"{causes.count(cause)} {cause}" for cause in sorted(set(causes)))
    print(f"| {name} | {len(causes) / years:.2f} a year, in {years:.0f} years | {which} |", flush=True)


if __name__ == "__main__":
    main()
