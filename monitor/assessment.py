"""Everything that a night concludes about one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from calibrant.monitor.data_checks import DataCheck, check_data
from calibrant.monitor.decisions import TONIGHT, Decision, Question, decide
from calibrant.monitor.drift import DriftCheck, check_drift
from calibrant.monitor.history import History
from calibrant.monitor.incident import GRAVEST_FIRST, Incident

Status = Literal["incident", "waiting", "healthy"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    headline: str


@dataclass(frozen=True)
class Assessment:
    """`incidents` holds open and closed ones. They have ids once the ledger has seen them."""

    history: History
    data: DataCheck
    drift: DriftCheck
    decision: Decision
    incidents: tuple[Incident, ...]

    @property
    def open_incidents(self) -> list[Incident]:
        """The gravest first."""
        still_open = (incident for incident in self.incidents if incident.closed is None)
        return sorted(still_open, key=lambda incident: GRAVEST_FIRST.index(incident.kind))

    @property
    def verdict(self) -> Verdict:
        if incidents := self.open_incidents:
            more = len(incidents) - 1
            others = f" {more} more {'incident is' if more == 1 else 'incidents are'} open." if more else ""
            return Verdict("incident", incidents[0].message + others)
        if reason := self.data.resting or self.drift.waiting:
            return Verdict("waiting", reason)
        return Verdict(
            "healthy", f"No sign of drift in the predictions made up to {self.history.mature_days[-1]}."
        )


def assess(history: History, standing: Sequence[Incident] = ()) -> Assessment:
    """`standing` is the ledger as the last run left it."""
    data = check_data(history)
    drift = check_drift(history, data.incomplete_days)
    decision = advise(history, data, drift, standing)
    return Assessment(
        history, data, drift, decision, (*data.incidents, *drift.incidents, *decision.incidents)
    )


def advise(
    history: History,
    data: DataCheck,
    drift: DriftCheck,
    standing: Sequence[Incident],
    question: Question = TONIGHT,
) -> Decision:
    """The decision, on the days that the checks leave for it."""
    passed, horizon = drift.passed_days, timedelta(history.model.horizon_days)
    # Advice that a past drift brought about must be proven afresh, or noise alone would keep it open.
    standing = [past for past in standing if past.opened - horizon not in passed]
    skip = data.incomplete_days | passed
    return decide(history, drift.began, data.blocks_advice, standing, question, skip)
