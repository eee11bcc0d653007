"""Which reader a source has, and the parts that it lists, under names that show no variable's value."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from calibrant.monitor.config import Source
from calibrant.monitor.errors import CalibrantError
from calibrant.monitor.locations import ICEBERG, POSTGRES, Variables, filled_in
from calibrant.monitor.sources import delta, duckdb_files, iceberg, plain_files, postgres
from calibrant.monitor.sources.copies import pinned
from calibrant.monitor.sources.folders import is_delta_table
from calibrant.monitor.sources.protocol import Listing, Reader, stamp_of


def is_database(source: Source) -> bool:
    """Whether its name is that of a DuckDB file."""
    return duckdb_files.has_suffix(filled_in(source.path))


def list_files(source: Source) -> list[str]:
    return list(listing(source).files)


def listing(source: Source, output: Path | None = None) -> Listing:
    """The `output` folder is left out. A source that came from a config knows that folder itself."""
    with reader_of(source) as (reader, real, variables):
        real._output = output or source.output_folder
        found = reader.listing(real)
    passed_over = tuple(map(variables.hidden, found.passed_over))
    if source.query and not reader.runs_query(real):
        # Any row of a query may depend on any file, so the files are one part.
        return Listing((str(source.path),), (stamp_of(found.files, found.stamps),), passed_over)
    return Listing(tuple(map(variables.hidden, found.files)), found.stamps, passed_over)


@contextmanager
def reader_of(source: Source) -> Iterator[tuple[Reader, Source, Variables]]:
    """With the source as its reader needs it. No message that leaves here shows a variable's value."""
    variables = Variables.of(source.path)
    try:
        real = source.model_copy(update={"path": filled_in(source.path)})
        yield _reader(real), real, variables
    except CalibrantError as error:
        raise type(error)(variables.hidden(str(error))) from None


def _reader(source: Source) -> Reader:
    path = source.path
    assert path
    if str(path).startswith(POSTGRES):
        return postgres.READER
    if str(path).startswith(ICEBERG) or str(path).endswith((".metadata.json", iceberg.VERSION_HINT)):
        return iceberg.READER
    with pinned(
        ("is Delta", path), lambda: nullcontext(is_delta_table(path))
    ) as is_delta:  # S3 is asked once
        if is_delta:
            return delta.READER
    return duckdb_files.READER if duckdb_files.is_one(source) else plain_files.READER
