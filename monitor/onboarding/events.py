"""Propose which rows of a probability model are events. A wrong guess here flips or biases every figure."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import Column, mostly
from calibrant.monitor.onboarding.draft import OPEN, Choices, Setting
from calibrant.monitor.onboarding.pairing import Join, Pick
from calibrant.monitor.sources.labels import USUAL_NEGATIVE, USUAL_POSITIVE

MISSING = "outcomes.missing"


@dataclass(frozen=True)
class Events:
    """`sampled` says of each sampled row whether it is an event, where the settings settle that."""

    settings: tuple[Setting, ...]
    sampled: pl.Series | None = None

    @property
    def are_all_that_is_listed(self) -> bool:
        return any((setting.key, setting.value) == (MISSING, "negative") for setting in self.settings)


def events_of(join: Join, outcome: Pick, score: Column | None, given: Choices) -> Events:
    if outcome.column is None:
        return _unlabelled(join, outcome, score, given)
    positive = [*_positive(outcome.column, score, given)]
    named = [
        label.strip().lower() for each in positive if isinstance(each.value, list) for label in each.value
    ]
    sampled = outcome.column.labels.is_in(named or USUAL_POSITIVE)
    events = Events((outcome.setting, *positive, *_missing(sampled, score, given)), sampled)
    return Events(events.settings, sampled.fill_null(False)) if events.are_all_that_is_listed else events


def _unlabelled(join: Join, outcome: Pick, score: Column | None, given: Choices) -> Events:
    listed = join.is_matched
    if listed is None and join.time.column:
        listed = join.time.column.text.is_not_null()
    if given.missing == "negative":
        return Events((Setting(MISSING, "negative"),), listed)
    if listed is not None and score and not given.missing and _look_like_events(listed, score, join):
        why = (
            f"the outcomes have no label and cover {listed.sum() / listed.len():.1%} of the predictions, so each "
            "is read as an event, and every other prediction as a non-event. If that is wrong, set `value` instead."
        )
        return Events((Setting(MISSING, "negative", why),), listed)
    why = f'{outcome.setting.why} If only events are listed, write missing = "negative" instead.'
    return Events((Setting("outcomes.value", OPEN, why),))


def _look_like_events(listed: pl.Series, score: Column, join: Join) -> bool:
    """Not, say, the approved loans, with a label that went unrecognised."""
    share, predicted = listed.sum() / listed.len(), score.numbers.clip(0, 1).to_frame().mean().item()
    label, z, _ = picks.higher_label(Column("", listed.cast(pl.String)), score)
    may_hold_label = any(column.is_label and column.distinct == 2 for column in join.columns)
    score_higher = (z if label == "true" else -z) > (2 if may_hold_label else -2)
    return score_higher and 0 < share < min(3 * predicted, (1 + predicted) / 2)


def _missing(events: pl.Series, score: Column | None, given: Choices) -> Iterator[Setting]:
    known = events.is_not_null()
    if given.missing:
        yield Setting(MISSING, given.missing)
    elif events.has_nulls() and events.any() and events.all():
        yield Setting(
            MISSING, "negative", "only events are listed, so a prediction with none is read as a non-event."
        )
    elif score and not mostly(known) and events.sum() > 2 * float(score.numbers.filter(known).sum()) + 12:
        why = (
            "the rows that have an outcome hold far more events than their scores predict, as when only suspects "
            'are labelled. Write "negative" if the other rows are non-events, or "unknown" to leave them out.'
        )
        yield Setting(MISSING, OPEN, why)


def _positive(column: Column, score: Column | None, given: Choices) -> Iterator[Setting]:
    key, labels = "outcomes.positive", column.labels.drop_nulls()
    label, z, _ = picks.higher_label(column, score) if score else ("", 0.0, 0.0)
    values = sorted(labels.unique())
    listed = ", ".join(map(repr, values[:12]))
    if given.positive:
        yield Setting(key, list(given.positive))
    elif not values or (mostly(labels.is_in([*USUAL_POSITIVE, *USUAL_NEGATIVE])) and values != ["1", "2"]):
        if label in USUAL_NEGATIVE and z > picks.CLEAR:
            yield Setting(
                key,
                OPEN,
                f"rows labelled {label!r} score higher. Write the label whose chance the score gives.",
            )
    elif len(values) == 2 and z > picks.CLEAR:
        yield Setting(key, [label], f"of {listed}, {label!r} has the higher scores, so it is the event.")
    elif len(values) == 1 and column.text.has_nulls():
        yield Setting(key, values, "it is the only label, so it is the event.")
    else:
        yield Setting(
            key,
            OPEN,
            f"write the label of an event, of {listed}. If several mean no event, list them in `negative`.",
        )
