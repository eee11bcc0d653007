"""One change shows in several of a model's outputs, or at one lead after another, and is one finding."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.history import History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.kinds.outputs import Outputs
from calibrant.monitor.slices import SLICE, Slice, slices_of

Found = TypeVar("Found", bound=Finding)

_OF_ONE_CHANGE = {IncidentKind.DRIFT, IncidentKind.RANKING}
_DAYS = {"hours": 1 / 24, "days": 1, "weeks": 7, "months": 31}


def join_findings(findings: Iterable[Found], history: History) -> tuple[Found, ...]:
    """Each group keeps the identity of its earliest finding, and is open while any of its `parts` is."""
    model, outputs = history.model, kind_of(history.model).outputs
    if not (outputs or model.predictions.lead_column):
        return tuple(findings)
    leads = _Leads(history)

    def belongs(found: Found, group: list[Found]) -> bool:
        closed = _last_to_close(group).closed or date.max
        if _began(found) > closed or (found.opened > closed and _is_older(found, group, leads)):
            return False
        if outputs and _is_in_another_output(found, group, outputs):
            return True
        return any(leads.carry_over(part, found) for part in group)

    groups: list[list[Found]] = []
    for found in sorted(findings, key=_precedence):
        if group := next((each for each in groups if belongs(found, each)), None):
            group.append(found)
        else:
            groups.append([found])
    return tuple(_as_one(group, leads) if outputs or len(group) > 1 else group[0] for group in groups)


def _began(found: Finding) -> date:
    return found.started or found.opened


def _precedence(found: Finding) -> tuple[date, bool, bool, float]:
    is_ranking = found.kind is IncidentKind.RANKING
    return found.opened, is_ranking, found.output is None, -round(getattr(found, "z", 0), 6)


def _is_in_another_output(found: Finding, group: list[Found], outputs: Outputs) -> bool:
    """It began with the group, or it is what the group's change was bound to bring about in the same rows."""
    first, began = group[0], _began(found)
    # A drift spoils the ranking too: cases that move to a class are ones that it scored low.
    is_alike = found.kind == first.kind or {found.kind, first.kind} == _OF_ONE_CHANGE
    # It can also bring a long record past the bar, and that is then dated from before it.
    is_tipped = (first.kind, found.kind) == (IncidentKind.DRIFT, IncidentKind.MISCALIBRATION)
    is_tipped &= (found.slice, found.cause) == (first.slice, first.cause)
    if not (is_alike or is_tipped):
        return False
    is_nested = found.slice == first.slice or found.slice.is_all_rows or first.slice.is_all_rows
    named = {name for each in group for name in each.outputs}
    follows = not (outputs.are_exclusive and named and found.output) or found.output in named
    # A change in any signal of the classes can show in any signal of the likeliest one.
    is_echo = outputs.are_exclusive and bool(named) and not found.output
    is_same_signal = found.slice == first.slice and (found.cause == first.cause or is_echo)
    return (is_alike and is_nested and began <= first.opened) or (is_same_signal and follows)


@dataclass(frozen=True)
class _Leads:
    """An issue's forecasts fall due one lead after another, so a fault in it shows at each in turn."""

    history: History

    @cached_property
    def wait(self) -> float:
        """The usual days from one issue to the next."""
        waits = np.diff(sorted(map(date.toordinal, self.history.issues)))
        return float(np.median(waits)) if waits.size else 1

    @cached_property
    def last_days(self) -> dict[Slice, date]:
        """Of each slice."""
        seen = self.history.in_outline.summary.bins.group_by(SLICE).agg(pl.max("day")).collect()
        return dict(zip(slices_of(seen), seen["day"], strict=True))

    @cached_property
    def longest(self) -> float:
        return max(self._split(each)[1] or 0 for each in self.last_days)

    def place_of(self, whole: Finding) -> Slice:
        """That of its foremost part, less the lead if it is at every lead that has been issued since it began."""
        foremost = whole.parts[0].slice
        rest, _ = self._split(foremost)
        leads = {
            each
            for each, last in self.last_days.items()
            if each.columns == foremost.columns and self._split(each)[0] == rest and last >= _began(whole)
        }
        current = (part for part in whole.parts if whole.closed or not part.closed)
        found = {each for part in current for each in (part.slice, *getattr(part, "also", ()))}
        if len(leads) < 2 or not leads <= found:
            return foremost
        kept = {column: dict(rest)[column] for column in foremost.columns if column in dict(rest)}
        return Slice(tuple(kept), tuple(kept.values()))

    def carry_over(self, earlier: Finding, found: Finding) -> bool:
        (earlier_rest, earlier_lead), (rest, lead) = self._split(earlier.slice), self._split(found.slice)
        if rest != earlier_rest or (lead is None and earlier_lead is None):
            return False
        delay = (self.longest if lead is None else lead) - (earlier_lead or 0)
        is_in_turn = (_began(found) - earlier.opened).days <= self.wait + max(delay, 0)
        match earlier.kind, found.kind:
            case IncidentKind.MISCALIBRATION, IncidentKind.MISCALIBRATION:  # a state, with no date of its own
                is_alike = getattr(found, "direction", 0) == getattr(earlier, "direction", 0)
                return is_in_turn or (is_alike and found.opened < (earlier.closed or date.max))
            case IncidentKind.DRIFT, IncidentKind.MISCALIBRATION:
                return is_in_turn and _began(found) >= _began(earlier)
        return is_in_turn and found.kind == earlier.kind

    def _split(self, part: Slice) -> tuple[set[tuple[str, str | None]], float | None]:
        """A slice's other columns and values, and its lead in days. With no unit, a lead counts issues."""
        model, pairs = self.history.model, set(zip(part.columns, part.values, strict=True))
        source = model.predictions
        for column, value in pairs:
            if model.is_by_lead(column) and (count := re.search(r"-?\d+", value or "")):
                unit = _DAYS[source.lead_unit] if source.lead_unit else self.wait if source.lead else 1
                return pairs - {(column, value)}, int(count[0]) * unit
        return pairs, None


def _is_older(found: Finding, group: list[Found], leads: _Leads) -> bool:
    """It began before the group's change did, and so has some other cause."""
    return (_began(group[0]) - _began(found)).days > leads.wait


def _last_to_close(group: list[Found]) -> Found:
    return max(group, key=lambda each: each.closed or date.max)


def _head(group: list[Found]) -> Found:
    """The earliest. But a drift is the cause of a fall in ranking, even where that showed first."""
    first = group[0]
    move = next((each for each in group if each.kind is IncidentKind.DRIFT), None)
    if move and first.kind is IncidentKind.RANKING:
        return replace(move, opened=first.opened, forerunner=first)
    return first


def _as_one(group: list[Found], leads: _Leads) -> Found:
    last, model = _last_to_close(group), leads.history.model
    offsets = {(part.offset.output, part.cause) for part in group if part.offset}

    def rank(part: Finding) -> tuple[bool, ...]:
        is_over = bool(part.closed and not last.closed)
        is_older = bool(model.predictions.lead_column) and _is_older(part, group, leads)
        is_of_a_move = bool(part.offset) or (part.output, part.cause) in offsets
        return is_over, not is_of_a_move, is_older, model.is_by_lead(part.slice.segment), not part.output

    parts = tuple(sorted(group, key=rank))
    whole = replace(_head(group), closed=last.closed, closed_because=last.closed_because, parts=parts)
    return replace(whole, now_in=leads.place_of(whole)) if model.predictions.lead_column else whole
