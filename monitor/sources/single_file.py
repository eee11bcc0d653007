"""Read one file or frame as it stands, with no dates and no join."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.kinds import Kind
from calibrant.monitor.kinds.outputs import output_column
from calibrant.monitor.sources.connection import Connection, connect
from calibrant.monitor.sources.features import feature_columns
from calibrant.monitor.sources.labels import Labels, settle_labels
from calibrant.monitor.sources.long_form import LongForm, level_of, pivoted
from calibrant.monitor.sources.opening import open_table
from calibrant.monitor.sources.screening import Reason, faults, refuse_if_too_fine, refuse_if_too_many, split
from calibrant.monitor.sources.table import Table, described
from calibrant.monitor.summary import segment_column
from calibrant.monitor.text import as_label
from calibrant.sql import identifier, query

FEW_ROWS = 5  # the last of so few may be the sum of the others by chance


@dataclass(frozen=True)
class UsableRows:
    """`rows` holds `row` (from 1), `prediction_0`…, `outcome` (null for none), `segment_0`…, `id_0`… and `weight`.

    With several outputs it has the column of each, and `prediction_0` and `outcome` are those of the whole.
    """

    rows: pl.DataFrame
    set_aside: tuple[tuple[str, int], ...]
    where: str | None = None
    """The filter that the rows passed. `row` still counts the rows that did not."""


def column_names(source: Source, outcome: str) -> list[str]:
    with connect(str(source.path)) as connection:
        return open_table(connection, source, outcome).own_columns


def outputs_in(data: Source | pl.DataFrame, output: str, are_classes: bool) -> list[str]:
    """The classes, or the levels between 0 and 1, that a table in long form has."""
    with connect(_name(data)) as connection:
        table = _opened(connection, data, output)
        name = f"label_text({table.raw(output)})" if are_classes else level_of(table, output)
        found = (
            connection.sql(table.select({"name": name})).distinct().order("name").pl()["name"].drop_nulls()
        )
    return list(map(str, found if are_classes else found.filter(found.is_between(0, 1, "none"))))


def _name(data: Source | pl.DataFrame) -> str:
    return str(data.path) if isinstance(data, Source) else "the data"


def _opened(connection: Connection, data: Source | pl.DataFrame, a_column: str) -> Table:
    if isinstance(data, Source):
        return open_table(connection, data, a_column)
    connection.register("frame", data.to_arrow())
    return described(connection, Source(), _name(data), "frame", data.columns)


def usable_rows(
    data: Source | pl.DataFrame,
    kind: Kind,
    predictions: Sequence[str] | Mapping[str, str],
    outcome: str,
    *,
    segments: Sequence[str] = (),
    features: Sequence[str] = (),
    weight: str | None = None,
    positive: Sequence[object] = (),
    negative: Sequence[object] = (),
    target: Sequence[str] = (),
    costs: Mapping[str, float | str] | None = None,
    long_form: LongForm | None = None,
) -> UsableRows:
    """A row is kept only if every one of the `predictions` is usable, so that they can be compared."""
    name = _name(data)
    with connect(name) as connection:
        table = _opened(connection, data, outcome)
        # Numbering in SQL takes one thread, so only rows that are filtered or regrouped pay for it.
        if is_numbered := bool((where := table.source.where) or long_form):
            numbered = f"(SELECT *, row_number() OVER () AS calibrant_row FROM {table.relation})"
            table = replace(table, relation=numbered)
        if long_form:
            # Without the column of file names, so that a prediction's rows may come from any file.
            table = replace(table, types={name: table.types[name] for name in table.own_columns})
            shared = [outcome, weight, *segments, *target, *(costs or {}).values()]
            table = pivoted(
                table, long_form, [each for each in shared if isinstance(each, str)], ["calibrant_row"]
            )
        labels, counts = None, {}
        if kind.has_labels:
            tally = query("labels", side=table.select({"label": table.raw(outcome)}))
            counts = dict(connection.sql(tally).fetchall())
            named = (tuple(map(as_label, given)) for given in (positive, negative))
            labels = Labels.of_classes(tuple(predictions)) if kind.outputs else settle_labels(counts, *named)
        if isinstance(predictions, Mapping):
            scores = {output_column(output): column for output, column in predictions.items()}
        else:
            scores = {f"prediction_{i}": column for i, column in enumerate(predictions)}
        columns = {identifier(score): table.score(column) for score, column in scores.items()}
        columns |= {"outcome": table.outcome(outcome, labels)}
        for cost, each in (costs or {}).items():
            columns[f"{cost}_cost"] = table.number(each) if isinstance(each, str) else f"{each}::DOUBLE"
        columns |= {segment_column(i): table.segment(column) for i, column in enumerate(segments)}
        columns |= feature_columns(table, [table.find(column) for column in features])
        columns |= {"weight": table.number(weight)} if weight else {}
        columns |= {f"id_{i}": table.identity(column) for i, column in enumerate(target)}
        columns = {"row": "calibrant_row::UINTEGER"} | columns if is_numbered else columns
        rows = connection.sql(table.select(columns)).pl()
        rows = rows.sort("row") if is_numbered else rows.with_row_index("row", 1)
    if kind.outputs:
        rows = kind.outputs.as_whole(rows).rename({"prediction": "prediction_0"})
    rows = rows.cast({"outcome": pl.Float64})
    for i, segment in enumerate(segments):
        refuse_if_too_fine(segment, rows[segment_column(i)].n_unique())
    tests = faults(kind, list(scores), rows.columns, is_long=bool(long_form))
    if not kind.has_labels and rows.height > FEW_ROWS:
        tests.append(
            (
                Reason.TOTALS,
                (pl.col("row") == pl.max("row")) & _ends_in_total(rows.select(*scores, "outcome")),
            )
        )
    usable, unusable = split(rows, tests)
    set_aside = dict(sorted(unusable["reason"].value_counts().rows()))
    refuse_if_too_many(set_aside, rows.height, name, counts)
    return UsableRows(usable, tuple(set_aside.items()), where)


def _ends_in_total(amounts: pl.DataFrame) -> bool:
    """A spreadsheet's closing row would count as much as all the others together."""
    last, others = amounts.row(-1), amounts[:-1].fill_nan(None).sum().row(0)
    return all(one and math.isclose(one, rest, rel_tol=1e-3) for one, rest in zip(last, others, strict=True))
