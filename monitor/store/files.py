"""Writes that a crash cannot leave half done, and the lock that keeps two runs apart."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from calibrant.monitor.errors import DataError
from calibrant.monitor.locations import is_remote
from calibrant.monitor.store.lease import leased

LOCK_WAIT_MINUTES = 60


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part of either."""
    try:
        if is_remote(path):
            path.write_bytes(data)  # an upload appears whole or not at all
        else:
            _replace_by_draft(path, data)
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or mend the permissions, and run again."
        ) from None


def _replace_by_draft(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """A lock whose holder dies is freed: by the operating system, or on S3 by running out."""
    from filelock import FileLock

    wait = LOCK_WAIT_MINUTES * 60
    with ExitStack() as held:
        try:
            held.enter_context(
                leased(folder / "leases", wait) if is_remote(folder) else FileLock(folder / ".lock", wait)
            )
        except TimeoutError:
            raise DataError(
                f"Another run has held {folder} for {LOCK_WAIT_MINUTES} minutes. Let it finish or stop it, then "
                "run again."
            ) from None
        except OSError as error:
            raise DataError(f"Cannot use {folder}: {error}. Check `output` and its permissions.") from None
        yield
