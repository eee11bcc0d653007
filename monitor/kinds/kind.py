"""The questions that a kind of model answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

import polars as pl

from calibrant.monitor.edges import Binning
from calibrant.monitor.kinds.metric import Formulas, Metric
from calibrant.monitor.kinds.outputs import Outputs

WrittenKind = Literal["probability", "numeric", "multiclass"]
KindName = Literal[WrittenKind, "quantiles"]

# A table's columns are plain sums, but for these: weighted means, and weighted sums of products about them.
MEANS = ("mean_prediction", "mean_outcome")
MOMENTS = {
    "m2_prediction": ("mean_prediction", "mean_prediction"),
    "co_moment": ("mean_prediction", "mean_outcome"),
    "m2_outcome": ("mean_outcome", "mean_outcome"),
}


class Analysis(Enum):
    """What can be asked of some kinds and not of others."""

    BACKTESTS = auto()
    CONFUSION = auto()
    ERROR_SIZES = auto()  # their distribution, and the largest
    EARLY_WARNING = auto()
    RECALIBRATION = auto()
    CUTOFF = auto()
    SERVICE_LEVEL = auto()


@dataclass(frozen=True)
class Table:
    """One table of a summary: the sums of some terms, by day, slice and its own keys. Each also counts `n`."""

    rows: Callable[[pl.DataFrame], pl.DataFrame]
    """Of the usable rows, those that it covers, with the columns that its keys need."""
    keys: Mapping[str, Binning | None]
    """None for a column that is a key as it stands."""
    terms: Callable[[Sequence[str]], dict[str, pl.Expr]]
    """What a row adds to its cell, given the columns that the rows have."""
    implies_weights: bool = False
    """Without weights its weighted sums equal plain ones, and are copied from those, not stored."""
    of_outputs: str | None = None
    """For one that stacks a table of every output: that table's name."""


@dataclass(frozen=True)
class Words:
    """What sentences and charts call things. `{events}` stands for the model's `event_name`."""

    observed: str
    outcomes: str
    mean_outcome: str
    errors: str = "errors"
    predicted: str = "predicted"
    events: str | None = None
    """What its events are, where that is not the user's to say."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind:
    # Config
    name: KindName
    settings: frozenset[str]
    """The config keys that it takes, of those that some kind does not."""
    costs: tuple[str, str]
    """The keys of `costs` that price its two ways to be wrong."""
    example_costs: str
    """Those settings as `init` shows them: what they are for, and then a line of TOML for each."""

    # Rows
    limits: tuple[float, float] | None
    """The lowest and highest prediction that make sense, if there are such."""
    outcome_type: Literal["label", "amount"]
    """Labels are settled into events and non-events. Amounts are read as numbers."""
    checks: Callable[[Sequence[str]], dict[str, pl.Expr]]
    """Given the prediction columns: each reason to set a row aside, in order, and the rows that it applies to."""

    outputs: Outputs | None = None
    """If a row has several predictions. All else here is then of the model as a whole."""

    # Summary
    tables: Mapping[str, Table]
    has_outcome: pl.Expr
    """True for the cells of `bins` whose rows have one."""
    outline_bin: pl.Expr
    """The bin of the outline that a cell of `bins` falls in."""
    day_counts: Mapping[str, pl.Expr]
    """What a cell of `bins` that has outcomes adds to its day's `events` and `predicted`."""

    mean_score: pl.Expr
    """The mean prediction in a cell of `bins`."""
    scores_vary: pl.Expr
    """Whether the predictions in such a cell differ by more than rounding."""

    # Metrics. Those in tuples are named in the order shown.
    formulas: Formulas
    metrics: Mapping[str, Metric]
    headline: tuple[str, ...]
    """On a report's first screen."""
    calibration: str
    """Says how far the predictions are off, on the whole."""
    loss: str
    """What a model of this kind tries to make small."""
    per_slice: Mapping[str, str]
    """In a narrow table of slices or periods, each with a short title."""
    beside_ranking: tuple[str, ...]
    """In the report's table of slices, beside the means."""
    per_band: tuple[str, ...]
    """In a reliability table, beside the means and the bias."""
    over_time: tuple[str, ...]
    compared: tuple[str, ...]
    """Between a challenger and the champion."""
    redundant: frozenset[str]
    """Left out of an overview, since others there say the same."""
    band_mass: pl.Expr
    """What automatic bands share out equally, for `bins` pooled by bin."""
    band_capacity: pl.Expr
    """The most bands that such bins hold evidence for."""

    # Judgement
    quantile: float | None = None
    """The share of outcomes meant to lie at or under the prediction. None where it aims at the mean."""
    evidence_of_bias: pl.Expr
    """Over a table of metrics, in standard errors. Null where a bias is no fault."""
    reading: Callable[[Mapping[str, Any]], tuple[str, ...]] | None = None
    """Gives sentences on one row of metrics; none when nothing stands out."""
    analyses: frozenset[Analysis]
    words: Words

    @property
    def has_labels(self) -> bool:
        return self.outcome_type == "label"

    @property
    def is_biased_by_design(self) -> bool:
        return self.quantile is not None

    @property
    def of_each(self) -> "Kind":
        """The kind of each of its outputs, or itself if it has only one."""
        return self.outputs.each if self.outputs else self

    @property
    def has_cutoff(self) -> bool:
        """Whether the decision, of the model or of each output, is a cutoff and not the level of a forecast."""
        return self.of_each.offers(Analysis.CUTOFF)

    def given(self, outputs: tuple[str, ...]) -> "Kind":
        """With the metrics that depend on which outputs a model has, such as the coverage of each interval."""
        return self.outputs.given(outputs) if self.outputs and outputs else self

    def offers(self, analysis: Analysis) -> bool:
        return analysis in self.analyses


def outside(columns: Sequence[str], low: float, high: float) -> pl.Expr:
    """True too for null, and for NaN, which sorts above every number."""
    return ~pl.all_horizontal(pl.col(name).is_between(low, high).fill_null(False) for name in columns)


def row_weight(columns: Sequence[str]) -> pl.Expr:
    return pl.col("weight") if "weight" in columns else pl.lit(1.0)
