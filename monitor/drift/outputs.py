"""The alarm of a model with several outputs: each is checked on its share of the budget, and the results are joined."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from calibrant.monitor.drift.findings import Alarm, Miscalibration
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.findings import Extent, IncidentKind, Offset
from calibrant.monitor.history import History
from calibrant.monitor.joint import joined
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import SLICE
from calibrant.monitor.summary import roll_up

_OF_THE_WHOLE = IncidentKind.DRIFT, IncidentKind.MISCALIBRATION
_WORST_FIRST = pl.Enum(["drifting", "miscalibrated", "steady", "learning", "too little data"])


def with_outputs(history: History, whole: DriftCheck, checks: Mapping[str, DriftCheck]) -> DriftCheck:
    outputs, every = kind_of(history.model).outputs, [whole, *checks.values()]
    assert outputs
    found = [each for each in whole.findings if each.kind in _OF_THE_WHOLE]
    found += [replace(each, output=name) for name, check in checks.items() for each in check.findings]
    if outputs.are_exclusive:
        found = [replace(each, offset=_offset(each, history, checks)) for each in found]
    slices = pl.concat(check.slices.with_row_index() for check in every)
    worst = slices.sort(pl.col("status").cast(_WORST_FIRST), "index", maintain_order=True)
    return replace(
        whole,
        findings=joined(found, history),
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
    starts = (each.started for each in checks[offset.output].findings if each.kind in _OF_THE_WHOLE)
    if later := [day for day in starts if day and found.opened < day <= found.last]:
        before = _took_up(found, min(later) - timedelta(1), history, checks)
        return offset if before and before.output == offset.output else None
    return offset


def _took_up(found: Alarm, last: date, history: History, checks: Mapping[str, DriftCheck]) -> Offset | None:
    if isinstance(found, Miscalibration):
        every = history.mature(found.first, last).of_outputs().with_outcomes()
        counts = every.declared.day_counts
        cells = every.bins.filter(found.slice.selector)
        totals = roll_up(cells, ["output"], observed=counts["events"], expected=counts["predicted"]).collect()
    else:
        is_quoted = found.slice.selector & pl.col("day").is_between(found.first, last)
        totals = pl.concat(
            check.daily.filter(is_quoted).select(pl.lit(name).alias("output"), pl.sum("observed", "expected"))
            for name, check in checks.items()
        )
    excess = pl.col("observed") - pl.col("expected")
    shares = totals.with_columns(share=-excess / excess.filter(output=found.output).sum())
    rows = shares.filter(pl.col("share") >= 0.5).sort(-pl.col("share").round(6), "output").drop("share")
    return Offset(**rows.row(0, named=True)) if rows.height else None
