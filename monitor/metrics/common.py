"""Totals and metrics that mean the same for both kinds of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from calibrant.monitor.metrics.groups import Floats, Groups, Mask
from calibrant.monitor.metrics.metric import Gap, Interval, Metric, positive, symmetric
from calibrant.monitor.metrics.pool import Columns, MetricSettings, same_slice
from calibrant.monitor.summary import Summary


@dataclass(frozen=True)
class Totals(ABC):
    """Arrays with a figure for each group of cells. Each is computed on first use, so unasked metrics are free."""

    summary: Summary
    keys: Sequence[str]
    settings: MetricSettings
    reference: Self | None = None

    @cached_property
    @abstractmethod
    def groups(self) -> pl.DataFrame:
        """The keys of each group, in order."""

    @cached_property
    @abstractmethod
    def sums(self) -> Columns:
        """Named as in a numeric model's summary. `rounding` is the relative error that they may have."""

    @cached_property
    @abstractmethod
    def centred(self) -> Columns:
        """The `centred_sums`."""

    def __getitem__(self, name: str) -> Floats:
        return self.sums[name]

    def mean(self, terms: str) -> Floats:
        return self[terms] / self["weight"]

    def variance_of_mean(self, terms: str, w2_terms: str, w2_squares: str) -> Floats:
        """Σw²(x − mean)² ÷ (Σw)², which holds whatever the weights stand for."""
        mean = self.mean(terms)
        return (self[w2_squares] - 2 * mean * self[w2_terms] + mean**2 * self["weight_sq"]) / self[
            "weight"
        ] ** 2

    def loss_interval(self, terms: str, w2_terms: str, w2_squares: str) -> Interval:
        return positive(
            self.mean(terms), self.variance_of_mean(terms, w2_terms, w2_squares), self.effective_rows
        )

    def variance(self, side: str) -> Floats:
        return self.centred[f"m2_{side}"] / self["weight"]

    def is_constant(self, side: str) -> Mask:
        """A spread this small beside the mean is rounding noise."""
        return np.sqrt(self.variance(side)) <= self["rounding"] * np.abs(self[f"mean_{side}"])

    @property
    def effective_rows(self) -> Floats:
        return self["weight"] ** 2 / self["weight_sq"]

    @property
    def bias_variance(self) -> Floats:
        return self.variance_of_mean("sum_error", "w2_error", "w2_sq_error")

    @cached_property
    def baseline(self) -> Floats:
        """The slice's mean outcome in the reference, or its own where there is none."""
        if self.reference is None:
            return self["mean_outcome"]
        means = np.where(self.reference["weight"] > 0, self.reference["mean_outcome"], np.nan)
        found = np.append(means, np.nan)[same_slice(self.groups, self.reference.groups)]
        return np.where(np.isnan(found), self["mean_outcome"], found)

    @property
    def baseline_mse(self) -> Floats:
        return self.variance("outcome") + (self["mean_outcome"] - self.baseline) ** 2


def centred_sums(groups: Groups, weight: Floats, prediction: Floats, outcome: Floats) -> dict[str, Floats]:
    """The squares and products of points' distances from their group's means."""
    # The second centring takes out the rounding error of the first.
    p, y = (groups.centred(groups.centred(side, weight), weight) for side in (prediction, outcome))
    products = {"m2_prediction": (p, p), "m2_outcome": (y, y), "co_moment": (p, y)}
    return {name: groups.total(weight * one * other) for name, (one, other) in products.items()}


def correlation(sums: Columns) -> Floats:
    spread: Floats = np.sqrt(sums["m2_prediction"]) * np.sqrt(sums["m2_outcome"])
    return (sums["co_moment"] / spread).clip(-1, 1)


def _mse_interval(t: Totals) -> Interval:
    return t.loss_interval("sq_error", "w2_sq_error", "w2_quartic_error")


def _rmse_interval(t: Totals) -> Interval:
    low, high = _mse_interval(t)
    return np.sqrt(low), np.sqrt(high)


SAME_OUTCOMES = Gap[Totals]("every outcome is the same", lambda t: t.is_constant("outcome"))
NO_SPREAD = (
    SAME_OUTCOMES,
    Gap[Totals]("every prediction is the same", lambda t: t.is_constant("prediction")),
)
_PERFECT_BASELINE = Gap[Totals](
    "the baseline makes no error", lambda t: np.sqrt(t.baseline_mse) <= 1e-13 * np.abs(t.baseline)
)

METRICS: dict[str, Metric[Totals]] = {
    "mean_prediction": Metric("Mean prediction", lambda t: t["mean_prediction"]),
    "mean_outcome": Metric("Mean outcome", lambda t: t["mean_outcome"]),
    "bias": Metric(
        "Bias",
        lambda t: t.mean("sum_error"),
        interval=lambda t: symmetric(t.mean("sum_error"), t.bias_variance, t.effective_rows),
    ),
    "mae": Metric(
        "MAE",
        lambda t: t.mean("abs_error"),
        "lower",
        interval=lambda t: t.loss_interval("abs_error", "w2_abs_error", "w2_sq_error"),
    ),
    "mse": Metric("MSE", lambda t: t.mean("sq_error"), "lower", interval=_mse_interval),
    "rmse": Metric("RMSE", lambda t: np.sqrt(t.mean("sq_error")), "lower", interval=_rmse_interval),
    "r2": Metric("R²", lambda t: 1 - t.mean("sq_error") / t.variance("outcome"), "higher", (SAME_OUTCOMES,)),
    "pearson": Metric("Pearson r", lambda t: correlation(t.centred), "higher", NO_SPREAD),
    "pearson_squared": Metric("Pearson r²", lambda t: correlation(t.centred) ** 2, "higher", NO_SPREAD),
    "baseline": Metric("Baseline prediction", lambda t: t.baseline),
    "baseline_rmse": Metric("Baseline RMSE", lambda t: np.sqrt(t.baseline_mse)),
    "skill": Metric(
        "Skill over the baseline",
        lambda t: 1 - t.mean("sq_error") / t.baseline_mse,
        "higher",
        (_PERFECT_BASELINE,),
    ),
}
