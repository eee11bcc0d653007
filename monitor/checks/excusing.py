"""What the config has said to expect is no fault of the data."""

from datetime import date, timedelta

from calibrant.monitor.checks.findings import DataFinding, PredictionsCollapsed, PredictionsStopped
from calibrant.monitor.config import Model


def is_excused(finding: DataFinding, model: Model, as_of: date) -> bool:
    """A fault of excluded days alone, or the silence of a model that has retired."""
    if (
        isinstance(finding, PredictionsStopped | PredictionsCollapsed)
        and model.has_retired(as_of)
        and not finding.closed
    ):
        return True
    if isinstance(finding, PredictionsStopped):
        silent = (finding.last + timedelta(n + 1) for n in range((as_of - finding.last).days))
        return sum(not model.excludes(day) for day in silent) < (finding.opened - finding.last).days
    return bool(finding.days) and all(map(model.excludes, finding.days))
