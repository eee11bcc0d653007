"""Recognise the columns of a model's classes, which add up to 1, and tie each to a label."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from os.path import commonprefix

import polars as pl

from calibrant.monitor.kinds.multiclass import is_not_adding_up
from calibrant.monitor.kinds.outputs import MOST_OUTPUTS
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import SampledColumn, mostly
from calibrant.monitor.onboarding.draft import VALUE, Draft, toml
from calibrant.monitor.onboarding.sample import Sample
from calibrant.monitor.sources.screening import UNUSABLE_SHARE

Group = list[SampledColumn]
Classes = dict[str, SampledColumn]
"""Each class, as the labels spell it, and its column."""

_OF_AN_EVENT = ("1", "true", "yes")
_EXAMPLE = "best with --prediction CLASS=COLUMN for each"


def find(draft: Draft, scored: Sample, known: Sample, named: Group) -> tuple[Sample, Group]:
    """The sample with one of the classes' columns alone, and all of those. `named` are the columns that the user gave.

    Two classes are one probability, unless the user says otherwise.
    """
    is_told = draft.get("kind") == "multiclass"
    labels = [c for c in known.columns if _may_be_labels(c)]
    groups = [named] if named and is_told else _adding_up(named or scored.columns, labels)
    if named:
        groups = [group for group in groups if group == named]
    elif not is_told:
        groups = [group for group in groups if _are_predictions(group, scored, labels)]
    if not groups:
        if is_told:
            draft.ask(VALUE, f"no columns add up to 1. Name those of the classes, {_EXAMPLE}.")
        return scored, []
    group = max(groups, key=len)
    if not is_told and (len(group) == 2 or "kind" in draft or "outcomes.positive" in draft):
        return _of_the_event(draft, scored, group) if len(groups) == 1 and len(group) == 2 else scored, []
    draft.guess("kind", "multiclass", f"{len(group)} columns of predictions add up to 1.")
    if len(groups) > 1:
        options = " or ".join(f"{each[0].name!r} to {each[-1].name!r}" for each in groups[:3])
        draft.ask(VALUE, f"{options} could hold the classes. Name those of one model, {_EXAMPLE}.")
    score = max(group, key=lambda c: c.mean)
    return scored.standing_for([c for each in groups for c in each], score), group


def _may_be_labels(column: SampledColumn) -> bool:
    is_few = 0 < column.distinct <= 2 * MOST_OUTPUTS
    return is_few and not (column.is_fractional or column.date_formats or column.counts_rows)


def _adding_up(columns: Sequence[SampledColumn], labels: Sequence[SampledColumn]) -> list[Group]:
    """Among those with a part of their names in common, or named as labels. One may be a stray, as `prob_max` is."""
    shares = [c for c in columns if c.is_number and mostly(c.numbers.drop_nulls().is_between(0, 1))]
    alike: dict[object, Group] = {}
    for column, part in product(shares, ((0, 1), (-1, None), (0, -1), (1, None))):
        alike.setdefault((part, *column.words[slice(*part)]), []).append(column)
    spelt = (set(_spelling(each.labels.drop_nulls().unique())) for each in labels)
    names = _spelling(pl.Series([c.name for c in shares], dtype=pl.String)).to_list()
    as_labels = ([c for c, name in zip(shares, names, strict=True) if name in each] for each in spelt)
    means = {c: c.numbers.clip(0, 1).sum() / c.numbers.count() for c in shares}
    found: list[Group] = []
    for group in dict.fromkeys(map(tuple, (*alike.values(), *as_labels, shares))):
        if len(group) <= MOST_OUTPUTS + 1:
            less_one = ([c for c in group if c is not stray] for stray in group)
            likely = (each for each in (list(group), *less_one) if 0.8 < sum(means[c] for c in each) < 1.2)
            fitting = next(filter(_adds_up, likely), None)
            if fitting and not any({*fitting} >= {*each} for each in found):
                found = [*(each for each in found if not {*each} < {*fitting}), fitting]
    return found


def _adds_up(group: Group) -> bool:
    """Columns of 0 and 1 alone are a category's dummies."""
    if not (2 <= len(group) <= MOST_OUTPUTS and any(c.is_fractional for c in group)):
        return False
    rows = pl.DataFrame({str(i): c.numbers.head(2_000) for i, c in enumerate(group)}).drop_nulls()
    return mostly(~rows.select(is_not_adding_up(rows.columns)).to_series())


def _are_predictions(group: Group, scored: Sample, labels: Sequence[SampledColumn]) -> bool:
    """Inputs may add up to 1 as well, as the shares of a customer's spending do."""
    shared = set.intersection(*(set(c.words) for c in group))
    is_named = replace(group[0], name=" ".join(shared)).is_named("prediction", "chance", "score")
    is_labelled = any(_covers(_by_name(group, each), each) for each in labels if not each.is_named("group"))
    return (is_named and is_labelled) or ((is_named or is_labelled) and not _has_rival(group, scored))


def _has_rival(group: Group, scored: Sample) -> bool:
    """Another column that is named as a score, and is neither the highest of these nor a label."""
    highest = pl.select(pl.max_horizontal(pl.lit(c.numbers) for c in group)).to_series()
    return any(
        c.is_fractional
        and c.is_named("prediction", "chance", "score")
        and not mostly((c.numbers - highest).abs() < 0.01)
        for c in scored.without(group).columns
    )


