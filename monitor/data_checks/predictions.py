"""Are predictions arriving as usual, usable, and varied?"""

import math
from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from calibrant.monitor.data_checks.finding import (
    MISSED_ROWS,
    RECENT_GAPS,
    Finding,
    episodes,
    longest_usual_gap,
    span,
)
from calibrant.monitor.history import SET_ASIDE, History, set_aside_by_reason
from calibrant.monitor.sources.screening import Reason

COLLAPSED_SHARE = 0.3
SEASON_SHIFT = timedelta(21)

_OUTCOME_REASONS = (Reason.UNKNOWN_LABEL, Reason.BAD_OUTCOME, Reason.UNDATED_OUTCOME)


def stopped(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    last, allowed = days["day"][-1], longest_usual_gap(days["day"])
    recent, silence = days.tail(RECENT_GAPS), (history.as_of - last).days
    rows_a_day = recent["source_rows"].sum() / ((last - recent["day"][0]).days + 1)
    if silence > allowed and silence * rows_a_day >= MISSED_ROWS and not _is_off_season(history, days):
        yield Finding(
            "predictions stopped",
            last + timedelta(allowed + 1),
            f"Predictions have stopped: the last are dated {last}, and this model is not usually silent for "
            "so long. Nothing since then has been checked. Look at the job that scores and exports them.",
        )


def _is_off_season(history: History, days: pl.DataFrame) -> bool:
    """The model was just as silent at this time last year."""
    year = timedelta(365)
    earlier = days.select("day", resumed=pl.col("day").shift(-1)).filter(
        pl.col("day") <= days["day"][-1] - year + SEASON_SHIFT,
        pl.col("resumed") >= history.as_of - year - SEASON_SHIFT,
        pl.col("resumed") - pl.col("day") > 2 * SEASON_SHIFT,
    )
    return earlier.height > 0


def collapsed(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    rows = pl.col("source_rows") - pl.col("repeats")
    # A quiet Sunday is set against Sundays, and a monthly batch against the last batches.
    like_days = (
        rows.shift().rolling_quantile(0.25, "lower", 8, min_samples=2).over(pl.col("day").dt.weekday())
    )
    like_batches = pl.when(pl.col("day").diff() > timedelta(6)).then(
        rows.shift().rolling_min(6, min_samples=3)
    )
    days = days.with_columns(arrived=rows, usual=pl.coalesce(like_days, like_batches))
    # The more a model's volume swings by nature, the further it must fall.
    change = (pl.col("arrived") / pl.col("usual")).log()
    swing = change.abs().shift().rolling_quantile(0.8, "lower", 60, min_samples=1).fill_null(0)
    is_collapsed = (pl.col("usual") >= 50) & (change < math.log(COLLAPSED_SHARE)) & (change < -5 * swing)
    for episode, closed in episodes(days, is_collapsed, calm_days=3):
        yield Finding(
            "predictions collapsed",
            episode["day"][0],
            f"Predictions fell to {episode['arrived'].sum():,} {span(episode['day'])}, where about "
            f"{episode['usual'].sum():,.0f} are usual. Check whether the export was cut short.",
            closed,
            tuple(episode["day"]),
        )


def unusable(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    share = SET_ASIDE / (pl.col("rows") + SET_ASIDE)
    usual = share.shift().rolling_median(60, min_samples=5)
    has_jumped = (SET_ASIDE >= 20) & (share > 0.01 + 4 * usual)
    for episode, closed in episodes(days, (pl.col("status") == "withheld") | has_jumped, calm_days=3):
        reasons = set_aside_by_reason(episode)
        main, withheld = next(iter(reasons)), episode.filter(status="withheld").height
        # A bad outcome can come to light as late as the horizon, and should be heard of then.
        heard = episode["day"][-1] + timedelta(history.model.horizon_days + 3)
        if closed and main in _OUTCOME_REASONS and heard > closed:
            closed = heard if heard <= history.as_of else None
        effect = f"{withheld:,} of those days" if episode.height > 1 else "That day"
        yield Finding(
            "unusable rows",
            episode["day"][0],
            f"{sum(reasons.values()):,} rows were unusable {span(episode['day'])}, mainly for this reason: {main}. "
            + (
                f"{effect} lost too many to be trusted, and will give no figures until mended."
                if withheld
                else ""
            )
            + ("" if withheld else "That is far more than usual. Check what changed in the source."),
            closed,
        )


def constant(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    # A model with a few grades can be constant on a small day by chance.
    same_by_chance = (
        pl.when(~pl.col("is_constant")).then("top_share").rolling_mean(60, min_samples=1).forward_fill()
    )
    is_odd = pl.col("is_constant") & (
        same_by_chance.clip(0.5, 0.99).log() * (pl.col("rows") - 1) < math.log(1e-6)
    )
    for episode, closed in episodes(days, is_odd):
        yield Finding(
            "constant score",
            episode["day"][0],
            f"Every prediction had the same value {span(episode['day'])}, which it did not before. "
            "Check whether the model is returning a fallback.",
            closed,
            tuple(episode["day"]),
            blocks_advice=True,
        )


def purged_too_soon(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    for episode, _ in episodes(days, pl.col("frozen") & (pl.col("status") == "young")):
        due = episode["day"][-1] + timedelta(history.model.horizon_days)
        yield Finding(
            "rows deleted",
            episode["day"][0],
            f"The source lost rows that belong to predictions made {span(episode['day'])}, before their "
            "outcomes were complete, so those days cannot mature. Restore the rows, or accept the deletion "
            "with `calibrant run --rebuild`.",
            due + timedelta(3) if due + timedelta(3) <= history.as_of else None,
            tuple(episode["day"]),
        )
