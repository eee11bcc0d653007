"""The alarm's findings in plain sentences. Each function reads only a finding and the model's config."""

from datetime import date, timedelta
from math import exp

from calibrant.monitor.config import Model
from calibrant.monitor.drift.findings import (
    Alarm,
    Comparison,
    DriftFinding,
    EarlyWarning,
    Miscalibration,
    Provisional,
    Quantity,
    RankingFinding,
    TooFewDated,
    Waiting,
    WaitingFor,
)
from calibrant.monitor.drift.group import BATCH_DAYS
from calibrant.monitor.findings import Extent, Offset
from calibrant.monitor.history import REFERENCE_SPAN_DAYS
from calibrant.monitor.text import counted, number
from calibrant.reports.formats import capital
from calibrant.reports.wording.dating import batch_dates

LISTED = 3  # slices named in one sentence
LARGEST_CHANGE = 4.5  # in log odds. With more, or with no events at all, the odds cannot be told

_NAMES = {
    Quantity.EVENTS: "{events}",
    Quantity.ABOVE_FORECAST: "outcomes above the forecast",
    Quantity.LARGE_ERRORS: "large errors",
    Quantity.EXTREME_ERRORS: "extreme errors",
    Quantity.ABOVE_QUANTILE: "outcomes above the forecast",
    Quantity.LARGE_LOSSES: "large pinball losses",
    Quantity.EXTREME_LOSSES: "extreme pinball losses",
}
# A rise and a fall, while they last and once they are over
_RISE_AND_FALL = ("have risen", "have fallen"), ("rose", "fell")
_GROWTH = ("have grown", "have shrunk"), ("grew", "shrank")
_FREQUENCY = ("have become more common", "have become rarer"), ("became more common", "became rarer")
_COVERAGE = ("has fallen", "has risen"), ("fell", "rose")


def name_of(quantity: Quantity, model: Model) -> str:
    return _NAMES[quantity].format(events=model.event_name)


def describe_drift(finding: DriftFinding, model: Model) -> str:
    things = name_of(finding.quantity, model)
    if finding.high and finding.low:
        change = "moved closer to the outcomes" if finding.is_improvement else "drifted apart"
        message = (
            f"High and low predictions {_tense(finding, 'have ', '')}{change} {_where(finding)}, "
            f"{_days(finding, model)}. "
            f"Among the high ones: {against(finding.high, things)}. "
            f"Among the low ones: {against(finding.low, things)}."
        )
    else:
        figures = f"{against(finding, things)}, {_days(finding, model)}"
        message = f"{capital(_headline(finding, things))} {_where(finding)}: {figures}."
        if finding.observed and abs(finding.size) < LARGEST_CHANGE:
            message += (
                f" The odds {_tense(finding, 'are', 'were')} about {number(exp(finding.size), 2)} times what they were "
                f"in the reference period{', allowing for any change in the other rows' * finding.against_rest}."
            )
        if finding.since:
            message += f" Since then: {against(finding.since, things)}."
        if finding.latest:
            message += f" From {finding.latest_from}: {against(finding.latest, things)}."
        if finding.is_improvement:
            message += " This is a change for the better."
        elif (
            finding.direction < 0
            and finding.quantity is Quantity.EVENTS
            and not (finding.closed or finding.parts)
        ):
            message += " Check that the outcomes are complete."
    if finding.errors:
        then, now = finding.errors
        message += (
            f" Bias went from {number(then.bias)} to {number(now.bias)},"
            f" and RMSE from {number(then.rmse)} to {number(now.rmse)}."
        )
    return message + _also(finding, _tense(finding, "It also shows", "It also showed"))


