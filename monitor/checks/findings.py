"""What the data checks can find. Days are prediction days."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto
from typing import ClassVar

from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.summary.takeovers import StandIn

Days = tuple[date, ...]


class ScoresObstacle(StrEnum):
    """Why the scores cannot be judged yet."""

    TOO_FEW_DAYS = auto()
    NOTHING_TO_COMPARE = auto()  # every score is zero, or its days are faulty


@dataclass(frozen=True, kw_only=True)
class DataFinding(Finding):
    kind: IncidentKind = IncidentKind.DATA
    days: Days = ()

    leaves_days_incomplete: ClassVar[bool] = False
    """Its days must not feed the drift alarm."""
    blocks_advice: ClassVar[bool] = False
    follows_from_a_stall: ClassVar[bool] = False
    spoils_scores: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class PredictionsStopped(DataFinding):
    cause: str = "predictions stopped"
    last: date
    stand_in: StandIn | None = None


@dataclass(frozen=True, kw_only=True)
class PredictionsCollapsed(DataFinding):
    cause: str = "predictions collapsed"
    observed: int
    expected: float
    leaves_days_incomplete = True


@dataclass(frozen=True, kw_only=True)
class IssueCollapsed(PredictionsCollapsed):
    """Its days are those on which the forecasts were issued. Other issues cover the same targets."""

    leaves_days_incomplete = False


@dataclass(frozen=True, kw_only=True)
class SliceStopped(PredictionsCollapsed):
    """The other rows of its days are whole."""

    leaves_days_incomplete = False


@dataclass(frozen=True, kw_only=True)
class UnusableRows(DataFinding):
    cause: str = "unusable rows"
    rows: int
    main_reason: str
    withheld_days: int


@dataclass(frozen=True, kw_only=True)
class ConstantScore(DataFinding):
    cause: str = "constant score"
    share: float = 1  # of the rows
    leaves_days_incomplete = blocks_advice = spoils_scores = True


@dataclass(frozen=True, kw_only=True)
class OutcomesAsPredictions(DataFinding):
    cause: str = "predictions equal outcomes"
    leaves_days_incomplete = blocks_advice = True


@dataclass(frozen=True, kw_only=True)
class ScoresJumped(DataFinding):
    """The `mean` score of its newest days, against the `usual` one. If the scores are signed, the root mean square.

    It closes when they go back, or outcomes vouch for them. Until some are mature, advice would rest on the old ones.
    """

    kind: IncidentKind = IncidentKind.SCORES
    cause: str = "scores jumped"
    mean: float
    usual: float
    is_signed: bool = False
    is_vouched: bool = False
    blocks_advice = True

    @property
    def observed(self) -> float:
        return self.mean

    @property
    def expected(self) -> float:
        return self.usual


@dataclass(frozen=True, kw_only=True)
class ScoresUnvouched(ScoresJumped):
    """Some of the new scores have mature outcomes."""

    blocks_advice = False


@dataclass(frozen=True, kw_only=True)
class PurgedTooSoon(DataFinding):
    """Retention reached days that were not mature."""

    cause: str = "rows deleted"
    leaves_days_incomplete = True


@dataclass(frozen=True, kw_only=True)
class DaysHeld(DataFinding):
    """They lost more than a correction, and not to retention."""

    cause: str = "rows deleted"
    model_name: str
    immature_days: int
    expected: ClassVar[int] = 0

    @property
    def observed(self) -> int:
        return len(self.days)


@dataclass(frozen=True, kw_only=True)
class HistoryLeftOut(DataFinding):
    """Frozen days that an edit of the config keeps out of the figures."""

    cause: str = "history left out"
    model_name: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class OutcomesStalled(DataFinding):
    """The feed was silent from `since` until it `closed`. Its `days` still lack their events."""

    cause: str = "outcomes stalled"
    since: date
    expected: float
    leaves_days_incomplete = blocks_advice = True


@dataclass(frozen=True, kw_only=True)
class OutcomesThinned(DataFinding):
    """Few outcomes, or few events among them, are dated from `since` to `until`. Its `days` still lack theirs."""

    cause: str = "outcomes thinned"
    since: date
    until: date
    observed: int
    expected: float
    of_events: bool
    is_brief: bool = False  # then it is only noted
    leaves_days_incomplete = blocks_advice = True


@dataclass(frozen=True, kw_only=True)
class OutcomesMissing(DataFinding):
    cause: str = "outcomes missing"
    observed: int
    expected: float
    leaves_days_incomplete = blocks_advice = follows_from_a_stall = True


@dataclass(frozen=True, kw_only=True)
class EventsMissing(OutcomesMissing):
    """The rows have outcomes, but nearly all are no event, or an amount of 0."""


@dataclass(frozen=True, kw_only=True)
class SalesMissing(OutcomesMissing):
    """A table that leaves out zeros lists too few rows for the others to be zeros."""


@dataclass(frozen=True, kw_only=True)
class ZerosLeftOut(DataFinding):
    """The `rows` with no outcome seem to be zeros. Their mean `forecast` stands beside that of the `others`."""

    cause: str = "zeros left out"
    rows: int
    forecast: float
    others: float
    leaves_days_incomplete = blocks_advice = True


@dataclass(frozen=True, kw_only=True)
class SliceNeverJudged(DataFinding):
    """None of a large slice's mature `rows` has ever had an outcome, though other rows have."""

    cause: str = "no outcomes"
    rows: int


@dataclass(frozen=True, kw_only=True)
class NoneObserved(DataFinding):
    cause: str = "none observed"


@dataclass(frozen=True, kw_only=True)
class HorizonTooShort(DataFinding):
    cause: str = "horizon too short"
    follows_from_a_stall = True


@dataclass(frozen=True, kw_only=True)
class EventsCutOff(HorizonTooShort):
    observed: int
    expected: float


@dataclass(frozen=True, kw_only=True)
class OutcomesOverrun(HorizonTooShort):
    late_share: float
    slowest_days: int


@dataclass(frozen=True, kw_only=True)
class DeclinedReadAsGood(DataFinding):
    """The events are those of the cases at or above the `threshold`."""

    cause: str = "declined read as good"
    threshold: float
    observed: int
    expected: float
    blocks_advice = True
