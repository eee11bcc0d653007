"""Which files a source's path stands for."""

import glob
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
    pattern = "**/*" if root == path else str(path.relative_to(root))
    if is_remote(root):
        found = list(root.glob(pattern))
    else:  # unlike Path.glob, this follows links to folders
        found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    files = sorted(str(file) for file in found if file.is_file() and not _is_scratch(file.relative_to(root)))
    if root == path or path.name == "**":
        files = [file for file in files if is_csv(file) or Path(file).suffix.lower() in PARQUET_SUFFIXES]
    # An export of a day with no rows may not even have a header.
    return [file for file in files if not is_csv(file) or location(file).stat().st_size] or files


def _is_scratch(relative: Path) -> bool:
    """Writers keep unfinished work and bookkeeping under names such as _temporary and .part."""
    return (
        any(part.startswith((".", "_")) and "=" not in part for part in relative.parts)
        or "calibrant-output" in relative.parts
    )


def stamp(file: str) -> str:
    """Changes whenever the file is written, even by a copy that keeps its size and date."""
    if is_remote(file):
        return str(location(file).stat().as_info()["ETag"])  # type: ignore[attr-defined]
    status = Path(file).stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
