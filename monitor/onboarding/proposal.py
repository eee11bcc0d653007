"""Propose a model's settings from its data. What cannot be known, and would change the figures, is left open."""

from collections.abc import Iterator, Sequence

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import Column
from calibrant.monitor.onboarding.draft import OPEN, Choices, Setting
from calibrant.monitor.onboarding.events import Events, events_of
from calibrant.monitor.onboarding.pairing import Join, Pick, horizon, in_one_table, joined, pick
from calibrant.monitor.onboarding.sample import Sample, take_sample
from calibrant.monitor.onboarding.segments import declined, segments, weight
from calibrant.monitor.sources.screening import UNUSABLE_SHARE


def propose(predictions: Source, outcomes: Source | None, given: Choices) -> Iterator[Setting]:
    scored = take_sample(predictions)
    if len(scored.columns) < 2:
        raise DataError(
            f"{predictions.path} reads as one column, {scored.columns[0].name!r}, and needs a date and a "
            "prediction. In a CSV file, mend the line that has too many or too few fields, or only spaces."
        )
    known = take_sample(outcomes) if outcomes else scored
    if outcomes and known.table.own_columns == scored.table.own_columns and not given.outcome:
        raise UsageError(
            "The predictions and the outcomes have the same columns. If both files hold predictions, name "
            "their folder, or a glob in quotes. Otherwise name the columns with --prediction and --outcome."
        )
    taken = [known[name] for name in (given.outcome, given.outcome_time) if name]
    free = [column for column in scored.columns if column not in taken]
    time = pick("predictions.time", scored, given.time, picks.times(free), "when each prediction was made")
    score = pick("predictions.value", scored, given.prediction, picks.scores(free), "the prediction")
    rest = [column for column in scored.columns if column not in (time.column, score.column)]
    join = joined(scored, known, time, score, given) if outcomes else in_one_table(scored, rest, time, given)
    kind, outcome = _kind_and_outcome(join, known, score.column, given)
    is_probability = kind.value == "probability"
    events = events_of(join, outcome, score.column, given) if is_probability else Events((outcome.setting,))
    yield from (kind, time.setting, _unless_percent(score) if is_probability else score.setting)
    yield from (*join.settings, *events.settings)
    yield from _timing(time, join, outcome, events, given)

    rest = [column for column in rest if column not in (outcome.column, join.time.column)]
    yield from _groups(rest, score.column, events, [scored[name].name for name in given.segments])
    ours = [each.column for each in (time, score) if each.column]
    theirs = [known[each.column.name] for each in (join.time, outcome) if each.column]
    sides = {"predictions": ours, "outcomes": theirs} if outcomes else {"predictions": ours + theirs}
    for side, used in sides.items():
        yield from _date_format(f"{side}.date_format", used, given.date_format)
        yield from _decimal_separator(f"{side}.decimal_separator", used, given.decimal_separator)


def _kind_and_outcome(
    join: Join, known: Sample, score: Column | None, given: Choices
) -> tuple[Setting, Pick]:
    """They go together: a score of 35 against 0 and 1 is a probability in percent."""
    labels, amounts = [], []
    if given.outcome:
        amounts = [column for column in join.columns if column.name == known[given.outcome].name]
        if not amounts:
            raise UsageError(
                f"{given.outcome!r} already has another role. Name another column with --outcome."
            )
        labels = amounts if given.kind == "probability" or amounts[0].is_label else []
    elif score:
        labels, amounts = (
            picks.labels(join.columns, score),
            picks.amounts(join.columns, score, bool(join.ids)),
        )
    kind = Setting("kind", given.kind) if given.kind else _kind(score, labels, amounts)
    found = labels if kind.value == "probability" else amounts
    if given.outcome:
        return kind, Pick(found[0], Setting("outcomes.value", found[0].name))
    return kind, pick("outcomes.value", known, None, found, "the outcome")


