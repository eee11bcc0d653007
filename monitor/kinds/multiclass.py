"""A model that gives each of several classes a probability. Each class is an output, set against all the others.

As a whole it is a probability model of being right: its prediction is the largest probability, and its event
is that this class came true. Only its log loss and Brier score rest on every class.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl
from polars import col

from calibrant.monitor.kinds import common
from calibrant.monitor.kinds.kind import Analysis, Kind, Table, Words, row_weight
from calibrant.monitor.kinds.metric import Metric, Undefined
from calibrant.monitor.kinds.outputs import Outputs, output_column, outputs_among
from calibrant.monitor.kinds.probability import PROBABILITY, log_loss, with_cost
from calibrant.monitor.stats.intervals import Interval
from calibrant.monitor.text import as_label

ROUNDING = 0.01  # times √classes: 3.5 standard deviations of a sum of probabilities that have two decimals


def _named(written: Iterable[str]) -> dict[str, str]:
    """Spelt as `label_text` in macros.sql spells a label."""
    names = {name: re.sub(r"^(\d+)[.,]0+$", r"\1", as_label(name)) for name in written}
    return dict(sorted(names.items(), key=lambda pair: re.sub(r"\d+", lambda n: n[0].zfill(20), pair[1])))


def is_not_adding_up(predictions: Sequence[str]) -> pl.Expr:
    return (pl.sum_horizontal(predictions) - 1).abs() > ROUNDING * math.sqrt(len(predictions))


def _checks(predictions: Sequence[str]) -> dict[str, pl.Expr]:
    return PROBABILITY.checks(predictions) | {
        "probabilities that do not add up to 1": is_not_adding_up(predictions),
        "a label that no column covers": col("outcome").is_not_null() & col("label").is_null(),
    }


def _as_whole(rows: pl.DataFrame) -> pl.DataFrame:
    """`outcome` comes as the place of the class, or −1. Of classes that tie, the first is the one predicted."""
    names = outputs_among(rows.columns)
    chances, classes = [col(output_column(name)) for name in names], pl.Enum(names)
    rows = rows.with_columns(
        prediction=pl.max_horizontal(chances),
        label=col("outcome").replace_strict(range(len(names)), names, default=None, return_dtype=classes),
    )
    is_top = zip(names, (chance == col("prediction") for chance in chances), strict=True)
    top = pl.coalesce(pl.when(test).then(pl.lit(name, classes)) for name, test in is_top)
    is_right = (col("label") == col("predicted")).fill_null(False)
    return rows.with_columns(predicted=top).with_columns(
        outcome=pl.when(col("outcome").is_not_null()).then(is_right).cast(pl.Int8)
    )


def _as_class(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    is_event = (col("label") == name).cast(pl.Int8)
    return with_cost(rows.with_columns(prediction=col(output_column(name)), outcome=is_event))


def _terms(columns: Sequence[str]) -> dict[str, pl.Expr]:
    chances = {name: col(output_column(name)).cast(pl.Float64) for name in outputs_among(columns)}
    of_label = pl.coalesce(pl.when(col("label") == name).then(chance) for name, chance in chances.items())
    brier = pl.sum_horizontal(chance**2 for chance in chances.values()) - 2 * of_label + 1
    return (
        PROBABILITY.tables["bins"].terms([name for name in columns if name != "cost"])
        | common.series_terms("log_loss", log_loss(of_label, pl.lit(1.0)), columns)
        | common.series_terms("score", brier, columns)
    )


_OUTPUTS = Outputs(
    noun="class",
    plural="classes",
    example='{ cat = "p_cat", dog = "p_dog" }',
    each=PROBABILITY,
    named=_named,
    settings=lambda name: {"event_name": f"cases of {name}"},
    as_whole=_as_whole,
    as_output=_as_class,
    given=lambda _: MULTICLASS,
    are_exclusive=True,
    averaged=("auc",),
)

_TABLES = {
    "bins": replace(PROBABILITY.tables["bins"], terms=_terms),
    "detail": PROBABILITY.tables["detail"],
    "confusion": Table(
        lambda rows: rows.drop_nulls("label"),
        {"label": None, "predicted": None},
        lambda columns: {"weight": row_weight(columns)},
    ),
    **_OUTPUTS.tables,
}

_OF_TOP_LABEL = PROBABILITY.metrics
_METRICS = {
    "accuracy": Metric(
        "Accuracy",
        col("mean_outcome"),
        "higher",
        interval=Interval(col("rate_low"), col("rate_high")),
        always_bounded=True,
    ),
    "mean_prediction": Metric("Mean confidence", col("mean_prediction")),
    "mean_outcome": Metric("Share predicted rightly", col("mean_outcome")),
    "bias": replace(_OF_TOP_LABEL["bias"], label="Confidence − accuracy"),
    "events": replace(_OF_TOP_LABEL["events"], label="Right predictions"),
    "observed_over_expected": replace(_OF_TOP_LABEL["observed_over_expected"], label="Accuracy ÷ confidence"),
    "z": _OF_TOP_LABEL["z"],
    "log_loss": _OF_TOP_LABEL["log_loss"],
    "brier": common.mean_score("Brier score"),
    "ece": replace(_OF_TOP_LABEL["ece"], label="Top-label ECE"),
    "ece_noise": _OF_TOP_LABEL["ece_noise"],
    "auc": Metric(
        "Macro AUC",
        col("mean_auc_of_outputs"),
        "higher",
        (Undefined("every outcome is the same", col("mean_auc_of_outputs").is_null()),),
        estimate=True,
    ),
}

_STORED = common.SERIES["log_loss"]  # a cell's rows no longer share one loss

MULTICLASS: Kind = replace(
    PROBABILITY,
    name="multiclass",
    settings=frozenset(
        name for name in PROBABILITY.settings if not name.startswith(("outcomes.", "predictions."))
    ),
    checks=_checks,
    tables=_TABLES,
    outputs=_OUTPUTS,
    formulas=replace(
        PROBABILITY.formulas,
        of_cells={name: each for name, each in PROBABILITY.formulas.of_cells.items() if name not in _STORED},
        series=("bias", "log_loss", "score"),
    ),
    metrics=_METRICS,
    headline=("log_loss", "accuracy", "auc"),
    loss="log_loss",
    per_slice={"accuracy": "Accuracy", "log_loss": "Log loss", "brier": "Brier", "ece": "ECE", "auc": "AUC"},
    beside_ranking=("log_loss", "accuracy"),
    over_time=("accuracy", "log_loss", "brier", "ece", "ece_noise", "auc"),
    redundant=frozenset({"mean_outcome", "z"}),
    analyses=frozenset({Analysis.CONFUSION}),
    words=Words(observed="Right", outcomes="{events}", mean_outcome="Accuracy", events="right predictions"),
)
