"""Read the rows, summarise them exactly, and gather every table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from numbers import Real
from os import PathLike
from typing import Any, Literal

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.evaluation.comparison import compare
from calibrant.monitor.evaluation.frames import readable
from calibrant.monitor.explain.rules import Explanation, explain_rows
from calibrant.monitor.kinds import KINDS, Analysis, KindName, foreign_settings, kind_of
from calibrant.monitor.metrics import MetricSettings, backtests, band_edges, metrics, reliability
from calibrant.monitor.metrics.design import with_shared_outcomes
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources import usable_rows
from calibrant.monitor.sources.absence import Absence
from calibrant.monitor.sources.features import INPUTS, columns_of
from calibrant.monitor.sources.repeats import IDS
from calibrant.monitor.summary import Summary, segment_column, summarise

LARGEST_ERRORS = 10


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. In every frame `model` names the prediction column."""

    kind: KindName
    source: str
    outcome: str
    weight: str | None
    settings: MetricSettings
    metrics: pl.DataFrame
    """A row for each model and slice."""
    comparison: pl.DataFrame | None
    """With several models: how each differs from the first, in each slice."""
    largest_errors: pl.DataFrame
    """`row` counts the data's rows from 1."""
    summaries: Mapping[str, Summary]
    left_out: tuple[tuple[str, int], ...]
    """The rows that count for no model, by reason."""
    where: str | None = None
    """The SQL condition that chose the rows of the source."""
    explanations: Mapping[str, Explanation] = field(default_factory=dict)
    """With `features`: where each model is off, as rules on them and the segments."""

    @property
    def quantile(self) -> float | None:
        return self.settings.quantile

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """Predicted against observed, for each model, slice and band."""
        return _stacked(
            {model: reliability(own, self._edges[model]) for model, own in self.summaries.items()}
        )

    @cached_property
    def backtests(self) -> pl.DataFrame | None:
        """For probability models: the p-values of each band, and of all bands where `band` is null."""
        if not kind_of(self).offers(Analysis.BACKTESTS):
            return None
        return _stacked({model: backtests(own, self._edges[model]) for model, own in self.summaries.items()})

    @property
    def readings(self) -> Mapping[str, tuple[str, ...]]:
        """For numeric models: what the metrics of all rows say, in plain words."""
        reading = kind_of(self).reading
        overall = self.metrics.filter(ALL_ROWS).to_dicts()
        return {record["model"]: reading(record) for record in overall} if reading else {}

    @cached_property
    def _edges(self) -> Mapping[str, tuple[float, ...]]:
        given = self.settings.bands
        return {model: band_edges(own) if given is None else given for model, own in self.summaries.items()}


def evaluate(
    data: pl.DataFrame | pl.LazyFrame | str | PathLike[str] | Source | Any,
    prediction: str | Sequence[str],
    outcome: str,
    *,
    kind: KindName = "probability",
    segments: str | Sequence[str] = (),
    features: str | Sequence[str] = (),
    weight: str | None = None,
    positive: object = (),
    negative: object = (),
    bands: Sequence[float] | None = None,
    quantile: float | None = None,
    variables: int | None = None,
    missing: Literal["unknown", "zero", "ignore"] = "unknown",
    target: str | Sequence[str] = (),
) -> Evaluation:
    """Score predictions against outcomes, exactly. The arguments name columns of `data`.

    `data` is a polars or pandas frame, an Arrow table, or the path of a Parquet or CSV file. Several
    `prediction` columns are compared with the first, on the rows that are usable for them all.
    `missing` says what an amount with no outcome is. Rows that agree in the `target` columns are forecasts of one
    outcome, and count as one in the intervals.
    Raises `UsageError` or `DataError` with the cause and the remedy.

    >>> rows = pl.DataFrame({"pd": [0.9, 0.2, 0.6, 0.1], "defaulted": [1, 0, 1, 0]})
    >>> round(evaluate(rows, "pd", "defaulted").metrics["brier"].item(), 3)
    0.055
    """
    models, segments = _distinct(prediction, "prediction"), _distinct(segments, "segment")
    features, target = _distinct(features, "feature"), _distinct(target, "target")
    _distinct([outcome], "outcome")
    _distinct(weight, "weight")
    labels = {"positive": _listed(positive), "negative": _listed(negative)}
    if not models:
        raise UsageError("No prediction column is named. Name at least one.")
    settings = _settings(kind, bands, quantile, variables, labels)
    data = readable(data, [*models, outcome, *segments, *features, *target, *([weight] if weight else [])])
    source = str(data.path) if isinstance(data, Source) else "the data"
    read = usable_rows(
        data,
        KINDS[kind],
        models,
        outcome,
        segments=segments,
        features=features,
        weight=weight,
        target=target,
        **labels,
    )
    known = _with_outcomes(read.rows, missing, kind, quantile)
    if known.is_empty():
        raise DataError(f"No row of {source} has an outcome in {outcome!r}. Check the file and the column.")
    left_out = (*read.set_aside, ("no outcome", len(read.rows) - len(known)))

    columns = columns_of(known, features, segments) if features else []
    rows = {
        model: known.drop(INPUTS).rename({f"prediction_{i}": "prediction"}) for i, model in enumerate(models)
    }
    summaries = {model: summarise(_in_order(own), kind, segments, exact=True) for model, own in rows.items()}
    leads = _leads(known, segments) if target else None
    if leads is not None:
        summaries = {model: with_shared_outcomes(own, leads) for model, own in summaries.items()}
    figures = _stacked({model: metrics(own, settings=settings) for model, own in summaries.items()})
    found = Evaluation(
        kind,
        source,
        outcome,
        weight,
        settings,
        figures,
        None,
        _stacked({model: _largest_errors(own) for model, own in rows.items()}),
        summaries,
        tuple((reason, count) for reason, count in left_out if count),
        data.where if isinstance(data, Source) else None,
    )
    if features:
        found = replace(
            found,
            explanations={model: explain_rows(own, columns, kind_of(found)) for model, own in rows.items()},
        )
    if len(models) == 1:
        return found
    return replace(found, comparison=compare(rows, figures, kind_of(found), segments, leads))


