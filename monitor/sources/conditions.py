"""A user's `where` and `observed`, made to compare the numbers and dates that a column of text holds.

DuckDB would put 1000 before 900, and round 900.4 to meet 900. What is done here depends on the condition and on each
row alone, so a file gives the same rows whichever others are read with it.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import duckdb

from calibrant.monitor.sources.connection import REFUSAL
from calibrant.sql import literal

if TYPE_CHECKING:
    from calibrant.monitor.sources.table import Table

Node = dict[str, Any]

_SELECT = "SELECT "
_ORDERING = re.compile(r"COMPARE_.*(THAN|BETWEEN).*")
_EQUALITY = re.compile(r"COMPARE_((NOT_?)?(EQUAL|IN)|(NOT_)?DISTINCT_FROM)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_LIKE_A_DATE = literal(r"^\s*(\d+[-/ ]\w+[-/ ]\d|\d\d?\.\d\d?\.\d{4}|\d\d[A-Za-z]{3}\d{4})")
EXACT_DIGITS = 15  # a longer whole number is an id, which a double would not tell from the next


def typed(table: "Table", condition: str) -> str:
    """The condition, with each bare column of text read as what it is compared with."""
    if "VARCHAR" not in table.types.values():
        return condition
    written = (_SELECT + condition).encode()
    changes = [each for node in _comparisons(_parsed(condition)) for each in _changes(table, *node)]
    for node, sql in sorted(changes, key=lambda change: -change[0]["query_location"]):
        start = node["query_location"]
        written = written[:start] + sql.encode() + written[start + node["query_location_length"] :]
    return written.decode().removeprefix(_SELECT)


@cache
def _parsed(condition: str) -> Any:
    with duckdb.connect(config={"threads": 1}) as connection:
        ((tree,),) = connection.sql(f"SELECT json_serialize_sql({literal(_SELECT + condition)})").fetchall()
    return json.loads(tree)


def _comparisons(node: Any) -> Iterator[tuple[bool, list[Node]]]:
    """Whether each orders its operands, and those operands. The names in a subquery may be another table's."""
    if isinstance(node, dict) and node.get("class") not in ("SUBQUERY", "LAMBDA"):
        name = str(node.get("type"))
        if "class" in node and (_ORDERING.fullmatch(name) or _EQUALITY.fullmatch(name)):
            parts = [node[part] for part in ("left", "right", "input", "lower", "upper") if part in node]
            yield bool(_ORDERING.fullmatch(name)), parts or node["children"]
        yield from _comparisons(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from _comparisons(child)


def _changes(table: "Table", is_ordering: bool, operands: list[Node]) -> list[tuple[Node, str]]:
    texts = [(node, name) for node in operands if (name := _text_column(table, node))]
    kinds = {_kind(node) for node in operands if not _text_column(table, node)}
    if kinds == {"number"}:
        return [(node, _number(table, name)) for node, name in texts]
    if kinds == {"date"}:
        return [(node, f"({table.time(name)})") for node, name in texts]
    if not (is_ordering and texts and all(table.is_loosely_written(name) for _, name in texts)):
        return []
    if kinds == {"quoted number"}:
        quoted = [node["literal"]["text"] for node in operands if _kind(node)]
        return [(node, _unless_in_doubt(table, name, quoted)) for node, name in texts]
    return [] if kinds else [(node, _sort_key(table, name)) for node, name in texts]


def _text_column(table: "Table", node: Node) -> str | None:
    is_own = node["class"] == "COLUMN_REF" and node["column_names"][:-1] in ([], ["source"])
    names = table.alike(node["column_names"][-1]) if is_own else []
    return names[0] if len(names) == 1 and table.types[names[0]] == "VARCHAR" else None


def _kind(node: Node) -> str | None:
    """Of a constant. DuckDB refuses to order text against any other number or date."""
    if node["class"] != "CONSTANT":
        return None
    kind, text = node["literal"]["kind"], str(node["literal"].get("text"))
    if kind == "STRING":
        return "date" if _DATE.fullmatch(text) else "quoted number" if _NUMBER.fullmatch(text) else None
    is_id = kind == "INTEGER" and len(text) > EXACT_DIGITS
    return "number" if _NUMBER.fullmatch(text) and not is_id else None


def _refusal(table: "Table", column: str, why: str) -> str:
    return f"error({literal(f'{REFUSAL}column {column!r} holds ')} || {table.raw(column)} || {literal(why)})"


def _number(table: "Table", column: str) -> str:
    """A repeated header is left out later."""
    why = ", and `where` or `observed` compares it with a number. Use try_cast there, or quote the number."
    return (
        f"(CASE WHEN isnan({table.number(column)}) IS NOT true THEN {table.number(column)} "
        f"WHEN NOT is_blank({table.raw(column)}) AND {table.text(column)} <> {literal(column.strip())} "
        f"THEN {_refusal(table, column, why)} END)"
    )


def _unless_in_doubt(table: "Table", column: str, quoted: list[str]) -> str:
    """A number in quotes may be meant as a number, or as the start of a code."""
    raw, number = table.raw(column), f"nullif({table.number(column)}, 'NaN'::DOUBLE)"
    differs = " OR ".join(
        f"({raw} {sign} {literal(text)}) <> ({number} {sign} {float(text)!r})"
        for text in quoted
        for sign in "<>"
    )
    why = (
        f", which `where` or `observed` would set against '{quoted[0]}' in alphabetical order. Leave out the "
        "quotes to compare numbers, or add ::VARCHAR to the column to compare text."
    )
    return (
        f"(CASE WHEN {differs} THEN {_refusal(table, column, why)} WHEN NOT is_blank({raw}) THEN {raw} END)"
    )


def _sort_key(table: "Table", column: str) -> str:
    """For one column against another: dates and numbers by value, and after them any other text."""
    raw = table.raw(column)
    value = (
        f"CASE WHEN regexp_matches({raw}, {_LIKE_A_DATE}) THEN epoch({table.time(column)}) "
        f"ELSE {table.number(column)} END"
    )
    return (
        f"(CASE WHEN NOT is_blank({raw}) THEN ({value}, CASE WHEN isnan({value}) THEN {raw} ELSE '' END) END)"
    )
