"""What `evaluate` found, in sentences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from calibrant.monitor.kinds.quantiles import USUAL_COVERAGE
from calibrant.monitor.metrics.outputs import coverage
from calibrant.monitor.slices import ALL_ROWS
from calibrant.reports import formats
from calibrant.reports.formats import Record, estimate
from calibrant.reports.terms import terms_of
from calibrant.reports.wording.outputs import planning

if TYPE_CHECKING:  # the night has no use for it
    from calibrant.monitor.evaluation import Evaluation

_WEIGHTLESS = "There are no figures", "The weights add up to 0."


def answers(evaluation: Evaluation) -> list[tuple[str, Sequence[str]]]:
    """Each heading of the first screen, and its paragraphs."""
    contests = [_contest(evaluation, row) for row in _challenges(evaluation)]
    said: list[tuple[str, Sequence[str]]] = [("Compared", contests)] if contests else []
    for model, row in evaluation.overall.items():
        said.append((model, (_level(evaluation, row), *evaluation.readings.get(model, ()))))
    if evaluation.plan is not None:
        said.append(("What to plan on", planning(evaluation.plan, evaluation.costs, "these rows")))
    return said


def _challenges(evaluation: Evaluation) -> list[Record]:
    return [] if evaluation.comparison is None else evaluation.comparison.filter(ALL_ROWS).to_dicts()


def headline(evaluation: Evaluation, record: Record) -> str:
    champion, rows, name = record["model"], _challenges(evaluation), terms_of(evaluation).kind.loss
    if evaluation.outputs:
        return _of_outputs(evaluation, record)[0]
    if not rows:
        if terms_of(evaluation).is_judged_by_coverage:
            return f"{champion} covers {formats.percent(record['coverage'])} of the outcomes"
        return f"{champion} {_direction(evaluation, record)}"
    if winners := [row["model"] for row in rows if row[f"{name}_verdict"] == "better"]:
        verb = "is" if len(winners) == 1 else "are"
        return f"{formats.listed(winners)} {verb} more accurate than {champion}"
    if all(row[f"{name}_verdict"] == "worse" for row in rows):
        return f"{champion} is more accurate than {formats.listed([row['model'] for row in rows])}"
    return f"No challenger is clearly more accurate than {champion}"


def _lacking(evaluation: Evaluation) -> str:
    """What there are too few of, where a figure has no interval."""
    return "events or non-events" if terms_of(evaluation).kind.has_labels else "rows"


def _direction(evaluation: Evaluation, record: Record) -> str:
    if record["bias_low"] is None:
        return f"has too few {_lacking(evaluation)} to say whether it is biased"
    if record["bias_low"] <= 0 <= record["bias_high"]:
        return "is not clearly too high or too low on average"
    return f"is too {'high' if record['bias'] > 0 else 'low'} on average"


def _of_outputs(evaluation: Evaluation, record: Record) -> tuple[str, str]:
    """A headline, and a sentence on the output that is furthest off."""
    each, percent = evaluation.each_output, formats.percent
    if terms_of(evaluation).is_judged_by_coverage:
        rows = coverage(record, each).drop_nulls("observed").to_dicts()
        if not rows:
            return _WEIGHTLESS
        usual = min(rows, key=lambda row: (not row["lower"], abs(row["claimed"] - USUAL_COVERAGE)))
        worst = max(
            (row for row in rows if not row["lower"]), key=lambda row: abs(row["observed"] - row["claimed"])
        )
        what = f"{100 * usual['claimed']:g}% interval" if usual["lower"] else f"{usual['upper']} quantile"
        return (
            f"The {what} covers {percent(usual['observed'])} of the outcomes",
            f"The quantile furthest from its level is {worst['upper']}: {percent(worst['observed'])} of the "
            "outcomes were at or under it.",
        )
    if record["accuracy"] is None:
        return _WEIGHTLESS
    is_even = record["bias_low"] is None or record["bias_low"] <= 0 <= record["bias_high"]
    leaning = "" if is_even else f", and the model is too {'sure' if record['bias'] > 0 else 'unsure'} of it"
    worst = max(each.values(), key=lambda own: abs(own["bias"]))
    return (
        f"The likeliest class came true in {percent(record['accuracy'])} of cases{leaning}",
        f"It gave that class {percent(record['mean_prediction'])} on average. The class furthest from its predicted "
        f"share is {worst['output']}: {percent(worst['mean_outcome'])}, against {percent(worst['mean_prediction'])}.",
    )


def _level(evaluation: Evaluation, record: Record) -> str:
    if evaluation.outputs:
        return _of_outputs(evaluation, record)[1]
    if terms_of(evaluation).is_judged_by_coverage:
        covered, target = formats.percent(record["coverage"]), formats.percent(evaluation.quantile)
        return f"{covered} of the outcomes were at or under the forecast, against a target of {target}."
    show = terms_of(evaluation).level(record)
    predicted, observed = show(record["mean_prediction"]), show(record["mean_outcome"])
    return f"It {_direction(evaluation, record)}: it predicted {predicted}, and the outcome was {observed}."


def _contest(evaluation: Evaluation, row: Record) -> str:
    name = terms_of(evaluation).kind.loss
    change, found = estimate(row, f"{name}_difference", formats.signed), row[f"{name}_verdict"]
    return (
        f"{row['model']} is {'not clearly different from' if found == 'not clear' else f'{found} than'} "
        f"{row['against']}: its {terms_of(evaluation).labels[name]} differs by {change.text}"
        + (
            f" (95% interval {change.detail})."
            if change.detail
            else f", on too few {_lacking(evaluation)} for an interval."
        )
    )
