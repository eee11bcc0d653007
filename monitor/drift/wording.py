"""Episodes as incidents, in plain sentences."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.drift.counts import Labelled
from calibrant.monitor.drift.episodes import Episode
from calibrant.monitor.drift.scan import Scan
from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident, IncidentKind, slice_name
from calibrant.monitor.text import number

EPOCH = date(1970, 1, 1)
CAUSES = ("level", "slope", "error size", "error size by amount")  # in the order of the checks
LISTED = 3


def day_of(count: int) -> date:
    return EPOCH + timedelta(int(count))


def measures(model: Model) -> tuple[tuple[str, str], ...]:
    if model.kind == "probability":
        return (("events", model.event_name),)
    large = "large pinball losses" if model.quantile else "large errors"
    return ("above", "outcomes above the forecast"), ("large", large)


def tally_words(observed: float, expected: float, things: str, verb: str = "expected") -> str:
    """Such as "312 defaults where 201 were expected"."""
    due = f"{expected:,.0f}" if expected >= 10 else number(expected, 2)
    return f"{observed:,.0f} {things} where {due} were {verb}"


def where(slices: pl.DataFrame, index: int) -> str:
    return f"for {slice_name(*slices.row(index))}" if index else "across all rows"


def drift_incident(history: History, data: Labelled, found: Scan, episode: Episode) -> Incident:
    assert found.evidence
    kind, index = divmod(episode.check, data.slices.height)
    baseline, things = found.baselines[kind // 2], measures(history.model)[kind // 2][1]
    span = slice(episode.started, episode.ended + 1)
    change = float(found.evidence.over(episode.started, episode.ended, episode.check).change)
    place, days = where(data.slices, index), _days(data, episode)
    if kind % 2:
        high, low = (
            tally_words(
                baseline.events[band, span, index].sum(), baseline.expected[band, span, index].sum(), things
            )
            for band in (1, 0)
        )
        message = (
            f"High and low predictions have moved apart {place}: {high} among the high ones, and {low} "
            f"among the low ones, {days}."
        )
    else:
        observed, expected = baseline.events[:, span, index].sum(), baseline.expected[:, span, index].sum()
        against = "the reference period" + (", after allowing for the other rows" if index else "")
        message = (
            f"{things[:1].upper()}{things[1:]} have {'risen' if change > 0 else 'fallen'} {place}: "
            f"{tally_words(observed, expected, things)}, {days}. "
            f"The odds are {number(np.exp(change))} times those of {against}."
        )
    if (errors := data.counts.errors) is not None:
        reference = slice(found.evidence.ready[index])
        rows, short, squares = (data.counts.per_day(x)[:, index] for x in (data.counts.n, *errors))
        then, now = (
            (-short[s].sum() / rows[s].sum(), squares[s].sum() / rows[s].sum()) for s in (reference, span)
        )
        message += (
            f" Bias went from {number(then[0])} to {number(now[0])}, "
            f"and RMSE from {number(then[1] ** 0.5)} to {number(now[1] ** 0.5)}."
        )
    echoes = [echo % data.slices.height for echo in episode.echoes if echo // data.slices.height == kind]
    if index and (
        others := [slice_name(*data.slices.row(echo)) for echo in echoes if echo not in (0, index)]
    ):
        more = f" and {len(others) - LISTED:,} more" if len(others) > LISTED else ""
        message += f" It also shows for {', '.join(others[:LISTED])}{more}."
    return _incident(history, data, episode, "drift", CAUSES[kind], message)


def standing_incident(history: History, data: Labelled, episode: Episode) -> Incident:
    counts, model = data.counts, history.model
    is_slope, index = divmod(episode.check, data.slices.height)
    cells = (counts.slice == index) & (counts.step >= episode.started) & (counts.step <= episode.ended)
    if is_slope:
        middle = np.average(counts.bin[cells], weights=counts.claimed[0, cells])
        parts = {"among the high ones, ": counts.bin > middle, "among the low ones, ": counts.bin <= middle}
    else:
        parts = {"": cells}
    figures = []
    for among, part in parts.items():
        rows, observed, claimed = (
            x[cells & part].sum() for x in (counts.n, counts.events[0], counts.claimed[0])
        )
        gap = observed - claimed if counts.errors is None else counts.errors[0, cells & part].sum()
        if counts.errors is not None:
            by = f"{number(abs(gap) / max(rows, 1))} {'above' if gap > 0 else 'below'}"
            words = f"{rows:,.0f} outcomes were on average {by} the forecast"
        else:
            words = tally_words(
                observed, claimed, measures(model)[0][1], "intended" if model.quantile else "predicted"
            )
        figures.append(among + words)
    fault = "wrong in slope" if is_slope else "too low" if gap > 0 else "too high"
    message = (
        f"Predictions have been {fault} {where(data.slices, index)} from the start: "
        f"{'; '.join(figures)}, {_days(data, episode)}."
    )
    return _incident(history, data, episode, "miscalibration", CAUSES[is_slope], message)


def _days(data: Labelled, episode: Episode) -> str:
    first, last = data.counts.days[[episode.started, episode.ended]]
    return (
        f"on {day_of(first)}" if first == last else f"over the {last - first + 1:,} days from {day_of(first)}"
    )


def _incident(
    history: History, data: Labelled, episode: Episode, kind: IncidentKind, cause: str, message: str
) -> Incident:
    segment, value = data.slices.row(episode.check % data.slices.height)
    days = data.counts.days
    return Incident(
        model=history.name,
        kind=kind,
        cause=cause,
        segment=segment,
        value=value,
        started=day_of(days[episode.started]),
        opened=day_of(days[episode.opened]),
        closed=None if episode.closed is None else day_of(days[episode.closed]),
        message=message,
    )
