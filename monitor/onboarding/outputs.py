"""Recognise a model of several classes or quantiles, and show the other guesses one column of it."""

import re

from calibrant.monitor.errors import UsageError
from calibrant.monitor.evaluation.outputs import output_columns, parsed
from calibrant.monitor.kinds import kind_name
from calibrant.monitor.kinds.quantiles import central
from calibrant.monitor.onboarding import classes, quantiles
from calibrant.monitor.onboarding.draft import VALUE, Draft
from calibrant.monitor.onboarding.sample import Sample


def propose(draft: Draft, scored: Sample, known: Sample) -> tuple[Sample, classes.Group]:
    """The sample as the other guesses should see it, and the columns of any classes."""
    given = parsed(draft.pop(VALUE, ()), scored.table.own_columns)
    if isinstance(given, dict):
        return _as_given(draft, scored, given)
    named = [scored[name] for name in dict.fromkeys(given)]
    if len(named) == 1:
        if draft.get("kind") == "multiclass":
            raise UsageError(
                "A multiclass model has a column for each class. Repeat --prediction CLASS=COLUMN."
            )
        draft[VALUE] = given[0]
    elif draft.get("kind") != "numeric":
        scored, group = classes.find(draft, scored, known, named)
        if VALUE in draft or group:
            return scored, group
    if draft.get("kind", "numeric") == "numeric" and len(named) != 1:
        scored = quantiles.in_columns(draft, scored, known, named)
    if VALUE not in draft and named:
        raise UsageError(
            "These columns are neither the classes nor the quantiles of one model. Give --prediction once, or name "
            "each, as in cat=p_cat or 0.9=p90."
        )
    if draft.get("kind", "numeric") == "numeric" and not scored.score:
        scored = quantiles.in_long_form(draft, scored, known)
    return scored, []


def _as_given(draft: Draft, scored: Sample, given: dict[str, str]) -> tuple[Sample, classes.Group]:
    if all(re.fullmatch(r"0?\.\d+", name.strip()) for name in given):
        draft.guess("kind", "numeric", "the predictions are named as quantiles.")
    draft.guess("kind", "multiclass", "the predictions are named as classes.")
    draft[VALUE] = output_columns(given, kind_name(draft["kind"], has_outputs=True))
    columns = {name: scored[column] for name, column in draft[VALUE].items()}
    group = list(columns.values())
    if draft["kind"] == "numeric":
        return scored.standing_for(group, columns[central(list(columns))]), []
    return scored.standing_for(group, max(group, key=lambda c: c.mean)), group
