"""Segment values travel as small numbers: text would make the join, the spill and the sums far dearer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from calibrant.monitor.errors import SourceChangedError
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.screening import refuse_if_too_fine
from calibrant.monitor.sources.sides import Sides
from calibrant.monitor.summary import segment_column
from calibrant.sql import query


@dataclass(frozen=True)
class Vocabulary:
    """The values of one segment column. A value's code is its hash, cut as short as keeps the codes apart.

    Spellings that differ only in padding have two codes and one value.
    """

    column: str
    encoded: str
    """The SQL for a row's code."""
    values: pl.Enum
    places: NDArray[np.unsignedinteger[Any]]
    """By code: its place in `values`. One past them stands for no value, and two for a code that no row had."""

    def decode(self, rows: pl.DataFrame) -> pl.Series:
        places = pl.Series(self.column, self.places.take(rows[self.column].to_numpy()))
        missing = len(self.values.categories)
        if (places > missing).any():
            raise SourceChangedError("The predictions changed while they were being read. Run again.")
        physical = pl.Series(dtype=self.values).to_physical().dtype
        return places.set(places == missing, None).cast(physical).cat.to(self.values)


def read_vocabularies(connection: Connection, sides: Sides, days: Sequence[date]) -> list[Vocabulary]:
    table, model = sides.predictions, sides.model
    segments = {segment_column(i): name for i, name in enumerate(model.segments)}
    if not segments:
        return []
    side = table.select(
        {"day": table.day(model.predictions.time)} | {c: table.raw(n) for c, n in segments.items()}
    )
    texts = {column: table.segment(name, column) for column, name in segments.items()}
    found = connection.sql(query("vocabulary", side=side, texts=texts, days=days)).pl()
    return [
        _coded(column, name, table.raw(name), found.filter(segment=column))
        for column, name in segments.items()
    ]


def _coded(column: str, name: str, raw: str, found: pl.DataFrame) -> Vocabulary:
    function = "hash" if found["hash"].is_unique().all() else "digest"
    found = found.unique(function)
    values, hashes = found["value"].drop_nulls().unique().sort(), found[function].to_numpy()
    refuse_if_too_fine(name, len(values))
    moduli = chain(range(2**16 - 20, 2**16), range(len(hashes) ** 2, 2**32))
    modulus = next(modulus for modulus in moduli if pl.Series(hashes % modulus).is_unique().all())
    places = np.full(modulus, len(values) + 1, np.min_scalar_type(len(values) + 1))
    places[hashes % modulus] = (found["value"].rank("dense") - 1).fill_null(len(values))
    encoded = f"({function}({raw}) % {modulus})::{'USMALLINT' if modulus < 2**16 else 'UINTEGER'}"
    return Vocabulary(column, encoded, pl.Enum(values), places)
