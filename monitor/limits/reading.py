"""Where a metric stands against its limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto
from typing import Any

from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.text import significant


class Light(StrEnum):
    RED = auto()
    AMBER = auto()
    UNJUDGED = auto()
    GREEN = auto()


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A metric of all rows, on the prediction days `first` to `last`. It has a `value`, or a `reason` for none."""

    value: float | None
    reason: str | None
    rows: int
    first: date
    last: date


@dataclass(frozen=True, kw_only=True)
class Reading:
    """`amber` and `red` are the lowest and highest values clear of each. `figure` is None while rows are too few.

    A breach is `held` open, though tonight's figure is not red, until the metric has stayed clear for a while.
    """

    metric: str
    amber: tuple[float, float]
    red: tuple[float, float]
    figure: Figure | None = None
    is_held: bool = False

    @property
    def value(self) -> float | None:
        return self.figure.value if self.figure else None

    @property
    def light(self) -> Light:
        if self.is_held or is_outside(self.value, self.red):
            return Light.RED
        if self.value is None:
            return Light.UNJUDGED
        return Light.AMBER if is_outside(self.value, self.amber) else Light.GREEN

    @property
    def record(self) -> dict[str, Any]:
        return {"metric": self.metric, "light": self.light.value, "value": self.value}

    @property
    def nearest_red(self) -> float:
        return min(self.red, key=lambda bound: abs(bound - (self.value or 0)))


@dataclass(frozen=True, kw_only=True)
class LimitBreach(Finding):
    """`cause` is the metric's name, and `expected` the limit that it is past."""

    kind: IncidentKind = IncidentKind.LIMIT
    reading: Reading
    observed: float | None
    expected: float


def breaches(readings: Sequence[Reading], night: date) -> Iterator[LimitBreach]:
    """One that is held open gives no figure, so that its way back is not mistaken for a worsening."""
    for each in readings:
        if each.light is Light.RED:
            observed = None if each.is_held else each.value
            yield LimitBreach(
                cause=each.metric, opened=night, reading=each, observed=observed, expected=each.nearest_red
            )


def is_outside(value: float | None, allowed: tuple[float, float]) -> bool:
    """A value on the limit is within it, however its sums were rounded."""
    return value is not None and not allowed[0] <= significant(value, 12) <= allowed[1]
