"""The figures behind the alarm, as frames to show."""

import numpy as np
import polars as pl

from calibrant.monitor.drift.counts import Labelled
from calibrant.monitor.drift.evidence import WINDOWS, Evidence
from calibrant.monitor.drift.result import DAILY, SLICES
from calibrant.monitor.drift.scan import Scan
from calibrant.monitor.drift.tally import Floats, Ints, ratio

POWER_Z = 0.84  # a change this far past the limit is seen four times in five
BLIND = 5.0  # a slice has too little data if its odds could multiply by this much unseen


def day_frame(slices: pl.DataFrame, days: Ints, measure: str, **columns: Floats) -> pl.DataFrame:
    """Arrays by step and slice, as rows of `DAILY`."""
    step, index = np.nonzero(columns["n"] > 0)
    values = {name: np.broadcast_to(x, columns["n"].shape)[step, index] for name, x in columns.items()}
    frame = slices[index].hstack(pl.DataFrame(values | {"day": days[step]}))
    return frame.with_columns(measure=pl.lit(measure)).select(DAILY.names()).cast(DAILY)


def daily_frame(data: Labelled, found: Scan, evidence: Evidence, measures: list[str]) -> pl.DataFrame:
    frames = []
    for position, (measure, baseline) in enumerate(zip(measures, found.baselines, strict=True)):
        levels = 2 * position * evidence.slices + np.arange(evidence.slices)
        # A check against other rows leaves out the shocks that all rows share.
        both = np.stack([evidence.noise.shock, evidence.noise.shock * evidence.noise.persistence])
        shock, lasting = both[:, levels] + ~evidence.alone * both[:, levels[:1]]
        frames.append(
            day_frame(
                data.slices,
                data.counts.days,
                measure,
                n=baseline.rows.sum(axis=0),
                observed=baseline.events.sum(axis=0),
                expected=found.expected(position),
                variance=baseline.tally[1].sum(axis=0),
                shock=shock,
                persistence=ratio(lasting, shock),
            )
        )
    return pl.concat(frames)


def slice_frame(data: Labelled, found: Scan, evidence: Evidence) -> pl.DataFrame:
    last, each = len(data.counts.days) - 1, np.arange(evidence.slices)
    checks = np.arange(len(evidence.ready))
    # Windows stop short of a drift that is over, and an open one is read from its start.
    earliest = evidence.ready.copy()
    for drift in found.drifts:
        earliest[[drift.check, *drift.echoes]] = drift.started if drift.closed is None else drift.ended + 1
    first = np.minimum(np.maximum(last + 1 - np.array(WINDOWS)[:, None], earliest), last)
    reading = evidence.over(first, last, checks)
    # Among those that the tolerance brings to nothing, the plain z decides.
    rank = (reading.strength + 1e-3 * np.abs(reading.z)).reshape(-1, evidence.slices)
    best = rank.argmax(axis=0), each

    error = evidence.over(np.minimum(evidence.ready[each], last), last, each).error
    margin = np.hypot(evidence.limit[last, each] * error, evidence.tolerance) + POWER_Z * error
    is_blind, is_learning = margin > np.log(BLIND), evidence.ready[each] > last
    drifting = np.isin(
        each, [drift.check % evidence.slices for drift in found.drifts if drift.closed is None]
    )
    standing = [(episode.check, *episode.echoes) for episode in found.standing if episode.closed is None]
    off = np.isin(each, [check % evidence.slices for checks in standing for check in checks])
    statuses = ["drifting", "miscalibrated", "learning", "too little data"]
    strength = reading.strength.reshape(rank.shape)[best]
    frame = data.slices.with_columns(
        evidence=pl.Series(np.where(is_learning, np.nan, strength)).fill_nan(None),
        status=np.select([drifting, off, is_learning, is_blind], statuses, "steady"),
        detectable=pl.Series(np.exp(np.where(is_blind | is_learning, np.nan, margin))).fill_nan(None),
    )
    return (
        frame[np.lexsort((-rank[best] * ~is_learning, ~off, ~drifting))].select(SLICES.names()).cast(SLICES)
    )
