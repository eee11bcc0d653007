"""Something a person should look at."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

from calibrant.monitor.findings import ACCEPTED, RETIRED, SUPERSEDED, Finding, IncidentKind
from calibrant.monitor.policy import Severity, severity_of
from calibrant.monitor.slices import Slice


class Closing(StrEnum):
    """Why an incident closed. Only a recovery is good news."""

    RECOVERED = "recovered"
    REFERENCE_CHANGED = "reference changed"
    SETTINGS_CHANGED = "settings changed"
    RESTATED = "restated"  # the rows that it rested on were changed or given up
    RETIRED = RETIRED  # its slice is no longer scored
    ACCEPTED = ACCEPTED  # an input was not mended, and is taken as it now is
    SUPERSEDED = SUPERSEDED  # by another incident, or by the rules of a newer release


_ON_PREDICTION_DAYS = IncidentKind.DRIFT, IncidentKind.MISCALIBRATION, IncidentKind.RANKING


class Subject(NamedTuple):
    """What an incident's id is made from."""

    kind: str
    cause: str
    segment: str | None
    value: str | None


@dataclass(frozen=True, kw_only=True)
class Incident:
    """`cause` tells apart incidents of one kind and slice. `id` is given by the ledger and then kept.

    `raised` and `cleared` are the nights on which a run first reported it open, and closed. They are None where
    a ledger of format 1 did not record them.
    """

    id: str = ""
    model: str
    kind: IncidentKind
    cause: str
    segment: str | None = None
    value: str | None = None
    origin: Subject | None = None  # what it was first found as, if it has since moved or changed its kind
    feature: str | None = None
    outputs: tuple[str, ...] = ()  # the classes or quantiles that it names
    started: date | None = None
    opened: date
    closed: date | None = None
    closed_because: str | None = None  # a `Closing`, unless it closed before reasons were kept
    message: str
    raised: date | None = field(default=None, compare=False)
    cleared: date | None = field(default=None, compare=False)
    observed: float | None = None
    expected: float | None = None
    # The day on which someone took it on. All four are cleared if it comes back.
    acknowledged: date | None = None
    acknowledged_by: str | None = None
    acknowledged_until: date | None = None
    acknowledged_note: str | None = None
    finding: Finding | None = field(default=None, compare=False, repr=False)
    """Its numbers, on a night when it was found. The ledger keeps the words, `observed` and `expected`."""

    @property
    def slice(self) -> Slice:
        return Slice.of(self.segment, self.value)

    @property
    def severity(self) -> Severity:
        return severity_of(self.kind)

    @property
    def is_recomputed(self) -> bool:
        """Found afresh in all history each night, so its `opened` and a recovery's `closed` are prediction days."""
        return self.kind in _ON_PREDICTION_DAYS

    @property
    def has_recovered(self) -> bool:
        return self.closed_because == Closing.RECOVERED

    @property
    def prediction_days(self) -> dict[str, date]:
        """The day it dates `from`, and after a recovery the day it lasted `until`. Empty unless `is_recomputed`."""
        ended = {"until": self.closed} if self.closed and self.has_recovered else {}
        return {"from": self.started or self.opened} | ended if self.is_recomputed else {}

    @property
    def nights(self) -> dict[str, date]:
        return {name: night for name, night in (("raised", self.raised), ("cleared", self.cleared)) if night}

    @property
    def subject(self) -> Subject:
        return self.origin or Subject(self.kind, self.cause, self.segment, self.value)

    @property
    def record(self) -> dict[str, Any]:
        """As the ledger, `calibrant incidents` and Prefect's events give it."""
        fields = {name: value for name, value in vars(self).items() if name not in ("finding", "origin")}
        return fields | {"severity": self.severity, "outputs": list(self.outputs)}
