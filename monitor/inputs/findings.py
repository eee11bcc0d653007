"""What can break in an input, as numbers. Days are prediction days."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto

from calibrant.monitor.findings import Finding, IncidentKind

SURE_FACTOR = 4


class Fault(StrEnum):
    MISSING = auto()  # the column
    NULL = auto()
    STUCK = auto()
    RESCALED = auto()
    SENTINEL = auto()
    CATEGORIES = auto()  # new or vanished
    SHARE = auto()  # of one value
    SHIFTED = auto()

    @property
    def may_be_meant(self) -> bool:
        """A new product or campaign looks the same."""
        return self in (Fault.CATEGORIES, Fault.SHARE, Fault.SHIFTED)


@dataclass(frozen=True, kw_only=True)
class Change:
    """`observed` and `expected` are shares of the rows, but medians where an input is rescaled or shifted."""

    fault: Fault
    observed: float
    expected: float
    value: float | str | date | None = None
    factor: float = 1
    new: tuple[float | str, ...] = ()
    vanished: tuple[float | str, ...] = ()

    @property
    def may_be_luck(self) -> bool:
        """Among hundreds of inputs, some sound one has a day like this each year."""
        is_slight = self.fault == Fault.RESCALED and 1 / SURE_FACTOR < self.factor < SURE_FACTOR
        return is_slight or self.fault in (Fault.SHARE, Fault.SHIFTED)


@dataclass(frozen=True, kw_only=True)
class Break:
    """If `is_accepted`, it closed by lasting, and not by being mended."""

    feature: str
    change: Change
    is_date: bool = False
    started: date
    opened: date
    closed: date | None = None
    is_accepted: bool = False


@dataclass(frozen=True)
class ScoreMove:
    """The mean prediction before a break and on its first days."""

    before: float
    after: float
    is_unusual: bool


@dataclass(frozen=True, kw_only=True)
class InputsBroke(Finding):
    """Inputs that broke together. `cause` and `feature` are the name of the first.

    `has_moved_scores` if it stands for an incident of the scores too.
    """

    kind: IncidentKind = IncidentKind.INPUT
    breaks: tuple[Break, ...]
    scores: ScoreMove | None = None
    has_moved_scores: bool = False
