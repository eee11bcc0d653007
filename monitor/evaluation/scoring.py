"""Read the rows, summarise them exactly, and gather every table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from itertools import pairwise
from numbers import Real
from os import PathLike
from typing import Any, Literal

import polars as pl

from calibrant.monitor.config import Costs, Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.evaluation.comparison import compare
from calibrant.monitor.evaluation.frames import readable
from calibrant.monitor.evaluation.outputs import long_form_of, output_columns, planned
from calibrant.monitor.explain.rules import Explanation, explain_rows
from calibrant.monitor.kinds import KINDS, Analysis, Kind, KindName, foreign_settings, kind_name, kind_of
from calibrant.monitor.kinds.outputs import OUTPUTS, output_column
from calibrant.monitor.metrics import GROUP, MetricSettings, backtests, band_edges, metrics, reliability
from calibrant.monitor.metrics.design import with_shared_outcomes
from calibrant.monitor.metrics.outputs import confusion, coverage
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources import usable_rows
from calibrant.monitor.sources.absence import Absence
from calibrant.monitor.sources.features import INPUTS, columns_of
from calibrant.monitor.sources.repeats import IDS
from calibrant.monitor.summary import Summary, segment_column, summarise

LARGEST_ERRORS = 10
WHOLE = pl.col("output").is_null()

_Part = tuple[str, str | None, Summary]  # a model, an output or None for the whole, and its summary


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. In every frame `model` names the prediction column, or the first and last output's."""

    kind: KindName
    source: str
    outcome: str
    weight: str | None
    settings: MetricSettings
    metrics: pl.DataFrame
    """A row for each model and slice, with no `output`. Those of each class or quantile follow."""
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
    of_outputs: Mapping[str, Callable[[], Summary]] = field(default_factory=dict, repr=False)
    """Each makes an output's summary anew, so that no two need be held at once."""
    costs: Costs = field(default_factory=Costs)
    plan: pl.DataFrame | None = None
    """With `short` and `long`: what planning on each quantile would have cost, and which `is_advised`."""

    @property
    def quantile(self) -> float | None:
        return self.settings.quantile

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.of_outputs)

    @property
    def overall(self) -> dict[str, dict[str, Any]]:
        """Each model's metrics, as a whole and on all rows."""
        return {record["model"]: record for record in self.metrics.filter(ALL_ROWS, WHOLE).to_dicts()}

    @property
    def each_output(self) -> dict[str, dict[str, Any]]:
        """Each output's metrics on all rows."""
        return {record["output"]: record for record in self.metrics.filter(ALL_ROWS, ~WHOLE).to_dicts()}

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """Predicted against observed, for each model, output, slice and band."""
        return self._in_bands(reliability, self._parts())

    @cached_property
    def backtests(self) -> pl.DataFrame | None:
        """For probability models and each class: the p-values of each band, and of all bands where `band` is null."""
        kind = kind_of(self).of_each if self.outputs else kind_of(self)
        if not kind.offers(Analysis.BACKTESTS):
            return None
        return self._in_bands(backtests, (part for part in self._parts() if part[2].kind == kind.name))

    @cached_property
    def confusion(self) -> pl.DataFrame | None:
        """For classes, in each slice: `n` rows had this `label`, where that class was `predicted` as the likeliest."""
        if not kind_of(self).offers(Analysis.CONFUSION):
            return None
        return _stacked({model: confusion(own) for model, own in self.summaries.items()})

    @cached_property
    def coverage(self) -> pl.DataFrame | None:
        """For quantiles, in each slice: the `claimed` and `observed` share of outcomes from `lower` to `upper`."""
        if not self.outputs or kind_of(self).has_labels:
            return None
        tables = []
        for rows in self.metrics.partition_by(GROUP):
            whole, *each = rows.to_dicts()
            covered = coverage(whole, {own["output"]: own for own in each})
            tables.append(
                rows.select("model", *GROUP).head(1).join(covered, how="cross", maintain_order="right")
            )
        return pl.concat(tables)

    @property
    def readings(self) -> Mapping[str, tuple[str, ...]]:
        """For numeric models: what the metrics of all rows say, in plain words."""
        reading = kind_of(self).reading
        return {model: reading(record) for model, record in self.overall.items()} if reading else {}

    def in_brief(self) -> "Evaluation":
        """Its tables of bands and of confusions are of the whole on all rows, and so cost less."""
        return replace(
            self,
            summaries={model: own.filter(ALL_ROWS) for model, own in self.summaries.items()},
            of_outputs={},
        )

    def _parts(self) -> Iterator[_Part]:
        for model, own in self.summaries.items():
            yield model, None, own
            yield from ((model, output, make()) for output, make in self.of_outputs.items())

    def _in_bands(
        self, table: Callable[[Summary, Sequence[float]], pl.DataFrame], parts: Iterator[_Part]
    ) -> pl.DataFrame:
        given = self.settings.bands
        return pl.concat(
            (
                _named(table(own, band_edges(own) if given is None else given), model, output)
                for model, output, own in parts
            ),
            how="diagonal",
        )


