"""What a model's run keeps of its sources, so that its many queries fetch and parse each file only once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import pyarrow as pa

from calibrant.monitor.scratch import scratch_folder
from calibrant.monitor.sources.connection import Connection

T = TypeVar("T")

ROW_GROUP_BYTES = 10_000_000


class Version(NamedTuple):
    """A file as a listing found it. A copy is of one version, so a file that is rewritten is read again."""

    file: str
    size: int
    stamp: str


class Parsed(NamedTuple):
    """A CSV file's text in a Parquet file. The columns and headings are those of its `Table`."""

    path: Path
    columns: tuple[str, ...]
    headings: tuple[tuple[str, str], ...]


class Fetched(NamedTuple):
    """Parts of an object on S3, each at its place in a sparse file. `blocks` has a 1 for each that is there."""

    path: Path
    blocks: bytearray


@dataclass(frozen=True)
class Copies:
    folder: Path
    listed: dict[str, Version] = field(default_factory=dict)
    parsed: dict[tuple[Version, str, str | None, str], Parsed] = field(default_factory=dict)
    fetched: dict[Version, Fetched] = field(default_factory=dict)
    as_parquet: dict[Hashable, Path] = field(default_factory=dict)
    found_ahead: dict[str, dict[str, Any]] = field(default_factory=dict)
    snapshots: dict[Hashable, Any] = field(default_factory=dict)
    closing: ExitStack = field(default_factory=ExitStack)
    lock: RLock = field(default_factory=RLock)

    def new_path(self) -> Path:
        return self.folder / uuid4().hex


COPIES: ContextVar[Copies | None] = ContextVar("copies", default=None)


@contextmanager
def keeping_copies() -> Iterator[None]:
    """Outside this, each query reads the source itself, which suits a single pass or a sample."""
    with scratch_folder() as folder:
        token = COPIES.set(copies := Copies(folder))
        try:
            with copies.closing:
                yield
        finally:
            COPIES.reset(token)


def new_folder(connection: Connection) -> Path:
    """It lasts as long as the run's copies, or else as long as the connection."""
    if copies := COPIES.get():
        return Path(mkdtemp(dir=copies.folder))
    ((scratch,),) = connection.sql("SELECT current_setting('temp_directory')").fetchall()
    return Path(mkdtemp(dir=scratch))


def parquet_copy(
    connection: Connection, of: Hashable, write: Callable[[Path], object], folders: Sequence[str] = ()
) -> str:
    """Rows that DuckDB cannot scan quickly where they are. A run writes each copy once, beneath any Hive `folders`."""
    made = copies.as_parquet if (copies := COPIES.get()) else {}
    if of not in made:
        path = new_folder(connection).joinpath(*folders, "rows.parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
        made[of] = path
    return str(made[of])


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], **options: Any) -> None:
    """Small batches are joined, into row groups whose size does not depend on how wide the rows are."""
    from pyarrow.parquet import ParquetWriter

    waiting, size = [], 0
    with ParquetWriter(path, schema, **options) as writer:
        for batch in batches:
            waiting.append(batch.cast(schema))
            if (size := size + batch.nbytes) >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))


@contextmanager
def pinned(key: Hashable, opening: Callable[[], AbstractContextManager[T]]) -> Iterator[T]:
    """One snapshot for the whole of a run, used by one thread at a time. After a fault, a new one is taken."""
    if not (copies := COPIES.get()):
        with opening() as snapshot:
            yield snapshot
        return
    with copies.lock:
        if key not in copies.snapshots:
            copies.snapshots[key] = copies.closing.enter_context(opening())
        try:
            yield copies.snapshots[key]
        except Exception:
            del copies.snapshots[key]
            raise