def _with_outcomes(rows: pl.DataFrame, missing: str, kind: KindName, quantile: float | None) -> pl.DataFrame:
    choices = ["unknown", "ignore", *([] if KINDS[kind].has_labels else ["zero"])]
    if missing not in choices:
        raise UsageError(
            f"A {kind} model takes no `missing` of {missing!r}. Choose from: {', '.join(choices)}."
        )
    if missing == "zero":
        return rows.with_columns(pl.col("outcome").fill_null(0))
    if missing == "unknown" and "zero" in choices and rows["outcome"].has_nulls():
        absence = Absence.of(rows["prediction_0"], rows["outcome"])
        if absence.is_of_zeros(quantile is not None):
            raise DataError(
                f"The outcomes seem to leave out zeros: hardly any is 0, and without the {absence.absent:,} blank "
                'ones the forecast would look too low. Set `missing` (or --missing) to "zero" if they are zeros, '
                'or to "ignore" if they are truly unknown.'
            )
    return rows.drop_nulls("outcome")


def _leads(rows: pl.DataFrame, segments: Sequence[str]) -> pl.DataFrame:
    """For each slice: how many forecasts its average row shares its target with, itself included."""
    slices = {None: pl.lit(None)} | {name: pl.col(segment_column(i)) for i, name in enumerate(segments)}
    return pl.concat(
        rows.group_by(IDS, value=value.cast(pl.String))
        .len()
        .group_by("value")
        .agg(leads=(pl.col("len").cast(pl.Float64) ** 2).sum() / pl.sum("len"))
        .with_columns(segment=pl.lit(name, pl.String))
        for name, value in slices.items()
    )


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorted once, the rows need no sorting in any slice. Narrow columns are the quickest to reorder."""
    narrow = rows.drop("row", IDS, r"^prediction_\d+$").cast({pl.String: pl.Categorical})
    return narrow[rows["prediction"].to_numpy().argsort()].with_columns(day=date.min)


def _stacked(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(table.select(pl.lit(model).alias("model"), pl.all()) for model, table in tables.items())


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence | set) and not isinstance(given, str) else [given]


def _distinct(given: str | Sequence[str] | None, role: str) -> list[str]:
    columns = _listed(given)
    if not all(isinstance(column, str) for column in columns):
        raise UsageError(f"The {role} is given by the name of its column. Put the values in the frame.")
    if len({column.strip().casefold() for column in columns}) < len(columns):
        raise UsageError(f"A {role} column is named twice. Remove the repeat.")
    return columns


def _settings(
    kind: KindName,
    bands: Sequence[float] | None,
    quantile: float | None,
    variables: int | None,
    labels: Mapping[str, list[Any]],
) -> MetricSettings:
    if kind not in KINDS:
        choices = " or ".join(f'"{name}"' for name in KINDS)
        raise UsageError(f"There is no kind {kind!r}. Choose {choices}.")
    given = {"quantile": quantile, "variables": variables} | {
        f"outcomes.{key}": labels[key] for key in labels
    }
    if wrong := [
        key.removeprefix("outcomes.") for key in given if given[key] and key in foreign_settings(kind)
    ]:
        raise UsageError(f"A {kind} model takes no `{wrong[0]}`. Remove it, or change the kind.")
    if labels["negative"] and not labels["positive"]:
        raise UsageError("`negative` is given without `positive`. Add the label of an event.")
    if quantile is not None and not 0 < quantile < 1:
        raise UsageError(f"The quantile {quantile} is not between 0 and 1. Write a fraction, such as 0.83.")
    if variables is not None and variables < 1:
        raise UsageError("`variables` counts the model's inputs. Give 1 or more.")
    if bands is None:
        return MetricSettings(None, quantile, variables)
    low, high = KINDS[kind].limits or (float("-inf"), float("inf"))
    on_scale = all(isinstance(edge, Real) and low <= float(edge) <= high for edge in bands)
    if not on_scale or any(a >= b for a, b in pairwise(bands)):
        raise UsageError("`bands` must be rising edges on the predictions' scale, such as 0.01, 0.05, 0.2.")
    return MetricSettings(tuple(float(edge) for edge in bands if low < edge < high), quantile, variables)


def _largest_errors(rows: pl.DataFrame) -> pl.DataFrame:
    errors = rows.select("row", pl.col("prediction", "outcome").cast(pl.Float64))
    errors = errors.with_columns(error=pl.col("prediction") - pl.col("outcome"))
    return errors.lazy().sort(-pl.col("error").abs(), "row").head(LARGEST_ERRORS).collect()
