"""The verdict in sentences, as the first screen of the report gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from calibrant.monitor.assessment import REFUTED_BY, Assessment, Claim, Status
from calibrant.monitor.checks.findings import DataFinding
from calibrant.monitor.config import Model
from calibrant.monitor.decisions.decision import Obstacle
from calibrant.monitor.drift.findings import Provisional
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.history import DayStatus
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.inputs.findings import InputsBroke
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.limits import LimitBreach
from calibrant.monitor.slices import slices_of
from calibrant.monitor.text import counted
from calibrant.reports.formats import Tone, day, joined, listed, prose
from calibrant.reports.wording import data, describe, inputs
from calibrant.reports.wording.dating import made
from calibrant.reports.wording.decision import advice, capacity_advice
from calibrant.reports.wording.drift import describe_young_days
from calibrant.reports.wording.explain import at_a_glance
from calibrant.reports.wording.limits import label
from calibrant.reports.wording.lines import where, why_unjudged, worded_lines

MOST_TOLD = 3

_HEADLINES = {
    IncidentKind.DATA: "The data behind this model has a problem{for_slice}",
    IncidentKind.INPUT: "An input broke",
    IncidentKind.SCORES: "The scores are suspect {where}",
    IncidentKind.RANKING: "The model tells cases apart poorly {where}",
    IncidentKind.DRIFT: "The model has drifted {where}, since\xa0about\xa0{since}",
    IncidentKind.LIMIT: "The model is past a red limit",
    IncidentKind.MISCALIBRATION: "Predictions have been off {where}, since\xa0{since}",
    IncidentKind.EARLY_WARNING: "The first outcomes point to a drift {where}",
    IncidentKind.CUTOFF: "The cutoff should be changed{for_slice}",
}
_MILDER: dict[IncidentKind, tuple[Tone, str]] = {
    IncidentKind.EARLY_WARNING: ("warn", "Early warning"),
    IncidentKind.CUTOFF: ("warn", "Change advised"),
}


@dataclass(frozen=True)
class Verdict:
    status: str  # a Status, as plain text for users' flows
    headline: str
    lines: tuple[str, ...] = ()  # the five claims, each with its state and the last day that it covers


def verdict(assessment: Assessment) -> Verdict:
    """For the terminal, and for users' flows."""
    model = assessment.history.model
    if assessment.status == Status.RETIRED:
        return retired_verdict(model)
    if incidents := assessment.open_incidents:
        more = len(incidents) - 1
        others = f" {more} more {'incident is' if more == 1 else 'incidents are'} open." if more else ""
        headline = _with_acknowledgement(incidents[0]) + others
    elif waiting := assessment.waiting_line:
        headline = why_unjudged(waiting, assessment)
    else:
        through = assessment.drift.outcomes_extent.through
        headline = f"No sign of drift in the predictions {made(model)} up to {through}."
    lines = worded_lines(assessment)
    return Verdict(
        assessment.status.value, headline, tuple(f"{line.name}: {line.sentence}" for line in lines)
    )


def retired_verdict(model: Model) -> Verdict:
    return Verdict(
        Status.RETIRED.value, f"It was retired on {model.retired}, and its last outcomes have fallen due."
    )


def retired_status(model: Model) -> tuple[Tone, str, str]:
    return "wait", "Retired", prose(retired_verdict(model).headline).removesuffix(".")


def acknowledgement(incident: Incident) -> str:
    if not incident.acknowledged:
        return ""
    until = f", until {incident.acknowledged_until}" if incident.acknowledged_until else ""
    who = f"{incident.acknowledged_by} on {incident.acknowledged}{until}"
    return f"Acknowledged by {who}: “{incident.acknowledged_note}”"


def _with_acknowledgement(incident: Incident) -> str:
    return joined(incident.message, acknowledgement(incident))


def status(assessment: Assessment) -> tuple[Tone, str, str]:
    """The tone, its word and the headline."""
    if assessment.status == Status.RETIRED:
        return retired_status(assessment.history.model)
    if assessment.status == Status.WAITING:
        if assessment.data.off_season_since:
            return "wait", "Not judged yet", "The model is out of season"
        return "wait", "Not judged yet", "There is not enough data to say whether the model has drifted"
    if assessment.status == Status.HEALTHY:
        if assessment.includes_past_drift:
            return "good", "No alarm", "An earlier drift is over, and there is no sign of another"
        return "good", "No alarm", "There is no sign that the model has drifted"
    kind = assessment.open_incidents[0].kind
    alike = [incident for incident in assessment.open_incidents if incident.kind == kind]
    alike = [incident for incident in alike if not incident.segment] or alike
    since = day(min(incident.started or incident.opened for incident in alike))
    at_fault = where(assessment.slices_at_fault(kind))
    headline = _HEADLINES[kind].format(
        where=at_fault, since=since, for_slice=f" {at_fault}" * bool(alike[0].segment)
    )
    if isinstance(finding := alike[0].finding, DataFinding):
        headline = data.headline(finding, assessment.history.model).removesuffix(".")
    if isinstance(finding, InputsBroke):
        headline = inputs.headline(finding)
    if isinstance(finding, LimitBreach):
        headline += f": {listed([label(each.cause, assessment.history.model) for each in alike])}"
    if assessment.status == Status.ACKNOWLEDGED:
        return "warn", "Acknowledged", headline
    return *_MILDER.get(kind, ("bad", "Needs attention")), headline


