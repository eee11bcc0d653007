"""The calibration alarm: drift, standing miscalibration and early warnings. docs/alerts.md has the method."""

from calibrant.monitor.drift.check import check_drift
from calibrant.monitor.drift.result import DriftCheck, normal_range

__all__ = ["DriftCheck", "check_drift", "normal_range"]
