"""The advice on a cutoff, which is also the message of its incident."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

from calibrant.monitor.config import Costs, Model
from calibrant.monitor.decisions.cutoff import REST, CutoffReason, Limit
from calibrant.monitor.decisions.decision import CutoffAdvice, CutoffFinding
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.text import counted
from calibrant.reports.formats import for_slice, joined
from calibrant.reports.wording.amounts import cutoff_text, money_rate, rough_money

NAMED_SLICES = 3
POINTS = "Cutoffs are in points, and flag the scores under them."
HELD = "Chosen on earlier days alone, the move paid on later ones too."

# JSON and CSV give these as `reason`.
REASONS = {
    CutoffReason.NO_CURRENT: "no current cutoff is set",
    CutoffReason.OVER_CAPACITY: "the current cutoff is over capacity",
    CutoffReason.NO_COSTS: "no costs are set",
    CutoffReason.HOLDS: "the saving held on later days",
    CutoffReason.STANDS: "the saving found earlier still stands",
    CutoffReason.IMMATERIAL: "no material saving",
    CutoffReason.UNCLEAR: "the saving could be noise",
    CutoffReason.UNCHECKED: "nothing could be checked on later days",
    CutoffReason.RESTING: f"such advice was withdrawn in the last {REST.days} days",
    CutoffReason.FADED: "the saving did not hold on later days",
    CutoffReason.CONFINED: "the saving lies in a few slices, and the other rows would gain nothing",
    CutoffReason.LEFT_OUT: "an incident in this slice leaves none of its days to judge by",
}


@dataclass(frozen=True)
class Advice:
    """Its parts apart, for the report's first screen. As text, it is all of them in this order."""

    action: str = ""
    price: str = ""  # of not acting
    setup: str = ""  # for whoever keeps the config
    detail: str = ""

    def __str__(self) -> str:
        return joined(*astuple(self))


def days(window: Window) -> str:
    span = str(window.first) if window.days == 1 else f"{window.first} to {window.last}"
    return f"{span}, leaving out {counted(len(window.left_out), 'day')}" if window.left_out else span


def describe(finding: CutoffFinding, model: Model) -> str:
    return str(cutoff_advice(finding.advice, finding.own_cutoffs, model.costs))


def on_hold(incident: Incident) -> Incident:
    """Advice that is open, and cannot be checked tonight, must not read as tonight's."""
    where = for_slice(incident.slice)
    message = f"The advice to change the cutoff{where} is on hold: it cannot be checked against the model as it is now."
    return replace(incident, message=message)


def cutoff_advice(foremost: CutoffAdvice, own_cutoffs: Sequence[CutoffAdvice], costs: Costs) -> Advice:
    """`foremost` is for all rows, or for a slice where they are to stay."""
    advice = _slice_advice(foremost, costs)
    named = [f"{cutoff_text(own.recommended)} for {own.slice}" for own in own_cutoffs]
    others = f"Some slices would do better with their own cutoff: {first_few(named)}." if named else ""
    if costs.points and advice.action:
        advice = replace(advice, detail=joined(POINTS, advice.detail))
    if foremost.slice.is_all_rows:
        return replace(advice, detail=joined(advice.detail, *_limits(foremost, costs), others))
    rest = f"Keep it at {cutoff_text(foremost.current)} for the other rows."
    return replace(advice, detail=joined(advice.detail, others, rest))


def first_few(slices: Sequence[str]) -> str:
    more = len(slices) - NAMED_SLICES
    return ", ".join(slices[:NAMED_SLICES]) + (f", and {more} more" if more > 0 else "")


def _slice_advice(found: CutoffAdvice, costs: Costs) -> Advice:
    window = found.window
    current, best = cutoff_text(found.current), cutoff_text(found.recommended)
    if found.recommended is None:
        return Advice(
            setup="For cutoff advice, set `false_positive` and `false_negative`, or `capacity`, under `costs`."
        )
    if found.current is None:
        return Advice(
            f"Use a cutoff of {best}.", setup="Set `costs.current_cutoff` to see what a change would save."
        )
    verb = "Raise" if found.recommended > found.current else "Lower"
    if found.reason == CutoffReason.OVER_CAPACITY:
        return Advice(
            f"{verb} the cutoff from {current} to {best}: it now flags more than the "
            f"{costs.capacity:,} cases a day that can be reviewed."
        )
    if found.change:
        action = f"{verb} the cutoff{for_slice(found.slice)} from {current} to {best}."
        return Advice(action, _price(found, costs), detail=joined(*_confidence(found)))
    if found.reason == CutoffReason.NO_COSTS:
        return Advice(f"Keep the cutoff at {current}: it is not clearly over capacity.")
    if found.reason == CutoffReason.IMMATERIAL:
        return Advice(
            f"Keep the cutoff at {current}: moving it shows no material saving over {days(window)}."
        )
    return Advice(
        f"Keep the cutoff at {current} for now.",
        detail=f"A cutoff of {cutoff_text(found.candidate)} would have saved "
        f"{rough_money(found.candidate_saving, costs)} over {days(window)}, but {REASONS[found.reason]}.",
    )


def _price(found: CutoffAdvice, costs: Costs) -> str:
    total, low, high = (
        rough_money(each, costs) for each in (found.saving, found.saving_low, found.saving_high)
    )
    return (
        f"Keeping the cutoff at {cutoff_text(found.current)}{for_slice(found.slice)} costs about "
        f"{money_rate(found.saving_per_day, costs, found.window)}: "
        f"{total} over {days(found.window)} (95% interval {low} to {high})."
    )


def _confidence(found: CutoffAdvice) -> Iterator[str]:
    if found.reason == CutoffReason.HOLDS:
        yield HELD
    if found.saving_low is not None and found.saving_low <= 0:
        yield "The amount is uncertain, but the direction is clear."


def _limits(found: CutoffAdvice, costs: Costs) -> Iterator[str]:
    is_priced, is_over = found.candidate is not None, found.reason == CutoffReason.OVER_CAPACITY
    wider, narrower = ("higher", "lower") if costs.points else ("lower", "higher")
    if found.binds == Limit.CAPACITY and is_priced and not is_over:
        yield f"The review capacity sets this limit: on costs alone the cutoff would be {wider}."
    if found.binds == Limit.COSTS and costs.capacity:
        further = f"The costs call for a {narrower} cutoff than the capacity alone does."
        yield further if is_over else "The costs decide this, not the review capacity."
    if found.binds == Limit.COVERAGE:
        yield "A better cutoff may lie among the scores that have no outcomes."
    if found.window.checked_from is None and is_priced and found.reason != CutoffReason.UNCHECKED:
        yield "With one day of outcomes, nothing could be checked on later days."
