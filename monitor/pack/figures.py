"""One model's pack: the tables that its kind and its settings call for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import polars as pl

from calibrant.monitor.assessment import Assessment, assess
from calibrant.monitor.decisions import Decision, Question, advise
from calibrant.monitor.incidents import read_incidents
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.log import Event, read_log
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.limits import Reading
from calibrant.monitor.metrics import with_design
from calibrant.monitor.metrics.vintages import LEAST_MONTHS, has_vintages, vintages
from calibrant.monitor.pack import calibration, outputs, ranking, stability
from calibrant.monitor.pack.approval import approval_ratios
from calibrant.monitor.pack.limits import period_limits
from calibrant.monitor.pack.migration import Migration, migration
from calibrant.monitor.pack.scope import Missing, Scope

Made = TypeVar("Made")

DIGITS = 9
# Sums differ in their last digits from run to run. The nudge keeps one that lies half-way from flipping with them.
_STEADY = (pl.col(pl.Float64) * (1 + 3e-12)).round_sig_figs(DIGITS)


@dataclass(frozen=True)
class ModelPack:
    """`assessment` and `log` are as of the last run, and the rest is of the period. What does not apply is left out."""

    scope: Scope
    assessment: Assessment
    limits: tuple[Reading, ...]
    tables: Mapping[str, pl.DataFrame | Missing]
    migration: Migration | Missing | None
    decision: Decision
    incidents: tuple[Incident, ...] = ()
    """Those that were open in the period, or have been since."""
    log: tuple[Event, ...] = ()


def gather_packs(scope: Scope) -> list[ModelPack]:
    """The model's, and then one for each class. Incidents, limits and the log stand in the model's alone."""
    ledger = read_incidents(scope.folder) or ()
    assessment = assess(scope.history, ledger)
    decision = advise(
        scope.history, assessment.data, (), (), Question(scope.first, scope.last, recalibrate=False)
    )
    incidents = tuple(each for each in ledger if (each.cleared or each.closed or scope.first) >= scope.first)
    packs = [replace(_gathered(scope, assessment, decision), incidents=incidents, log=read_log(scope.folder))]
    if kind_of(scope.model).of_each.offers(Analysis.BACKTESTS):
        for name, own in assessment.outputs.items():
            part = replace(scope, history=with_design(own.history), whole=scope.history)
            packs.append(_gathered(part, own, decision.outputs[name]))
    return packs


def _gathered(scope: Scope, assessment: Assessment, decision: Decision) -> ModelPack:
    kind = kind_of(scope.model)
    makers: dict[str, Callable[[Scope], pl.DataFrame]]
    if kind.offers(Analysis.CONFUSION):
        makers = {"scores": outputs.scores, "confusion": outputs.confusion}
    elif kind.outputs:
        makers = {"scores": outputs.scores, "coverage": outputs.coverage}
    elif kind.offers(Analysis.BACKTESTS):
        makers = {
            "backtests": calibration.event_backtests,
            "ranking": ranking.event_ranking,
            "distribution": stability.distribution,
            "concentration": stability.concentration,
            "vintages": _vintages,
        }
    else:
        makers = {"backtests": calibration.amount_backtests, "ranking": ranking.amount_ranking}
        if ranking.predicts_shares(scope):
            makers["ranking_in_segments"] = ranking.ranking_in_segments
    makers["psi"] = stability.score_psi
    if scope.model.features:
        makers["inputs"] = stability.input_psi
    if scope.model.protected and kind.offers(Analysis.CUTOFF):
        makers["approval"] = partial(approval_ratios, decision=decision)
    tables = {name: _tried(make, scope) for name, make in makers.items()}
    return ModelPack(
        scope,
        assessment,
        period_limits(scope, assessment.limits),
        {name: table if isinstance(table, Missing) else steady(table) for name, table in tables.items()},
        _tried(migration, scope) if kind.offers(Analysis.BACKTESTS) else None,
        decision,
    )


def steady(table: pl.DataFrame) -> pl.DataFrame:
    """So that the same inputs give the same figures."""
    return table.with_columns(_STEADY)


def _tried(make: Callable[[Scope], Made], scope: Scope) -> Made | Missing:
    try:
        return make(scope)
    except Missing as missing:
        return missing


def _vintages(scope: Scope) -> pl.DataFrame:
    if not has_vintages(scope.model):
        raise Missing(f"it takes a dated feed of events, and a horizon of {LEAST_MONTHS} months or more")
    if (table := vintages(scope.history, scope.first, scope.last)).is_empty():
        raise Missing("no cohort of this period is a month old")
    return table
