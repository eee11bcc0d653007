"""A DuckDB connection that reads sources, never writes to them, and explains its failures."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import duckdb
import polars as pl

from calibrant.monitor.errors import CalibrantError, DataError, SourceBusyError
from calibrant.monitor.locations import Variables
from calibrant.monitor.scratch import scratch_folder
from calibrant.monitor.text import INVISIBLE, ODD_SPACES
from calibrant.sql import literal, query

Connection = duckdb.DuckDBPyConnection

MOST_BYTES = 1_500_000_000  # a larger join spills to the temporary folder
THREAD_BYTES = 125_000_000  # what each thread needs for buffers that cannot spill
REFUSAL = "Refused: "  # starts a message of ours that a query raises

_REMEDIES = {
    r"No space|Error writing|temp_directory": "Free some disk space, or point TMPDIR at a larger disk.",
    r"Out of Memory": (
        "Give the run 4 GiB of memory, or fewer threads with POLARS_MAX_THREADS. If it has both, simplify any `query`."
    ),
    r"(?i)unicode|utf-?8|encoding": (
        'Save the file as UTF-8, or set `encoding` to "latin-1" or "utf-16" (or --encoding).'
    ),
    r"magic bytes|too small to be|[Tt]hrift|TProtocol|[Ff]ooter|[Cc]orrupt|ecompress": (
        "The file is cut short, damaged, or neither Parquet nor named .csv. Write it again, or move it away."
    ),
    r"CSV|sniffing": "It needs one header row, one kind of line ending, and as many fields on every line.",
    r"Binder|Parser|Catalog|Conversion": "Check the `table`, `query`, `where`, `observed` and `id` settings.",
    r"format specifier": 'Correct `date_format`: it takes strptime codes, such as "%d/%m/%Y".',
    r"": "Check that the file is whole and can be read.",
}


# To open a database and define its macros takes longer than most of a small model's queries.
_IDLE: deque[Connection] = deque(maxlen=2)


@contextmanager
def connect(reading: object, timezone: str = "UTC") -> Iterator[Connection]:
    """`reading` names the source in messages. A connection is used again only if its last use left no trace."""
    with scratch_folder() as scratch, ExitStack() as closing:
        try:
            connection = _IDLE.pop()
        except IndexError:
            connection = _opened()
        closing.enter_context(connection)
        _fit_to_machine(connection)
        connection.execute(f"SET temp_directory = {literal(scratch)}; SET TimeZone = {literal(timezone)}")
        with explaining(reading):
            yield connection
        if _restored(connection):
            closing.pop_all()
            _IDLE.append(connection)


def _opened() -> Connection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.execute("SET enable_progress_bar = false")
    connection.execute(query("macros", odd_spaces=ODD_SPACES, invisible=INVISIBLE))
    return connection


def _restored(connection: Connection) -> bool:
    """Whether it is now as good as new."""
    try:
        ((traces,),) = connection.execute(query("restore")).fetchall()
    except duckdb.Error:  # as when it has spilled, and so is tied to its temporary folder
        return False
    return not (traces or connection.list_filesystems())


def _fit_to_machine(connection: Connection) -> None:
    """DuckDB's default memory follows a container's limit, and polars' threads its CPU quota and affinity."""
    ((available,),) = connection.execute(
        "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
    ).fetchall()
    memory = min(MOST_BYTES, available // 2)  # the other half is for the rows that DuckDB hands over
    threads = max(1, min(pl.thread_pool_size(), memory // THREAD_BYTES))
    connection.execute(f"SET memory_limit = '{memory}B'; SET threads = {threads}")


@contextmanager
def explaining(reading: object) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow reports a failure in mid-stream as an OSError
        raise _explained(Variables.of(reading).hidden(str(error)), reading) from None


def _explained(message: str, reading: object) -> CalibrantError:
    cause = " ".join(re.split(r"\n\n|\nLINE|\nThe search space|\nPossible", message)[0].split())
    if REFUSAL in cause:
        return DataError(f"In {reading}, {cause.partition(REFUSAL)[2]}")
    if re.search(r"Could not set lock|Conflicting lock|used by another process", cause):
        return SourceBusyError(
            f"{reading} is locked by its writer. Run again once that has finished. ({cause})"
        )
    remedy = next(remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, cause))
    passing = re.search(r"Input/output error|Stale file handle|temporarily unavailable|No files found", cause)
    return (SourceBusyError if passing else DataError)(
        f"Cannot read {reading}: {cause.rstrip('.')}. {remedy}"
    )
