"""A look at a source that takes about as long for a billion rows as for a million."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.onboarding.columns import PADDING, SampledColumn
from calibrant.monitor.sources.connection import Connection, connect
from calibrant.monitor.sources.files import is_database, list_files
from calibrant.monitor.sources.opening import MAX_TITLE_ROWS, open_table
from calibrant.monitor.sources.table import Table
from calibrant.sql import literal, query

SCANNED_CELLS = 20_000_000
SAMPLED_FILES = 12
SEPARATORS = r"[,;|\t]"


@dataclass(frozen=True)
class Sample:
    table: Table
    columns: tuple[SampledColumn, ...]
    score: SampledColumn | None = None
    """The column that stands for a model's several classes or quantiles."""

    def __getitem__(self, name: str) -> SampledColumn:
        by_name = {column.name: column for column in self.columns}
        if (found := name if name in by_name else self.table.find(name)) not in by_name:
            raise UsageError(f"{found!r} already has another role. Name another column.")
        return by_name[found]

    def without(self, columns: Sequence[SampledColumn]) -> "Sample":
        return replace(self, columns=tuple(c for c in self.columns if c not in columns))

    def standing_for(self, outputs: Sequence[SampledColumn], score: SampledColumn) -> "Sample":
        return replace(self.without([c for c in outputs if c is not score]), score=score)

    def rows(self, keep: pl.Series) -> "Sample":
        return replace(self, columns=tuple(replace(c, text=c.text.filter(keep)) for c in self.columns))


def with_table(source: Source) -> Source:
    """A DuckDB file that has one table needs no option to name it."""
    if source.table or not is_database(source):
        return source
    with connect(source.path) as connection:
        connection.execute(f"ATTACH {literal(list_files(source)[0])} AS file (READ_ONLY, TYPE duckdb)")
        tables = sorted(name for name, _ in connection.sql(query("tables", catalog="file")).fetchall())
    if len(tables) != 1:
        raise UsageError(
            f"{source.path} has the tables {tables}. Name the predictions' with --table, and the outcomes' "
            "with --outcome-table."
        )
    return source.model_copy(update={"table": tables[0]})


def take_sample(source: Source, least_columns: int = 1) -> Sample:
    files = list_files(source)
    spread = files[:: -(-len(files) // SAMPLED_FILES)]
    with connect(source.path) as connection:
        table = open_table(connection, source, "", spread)
        if header := _header_under_title(connection, table):
            table = open_table(connection, source, header, spread)
        rows = _read(connection, table).filter(pl.any_horizontal(pl.exclude("position").is_not_null()))
    if rows.is_empty():
        raise DataError(f"{source.path} has no rows to learn from. Name a file that has some.")
    if len(table.own_columns) < least_columns:
        raise DataError(
            f"{source.path} reads as one column, {table.own_columns[0]!r}. In a CSV file, mend the line that has "
            "too many or too few fields, or only spaces."
        )
    # A writer's order, such as by outcome or by day, must not show in the first values.
    return _sample(table, rows.sample(fraction=1, shuffle=True, seed=0))


def matched(
    outcomes: Sample, ids: Sequence[tuple[SampledColumn, SampledColumn]], height: int
) -> tuple[Sample, float]:
    """For each sampled prediction, its latest row in all of the outcomes, or nulls; and the share that has one."""
    if not ids:
        return Sample(
            outcomes.table, tuple(SampledColumn(c.name, c.text.clear(height)) for c in outcomes.columns)
        ), 0
    parts = (pl.lit(ours.ids) for ours, _ in ids)
    wanted = pl.select(calibrant_id=pl.concat_str(parts, separator="|"))
    with connect(outcomes.table.source.path) as connection:
        table = open_table(connection, outcomes.table.source, ids[0][1].name)
        connection.register("wanted", wanted.to_arrow())
        keys = (
            f"regexp_replace({table.raw(theirs.name)}::VARCHAR, '{PADDING}', '', 'g')" for _, theirs in ids
        )
        rows = _read(connection, table, " || '|' || ".join(keys))
    if dates := [column.days for column in _sample(table, rows).columns if column.date_formats]:
        rows = rows.sort(dates)
    beside = wanted.join(
        rows.unique("calibrant_id", keep="last"), "calibrant_id", "left", maintain_order="left"
    )
    found = _sample(table, beside)
    return found, found[ids[0][1].name].filled.len() / height


def _read(connection: Connection, table: Table, ids: str | None = None) -> pl.DataFrame:
    columns = {f"column_{i}": table.raw(name) for i, name in enumerate(table.own_columns)}
    limit = SCANNED_CELLS // len(columns)
    sampling = query("onboarding_sample", relation=table.relation, columns=columns, ids=ids, limit=limit)
    rows: pl.DataFrame = connection.sql(sampling).pl()
    return rows.with_columns(pl.col("^column_.*$").str.strip_chars().str.replace(r"^(-?\d+)\.0$", "$1"))


def _sample(table: Table, rows: pl.DataFrame) -> Sample:
    texts = {name: rows[f"column_{i}"] for i, name in enumerate(table.own_columns)}
    positions = rows.get_column("position", default=None)
    return Sample(
        table, tuple(SampledColumn(name, text, _counts_rows(text, positions)) for name, text in texts.items())
    )


def _counts_rows(text: pl.Series, positions: pl.Series | None) -> bool:
    """The count may start again in each file."""
    if positions is None:
        return False
    offsets = (positions - text.cast(pl.Int64, strict=False)).drop_nulls()
    restarts = min(SAMPLED_FILES, max(1, offsets.len() // 10))
    return 2 * offsets.len() > text.len() and offsets.min() in (0, 1) and offsets.n_unique() <= restarts


def _header_under_title(connection: Connection, table: Table) -> str | None:
    """One of the real columns' names, where a title was taken for the header.

    A title that is padded to a full row leaves most columns unnamed. A bare one makes each line one column.
    """
    names = table.own_columns
    is_padded = 2 * sum(bool(re.fullmatch(r"column\d+", name)) for name in names) > len(names)
    is_bare = len(names) == 1 and len(re.split(SEPARATORS, names[0])) <= 2
    if not (table.is_all_text and (is_padded or is_bare)):
        return None
    rows = connection.sql(f"FROM {table.relation} LIMIT {MAX_TITLE_ROWS}").fetchall()
    split = (re.split(SEPARATORS, row[0] or "") if is_bare else row[: len(names)] for row in rows)
    cells = ([cell for cell in row if cell] for row in split)
    return next((str(row[0]).strip('"') for row in cells if len(row) > 2), None)
