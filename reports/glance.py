"""A model's night in brief: what the index and the Prometheus file keep of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from calibrant.monitor.assessment import Assessment, Claim, Status
from calibrant.monitor.config import Model
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.text import significant
from calibrant.reports import formats
from calibrant.reports.formats import Tone
from calibrant.reports.wording import limits
from calibrant.reports.wording import verdict as words
from calibrant.reports.wording.lines import worded_lines

TREND_PERIODS = 30


@dataclass(frozen=True, kw_only=True)
class Glance:
    """`state` is a `Status`, or what the index has put in its place. `status` is its word on the page."""

    state: str = "not_run"
    tone: Tone = "wait"
    status: str = "Not run yet"
    headline: str = "There is no verdict for this model yet"
    description: str = ""
    lines: Sequence[Sequence[str]] = ()  # the tone, name and sentence of each line of the verdict
    limits: Sequence[Sequence[str]] = ()  # the same of each limit, and then its metric and light
    trend: Sequence[float | None] = ()  # outcomes less predictions, as a share of the predictions
    figures: Mapping[str, float] = field(default_factory=dict)  # of the report's recent days
    incidents: Mapping[str, int] = field(default_factory=dict)  # open: high, low and acknowledged


def glance(assessment: Assessment) -> Glance:
    model, outcomes = assessment.history.model, assessment.figures.outcomes
    tone, status, headline = words.status(assessment)
    recent, periods = (
        (outcomes.recent, outcomes.over_time.tail(TREND_PERIODS).to_dicts()) if outcomes else ({}, [])
    )
    periods = [] if kind_of(model).is_biased_by_design else periods  # a quantile is not meant to match
    kinds = ["acknowledged" if each.acknowledged else each.severity for each in assessment.open_incidents]
    pairs = zip(assessment.lines, worded_lines(assessment), strict=True)
    lines = [worded for line, worded in pairs if line.claim is not Claim.LIMITS]
    return Glance(
        state=assessment.status,
        tone=tone,
        status=status,
        headline=headline,
        description=model.description,
        lines=[(line.tone, line.name, formats.prose(line.sentence)) for line in lines],
        limits=[
            (
                limits.LIGHTS[each.light][0],
                f"{limits.label(each.metric, model)} {limits.shown(each)}",
                formats.prose(limits.sentence(each, model)),
                each.metric,
                each.light,
            )
            for each in assessment.limits
        ],
        trend=[_excess(period["mean_outcome"], period["mean_prediction"]) for period in periods],
        figures={
            name: significant(recent[name], 7)
            for name in kind_of(model).headline
            if recent.get(name) is not None
        },
        incidents={name: kinds.count(name) for name in ("high", "low", "acknowledged")},
    )


def retired_glance(model: Model) -> Glance:
    tone, status, headline = words.retired_status(model)
    return Glance(
        state=Status.RETIRED, tone=tone, status=status, headline=headline, description=model.description
    )


def unjudged_glance(model: Model, reason: str) -> Glance:
    return Glance(
        state=Status.WAITING.value,
        tone="wait",
        status="Not judged yet",
        headline=reason,
        description=model.description,
    )


def _excess(outcome: float | None, prediction: float | None) -> float | None:
    return round((outcome - prediction) / abs(prediction), 4) if prediction and outcome is not None else None
