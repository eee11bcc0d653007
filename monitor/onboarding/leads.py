"""Recognise forecasts of one target at several leads, from two of the issue date, the target's date and the lead."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import polars as pl

from calibrant.monitor.config_sources import TARGET_DATE
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import SampledColumn, combinations, is_unique
from calibrant.monitor.onboarding.draft import OPEN, Draft
from calibrant.monitor.onboarding.sample import Sample

TIME, ISSUED, LEAD, UNIT = (f"predictions.{key}" for key in ("time", "issued", "lead", "lead_unit"))
_UNITS = {"hours": "h", "days": "d", "weeks": "w", "months": "mo"}  # as polars writes them
_SPACINGS = {1: "days", 7: "weeks"} | dict.fromkeys(range(28, 32), "months")


def propose(draft: Draft, scored: Sample, known: Sample) -> tuple[Sample, list[SampledColumn]]:
    """The sample as the other guesses should see it, with the target's date alone, and the columns taken out."""
    issued, target, lead = (scored[draft[key]] if key in draft else None for key in (ISSUED, TIME, LEAD))
    dates = [c for c in scored.columns if len(c.date_formats) == 1 and c.filled.len() > c.text.len() / 2]
    leads = [lead] if lead else [c for c in scored.columns if _may_be_lead(c)]
    is_told = bool(issued or lead)
    if not is_told and any(c.is_named("id") and is_unique([c]) for c in scored.columns):
        return scored, []

    pairs = [(a, b) for a, b in permutations(dates, 2) if issued in (None, a) and target in (None, b)]
    if pairs := [(a, b) for a, b in pairs if _are_issue_and_target(a, b, scored, is_told)]:
        issued, target = pairs[0]
        lead = lead or next((c for c in leads if _grows_with(c, issued, target)), None)
        draft.choose(
            TIME, scored, [*dict.fromkeys(b for _, b in pairs)], "the date that each forecast is for"
        )
        draft.choose(ISSUED, scored, [*dict.fromkeys(a for a, _ in pairs)], "when each forecast was made")
    elif leads and (len(dates) == 1 or is_told) and (date := issued or target or next(iter(dates), None)):
        lead = leads[0]
        if not (is_told or _tells_rows_apart(lead, date, scored)):
            return scored, []
        if issued or (not target and date.is_named("issue") and not date.is_named("aim")):
            issued = date
            draft.guess(ISSUED, date.name, "it holds when each forecast was made.")
        elif target or date.is_named("aim") or _is_target(date, lead, scored):
            draft.guess(TIME, date.name, "it holds the date that each forecast is for.")
        else:
            why = "could be the date that each forecast is for, or that of its issue. Give it as --time or --issued."
            draft.ask(TIME, f"{date.name!r} {why}")
        _unit(draft, lead, [c for c in known.columns if len(c.date_formats) == 1 and c is not issued])
        if issued and draft[UNIT] != OPEN:
            draft.guess(TIME, TARGET_DATE, "it is worked out from the issue date and the lead.")
            scored = replace(scored, columns=(*scored.columns, _target(draft, issued, lead)))
        draft.ask(TIME, "it is worked out once the lead's unit is known. Give --lead-unit.")
    elif not is_told:
        return scored, []
    if lead:
        draft.guess(LEAD, lead.name, "it says how far ahead each forecast is, and each lead is a slice.")
    for column in () if picks.scores(scored.columns) else scored.columns:
        if column.words == ["value"]:  # as a forecast hub has it
            draft.guess("predictions.value", column.name, "it holds the prediction.")
    taken = [c for c in (issued, lead) if c]
    return scored.without(taken), taken


def name_targets(draft: Draft, columns: Sequence[SampledColumn], apart: Sequence[SampledColumn]) -> None:
    """Where the outcomes are beside the forecasts. `apart` is the target's date, and what gives the lead."""
    names = [*(column.name for column in _series(columns, apart)), apart[0].name]
    draft.guess("predictions.id", names, "together they name what is forecast.")


