"""What the data checks and the alarms leave for the decision analysis to rest on."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from calibrant.monitor.checks import DataCheck
from calibrant.monitor.decisions.decide import TONIGHT, decide
from calibrant.monitor.decisions.decision import Decision, Question, RankingLost
from calibrant.monitor.decisions.planning import priced_quantiles
from calibrant.monitor.decisions.window import choose_window
from calibrant.monitor.findings import SUPERSEDED, Finding, IncidentKind
from calibrant.monitor.history import History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.joint import join_findings
from calibrant.monitor.slices import SLICE, Slice
from calibrant.monitor.summary import roll_up

# A slice with a smaller share of the rows answers for its own alarms: the others keep their days.
LARGE_SHARE = 0.1

# While one of these is open, the days before it are those of a model that is no longer running.
_CHANGES = IncidentKind.DRIFT, IncidentKind.SCORES
# Once one of these has closed, its own days are.
_SPELLS = *_CHANGES, IncidentKind.RANKING, IncidentKind.MISCALIBRATION

Alarms = Sequence[Finding | Incident]


def advise(
    history: History,
    data: DataCheck,
    alarms: Alarms,
    ledger: Sequence[Incident],
    question: Question = TONIGHT,
) -> Decision:
    """The decision, on the days that show the model as it is now."""
    alarms = [part for each in alarms for part in getattr(each, "parts", ()) or (each,)]
    if history.outputs:
        return _advise_outputs(history, data, alarms, ledger, question)
    alarms = [each for each in alarms if each.kind in _SPELLS and each.closed_because != SUPERSEDED]
    small = _small_slices(history, {each.slice for each in alarms})
    of_large = [each for each in alarms if each.slice not in small]
    of_small = {part: [each for each in alarms if each.slice == part] for part in small}

    def is_of_a_past_spell(advice: Incident) -> bool:
        newest_day = advice.opened - timedelta(history.model.horizon_days)
        return newest_day in _past_days([*of_large, *of_small.get(advice.slice, ())])

    return decide(
        history,
        drift_began=_onset(of_large),
        blocked=data.blocker or (None if question.names_days else _ranking_lost(of_large)),
        # Advice that a past spell brought about must be proven afresh, or noise alone would keep it open.
        ledger=[past for past in ledger if past.kind == IncidentKind.CUTOFF and not is_of_a_past_spell(past)],
        question=question,
        skip=data.incomplete_days | _past_days(of_large),
        skip_in_slices={part: _unusable_days(history, own) for part, own in of_small.items()},
    )


def _advise_outputs(
    history: History, data: DataCheck, alarms: Alarms, ledger: Sequence[Incident], question: Question
) -> Decision:
    def of(name: str, own: History) -> Decision:
        """A change in one output dates them all. A lost ranking is its own."""
        bearing = [each for each in alarms if each.kind != IncidentKind.RANKING or name in each.outputs]
        return advise(own, data, bearing, [past for past in ledger if name in past.outputs], question)

    decisions = {name: of(name, own) for name, own in history.outputs.items()}
    name, plan = max(decisions, key=lambda name: _at_stake(decisions[name])), None
    foremost, costs = decisions[name], history.model.costs
    if costs.short and foremost.window and not foremost.no_advice:
        detail = foremost.window.summary(history).of_outputs().detail
        plan = priced_quantiles([detail], costs, foremost.window.is_later)
        own = history.outputs[name := plan.filter("is_advised")["output"].item()]
        foremost = of(name, replace(own, model=own.model.model_copy(update={"costs": costs})))
    found = [replace(each, output=name) for name, own in decisions.items() for each in own.findings]
    findings = join_findings(found, history)
    kept = {each.slice: each for own in decisions.values() for each in own.kept}
    on_hold = tuple(each for part, each in kept.items() if all(part != new.slice for new in findings))
    return replace(foremost, findings=findings, kept=on_hold, outputs=decisions, output=name, plan=plan)


def _at_stake(decision: Decision) -> tuple[bool, bool, float]:
    saving = decision.overall.saving if decision.overall else None
    return decision.advises_change, decision.extent.through is not None, round(saving or 0, 6)


def _small_slices(history: History, named: Collection[Slice]) -> set[Slice]:
    """By their rows on the recent days, young ones included."""
    slices = [part for part in named if not part.is_all_rows]
    if not slices:
        return set()
    recent = choose_window(history)
    cells = history.in_outline.summary.bins.filter(pl.col("day") >= (recent.first if recent else date.min))
    totals = roll_up(cells, SLICE, ["n"]).collect().rows()
    rows = {(segment, value): n for segment, value, n in totals}
    least = LARGE_SHARE * rows.get((None, None), 0)
    return {part for part in slices if rows.get((part.segment, part.value), 0) < least}


def _onset(alarms: Alarms) -> date | None:
    onsets = (each.started for each in alarms if each.kind in _CHANGES and not each.closed)
    return max(filter(None, onsets), default=None)


def _past_days(alarms: Alarms) -> set[date]:
    spells = [(each.started, each.closed) for each in alarms if each.started and each.closed]
    return {first + timedelta(n) for first, end in spells for n in range((end - first).days)}


def _ranking_lost(alarms: Alarms) -> RankingLost | None:
    lost = [each.slice for each in alarms if each.kind == IncidentKind.RANKING and not each.closed]
    return RankingLost(Slice() if Slice() in lost else lost[0]) if lost else None


def _unusable_days(history: History, alarms: Alarms) -> set[date]:
    usable_from = date.max if _ranking_lost(alarms) else _onset(alarms) or date.min
    return _past_days(alarms) | {day for day in history.days["day"] if day < usable_from}
