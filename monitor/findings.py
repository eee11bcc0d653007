"""What an analysis found, as data. Each analysis has its own subclasses, which carry its numbers."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from calibrant.monitor.slices import Slice

SUPERSEDED = "superseded"  # another finding has taken its place
RETIRED = "retired"  # its rows have stopped coming
ACCEPTED = "accepted"  # a change has lasted, and is the new normal


class IncidentKind(StrEnum):
    """The gravest first. Broken data leads, because it casts doubt on everything after it."""

    DATA = "data"
    INPUT = "input"
    SCORES = "scores"
    RANKING = "ranking"
    DRIFT = "drift"
    LIMIT = "limit"
    MISCALIBRATION = "miscalibration"
    EARLY_WARNING = "early_warning"
    CUTOFF = "cutoff"

    @property
    def rank(self) -> int:
        return list(IncidentKind).index(self)


@dataclass(frozen=True)
class Offset:
    """The class that gained what another lost, or lost what it gained: its cases, on the same rows."""

    output: str
    observed: float
    expected: float


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`cause` tells apart findings of one kind in one slice. It is stored, and an incident's id is made from it."""

    kind: IncidentKind
    cause: str
    slice: Slice = field(default_factory=Slice)
    started: date | None = None
    opened: date
    closed: date | None = None
    closed_because: str | None = None
    """For a closing that is no recovery: `SUPERSEDED`, `RETIRED` or `ACCEPTED`."""
    feature: str | None = None
    output: str | None = None
    """The class or quantile that it was found in. None for the model as a whole."""
    offset: Offset | None = None
    parts: tuple["Finding", ...] = ()
    """For a model with several outputs or leads: what was found in each, those that are still open first."""
    now_in: Slice | None = None
    """With leads: where the `parts` now put it. Its `slice` is where it was first found."""
    forerunner: "Finding | None" = None
    """The part that gave the first sign of it, where that is of another kind."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """All that it names."""
        named = (
            source.output
            for part in self.parts or (self,)
            for source in (part, part.offset)
            if source and source.output
        )
        return tuple(dict.fromkeys(named))


@dataclass(frozen=True, kw_only=True)
class Extent:
    """How far an analysis has been able to judge a model."""

    through: date | None = None
    """The last prediction day that it has judged. None if it cannot judge, and then `obstacle` says why."""
    obstacle: StrEnum | None = None
    due: date | None = None
    """When it is expected to be able to, if that can be told."""
