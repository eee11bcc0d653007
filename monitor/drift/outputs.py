"""The alarm of a model with several outputs: each is checked on its share of the budget, and the results are joined."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from calibrant.monitor.drift.excusing import those_at_zero
from calibrant.monitor.drift.findings import Alarm, Miscalibration
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.findings import Extent, IncidentKind, Offset
from calibrant.monitor.history import History
from calibrant.monitor.joint import join_findings
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import SLICE
from calibrant.monitor.summary import roll_up

_OF_THE_WHOLE = IncidentKind.DRIFT, IncidentKind.MISCALIBRATION
_EXCESS = pl.col("observed") - pl.col("expected")
_WORST_FIRST = pl.Enum(["drifting", "miscalibrated", "steady", "learning", "too little data"])


def with_outputs(history: History, whole: DriftCheck, checks: Mapping[str, DriftCheck]) -> DriftCheck:
    outputs = kind_of(history.model).outputs
    assert outputs
    if not outputs.are_exclusive:
        checks = those_at_zero(checks, history)
    every = [whole, *checks.values()]
    found = [each for each in whole.findings if each.kind in _OF_THE_WHOLE]
    found += [replace(each, output=name) for name, check in checks.items() for each in check.findings]
    if outputs.are_exclusive:
        found = [_backdated(replace(each, offset=_offset(each, history, checks)), checks) for each in found]
    slices = pl.concat(check.slices.with_row_index() for check in every)
    worst = slices.sort(pl.col("status").cast(_WORST_FIRST), "index", maintain_order=True)
    return replace(
        whole,
        findings=join_findings(found, history),
        outcomes_extent=_first_judged([check.outcomes_extent for check in every]),
        ranking_extent=_first_judged([check.ranking_extent for check in checks.values()]),
        slices=worst.unique(SLICE, keep="first", maintain_order=True).drop("index"),
        outputs=checks,
    )


def _first_judged(extents: list[Extent]) -> Extent:
    return next((extent for extent in extents if extent.through), extents[0])


def _offset(found: Alarm, history: History, checks: Mapping[str, DriftCheck]) -> Offset | None:
    """The class that took up half the change or more. A large one can, and still be within its own tolerance."""
    if found.output is None or found.kind not in _OF_THE_WHOLE or found.high:
        return None
    if not (offset := _took_up(found, found.last, history, checks)):
        return None
    # A change of its own, which began later, must not pass for its part in this one.
    if later := [day for day in _starts(checks[offset.output], found) if found.opened < day <= found.last]:
        before = _took_up(found, later[0] - timedelta(1), history, checks)
        return offset if before and before.output == offset.output else None
    return offset


def _starts(check: DriftCheck, found: Alarm) -> list[date]:
    """Of another class's changes that were not over before this one, in order."""
    own = (each for each in check.findings if each.kind in _OF_THE_WHOLE)
    return sorted(each.started for each in own if each.started and (each.closed or date.max) >= found.first)


def _backdated(found: Alarm, checks: Mapping[str, DriftCheck]) -> Alarm:
    """A class that bears part of another's change is found later and dated less well, so it takes that one's start."""
    if not (offset := found.offset) or found.kind is not IncidentKind.DRIFT:
        return found
    earlier = (day for day in _starts(checks[offset.output], found) if day < found.first)
    shared = (day for day in earlier if _bore_its_part(found, offset, day, checks))
    return replace(found, started=next(shared, found.started))


def _bore_its_part(found: Alarm, offset: Offset, first: date, checks: Mapping[str, DriftCheck]) -> bool:
    """What one class gains, the others lose in proportion to their size. Has this one lost half its part or more?"""
    totals = _totals(found, first, found.opened, checks)
    excess = dict(totals.select("output", _EXCESS).rows())
    others = dict(totals.filter(pl.col("output") != offset.output).select("output", "expected").rows())
    due = -excess[offset.output] * others[found.output] / (sum(others.values()) or 1)
    return bool(due and excess[found.output] / due >= 0.5)


def _totals(found: Alarm, first: date, last: date, checks: Mapping[str, DriftCheck]) -> pl.DataFrame:
    """Each `output`'s cases in the finding's slice, as `observed` and as `expected` from its baseline."""
    is_quoted = found.slice.selector & pl.col("day").is_between(first, last)
    return pl.concat(
        check.daily.filter(is_quoted).select(pl.lit(name).alias("output"), pl.sum("observed", "expected"))
        for name, check in checks.items()
    )


def _took_up(found: Alarm, last: date, history: History, checks: Mapping[str, DriftCheck]) -> Offset | None:
    if isinstance(found, Miscalibration):
        every = history.mature(found.first, last).of_outputs().with_outcomes()
        counts = every.declared.day_counts
        cells = every.bins.filter(found.slice.selector)
        totals = roll_up(cells, ["output"], observed=counts["events"], expected=counts["predicted"]).collect()
    else:
        totals = _totals(found, found.first, last, checks)
    shares = totals.with_columns(share=-_EXCESS / _EXCESS.filter(output=found.output).sum())
    # A class that took up far more than the whole change has had another.
    misfit = (pl.col("share") - 1).abs().round(6)
    rows = shares.filter(pl.col("share") >= 0.5).sort(misfit, "output").drop("share")
    return Offset(**rows.row(0, named=True)) if rows.height else None
