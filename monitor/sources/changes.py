"""What differs between two surveys of the sources, and which prediction days that can affect."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.matching import days_with_outcomes
from calibrant.monitor.sources.survey import FINGERPRINT_MODULUS, Survey, added_up, files_of


@dataclass(frozen=True)
class Changes:
    """Sets of prediction days."""

    revised: frozenset[date] = frozenset()
    """Outcomes that they had may differ, or be gone."""
    added_to: frozenset[date] = frozenset()
    """They may have new outcomes, and keep all that they had."""
    new_files: tuple[str, ...] = ()
    """Of outcomes. An outcome is *new* if it is in one of these, or dated after the earlier survey's as-of day."""
    moved: frozenset[date] = frozenset()
    """Whatever rows they lost, other days gained."""
    only_revised: frozenset[date] = frozenset()
    """Every case that they and the dated outcomes in their reach had is still there, if under another label or date."""


def changes(model: Model, timezone: str, before: Survey, then: date, now: Survey, as_of: date) -> Changes:
    """`then` is the as-of day of the run that made `before`."""
    days = set(now.predictions["day"].drop_nulls())
    old, new = _in_view(before, then), _in_view(now, as_of)
    gone, added = _only_in(old, new, "fingerprint"), _only_in(new, old, "fingerprint")
    new_files = sorted(set(files_of(added)) - set(files_of(before.outcomes)))
    is_new = pl.col("file").is_in(new_files) | (pl.col("day").fill_null(then) > then)
    revised = _in_reach(model, days, {*gone["day"], *added.filter(~is_new)["day"]})
    added = added.filter(is_new)
    added_to = _in_reach(model, days, set(added["day"])) - revised
    if added_to and (not model.outcomes.is_events_only or added["day"].has_nulls()):
        # A new outcome could belong to any earlier day, and only its id says which.
        since = added["day"].drop_nulls().sort().head(1).to_list()
        added_to &= days_with_outcomes(model, timezone, now, files_of(added), *since)

    moved, short = _moved_and_short(before.predictions, now.predictions)
    only_revised: set[date] = set()
    if model.outcomes.path and model.outcomes.time and model.outcomes.is_events_only:
        # A row whose label was blanked is an outcome no more.
        is_outcome = pl.col("label").is_not_null() | (model.outcomes.value is None)
        _, short_dates = _moved_and_short(before.outcomes.filter(is_outcome), now.outcomes.filter(is_outcome))
        only_revised = days - _in_reach(model, days, short_dates) - short
    return Changes(
        revised=frozenset(revised),
        added_to=frozenset(added_to),
        new_files=tuple(new_files),
        moved=frozenset(filter(None, moved)),
        only_revised=frozenset(only_revised),
    )


def reach(model: Model) -> timedelta:
    """How long after a prediction an outcome can still be its own."""
    return timedelta(model.horizon_days if model.outcomes.is_events_only else 365 * 500)


def _in_view(survey: Survey, as_of: date) -> pl.DataFrame:
    return survey.outcomes.filter(pl.col("day").fill_null(as_of) <= as_of)


def _only_in(entries: pl.DataFrame, others: pl.DataFrame, fingerprint: str) -> pl.DataFrame:
    """The files and dates whose rows are not the same in the others."""
    ours, theirs = (
        each.filter(pl.col("rows") > 0).group_by("file", "day").agg(pl.sum("rows"), added_up(fingerprint))
        for each in (entries, others)
    )
    return ours.join(theirs, on=ours.columns, how="anti", nulls_equal=True)


def _in_reach(model: Model, days: Collection[date], outcome_dates: Collection[date | None]) -> set[date]:
    if None in outcome_dates:
        return set(days)
    dates = [*sorted(filter(None, outcome_dates)), date.max]
    return {day for day in days if dates[bisect_left(dates, day)] - day <= reach(model)}


def _moved_and_short(before: pl.DataFrame, now: pl.DataFrame) -> tuple[set[date | None], set[date | None]]:
    """The dates that only exchanged cases with others, and those from which a case may have gone.

    `cases` is a sum of hashes that leave the date out. So where rows move, the changes in it add up to zero.
    """
    touched = set(_only_in(before, now, "cases")["day"])
    if not touched:
        return set(), set()
    old, new = (dict(each.group_by("day").agg(added_up("cases")).rows()) for each in (before, now))
    change = {day: (new.get(day, 0) - old.get(day, 0)) % FINGERPRINT_MODULUS for day in old.keys() | new}
    changed = {day for day in change if change[day]}
    # Where every day lists the same cases, one day that goes and another that comes would look like a move.
    uses = Counter(old.values())
    telling = {day: change[day] for day in changed if len(old) > 1 and uses[old.get(day)] <= 1}
    moved = _cancelling(telling)
    return moved, touched & changed - moved


def _cancelling(change: dict[date | None, int]) -> set[date | None]:
    """The dates whose changes add up to zero: in pairs, and then in runs of the others."""
    sizes = set(change.values())
    found = {day for day, size in change.items() if FINGERPRINT_MODULUS - size in sizes}
    others = sorted(change.keys() - found, key=lambda day: day or date.min)
    total, first_seen = 0, {0: 0}
    for place, day in enumerate(others, 1):
        total = (total + change[day]) % FINGERPRINT_MODULUS
        found.update(others[first_seen.setdefault(total, place) : place])
    return found