def _headline(finding: DriftFinding, things: str) -> str:
    def verb(forms: tuple[tuple[str, str], ...]) -> str:
        return forms[finding.closed is not None][finding.direction < 0]

    match finding.quantity:
        case Quantity.EVENTS:
            return f"{things} {verb(_RISE_AND_FALL)} against the predictions"
        case Quantity.ABOVE_FORECAST:
            return f"outcomes {verb(_RISE_AND_FALL)} against the predictions"
        case Quantity.ABOVE_QUANTILE:
            return f"coverage {verb(_COVERAGE)}"
    if not finding.errors:
        return f"pinball losses {verb(_GROWTH)}"
    then, now = finding.errors
    agrees = (now.rmse - then.rmse) * finding.direction > 0
    return f"errors {verb(_GROWTH)}" if agrees else f"{things} {verb(_FREQUENCY)}"


def describe_miscalibration(finding: Miscalibration, model: Model) -> str:
    def against_predictions(figures: Comparison | Miscalibration) -> str:
        if finding.quantity is Quantity.SHORTFALL:
            mean = figures.observed / max(figures.rows, 1)
            outcomes = f"{figures.rows:,} outcomes were on average" if figures.rows != 1 else "1 outcome was"
            return f"{outcomes} {number(abs(mean))} {'above' if mean > 0 else 'below'} the forecast"
        verb = "intended" if finding.quantity is Quantity.ABOVE_QUANTILE else "predicted"
        return against(figures, name_of(finding.quantity, model), verb)

    were, when = _tense(finding, "have been", "were"), " from the start" * finding.is_from_start
    if finding.high and finding.low:
        return (
            f"High and low predictions {were} off by different amounts{when}, {_days(finding, model)}. "
            f"Among the high ones: {against_predictions(finding.high)}. "
            f"Among the low ones: {against_predictions(finding.low)}."
        )
    message = (
        f"Predictions {were} too {'low' if finding.observed > finding.expected else 'high'} {_where(finding)}{when}: "
        f"{against_predictions(finding)}, {_days(finding, model)}."
    )
    if finding.reference:
        message += f" In the reference period: {against_predictions(finding.reference)}."
    if finding.latest:
        message += f" From {finding.latest_from}: {against_predictions(finding.latest)}."
    return message + _also(finding, f"They {_tense(finding, 'are', 'were')} also off")


def describe_ranking(finding: RankingFinding, model: Model) -> str:
    is_auc, was = finding.quantity is Quantity.GINI, _tense(finding, "is", "was")
    name = "the AUC" if is_auc else "their correlation with the outcomes"
    now, then = (
        f"{round((1 + skill) / 2 if is_auc else skill, 2) + 0.0:.2f}".replace("-", "−")
        for skill in (finding.observed, finding.expected)
    )
    if finding.cause == "none":
        fault = (
            f"no better than chance at ranking {model.event_name}" if is_auc else "no better than a constant"
        )
        return f"The predictions {_tense(finding, 'are', 'were')} {fault}: {name} {was} {now}, {_days(finding, model)}."
    fault = (
        f"rank{_tense(finding, '', 'ed')} {model.event_name} less well"
        if is_auc
        else f"{_tense(finding, 'have ', '')}lost skill over the baseline"
    )
    return (
        f"The predictions {fault} {_where(finding)}: {name} {was} {now}, {_days(finding, model)}, against {then} "
        f"in the reference period.{' High and low predictions drifted apart with it.' * finding.flattens_slope}"
        f"{_also(finding, _tense(finding, 'It also shows', 'It also showed'))}"
    )


def describe_early_warning(finding: EarlyWarning, model: Model) -> str:
    message = (
        f"More {model.event_name} than usual {_tense(finding, 'are coming', 'came')} in {_where(finding)}: "
        f"{_so_far(finding, model)}."
    )
    caveat = (
        " This is provisional: they may only be coming sooner, and a day takes "
        f"{counted(model.horizon_days, 'day')} to mature."
    )
    return message + _tense(finding, caveat, "")


