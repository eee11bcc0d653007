"""Writes that a crash cannot leave half done, and the lock that keeps two runs apart."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from calibrant.monitor.errors import DataError

LOCK_WAIT_MINUTES = 60


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part of either."""
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror}. Free some space or mend the permissions, and run again."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies, so none is ever left stale."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=LOCK_WAIT_MINUTES * 60):
            yield
    except Timeout:
        raise DataError(
            f"Another run has held {folder} for {LOCK_WAIT_MINUTES} minutes. Let it finish or stop it, then run again."
        ) from None
