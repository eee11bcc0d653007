"""Episodes as incidents, in plain sentences."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Ints
from calibrant.monitor.config import Model
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.episodes import Episode
from calibrant.monitor.drift.evidence import Evidence
from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident, IncidentKind, slice_name
from calibrant.monitor.text import number

EPOCH = date(1970, 1, 1)
# In the order of the checks: the level, then the slope, of each measure
CAUSES = "level", "slope", *(x + by for x in ("error size", "extreme errors") for by in ("", " by amount"))
LISTED = 3


def day_of(count: int) -> date:
    return EPOCH + timedelta(int(count))


def measures(model: Model) -> tuple[tuple[str, str], ...]:
    if model.kind == "probability":
        return (("events", model.event_name),)
    errors = "pinball losses" if model.quantile else "errors"
    return ("above", "outcomes above the forecast"), *(
        (size, f"{size} {errors}") for size in ("large", "extreme")
    )


def tally_words(observed: float, expected: float, things: str, verb: str = "expected") -> str:
    """Such as "312 defaults where 201 were expected"."""
    due = f"{expected:,.0f}" if expected >= 10 else number(expected, 2)
    return f"{observed:,.0f} {things} where {due} were {verb}"


def where(slices: pl.DataFrame, index: int) -> str:
    return f"for {slice_name(*slices.row(index))}" if index else "across all rows"


def incident_of(
    history: History, counts: Counts, days: Ints, episode: Episode, kind: IncidentKind, message: str
) -> Incident:
    """`days` gives the day of each of the episode's steps."""
    cause, index = divmod(episode.check, counts.slices.height)
    segment, value = counts.slices.row(index)
    return Incident(
        model=history.name,
        kind=kind,
        cause=CAUSES[cause],
        segment=segment,
        value=value,
        started=day_of(days[episode.started]),
        opened=day_of(days[episode.opened]),
        closed=None if episode.closed is None else day_of(days[episode.closed]),
        message=message,
    )


def drift_incident(history: History, evidence: Evidence, episode: Episode) -> Incident:
    """It quotes the longest run of days from the start that is over the limit, so later ones cannot dilute it."""
    model, counts = history.model, evidence.counts
    cause, index = divmod(episode.check, counts.slices.height)
    measure, is_slope = divmod(cause, 2)
    baseline, things = evidence.baselines[measure], measures(model)[measure][1]
    ends = np.arange(episode.opened, episode.ended + 1)
    whole = evidence.over(episode.started, ends, episode.check)
    strength = whole.strength * (whole.change * whole.change[0] > 0)
    episode = replace(episode, ended=int(ends[strength >= min(strength.max(), 1)][-1]))
    span, place = slice(episode.started, episode.ended + 1), where(counts.slices, index)
    if is_slope:
        observed, expected = (x[:, span, index].sum(axis=1) for x in (baseline.events, baseline.expected))
        low, high = (tally_words(*pair, things) for pair in zip(observed, expected, strict=True))
        message = (
            f"High and low predictions have drifted apart {place}, {_days(counts, episode)}. "
            f"Among the high ones: {high}. Among the low ones: {low}."
        )
    else:
        change = float(evidence.over(episode.started, episode.ended, episode.check).change)
        seen, expected = baseline.events.sum(axis=0)[:, index], evidence.expected(measure)[:, index]
        gap = tally_words(seen[span].sum(), expected[span].sum(), things)
        message = (
            f"{_headline(model, measure, change > 0)} {place}: {gap}, {_days(counts, episode)}. "
            f"The odds are about {number(np.exp(change), 2)} times what they were in the reference period"
            f"{', allowing for any change in the other rows' * (not evidence.alone[index])}."
        )
        if episode.closed is None and episode.ended < ends[-1]:
            since = tally_words(seen[span.stop :].sum(), expected[span.stop :].sum(), things)
            message += f" Since then: {since}."
        if change < 0 and model.kind == "probability":
            message += " Check that the outcomes are complete."
    if counts.errors is not None:
        daily = np.stack([counts.per_day(x)[:, index] for x in (counts.n, *counts.errors[:2])])
        rows, short, squares = np.transpose([daily[:, : evidence.ready[index]].sum(1), daily[:, span].sum(1)])
        bias, rmse = (" to ".join(map(number, x)) for x in (-short / rows, np.sqrt(squares / rows)))
        message += f" Bias went from {bias}, and RMSE from {rmse}."
    message += _also(counts, episode, "It also shows")
    return incident_of(history, counts, counts.days, episode, "drift", message)


def standing_incident(history: History, counts: Counts, episode: Episode) -> Incident:
    model, (is_slope, index) = history.model, divmod(episode.check, len(counts.slices))
    cells = (counts.slice == index) & (counts.step <= episode.ended)
    if is_slope:
        is_high = counts.bin > np.average(counts.bin[cells], weights=counts.claimed[0, cells])
        high, low = (_gap_words(model, counts, cells & part)[1] for part in (is_high, ~is_high))
        message = (
            f"High and low predictions have been off by different amounts from the start, "
            f"{_days(counts, episode)}. Among the high ones: {high}. Among the low ones: {low}."
        )
    else:
        gap, words = _gap_words(model, counts, cells)
        message = (
            f"Predictions have been too {'low' if gap > 0 else 'high'} {where(counts.slices, index)} "
            f"from the start: {words}, {_days(counts, episode)}.{_also(counts, episode, 'They are also off')}"
        )
    return incident_of(history, counts, counts.days, episode, "miscalibration", message)


def _headline(model: Model, measure: int, is_up: bool) -> str:
    if measure:
        return f"{'Pinball losses' if model.quantile else 'Errors'} have {'grown' if is_up else 'shrunk'}"
    if model.quantile:
        return f"Coverage has {'fallen' if is_up else 'risen'}"
    subject = model.event_name if model.kind == "probability" else "outcomes"
    return f"{subject[:1].upper()}{subject[1:]} have {'risen' if is_up else 'fallen'} against the predictions"


def _gap_words(model: Model, counts: Counts, cells: Flags) -> tuple[float, str]:
    rows, observed, claimed = (x[cells].sum() for x in (counts.n, counts.events[0], counts.claimed[0]))
    if counts.errors is None:
        verb = "intended" if model.quantile else "predicted"
        return observed - claimed, tally_words(observed, claimed, measures(model)[0][1], verb)
    gap = counts.errors[0, cells].sum() / max(rows, 1)
    side = "above" if gap > 0 else "below"
    return gap, f"{rows:,.0f} outcomes were on average {number(abs(gap))} {side} the forecast"


def _also(counts: Counts, episode: Episode, opening: str) -> str:
    """The other slices that one slice's incident stands for."""
    cause, index = divmod(episode.check, counts.slices.height)
    echoes = [divmod(echo, counts.slices.height) for echo in episode.echoes]
    others = [other for same, other in echoes if index and same == cause and other not in (0, index)]
    names = ", ".join(slice_name(*counts.slices.row(other)) for other in others[:LISTED])
    more = f" and {len(others) - LISTED:,} more" if len(others) > LISTED else ""
    return f" {opening} for {names}{more}." if others else ""


def _days(counts: Counts, episode: Episode) -> str:
    first, last = counts.days[[episode.started, episode.ended]]
    start = day_of(first)
    return f"over the {last - first + 1:,} days from {start}" if last > first else f"on {start}"
