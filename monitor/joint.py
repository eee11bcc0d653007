"""One change shows in several of a model's outputs, and is one finding."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TypeVar

from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.kinds import Declared, kind_of
from calibrant.monitor.kinds.outputs import Outputs

Found = TypeVar("Found", bound=Finding)

_OF_A_MOVE = {IncidentKind.DRIFT, IncidentKind.RANKING}


def joined(findings: Iterable[Found], model: Declared) -> tuple[Found, ...]:
    """Each group keeps the identity of its earliest finding, and is open while any of its `parts` is."""
    outputs = kind_of(model).outputs
    assert outputs
    groups: list[list[Found]] = []
    for found in sorted(findings, key=_precedence):
        if group := next((each for each in groups if _belongs(found, each, outputs)), None):
            group.append(found)
        else:
            groups.append([found])
    return tuple(map(_as_one, groups))


def _precedence(found: Finding) -> tuple[date, bool, bool, float]:
    is_ranking = found.kind is IncidentKind.RANKING
    return found.opened, is_ranking, found.output is None, -round(getattr(found, "z", 0), 6)


def _belongs(found: Finding, group: list[Found], outputs: Outputs) -> bool:
    """It began with the group, or it is what the group's change was bound to bring about in the same rows."""
    first, began = group[0], found.started or found.opened
    # Cases that move to a class are ones that it scored low, so a move spoils the ranking too.
    is_alike = found.kind == first.kind or (outputs.are_exclusive and {found.kind, first.kind} == _OF_A_MOVE)
    if not is_alike or began > (_last_to_close(group).closed or date.max):
        return False
    is_nested = found.slice == first.slice or found.slice.is_all_rows or first.slice.is_all_rows
    named = {name for each in group for name in each.outputs}
    follows = not (outputs.are_exclusive and named and found.output) or found.output in named
    is_same_signal = (found.slice, found.cause) == (first.slice, first.cause)
    return (is_nested and began <= first.opened) or (is_same_signal and follows)


def _last_to_close(group: list[Found]) -> Found:
    return max(group, key=lambda each: each.closed or date.max)


def _as_one(group: list[Found]) -> Found:
    last = _last_to_close(group)
    parts = sorted(
        group, key=lambda each: (bool(each.closed and not last.closed), not each.offset, not each.output)
    )
    return replace(group[0], closed=last.closed, closed_because=last.closed_because, parts=tuple(parts))
