"""Which columns hold a model's classes or quantiles, and which quantile to plan on."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.config_sources import Source, named_outputs
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import KINDS, KindName
from calibrant.monitor.kinds.outputs import MOST_OUTPUTS, outputs_among
from calibrant.monitor.sources.long_form import LongForm
from calibrant.monitor.sources.single_file import outputs_in
from calibrant.monitor.sources.table import folded
from calibrant.monitor.summary import summarise

_TWICE = "The predictions name a class or quantile twice. Give each once, and evaluate one model at a time."


def output_columns(prediction: Mapping[Any, str], kind: KindName) -> dict[str, str]:
    """Each output in its one spelling, and its column. A key may be a number, as in scikit-learn's `classes_`."""
    outputs = KINDS[kind].outputs
    if outputs is None:
        raise UsageError(
            'The predictions are named as outputs. Set `kind` (or --kind) to "multiclass" for classes, '
            'or to "numeric" for quantiles.'
        )
    if not 2 <= len(prediction) <= MOST_OUTPUTS:
        raise UsageError(
            f"Give a prediction column for each of 2 to {MOST_OUTPUTS} {outputs.plural}, not for {len(prediction)}. "
            + ("One column is a probability model." if outputs.are_exclusive else "For one, set `quantile`.")
        )
    written = {str(name): column for name, column in prediction.items()}
    if len(written) < len(prediction):
        raise UsageError(_TWICE)
    try:
        named = named_outputs(kind, written)
    except ValueError as error:
        raise UsageError(f"The prediction {str(error).replace(' in `value`', '')}.") from None
    assert isinstance(named, dict)
    return named


def long_form_of(
    data: Source | pl.DataFrame,
    kind: KindName,
    value: Sequence[str],
    output: str,
    listed: Sequence[object],
    ids: Sequence[str],
) -> LongForm:
    """With none `listed`, the outputs are all that the data has."""
    if len(value) != 1:
        raise UsageError("In long form, the prediction is one column. Name only that.")
    if not ids or folded(output) in map(folded, ids):
        raise UsageError(
            "In long form, `id` (or --id) must name the columns that tell one prediction from another, "
            f"without {output!r}."
        )
    are_classes = KINDS[kind].has_labels
    listed = listed or outputs_in(data, output, are_classes)
    if len(listed) < 2:
        raise UsageError(
            f"Long form needs two classes or more in {output!r}, or two quantiles between 0 and 1. Check the column, "
            "the kind and any `where`."
        )
    names = output_columns({name: str(place) for place, name in enumerate(listed)}, kind)
    return LongForm(value[0], output, tuple(names), are_classes, tuple(ids))


def parsed(given: Sequence[str], columns: Collection[str]) -> list[str] | dict[str, str]:
    """The command line's predictions. Each is a column or NAME=COLUMN, and either part may hold an = of its own."""
    known = set(map(folded, columns))

    def pair(text: str) -> tuple[str, str]:
        splits = [(text[:at], text[at + 1 :]) for at in range(1, len(text)) if text[at] == "="]
        ways = [(text, text), *splits]
        misspelt = splits[0] if splits and len(given) > 1 else ways[0]
        return next((way for way in ways if folded(way[1]) in known), misspelt)

    pairs = list(map(pair, given))
    if [column for _, column in pairs] == list(given):
        return list(given)
    if len(dict(pairs)) < len(pairs):
        raise UsageError(_TWICE)
    return dict(pairs)


def priced_plan(rows: pl.DataFrame, kind: KindName, costs: Costs) -> pl.DataFrame:
    """With no dates, the first and second half of the rows stand for the earlier and the later days."""
    from calibrant.monitor.decisions.planning import priced_quantiles  # slow to import

    outputs = KINDS[kind].outputs
    assert outputs
    rows = rows.with_columns(
        day=pl.when(pl.int_range(pl.len()) < pl.len() // 2).then(date.min).otherwise(date.max)
    )

    def detail(name: str) -> pl.LazyFrame:
        own = summarise(outputs.as_output(rows, name), outputs.each.name, exact=True)
        return own.detail.with_columns(output=pl.lit(name))

    return priced_quantiles(map(detail, outputs_among(rows.columns)), costs, pl.col("day") == date.max)
