"""What a channel has yet to hear, in words. Titles hold no text from the data: not all services escape it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from calibrant.monitor.alerts.ledger import Entry
from calibrant.monitor.incident import GRAVEST_FIRST, Incident, slice_name
from calibrant.monitor.text import printable

MOST_MESSAGES = 3  # more openings than this, or closings, become one digest
MOST_LISTED = 10


@dataclass(frozen=True)
class Announcement:
    incident: Incident
    event: Literal["opened", "closed"]


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    level: Literal["info", "success", "warning", "failure"]
    incidents: tuple[Incident, ...] = ()


def unheard(entries: Sequence[Entry], channel: str) -> list[Entry]:
    """Open ones the channel has not heard of, and closed ones it believes open. The most urgent first."""
    behind = [entry for entry in entries if (channel in entry.told) == bool(entry.incident.closed)]
    return sorted(
        behind, key=lambda entry: (bool(entry.incident.closed), GRAVEST_FIRST.index(entry.incident.kind))
    )


def compose(entries: Sequence[Entry], channel: str, *, pager: bool) -> list[Message]:
    behind = [entry.incident for entry in unheard(entries, channel)]
    openings = _grouped([incident for incident in behind if not incident.closed])
    if pager:
        return openings + _resolutions(entries, channel)
    return openings + _grouped([incident for incident in behind if incident.closed])


def _grouped(incidents: Sequence[Incident]) -> list[Message]:
    groups = [incidents] if len(incidents) > MOST_MESSAGES else [[incident] for incident in incidents]
    return [_message(_title(group), group) for group in groups]


def _resolutions(entries: Sequence[Entry], channel: str) -> list[Message]:
    """A pager finds its alert by the title it was raised under. A digest's ends with its last incident."""
    alerts = defaultdict(list)
    for entry in entries:
        if channel in entry.told:
            alerts[entry.told[channel]].append(entry.incident)
    return [_message(title, group) for title, group in alerts.items() if all(i.closed for i in group)]


def _title(incidents: Sequence[Incident]) -> str:
    first, others = incidents[0], len(incidents) - 1
    what = f"{others + 1:,} incidents" if others else f"{first.kind.replace('_', ' ')} incident"
    ids = f"{first.id} and {others:,} more" if others else first.id
    return f"{first.model}: {what} {'closed' if first.closed else 'opened'} ({ids})"


def _message(title: str, incidents: Sequence[Incident]) -> Message:
    paragraphs = [_describe(incident) for incident in incidents[:MOST_LISTED]]
    if unlisted := len(incidents[MOST_LISTED:]):
        paragraphs.append(f"And {unlisted:,} more: see `calibrant incidents --model {incidents[0].model}`.")
    level: Literal["success", "warning"] = "success" if incidents[0].closed else "warning"
    return Message(title, "\n\n".join(paragraphs), level, tuple(incidents))


def _describe(incident: Incident) -> str:
    days = {"began about": incident.started, "opened": incident.opened, "closed": incident.closed}
    when = ", ".join(f"{label} {day}" for label, day in days.items() if day)
    heading = f"{incident.id} in {slice_name(incident.segment, incident.value)}: {when}."
    return f"{printable(heading)}\n{'Last finding: ' if incident.closed else ''}{printable(incident.message)}"
