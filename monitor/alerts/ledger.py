"""The file that holds a model's incidents, and who has been told of them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.incident import Incident

FILE = "incidents.parquet"
FORMAT = 1

INCIDENTS = pl.Schema(
    dict.fromkeys(("id", "model", "kind", "cause", "segment", "value"), pl.String())
    | dict.fromkeys(("started", "opened", "closed"), pl.Date())
    | {"message": pl.String()}
)
_TOLD = pl.List(pl.Struct({"channel": pl.String(), "title": pl.String()}))
_ENTRIES = pl.Schema({**INCIDENTS, "lapsed": pl.Boolean(), "told": _TOLD})


@dataclass(frozen=True)
class Entry:
    """`lapsed`: the last run no longer found it, which closes it if it was open.

    `told` has the channels that last heard it is open, with the title they heard it under.
    """

    incident: Incident
    lapsed: bool = False
    told: dict[str, str] = field(default_factory=dict)


def read_incidents(store_folder: Path) -> tuple[Incident, ...] | None:
    """Oldest first. None, rather than no incidents, if the model has never been run."""
    entries = read_ledger(store_folder)
    return None if entries is None else tuple(entry.incident for entry in entries)


def read_ledger(store_folder: Path) -> list[Entry] | None:
    path = store_folder / FILE
    try:
        data = path.read_bytes()
        version = int(pl.read_parquet_metadata(io.BytesIO(data))["format_version"])
        if version > FORMAT:
            raise DataError(f"{path} was written by a newer Calibrant (format {version}). Upgrade Calibrant.")
        rows = pl.read_parquet(data, schema=_ENTRIES).to_dicts()
    except FileNotFoundError:
        return None
    except PermissionError:
        raise DataError(f"{path} may not be read by this user. Change its permissions.") from None
    except (OSError, KeyError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(
            f"{path} is damaged. Restore it from a backup, or delete it: the next run then finds what "
            "incidents it can in the stored days, and announces the open ones again."
        ) from error
    return [_entry(**row) for row in rows]


def _entry(lapsed: bool, told: list[dict[str, str]], **incident: Any) -> Entry:
    return Entry(Incident(**incident), lapsed, {each["channel"]: each["title"] for each in told})


def write_ledger(store_folder: Path, entries: Sequence[Entry]) -> None:
    from calibrant.monitor.store import replace_file  # brings numpy, which reading does not need

    rows = [
        vars(entry.incident)
        | {"lapsed": entry.lapsed, "told": [{"channel": c, "title": t} for c, t in entry.told.items()]}
        for entry in entries
    ]
    file = io.BytesIO()
    pl.DataFrame(rows, schema=_ENTRIES).write_parquet(file, metadata={"format_version": str(FORMAT)})
    replace_file(store_folder / FILE, file.getvalue())
