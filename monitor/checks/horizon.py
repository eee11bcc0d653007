"""Is the horizon as long as outcomes take?"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.checks.arrivals import dated_outcomes
from calibrant.monitor.checks.findings import EventsCutOff, HorizonTooShort, OutcomesOverrun
from calibrant.monitor.checks.rhythm import MISSED_ROWS, offsets
from calibrant.monitor.history import OBSERVED, DayStatus, History

LATE_SHARE = 0.1
SHORT = 0.7  # of the predicted events


def horizon_too_short(history: History, days: pl.DataFrame) -> Iterator[HorizonTooShort]:
    model = history.model
    if not model.outcomes.time or (mature := days.filter(status=DayStatus.MATURE)).is_empty():
        return
    if finding := (_events_cut_off if model.outcomes.is_events_only else _outcomes_overrun)(history, mature):
        yield finding


def _events_cut_off(history: History, mature: pl.DataFrame) -> EventsCutOff | None:
    """Later events may be no concern of this model, so they count only where they could make up a large shortfall.

    A model that predicts too many looks the same. But to blame the model would advise a cutoff on wrong figures.
    """
    horizon = history.model.horizon_days
    expected = float(mature["predicted"].sum())
    _, ages, rows = dated_outcomes(mature)
    total, last_ages = rows.sum(), (horizon + 5) // 5
    if (
        total < SHORT * expected - 2 * expected**0.5
        and not _began_whole(history, mature)
        and max(expected - total, MISSED_ROWS) / 2 < history.unused_outcomes
        and rows[ages > horizon - last_ages].sum() >= 0.4 * total * last_ages / (horizon + 1)
    ):
        return EventsCutOff(opened=history.as_of, observed=int(total), expected=expected)
    return None


def _began_whole(history: History, mature: pl.DataFrame) -> bool:
    """A short horizon cuts off every day alike. If the reference surely had its events, they have since fallen."""
    reference = mature.filter(pl.col("day").is_between(*history.reference or (date.max, date.max)))
    observed, short = float(reference["events"].sum()), SHORT * float(reference["predicted"].sum())
    return bool(observed > short + 2 * short**0.5)


def _outcomes_overrun(history: History, mature: pl.DataFrame) -> OutcomesOverrun | None:
    _, ages, rows = dated_outcomes(mature)
    is_late = ages > history.model.horizon_days
    if rows[is_late].sum() <= max(LATE_SHARE * rows.sum(), MISSED_ROWS):
        return None
    share = rows[is_late].sum() / rows.sum()
    # Outcomes that were only sent again are no news: days too young to have had them lack nothing.
    typical = np.quantile(ages[is_late], 0.5, weights=rows[is_late], method="inverted_cdf")
    is_new = offsets(mature["day"], history.as_of) > -typical
    sums = (
        mature.select("with_outcome", OBSERVED, "events", "predicted")
        .cast(pl.Float64)
        .fill_null(0)
        .to_numpy()
    )
    new, old = sums[is_new].sum(0), sums[~is_new].sum(0)
    outcomes_due, events_due = new[1] * old[0] / old[1], new[3] * old[2] / (old[3] or 1)
    has_events = new[2] >= events_due - 4 * events_due**0.5
    if new[0] > (1 - share / 4) * outcomes_due and has_events:
        return None
    return OutcomesOverrun(opened=history.as_of, late_share=share, slowest_days=int(ages.max()))
