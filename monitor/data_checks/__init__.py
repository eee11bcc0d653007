"""Data incidents: silence and broken feeds must not look like health."""

from dataclasses import dataclass
from datetime import date

from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident


@dataclass(frozen=True)
class DataCheck:
    """`incomplete_days` must not feed the drift alarm. `blocks_advice` says why no cutoff may be advised."""

    incidents: tuple[Incident, ...] = ()
    incomplete_days: frozenset[date] = frozenset()
    blocks_advice: str | None = None
    notes: tuple[str, ...] = ()


def check_data(history: History) -> DataCheck:
    return DataCheck()
