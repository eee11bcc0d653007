"""What the drift check found, and the figures behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from calibrant.monitor.drift.findings import Alarm, Provisional, Quantity, TooFewDated, Waiting
from calibrant.monitor.findings import Extent
from calibrant.monitor.slices import SLICE

RANGE_Z = 2.576  # the normal range holds about 99 periods in 100

_SLICE = dict.fromkeys(SLICE, pl.String())
_FLOAT = pl.Float64()

SLICES = pl.Schema(
    _SLICE
    | {
        "status": pl.String(),  # drifting, miscalibrated, steady, learning, or too little data
        # Tonight's strongest sign of change as a share of the threshold: 1 alarms. Null without a baseline.
        "evidence": _FLOAT,
        "detectable": _FLOAT,  # the smallest odds ratio in level that would probably have alarmed by now
    }
)

DAILY = pl.Schema(
    {"day": pl.Date()}
    | _SLICE
    | {
        "measure": pl.String(),
        "n": pl.Int64(),
        "observed": pl.Int64(),
        "expected": _FLOAT,
        "variance": _FLOAT,  # of `observed`, from sampling alone
        "shock": _FLOAT,  # overdispersion: the variance of the day's log odds beyond sampling
        "persistence": _FLOAT,  # its autocorrelation, from one day to the next
    }
)


@dataclass(frozen=True)
class DriftCheck:
    """`findings` are of drift, miscalibration and early warning, open and closed, oldest first.

    `improvements` are changes for the better, which are no incidents. The two extents say how far calibration and
    ranking have been judged, or why not; a gross fault is found even then.
    `slices` is worst first. `daily` sets each mature day since the start of `reference` against the frozen
    baseline, and `young` each young day's events so far against those due by now; `provisional` sums up the latter.
    `quantities` says what each `measure` of those frames counts, the main one first.
    """

    findings: tuple[Alarm, ...] = ()
    improvements: tuple[Alarm, ...] = ()
    outcomes_extent: Extent = field(default_factory=Extent)
    ranking_extent: Extent = field(default_factory=Extent)
    provisional: Provisional | TooFewDated | None = None
    reference: tuple[date, date] | None = None
    quantities: tuple[tuple[str, Quantity], ...] = ()
    slices: pl.DataFrame = field(default_factory=SLICES.to_frame)
    daily: pl.DataFrame = field(default_factory=DAILY.to_frame)
    young: pl.DataFrame = field(default_factory=DAILY.to_frame)
    outputs: Mapping[str, "DriftCheck"] = field(default_factory=dict)

    @property
    def wait(self) -> Waiting | None:
        return self.outcomes_extent if isinstance(self.outcomes_extent, Waiting) else None


def normal_range(days: pl.DataFrame, period: pl.Expr) -> pl.DataFrame:
    """Pool rows of `DriftCheck.daily` or `.young` by a `period`, such as `pl.col("day").dt.truncate("1w")`.

    Gives `n`, `observed`, `expected`, the counts `low` and `high` between which an unchanged model stays in
    about 99 periods of 100, and `z`, which is ±2.576 at those bounds. It is for drawing: it raises no alarm.
    """
    steps, rho, variance = pl.len(), pl.col("persistence").first(), pl.col("variance")
    # The variance of a sum of correlated shocks, over that of independent ones.
    carry_over = (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**steps) / (steps * (1 - rho) ** 2)
    pooled = days.group_by(*SLICE, "measure", period=period).agg(
        pl.col("n", "observed", "expected", "variance").sum(),
        spread=variance.sum() + (pl.col("shock") * variance**2).sum() * carry_over,
    )
    n, expected, sd = pl.col("n"), pl.col("expected"), pl.col("spread").sqrt()
    # Counts of rare events lean upwards (Cornish and Fisher), and come in whole numbers.
    lean = (1 - 2 * expected / n) * pl.col("spread") / variance * (RANGE_Z**2 - 1) / 6
    above, below = (RANGE_Z * sd + (side * lean).clip(-RANGE_Z * sd / 2) + 0.5 for side in (1, -1))
    gap = pl.col("observed") - expected
    return (
        pooled.with_columns(
            low=(expected - below.fill_nan(0)).clip(0),
            high=(expected + above.fill_nan(0)).clip(upper_bound=n),
            z=(RANGE_Z * gap / pl.when(gap > 0).then(above).otherwise(below)).fill_nan(None),
        )
        .drop("variance", "spread")
        .sort("measure", *SLICE, "period")
    )