def evaluate(
    data: pl.DataFrame | pl.LazyFrame | str | PathLike[str] | Source | Any,
    prediction: str | Sequence[str] | Mapping[Any, str],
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
    short: float | str | None = None,
    long: float | str | None = None,
    output: str | None = None,
    outputs: Sequence[object] = (),
    id: str | Sequence[str] = (),
) -> Evaluation:
    """Score predictions against outcomes, exactly. The arguments name columns of `data`.

    `data` is a polars or pandas frame, an Arrow table, or the path of a Parquet or CSV file. Several
    `prediction` columns are compared with the first, on the rows that are usable for them all. A dict gives the
    column of each class or quantile of one model, and `short` and `long` then choose the quantile to plan on.
    In long form, `output` says which of `outputs` (by default, all) a row holds, and `id` tells predictions apart.
    `missing` says what an amount with no outcome is. Rows that agree in the `target` columns are forecasts of one
    outcome, and count as one in the intervals.
    Raises `UsageError` or `DataError` with the cause and the remedy.

    >>> rows = pl.DataFrame({"pd": [0.9, 0.2, 0.6, 0.1], "defaulted": [1, 0, 1, 0]})
    >>> round(evaluate(rows, "pd", "defaulted").metrics["brier"].item(), 3)
    0.055
    """
    if kind not in KINDS:
        raise UsageError(f'There is no kind {kind!r}. Choose "probability" or "numeric" or "multiclass".')
    kind = kind_name(kind, bool(output) or isinstance(prediction, Mapping))
    segments = _distinct(segments, "segment")
    scores, named = (
        (_distinct(_listed(prediction), "prediction"), {}) if output else _predictions(prediction, kind)
    )
    models, ids = [f"{scores[0]} to {scores[-1]}"] if named else scores, _distinct(id, "id")
    if not output and (ids or len(outputs)):
        raise UsageError(
            "`id` and `outputs` are for long form. Name the column of levels or classes as `output`."
        )
    features, target = _distinct(features, "feature"), _distinct(target, "target")
    _distinct([outcome], "outcome")
    _distinct(weight, "weight")
    labels = {"positive": _listed(positive), "negative": _listed(negative)}
    settings = _settings(kind, bands, quantile, variables, labels)
    costs = _costs(short, long, kind)
    others = [name for name in (weight, short, long, output, *ids) if name and isinstance(name, str)]
    data = readable(data, [*scores, outcome, *segments, *features, *target, *others])
    source = str(data.path) if isinstance(data, Source) else "the data"
    long_form = long_form_of(data, kind, scores, output, [*outputs], ids) if output else None
    named = {name: output_column(name) for name in long_form.outputs} if long_form else named
    read = usable_rows(
        data,
        KINDS[kind],
        named or scores,
        outcome,
        segments=segments,
        features=features,
        weight=weight,
        target=target,
        costs=costs.model_dump(exclude_defaults=True) if costs.per_row else None,
        long_form=long_form,
        **labels,
    )
    known = _with_outcomes(read.rows, missing, kind, quantile or KINDS[kind].quantile)
    if known.is_empty():
        raise DataError(f"No row of {source} has an outcome in {outcome!r}. Check the file and the column.")
    left_out = (*read.set_aside, ("no outcome", len(read.rows) - len(known)))

    columns = columns_of(known, features, segments) if features else []
    rows = {
        model: known.drop(INPUTS).rename({f"prediction_{i}": "prediction"}) for i, model in enumerate(models)
    }
    leads = _leads(known, segments) if target else None
    summaries = {model: _summary(own, kind, segments, leads) for model, own in rows.items()}
    of_outputs = {name: partial(_summary, rows[models[0]], kind, segments, leads, name) for name in named}
    figures = _metrics(summaries, of_outputs, KINDS[kind], settings)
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
        of_outputs=of_outputs,
        costs=costs,
        plan=_stacked({models[0]: planned(rows[models[0]], kind, costs)}) if costs.short else None,
    )
    if features:
        found = replace(
            found,
            explanations={model: explain_rows(own, columns, kind_of(found)) for model, own in rows.items()},
        )
    if len(models) == 1:
        return found
    return replace(found, comparison=compare(rows, figures, kind_of(found), segments, leads))


