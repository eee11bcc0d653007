"""Open Parquet files, CSV files or a DuckDB file as a table."""

import glob
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.locations import is_remote, location
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.files import is_csv, is_database, list_files
from calibrant.monitor.sources.table import Table
from calibrant.sql import literal, query

MAX_TITLE_ROWS = 10


def open_table(connection: Connection, source: Source, a_column: str, files: Sequence[str] = ()) -> Table:
    """Open a source, or only some of its `files`. `a_column` is one that it must have."""
    files = files or list_files(source)
    name = files[0] if len(files) == 1 else str(source.path)
    if is_database(source):
        return described(connection, source, name, _attached(connection, source, files))

    if is_remote(files[0]) and not connection.filesystem_is_registered("s3"):
        connection.register_filesystem(location(files[0]).fs)  # type: ignore[attr-defined]

    def opened(some: Sequence[str], title_rows: int = 0) -> Table:
        patterns, encoding = [glob.escape(file) for file in some], source.encoding
        relation = query(
            "files", patterns=patterns, is_csv=is_csv(files[0]), encoding=encoding, skip=title_rows
        )
        return described(connection, source, name, relation)

    return _open_csv(connection, files, a_column, opened) if is_csv(files[0]) else opened(files)


def _open_csv(
    connection: Connection, files: Sequence[str], a_column: str, opened: Callable[..., Table]
) -> Table:
    """The header is the first row that names `a_column`, which need not be the same row in every file."""

    def has_header(some: Sequence[str], title_rows: int = 0) -> Table | None:
        with suppress(duckdb.Error):  # if no row will do, the first is opened again, and says what is wrong
            if (table := opened(some, title_rows)).alike(a_column):
                return table
        return None

    table = has_header(files)
    if table and (len(files) == 1 or ((first := has_header(files[:1])) and first.types == table.types)):
        return table
    groups = defaultdict(list)
    for file in files:
        groups[next((rows for rows in range(MAX_TITLE_ROWS) if has_header([file], rows)), 0)].append(file)
    tables = [opened(some, rows) for rows, some in groups.items()]
    united = " UNION ALL BY NAME ".join(f"FROM {table.relation}" for table in tables)
    return described(connection, tables[0].source, tables[0].name, f"({united})")


def described(connection: Connection, source: Source, name: str, relation: str) -> Table:
    columns = connection.sql(f"FROM {relation}")
    return Table(source, name, relation, dict(zip(columns.columns, map(str, columns.types), strict=True)))


def _attached(connection: Connection, source: Source, files: Sequence[str]) -> str:
    if len(files) > 1 or is_remote(files[0]) or is_csv(files[0]) or Path(files[0]).suffix == ".parquet":
        raise UsageError(
            f"`table` and `query` need one DuckDB file on this machine, which {source.path} is not. Use `where`."
        )
    attached = dict(connection.sql("SELECT path, database_name FROM duckdb_databases()").fetchall())
    file = str(Path(files[0]).resolve())
    catalog = attached.get(file, f"source_{len(attached)}")
    if file not in attached:
        connection.execute(f"ATTACH {literal(file)} AS {catalog} (READ_ONLY, TYPE duckdb)")
    if source.query:
        connection.execute(f"USE {catalog}")
        return f"({source.query.strip().rstrip(';')}\n)"
    tables = dict(connection.sql(query("tables", catalog=catalog)).fetchall())
    wanted = (source.table or "").lower().removeprefix("main.")
    if wanted not in tables:
        fault = f"has no table {source.table!r}" if source.table else "is a DuckDB file"
        raise DataError(f"{file} {fault}. Set `table` to one of {sorted(tables)}, or set `query`.")
    return f"{catalog}.{tables[wanted]}"
