"""A model's audit trail: one line of JSON for each event. Lines are added, and never changed."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from calibrant.monitor.config import Config
from calibrant.monitor.policy import channel_key
from calibrant.monitor.settings import flattened

FILE = "log.jsonl"
FIRST, CHANGED = "first recorded", "changed"  # the details of settings


class Act(StrEnum):
    RAISED = "raised"
    SENT = "sent"
    ACKNOWLEDGED = "acknowledged"
    CAME_BACK = "came back"
    CLOSED = "closed"
    SETTINGS = "settings"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Event:
    """`night` is the as-of day of the latest run. `changes` has each setting's old and new value."""

    night: date
    event: Act
    incident: str = ""
    detail: str = ""
    by: str = ""
    changes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    time: str = field(default_factory=_now, compare=False)


def append(store_folder: Path, events: Sequence[Event]) -> None:
    """Under the store's lock. The file is replaced, since S3 cannot append and a crash could tear a line."""
    from calibrant.monitor.store import replace_file  # brings numpy, which reading does not need

    if events:
        added = [json.dumps(asdict(event), default=str).encode() for event in events]
        replace_file(store_folder / FILE, b"\n".join([*_lines(store_folder), *added, b""]))


def read_log(store_folder: Path) -> tuple[Event, ...]:
    """Oldest first. A damaged line stays in the file, and must not stop an alert."""
    events = []
    for line in _lines(store_folder):
        with suppress(ValueError, KeyError, TypeError):
            given = json.loads(line)
            events.append(
                Event(**given | {"night": date.fromisoformat(given["night"]), "event": Act(given["event"])})
            )
    return tuple(events)


def log_settings(config: Config, name: str, night: date) -> None:
    """Those that differ from the last ones logged. A channel's URL is written as asterisks, and its key beside it."""
    folder, model = config.store_folder(name), config.models[name]
    routes = [route for route in config.notify.every_route if route.covers(name, model.owner)]
    settings = dict(flattened(model.model_dump(mode="json", exclude_defaults=True)))
    settings["timezone"] = config.timezone
    settings["routes"] = [route.model_dump(mode="json", exclude_defaults=True) for route in routes] or None
    keys = [channel_key(url.get_secret_value()) for route in routes for url in route.urls]
    settings["channels"] = keys or None
    last = {key: new for event in read_log(folder) for key, (_, new) in event.changes.items()}
    if last.get("routes") and "channels" not in last:  # an older log, to which they are no change
        last["channels"] = settings["channels"]
        append(
            folder, [Event(night, Act.SETTINGS, detail=FIRST, changes={"channels": [None, last["channels"]]})]
        )
    pairs = {key: [last.get(key), settings.get(key)] for key in last | settings}
    if changes := {key: [old, new] for key, (old, new) in pairs.items() if old != new}:
        append(folder, [Event(night, Act.SETTINGS, detail=CHANGED if last else FIRST, changes=changes)])


def _lines(store_folder: Path) -> list[bytes]:
    try:
        return (store_folder / FILE).read_bytes().splitlines()
    except FileNotFoundError:
        return []
