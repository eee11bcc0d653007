"""Recognise a forecast of several quantiles: as a column for each, or in long form, as a row for each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from calibrant.monitor.kinds.outputs import MOST_OUTPUTS
from calibrant.monitor.kinds.quantiles import central
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import SampledColumn, mostly
from calibrant.monitor.onboarding.draft import VALUE, Draft, toml
from calibrant.monitor.onboarding.sample import Sample

OUTPUT, OUTPUTS = "predictions.output", "predictions.outputs"
HUB_LEVELS = (0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)
ORDERED = 0.6  # of the rows. Quantiles that were fitted one by one cross often.


def in_columns(draft: Draft, scored: Sample, known: Sample, named: Sequence[SampledColumn]) -> Sample:
    """The sample with the quantile nearest the median alone. `named` are the columns that the user gave."""
    sets: dict[str, dict[float, SampledColumn]] = {}
    for column in named or scored.columns:
        if column.is_number and column.level:
            sets.setdefault("" if named else column.stem, {})[column.level] = column
    found = [dict(sorted(each.items())) for each in sets.values() if len(each) >= max(len(named), 2)]
    if not named:
        found = [each for each in found if _are_quantiles(draft, each, scored, known)]
    if not found:
        return scored
    tables = [{f"{level:g}": each[level].name for level in _thinned(list(each))} for each in found]
    draft.guess("kind", "numeric", "the predictions are amounts.")
    if len(found) > 1:
        options = " or ".join(map(toml, tables[:3]))
        draft.ask(VALUE, f"there are several sets of quantiles, and each is a model. Write {options}.")
    columns = [c for each in found for c in each.values()]
    if not named and len(found) == 1 and (point := _point_forecast(found[0], scored)):
        why = f"it is the point forecast. For its intervals, add a model with value = {toml(tables[0])}."
        draft.guess(VALUE, point.name, why)
        return scored.standing_for(columns, point)
    draft.guess(VALUE, tables[0], "they are named as the quantiles of one forecast.")
    return scored.standing_for(columns, scored[tables[0][central(list(tables[0]))]])


def _point_forecast(bounds: dict[float, SampledColumn], scored: Sample) -> SampledColumn | None:
    """The column that these are named after. It may be a mean, so it cannot stand in for a median that they lack."""
    stem = bounds[min(bounds)].stem.strip(" ._-")
    return (
        None if 0.5 in bounds else next((c for c in scored.columns if c.is_number and c.name == stem), None)
    )


def _are_quantiles(draft: Draft, columns: dict[float, SampledColumn], scored: Sample, known: Sample) -> bool:
    """Unlike the answers q10 to q20, the chances of an event by day 30 and 90, or an input's own percentiles."""
    pairs = [(low.numbers <= high.numbers).drop_nulls() for low, high in pairwise(columns.values())]
    if max(columns) < 0.5 or any(each.sum() < ORDERED * each.len() for each in pairs):
        return False
    first, others = columns[min(columns)], [c for c in scored.columns if c.is_number and not c.level]
    if not _may_be_amounts(draft, columns.values(), known):
        return False
    subject = replace(first, name=first.stem)
    is_input = bool(subject.words) and not subject.is_named("prediction")
    has_rival = any(c.is_named("prediction", "chance", "score") for c in others)
    return not (subject.is_named("earlier") or (is_input and has_rival))


def _may_be_amounts(draft: Draft, columns: Iterable[SampledColumn], known: Sample) -> bool:
    has_amounts = any(c.is_fractional and c.is_named("truth", "amount") for c in known.columns)
    return has_amounts or "kind" in draft or not all(c.is_share for c in columns)


def in_long_form(draft: Draft, scored: Sample, known: Sample) -> Sample:
    """The sample with the rows of the level nearest the median alone."""
    for levels in filter(_may_be_levels, scored.columns):
        level = levels.numbers.round(6)
        listed = _thinned(sorted(each for each in level.drop_nulls().unique() if 0 < each < 1))
        rows = scored.rows(level.is_in(listed))
        values = _values(draft, rows, rows[levels.name])
        if len(listed) < 2 or not values or not _may_be_amounts(draft, values, known):
            continue
        kept = scored.without([levels]).rows(level == float(central(list(map(str, listed)))))
        draft.guess("kind", "numeric", "the predictions are amounts.")
        score = draft.choose(VALUE, kept, [kept[c.name] for c in values], "the prediction")
        draft.guess(OUTPUT, levels.name, "each forecast has a row for each of its quantiles.")
        draft.guess(OUTPUTS, listed, f"these are levels of {levels.name!r}. Rows of any other are left out.")
        return replace(kept, score=score)
    return scored


def _values(draft: Draft, rows: Sample, levels: SampledColumn) -> list[SampledColumn]:
    """The columns that hold the forecast. Among rows that are alike in all others, they rise with the level."""
    others = [c for c in rows.columns if c is not levels and not c.counts_rows]
    numbers = [c for c in others if c.is_number and c.name != draft.get("outcomes.value")]
    values = picks.first_passing(
        numbers,
        lambda c: c.words == ["value"],
        lambda c: c.is_named("prediction") and not c.is_named("earlier"),
        lambda c: c.is_fractional and not c.is_outcome_named,
    )
    values += [c for c in numbers if c.name == draft.get(VALUE)]
    naming = {str(i): c.text for i, c in enumerate(others) if c not in values}
    if not (values and naming):
        return []
    table = (
        pl.DataFrame({**naming, "level": levels.numbers, "value": values[-1].numbers}).unique().sort("level")
    )
    step, rise = table.select(pl.col("level", "value").diff().over(list(naming))).drop_nulls()
    return (
        values if mostly(step > 0) and (rise >= 0).sum() >= ORDERED * len(rise) and (rise > 0).any() else []
    )


def _may_be_levels(column: SampledColumn) -> bool:
    """A hub's column also holds the ids of its other kinds of output."""
    is_named = column.is_named("quantile", "level") or column.words == ["output", "type", "id"]
    return is_named and column.numbers.is_between(0, 1, "none").any()


def _thinned(levels: list[float]) -> list[float]:
    usual = [level for level in levels if level in HUB_LEVELS]
    return (
        levels if len(levels) <= MOST_OUTPUTS else usual if len(usual) > 1 else levels[:: len(levels) // 25]
    )
