"""The figures behind the alarm, as frames to show."""

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, Ints, ratio
from calibrant.monitor.drift.episodes import Episode
from calibrant.monitor.drift.evidence import WINDOWS, Evidence
from calibrant.monitor.drift.result import DAILY, SLICES

POWER_Z = 0.84  # a change this far past the limit is seen four times in five
BLIND = 5.0  # a slice has too little data if its odds could multiply by this much unseen


def day_frame(slices: pl.DataFrame, days: Ints, measure: str, **columns: Floats) -> pl.DataFrame:
    """Arrays by step and slice, as rows of `DAILY`."""
    step, index = np.nonzero(columns["n"] > 0)
    values = {name: np.broadcast_to(x, columns["n"].shape)[step, index] for name, x in columns.items()}
    keys = {
        "day": days[step],
        **slices[index].to_dict(),
        "measure": pl.repeat(measure, len(step), eager=True),
    }
    return pl.DataFrame(keys | values, DAILY, strict=False)


def daily_frame(evidence: Evidence, measures: list[str]) -> pl.DataFrame:
    frames, counts, noise = [], evidence.counts, evidence.noise
    both = np.stack([noise.shock, noise.shock * noise.persistence]).reshape(2, len(measures), 2, -1)
    for position, (measure, baseline) in enumerate(zip(measures, evidence.baselines, strict=True)):
        # A check against other rows leaves out the shocks that all rows share.
        shock, lasting = both[:, position, 0] + ~evidence.alone * both[:, position, 0, :1]
        figures = {
            "n": counts.rows,
            "observed": baseline.events.sum(axis=0),
            "expected": evidence.expected(position),
            "variance": baseline.tally[1].sum(axis=0),
            "shock": shock,
            "persistence": ratio(lasting, shock),
        }
        frames.append(day_frame(counts.slices, counts.days, measure, **figures))
    return pl.concat(frames)


def slice_frame(evidence: Evidence, drifts: list[Episode], standing: list[Episode]) -> pl.DataFrame:
    last, each = len(evidence.limit) - 1, np.arange(evidence.slices)
    # Windows stop short of a drift that is over, and an open one is read from its start.
    earliest = evidence.ready.copy()
    for drift in drifts:
        earliest[[drift.check, *drift.echoes]] = drift.started if drift.closed is None else drift.ended + 1
    first = np.minimum(np.maximum(last + 1 - np.array(WINDOWS)[:, None], earliest), last)
    reading = evidence.over(first, last, np.arange(len(earliest)))
    # Among those that the tolerance brings to nothing, the plain z decides.
    rank = (reading.strength + 1e-3 * np.abs(reading.z)).reshape(-1, evidence.slices)
    best = rank.argmax(axis=0), each

    error = evidence.over(np.minimum(evidence.ready[each], last), last, each).error
    margin = np.hypot(evidence.limit[last, each] * error, evidence.tolerance) + POWER_Z * error
    rows = evidence.counts.rows.sum(axis=0)
    margin[rows == rows[0]] = margin[0]  # a column's only value has no rest, and is watched as all rows
    is_blind, is_learning = margin > np.log(BLIND), evidence.ready[each] > last
    drifting = np.isin(each, [drift.check % len(each) for drift in drifts if drift.closed is None])
    named = [check for fault in standing if fault.closed is None for check in (fault.check, *fault.echoes)]
    off = np.isin(each, np.mod(named, len(each)))
    statuses = ["drifting", "miscalibrated", "learning", "too little data"]
    figures = {
        "status": np.select([drifting, off, is_learning, is_blind], statuses, "steady"),
        "evidence": np.where(is_learning, np.nan, reading.strength.reshape(rank.shape)[best]),
        "detectable": np.exp(np.where(is_blind | is_learning, np.nan, margin)),
    }
    frame = pl.DataFrame(evidence.counts.slices.to_dict() | figures, SLICES, nan_to_null=True)
    return frame[np.lexsort((-rank[best].round(9) * ~is_learning, ~off, ~drifting))]
