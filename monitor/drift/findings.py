"""What the alarm found, and why it found nothing, as numbers."""

from dataclasses import dataclass
from datetime import date
from enum import Enum, StrEnum, auto

from calibrant.monitor.findings import Extent, Finding
from calibrant.monitor.slices import Slice


class Quantity(Enum):
    """What `observed` and `expected` are amounts of."""

    EVENTS = auto()
    ABOVE_FORECAST = auto()  # outcomes above a point forecast
    LARGE_ERRORS = auto()
    EXTREME_ERRORS = auto()
    ABOVE_QUANTILE = auto()  # outcomes above a quantile forecast
    LARGE_LOSSES = auto()  # by pinball loss
    EXTREME_LOSSES = auto()
    SHORTFALL = auto()  # the sum of outcome − prediction
    GINI = auto()  # 2 AUC − 1
    CORRELATION = auto()  # of forecasts and outcomes, about their means in the reference


@dataclass(frozen=True)
class Comparison:
    observed: float
    expected: float
    rows: int = 0  # given for a miscalibration


@dataclass(frozen=True)
class Errors:
    bias: float  # prediction − outcome
    rmse: float


@dataclass(frozen=True, kw_only=True)
class Alarm(Finding):
    """A signal that passed its threshold in one slice. `cause` is the signal's name.

    The figures are of the prediction days `first` to `last`, of which `steps` had predictions. `size` is the change
    that was tested, in log odds, or for a shortfall in standard deviations of the error. `z` is what was set against
    `threshold`. A slope also has the figures of the `high` and `low` predictions, and a level that has been open for
    long those of its `latest` days, from `latest_from`.
    `also` lists the other slices that this finding stands for.
    """

    quantity: Quantity
    first: date
    last: date
    observed: float
    expected: float
    size: float
    z: float
    threshold: float
    high: Comparison | None = None
    low: Comparison | None = None
    also: tuple[Slice, ...] = ()
    steps: int = 0
    ended: date = date.max
    """The last day that it has affected so far."""
    latest: Comparison | None = None
    latest_from: date | None = None

    @property
    def signal(self) -> str:
        return self.cause

    @property
    def direction(self) -> int:
        """1 for a rise, and −1 for a fall."""
        return 1 if self.size > 0 else -1


@dataclass(frozen=True, kw_only=True)
class DriftFinding(Alarm):
    """A change since the reference period. `expected` comes from the baseline.

    If it is `against_rest`, `size` is net of the change in the other rows. `since` holds the days after `last`,
    which weaken the case for a change that is open. `errors` are those of a point forecast: in the reference, then
    on these days. One that `is_improvement` is no incident.
    """

    against_rest: bool = False
    is_improvement: bool = False
    since: Comparison | None = None
    errors: tuple[Errors, Errors] | None = None


@dataclass(frozen=True, kw_only=True)
class Miscalibration(Alarm):
    """Off its own predictions, from which `expected` comes. `size` and `z` are as on the day it opened.

    Its kind is a drift if the slice was right in the `reference`, whose figures are then given.
    """

    rows: int
    is_from_start: bool = True
    reference: Comparison | None = None


@dataclass(frozen=True, kw_only=True)
class RankingFinding(Alarm):
    """`observed` is the skill on these days. `expected` is that of the reference, or where the `cause` is "none",
    the least that counts as any."""

    flattens_slope: bool = False


@dataclass(frozen=True, kw_only=True)
class EarlyWarning(Alarm):
    """More events by the night `last` than were due by then. `opened` and `closed` are nights too."""


class WaitingFor(StrEnum):
    REFERENCE_DATA = auto()  # a default reference is still growing
    REFERENCE_OUTCOMES = auto()  # the reference is not mature
    LONGER_REFERENCE = auto()  # the configured one holds too little
    LATER_DATA = auto()  # too little has matured since
    ROWS_TO_RANK = auto()  # too little to tell whether the ranking has been lost
    NO_SKILL_DUE = auto()  # of a quantile that need not go with the outcomes


@dataclass(frozen=True, kw_only=True)
class Waiting(Extent):
    """Why nothing can be judged. A reference needs `least_days` with outcomes and `least_count` of the
    `quantity`; `days` have outcomes so far."""

    obstacle: WaitingFor
    quantity: Quantity
    reference: tuple[date, date] | None
    days: int
    least_days: int
    least_count: int


@dataclass(frozen=True, kw_only=True)
class TooFewDated:
    """No early warning can be given: the reference has `dated` events that came within the horizon."""

    dated: int
    needed: int


@dataclass(frozen=True, kw_only=True)
class Provisional:
    """The events of all rows so far, on the prediction days `first` to `last`, against those due by now."""

    first: date
    last: date
    observed: float
    expected: float
    is_shortfall: bool
