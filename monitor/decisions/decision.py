"""The question put to the decision analysis, and its answer: numbers and reasons, with no sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from enum import StrEnum, auto
from typing import Any, Self

import polars as pl

from calibrant.monitor.decisions.cutoff import CutoffReason, Limit
from calibrant.monitor.decisions.recalibration import Recalibration
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.findings import Extent, Finding
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.slices import Slice


@dataclass(frozen=True)
class Question:
    """Days to analyse in place of the recent ones, and cutoffs to price beside the usual ones."""

    first: date | None = None
    last: date | None = None
    at: tuple[float, ...] = ()
    recalibrate: bool = True

    @property
    def names_days(self) -> bool:
        return bool(self.first or self.last)


@dataclass(frozen=True)
class NoOutcomes:
    """No mature day has an outcome: among the days that were asked for, or else `since` this one."""

    is_asked: bool
    since: date | None


@dataclass(frozen=True)
class Blocked:
    """A fault in the data would make any advice wrong."""

    fault: Finding


@dataclass(frozen=True)
class RankingLost:
    """The predictions no longer tell cases apart as they did. No cutoff or correction would mend that."""

    slice: Slice


class NoServiceLevel(StrEnum):
    NO_TARGET = "no_target"
    NOTHING_AT_STAKE = "nothing_at_stake"  # the weights or the costs add up to 0


NoAdvice = NoOutcomes | Blocked | RankingLost | NoServiceLevel


class Obstacle(StrEnum):
    """Why it cannot be said whether the cutoff, or a forecast's level, is still right."""

    NOT_SET_UP = auto()  # the config gives no costs or no cutoff, so waiting will not help
    NO_OUTCOMES = auto()
    ONE_DAY = auto()
    NOTHING_AT_STAKE = auto()
    BLOCKED = auto()
    RANKING_LOST = auto()


@dataclass(frozen=True)
class CutoffAdvice:
    """What one row of `Decision.cutoffs` concludes."""

    slice: Slice
    window: Window
    current: float | None
    recommended: float | None
    change: bool
    reason: CutoffReason
    binds: Limit | None
    saving: float | None
    saving_low: float | None
    saving_high: float | None
    saving_per_day: float | None
    candidate: float | None
    candidate_saving: float | None

    @classmethod
    def of(cls, row: Mapping[str, Any], window: Window) -> Self:
        part = Slice.of(row["segment"], row["value"])
        typed: dict[str, Any] = {
            **row,
            "slice": part,
            "window": window.of(part),
            "reason": CutoffReason(row["reason"]),
            "binds": row["binds"] and Limit(row["binds"]),
        }
        return cls(**{each.name: typed[each.name] for each in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class CutoffFinding(Finding):
    """The cutoff should move, as `advice` says. Other slices may call for `own_cutoffs`."""

    advice: CutoffAdvice
    own_cutoffs: tuple[CutoffAdvice, ...]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What to do with a model's scores. A part is None when the model or its settings have no use for it.

    Tables keyed by slice start with all rows. docs/cutoffs.md describes their columns: `cutoffs` and `service`
    hold the fields of a slice, and `points` those of `at`, by `label` (current, recommended, half or at).
    """

    window: Window | None = None
    no_advice: NoAdvice | None = None
    extent: Extent = field(default_factory=Extent)
    findings: tuple[CutoffFinding, ...] = ()
    kept: tuple[Incident, ...] = ()  # open on the ledger, and not to be closed while nothing can be judged
    overall: CutoffAdvice | None = None
    own_cutoffs: tuple[CutoffAdvice, ...] = ()
    """Slices that gain from another cutoff, the foremost first. They are of one column, so none overlap."""
    cutoffs: pl.DataFrame | None = None
    points: pl.DataFrame | None = None
    curve: pl.DataFrame | None = None
    sensitivity: pl.DataFrame | None = None
    coverage: pl.DataFrame | None = None
    capacity: pl.DataFrame | None = None
    service: pl.DataFrame | None = None
    recalibration: Recalibration | None = None
    outputs: Mapping[str, "Decision"] = field(default_factory=dict)
    output: str | None = None
    """For a model with several: the one whose decision this is. That is the quantile to plan on, if the
    `plan` prices them, and otherwise the output with most to gain. `findings` and `kept` are those of them all."""
    plan: pl.DataFrame | None = None

    @property
    def is_by_output(self) -> bool:
        """Each class or quantile has advice of its own, and there is none for the whole."""
        return bool(self.outputs) and self.plan is None

    @property
    def advises_change(self) -> bool:
        """For all rows or for a slice, whether or not it raises an incident."""
        return any(table["change"].any() for table in (self.cutoffs, self.service) if table is not None)
