"""Which files a source's path stands for."""

from pathlib import Path

from calibrant.monitor.config import Source
from calibrant.monitor.errors import DataError
from calibrant.monitor.locations import is_remote, location

CSV_SUFFIXES = {".csv", ".tsv", ".txt"}
PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
DATABASE_SUFFIXES = {".duckdb", ".ddb", ".db"}


def is_csv(file: str) -> bool:
    return Path(file.lower().removesuffix(".gz").removesuffix(".zst")).suffix in CSV_SUFFIXES


def is_database(source: Source) -> bool:
    return bool(source.table or source.query or (source.path and source.path.suffix in DATABASE_SUFFIXES))


def list_files(source: Source) -> list[str]:
    """A file, the matches of a glob, or the data files anywhere under a folder."""
    path = source.path
    assert path is not None
    try:
        files = _matches(path)
    except OSError as error:
        raise DataError(f"Cannot list {path}: {error}. Check the path and its permissions.") from None
    if not files:
        raise DataError(f"No data file matches {path}. Correct the path, or wait for the file to be written.")
    if len(set(map(is_csv, files))) > 1:
        raise DataError(
            f"{path} holds both CSV and Parquet. Use a glob that picks one, such as **/*.parquet."
        )
    return files


def _matches(path: Path) -> list[str]:
    if path.is_file():
        return [str(path)]
    # Matching starts at the deepest real folder, whose name may itself hold a bracket.
    path = path.absolute()
    root = next((folder for folder in (path, *path.parents) if folder.is_dir()), path)
    if root == path:
        found = [file for file in root.rglob("*") if is_csv(file.name) or file.suffix in PARQUET_SUFFIXES]
    else:
        found = list(root.glob(str(path.relative_to(root))))
    return sorted(str(file) for file in found if file.is_file() and not _is_scratch(file.relative_to(root)))


def _is_scratch(relative: Path) -> bool:
    """Writers keep unfinished work and bookkeeping under names such as _temporary and .part."""
    return any(part.startswith((".", "_")) and "=" not in part for part in relative.parts)


def stamp(file: str) -> str:
    """Changes whenever the file is written, even by a copy that keeps its size and date."""
    if is_remote(file):
        return str(location(file).stat().as_info()["ETag"])  # type: ignore[attr-defined]
    status = Path(file).stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
