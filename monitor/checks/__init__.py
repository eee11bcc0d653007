"""Data incidents: silence and broken feeds must not look like health."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

from calibrant.monitor.checks import (
    arrivals,
    declined,
    horizon,
    leakage,
    outcomes,
    predictions,
    retention,
    scores,
    zeros,
)
from calibrant.monitor.checks.daily import Daily, read_daily
from calibrant.monitor.checks.excusing import is_excused
from calibrant.monitor.checks.findings import DataFinding, OutcomesStalled, OutcomesThinned, ZerosLeftOut
from calibrant.monitor.checks.floors import without_floors
from calibrant.monitor.checks.notes import DataNotes, notes
from calibrant.monitor.findings import Extent
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.joint import join_findings
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS

ScoreFaults = tuple[Sequence[DataFinding], Sequence[DataFinding], Extent]
"""Constant scores, jumps, and how far those could be looked for."""


@dataclass(frozen=True)
class DataCheck:
    findings: tuple[DataFinding, ...] = ()
    incomplete_days: frozenset[date] = frozenset()
    """They must not feed the drift alarm. The days that the config excludes are among them."""
    notes: DataNotes = field(default_factory=DataNotes)
    off_season_since: date | None = None
    """The last predictions of a seasonal model that is out of season."""
    scores_extent: Extent = field(default_factory=Extent)

    @property
    def blocker(self) -> DataFinding | None:
        """Why no cutoff may be advised."""
        return next((each for each in self.findings if each.blocks_advice and not each.closed), None)


def check_data(history: History) -> DataCheck:
    model, (days, daily, cells) = history.model, _read(history)
    stopped, off_season_since = predictions.silence(history.deliveries, history.as_of)
    scoring_since = (each for each in history.stand_ins if each.days[0] > days["day"][-1])
    standing_in = history.lone_issuer or next(scoring_since, None)
    collapsed = list(predictions.collapsed(history, daily))
    constant, jumps, scores_extent = (
        _scores_of_outputs(history, collapsed)
        if history.outputs
        else _scores(history, daily, cells, collapsed)
    )
    absent = zeros.check_zeros(history)
    missing, passing = outcomes.missing(history, daily, absent.withheld)
    passing += absent.awaited
    thinned, lagging = arrivals.faults(history, daily)
    findings: list[DataFinding] = [
        *(replace(each, stand_in=standing_in) for each in stopped),
        *collapsed,
        *predictions.unusable(history, days),
        *join_findings(constant, history),
        *leakage.outcomes_as_predictions(history, daily),
        *retention.lost_rows(history, days),
        *thinned,
        *missing,
        *absent.findings,
        *outcomes.never_judged(history, daily),
        *outcomes.none_observed(model, days),
        *horizon.horizon_too_short(history, days),
        *declined.declined_read_as_good(history, cells),
        *join_findings(jumps, history),
    ]
    incomplete = {day for each in (*findings, *constant) if each.leaves_days_incomplete for day in each.days}
    incomplete.update(days.filter(retention.IS_STUNTED)["day"], passing, lagging)
    incomplete.update(filter(model.excludes, days["day"]) if model.exclude else ())
    findings = [each for each in findings if not is_excused(each, model, history.as_of)]
    # One cause is one incident, though the days that it left short stay incomplete.
    causes = OutcomesStalled, OutcomesThinned, ZerosLeftOut
    if any(isinstance(each, causes) and not each.closed for each in findings):
        findings = [each for each in findings if each.closed or not each.follows_from_a_stall]
    noted = replace(notes(history, days), short_of_outcomes=tuple(sorted({*passing, *lagging})))
    return DataCheck(tuple(findings), frozenset(incomplete), noted, off_season_since, scores_extent)


def _read(history: History) -> tuple[pl.DataFrame, Daily, pl.DataFrame]:
    days = history.days.filter(pl.col("status") != DayStatus.OUTDATED)
    cells = scores.read_cells(history.summary.bins.filter(ALL_ROWS), kind_of(history.model))
    return days, read_daily(history, days), cells


def _scores(
    history: History, daily: Daily, cells: pl.DataFrame, collapsed: Sequence[DataFinding]
) -> ScoreFaults:
    constant = scores.constant(history, daily, cells)
    return constant, *scores.jumped(history, daily, cells, [*collapsed, *constant])


def _scores_of_outputs(history: History, collapsed: Sequence[DataFinding]) -> ScoreFaults:
    read = {name: _read(own) for name, own in history.outputs.items()}

    def of_all(found: Mapping[str, Iterable[DataFinding]]) -> list[DataFinding]:
        named = [replace(each, output=name) for name, own in found.items() for each in own]
        return without_floors(named, history, read)

    constant = of_all(
        {
            name: scores.constant(history.outputs[name], daily, cells)
            for name, (_, daily, cells) in read.items()
        }
    )
    jumps, extents = {}, []
    for name, (_, daily, cells) in read.items():
        jumps[name], extent = scores.jumped(history.outputs[name], daily, cells, [*collapsed, *constant])
        extents.append(extent)
    return constant, of_all(jumps), max(extents, key=lambda extent: extent.through or date.min)
