"""The one layer that turns findings into sentences, for the terminal, the report, JSON and the channels.

Each analysis has a module of words. Its function is registered below, under the class of its findings.
"""

import math
from dataclasses import replace
from functools import singledispatch

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.checks.findings import DataFinding
from calibrant.monitor.config import Model
from calibrant.monitor.decisions import CutoffFinding
from calibrant.monitor.drift.findings import DriftFinding, EarlyWarning, Miscalibration, RankingFinding
from calibrant.monitor.findings import Finding
from calibrant.monitor.history import History
from calibrant.monitor.incidents.incident import Closing, Incident, Subject
from calibrant.monitor.inputs.findings import InputsBroke
from calibrant.monitor.limits import LimitBreach
from calibrant.monitor.text import significant
from calibrant.reports.formats import joined
from calibrant.reports.wording import cutoff, data, drift, inputs, limits
from calibrant.reports.wording.leads import at_every_lead, at_other_leads
from calibrant.reports.wording.outputs import describe_outputs


def describe(finding: Finding, model: Model) -> str:
    """An incident's message."""
    foremost, *_ = finding.parts or (finding,)
    said = describe_outputs(finding, model, _describe) if model.outputs else _describe(foremost, model)
    return joined(at_every_lead(finding), said, at_other_leads(finding, model))


@singledispatch
def _describe(finding: Finding, model: Model) -> str:
    raise NotImplementedError(f"No words are registered for a {type(finding).__name__}.")


_describe.register(DataFinding, data.describe)
_describe.register(InputsBroke, inputs.describe)
_describe.register(DriftFinding, drift.describe_drift)
_describe.register(Miscalibration, drift.describe_miscalibration)
_describe.register(RankingFinding, drift.describe_ranking)
_describe.register(EarlyWarning, drift.describe_early_warning)
_describe.register(CutoffFinding, cutoff.describe)
_describe.register(LimitBreach, limits.describe)


def with_incidents(assessment: Assessment) -> Assessment:
    """Tonight's findings in words, and the advice that stays open, ready for the ledger."""
    worded = (incident_of(finding, assessment.history) for finding in assessment.findings)
    return replace(assessment, incidents=(*worded, *map(cutoff.on_hold, assessment.decision.kept)))


def incident_of(finding: Finding, history: History) -> Incident:
    """A finding as the ledger keeps it, with its words."""
    place, first = finding.now_in or finding.slice, finding.forerunner or finding
    has_changed = finding.forerunner or place != finding.slice
    return Incident(
        model=history.name,
        kind=finding.kind,
        cause=finding.cause,
        segment=place.segment,
        value=place.value,
        origin=Subject(first.kind, first.cause, **first.slice.fields) if has_changed else None,
        feature=finding.feature,
        outputs=finding.outputs,
        started=finding.started,
        opened=finding.opened,
        closed=finding.closed,
        closed_because=(finding.closed_because or Closing.RECOVERED) if finding.closed else None,
        message=describe(finding, history.model),
        observed=_figure(finding, "observed"),
        expected=_figure(finding, "expected"),
        finding=finding,
    )


def _figure(finding: Finding, name: str) -> float | None:
    """Where it has one. Rounded, since sums differ in their last digits from run to run."""
    figure = getattr(finding, name, None)
    return significant(figure, 7) if figure is not None and math.isfinite(figure) else None
