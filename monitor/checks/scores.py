"""Do the newest scores look like those before them? This needs no outcomes."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, exact_ratio, ratio
from calibrant.monitor.checks.breaks import LEAST_NOISE_STEPS, Break, Gauge, find_breaks, is_judged
from calibrant.monitor.checks.daily import RECENT_STEPS, Daily, Sums
from calibrant.monitor.checks.findings import (
    ConstantScore,
    DataFinding,
    ScoresJumped,
    ScoresObstacle,
    ScoresUnvouched,
)
from calibrant.monitor.checks.floors import is_at_its_floor
from calibrant.monitor.checks.rounding import beyond_a_step
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.findings import Extent
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.kinds import Kind, kind_of

JUMP = 1.5  # a factor on the mean score, either way
VARIED = 0.6  # of the rows that usually lie outside the fullest bin
MEMORY = 4  # weeks or batches: few, so that the usual mean keeps up with a season
STANDARD_ERRORS = 2  # by which outcomes must side with the new scores


def read_cells(bins: pl.LazyFrame, kind: Kind) -> pl.DataFrame:
    """With each cell's `mean` score."""
    return bins.select("day", *kind.tables["bins"].keys, "n", mean=kind.mean_score).collect()


def _fullest_bins(days: pl.DataFrame, cells: pl.DataFrame) -> Floats:
    """For each of the days, the rows in its fullest fine bin."""
    fullest = cells.lazy().group_by("day", "bin").agg(pl.sum("n")).group_by("day").agg(pl.max("n"))
    by_day = days.lazy().select("day").join(fullest, "day", "left", maintain_order="left")
    return by_day.collect(engine="in-memory")["n"].fill_null(0).to_numpy().astype(float)


def constant(history: History, daily: Daily, cells: pl.DataFrame) -> list[ConstantScore]:
    """The rate is that of the rows which differ from the commonest score. The outline shows only if a slice has any."""
    sums, fullest = daily.sums, _fullest_bins(daily.days, cells)
    varies = (sums.varied_cells > 0) | (sums.score_square * sums.scored > (1 + 1e-10) * sums.score**2)
    others, differing = (sums.scored - 1).clip(0), (sums.rows[:, ALL] - fullest) * varies[:, ALL]
    # A model with a few grades can be constant on a small day by chance.
    early = np.flatnonzero(varies[:, ALL])[:RECENT_STEPS]
    usual = max(float(ratio(differing[early].sum(), others[early, ALL].sum())), 0.01)
    observed = usual * others * varies
    if usual > VARIED:  # otherwise a slight move can fill one bin
        observed[:, ALL] = differing
    gauge = Gauge(
        days=daily.numbers,
        columns=daily.columns,
        observed=observed,
        exposure=others,
        sampling="poisson",
        bar=VARIED,
        is_large=daily.is_large,
        calm=1,
    )
    breaks = find_breaks(gauge, history.model.drift)
    findings = (ConstantScore(**daily.place(found), share=1 - found.ratio) for found in breaks)
    kind = kind_of(history.model)
    kept = [each for each in findings if kind.has_labels or not is_at_its_floor(each, daily, cells)]
    return beyond_a_step(kept, kind, daily, cells)


