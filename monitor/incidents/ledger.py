"""The file that holds a model's incidents, and who has been told of them."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents.incident import Incident, Subject

FILE = "incidents.parquet"
FORMAT = 2

INCIDENTS = pl.Schema(
    dict.fromkeys(("id", "model", "kind", "cause", "segment", "value"), pl.String())
    | dict.fromkeys(("started", "opened", "closed"), pl.Date())
    | {"message": pl.String(), "closed_because": pl.String()}
    | dict.fromkeys(("raised", "cleared"), pl.Date())
    | dict.fromkeys(("severity", "feature"), pl.String())
    | {"outputs": pl.List(pl.String())}
    | dict.fromkeys(("observed", "expected"), pl.Float64())
    | {"acknowledged": pl.Date(), "acknowledged_by": pl.String()}
    | {"acknowledged_until": pl.Date(), "acknowledged_note": pl.String()}
)
_TOLD = pl.List(pl.Struct({"channel": pl.String(), "title": pl.String()}))
_REMINDERS = pl.List(pl.Struct({"channel": pl.String(), "why": pl.String()}))
_ENTRIES = pl.Schema(
    {**INCIDENTS, "lapsed": pl.Boolean(), "told": _TOLD, "accepted": pl.Float64(), "reminders": _REMINDERS}
    | {"side": pl.Int8(), "origin": pl.Struct(dict.fromkeys(Subject._fields, pl.String()))}
)
_SINCE_FORMAT_1 = INCIDENTS.names()[INCIDENTS.names().index("closed_because") :]
_SINCE_FORMAT_1 += ["accepted", "reminders", "side", "origin"]


@dataclass(frozen=True)
class Entry:
    """`lapsed`: the last run no longer found it, which closes it if it was open.

    `told` has the channels that last heard it is open, with the title they heard it under.
    `accepted` is how far off it was when it was acknowledged. `reminders` has the channels that are still to hear
    that it has come back, with the reason. While a breach has no figure, `side` is 1 if it was last above its
    limit, and -1 if below.
    """

    incident: Incident
    lapsed: bool = False
    told: dict[str, str] = field(default_factory=dict)
    accepted: float | None = None
    reminders: dict[str, str] = field(default_factory=dict)
    side: int | None = None


@dataclass(frozen=True)
class Basis:
    """The settings under which a run judged the model. Empty where they are not known.

    `limits` are apart, since they bear on their own incidents alone.
    """

    settings: str = ""
    reference: str = ""
    limits: str = ""

    @classmethod
    def of(cls, model: Model, timezone: str, released: date | None = None) -> Self:
        unjudged: dict[str, Any] = {"description": True, "event_name": True, "costs": {"currency"}}
        unjudged |= {"owner": True, "retired": True, "limits": True}
        unjudged |= {"predictions": {"path"}, "outcomes": {"path"}}
        text = timezone + model.model_dump_json(exclude=unjudged, exclude_defaults=True)
        limits = {name: limit.model_dump(exclude={"amber"}) for name, limit in model.limits.items()}
        return cls(
            hashlib.sha256(text.encode()).hexdigest()[:16],
            " ".join(str(day) for day in (*(model.drift.reference or ()), released) if day),
            json.dumps(limits),
        )

    def limit(self, metric: str) -> object:
        return json.loads(self.limits or "{}").get(metric)


def read_basis(store_folder: Path) -> Basis:
    """Of the last run. Call it once `read_ledger` has found the file sound."""
    about = pl.read_parquet_metadata((store_folder / FILE).read_bytes())
    return Basis(about.get("settings", ""), about.get("reference", ""), about.get("limits", ""))


def as_table(incidents: Sequence[Incident]) -> pl.DataFrame:
    return pl.DataFrame([incident.record for incident in incidents], INCIDENTS)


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
        entries = pl.read_parquet(data)
        entries = entries.with_columns(**{name: None for name in _SINCE_FORMAT_1 if name not in entries})
        rows = entries.select(_ENTRIES.names()).cast(_ENTRIES).to_dicts()
    except FileNotFoundError:
        return None
    except PermissionError:
        raise DataError(f"{path} may not be read by this user. Change its permissions.") from None
    except (OSError, KeyError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(
            f"{path} is damaged. Restore it from a backup, or delete it: the next run then finds what "
            "incidents it can in the stored days, and announces the open ones again."
        ) from error
    return [_entry(row) for row in rows]


def _entry(row: dict[str, Any]) -> Entry:
    incident = {name: row[name] for name in INCIDENTS if name not in ("kind", "severity")}
    incident["origin"] = row["origin"] and Subject(**row["origin"])
    incident["outputs"] = tuple(row["outputs"] or ())
    return Entry(
        Incident(kind=IncidentKind(row["kind"]), **incident),
        row["lapsed"],
        {each["channel"]: each["title"] for each in row["told"]},
        row["accepted"],
        {each["channel"]: each["why"] for each in row["reminders"] or ()},
        row["side"],
    )


def write_ledger(store_folder: Path, entries: Sequence[Entry], basis: Basis | None = None) -> None:
    """With no `basis`, the one that the file has is kept."""
    from calibrant.monitor.store import replace_file  # brings numpy, which reading does not need

    rows = [
        entry.incident.record
        | {"lapsed": entry.lapsed, "told": [{"channel": c, "title": t} for c, t in entry.told.items()]}
        | {
            "accepted": entry.accepted,
            "side": entry.side,
            "origin": entry.incident.origin and entry.incident.origin._asdict(),
            "reminders": [{"channel": c, "why": w} for c, w in entry.reminders.items()],
        }
        for entry in entries
    ]
    file = io.BytesIO()
    about = {"format_version": str(FORMAT)} | asdict(basis or read_basis(store_folder))
    pl.DataFrame(rows, schema=_ENTRIES).write_parquet(file, metadata=about)
    replace_file(store_folder / FILE, file.getvalue())
