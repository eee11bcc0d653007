"""Which files a source's path stands for. Nothing drops out of a listing in silence."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from calibrant.monitor.config import DEFAULT_OUTPUT, Source
from calibrant.monitor.errors import DataError, SourceBusyError
from calibrant.monitor.locations import S3, is_remote, location
from calibrant.monitor.sources.copies import COPIES, Version
from calibrant.monitor.sources.protocol import Listing


class Format(StrEnum):
    PARQUET = "Parquet"
    CSV = "CSV"
    JSON = "JSON lines"
    WORKBOOK = "workbooks"


_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_FORMATS = {
    **dict.fromkeys(_PARQUET_SUFFIXES, Format.PARQUET),
    **dict.fromkeys((".csv", ".tsv", ".txt"), Format.CSV),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), Format.JSON),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format.WORKBOOK),
}
_MARKER = re.compile(
    r"_SUCCESS.*|_temporary|_(common_)?metadata|_(started|committed)_.*|.*\.crc|.*_\$folder\$|\.DS_Store"
)
_WRITTEN_BY_RUNS = ("store", "reports", "packs", "exports/daily")
_TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}

Names = tuple[str, ...]
"""The parts of a path, or of a glob, below the folder where a listing starts."""


@dataclass(frozen=True)
class _Entry:
    """A file, or with no stamp, a file or folder that is not to be read."""

    path: str
    size: int = 0
    stamp: str | None = None


def format_of(file: str) -> Format:
    return _FORMATS.get(_suffix(file), Format.PARQUET)


def _suffix(file: str) -> str:
    return Path(file.lower().removesuffix(".gz").removesuffix(".zst")).suffix


def is_delta_table(path: Path) -> bool:
    if "*" in str(path) or _suffix(str(path)) in _FORMATS:
        return False
    try:
        if not is_remote(path):
            return (path / "_delta_log").is_dir()
        if not (copies := COPIES.get()):
            return bool(_ask_s3(path / "_delta_log", "isdir"))
        # A run is about to list the folder, and one request will do for both.
        objects = copies.found_ahead[str(path)] = _ask_s3(path, "find", detail=True)
        return any((S3 + info["name"]).startswith(f"{path / '_delta_log'}/") for info in objects.values())
    except OSError:  # the listing will say what is wrong
        return False


def version_of(file: str) -> Version:
    """As this run last listed it, or else as it is now."""
    if (copies := COPIES.get()) and file in copies.listed:
        return copies.listed[file]
    (entry,) = _entries(location(file), None)
    return Version(file, entry.size, entry.stamp or "")


def list_folder(source: Source) -> Listing:
    """A file, the matches of a glob, or the data files anywhere under a folder, but for the output folder.

    A file's stamp changes whenever it is written, even by a copy that keeps its size and date.
    """
    path = source.path
    assert path is not None
    try:
        entries = sorted(set(_entries(path, source.output_folder)), key=lambda entry: entry.path)
    except OSError as error:
        fault = DataError if isinstance(error, PermissionError) else SourceBusyError
        raise fault(f"Cannot list {path}: {error}. Check the path and its permissions.") from None
    found = {entry.path: entry.stamp for entry in entries if entry.stamp}
    if not glob.has_magic(path.name) or path.name == "**":
        # Beside a folder's Parquet or CSV files, JSON and workbooks are someone's notes.
        usual = (Format.PARQUET, Format.CSV)
        found = {file: stamp for file, stamp in found.items() if format_of(file) in usual} or found
    # An export of a day with no rows may not even have a header. A Parquet file always has its footer.
    empty = {e.path for e in entries if not e.size and Path(e.path).suffix.lower() not in _PARQUET_SUFFIXES}
    stamps = {file: stamp for file, stamp in found.items() if file not in empty} or found
    passed_over = tuple(entry.path for entry in entries if entry.path not in stamps)
    if not stamps:
        example = f" Passed over: {', '.join(passed_over[:3])}." if passed_over else ""
        raise DataError(
            f"No data file matches {path}.{example} Correct the path, or wait for the file to be written."
        )
    if len(examples := {format_of(file): file for file in stamps}) > 1:
        one, other, *_ = sorted(examples)
        raise DataError(
            f"{path} holds both {one} and {other}, such as {examples[one]} and {examples[other]}. "
            "Use a glob that picks one, such as **/*.parquet."
        )
    sizes = {entry.path: entry.size for entry in entries if entry.path in stamps}
    if copies := COPIES.get():
        copies.listed.update({file: Version(file, sizes[file], stamp) for file, stamp in stamps.items()})
    return Listing(tuple(stamps), tuple(stamps.values()), passed_over)


def _entries(path: Path, output: Path | None) -> Iterator[_Entry]:
    if file := _lone_file(path):
        yield file
        return
    # Matching starts at the deepest real folder, whose name may itself hold a bracket.
    path = path.absolute()
    root = next(each for each in (path, *path.parents) if _is_literal(each))
    pattern = path.parts[len(root.parts) :] or ("**",)
    # The output folder may hold the sources too, and then only what a run writes there is left out.
    written = [output, *(output / name for name in _WRITTEN_BY_RUNS)] if output else []
    excluded = {_real(folder) for folder in written} - {_real(root)}
    for folder in (root, *root.parents):  # a path may start at a table's data, or at one partition
        if "=" not in folder.name and folder.name != "data":
            break
        _refuse_table(folder.parent)
    if is_remote(root):
        yield from _remote_entries(root, pattern, excluded)
    else:
        yield from _local_entries(root, (), pattern, excluded)


def _is_literal(path: Path) -> bool:
    """On S3 a star is taken for a wildcard without asking, which would cost a listing."""
    return not glob.has_magic(str(path)) or (not (is_remote(path) and "*" in str(path)) and path.is_dir())


def _lone_file(path: Path) -> _Entry | None:
    try:
        if not is_remote(path):
            return _local_file(path) if path.is_file() else None
        if not path.suffix or "*" in str(path):
            return None
        info = _ask_s3(path, "info")
        return _Entry(str(path), info["size"], info["ETag"]) if info["type"] == "file" else None
    except FileNotFoundError:
        return None


def _local_file(path: Path) -> _Entry:
    status = path.stat()
    return _Entry(str(path), status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")


def _local_entries(folder: Path, above: Names, pattern: Names, excluded: set[str]) -> Iterator[_Entry]:
    """The standard library's globs skip a folder that they cannot read, so the walk is written out."""
    try:
        with os.scandir(folder) as scan:
            children = list(scan)
    except (FileNotFoundError, NotADirectoryError):
        if above:
            raise
        return
    _refuse_table(folder)
    excluded = excluded | {_real(folder)}  # a link may lead back to it
    for child in children:
        names, path = (*above, child.name), folder / child.name
        leads_on = _matches(names, pattern, as_folder=True)
        if _needs_no_naming(child.name) or not (leads_on or _matches(names, pattern)):
            continue
        if _is_hidden(child.name):
            if leads_on if child.is_dir() else _matches(names, pattern):
                yield _Entry(str(path))
        elif child.is_dir():
            if leads_on and _real(path) not in excluded:
                yield from _local_entries(path, names, pattern, excluded)
        elif _matches(names, pattern):
            yield _local_file(path) if _is_data(child.name, pattern) else _Entry(str(path))
        elif child.is_symlink():
            child.stat()  # fails if the link led to a folder that is gone


