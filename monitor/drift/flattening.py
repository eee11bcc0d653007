"""Predictions that lose their ranking are also too extreme. The graver incident stands for that one cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from calibrant.monitor.drift.findings import Alarm, RankingFinding
from calibrant.monitor.findings import SUPERSEDED


def with_slopes_folded(findings: Sequence[Alarm]) -> Iterator[Alarm]:
    """A flat slope is superseded when the ranking goes, and is not raised meanwhile. One that outlasts it stands."""
    for finding in findings:
        if isinstance(finding, RankingFinding):
            yield replace(finding, flattens_slope=any(_explains(finding, each) for each in findings))
            continue
        lost = min((each.opened for each in findings if _explains(each, finding)), default=None)
        if lost is None:
            yield finding
        elif finding.opened < lost:
            yield replace(finding, closed=lost, closed_because=SUPERSEDED)


def _explains(ranking: Alarm, slope: Alarm) -> bool:
    if not (isinstance(ranking, RankingFinding) and slope.cause == "slope" and slope.direction < 0):
        return False
    is_within = ranking.slice.is_all_rows or ranking.slice == slope.slice
    is_meanwhile = ranking.opened < (slope.closed or date.max) and slope.ended < (ranking.closed or date.max)
    return is_within and is_meanwhile
