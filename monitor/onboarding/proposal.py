"""Propose a model's settings from its data. What cannot be known, and would change the figures, is left open."""

from collections.abc import Sequence

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import KindName
from calibrant.monitor.onboarding import (
    classes,
    events,
    features,
    horizon,
    leads,
    outputs,
    pairing,
    picks,
    points,
    quantiles,
    segments,
    version,
    zeros,
)
from calibrant.monitor.onboarding.columns import SampledColumn
from calibrant.monitor.onboarding.draft import VALUE, Draft, toml
from calibrant.monitor.onboarding.sample import Sample, take_sample
from calibrant.monitor.sources.screening import UNUSABLE_SHARE
from calibrant.sql import identifier


def propose(draft: Draft, predictions: Source, outcomes: Source | None) -> None:
    """Fill in what the `draft` was not given."""
    scored = take_sample(predictions, least_columns=2)
    known = take_sample(outcomes) if outcomes else scored
    scored, of_classes = outputs.propose(draft, scored, known)
    scored, ahead = leads.propose(draft, scored, known if outcomes else scored)
    known = known if outcomes else scored
    time, score = _time_and_score(draft, scored, known)
    versions = version.propose(draft, [c for c in scored.columns if c not in (time, score)])
    if outcomes:
        beside, key = pairing.join(draft, scored, known, score)
    else:
        beside, key = scored, []
    theirs = [c for c in beside.columns if c not in (time, score, versions, *(pair.theirs for pair in key))]
    is_event, is_long = None, quantiles.OUTPUT in draft
    if draft.get("kind") == "multiclass":
        outcome, is_event = classes.propose(draft, of_classes, beside, theirs)
    else:
        outcome = _kind_and_outcome(draft, beside, theirs, score, bool(outcomes))
    if (ahead or is_long) and time and not outcomes:
        leads.name_targets(draft, [c for c in theirs if c is not outcome], [time, *ahead])
    elif not outcomes:
        pairing.name_cases(draft, scored, versions)
    if draft["kind"] == "numeric" and score and not scored.score:
        _quantile(draft, score, scored)

    # A forecast's own day, where it is part of the id, is also the day on which its outcome is known.
    targets = [pair.theirs for pair in key if pair.ours is not time]
    dates = picks.outcome_times([*theirs, *targets], time, bool(outcomes)) if time else []
    later = beside[draft["outcomes.time"]] if "outcomes.time" in draft else next(iter(dates), None)
    rest = [c for c in scored.columns if c not in (time, score, outcome, later, versions)]
    ours, others = (
        [c for c in (time, score, *ahead) if c and c.name in scored.table.types],
        [known[c.name] for c in (later, outcome) if c],
    )
    if score and draft["kind"] == "probability":
        score = points.as_chances(draft, score)
        events.doubt_score(draft, score, outcome, scored.columns)
        is_event = events.propose(draft, score, outcome, key[0].theirs if key else later, theirs)
    if later and (draft.get(events.MISSING) == "negative" or _are_dated(outcome, later)):
        draft.choose("outcomes.time", beside, dates, "when each outcome became known")
    if (not time or (outcomes and not key)) and any(c.date_formats for c in known.columns):
        draft.ask(
            horizon.KEY,
            "the delays cannot be measured until the time and the join are settled. Write the days that an "
            "outcome takes to be known.",
        )
    results = outcome.text if outcome and is_event is None else is_event
    if draft["kind"] == "numeric" and time and score and outcome and (key or not outcomes):
        results = zeros.propose(draft, time, score, outcome, "quantile" in draft or bool(scored.score))
    horizon.propose(draft, time, later, score, results, [pair.ours for pair in key])

    leaks = segments.propose(draft, rest, score, is_event)
    features.propose(draft, rest, leaks, time)
    _notation(draft, "predictions", ours if outcomes else ours + others)
    _notation(draft, "outcomes", others if outcomes else [])


def _time_and_score(
    draft: Draft, scored: Sample, known: Sample
) -> tuple[SampledColumn | None, SampledColumn | None]:
    is_alike = known is not scored and known.table.own_columns == scored.table.own_columns
    if is_alike and "outcomes.value" not in draft:
        raise UsageError(
            "The predictions and the outcomes have the same columns. If both files hold predictions, name "
            "their folder, or a glob in quotes. Otherwise name the columns with --prediction and --outcome."
        )
    for name in (*draft.get("segments", ()), *draft.get("predictions.id", ())):
        scored.table.find(name)  # refuses one that is misspelt
    taken = [known[draft[key]] for key in ("outcomes.value", "outcomes.time") if key in draft]
    free = [column for column in scored.columns if column not in taken]
    time = draft.choose("predictions.time", scored, picks.times(free), "when each prediction was made")
    return time, scored.score or draft.choose(VALUE, scored, picks.scores(free), "the prediction")


