"""Open CSV files, and workbooks as their text: one table for each place that the header has among them."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import duckdb

from calibrant.monitor.config import Source
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.copies import COPIES, Parsed, new_folder, write_batches
from calibrant.monitor.sources.csv_text import is_tidy, refuse_if_misshapen, write_tidy
from calibrant.monitor.sources.folders import Format, format_of, version_of
from calibrant.monitor.sources.hive import FolderTypes, hive_folders
from calibrant.monitor.sources.protocol import renamed
from calibrant.monitor.sources.table import FILE_COLUMN, Table, described
from calibrant.monitor.sources.workbooks import write_sheet
from calibrant.sql import query

MAX_TITLE_ROWS = 10
_DUCKDB_ENCODINGS = ("utf-8", "utf-16", "latin-1")
_BATCH_ROWS = 16_384
# Compressing the copy, or listing the values of an id, would cost more than the parse.
_QUICK_TO_WRITE = {
    "compression": "none",
    "write_statistics": False,
    "dictionary_pagesize_limit": 2**15,
    "max_rows_per_page": _BATCH_ROWS,  # a multiple of DuckDB's vectors, which then stay encoded
}


def open_csv(
    connection: Connection, source: Source, files: Sequence[str], folders: FolderTypes, a_column: str
) -> Iterator[Table]:
    """Where a run keeps copies, each file is parsed once, and every query reads its text from Parquet."""
    if not (copies := COPIES.get()):
        yield from _open_text(connection, source, files, folders, a_column)
        return
    groups: dict[object, dict[str, Parsed]] = defaultdict(dict)
    for file in files:
        key = version_of(file), source.encoding, source.table, a_column
        if key not in copies.parsed:
            (table,) = _open_text(connection, source, [file], (), a_column)
            # A missing column tells the user more than a failure to parse the file would.
            if a_column and not table.alike(a_column):
                yield from _open_text(connection, source, [file], folders, a_column)
                continue
            copies.parsed[key] = _parsed(connection, table, file)
        parsed = copies.parsed[key]
        groups[parsed.columns, parsed.headings][file] = parsed
    for group in groups.values():
        yield _open_parsed(connection, source, group, folders)


def _parsed(connection: Connection, table: Table, file: str) -> Parsed:
    path = new_folder(connection).joinpath(*hive_folders(file), "rows.parquet")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = connection.sql(f"SELECT * EXCLUDE ({FILE_COLUMN}) FROM {table.relation}")
    with rows.to_arrow_reader(_BATCH_ROWS) as batches:  # pyarrow writes text twice as fast as DuckDB does
        write_batches(path, batches.schema, batches, **_QUICK_TO_WRITE)
    return Parsed(path, tuple(table.own_columns), tuple(table.headings.items()))


def _open_parsed(
    connection: Connection, source: Source, group: dict[str, Parsed], folders: FolderTypes
) -> Table:
    copies = [str(parsed.path) for parsed in group.values()]
    relation = query("files", patterns=list(map(glob.escape, copies)), is_csv=False, folders=folders)
    file, parsed = next(iter(group.items()))
    table = replace(described(connection, source, file, relation), headings=dict(parsed.headings))
    return renamed(connection, table, dict(zip(copies, group, strict=True)))


def _open_text(
    connection: Connection, source: Source, files: Sequence[str], folders: FolderTypes, a_column: str
) -> Iterator[Table]:
    """Files that DuckDB cannot read as they are, it reads from copies that last as long as the connection."""
    encoding = source.encoding
    tidy = {
        file: format_of(file) == Format.CSV
        and is_tidy(file, encoding, version_of(file).stamp)
        and encoding in _DUCKDB_ENCODINGS
        for file in files
    }
    if direct := [file for file in files if tidy[file]]:
        yield from _Reader(connection, source, folders, encoding, {file: file for file in direct}).tables(
            a_column
        )
    if untidy := [file for file in files if not tidy[file]]:
        folder = new_folder(connection)
        copies = {file: folder.joinpath(*hive_folders(file), f"{i}.csv") for i, file in enumerate(untidy, 1)}
        for file, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if format_of(file) == Format.WORKBOOK:
                write_sheet(file, source.table, copy)
            else:
                write_tidy(file, encoding, copy)
        reader = _Reader(
            connection, source, folders, "utf-8", {file: str(copy) for file, copy in copies.items()}
        )
        for table in reader.tables(a_column):
            yield renamed(connection, table, {str(copy): file for file, copy in copies.items()})


@dataclass(frozen=True)
class _Reader:
    connection: Connection
    source: Source
    folders: FolderTypes
    encoding: str
    paths: dict[str, str]
    """Where each file is read from."""

    def tables(self, a_column: str) -> list[Table]:
        """The header is the first row that names `a_column`, which need not be the same row in every file."""
        files = list(self.paths)
        table = self._with_header(files, 0, a_column)
        first = self._with_header(files[:1], 0, a_column) if table and len(files) > 1 else table
        if table and first and first.types == table.types and not _may_repeat_a_name(table):
            return [table]
        groups = defaultdict(list)
        for file in files:
            tried = ((rows, self._with_header([file], rows, a_column)) for rows in range(MAX_TITLE_ROWS))
            title_rows, table = next(((rows, table) for rows, table in tried if table), (0, None))
            if not table:
                if format_of(file) == Format.CSV:
                    refuse_if_misshapen(file, self.source.encoding)
                title_rows = self._title_rows(file) if self.source.query else 0
                table = self._opened([file], title_rows)
            groups[title_rows, self._header(file, title_rows) if _may_repeat_a_name(table) else ()].append(
                file
            )
        return [self._opened(some, title_rows, header) for (title_rows, header), some in groups.items()]

    def _title_rows(self, file: str) -> int:
        """Where no column is known, the header is the first row that has over half as many cells as the fullest."""
        cells = {}
        for rows in range(MAX_TITLE_ROWS):
            with suppress(duckdb.Error, ValueError):
                cells[rows] = sum(map(bool, self._header(file, rows)))
        return next((rows for rows in cells if 2 * cells[rows] > max(cells.values())), 0)

    def _with_header(self, files: Sequence[str], title_rows: int, a_column: str) -> Table | None:
        if not a_column:
            return None
        with suppress(duckdb.Error):  # if no row will do, the first is opened again, and says what is wrong
            if (table := self._opened(files, title_rows)).alike(a_column):
                return table
        return None

    def _opened(self, files: Sequence[str], title_rows: int, header: Sequence[str] = ()) -> Table:
        relation = self._relation(files, skip=title_rows, header=True, folders=self.folders)
        return described(self.connection, self.source, files[0], relation, header)

    def _header(self, file: str, title_rows: int) -> tuple[str, ...]:
        relation = self._relation([file], skip=title_rows, header=False, folders=())
        (names,) = self.connection.sql(f"SELECT * EXCLUDE ({FILE_COLUMN}) FROM {relation} LIMIT 1").fetchall()
        return tuple((name or "").strip() for name in names)

    def _relation(self, files: Sequence[str], **options: object) -> str:
        patterns = [glob.escape(self.paths[file]) for file in files]
        return query("files", patterns=patterns, is_csv=True, encoding=self.encoding, **options)


def _may_repeat_a_name(table: Table) -> bool:
    """DuckDB calls the second of two columns named pd, in any case, pd_1."""
    names = {name.lower() for name in table.types}
    return any(re.fullmatch(r".+_\d+", name) and name.rpartition("_")[0] in names for name in names)
