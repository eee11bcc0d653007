"""An opened source: its columns, and the SQL that turns each into a number, a text, a time or an outcome."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import NamedTuple

from calibrant.monitor.config import Predictions, Source
from calibrant.monitor.errors import DataError
from calibrant.monitor.slices import CROSS
from calibrant.monitor.sources.conditions import typed
from calibrant.monitor.sources.connection import REFUSAL, Connection
from calibrant.monitor.sources.labels import Labels
from calibrant.sql import identifier, literal, query

FILE_COLUMN = "calibrant_file"
EPOCH_FORMATS = {
    "epoch_seconds": 1_000_000,
    "epoch_milliseconds": 1_000,
    "epoch_microseconds": 1,
    "epoch_nanoseconds": 1e-3,
}
EXCEL_SERIAL = "excel_serial"
NULL_TYPE = '"NULL"'

_RAGGED = " If those are not its header, mend the line that has too many or too few fields."


class Derived(NamedTuple):
    sql: str
    type: str


@dataclass(frozen=True)
class Table:
    source: Source
    name: str
    relation: str
    types: Mapping[str, str]
    headings: Mapping[str, str] = field(default_factory=dict)
    """For columns that SQL could not tell apart, and so were renamed: the name that the source gives each."""
    mixed: frozenset[str] = frozenset()
    """The folded names of the columns whose type differs from file to file."""
    derived: Mapping[str, Derived] = field(default_factory=dict)
    """Columns that the source lacks, and that are worked out from its own."""
    is_filtered: bool = False
    """Whether its relation has already left out the rows that fail `where`."""

    def alike(self, column: str) -> list[str]:
        """Case matters only where it tells two columns apart."""
        if column in self.headings or column in self.derived:
            return [column]
        headings = {name: self.headings.get(name, name).strip() for name in self.own_columns}
        exact = [name for name, heading in headings.items() if heading == column.strip()]
        rivals = [name for name, heading in headings.items() if folded(heading) == folded(column)]
        return exact if exact and self.headings.keys() >= set(rivals) else rivals

    def find(self, column: str) -> str:
        """The column's name in the table, whatever its case or padding in the settings."""
        if len(alike := self.alike(column)) > 1:
            one, other = (self.headings.get(name, name) for name in alike[:2])
            raise DataError(f"{self.name} has columns named {one!r} and {other!r}. Use one spelling, once.")
        if alike:
            return alike[0]
        names = self.own_columns
        guess = "".join(f"Did you mean {name!r}? " for name in get_close_matches(column, names, 1))
        listed = ", ".join(map(repr, names[:40])) + (", …" if len(names) > 40 else "")
        raise DataError(
            f"{self.name} has no column {column!r}. {guess}Its columns are {listed}. "
            "Name one of them, or restore the column." + (_RAGGED if self.is_all_text else "")
        )

    @property
    def is_all_text(self) -> bool:
        return set(self.types.values()) == {"VARCHAR"}

    def is_loosely_written(self, column: str) -> bool:
        """Whether some of its values went through a type that does not keep the zeros of 007."""
        return self.is_all_text or folded(column) in self.mixed

    def crossed(self, column: str) -> list[str]:
        """The columns that a segment such as "region × channel" crosses, unless a column has that very name."""
        return column.split(CROSS) if CROSS in column and not self.alike(column) else []

    def raw(self, column: str) -> str:
        if column in self.derived:
            return self.derived[column].sql
        if parts := self.crossed(column):
            return f"crossed([{', '.join(map(self.segment, parts))}])"
        return f"source.{identifier(self.find(column))}"

    def type(self, column: str) -> str:
        if column in self.derived:
            return self.derived[column].type
        return "VARCHAR" if self.crossed(column) else self.types[self.find(column)]

    def is_text(self, column: str) -> bool:
        return self.type(column).startswith(("VARCHAR", "ENUM", "INTERVAL"))

    def is_fractional(self, column: str) -> bool:
        return self.type(column).startswith(("FLOAT", "DOUBLE", "DECIMAL"))

    def is_number(self, column: str) -> bool:
        return self.is_fractional(column) or self.type(column).endswith(("INT", "INTEGER"))

    def text(self, column: str, selected_as: str | None = None) -> str:
        raw = selected_as or self.raw(column)
        return f"float_text({raw})" if self.is_fractional(column) else f"stripped({raw}::VARCHAR)"

    def segment(self, column: str, selected_as: str | None = None) -> str:
        """What looks the same must not make two slices: an accent as one letter or two, or a no-break space."""
        text, raw = self.text(column, selected_as), f"{selected_as or self.raw(column)}::VARCHAR"
        if not self.is_text(column):
            return text
        return f"CASE WHEN strlen({raw}) = length({raw}) THEN {text} ELSE as_it_looks({raw}) END"

    def identity(self, column: str) -> str:
        if digits := {"FLOAT": 24, "DOUBLE": 53}.get(self.type(column)):
            refusal = f"{REFUSAL}the id {column!r} is a float too large to be exact. Export it as text or an integer."
            return f"exact_id({self.raw(column)}, {2**digits}, {literal(refusal)})"
        return self.text(column) if self.is_text(column) else self.raw(column)

    def number(self, column: str) -> str:
        raw = self.raw(column)
        if not self.is_text(column):
            if not self.is_number(column) and self.type(column) not in ("BOOLEAN", NULL_TYPE):
                raise DataError(
                    f"In {self.name}, {column!r} holds {self.type(column)}. Name a numeric column."
                )
            return f"{raw}::DOUBLE"
        refusal = literal(
            f"{REFUSAL}column {column!r} holds '{{}}', which is not a plain number. Set `decimal_separator` "
            '(or --decimal-separator) to "," for 1.234,5 or to "." for 1,234.5. Remove currency '
            "signs, and write a percent as a fraction."
        )
        text = f"{raw}::VARCHAR"
        notations = {
            None: text,
            ".": f"with_decimal_point({text})",
            ",": f"with_decimal_comma({text}, {refusal})",
        }
        return f"text_number({notations[self.source.decimal_separator]}, {refusal})"

    def score(self, column: str) -> str:
        """A float32 keeps its type, so that it meets a bin's edge at its own precision."""
        if isinstance(self.source, Predictions) and (points := self.source.points):
            # Through text, a float32 580.1 is 580.1, and not under that cutoff.
            is_single = self.type(column) == "FLOAT"
            return points.probability_sql(
                f"{self.raw(column)}::VARCHAR::DOUBLE" if is_single else self.number(column)
            )
        return self.raw(column) if self.type(column) == "FLOAT" else self.number(column)

    def is_temporal(self, column: str) -> bool:
        return self.type(column).startswith(("DATE", "TIMESTAMP"))

    def time(self, column: str) -> str:
        raw, pattern = self.raw(column), self.source.date_format
        if self.is_temporal(column):
            return raw
        refusal = literal(
            f"{REFUSAL}column {column!r} holds the date '{{}}', which is not written like "
            f"{pattern or '2024-03-04 or 2024-03-04 15:30:00+01:00'}. Dates are never guessed: set `date_format`, "
            'such as "%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y%m%d", "epoch_seconds" (for 1709510400) or '
            f'"{EXCEL_SERIAL}" (for 45355).'
        )
        text = self.text(column)
        unaided = f"text_time({f'{raw}::VARCHAR' if self.is_text(column) else text}, {refusal})"
        if not pattern:
            return unaided
        if pattern in (*EPOCH_FORMATS, EXCEL_SERIAL):
            count = f"try_cast({raw} AS DOUBLE)"
            if pattern == EXCEL_SERIAL:
                counted = f"excel_time({count}, {refusal})"
            else:
                counted = f"epoch_time({count}, {EPOCH_FORMATS[pattern]}, {refusal})"
            return (
                f"CASE WHEN {count} IS NULL THEN {unaided} ELSE {counted} END"
                if self.is_text(column)
                else counted
            )
        # Given both ends of an interval, strptime would keep the last.
        start = literal(
            re.split(r" [-–] ", pattern)[0] if pattern.count("%H") > 1 or pattern.count("%d") > 1 else pattern
        )
        return f"coalesce(try_strptime({text}, {start}), try_strptime(interval_start({text}), {start}), {unaided})"

    def instant(self, column: str) -> str:
        """For ordering. The hour that the clocks repeat in autumn is told apart by its offset."""
        if not self.is_text(column):
            return self.time(column)
        text = f"{self.raw(column)}::VARCHAR"
        zoned = f"CASE WHEN has_offset({text}) THEN epoch_us(zoned_time({text})) END"
        return f"coalesce({zoned}, epoch_us({self.time(column)}))"

    def day(self, column: str) -> str:
        return f"{self.time(column)}::DATE"

    def outcome_day(self, column: str) -> str:
        return f"plausible({self.day(column)})"

    def outcome(self, column: str, labels: Labels | None) -> str:
        """Null where there is none. With `labels` it is 1, 0, or 2 for an unknown label; without, an amount."""
        raw = self.raw(column)
        if labels is None and self.is_text(column):
            return f"CASE WHEN NOT is_blank({raw}::VARCHAR) THEN {self.number(column)} END"
        if labels is None:
            return f"nullif({self.number(column)}, 'NaN'::DOUBLE)"
        if labels.are_classes:
            return f"class_outcome({raw}, {literal(labels.positive)})"
        if (self.is_number(column) or self.type(column) == "BOOLEAN") and not labels.are_custom:
            return f"number_outcome({self.number(column)})"
        return f"label_outcome({raw}, {literal(labels.positive)}, {literal(labels.negative)})"

    def select(self, columns: Mapping[str, str]) -> str:
        """A query for these expressions, under these names, on the rows that pass `where`."""
        names = {f"source.{identifier(name)}": name for name in self.own_columns}
        used = {raw: name for raw, name in names.items() if any(raw in sql for sql in columns.values())}
        return query(
            "side",
            relation=f"{self.relation} AS source",
            columns=columns,
            where=None if self.is_filtered else self.source.where and typed(self, self.source.where),
            text_columns=used if self.is_all_text else {},
        )

    @property
    def own_columns(self) -> list[str]:
        return [name for name in self.types if name != FILE_COLUMN]


