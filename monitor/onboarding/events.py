"""Propose which rows of a probability model are events. A wrong guess here flips or biases every figure."""

from collections.abc import Sequence

import polars as pl

from calibrant.monitor.onboarding.columns import SampledColumn, mostly
from calibrant.monitor.onboarding.draft import OPEN, Draft
from calibrant.monitor.onboarding.picks import CLEAR, goes_with, higher_label, is_cutoff
from calibrant.monitor.sources.labels import USUAL_NEGATIVE, USUAL_POSITIVE
from calibrant.monitor.sources.screening import UNUSABLE_SHARE
from calibrant.monitor.text import as_label

MISSING, POSITIVE = "outcomes.missing", "outcomes.positive"


def propose(
    draft: Draft,
    score: SampledColumn,
    outcome: SampledColumn | None,
    listed: SampledColumn | None,
    theirs: Sequence[SampledColumn],
) -> pl.Series | None:
    """Whether each sampled row is an event, where that is settled. With no label, they may be those `listed`."""
    return _by_label(draft, outcome, score) if outcome else _by_listing(draft, listed, score, theirs)


def doubt_score(
    draft: Draft, score: SampledColumn, outcome: SampledColumn | None, columns: Sequence[SampledColumn]
) -> None:
    """Reopen the choice of a score that seems not to be the probability of the event.

    Percent is never right. The other doubt is only a suspicion, which naming the column settles.
    """
    if _is_percent(score):
        draft.doubt(
            "predictions.value",
            f"{score.name!r} looks like percent, and a probability runs from 0 to 1. Convert it in the "
            "export, then name the column. If it is a scorecard's points, give --points.",
        )
    elif "predictions.value" in draft.reasons and _is_of_predicted_label(score, outcome, columns):
        draft.doubt(
            "predictions.value",
            f"{score.name!r} is never under 0.5, so it seems to be the chance of whichever label was predicted. "
            "Export the chance of the event (1 minus the score, where no event was predicted) and name that "
            "column. If this one is that chance already, name it.",
        )


def _is_percent(score: SampledColumn) -> bool:
    # A rare event's scores in percent are mostly under 1, and a run would only set the few others aside.
    above = score.numbers.filter(score.numbers > 1)
    are_many = above.len() > UNUSABLE_SHARE * score.filled.len()
    are_varied = above.n_unique() > max(10, score.distinct / 500)
    return are_many or are_varied or score.is_named("percent") or score.text.str.contains("%").any()


def _is_of_predicted_label(
    score: SampledColumn, outcome: SampledColumn | None, columns: Sequence[SampledColumn]
) -> bool:
    if (score.numbers < 0.5).any():
        return False
    if predicted := [c for c in columns if c.is_named("prediction") and c.is_label and c.distinct == 2]:
        return not any(is_cutoff(column, score) for column in predicted)
    stops_at_a_half = (score.numbers < 0.55).any()
    return stops_at_a_half and not (outcome and goes_with(outcome, score))


def _by_listing(
    draft: Draft, listed: SampledColumn | None, score: SampledColumn, theirs: Sequence[SampledColumn]
) -> pl.Series | None:
    is_listed = listed.text.is_not_null() if listed else None
    if is_listed is not None:
        # Not, say, the approved loans, with a label that went unrecognised.
        share, predicted = is_listed.sum() / is_listed.len(), min(score.mean, 1)
        label, z, _ = higher_label(is_listed.cast(pl.String), score)
        least_z = 2 if any(column.is_label and column.distinct == 2 for column in theirs) else -2
        # A feed that outlasts the model's horizon has more events than were predicted.
        is_event_named = any(column.date_formats and column.is_named("event") for column in theirs)
        most = min(1 if is_event_named else 3 * predicted, (1 + predicted) / 2)
        if (z if label == "true" else -z) > least_z and 0 < share < most:
            why = (
                f"the outcomes have no label and cover {share:.1%} of the predictions, so each is read as an "
                "event, and every other prediction as a non-event. If that is wrong, set `value` instead."
            )
            draft.guess(MISSING, "negative", why)
    if draft.get(MISSING) == "negative":
        return is_listed
    why = 'name the column that holds the outcome. If only events are listed, write missing = "negative" instead.'
    draft.ask("outcomes.value", why)
    return None


def _by_label(draft: Draft, outcome: SampledColumn, score: SampledColumn) -> pl.Series:
    _positive(draft, outcome, score)
    positive = USUAL_POSITIVE if draft.get(POSITIVE, OPEN) == OPEN else draft[POSITIVE]
    events = outcome.labels.is_in(list(map(as_label, positive)))
    known = events.is_not_null()
    if events.has_nulls() and events.any() and events.all():
        draft.guess(
            MISSING, "negative", "only events are listed, so a prediction with none is read as a non-event."
        )
    elif not mostly(known) and events.sum() > 2 * float(score.numbers.filter(known).sum()) + 12:
        why = (
            "the rows that have an outcome hold far more events than their scores predict, as when only suspects "
            'are labelled. Write "negative" if the other rows are non-events, or "unknown" to leave them out.'
        )
        draft.ask(MISSING, why)
    return events.fill_null(False) if draft.get(MISSING) == "negative" else events


def _positive(draft: Draft, outcome: SampledColumn, score: SampledColumn) -> None:
    labels, (label, z, _) = outcome.labels.drop_nulls(), higher_label(outcome.labels, score)
    values = sorted(labels.unique())
    listed = ", ".join(map(repr, values[:12]))
    is_usual = labels.is_in([*USUAL_POSITIVE, *USUAL_NEGATIVE])
    # Among usual labels a rare other one is a stray, unless it is the only one that could be the event.
    has_strays = mostly(is_usual) and labels.is_in(USUAL_POSITIVE).any() and values != ["1", "2"]
    if is_usual.all() or has_strays:
        if label in USUAL_NEGATIVE and z > CLEAR:
            draft.ask(
                POSITIVE,
                f"rows labelled {label!r} score higher. Write the label whose chance the score gives.",
            )
    elif len(values) == 2 and z > CLEAR and POSITIVE not in draft:
        draft.guess(POSITIVE, [label], f"of {listed}, {label!r} has the higher scores, so it is the event.")
        draft["outcomes.negative"] = [value for value in values if value != label]
    elif len(values) == 1 and outcome.text.has_nulls():
        draft.guess(POSITIVE, values, "it is the only label, so it is the event.")
    else:
        draft.ask(
            POSITIVE,
            f"write the label of an event, of {listed}. If several mean no event, list them in `negative`.",
        )