def _kind(score: Column | None, labels: Sequence[Column], amounts: Sequence[Column]) -> Setting:
    is_chance = score is not None and (score.is_share or score.says("chance"))
    if (labels and (is_chance or amounts in ([], labels))) or (is_chance and not amounts):
        return Setting("kind", "probability", "the predictions are chances of an event.")
    # 0, 1 and 2 against scores under 1 may be counts, or labels with a code for "not sure".
    if (amounts and (amounts[0].is_fractional or not is_chance)) or (
        not is_chance and score and score.says("prediction")
    ):
        return Setting("kind", "numeric", "the predictions are amounts.")
    return Setting("kind", OPEN, 'write "probability" for chances of an event, or "numeric" for amounts.')


def _unless_percent(score: Pick) -> Setting:
    if not (column := score.column):
        return score.setting
    above = column.numbers.filter(column.numbers > 1)
    is_refused = above.len() > UNUSABLE_SHARE * column.filled.len() or column.text.str.contains("%").any()
    # A rare event's scores in percent are mostly under 1, and a run would only set the few others aside.
    if not (is_refused or column.says("percent") or above.n_unique() > max(10, column.distinct / 500)):
        return score.setting
    why = (
        f"{column.name!r} looks like percent or scorecard points, and a probability runs from 0 to 1. "
        "Convert it in the export, then name the column."
    )
    return Setting("predictions.value", column.name if is_refused else OPEN, why, is_refused=True)


def _timing(time: Pick, join: Join, outcome: Pick, events: Events, given: Choices) -> Iterator[Setting]:
    if later := join.time.column:
        # Where only the events among the labels are dated, a run would refuse the others for having no date.
        undated = (
            later.text.filter(outcome.column.text.is_not_null()).is_null()
            if outcome.column
            else pl.Series([False])
        )
        if (
            events.are_all_that_is_listed
            or given.outcome_time
            or undated.sum() <= UNUSABLE_SHARE * undated.len()
        ):
            yield join.time.setting
    if given.horizon_days is None:
        yield horizon(time.column, join, events.are_all_that_is_listed)
    else:
        yield Setting("horizon_days", given.horizon_days)


def _groups(rest: list[Column], score: Column | None, events: Events, given: list[str]) -> Iterator[Setting]:
    rows = None
    if events.sampled is not None and score and score.is_share:
        rows = pl.DataFrame({"score": score.numbers, "event": events.sampled})
        yield from declined(rest, rows)
    yield from weight(rest)
    yield Setting("segments", given) if given else segments(rest, rows)


def _date_format(key: str, used: Sequence[Column], given: str | None) -> Iterator[Setting]:
    """A source has one format, so each of its columns in use is evidence."""
    if given:
        yield Setting(key, given)
    elif dates := [column for column in used if any(column.date_formats)]:
        formats, example = dates[0].date_formats, dates[0].filled[0]
        fitting = [each for each in formats if all(each in column.date_formats for column in dates)]
        if len(fitting) == 1:
            yield Setting(key, fitting[0], f"it alone fits the dates, such as {example!r}.")
        else:
            options = " or ".join(f'"{each}"' for each in formats)
            yield Setting(
                key, OPEN, f"dates such as {example!r} can be read in several ways. Write {options}."
            )


def _decimal_separator(key: str, used: Sequence[Column], given: str | None) -> Iterator[Setting]:
    numbers = [column for column in used if column.is_number]
    marked = (column.filled.filter(column.filled.str.contains(r"\d[,'’\pZ]\d")) for column in numbers)
    if given:
        yield Setting(key, given)
    elif example := next((values[0] for values in marked if values.len()), None):
        fitting = [mark for mark in ".," if all(mark in column.decimal_marks for column in numbers)]
        if len(fitting) == 1:
            yield Setting(key, fitting[0], f"it alone fits the numbers, such as {example!r}.")
        else:
            yield Setting(
                key, OPEN, f'numbers such as {example!r} can be read in two ways. Write "." or ",".'
            )
