"""How a page names and writes the figures of a model, from what its kind declares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from calibrant.monitor.kinds import Declared, Kind, kind_of
from calibrant.monitor.text import counted
from calibrant.reports import scales
from calibrant.reports.formats import Format, Record, Unit, amount, fitted, percent, points, ratio, signed


class Shown(NamedTuple):
    """One metric, as a figure or a chart."""

    title: str
    note: str
    unit: Unit


_HEADLINES = {
    "observed_over_expected": Shown("Observed ÷ predicted", "1 is exactly right", ratio),
    "brier": Shown("Error (Brier score)", "Lower is better", amount),
    "auc": Shown("Ranking power (AUC)", "0.5 is guessing, 1 is perfect", amount),
    "bias": Shown("Bias", "Predicted minus actual", signed),
    "mae": Shown("Average miss (MAE)", "Lower is better", amount),
    "rmse": Shown("Error (RMSE)", "Lower is better", amount),
    "accuracy": Shown("Accuracy", "How often the likeliest class came true", percent),
    "log_loss": Shown("Error (log loss)", "Lower is better", amount),
    "wis": Shown("Weighted interval score", "Lower is better", amount),
    "pinball": Shown("Pinball loss", "Lower is better", amount),
}
_TRENDS_OF_RATES = {
    "bias": Shown("Bias, in percentage points", "Below zero, predictions were too low.", points),
    "ece": Shown("Calibration error (ECE), in percentage points", "Lower is better.", Unit(100, " pts")),
    "brier": Shown("Brier score", "The average squared error. Lower is better.", amount),
    "rmse": Shown("RMSE", "The square root of the Brier score. Lower is better.", amount),
}
_TRENDS_OF_AMOUNTS = {
    "bias": Shown("Bias", "Predicted minus actual. Below zero, predictions were too low.", signed),
    "mae": Shown("Average miss (MAE)", "Lower is better.", amount),
    "rmse": Shown("RMSE", "A typical error, with large ones counting most. Lower is better.", amount),
}


@dataclass(frozen=True)
class Terms:
    kind: Kind

    @cached_property
    def is_rate(self) -> bool:
        """Its predictions are written as percentages."""
        return self.kind.limits == (0, 1)

    @property
    def is_judged_by_coverage(self) -> bool:
        return self.kind.is_biased_by_design

    @property
    def outcome(self) -> str:
        return self.kind.words.observed

    @property
    def tick(self) -> scales.Label:
        return scales.percentage if self.is_rate else scales.plain

    @property
    def labels(self) -> dict[str, str]:
        return {name: metric.label for name, metric in self.kind.metrics.items()}

    @property
    def headline(self) -> dict[str, Shown]:
        intervals = {
            name: Shown(self.labels[name], "Too few means too narrow", percent) for name in self.kind.headline
        }
        return {name: _HEADLINES.get(name, intervals[name]) for name in self.kind.headline}

    @property
    def trends(self) -> Mapping[str, Shown]:
        """The metrics that get a small chart over time."""
        usual = _TRENDS_OF_RATES if self.is_rate else _TRENDS_OF_AMOUNTS
        if not self.kind.outputs:
            return usual
        return {
            name: shown for name, shown in {**usual, **self.headline}.items() if name in self.kind.over_time
        }

    def level(self, row: Record) -> Format:
        """For a row's mean prediction and outcome. Three figures would write 1,013.2 and 1,013.4 alike."""
        if self.is_rate:
            return percent
        return fitted(amount, row, "mean_outcome" if "mean_outcome_low" in row else "bias")

    def compare(self, row: Record) -> str:
        show = self.level(row)
        both = f"{show(row['mean_outcome'])}, predicted {show(row['mean_prediction'])}"
        return f"{self.outcome} {both}\n{counted(row['n'], 'row')}"


def terms_of(model: Declared) -> Terms:
    return Terms(kind_of(model))