def jumped(
    history: History, daily: Daily, cells: pl.DataFrame, faults: list[DataFinding]
) -> tuple[list[ScoresJumped], Extent]:
    """Sudden changes of the mean score, and how far they could be looked for.

    Rows that go missing or fall back to one score move the mean too. Such `faults` explain a jump that comes with them.
    """
    # At the start of a season, one lead is all the rows of its day.
    wide = (each for each in faults if each.slice.is_all_rows or history.model.is_by_lead(each.slice.segment))
    skip = [day for fault in wide if fault.blocks_advice for day in fault.days]
    sums, settings = daily.sums * daily.per_step(~pl.col("day").is_in(skip)), history.model.drift
    is_signed = bool((daily.sums.score[:RECENT_STEPS] < 0).any())
    gauge = Gauge(
        days=daily.numbers,
        columns=daily.columns,
        observed=_size(sums.score, sums.score_square, sums.scored, is_signed),
        exposure=sums.scored,
        sampling="mean",
        bar=1 / JUMP,
        is_large=daily.is_large,
        memory=MEMORY,
        squares=None if is_signed else sums.score_square,
    )
    mature = sums * daily.per_step(pl.col("status") == DayStatus.MATURE)

    def is_new_model(found: Break) -> bool:
        latest = history.releases[-1].day if history.releases else date.min
        return daily.precedes(found, settings.reference) or daily.day(found.started) <= latest

    def accept(found: Break) -> int | None:
        vouched = _vouched(found, mature[:, found.slice], kind_of(history.model), is_signed)
        return found.opened if vouched is None and is_new_model(found) else vouched

    findings = []
    for found in find_breaks(gauge, settings, accept):
        is_checked = mature.with_outcome[found.steps, found.slice].any()
        newest = found.steps[found.steps >= found.ended - (0 if gauge.is_batched else 6)]
        rows = sums.scored[newest, found.slice].sum()
        finding = (ScoresUnvouched if is_checked else ScoresJumped)(
            **daily.place(found),
            mean=float(found.observed[newest].sum() / rows),
            usual=float(found.expected[newest].sum() / rows),
            is_signed=is_signed,
        )
        if any(_comes_with(finding, fault) for fault in faults):
            continue
        if found.is_accepted:
            known = min(daily.day(found.ended) + timedelta(history.model.horizon_days), history.as_of)
            if known == daily.day(found.opened) or is_new_model(found):
                continue  # they were never in doubt, or a new reference has made them normal
            finding = replace(finding, closed=known, is_vouched=True)
        findings.append(finding)
    return beyond_a_step(findings, kind_of(history.model), daily, cells), _extent(daily, gauge)


def _comes_with(jump: ScoresJumped, fault: DataFinding) -> bool:
    """It lies in the fault's days, began with them, and is not in rows that the fault leaves alone."""
    is_apart = jump.slice.columns == fault.slice.columns and jump.slice != fault.slice
    return not is_apart and jump.days[0] in fault.days[:2] and jump.days[-1] in fault.days


def _size(total: Floats, square: Floats, rows: Floats, is_signed: bool) -> Floats:
    """Rows × their mean. Amounts of either sign have no mean to take a ratio of, and use the root mean square."""
    return np.sqrt(square * rows) if is_signed else total.clip(0)


def _vouched(found: Break, sums: Sums, kind: Kind, is_signed: bool) -> int | None:
    """The first step by which observed ÷ predicted is surely nearer to 1, or to what it was, than half the jump.

    Had only the scores moved, it would have moved by the whole jump.
    """
    if not found.steps.size:
        return None
    before = sums[np.flatnonzero(sums.with_outcome[: found.started])[-RECENT_STEPS:]].sum()
    since = sums[found.steps].map(np.cumsum)

    def log_ratio(of: Sums) -> Floats:
        observed = _size(of.outcome, of.outcome_square, of.with_outcome, is_signed)
        predicted = _size(of.predicted, of.predicted_square, of.with_outcome, is_signed)
        return np.log(np.maximum(exact_ratio(observed, predicted), 1e-30))

    # The relative error of a sum. For events it is Poisson's, and for amounts a bound.
    error = exact_ratio(np.sqrt(since.outcome_square), np.abs(since.outcome))
    if not kind.has_labels:
        spread = np.sqrt((error**2 - ratio(1, since.with_outcome)).clip(0))
        error = ratio(1, np.sqrt(since.with_outcome)) if is_signed else spread
    jump = np.log(
        np.maximum(found.observed[found.steps].cumsum() / found.expected[found.steps].cumsum(), 1e-30)
    )
    off = np.minimum(np.abs(log_ratio(since)), np.abs(log_ratio(since) - log_ratio(before)))
    is_vouched = (since.nonzero > 1) & (off + STANDARD_ERRORS * error < np.abs(jump) / 2)
    return int(found.steps[is_vouched.argmax()]) if is_vouched.any() else None


def _extent(daily: Daily, gauge: Gauge) -> Extent:
    if (judged := np.flatnonzero(is_judged(gauge))).size:
        return Extent(through=daily.day(int(judged[-1])))
    # The first batch, or the first week, has nothing to be set against. The next few show the noise.
    weekdays = min(round(7 / gauge.wait), len(set(gauge.days % 7)) if np.ptp(gauge.days) >= 7 else 7)
    lacking = (1 if gauge.is_batched else weekdays) + LEAST_NOISE_STEPS + 1 - len(gauge.days)
    if lacking <= 0:
        return Extent(obstacle=ScoresObstacle.NOTHING_TO_COMPARE)
    due = (
        daily.day(-1) + timedelta(round(lacking * np.diff(gauge.days).mean()))
        if len(gauge.days) > 1
        else None
    )
    return Extent(obstacle=ScoresObstacle.TOO_FEW_DAYS, due=due)