def _predictions(given: Any, kind: KindName) -> tuple[list[str], dict[str, str]]:
    """The columns, and that of each output if there are such. Classes that are given no names have their columns'."""
    if any(isinstance(each, Mapping) for each in _listed(given)) and not isinstance(given, Mapping):
        raise UsageError("Models of several classes or quantiles are not compared. Evaluate each on its own.")
    columns = _distinct([*given.values()] if isinstance(given, Mapping) else given, "prediction")
    if not columns:
        raise UsageError("No prediction column is named. Name at least one.")
    if not (isinstance(given, Mapping) or KINDS[kind].outputs):
        return columns, {}
    outputs = output_columns(given if isinstance(given, Mapping) else {name: name for name in columns}, kind)
    return list(outputs.values()), outputs


def _costs(short: float | str | None, long: float | str | None, kind: KindName) -> Costs:
    if (short, long) == (None, None):
        return Costs()
    if not KINDS[kind].outputs or KINDS[kind].has_labels:
        raise UsageError(
            "`short` and `long` choose among a forecast's quantiles. Give the column of each, or remove them. "
            "For a forecast in one column, set `quantile` to short ÷ (short + long)."
        )
    try:
        return Costs(short=short, long=long)
    except ValueError:
        raise UsageError("Give both `short` and `long`, each as a cost over 0 or as a column.") from None


def _summary(
    rows: pl.DataFrame, kind: KindName, segments: Sequence[str], leads: pl.DataFrame | None, output: str = ""
) -> Summary:
    if output and (outputs := KINDS[kind].outputs):
        rows, kind = outputs.as_output(rows, output).drop(OUTPUTS), outputs.each.name
    summary = summarise(_in_order(rows), kind, segments, exact=True)
    return summary if leads is None else with_shared_outcomes(summary, leads)


def _metrics(
    summaries: Mapping[str, Summary],
    of_outputs: Mapping[str, Callable[[], Summary]],
    kind: Kind,
    settings: MetricSettings,
) -> pl.DataFrame:
    def of_output(name: str) -> pl.DataFrame:
        assert kind.outputs
        own = replace(settings, quantile=kind.outputs.settings(name).get("quantile"))
        return _named(metrics(of_outputs[name](), settings=own), next(iter(summaries)), name)

    each = list(map(of_output, of_outputs))
    together = pl.concat(each) if each else None
    wholes = [
        _named(metrics(own, settings=settings, of_outputs=together), model)
        for model, own in summaries.items()
    ]
    return pl.concat([*wholes, *each], how="diagonal")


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


def _named(table: pl.DataFrame, model: str, output: str | None = None) -> pl.DataFrame:
    return table.select(
        pl.lit(model).alias("model"), *GROUP, pl.lit(output, pl.String).alias("output"), pl.exclude(GROUP)
    )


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
