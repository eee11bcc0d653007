"""Data incidents: silence and broken feeds must not look like health."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from calibrant.monitor.data_checks import outcomes, predictions
from calibrant.monitor.data_checks.declined import read_as_good
from calibrant.monitor.data_checks.notes import notes
from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident
from calibrant.monitor.summary import ALL_ROWS

_OF_PREDICTIONS = (
    predictions.stopped,
    predictions.collapsed,
    predictions.unusable,
    predictions.constant,
    predictions.purged_too_soon,
)


@dataclass(frozen=True)
class DataCheck:
    """`incomplete_days` must not feed the drift alarm. `blocks_advice` says why no cutoff may be advised."""

    incidents: tuple[Incident, ...] = ()
    incomplete_days: frozenset[date] = frozenset()
    blocks_advice: str | None = None
    notes: tuple[str, ...] = ()
    resting: str | None = None  # says so of a seasonal model that is out of season


def check_data(history: History) -> DataCheck:
    scores = history.summary.bins.filter(ALL_ROWS).collect()
    days = history.days.filter(pl.col("status") != "outdated")
    days = days.join(_scores_by_day(history, scores), on="day", how="left", maintain_order="left")
    findings = [
        *(finding for check in _OF_PREDICTIONS for finding in check(history, days)),
        *outcomes.stalled(history.model, history.as_of, days),
        *outcomes.thinned(history.model, days),
        *outcomes.none_observed(days),
        *outcomes.horizon_too_short(history.model, history.as_of, days, history.unused_outcomes),
        *read_as_good(history, scores),
    ]
    if any(finding.cause == "outcomes stalled" and not finding.closed for finding in findings):
        # One cause is one incident, though the days that it left short stay incomplete.
        raised = [f for f in findings if f.closed or f.cause not in ("outcomes missing", "horizon too short")]
    else:
        raised = findings
    return DataCheck(
        incidents=tuple(
            Incident(
                model=history.name,
                kind="data",
                cause=f.cause,
                opened=f.opened,
                closed=f.closed,
                message=f.message,
            )
            for f in raised
        ),
        incomplete_days=frozenset(day for finding in findings for day in finding.incomplete),
        blocks_advice=next((f.message for f in raised if f.blocks_advice and not f.closed), None),
        notes=tuple(notes(history, days)),
        resting=predictions.resting(history, days),
    )


def _scores_by_day(history: History, scores: pl.DataFrame) -> pl.DataFrame:
    """Whether all scores are one, and the share of rows in the fullest bin."""
    if history.model.kind == "probability":
        mean = pl.col("sum_p") / pl.col("n")
        variance, noise = pl.col("sum_p2") / pl.col("n") - mean**2, 1e-10 * mean**2
    else:
        mean = pl.col("mean_prediction")
        variance, noise = pl.col("m2_prediction") / pl.col("weight"), 1e-22 * mean**2
    cells = scores.select(
        "day",
        "n",
        "bin",
        varies=variance > noise,
        mean=mean,
        in_bin=pl.sum("n").over("day", "bin"),
    )
    spread = pl.max("mean") - pl.min("mean")
    return cells.group_by("day").agg(
        is_constant=~pl.col("varies").any() & (spread <= 1e-11 * pl.col("mean").abs().max()),
        top_share=pl.max("in_bin") / pl.sum("n"),
    )
