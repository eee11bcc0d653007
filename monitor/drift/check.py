"""From a model's history to what the alarm finds in it."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

import polars as pl

from calibrant.monitor.drift.corrections import CORRECTIONS
from calibrant.monitor.drift.early import check_young_days
from calibrant.monitor.drift.excusing import if_it_follows_the_spread
from calibrant.monitor.drift.findings import Alarm, WaitingFor
from calibrant.monitor.drift.flattening import with_slopes_folded
from calibrant.monitor.drift.frames import daily_frame, slice_frame
from calibrant.monitor.drift.judgement import judge
from calibrant.monitor.drift.kinds import signals_for
from calibrant.monitor.drift.outputs import with_outputs
from calibrant.monitor.drift.overlap import event_overlap, shared_outcomes
from calibrant.monitor.drift.quoting import drift_finding, fault_finding, ranking_finding
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.waiting import reason_to_wait, waiting
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.findings import Extent, IncidentKind
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.joint import join_findings
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.slices import ALL_ROWS


def check_drift(history: History, skip: Collection[date] = ()) -> DriftCheck:
    """Is the model off its predictions, has it changed for the worse, and does it rank? Days in `skip` are left out.

    Each day is judged only on what was known by then, so tonight's findings extend last night's.
    """
    whole, checks = _check(history, skip), {name: _check(own, skip) for name, own in history.outputs.items()}
    if checks:
        return with_outputs(history, whole, checks)
    return replace(whole, findings=join_findings(whole.findings, history))


def _check(history: History, skip: Collection[date]) -> DriftCheck:
    model, kind, reference = history.model, signals_for(history.model), history.reference_without(skip)
    first, last = period = reference.period if reference else (date.min, date.max)
    days = (pl.col("day") >= first) & ~pl.col("day").is_in(list(skip))
    counts, pending = kind.counts(history, days, last)
    reason = reason_to_wait(history, reference)
    wait = waiting(history, reference, kind.measures[0].quantity, len(counts.days) if counts else 0)
    quantities = tuple((measure.name, measure.quantity) for measure in kind.measures)
    result = DriftCheck(
        outcomes_extent=wait, ranking_extent=wait, reference=wait.reference, quantities=quantities
    )
    if counts is None:
        return result

    steps = len(counts.days) + 1 if reason else counts.steps_through(last)
    watch = Watch(counts, steps, model.shared_drift, event_overlap(history, period), CORRECTIONS)
    watch = replace(watch, leads=shared_outcomes(history, counts.slices, last))
    found = judge(watch, kind)
    findings: list[Alarm] = [fault_finding(found.state, fault) for fault in found.faults]
    if found.scan and found.ranking:
        findings += [drift_finding(found.scan, episode, kind) for episode in found.drifts]
        drifts = [finding for finding in findings if finding.kind is IncidentKind.DRIFT]
        findings += [
            ranking_finding(found.ranking, each) for each in found.ranking.falls + found.ranking.absences
        ]
        slices, judged = slice_frame(found.scan, found), Extent(through=counts.day(-1))
        is_blind = slices.filter(ALL_ROWS)["detectable"].is_null().item()
        cannot_rank = replace(wait, obstacle=WaitingFor.ROWS_TO_RANK, due=None)
        result = replace(
            result,
            improvements=tuple(drift_finding(found.scan, episode, kind) for episode in found.improvements),
            outcomes_extent=wait if is_blind else judged,
            ranking_extent=wait if is_blind else judged if found.ranking.can_tell else cannot_rank,
            slices=slices,
            daily=daily_frame(found.scan),
            quantities=tuple(
                dict.fromkeys((each.measure.name, each.measure.quantity) for each in found.scan.signals)
            ),
        )
        if pending and kind_of(model).offers(Analysis.EARLY_WARNING):
            watch = replace(watch, counts=pending, reference=pending.steps_through(last))
            watch = replace(watch, leads=shared_outcomes(history, pending.slices, last))
            ages = history.select(DayStatus.MATURE, DayStatus.YOUNG).filter(days).detail
            young = check_young_days(watch, history, ages, last, drifts)
            findings += young.warnings
            result = replace(result, young=young.frame, provisional=young.reading)
    in_order = sorted(with_slopes_folded(findings), key=lambda finding: finding.opened)
    return if_it_follows_the_spread(replace(result, findings=tuple(in_order)), history)
