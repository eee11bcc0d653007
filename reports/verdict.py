"""The first screen: the verdict in sentences, and the headline figures."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Kind
from calibrant.monitor.incident import Incident, slice_name
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, chart
from calibrant.reports.formats import SETTING, Format, counted, day, prose
from calibrant.reports.page import Figure, Record, Tone
from calibrant.reports.review import RECENT, REFERENCE, Review

MOST_TOLD = 3

_OPEN: dict[str, tuple[Tone, str, str]] = {
    "data": ("bad", "Needs attention", "The data behind this model has a problem"),
    "drift": ("bad", "Needs attention", "The model has drifted {where}, since\xa0about\xa0{since}"),
    "miscalibration": ("bad", "Needs attention", "Predictions have been off from the start {where}"),
    "early_warning": ("warn", "Early warning", "The first outcomes point to a drift {where}"),
    "cutoff": ("warn", "Change advised", "The cutoff should be changed{for_slice}"),
}

# Each metric's name, its format, and the figure to set beside it.
HEADLINE: dict[Kind, dict[str, tuple[str, Format, str]]] = {
    "probability": {
        "observed_over_expected": ("Observed ÷ predicted", formats.ratio, "1 is exactly right"),
        "brier": ("Error (Brier score)", formats.amount, "Lower is better"),
        "auc": ("Ranking power (AUC)", formats.amount, "0.5 is guessing, 1 is perfect"),
    },
    "numeric": {
        "bias": ("Bias", formats.signed, "Predicted minus actual"),
        "mae": ("Average miss (MAE)", formats.amount, "Lower is better"),
        "rmse": ("Error (RMSE)", formats.amount, "Lower is better"),
    },
}


def status(assessment: Assessment) -> tuple[Tone, str, str]:
    """The tone, its word and the headline."""
    if assessment.verdict.status == "waiting":
        return "wait", "Not judged yet", "There is not enough data to say whether the model has drifted"
    if assessment.verdict.status == "healthy":
        return "good", "No alarm", "There is no sign that the model has drifted"
    kind = assessment.open_incidents[0].kind
    alike = [incident for incident in assessment.open_incidents if incident.kind == kind]
    since = day(min(incident.started or incident.opened for incident in alike))
    tone, word, headline = _OPEN[kind]
    for_slice = f" {_where(alike)}" if alike[0].segment else ""
    return tone, word, headline.format(where=_where(alike), since=since, for_slice=for_slice)


def _where(incidents: list[Incident]) -> str:
    slices = list(dict.fromkeys((incident.segment, incident.value) for incident in incidents))
    if (None, None) in slices:
        return "across all rows"
    names = [slice_name(*key) for key in slices]
    return f"for {' and '.join(names)}" if len(names) <= 2 else f"in {len(names):,} slices"


def answers(assessment: Assessment) -> tuple[tuple[str, tuple[str, ...]], ...]:
    findings = [incident.message for incident in assessment.open_incidents if incident.kind != "cutoff"]
    if (untold := len(findings) - MOST_TOLD) > 0:
        findings[MOST_TOLD:] = [f"See Incidents, below, for {untold:,} more."]
    decision = assessment.decision
    advice = _for_everyone(f"{decision.advice} {decision.capacity_advice or ''}") if decision.window else []
    costs = [sentence for sentence in advice if "costs about" in sentence]
    actions = [*(sentence for sentence in advice if sentence not in costs), *_chores(assessment)]
    found = {
        "Can it be trusted?": [" ".join(_trust(assessment))],
        "What was found": findings,
        "What it costs": costs,
        "What to do": [" ".join(actions) or "Nothing for now."],
        "How current is this?": [" ".join(_recency(assessment))],
    }
    return tuple((question, tuple(map(prose, said))) for question, said in found.items() if said)


def _for_everyone(text: str) -> list[str]:
    """Sentences that name a `setting` are for whoever keeps the config, and are found further down."""
    return [
        part for part in re.split(r"(?<=\.) (?=[A-Z])", text.strip()) if part and not SETTING.search(part)
    ]


def _trust(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    faults = [i for i in assessment.open_incidents if i.kind in ("drift", "miscalibration")]
    waiting = assessment.data.resting or assessment.drift.waiting
    if "data" in kinds:
        yield "Not until the data is mended: the figures below may be incomplete or out of date."
        if faults:
            yield f"The predictions are also off {_where(faults)}."
    elif any(fault.segment is None for fault in faults):
        yield "Not as it stands: the fault shows across all rows."
    elif faults:
        yield f"Not {_where(faults)}."
        if not waiting:
            yield "No other slice has raised an alarm of its own."
    elif not waiting:
        yes = "Up to the last mature day, yes" if "early_warning" in kinds else "Yes, as far as can be seen"
        yield f"{yes}: outcomes are in line with the reference period."
    blind = assessment.drift.slices.filter(pl.col("status").is_in(["too little data", "learning"]))
    if waiting or len(blind):
        yield waiting or f"There is too little data to judge {counted(len(blind), 'slice')}."


def _chores(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    if "data" in kinds:
        yield "Ask the owner of the data to mend it."
    if kinds & {"drift", "early_warning"}:
        yield "Ask the model’s owner what changed."
    if (recalibration := assessment.decision.recalibration) and recalibration.recommended:
        yield "Correcting the scores would make them more accurate: see Decision, below."
    elif "miscalibration" in kinds:
        yield "Have the predictions corrected where they are off."


def _recency(assessment: Assessment) -> Iterator[str]:
    history, horizon = assessment.history, assessment.history.model.horizon_days
    if horizon:
        yield f"An outcome takes {counted(horizon, 'day')} to fall due."
    if len(history.mature_days):
        yield f"The figures cover predictions made up to {day(history.mature_days[-1])}."
    elif len(young := history.days.filter(status="young")):
        yield f"The first are due on {day(young['day'][0] + timedelta(horizon))}; until then there are no figures."
    else:
        yield "No day has usable outcomes, so there are no figures."
    if assessment.drift.early and len(assessment.drift.young):
        yield assessment.drift.early


def figures(review: Review) -> Iterator[Figure]:
    # Periods with no data are closed up: in so small a chart, gaps would leave nothing to see.
    rows, eras = review.series.rows.drop_nulls("n"), review.eras
    for name in HEADLINE[review.model.kind]:
        x, low, high = range(len(rows)), rows[f"{name}_low"], rows[f"{name}_high"]
        marks = [Mark("band", "normal", x, low, high), Mark("line", "observed", x, rows[name])]
        trend = chart("", marks, scales.tight(x), scales.tight).paths if rows[name].count() > 3 else ()
        shown = figure(review.model.kind, name, eras[RECENT], ("Reference period", eras.get(REFERENCE)))
        yield replace(shown, trend=trend)


def figure(kind: Kind, name: str, now: Record, beside: tuple[str, Record | None]) -> Figure:
    title, unit, guide = HEADLINE[kind][name]
    cell, show = formats.estimate(now, name, unit), formats.fitted(unit, now, name)
    reason = now[f"{name}_reason"] or now["interval_reason"] or "there is no interval"
    lines = [f"95% interval: {cell.detail}" if cell.detail else formats.capital(reason)]
    if beside[1]:
        lines.append(f"{beside[0]}: {show(beside[1][name])}")
    baseline = {"brier": now.get("unc"), "rmse": now["baseline_rmse"]}.get(name)
    lines.append(guide if baseline is None else f"Always guessing the average: {show(baseline)}")
    return Figure(title, cell.text, tuple(lines))