def _of_the_event(draft: Draft, scored: Sample, pair: Group) -> Sample:
    """The event is the one that was given, or is named as one, or else is the rarer."""
    given = draft.get("outcomes.positive")
    events = replace(pair[0], text=pl.Series(given or _OF_AN_EVENT))
    spelt = [column for name, column in _by_name(pair, events).items() if name in events.labels]
    if given and len(spelt) != 1:
        return scored
    score = spelt[0] if len(spelt) == 1 else min(pair, key=lambda c: c.mean)
    other = next(c for c in pair if c is not score)
    draft.guess(VALUE, score.name, f"it holds the prediction, and {other.name!r} is 1 minus it.")
    return scored.without([other])


def propose(
    draft: Draft, group: Group, beside: Sample, theirs: Sequence[SampledColumn]
) -> tuple[SampledColumn | None, pl.Series | None]:
    """The outcome and, where the classes are settled, whether each row is of the one that stands for them."""
    given = draft[VALUE] if isinstance(draft.get(VALUE), dict) else {}

    def classes(labels: SampledColumn) -> Classes:
        if given or not group:
            return dict(zip(given, group, strict=True))
        named, seen = _by_name(group, labels), set(labels.labels.drop_nulls())
        # The columns 0 to 49 have nearly all of the labels 1 to 50, and each has the wrong one.
        return named if seen <= named.keys() or seen >= named.keys() else _by_place(group, labels)

    labels = [c for c in theirs if _may_be_labels(c) and not c.is_named("prediction", "earlier", "decision")]
    candidates = picks.first_passing(
        [c for c in labels if _covers(classes(c), c)],
        lambda c: c.is_named("truth"),
        lambda c: _goes_with(classes(c), c),
    ) or [c for c in labels if c.is_named("truth")]
    outcome = draft.choose("outcomes.value", beside, candidates, "the class that came true")
    if outcome and group and (_covers(found := classes(outcome), outcome) or given):
        is_spelt = found == _by_name(group, outcome)
        why = "named as" if is_spelt else "in the order of"
        value = {name: column.name for name, column in found.items()}
        draft.guess(VALUE, value, f"they add up to 1, and are {why} the labels of {outcome.name!r}.")
        return outcome, _commonest(found, outcome)[0]
    example = toml({f"class {place}": column.name for place, column in enumerate(group, 1)})
    draft.ask(VALUE, f"the classes' columns fit no labels. Name each class as the outcomes do, in {example}.")
    return outcome, None


def _spelling(names: pl.Series) -> pl.Series:
    """A column's name may have _ or . where its label has a space or a dash."""
    return SampledColumn("", names).labels.str.replace_all(r"(\w)[\s_.-]+(\w)", "${1}_${2}")


def _by_name(group: Group, labels: SampledColumn) -> Classes:
    """Each name loses as much of what they all begin and end with as leaves the most of them labels."""
    names, known = [c.name for c in group], labels.labels.drop_nulls().unique().sort()
    label_of = dict(zip(_spelling(known), known, strict=True))
    before, after = (len(commonprefix([name[::step] for name in names])) for step in (1, -1))  # noqa: RUF071
    cuts = list(product(range(before + 1), range(after + 1)))
    stems = pl.Series([name[start : len(name) - end] for start, end in cuts for name in names])
    plain, spelt = (
        each.reshape((-1, len(names))).to_list()
        for each in (SampledColumn("", stems).labels, _spelling(stems))
    )
    best = max(range(len(cuts)), key=lambda at: len(label_of.keys() & spelt[at]))
    return {label_of.get(key, name): c for name, key, c in zip(plain[best], spelt[best], group, strict=True)}


def _by_place(group: Group, labels: SampledColumn) -> Classes:
    """As `predict_proba` gives them, in the order of the sorted labels. Each label's rows must bear that out."""
    if labels.labels.drop_nulls().n_unique() != len(group):
        return {}
    rows = pl.DataFrame(
        {"label": labels.labels} | {str(i): c.numbers for i, c in enumerate(group)}
    ).drop_nulls()
    order = pl.lit(labels.numbers if labels.is_number else labels.text)
    names = pl.select(
        pl.lit(labels.labels).sort_by(order).drop_nulls().unique(maintain_order=True)
    ).to_series()
    means = rows.group_by("label").mean()
    highest = means.select(
        pl.col("label").get(pl.col(str(i)).arg_max()).alias(str(i)) for i in range(len(group))
    )
    return dict(zip(names, group, strict=True)) if list(highest.row(0)) == names.to_list() else {}


def _covers(classes: Classes, labels: SampledColumn) -> bool:
    is_covered = labels.labels.drop_nulls().is_in(list(classes))
    return is_covered.any() and is_covered.sum() >= (1 - UNUSABLE_SHARE) * is_covered.len()


def _goes_with(classes: Classes, labels: SampledColumn) -> bool:
    """Beyond chance, and yet its labels do not only say which class had the highest probability."""
    of_label = pl.coalesce(
        pl.when(labels.labels == name).then(pl.lit(c.numbers)) for name, c in classes.items()
    )
    highest = pl.max_horizontal(pl.lit(c.numbers) for c in classes.values())
    is_event, score = _commonest(classes, labels)
    label, z, _ = picks.higher_label(is_event.cast(pl.String), score)
    return label == "true" and z > picks.CLEAR and not pl.select((of_label == highest).all()).item()


def _commonest(classes: Classes, labels: SampledColumn) -> tuple[pl.Series, SampledColumn]:
    """Whether each row is of the class that is predicted most, and that class's column."""
    name = max(classes, key=lambda name: classes[name].mean)
    return labels.labels == name, classes[name]
