"""The first screen: the verdict in sentences, and the headline figures."""

from collections.abc import Iterator
from datetime import timedelta

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Kind
from calibrant.monitor.incident import Incident, slice_name
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, chart
from calibrant.reports.formats import Format, counted, day, prose
from calibrant.reports.over_time import band
from calibrant.reports.page import Figure, Record, Tone
from calibrant.reports.review import RECENT, REFERENCE, Review

MOST_TOLD = 3

# Each metric's name, its format, and the figure to set beside it.
HEADLINE: dict[Kind, dict[str, tuple[str, Format, str]]] = {
    "probability": {
        "observed_over_expected": ("Observed ÷ predicted", formats.ratio, "1 is exactly right"),
        "brier": ("Error (Brier score)", number, "Lower is better"),
        "auc": ("Ranking power (AUC)", number, "0.5 is guessing, 1 is perfect"),
    },
    "numeric": {
        "bias": ("Bias", formats.signed, "Predicted minus actual"),
        "mae": ("Average miss (MAE)", number, "Lower is better"),
        "rmse": ("Error (RMSE)", number, "Lower is better"),
    },
}


def status(assessment: Assessment) -> tuple[Tone, str, str]:
    """The tone, its word and the headline."""
    if assessment.verdict.status == "waiting":
        return "wait", "Not judged yet", "There is not yet enough data to say whether the model has drifted"
    if assessment.verdict.status == "healthy":
        return "good", "No alarm", "There is no sign that the model has drifted"
    first, *others = assessment.open_incidents
    where = _where([first, *(other for other in others if other.kind == first.kind)])
    if first.kind == "drift":
        since = f", since about {day(first.started or first.opened)}" * all(o.kind != "drift" for o in others)
        return "bad", "Needs attention", f"The model has drifted {where}{since}"
    headlines: dict[str, tuple[Tone, str, str]] = {
        "data": ("bad", "Needs attention", "The data behind this model has a problem"),
        "miscalibration": ("bad", "Needs attention", f"Predictions have been off from the start {where}"),
        "early_warning": ("warn", "Early warning", f"The first outcomes point to a drift {where}"),
        "cutoff": ("warn", "Change advised", "A change would lower the cost of this model’s mistakes"),
    }
    return headlines[first.kind]


def _where(incidents: list[Incident]) -> str:
    slices = list(dict.fromkeys((incident.segment, incident.value) for incident in incidents))
    if (None, None) in slices:
        return "across all rows"
    names = [slice_name(*key) for key in slices]
    return f"for {' and '.join(names)}" if len(names) <= 2 else f"in {len(names):,} slices"


def answers(assessment: Assessment) -> tuple[tuple[str, tuple[str, ...]], ...]:
    findings = [incident.message for incident in assessment.open_incidents if incident.kind != "cutoff"]
    if (untold := len(findings) - MOST_TOLD) > 0:
        findings[MOST_TOLD:] = [f"Incidents, below, has {untold:,} more."]
    found = {
        "Can it be trusted?": [" ".join(_trust(assessment))],
        "What was found": findings,
        "What to do": list(_actions(assessment)),
        "How current is this?": [" ".join(_currency(assessment))],
    }
    return tuple((question, tuple(map(prose, said))) for question, said in found.items() if said)


def _trust(assessment: Assessment) -> Iterator[str]:
    kinds = {incident.kind for incident in assessment.open_incidents}
    faults = [i for i in assessment.open_incidents if i.kind in ("drift", "miscalibration")]
    if "data" in kinds:
        yield "Not until the data is mended: the figures below may be incomplete or out of date."
    if faults:
        yield f"{'Nor' if 'data' in kinds else 'Not'} {_where(faults)}.".replace(
            "across all rows", "as it stands"
        )
        if all(fault.segment for fault in faults) and not assessment.drift.waiting:
            yield "No other slice has raised an alarm of its own."
    if assessment.drift.waiting:
        yield assessment.drift.waiting
    elif not faults and "data" not in kinds:
        yield (
            "Up to the last mature day, yes:" if "early_warning" in kinds else "Yes, as far as outcomes show:"
        )
        yield "nothing has moved beyond the usual noise since the reference period."
        if blind := (assessment.drift.slices["status"].is_in(["too little data", "learning"])).sum():
            yield f"There is too little data to judge {counted(int(blind), 'slice')}."


def _actions(assessment: Assessment) -> Iterator[str]:
    decision, kinds = assessment.decision, {incident.kind for incident in assessment.open_incidents}
    if "data" in kinds:
        yield "Ask the owner of the data to check the feed."
    elif kinds & {"drift", "early_warning"}:
        yield "Ask the model’s owner what changed."
    elif "miscalibration" in kinds:
        yield "Ask the model’s owner to correct it."
    yield decision.advice
    if decision.capacity_advice:
        yield decision.capacity_advice
    if decision.recalibration and decision.recalibration.recommended:
        yield "A correction of the scores would make them more accurate: see Decision, below."


def _currency(assessment: Assessment) -> Iterator[str]:
    history = assessment.history
    horizon = history.model.horizon_days
    if horizon:
        yield f"An outcome takes {counted(horizon, 'day')} to fall due."
    if len(history.mature_days):
        yield f"The figures cover predictions made up to {day(history.mature_days[-1])}."
    elif len(young := history.days.filter(status="young")):
        yield f"The first are due on {day(young['day'][0] + timedelta(horizon))}, and until then there are no figures."
    else:
        yield "No day has usable outcomes, so there are no figures."
    if assessment.drift.early:
        yield assessment.drift.early


def figures(review: Review) -> tuple[Figure, ...]:
    rows, shown = review.periods.spread(review.series), []
    for name in HEADLINE[review.model.kind]:
        marks = [band(rows, name, "", review.periods), Mark("line", "observed", rows["x"], rows[name])]
        trend = chart("", marks, review.periods.scale, scales.linear).paths if rows[name].count() > 2 else ()
        shown.append(figure(review.model.kind, name, review.eras[RECENT], review.eras.get(REFERENCE), trend))
    return tuple(shown)


def figure(
    kind: Kind, name: str, now: Record, then: Record | None, trend: tuple[tuple[str, str], ...] = ()
) -> Figure:
    title, show, guide = HEADLINE[kind][name]
    interval = formats.interval(now, name, show)
    lines = [
        f"95% interval {interval}"
        if interval
        else f"No {'figure' if now[name] is None else 'interval'}: {now[f'{name}_reason'] or now['interval_reason']}"
    ]
    if then:
        lines.append(f"Reference period {show(then[name])}")
    baseline = {"brier": now.get("unc"), "rmse": now["baseline_rmse"]}.get(name)
    lines.append(guide if baseline is None else f"Always guessing the average: {show(baseline)}")
    return Figure(title, show(now[name]), tuple(lines), trend)
