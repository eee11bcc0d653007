"""The five lines of the verdict in words, which the terminal, the report and the index share."""

from collections.abc import Sequence

from calibrant.monitor.assessment import Assessment, Blinded, Claim, Line, State
from calibrant.monitor.figures.slices import SliceStatus
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import Slice
from calibrant.monitor.text import counted
from calibrant.reports.formats import Tone, capital, name_of
from calibrant.reports.page import WordedLine
from calibrant.reports.wording import data, decision, drift, inputs, limits
from calibrant.reports.wording.outputs import named

_TONES: dict[State, Tone] = {
    State.HOLDS: "good",
    State.WARNING: "warn",
    State.FAILING: "bad",
    State.UNJUDGED: "wait",
}
_BLIND = SliceStatus.TOO_LITTLE_DATA, SliceStatus.LEARNING

# A line's name, and what it says when it holds and when it does not
_WORDS = {
    Claim.DATA: ("Data", "The feeds are fresh and whole.", "The feeds have a fault {where}."),
    Claim.SCORES: ("Scores", "The newest scores look as they should.", "The scores are suspect {where}."),
    Claim.OUTCOMES: (
        "Outcomes",
        "They match the predictions, within tolerance.",
        "Predictions are off {where}.",
    ),
    Claim.RANKING: ("Ranking", "The ranking holds.", "The ranking is failing {where}."),
    Claim.CUTOFF: ("Cutoff", "No change is advised.", "A change is advised {where}."),
    Claim.LIMITS: ("Limits", "All are green.", "One is red."),
}
_WORDS_OF_AMOUNTS = _WORDS | {
    Claim.RANKING: ("Skill", "The forecast keeps its skill.", "The forecast lacks skill {where}."),
    Claim.CUTOFF: ("Service level", *_WORDS[Claim.CUTOFF][1:]),
}


def worded_lines(assessment: Assessment) -> tuple[WordedLine, ...]:
    return tuple(_worded(line, assessment) for line in assessment.lines)


def where(slices: Sequence[Slice]) -> str:
    if Slice() in slices:
        return "across all rows"
    return f"for {' and '.join(map(name_of, slices))}" if len(slices) <= 2 else f"in {len(slices):,} slices"


def why_unjudged(line: Line, assessment: Assessment) -> str:
    """With the day on which it will be judged, if that can be told."""
    model, extent = assessment.history.model, line.extent
    when = f" Expected on {extent.due}." if extent.due else ""
    if extent.obstacle is Blinded.BY_DATA_FAULT:
        return "The newest days cannot be judged until the fault in the data is mended."
    match line.claim:
        case Claim.DATA:
            last = assessment.data.off_season_since
            return data.off_season(last) if last else "There are no predictions."
        case Claim.SCORES:
            return data.describe_obstacle(extent, model)
        case Claim.RANKING if Line(Claim.OUTCOMES, State.UNJUDGED, extent) in assessment.lines:
            return f"It waits for the same outcomes.{when}"
        case Claim.OUTCOMES | Claim.RANKING:
            return drift.describe_obstacle(extent, model)
        case Claim.LIMITS:
            return limits.summed_up(assessment.limits, model)
        case Claim.CUTOFF:
            return decision.describe_obstacle(assessment.decision, model) + when


def _data_faults(assessment: Assessment) -> str:
    faults = [each for each in assessment.data.findings if each.kind == IncidentKind.DATA and not each.closed]
    told = [data.headline(each, assessment.history.model) for each in faults]
    told += [f"{inputs.headline(each)}." for each in assessment.inputs.findings if not each.closed]
    more = f" And {len(told) - 1:,} more." if len(told) > 1 else ""
    return told[0] + more if told else ""


def _worded(line: Line, assessment: Assessment) -> WordedLine:
    has_cutoff = kind_of(assessment.history.model).has_cutoff
    name, holding, failing = (_WORDS if has_cutoff else _WORDS_OF_AMOUNTS)[line.claim]
    if line.state is State.UNJUDGED:
        said = why_unjudged(line, assessment)
    elif line.state is State.HOLDS:
        said = holding
    elif line.state is State.WARNING and line.claim is Claim.OUTCOMES:
        said = f"Those not yet all due point to a drift {where(line.slices)}."
    elif line.claim is Claim.LIMITS:
        said = limits.summed_up(assessment.limits, assessment.history.model) or failing
    elif line.claim is Claim.DATA and (faults := _data_faults(assessment)):
        said = faults
    else:
        outputs = assessment.outputs_against(line.claim) if assessment.history.outputs else []
        within = f", in {named(outputs, assessment.history.model)}" if outputs else ""
        said = failing.format(where=where(line.slices) + within)
    if line.claim is Claim.OUTCOMES and line.extent.through:
        blind = sum(status in _BLIND for status in assessment.drift.slices["status"])
        said += f" {counted(blind, 'slice')} cannot be judged yet." if blind else ""
        off = assessment.outputs_against(line.claim)
        if waiting := [
            name for name, own in assessment.drift.outputs.items() if own.wait and name not in off
        ]:
            said += f" {capital(named(waiting, assessment.history.model))} cannot be judged yet."
    return WordedLine(_TONES[line.state], name, said, line.extent.through)
