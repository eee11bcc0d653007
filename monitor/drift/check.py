"""From a model's history to its drift incidents."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.config import Drift
from calibrant.monitor.drift.counts import Counts, error_counts, event_counts
from calibrant.monitor.drift.early import add_early_warning
from calibrant.monitor.drift.episodes import Episode, find_episodes
from calibrant.monitor.drift.evidence import Evidence, gather_evidence
from calibrant.monitor.drift.frames import daily_frame, slice_frame
from calibrant.monitor.drift.overlap import event_overlap
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.standing import find_standing
from calibrant.monitor.drift.wording import EPOCH, day_of, drift_incident, measures, standing_incident
from calibrant.monitor.history import REFERENCE_DATA_DAYS, History

LEAST_EVENTS = 20  # predicted or seen, in the reference; and as many rows that are not events


def check_drift(history: History, skip: Collection[date] = ()) -> DriftCheck:
    """Has the model changed since its reference period, or been off all along? Days in `skip` are left out.

    Each day is judged only on what was known by then, so tonight's incidents extend last night's.
    """
    model, (first, last) = history.model, history.reference or (None, date.max)
    complete, pending = ~pl.col("day").is_in(list(skip)), None
    summary = history.in_outline.select("mature", "young", first=first).filter(complete)
    if model.kind == "probability":
        counts, pending = event_counts(summary, history)
    else:
        counts = error_counts(history.mature(first).filter(complete).detail, last, model.quantile)
    reference, waiting = _reference(history, counts)
    result = DriftCheck(waiting=waiting, reference=reference, measures=measures(model))
    if counts is None:
        return result
    steps = int((counts.days <= (reference[1] - EPOCH).days).sum()) if reference and not waiting else None
    evidence, drifts, standing = scan(counts, steps, model.drift, event_overlap(history))
    result = replace(result, incidents=tuple(standing_incident(history, counts, each) for each in standing))
    if evidence:
        slices, things = slice_frame(evidence, drifts, standing), result.measures[0][1]
        if slices.filter(pl.col("segment").is_null())["detectable"].is_null().item():
            waiting = (
                f"Drift cannot be judged yet. So far too few {things} have matured since the reference "
                "period to show even a large change. If this lasts, lengthen `drift.reference`."
            )
        incidents = (*result.incidents, *(drift_incident(history, evidence, each) for each in drifts))
        daily = daily_frame(evidence, [name for name, _ in result.measures])
        result = replace(result, incidents=incidents, slices=slices, daily=daily, waiting=waiting)
        if pending:
            result = add_early_warning(result, history, pending, summary.detail)
    return replace(result, incidents=tuple(sorted(result.incidents, key=lambda incident: incident.opened)))


def scan(
    counts: Counts, reference: int | None, settings: Drift, overlap: float = 1
) -> tuple[Evidence | None, list[Episode], list[Episode]]:
    """The evidence, the drifts and the miscalibrations, as a pure function of counts.

    The first `reference` steps are the reference. With None, only miscalibration is sought.
    """
    evidence = gather_evidence(counts, reference, settings, overlap) if reference else None
    drifts = find_episodes(evidence) if evidence else []
    return (
        evidence,
        drifts,
        find_standing(counts, reference or len(counts.days) + 2, drifts, settings, overlap),
    )


def _reference(history: History, counts: Counts | None) -> tuple[tuple[date, date] | None, str | None]:
    """The reference period, if known, and why it cannot serve yet. A default one grows until it can."""
    period, is_fixed = history.reference, history.model.drift.reference is not None
    enough = None if counts is None else _first_day_with_enough(counts)
    if period and enough and not is_fixed:
        period = period[0], max(period[1], enough)
    needs = (
        f"{REFERENCE_DATA_DAYS} complete days with outcomes, holding at least {LEAST_EVENTS} "
        f"{measures(history.model)[0][1]}, seen or predicted"
    )
    if period is None or not (enough or is_fixed):
        days = 0 if counts is None else len(counts.days)
        return None, f"Drift cannot be judged yet. The reference period needs {needs}. Days so far: {days}."
    if (history.as_of - period[1]).days < history.model.horizon_days:
        return period, (
            f"Drift cannot be judged yet. The reference period runs from {period[0]} to {period[1]}, and its "
            f"last outcomes are due on {period[1] + timedelta(history.model.horizon_days)}."
        )
    if enough is None or enough > period[1]:
        return period, (
            f"Drift cannot be judged. The reference period, {period[0]} to {period[1]}, needs {needs}. "
            "Set `drift.reference` to a longer period."
        )
    return period, None


def _first_day_with_enough(counts: Counts) -> date | None:
    rows = counts.rows[:, 0].cumsum()
    events, claimed = (counts.per_day(x[0])[:, 0].cumsum() for x in (counts.events, counts.claimed))
    enough = (
        np.maximum(np.minimum(events, rows - events), np.minimum(claimed, rows - claimed)) >= LEAST_EVENTS
    )
    enough[: REFERENCE_DATA_DAYS - 1] = False
    return day_of(counts.days[enough.argmax()]) if enough.any() else None
