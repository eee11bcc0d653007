"""Segment values travel as numbers: text would make the join, the spill and the sums several times dearer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
import pyarrow.compute as pc

from calibrant.monitor.errors import SourceBusyError
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.screening import refuse_if_too_fine
from calibrant.monitor.sources.sides import Sides
from calibrant.monitor.summary import segment_column
from calibrant.sql import query


@dataclass(frozen=True)
class Vocabulary:
    """The values of one segment column. Spellings that differ only in padding have two hashes and one value."""

    column: str
    hashes: pl.Series
    values: pl.Series

    def encode(self, rows: pl.DataFrame) -> pl.Series:
        places = pc.index_in(rows[self.column].to_arrow(), self.hashes.to_arrow())
        if places.null_count:
            raise SourceBusyError("The predictions changed while they were being read. Run again.")
        return pl.Series(self.column, places).cast(pl.UInt16)

    def decode(self, rows: pl.DataFrame) -> pl.Series:
        return self.values.gather(rows[self.column]).alias(self.column)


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
    vocabularies = []
    for column, name in segments.items():
        codes = found.filter(segment=column).unique("code")
        values = codes["value"].drop_nulls().unique().sort()
        refuse_if_too_fine(name, len(values))
        vocabularies.append(Vocabulary(column, codes["code"], codes["value"].cast(pl.Enum(values))))
    return vocabularies
