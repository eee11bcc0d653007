"""Metrics and tables from a summary, written once for the store and for `evaluate`. See docs/metrics.md."""

from calibrant.monitor.metrics.backtests import backtests
from calibrant.monitor.metrics.bands import band_edges, psi, reliability, score_distribution
from calibrant.monitor.metrics.design import distinct_events, with_design
from calibrant.monitor.metrics.histogram import error_distribution
from calibrant.monitor.metrics.periods import GROUP, Period
from calibrant.monitor.metrics.table import MetricSettings, metrics, model_metrics

__all__ = [
    "GROUP",
    "MetricSettings",
    "Period",
    "backtests",
    "band_edges",
    "distinct_events",
    "error_distribution",
    "metrics",
    "model_metrics",
    "psi",
    "reliability",
    "score_distribution",
    "with_design",
]
