"""An assessment becomes a self-contained HTML page. docs/report.md describes it."""

from calibrant.reports.evaluation import write_evaluation
from calibrant.reports.index import write_index
from calibrant.reports.nightly import write_report

__all__ = ["write_evaluation", "write_index", "write_report"]
