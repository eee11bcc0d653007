"""A table with a row for each class or quantile, as one with a column for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from calibrant.monitor.kinds.outputs import output_column
from calibrant.monitor.sources.table import FILE_COLUMN, Table, folded
from calibrant.sql import identifier, literal, query

DECIMALS = 6  # of a level


class LongForm(NamedTuple):
    value: str
    output: str
    outputs: tuple[str, ...]
    are_classes: bool
    naming: tuple[str, ...]
    """The columns that tell one prediction from another."""


def pivoted(table: Table, form: LongForm, shared: Sequence[str], carried: Sequence[str] = ()) -> Table:
    """Rows are one prediction's if they agree in the columns `naming` it, and in the `shared` ones.

    Each file is turned by itself, so that its fingerprint rests on no other. `drop_repeats` joins up the pieces.
    Any other column keeps its least value, as do those `carried` in the relation beside the table's own.
    """
    used_up = {table.find(form.value), table.find(form.output)}
    kept = [name for name in table.types if name not in used_up]
    keys = {*_found(table, [*form.naming, *shared]), FILE_COLUMN}
    place, outputs = _place(table, form), list(map(output_column, form.outputs))
    columns = {identifier(name): f"source.{identifier(name)}" for name in (*kept, *carried)} | {
        "calibrant_place": place,
        "calibrant_value": f"CASE WHEN {place} > 0 THEN {table.score(form.value)} END",
    }
    if not keys.intersection(kept):
        table.find(form.naming[0])  # refuses it
    relation = query(
        "long_form",
        rows=table.select(columns),
        keys=[identifier(name) for name in kept if name in keys],
        others=[identifier(name) for name in (*kept, *carried) if name not in keys],
        naming=[identifier(name) for name in _found(table, form.naming) if name in kept],
        outputs=outputs,
    )
    kind = "FLOAT" if table.type(form.value) == "FLOAT" else "DOUBLE"
    return replace(
        table,
        relation=f"({relation})",
        types={name: table.types[name] for name in kept} | dict.fromkeys(outputs, kind),
        mixed=frozenset(folded(name) for name in kept if table.is_loosely_written(name)),
        is_filtered=True,
    )


def _found(table: Table, columns: Sequence[str]) -> list[str]:
    """A column that the table lacks is either worked out later, or refused then."""
    return [
        name for column in columns for part in table.crossed(column) or [column] for name in table.alike(part)
    ]


def level_of(table: Table, column: str) -> str:
    """Rounded, since a float32 0.1 is 0.100000001. Null for such as "mean"."""
    raw = table.raw(column)
    number = raw if table.is_number(column) else f"replace(stripped({raw}::VARCHAR), ',', '.')"
    return f"round(try_cast({number} AS DOUBLE), {DECIMALS})"


def _place(table: Table, form: LongForm) -> str:
    """Of a row's output among those listed, from 1."""
    if form.are_classes:
        return f"class_outcome({table.raw(form.output)}, {literal(form.outputs)}) + 1"
    listed = ", ".join(f"round({name}::DOUBLE, {DECIMALS})" for name in form.outputs)
    return f"list_position([{listed}], {level_of(table, form.output)})"