def describe_young_days(reading: Provisional | TooFewDated, model: Model) -> str:
    if isinstance(reading, TooFewDated):
        return (
            f"No early warning can be given. It needs {reading.needed} {model.event_name} in the reference "
            "period, dated (`outcomes.time`) early enough."
        )
    if reading.is_shortfall:
        return (
            f"Provisional: only {_so_far(reading, model)}. "
            "That is not good news until the days mature: the outcomes may be late or missing."
        )
    return f"Provisional: {_so_far(reading, model)}."


def describe_obstacle(extent: Extent, model: Model) -> str:
    """Why a `DriftCheck`'s extent has no last day, and when it will have one."""
    if extent.obstacle is WaitingFor.NO_SKILL_DUE:
        return "This quantile need not rise and fall with the outcomes, so only its coverage is judged."
    if not isinstance(extent, Waiting):
        return "Nothing has been judged."
    things, (first, last) = name_of(extent.quantity, model), extent.reference or (date.min, date.min)
    if model.outputs and extent.quantity is Quantity.EVENTS:
        things = "wrong predictions"  # which an accurate model is short of
    needs = f"{extent.least_days} complete days with outcomes and {extent.least_count} {things}, seen or predicted"
    when = f" The first verdict is expected on {extent.due}." if extent.due else ""
    match extent.obstacle:
        case WaitingFor.REFERENCE_DATA:
            return (
                f"Drift cannot be judged yet. The reference period is the first {REFERENCE_SPAN_DAYS} days, or "
                f"longer until it holds {needs}. Days so far: {extent.days}.{when}"
            )
        case WaitingFor.REFERENCE_OUTCOMES:
            return (
                f"Drift cannot be judged yet. The reference period runs from {first} to {last}, and its "
                f"last outcomes are due on {last + timedelta(model.horizon_days)}.{when}"
            )
        case WaitingFor.LONGER_REFERENCE:
            return (
                f"Drift cannot be judged. The reference period, {first} to {last}, needs {needs}. "
                "Set `drift.reference` to a longer period."
            )
        case WaitingFor.ROWS_TO_RANK:
            return "The ranking cannot be judged. It compares rows of one day, and too few days have unlike outcomes."
        case _:
            return (
                f"Drift cannot be judged yet. So far too few {things} have matured since the reference period to "
                f"show even a large change.{when or ' If this lasts, lengthen `drift.reference`.'}"
            )


def against(figures: Alarm | Comparison | Provisional | Offset, things: str, verb: str = "expected") -> str:
    """Such as "312 defaults where 201 were expected"."""
    expected = f"{figures.expected:,.0f}" if figures.expected >= 10 else number(figures.expected, 2)
    # `event_name` is a plural, whose singular cannot be told.
    seen = f"{things} numbered 1" if round(figures.observed) == 1 else f"{figures.observed:,.0f} {things}"
    return f"{seen} where {expected} were {verb}"


def _so_far(figures: EarlyWarning | Provisional, model: Model) -> str:
    counts = against(figures, model.event_name, "due by then")
    return f"{counts}, on the predictions of {figures.first} to {figures.last}"


def _tense(finding: Alarm, present: str, past: str) -> str:
    return past if finding.closed else present


def _where(finding: Alarm) -> str:
    return "across all rows" if finding.slice.is_all_rows else f"for {finding.slice}"


def _days(finding: Alarm, model: Model) -> str:
    days = (finding.last - finding.first).days + 1
    if 1 < finding.steps < days / BATCH_DAYS:
        return f"on the {finding.steps:,} {batch_dates(model)} from {finding.first} to {finding.last}"
    return f"over the {days:,} days from {finding.first}" if days > 1 else f"on {finding.first}"


def _also(finding: Alarm, opening: str) -> str:
    names, unlisted = ", ".join(map(str, finding.also[:LISTED])), len(finding.also) - LISTED
    more = f" and {unlisted:,} more" if unlisted > 0 else ""
    return f" {opening} for {names}{more}." if finding.also else ""
