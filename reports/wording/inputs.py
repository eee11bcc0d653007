"""Broken inputs, and what to expect of young days, in sentences."""

from collections.abc import Iterator, Sequence
from datetime import date

from calibrant.monitor.config import Model
from calibrant.monitor.inputs.breaks import ACCEPTED_AFTER
from calibrant.monitor.inputs.findings import Break, Change, Fault, InputsBroke
from calibrant.monitor.inputs.outlook import Outlook
from calibrant.monitor.text import counted, number, printable, significant
from calibrant.reports.formats import Unit, capital, listed
from calibrant.reports.terms import terms_of
from calibrant.reports.wording.dating import made

MOST_NAMED = 5


def describe(finding: InputsBroke, model: Model) -> str:
    return " ".join(_sentences(finding, model))


def headline(finding: InputsBroke) -> str:
    names = list(dict.fromkeys(printable(each.feature) for each in _current(finding)))
    if len(names) > 3:
        return f"{len(names):,} inputs broke together"
    return f"The input {names[0]} broke" if len(names) == 1 else f"The inputs {listed(names)} broke"


def _current(finding: InputsBroke) -> list[Break]:
    """While the incident is open, the inputs that were mended are no longer news."""
    return [each for each in finding.breaks if finding.closed or not each.closed]


def _sentences(finding: InputsBroke, model: Model) -> Iterator[str]:
    breaks = _current(finding)
    told = [f"{printable(each.feature)} {what_happened(each)}" for each in breaks[:MOST_NAMED]]
    if len(breaks) == 1:
        yield f"From {finding.started}, the input {told[0]}."
    else:
        more = [f"and {len(breaks) - MOST_NAMED:,} more"] * (len(breaks) > MOST_NAMED)
        yield f"From {finding.started}, inputs broke together: {'; '.join(told + more)}."
    show, scores = terms_of(model).level({}), finding.scores
    if scores and scores.is_unusual:
        yield f"The scores moved with it: their mean went from {show(scores.before)} to {show(scores.after)}."
    elif finding.has_moved_scores:
        yield "The scores moved with it."
    elif scores:
        yield f"The mean score stayed in its usual range, at {show(scores.after)}."
    if any(each.is_accepted for each in breaks):
        yield "It was not mended, and has since been taken as the new normal."
    elif all(each.change.fault == Fault.MISSING for each in breaks):
        yield "Restore the column, or correct `features`."
    else:
        yield "Check the feed that supplies it."
        if all(each.change.fault.may_be_meant for each in breaks):
            yield f"If the change is meant, this closes after {ACCEPTED_AFTER.days} days."


def what_happened(found: Break) -> str:
    change = found.change
    now, usual = share_text(change.observed), share_text(change.expected)
    value = _value(change.value, found.is_date)
    match change.fault:
        case Fault.MISSING:
            return "is missing from the predictions"
        case Fault.NULL:
            return f"is null in {now} of rows, where {usual} is usual"
        case Fault.STUCK:
            return f"is stuck at {value}, in {now} of its values where {usual} is usual"
        case Fault.SENTINEL:
            return f"has what looks like a sentinel, {value}, in {now} of its values where {usual} is usual"
        case Fault.SHARE:
            return f"is {value} in {now} of its values, where {usual} is usual"
        case Fault.RESCALED:
            size = value_text(significant(max(change.factor, 1 / change.factor), 2))
            return f"has been rescaled, {'multiplied' if change.factor > 1 else 'divided'} by about {size}"
        case Fault.SHIFTED:
            medians = (
                _value(significant(each, 4), found.is_date) for each in (change.observed, change.expected)
            )
            return "has changed shape, with a median of {} where {} is usual".format(*medians)
        case Fault.CATEGORIES:
            return " and ".join(_categories(change)) or "has values of a kind that it did not have before"


def _categories(change: Change) -> Iterator[str]:
    if change.new:
        yield f"has new values in {share_text(change.observed)} of rows ({_some(change.new)})"
    if change.vanished:
        yield f"has lost values that {share_text(change.expected)} of rows had ({_some(change.vanished)})"


def _some(values: Sequence[float | str]) -> str:
    more = [f"{len(values) - MOST_NAMED:,} more"] * (len(values) > MOST_NAMED)
    return listed([*map(value_text, values[:MOST_NAMED]), *more])


def _value(value: float | str | date | None, is_date: bool) -> str:
    if isinstance(value, date):
        return f"{value}{' or later' * (value.year >= 9000)}"  # the sources cap a date there
    if is_date and isinstance(value, int | float) and value <= 0:
        return f"{value_text(-value)} days after the prediction" if value else "the prediction’s day"
    return value_text(value, is_date)


def value_text(value: float | str | None, is_date: bool = False) -> str:
    if not isinstance(value, int | float):
        return f"“{printable(value or '')}”"
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.10g}".replace("-", "−", value < 0)
    return f"{text} days before the prediction" if is_date else text


def share_text(share: float) -> str:
    """A share that is nearly all, or nearly none, does not round to it."""
    return Unit(100, "%", decimals=0 if share in (0, 1) or 0.01 <= share <= 0.99 else 1)(share)


def describe_outlook(found: Outlook, model: Model) -> str:
    auc = f", an AUC of {found.auc:.3f}" if found.auc is not None else ""
    return capital(
        f"if calibration holds, the {counted(found.rows, 'prediction')} {made(model)} from {found.first} "
        f"to {found.last}, whose outcomes are not yet due, will bring {number(found.events, 2)} "
        f"{model.event_name}{auc} and a Brier score of {number(found.brier)}. That is an assumption, not a "
        "measurement: it cannot show a drift."
    )