def _remote_entries(root: Path, pattern: Names, excluded: Collection[str]) -> Iterator[_Entry]:
    start = str(root).rstrip("/")
    try:
        is_flat = len(pattern) == 1 and pattern != ("**",)
        ahead = copies.found_ahead.pop(str(root), None) if (copies := COPIES.get()) else None
        if is_flat:
            objects = _ask_s3(root, "ls", detail=True)
        else:
            objects = (ahead or _ask_s3(root, "find", detail=True)).values()
    except FileNotFoundError:
        return
    for info in objects:
        path = S3 + info["name"]
        names = tuple(path.removeprefix(start).split("/")[1:])
        if any(path.startswith(f"{folder}/") and folder.startswith(start) for folder in excluded):
            continue
        for depth in range(len(names)):
            for log, kind in _TABLE_LOGS.items():
                parts = tuple(log.split("/"))
                is_log = _matches(names[depth : depth + len(parts)], parts)
                if is_log and _matches(names[:depth], pattern, as_folder=True):
                    raise _table_refusal("/".join((start, *names[:depth])), kind)
        if info["type"] != "file" or path.endswith("/") or any(map(_needs_no_naming, names)):
            continue
        if not names:  # the path is itself a file, with no extension
            yield _Entry(path, info["size"], info["ETag"])
        elif _matches(names, pattern):
            is_read = _is_data(names[-1], pattern) and not any(map(_is_hidden, names))
            yield _Entry(path, info["size"], info["ETag"] if is_read else None)


def _ask_s3(path: Path, method: str, **options: bool) -> Any:
    """A path's own `is_file` and `glob` take a refused request for a file that is not there."""
    from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

    try:
        return getattr(path.fs, method)(str(path), **options)  # type: ignore[attr-defined]
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from None


def _matches(names: Sequence[str], pattern: Sequence[str], as_folder: bool = False) -> bool:
    """Whether a file matches a glob, or `as_folder`, whether a file beneath it could."""
    if not names:
        return bool(pattern) if as_folder else not pattern
    if not pattern:
        return False
    if pattern[0] == "**":
        return as_folder or any(_matches(names[skip:], pattern[1:]) for skip in range(len(names) + 1))
    return fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:], as_folder)


def _is_data(name: str, pattern: Names) -> bool:
    """A glob says which files are data. In a folder, their names do."""
    if pattern[-1] != "**":
        return True
    suffix = PurePosixPath(name).suffix.lower()
    # Athena, Trino and Hive give their files no extension, and Spark may end one in a counter.
    is_bare = re.fullmatch(r"(\.c\d{3})?", suffix) and not re.fullmatch(r"[A-Z][A-Za-z]*", name)  # README
    return _suffix(name) in _FORMATS or bool(is_bare)


def _is_hidden(name: str) -> bool:
    """Writers keep unfinished work under names such as _tmp and .part, and Excel its lock under ~$."""
    return name.startswith((".", "_", "~$")) and "=" not in name


def _needs_no_naming(name: str) -> bool:
    return name == DEFAULT_OUTPUT or bool(_MARKER.fullmatch(name))


def _real(path: Path) -> str:
    return str(path).rstrip("/") if is_remote(path) else os.path.realpath(path)


def _refuse_table(folder: Path) -> None:
    for log, kind in _TABLE_LOGS.items():
        name, _, files = log.partition("/")
        if (folder / name).is_dir() and (not files or any((folder / name).glob(files))):
            raise _table_refusal(folder, kind)


def _table_refusal(folder: Path | str, kind: str) -> DataError:
    remedy = {
        "a Delta": "Set `path` to that folder itself.",
        "an Iceberg": 'Set `path` to "iceberg://CATALOG", with `table`, or to its current metadata file.',
    }.get(kind, "Export the table to plain Parquet, and set `path` to the export.")
    return DataError(
        f"{folder} is {kind} table, whose files also hold rows that were since replaced or deleted. {remedy}"
    )
