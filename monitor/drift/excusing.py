"""A quantile away from the median can be right, and yet not rise and fall with the outcomes."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from calibrant.monitor.drift.findings import Alarm, RankingFinding, WaitingFor
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.findings import Extent
from calibrant.monitor.history import History
from calibrant.monitor.slices import ALL_ROWS


def if_it_follows_the_spread(check: DriftCheck, history: History) -> DriftCheck:
    """As a value at risk does. Had it varied at random, its slope would be off, which only ties could hide."""
    varies = any(each.observed != 0 for each in check.findings if _is_flat(each))
    if history.model.quantile in (None, 0.5) or not varies:
        return check
    ties, rows = _ties(history)
    return _excused(check) if ties**2 < rows else check


def those_at_zero(checks: Mapping[str, DriftCheck], history: History) -> Mapping[str, DriftCheck]:
    """A low quantile of small counts is rightly 0 throughout, if the highest has skill: ties make up its level."""

    def is_at_zero(own: History) -> bool:
        ties, rows = _ties(own)
        return own.model.quantile is not None and ties >= own.model.quantile * rows

    flat = [name for name, check in checks.items() if any(map(_is_flat, check.findings))]
    if history.model.outputs[-1] in flat:
        return checks
    return {**checks, **{name: _excused(checks[name]) for name in flat if is_at_zero(history.outputs[name])}}


def _is_flat(found: Alarm) -> bool:
    """It shows no skill, and is not spread too widely either."""
    return isinstance(found, RankingFinding) and found.cause == "none" and not found.flattens_slope


def _ties(history: History) -> tuple[int, int]:
    """The outcomes that equal their forecast, and all of them."""
    n, cells = pl.col("n"), history.mature().detail.filter(ALL_ROWS)
    ties, rows = cells.select(ties=n.filter(pl.col("error") == 0).sum(), rows=n.sum()).collect().row(0)
    return ties, rows


def _excused(check: DriftCheck) -> DriftCheck:
    findings = tuple(each for each in check.findings if not _is_flat(each))
    return replace(check, findings=findings, ranking_extent=Extent(obstacle=WaitingFor.NO_SKILL_DUE))
