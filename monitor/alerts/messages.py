"""What a channel has yet to hear, in words. Titles hold no text from the data: not all services escape it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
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
    level: Literal["success", "warning", "failure"]
    entries: Sequence[Entry] = ()


def unheard(ledger: Sequence[Entry], channel: str) -> list[Entry]:
    """Open ones the channel has not heard of, and closed ones it believes open. The most urgent first."""
    behind = [entry for entry in ledger if (channel in entry.told) == bool(entry.incident.closed)]
    return sorted(behind, key=lambda e: (bool(e.incident.closed), GRAVEST_FIRST.index(e.incident.kind)))


def compose(ledger: Sequence[Entry], channel: str, is_pager: bool, report: Path | None) -> Iterator[Message]:
    openings = [entry for entry in unheard(ledger, channel) if not entry.incident.closed]
    closings = [entry for entry in unheard(ledger, channel) if entry.incident.closed]
    for news in [openings] if is_pager else [openings, closings]:
        for group in [news] if len(news) > MOST_MESSAGES else [[entry] for entry in news]:
            yield _message(_title(group), group, report)
    # A pager finds its alert by the title it was raised under. A digest's ends with its last incident.
    for title in dict.fromkeys(entry.told[channel] for entry in closings if is_pager):
        group = [entry for entry in ledger if entry.told.get(channel) == title]
        if all(entry.incident.closed for entry in group):
            yield _message(title, group, report)


def _title(entries: Sequence[Entry]) -> str:
    first, others = entries[0].incident, len(entries) - 1
    what = f"{others + 1:,} incidents" if others else f"{first.kind.replace('_', ' ')} incident"
    ids = f"{first.id} and {others:,} more" if others else first.id
    return f"{first.model}: {what} {'closed' if first.closed else 'opened'} ({ids})"


def _message(title: str, entries: Sequence[Entry], report: Path | None) -> Message:
    first, paragraphs = entries[0].incident, [_describe(entry.incident) for entry in entries[:MOST_LISTED]]
    if unlisted := len(entries[MOST_LISTED:]):
        paragraphs.append(f"And {unlisted:,} more: see `calibrant incidents --model {first.model}`.")
    if report:
        paragraphs.append(f"Report: {report}")
    return Message(title, "\n\n".join(paragraphs), "success" if first.closed else "warning", entries)


def _describe(incident: Incident) -> str:
    days = {"began about": incident.started, "opened": incident.opened, "closed": incident.closed}
    when = ", ".join(f"{label} {day}" for label, day in days.items() if day)
    heading = f"{incident.id} in {slice_name(incident.segment, incident.value)}: {when}."
    return f"{printable(heading)}\n{'Last finding: ' if incident.closed else ''}{printable(incident.message)}"
