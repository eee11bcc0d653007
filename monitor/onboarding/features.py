"""Propose the columns to watch as the model's inputs."""

from collections.abc import Sequence

from calibrant.monitor.config import MAX_FEATURES
from calibrant.monitor.onboarding.columns import SampledColumn
from calibrant.monitor.onboarding.draft import Draft


def propose(
    draft: Draft, columns: Sequence[SampledColumn], leaks: Sequence[str], time: SampledColumn | None
) -> None:
    """`leaks` may follow from the outcome. As inputs, they would seem to explain every miss."""
    used = [*leaks, *draft.get("predictions.id", ()), draft.get("predictions.weight")]
    used += [column.name for column in columns if time and _is_year_of(time, column)]
    if kept := [column.name for column in columns if column.name not in used and _may_be_input(column)]:
        why = "the other columns, but for ids, free text and scores. Keep those that the model is given."
        draft.guess("features", kept[:MAX_FEATURES], why)


def _is_year_of(time: SampledColumn, column: SampledColumn) -> bool:
    """It would have a new value every January."""
    if not (column.is_number and time.date_formats):
        return False
    return bool((column.numbers == time.days.dt.year()).sum() > column.text.len() / 2)


def _may_be_input(column: SampledColumn) -> bool:
    is_past = column.is_named("earlier")
    if column.distinct < 2 or column.counts_rows or column.is_named("id", "position", "prediction", "chance"):
        return False
    if (column.is_outcome_named or column.is_decision) and not is_past:
        return False
    return column.is_number or any(column.date_formats) or column.distinct <= column.filled.len() / 2
