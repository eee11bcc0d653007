"""Everything that a night concludes about one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property

from calibrant.monitor.checks import DataCheck, check_data
from calibrant.monitor.decisions import Decision, advise
from calibrant.monitor.drift import DriftCheck, check_drift
from calibrant.monitor.drift.findings import RankingFinding
from calibrant.monitor.explain.rules import Explanation
from calibrant.monitor.figures import Figures, gather_figures
from calibrant.monitor.figures.slices import SliceStatus
from calibrant.monitor.findings import Extent, Finding, IncidentKind
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.log import Event
from calibrant.monitor.inputs.check import InputCheck, check_inputs
from calibrant.monitor.limits import Light, Reading, breaches, check_limits
from calibrant.monitor.metrics import with_design
from calibrant.monitor.slices import Slice, slices_of


class Status(StrEnum):
    INCIDENT = auto()
    ACKNOWLEDGED = auto()  # every open incident is
    WAITING = auto()
    HEALTHY = auto()
    RETIRED = auto()


class Claim(StrEnum):
    """What "healthy" asserts."""

    DATA = auto()  # the feeds are fresh and whole
    SCORES = auto()  # the newest scores look like those that outcomes have vouched for
    OUTCOMES = auto()  # recent outcomes match the predictions
    RANKING = auto()  # the ranking holds; for amounts, the skill against the baseline
    CUTOFF = auto()  # the cutoff is still right; for amounts, the service level
    LIMITS = auto()  # the user's own, where there are any


class State(StrEnum):
    HOLDS = auto()
    WARNING = auto()
    FAILING = auto()
    UNJUDGED = auto()


class Blinded(StrEnum):
    BY_DATA_FAULT = auto()  # which keeps the newest mature days from the alarm


@dataclass(frozen=True)
class Line:
    """One claim, and the evidence for it. `slices` are those at fault."""

    claim: Claim
    state: State
    extent: Extent
    slices: tuple[Slice, ...] = ()


REFUTED_BY = {
    Claim.DATA: (IncidentKind.DATA, IncidentKind.INPUT),
    Claim.SCORES: (IncidentKind.SCORES,),
    Claim.OUTCOMES: (IncidentKind.DRIFT, IncidentKind.MISCALIBRATION),
    Claim.RANKING: (IncidentKind.RANKING,),
    Claim.CUTOFF: (),
    Claim.LIMITS: (IncidentKind.LIMIT,),
}
DOUBTED_BY = {Claim.OUTCOMES: (IncidentKind.EARLY_WARNING,), Claim.CUTOFF: (IncidentKind.CUTOFF,)}


@dataclass(frozen=True)
class Assessment:
    """`incidents`, open and closed, come once the `findings` are worded, and have ids once the ledger has seen them."""

    history: History
    data: DataCheck
    drift: DriftCheck
    decision: Decision
    incidents: tuple[Incident, ...] = ()
    inputs: InputCheck = field(default_factory=InputCheck)
    explanations: Mapping[str, Explanation] = field(default_factory=dict)
    """By the id of a drift or miscalibration."""
    limits: tuple[Reading, ...] = ()
    log: tuple[Event, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        alarms = *self.data.findings, *self.inputs.findings, *self.drift.findings
        return *alarms, *breaches(self.limits, self.history.as_of), *self.decision.findings

    @cached_property
    def outputs(self) -> dict[str, "Assessment"]:
        """Of each class or quantile, with the incidents that name it and those of the data that it shares."""
        return {name: self._of_output(name) for name in self.history.outputs}

    def _of_output(self, name: str) -> "Assessment":
        def bears(each: Incident | Finding) -> bool:
            return name in each.outputs if each.outputs else each.kind in REFUTED_BY[Claim.DATA]

        return Assessment(
            self.history.outputs[name],
            replace(self.data, findings=tuple(filter(bears, self.data.findings))),
            self.drift.outputs[name],
            self.decision.outputs[name],
            tuple(filter(bears, self.incidents)),
        )

    @cached_property
    def figures(self) -> Figures:
        """All that a report shows. They wait for their first use, so that no fault in them can stop an alert."""
        return gather_figures(
            self.history, self.drift, self.decision.window, self.open_incidents, self.inputs
        )

    @property
    def open_incidents(self) -> list[Incident]:
        """The gravest first, and those that are acknowledged last."""
        still_open = (incident for incident in self.incidents if incident.closed is None)
        return sorted(still_open, key=lambda incident: (bool(incident.acknowledged), incident.kind.rank))

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        days = self.history.deliveries["day"]
        is_in_season = len(days) and not self.data.off_season_since
        extents = {
            Claim.DATA: Extent(through=days[-1] if is_in_season else None),
            Claim.SCORES: self.data.scores_extent,
            Claim.OUTCOMES: self.drift.outcomes_extent,
            Claim.RANKING: self.drift.ranking_extent,
            Claim.CUTOFF: self.decision.extent,
        }
        if self.limits or self.slices_with(IncidentKind.LIMIT):
            ends = [each.figure.last for each in self.limits if each.figure and each.value is not None]
            extents[Claim.LIMITS] = Extent(
                through=min(ends) if ends and len(ends) == len(self.limits) else None
            )
        return tuple(self._line(claim, extent) for claim, extent in extents.items())

    def _line(self, claim: Claim, extent: Extent) -> Line:
        if claim is Claim.SCORES and self.inputs.has_moved_scores:
            return Line(claim, State.FAILING, extent, (Slice(),))
        spoilt = (each.slice for each in self.data.findings if each.spoils_scores and not each.closed)
        if claim is Claim.SCORES and (slices := [*spoilt]):
            return Line(claim, State.FAILING, extent, tuple(slices))
        lost = (each for each in self.drift.findings if isinstance(each, RankingFinding) and not each.closed)
        if claim is Claim.OUTCOMES and (flat := [each.slice for each in lost if each.flattens_slope]):
            at_fault = dict.fromkeys([*self.slices_at_fault(*REFUTED_BY[claim]), *flat])
            return Line(claim, State.FAILING, extent, tuple(at_fault))
        for state, kinds in ((State.FAILING, REFUTED_BY), (State.WARNING, DOUBTED_BY)):
            if slices := self.slices_at_fault(*kinds.get(claim, ())):
                return Line(claim, state, extent, tuple(slices))
        # Advice on the level of a forecast opens no incident, and still warns.
        if claim is Claim.CUTOFF and self.decision.advises_change:
            tables = (each for each in (self.decision.cutoffs, self.decision.service) if each is not None)
            return Line(claim, State.WARNING, extent, tuple(slices_of(next(tables).filter("change"))))
        if claim is Claim.LIMITS and any(each.light is Light.AMBER for each in self.limits):
            return Line(claim, State.WARNING, extent, (Slice(),))
        if claim in (Claim.OUTCOMES, Claim.RANKING) and self._is_blinded(extent):
            return Line(claim, State.UNJUDGED, Extent(obstacle=Blinded.BY_DATA_FAULT))
        return Line(claim, State.HOLDS if extent.through else State.UNJUDGED, extent)

    def _is_blinded(self, extent: Extent) -> bool:
        faults = [each for each in self.data.findings if each.leaves_days_incomplete and not each.closed]
        if (days := self.history.mature_days).is_empty():
            return bool(faults) and DayStatus.INCOMPLETE in self.history.days["status"]
        return bool(extent.through) and any(days[-1] in each.days for each in faults)

    @property
    def waiting_line(self) -> Line | None:
        """The first that is not judged, of those without which no model is healthy."""
        needed = (line for line in self.lines if line.claim in (Claim.DATA, Claim.OUTCOMES))
        return next((line for line in needed if line.state is State.UNJUDGED), None)

    @property
    def status(self) -> Status:
        if self.history.model.has_ended(self.history.as_of) and not self.open_incidents:
            return Status.RETIRED
        if self.open_incidents and self.open_incidents[0].acknowledged:
            return Status.ACKNOWLEDGED
        if self.slices_with(*IncidentKind):
            return Status.INCIDENT
        return Status.WAITING if self.waiting_line else Status.HEALTHY

    @property
    def includes_past_drift(self) -> bool:
        """Whether a drift that has recovered still shows in the days that the headline figures rest on."""
        window = self.decision.window
        ends = [
            each.closed for each in self.incidents if each.kind == IncidentKind.DRIFT and each.has_recovered
        ]
        return any(end and window and end > window.first for end in ends)

    def slices_with(self, *kinds: IncidentKind) -> list[Slice]:
        """Those that open incidents of these kinds name, the gravest first."""
        raised: list[Incident | Finding] = [*self.open_incidents, *self.decision.kept, *self._parts]
        named = (each.slice for each in raised if each.kind in kinds and not each.closed)
        return list(dict.fromkeys(named))

    def outputs_against(self, claim: Claim) -> list[str]:
        """The classes or quantiles whose findings refute it, or cast doubt on it."""
        kinds = *REFUTED_BY[claim], *DOUBTED_BY.get(claim, ())
        found = (each for each in self._parts if each.kind in kinds and not each.closed)
        return list(dict.fromkeys(name for each in found for name in each.outputs))

    @property
    def _parts(self) -> list[Finding]:
        return [part for each in self.findings for part in each.parts or (each,)]

    def slices_at_fault(self, *kinds: IncidentKind) -> list[Slice]:
        """One miscalibration incident also stands for every slice that is off in the same way."""
        named = self.slices_with(*kinds)
        if named and IncidentKind.MISCALIBRATION in kinds:
            named += slices_of(self.drift.slices.filter(status=SliceStatus.MISCALIBRATED.value))
        return list(dict.fromkeys(named))


def assess(history: History, standing: Sequence[Incident] = ()) -> Assessment:
    """`standing` is the ledger as the last run left it."""
    history = with_design(history)
    data = check_data(history)
    drift = check_drift(history, data.incomplete_days.union(history.rolled_back_days))
    decision = advise(history, data, drift.findings, standing)
    inputs, left = check_inputs(_without_excluded(history)).taking_in(data.findings)
    limits = check_limits(history, data.incomplete_days, standing)
    return Assessment(history, replace(data, findings=left), drift, decision, inputs=inputs, limits=limits)


def _without_excluded(history: History) -> History:
    return replace(
        history, days=history.days.filter([not history.model.excludes(day) for day in history.days["day"]])
    )