def answers(assessment: Assessment) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Each question, and the paragraphs that answer it."""
    told = (each for each in _worst_first(assessment) if each.kind != IncidentKind.CUTOFF)
    messages = [_found(each, assessment) for each in sorted(told, key=lambda each: bool(each.acknowledged))]
    if (untold := len(messages) - MOST_TOLD) > 0:
        messages[MOST_TOLD:] = [f"See Incidents, below, for {untold:,} more."]
    decision, model = assessment.decision, assessment.history.model
    advised = advice(decision, model)
    # Its `setup` is for whoever keeps the config, and is found further down.
    actions = [advised.action, advised.detail, capacity_advice(decision, model.costs)]
    if not (decision.window or decision.kept) or decision.extent.obstacle is Obstacle.BLOCKED:
        actions = []  # the fifth line says why
    found = {
        "What was found": messages,
        "What it costs": [advised.price] if advised.price else [],
        "What to do": [joined(*_mending(assessment), *actions, *_chores(assessment)) or "Nothing for now."],
    }
    return tuple((question, tuple(map(prose, said))) for question, said in found.items() if said)


def _found(incident: Incident, assessment: Assessment) -> str:
    """An incident's message, with no more of its explanation than the first screen has room for."""
    if incident.finding and (explanation := assessment.explanations.get(incident.id)):
        said = describe(incident.finding, assessment.history.model)
        return joined(said, at_a_glance(explanation), acknowledgement(incident))
    return _with_acknowledgement(incident)


def _worst_first(assessment: Assessment) -> list[Incident]:
    """Drifts and miscalibrations both say that predictions are off, so the alarm's order of slices parts them."""
    places = {rows: place for place, rows in enumerate(slices_of(assessment.drift.slices))}

    def gravity(incident: Incident) -> tuple[int, int]:
        if incident.kind in REFUTED_BY[Claim.OUTCOMES]:
            return IncidentKind.DRIFT.rank, places.get(incident.slice, 0)
        return incident.kind.rank, 0

    return sorted(assessment.open_incidents, key=gravity)


def _mending(assessment: Assessment) -> Iterator[str]:
    """It comes first, since advice that rests on broken data or scores is worth little."""
    if assessment.slices_with(IncidentKind.DATA):
        yield "Have the data problem mended: until then the figures may be incomplete or out of date."
    if assessment.slices_with(IncidentKind.INPUT):
        yield "Have the broken input mended, and the cases that were scored on it looked at again."
    if assessment.slices_with(IncidentKind.SCORES):
        yield "Have the job that makes the scores checked."


def _chores(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    if kinds & {IncidentKind.RANKING, IncidentKind.DRIFT, IncidentKind.LIMIT, IncidentKind.EARLY_WARNING}:
        yield "Ask the model’s owner what changed."
    if (recalibration := assessment.decision.recalibration) and recalibration.recommended:
        outputs = kind_of(assessment.history.model).outputs
        place = (
            f"in each {outputs.noun}’s report" if outputs and assessment.decision.is_by_output else "below"
        )
        yield f"Correcting the scores would make them more accurate: see Decision, {place}."
    elif IncidentKind.MISCALIBRATION in kinds:
        yield "Have the predictions corrected where they are off."


def caveat(assessment: Assessment) -> str:
    """What the dates of the five lines leave unsaid."""
    return prose(joined(*_caveats(assessment)))


def _caveats(assessment: Assessment) -> Iterator[str]:
    history, horizon = assessment.history, assessment.history.model.horizon_days
    young, provisional = history.days.filter(status=DayStatus.YOUNG), assessment.drift.provisional
    if len(young):
        yield f"An outcome takes {counted(horizon, 'day')} to fall due."
    if not len(history.mature_days) and len(young):
        yield f"The first are due on {young['day'][0] + timedelta(horizon)}; until then there are no figures."
    elif not len(history.mature_days):
        yield "No day has usable outcomes, so there are no figures."
    elif isinstance(provisional, Provisional) and provisional.is_shortfall:
        yield describe_young_days(provisional, history.model)
    elif len(young) and assessment.drift.young.is_empty():
        yield "Later predictions have not been judged: a drift among them would not show yet."
    if assessment.includes_past_drift:
        yield "The figures below still include days from a drift that is over."
