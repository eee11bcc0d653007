"""From a model's history to its drift incidents."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from calibrant.monitor.drift.counts import Counts, read_counts
from calibrant.monitor.drift.early import add_early_warning
from calibrant.monitor.drift.frames import daily_frame, slice_frame
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.reuse import event_reuse
from calibrant.monitor.drift.scan import scan
from calibrant.monitor.drift.wording import (
    EPOCH,
    day_of,
    drift_message,
    incident_of,
    measures,
    standing_message,
)
from calibrant.monitor.history import REFERENCE_DATA_DAYS, History
from calibrant.monitor.summary import ALL_ROWS

LEAST_EVENTS = 20  # predicted or seen, in the reference; and as many rows that are not events


def check_drift(history: History, skip: Collection[date] = ()) -> DriftCheck:
    """Has the model changed since its reference period, or been off all along? Days in `skip` are left out.

    Each day is judged only on what was known by then, so tonight's incidents extend last night's.
    """
    data, pending = read_counts(history, skip)
    reference, waiting = _reference(history, data.counts if data else None)
    result = DriftCheck(waiting=waiting, reference=reference, measures=measures(history.model))
    if data is None:
        return result
    model, days = history.model, data.counts.days
    steps = int((days <= (reference[1] - EPOCH).days).sum()) if reference and not waiting else None
    found = scan(data.counts, steps, model.drift, event_reuse(history))
    incidents = [
        incident_of(history, data, days, each, "miscalibration", standing_message(model, data, each))
        for each in found.standing
    ] + [
        incident_of(history, data, days, each, "drift", drift_message(model, data, found, each))
        for each in found.drifts
    ]
    result = replace(result, incidents=tuple(incidents))
    if found.evidence:
        slices = slice_frame(data, found, found.evidence)
        daily = daily_frame(data, found, found.evidence, [name for name, _ in result.measures])
        is_blind = slices.filter(ALL_ROWS)["detectable"].is_null().item()
        too_few = (
            f"Drift cannot be judged yet. So far too few {result.measures[0][1]} have matured since the "
            "reference period to show even a large change. If this lasts, lengthen `drift.reference`."
        )
        result = replace(result, slices=slices, daily=daily, waiting=too_few if is_blind else None)
        if pending:
            result = add_early_warning(result, history, pending)
    return replace(result, incidents=tuple(sorted(result.incidents, key=lambda incident: incident.opened)))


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
    rows, events, claimed = (
        counts.per_day(x)[:, 0].cumsum() for x in (counts.n, counts.events[0], counts.claimed[0])
    )
    enough = (
        np.maximum(np.minimum(events, rows - events), np.minimum(claimed, rows - claimed)) >= LEAST_EVENTS
    )
    enough[: REFERENCE_DATA_DAYS - 1] = False
    return day_of(counts.days[enough.argmax()]) if enough.any() else None
