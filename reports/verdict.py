"""The first screen: the verdict in sentences, and the headline figures."""

import re
from collections.abc import Iterator
from datetime import timedelta

from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Kind
from calibrant.monitor.text import counted
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, columns, extent, path
from calibrant.reports.formats import SETTING, TERMS, Format, Record, Tone, day, prose
from calibrant.reports.page import block
from calibrant.reports.review import RECENT, REFERENCE, Key, Review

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
        if assessment.data.resting:
            return "wait", "Not judged yet", "The model is out of season"
        return "wait", "Not judged yet", "There is not enough data to say whether the model has drifted"
    if assessment.verdict.status == "healthy":
        if _past_drift(assessment):
            return "good", "No alarm", "An earlier drift is over, and there is no sign of another"
        return "good", "No alarm", "There is no sign that the model has drifted"
    kind = assessment.open_incidents[0].kind
    alike = [incident for incident in assessment.open_incidents if incident.kind == kind]
    alike = [incident for incident in alike if not incident.segment] or alike
    since = day(min(incident.started or incident.opened for incident in alike))
    (tone, word, headline), where = _OPEN[kind], _where(_slices(assessment, kind))
    for_slice = f" {where}" if alike[0].segment else ""
    return tone, word, headline.format(where=where, since=since, for_slice=for_slice)


def _slices(assessment: Assessment, *kinds: str) -> list[Key]:
    """One miscalibration incident stands for every slice that is off in the same way."""
    named = [(i.segment, i.value) for i in assessment.open_incidents if i.kind in kinds]
    if named and "miscalibration" in kinds:
        named += assessment.drift.slices.filter(status="miscalibrated")["segment", "value"].rows()
    return list(dict.fromkeys(named))


def _where(slices: list[Key]) -> str:
    if (None, None) in slices:
        return "across all rows"
    names = [formats.name_of(*key) for key in slices]
    return f"for {' and '.join(names)}" if len(names) <= 2 else f"in {len(names):,} slices"


def _past_drift(assessment: Assessment) -> bool:
    """Whether a drift that has closed still shows in the days that the headline figures rest on."""
    window = assessment.decision.window
    ends = [incident.closed for incident in assessment.incidents if incident.kind == "drift"]
    return any(end and window and end > window.first for end in ends)


def answers(assessment: Assessment) -> tuple[tuple[str, tuple[str, ...]], ...]:
    findings = [incident.message for incident in assessment.open_incidents if incident.kind != "cutoff"]
    if (untold := len(findings) - MOST_TOLD) > 0:
        findings[MOST_TOLD:] = [f"See Incidents, below, for {untold:,} more."]
    decision, cost = assessment.decision, assessment.decision.cost_of_keeping
    text = f"{decision.advice} {decision.capacity_advice or ''}".replace(cost or "", "").strip()
    sentences = re.split(r"(?<=\.) +(?=[A-Z])", text)
    # Those that name a `setting` are for whoever keeps the config, and are found further down.
    advice = [sentence for sentence in sentences if decision.window and not SETTING.search(sentence)]
    actions = [*advice, *_chores(assessment)]
    found = {
        "Can it be trusted?": [" ".join(_trust(assessment))],
        "What was found": findings,
        "What it costs": [cost] if cost else [],
        "What to do": [" ".join(actions) or "Nothing for now."],
        "How current is this?": [" ".join(_recency(assessment))],
    }
    return tuple((question, tuple(map(prose, said))) for question, said in found.items() if said)


def _trust(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    faults = _slices(assessment, "drift", "miscalibration")
    waiting = assessment.data.resting or assessment.drift.waiting
    if "data" in kinds:
        yield "Not until the data is mended: the figures below may be incomplete or out of date."
        if faults:
            yield f"The predictions are also off {_where(faults)}."
    elif (None, None) in faults:
        yield "Not as it stands: the fault shows across all rows."
    elif faults:
        yield f"Not {_where(faults)}."
        if not waiting and len(faults) < len(assessment.drift.slices) - 1:
            yield "No other slice has raised an alarm of its own."
    elif not waiting:
        yes = "Up to the last mature day, yes" if "early_warning" in kinds else "Yes, as far as can be seen"
        yield f"{yes}: outcomes are in line with the reference period."
    if _past_drift(assessment):
        yield "The figures below still include days from a drift that is over."
    blind = sum(status in ("too little data", "learning") for status in assessment.drift.slices["status"])
    if waiting or blind:
        yield waiting or f"There is too little data to judge {counted(blind, 'slice')}."


def _chores(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    if "data" in kinds:
        yield "Have the data problem mended."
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
    elif len(history.mature_days) and "young" in history.days["status"]:
        yield "Later ones have not been judged: a drift among them would not show yet."


def figures(review: Review) -> Markup:
    kind, now, weight = review.model.kind, review.figures[RECENT], review.model.predictions.weight
    title = f"All rows: {counted(now['n'], 'prediction')} with an outcome, made {formats.span(*review.eras.recent)}"
    title += f", weighted by {weight}. Alarms count each row once." if weight else "."
    # Periods with no data are closed up: in so small a chart, gaps would leave nothing to see.
    rows = list(review.series.rows.values()) if len(review.series.rows) > 3 else []
    if rows:
        title += f" The lines show each {review.periods.name} since {day(review.history.mature_days[0])}."
    beside = "Reference period", review.figures.get(REFERENCE)
    shown = [(*figure(kind, name, now, beside), _trend(rows, name)) for name in HEADLINE[kind]]
    return block("figures", title, shown)


def _trend(rows: list[Record], name: str) -> str:
    x, (y, low, high) = range(len(rows)), columns(rows, name, f"{name}_low", f"{name}_high")
    marks = [Mark("band", "normal", x, low, high), Mark("line", "observed", x, y)]
    if not (values := extent(marks)):
        return ""
    axes = scales.tight([-0.5, len(x) - 0.5]), scales.tight(values)
    return block("paths", [(f"{mark.shape} {mark.style}", "", path(mark, *axes)) for mark in marks])


def figure(
    kind: Kind, name: str, now: Record, beside: tuple[str, Record | None]
) -> tuple[str, str, list[str]]:
    """A headline figure's name, its value, and the lines under it."""
    title, unit, guide = HEADLINE[kind][name]
    cell, show = formats.estimate(now, name, unit), formats.fitted(unit, now, name)
    reason = now[f"{name}_reason"] or now["interval_reason"] or "there is no interval"
    lines = [f"95% interval: {cell.detail}" if cell.detail else formats.capital(reason)]
    if beside[1]:
        lines.append(f"{beside[0]}: {show(beside[1][name])}")
    if name in ("brier", "rmse") and (baseline := now["baseline_rmse"]) is not None:
        guess = TERMS[kind].level(now)(now["baseline"])
        guide = f"Always predicting {guess} would score {show(baseline**2 if name == 'brier' else baseline)}"
    return title, cell.text, [*lines, guide]
