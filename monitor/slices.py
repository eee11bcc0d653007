"""A slice: the rows that share a value in each of some columns."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import polars as pl

SLICE = ("segment", "value")
"""The two columns that name a slice in tables. Both are null for all rows."""

ALL_ROWS = pl.col("segment").is_null()

CROSS = " × "
MISSING = "(missing)"


@dataclass(frozen=True)
class Slice:
    """With no columns it is all rows. A value of None stands for the rows that have none."""

    columns: tuple[str, ...] = ()
    values: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, segment: str | None, value: str | None) -> Self:
        """The slice that a table names so."""
        if segment is None:
            return cls()
        if CROSS in segment and value and value.startswith(('["', "[null")):
            with suppress(ValueError):  # a column may have such a name itself
                crossed = cls(tuple(segment.split(CROSS)), tuple(json.loads(value)))
                if len(crossed.columns) == len(crossed.values) and crossed.value == value:
                    return crossed
        return cls((segment,), (value,))

    @property
    def is_all_rows(self) -> bool:
        return not self.columns

    @property
    def segment(self) -> str | None:
        return CROSS.join(self.columns) or None

    @property
    def value(self) -> str | None:
        """Crossed values are a JSON list, so that no text of a user's can make two slices one."""
        if len(self.values) > 1:
            return json.dumps(self.values, ensure_ascii=False)
        return self.values[0] if self.values else None

    @property
    def fields(self) -> dict[str, str | None]:
        """For a record or a row of a table."""
        return {"segment": self.segment, "value": self.value}

    @property
    def selector(self) -> pl.Expr:
        """True for this slice's rows of a table."""
        return pl.col("segment").eq_missing(self.segment) & pl.col("value").eq_missing(self.value)

    def __str__(self) -> str:
        pairs = zip(self.columns, self.values, strict=True)
        conditions = (f"{column} = {MISSING if value is None else value}" for column, value in pairs)
        return " and ".join(conditions) or "all rows"


def slices_of(table: pl.DataFrame) -> list[Slice]:
    """The slice of each row."""
    return [Slice.of(*pair) for pair in table.select(SLICE).rows()]
