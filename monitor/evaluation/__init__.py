"""Score one file or frame exactly, with no config and no store."""

from calibrant.monitor.evaluation.result import Evaluation
from calibrant.monitor.evaluation.scoring import evaluate

__all__ = ["Evaluation", "evaluate"]
