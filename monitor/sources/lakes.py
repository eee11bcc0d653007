"""A snapshot of a Delta or Iceberg table.

The table's library says which files are in it. DuckDB scans those that can be read as they lie, and the library
reads the others into copies.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from calibrant.monitor.config import Source
from calibrant.monitor.errors import CalibrantError, DataError, SourceBusyError
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.copies import COPIES, Version, parquet_copy, pinned, write_batches
from calibrant.monitor.sources.parquet_files import field_ids, open_parquet, reach
from calibrant.monitor.sources.protocol import Listing, Reader, by_file, refuse_if_gone, renamed
from calibrant.monitor.sources.table import FILE_COLUMN, Table, described
from calibrant.sql import identifier


@dataclass(frozen=True)
class Part:
    stamp: str
    size: int | None = None
    """That of its Parquet file. None where the file alone does not give its rows."""
    read: Callable[[], Iterable[pa.RecordBatch]] = tuple
    """Its rows, by the table's library."""
    partition: Mapping[str, object] = field(default_factory=dict)
    """The values of columns that are not in the file."""


@dataclass(frozen=True)
class Snapshot:
    schema: pa.Schema
    parts: Mapping[str, Part]
    field_ids: frozenset[tuple[int, str]] | None = None
    """Where columns are known by number: each number and name, which a file must have to be read as it lies."""


def lake_reader(load: Callable[[Source], Snapshot]) -> Reader:
    def snapshot_of(source: Source) -> AbstractContextManager[Snapshot]:
        def loaded() -> AbstractContextManager[Snapshot]:
            with _explaining_library(source):
                return nullcontext(load(source))

        return pinned((str(source.path), source.table), loaded)

    def listing(source: Source) -> Listing:
        with snapshot_of(source) as snapshot:
            names = sorted(snapshot.parts)
            return Listing(tuple(names), tuple(snapshot.parts[name].stamp for name in names))

    def tables(connection: Connection, source: Source, files: Sequence[str], _: str) -> list[Table]:
        with snapshot_of(source) as snapshot:
            refuse_if_gone(source, files, snapshot.parts)
            return list(_tables(connection, source, snapshot, files))

    return Reader(listing, tables)


def _tables(
    connection: Connection, source: Source, snapshot: Snapshot, files: Sequence[str]
) -> Iterator[Table]:
    parts, direct = snapshot.parts, set()
    for file in files:
        if (size := parts[file].size) is not None:
            direct.add(file)
            if copies := COPIES.get():  # which spares S3 a request for each size
                copies.listed[file] = Version(file, size, parts[file].stamp)
    if direct:
        reach(connection, max(direct))
        if snapshot.field_ids is not None:
            direct = {file for file, ids in field_ids(connection, list(direct)) if ids == snapshot.field_ids}
    names = {}
    for file in files:
        write = partial(_write, source, snapshot.schema, parts[file])
        names[file if file in direct else parquet_copy(connection, (file, parts[file].stamp), write)] = file
    # As a stream, since a table would cost the import of pandas, wherever that is installed.
    empty = connection.from_arrow(pa.RecordBatchReader.from_batches(snapshot.schema, []).__arrow_c_stream__())
    types = dict(zip(empty.columns, map(str, empty.types), strict=True))
    partitions = {path: parts[file].partition for path, file in names.items()}
    for table in open_parquet(connection, source, list(names), ()):
        yield renamed(connection, _conformed(connection, table, types, partitions), names)


def _conformed(
    connection: Connection,
    table: Table,
    types: Mapping[str, str],
    partitions: Mapping[str, Mapping[str, Any]],
) -> Table:
    """With the columns and types that the table has now, whatever it had when the files were written."""
    own, columns = {name.lower(): kind for name, kind in table.types.items()}, []
    for name, kind in types.items():
        value = identifier(name) if name.lower() in own else "NULL"
        if name in next(iter(partitions.values())):
            value = by_file({file: partition[name] for file, partition in partitions.items()}, kind)
        elif "ZONE" in kind and own.get(name.lower()) in ("TIMESTAMP", "TIMESTAMP_NS"):
            value = f"timezone('UTC', {value}::TIMESTAMP)"  # some writers do not mark an instant as one
        columns.append(f"{value}::{kind} AS {identifier(name)}")
    relation = f"(SELECT {', '.join(columns)}, {FILE_COLUMN} FROM {table.relation})"
    return described(connection, table.source, table.name, relation)


def _write(source: Source, schema: pa.Schema, part: Part, path: Path) -> None:
    with _explaining_library(source):
        write_batches(path, schema, part.read())


@contextmanager
def _explaining_library(source: Source) -> Iterator[None]:
    try:
        yield
    except CalibrantError:
        raise
    except Exception as error:  # noqa: BLE001 - the libraries, their catalogs and their stores share no other base
        # With no colours, and no catalog's password.
        plain = re.sub(r"\x1b\[\d+m|(?<=://)\S*@", "", str(error))
        cause = " ".join(plain.split())[:400].rstrip(".") or type(error).__name__
        may_pass = isinstance(error, OSError) and not isinstance(error, FileNotFoundError | PermissionError)
        raise (SourceBusyError if may_pass else DataError)(
            f"Cannot read the table {source.path}: {cause}. Check that it is whole and can be reached. If it uses a "
            "feature that cannot be read, export it to Parquet."
        ) from None