def _series(columns: Sequence[SampledColumn], apart: Sequence[SampledColumn]) -> list[SampledColumn]:
    """As many columns of names as it takes to tell apart the rows that are alike in the others."""
    names = (c for c in columns if not (c.date_formats or c.is_fractional or c.counts_rows or c in apart))
    key: list[SampledColumn] = []
    for column in sorted(names, key=lambda c: (not c.is_named("group", "id"), -c.distinct)):
        is_name = column.is_named("group", "id") or not column.is_number
        if is_name and combinations([*apart, *key, column]) > combinations([*apart, *key]):
            key.append(column)
    return key


def _scores(scored: Sample) -> list[SampledColumn]:
    return [scored.score] if scored.score else picks.scores(scored.columns)


def _may_be_lead(column: SampledColumn) -> bool:
    is_count = column.is_number and not column.is_fractional and column.distinct > 1
    return is_count and (column.is_named("ahead") or column.words == ["h"]) and not column.is_named("id")


def _are_issue_and_target(
    issued: SampledColumn, target: SampledColumn, scored: Sample, is_told: bool
) -> bool:
    """With one lead alone, the issue date serves as `time`. A loan has an issue date and later ones too."""
    days = picks.delays(issued, target)
    if days.sum() <= 0 or is_told:
        return days.sum() > 0
    is_amount = any(not score.is_share for score in _scores(scored))
    is_named = target.is_named("aim") or (
        issued.is_named("issue") and is_amount and not target.is_outcome_named
    )
    return is_named and days.n_unique() > 1


def _grows_with(lead: SampledColumn, issued: SampledColumn, target: SampledColumn) -> bool:
    both = pl.DataFrame({"lead": lead.numbers, "days": (target.days - issued.days).dt.total_days()})
    return bool(both.drop_nulls().select(pl.corr("lead", "days").fill_nan(0) > 0.8).item())


def _tells_rows_apart(lead: SampledColumn, date: SampledColumn, scored: Sample) -> bool:
    """Unlike a supplier's lead time, or the term of a loan."""
    key = [date, *_series([c for c in scored.columns if c is not lead], [date])]
    is_forecast = any(not score.is_share or score.is_named("forecast") for score in _scores(scored))
    return is_forecast and is_unique([*key, lead]) and not is_unique(key)


def _is_target(date: SampledColumn, lead: SampledColumn, scored: Sample) -> bool:
    """Its rows agree on the outcome, or the first one was forecast at the shortest lead alone."""
    key = [date, *_series(scored.columns, [date, lead])]
    outcomes = (c for c in scored.columns if c.is_number and c.is_named("truth", "amount") and c not in key)
    first = lead.numbers.filter(date.days == date.days.min())
    return any(combinations([*key, c]) == combinations(key) for c in outcomes) or (
        first.len() > 1 and first.max() == lead.numbers.min()
    )


def _unit(draft: Draft, lead: SampledColumn, dates: Sequence[SampledColumn]) -> None:
    for unit in _UNITS:
        if {unit, unit[:-1]} & set(lead.words):
            draft.guess(UNIT, unit, f"the name {lead.name!r} says so.")
    for date in (
        c for c in dates if not c.text.str.contains(r":(?:[1-9]|0[1-9])|[ T](?:[1-9]|0[1-9])\d?:").any()
    ):
        spacing = date.days.drop_nulls().unique().sort().diff().dt.total_days().quantile(0.5)
        if by_spacing := _SPACINGS.get(int(spacing or 0)):
            draft.guess(UNIT, by_spacing, f"that is how far apart the dates of {date.name!r} lie.")
    draft.ask(UNIT, f'write what {lead.name!r} counts: "hours", "days", "weeks" or "months".')


def _target(draft: Draft, issued: SampledColumn, lead: SampledColumn) -> SampledColumn:
    steps = pl.lit(lead.text).str.extract(r"(-?\d+)") + _UNITS[draft[UNIT]]
    start = issued.text.str.to_datetime(strict=False) if draft[UNIT] == "hours" else issued.days
    text = pl.lit(start).dt.offset_by(steps).dt.to_string("%F %T" if draft[UNIT] == "hours" else "%F")
    return SampledColumn(draft[TIME], pl.select(text).to_series())
