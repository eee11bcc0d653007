"""Are predictions arriving as usual, usable, and varied?"""

import math
from collections import deque
from collections.abc import Iterator
from datetime import date, timedelta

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
NEW_NORMAL_AFTER = timedelta(90)
HOLIDAY_DAYS = 3  # so many days may be as quiet as the model's quietest weekday
SEASON_SHIFT = timedelta(21)

_OUTCOME_REASONS = (Reason.UNKNOWN_LABEL, Reason.BAD_OUTCOME, Reason.UNDATED_OUTCOME)


def _is_silent(history: History, days: pl.DataFrame) -> bool:
    recent, silence = days.tail(RECENT_GAPS), (history.as_of - days["day"][-1]).days
    rows_a_day: float = recent["source_rows"].sum() / ((recent["day"][-1] - recent["day"][0]).days + 1)
    return bool(silence > longest_usual_gap(days["day"]) and silence * rows_a_day >= MISSED_ROWS)


def resting(history: History, days: pl.DataFrame) -> str | None:
    if _is_silent(history, days) and _is_off_season(history, days):
        return f"There have been no predictions since {days['day'][-1]}, as at this time last year."
    return None


def stopped(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    last, allowed = days["day"][-1], longest_usual_gap(days["day"])
    if _is_silent(history, days) and not _is_off_season(history, days):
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
    days = days.with_columns(arrived=pl.col("source_rows") - pl.col("repeats"))
    shortfalls = pl.DataFrame(
        list(_collapsed_days(days)),
        {"day": pl.Date, "usual": pl.Int64, "like_a_holiday": pl.Boolean},
        orient="row",
    )
    days = days.join(shortfalls, on="day", how="left", maintain_order="left")
    for episode, closed in episodes(days, pl.col("usual").is_not_null(), calm_days=3):
        if episode.height <= HOLIDAY_DAYS and episode["like_a_holiday"].all():
            continue
        yield Finding(
            "predictions collapsed",
            episode["day"][0],
            f"Predictions fell to {episode['arrived'].sum():,} {span(episode['day'])}, where about "
            f"{episode['usual'].sum():,.0f} are usual. Check whether the export was cut short.",
            closed,
            tuple(episode["day"]),
        )


def _collapsed_days(days: pl.DataFrame) -> Iterator[tuple[date, int, bool]]:
    """Each with its usual rows. They are kept out of what is usual, until they have gone on for a season."""
    by_weekday: list[deque[int]] = [deque(maxlen=8) for _ in range(7)]
    batches: deque[int] = deque(maxlen=6)
    swings = deque([0.0], maxlen=60)
    last_sound, batch_gap = date.min, timedelta()

    def low(rows: deque[int]) -> int:
        return sorted(rows)[(len(rows) - 1) // 4] if len(rows) > 1 else 0

    for day, rows in days.select("day", "arrived").iter_rows():
        # A quiet Sunday is set against Sundays, and a monthly batch against the last batches.
        is_batch = min(day - last_sound, batch_gap).days > 6 and len(batches) > 2
        usual = min(batches) if is_batch else low(by_weekday[day.weekday()])
        change = math.log(max(rows, 1) / usual) if usual else 0
        # The more a model's volume swings by nature, the further it must fall.
        if usual >= 50 and change < min(
            math.log(COLLAPSED_SHARE), -5 * sorted(swings)[(len(swings) - 1) * 4 // 5]
        ):
            if is_batch and day - last_sound < 0.8 * batch_gap:
                continue  # a few rows scored between two batches
            quietest = min(filter(None, map(low, by_weekday)), default=usual)
            yield day, usual, not is_batch and rows >= quietest / 2
            if day - last_sound < NEW_NORMAL_AFTER:
                continue
        else:
            last_sound, batch_gap = day, day - last_sound
            swings.extend([abs(change)] if usual else [])
        by_weekday[day.weekday()].append(rows)
        batches.append(rows)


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
    share = pl.col("top_share")
    is_mostly_one = (share > 0.8) & (pl.col("rows") >= 50)
    usual = pl.when(share <= 0.8).then(share).rolling_median(60, min_samples=1).forward_fill()
    for episode, closed in episodes(days, is_odd | (is_mostly_one & (usual < 0.4))):
        yield Finding(
            "constant score",
            episode["day"][0],
            f"All or nearly all predictions had one value {span(episode['day'])}, which they did not before. "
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