def _kind_and_outcome(
    draft: Draft, beside: Sample, theirs: list[SampledColumn], score: SampledColumn | None, is_own_table: bool
) -> SampledColumn | None:
    """They go together: a score of 35 against 0 and 1 is a probability in percent."""
    labels, amounts = [], []
    if "outcomes.value" in draft:
        if (given := beside[draft["outcomes.value"]]) not in theirs:
            raise UsageError(f"{given.name!r} already has another role. Name another column with --outcome.")
        labels, amounts = [given] if given.is_label or draft.get("kind") == "probability" else [], [given]
    elif score:
        labels, amounts = picks.labels(theirs, score), picks.amounts(theirs, score, is_own_table)
    if kind := _kind(score, labels, amounts):
        what = "chances of an event" if kind == "probability" else "amounts"
        draft.guess("kind", kind, f"the predictions are {what}.")
    draft.ask(
        "kind",
        'write "probability" for chances of an event, or "numeric" for amounts: best with --kind, as other '
        "guesses rest on it.",
    )
    if draft["kind"] != "probability":
        return draft.choose("outcomes.value", beside, amounts, "the outcome")
    return draft.choose("outcomes.value", beside, labels, "the outcome") if labels or not score else None


def _kind(
    score: SampledColumn | None, labels: list[SampledColumn], amounts: list[SampledColumn]
) -> KindName | None:
    """From the candidates for the outcome under each kind. None where both are plausible, or neither."""
    if labels and amounts in ([], labels):
        return "probability"
    if score and points.are_points(score) and score.is_named("score") and not amounts:
        return "probability"
    if not (score and (score.is_share or score.is_named("chance"))):
        return "numeric" if amounts or (score and score.is_named("prediction")) else None
    if not amounts:
        return "probability"
    if labels:
        return None if any(c.is_share and c.is_named("truth") for c in amounts) else "probability"
    # 0, 1 and 2 against scores under 1 may be counts, or labels with a code for "not sure".
    return "numeric" if amounts[0].is_fractional else None


def _quantile(draft: Draft, score: SampledColumn, scored: Sample) -> None:
    if score.level:
        draft.guess("quantile", score.level, "the prediction is named like a percentile.")
    for levels in picks.quantile_levels(scored.columns):
        if levels.distinct == 1:
            draft.guess("quantile", levels.numbers.max(), f"{levels.name!r} says so.")
            continue
        median = toml(f"{identifier(levels.name)}::DOUBLE = 0.5")
        why = f"each forecast has a row for each level of {levels.name!r}. Keep one level, as with {median}."
        draft.ask("predictions.where", why)
        draft.ask("quantile", "write the level that `predictions.where` keeps, such as 0.5.")


def _are_dated(outcome: SampledColumn | None, later: SampledColumn) -> bool:
    """Where only the events among the labels are dated, a run would refuse the others for having no date."""
    undated = later.text.filter(outcome.text.is_not_null()).is_null() if outcome else pl.Series([False])
    return undated.sum() <= UNUSABLE_SHARE * undated.len()


def _notation(draft: Draft, side: str, used: Sequence[SampledColumn]) -> None:
    """A source has one way to write dates and one for numbers, so each of its columns in use is evidence."""
    dates, numbers = [c for c in used if any(c.date_formats)], [c for c in used if c.is_number]
    marked = [value for c in numbers for value in c.filled.filter(c.filled.str.contains(r"\d[,'’\pZ]\d"))[:1]]
    for key, what, examples, fits in (
        ("date_format", "dates", [c.filled[0] for c in dates], [c.date_formats for c in dates]),
        ("decimal_separator", "numbers", marked, [c.decimal_marks for c in numbers]),
    ):
        if not examples:
            continue
        fitting = [each for each in fits[0] if all(each in others for others in fits)]
        options, which = (
            " or ".join(f'"{each}"' for each in fitting or fits[0]),
            f"{what} such as {examples[0]!r}",
        )
        if len(fitting) == 1:
            draft.guess(f"{side}.{key}", fitting[0], f"it alone fits {which}.")
        draft.ask(f"{side}.{key}", f"{which} can be read in several ways. Write {options}.")
