"""Read the rows, summarise them exactly, and gather every table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from os import PathLike
from typing import Any, Literal

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.evaluation.arguments import (
    as_list,
    checked_columns,
    checked_costs,
    checked_predictions,
    checked_settings,
)
from calibrant.monitor.evaluation.comparison import compare, leads_by_slice
from calibrant.monitor.evaluation.frames import readable
from calibrant.monitor.evaluation.outputs import long_form_of, priced_plan
from calibrant.monitor.evaluation.result import Evaluation, labelled, stacked
from calibrant.monitor.explain.rules import explain_rows
from calibrant.monitor.kinds import KINDS, Kind, KindName, kind_in_words, kind_name, kind_of
from calibrant.monitor.kinds.outputs import OUTPUTS, output_column
from calibrant.monitor.metrics import MetricSettings, metrics
from calibrant.monitor.metrics.design import with_shared_outcomes
from calibrant.monitor.sources import usable_rows
from calibrant.monitor.sources.absence import Absence
from calibrant.monitor.sources.features import INPUTS, columns_of
from calibrant.monitor.sources.repeats import IDS
from calibrant.monitor.summary import Summary, summarise

LARGEST_ERRORS = 10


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
    segments = checked_columns(segments, "segment")
    scores, named = checked_predictions(prediction, kind, is_long=bool(output))
    models = [f"{scores[0]} to {scores[-1]}"] if named else scores
    ids = checked_columns(id, "id")
    if not output and (ids or len(outputs)):
        raise UsageError(
            "`id` and `outputs` are for long form. Name the column of levels or classes as `output`."
        )
    features, target = checked_columns(features, "feature"), checked_columns(target, "target")
    checked_columns([outcome], "outcome")
    checked_columns(weight, "weight")
    labels = {"positive": as_list(positive), "negative": as_list(negative)}
    settings = checked_settings(kind, bands, quantile, variables, labels)
    costs = checked_costs(short, long, kind)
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
    leads = leads_by_slice(known, segments) if target else None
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
        stacked({model: _largest_errors(own) for model, own in rows.items()}),
        summaries,
        tuple((reason, count) for reason, count in left_out if count),
        data.where if isinstance(data, Source) else None,
        of_outputs=of_outputs,
        costs=costs,
        plan=stacked({models[0]: priced_plan(rows[models[0]], kind, costs)}) if costs.short else None,
    )
    if features:
        found = replace(
            found,
            explanations={model: explain_rows(own, columns, kind_of(found)) for model, own in rows.items()},
        )
    if len(models) == 1:
        return found
    return replace(found, comparison=compare(rows, figures, kind_of(found), segments, leads))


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
        return labelled(metrics(of_outputs[name](), settings=own), next(iter(summaries)), name)

    each = list(map(of_output, of_outputs))
    together = pl.concat(each) if each else None
    wholes = [
        labelled(metrics(own, settings=settings, of_outputs=together), model)
        for model, own in summaries.items()
    ]
    return pl.concat([*wholes, *each], how="diagonal")


def _with_outcomes(rows: pl.DataFrame, missing: str, kind: KindName, quantile: float | None) -> pl.DataFrame:
    choices = ["unknown", "ignore", *([] if KINDS[kind].has_labels else ["zero"])]
    if missing not in choices:
        raise UsageError(
            f"A {kind_in_words(kind)} model takes no `missing` of {missing!r}. Choose from: {', '.join(choices)}."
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


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorted once, the rows need no sorting in any slice. Narrow columns are the quickest to reorder."""
    narrow = rows.drop("row", IDS, r"^prediction_\d+$").cast({pl.String: pl.Categorical})
    return narrow[rows["prediction"].to_numpy().argsort()].with_columns(day=date.min)


def _largest_errors(rows: pl.DataFrame) -> pl.DataFrame:
    errors = rows.select("row", pl.col("prediction", "outcome").cast(pl.Float64))
    errors = errors.with_columns(error=pl.col("prediction") - pl.col("outcome"))
    return errors.lazy().sort(-pl.col("error").abs(), "row").head(LARGEST_ERRORS).collect()