def folded(name: str) -> str:
    return name.strip().casefold()


def described(
    connection: Connection, source: Source, name: str, relation: str, headings: Sequence[str] = ()
) -> Table:
    """`headings` are the source's own names for its columns, of which DuckDB would rename any that repeat."""
    columns = connection.sql(f"FROM {relation}")
    names, renamed = list(columns.columns), {}
    counts = Counter(heading.lower() for heading in headings if heading)
    repeats = sorted(
        (heading, place) for place, heading in enumerate(headings) if counts[heading.lower()] > 1
    )
    for number, (heading, place) in enumerate(repeats, 1):
        names[place] = f"{heading} ({number})"
        renamed[names[place]] = heading
    if renamed:
        relation = f"(FROM {relation} AS named({', '.join(map(identifier, names))}))"
    return Table(source, name, relation, dict(zip(names, map(str, columns.types), strict=True)), renamed)


def converted(connection: Connection, table: Table, changes: Mapping[str, str]) -> Table:
    """The table with some of its columns replaced by SQL expressions."""
    if not changes:
        return table
    replaced = ", ".join(f"{sql} AS {identifier(column)}" for column, sql in changes.items())
    relation = f"(SELECT * REPLACE ({replaced}) FROM {table.relation} AS source)"
    return replace(described(connection, table.source, table.name, relation), headings=table.headings)
