"""Which of tonight's findings are incidents already known, and what to call the new ones."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from calibrant.monitor.alerts.ledger import Entry, read_ledger, write_ledger
from calibrant.monitor.incident import Incident


def record(store_folder: Path, found: Sequence[Incident], as_of: date) -> tuple[Incident, ...]:
    """Bring the ledger up to date, and return all its incidents, oldest first."""
    before = read_ledger(store_folder)
    after = _reconcile(before or [], found, as_of)
    if after != before:
        write_ledger(store_folder, after)
    return tuple(entry.incident for entry in after)


def identify(found: Sequence[Incident]) -> tuple[Incident, ...]:
    """The ids that a first run would give, with no file read or written."""
    return tuple(entry.incident for entry in _reconcile([], found, date.max))


def _reconcile(known: Sequence[Entry], found: Sequence[Incident], as_of: date) -> list[Entry]:
    found = sorted(found, key=lambda incident: (incident.opened, incident.message))
    pairs = _pair(known, found, as_of)
    entries = [
        _continued(entry, found[pairs[index]]) if index in pairs else _not_found(entry, as_of)
        for index, entry in enumerate(known)
    ]
    # Ids count occurrences and hold no date, so a run from scratch agrees even after the dates have moved.
    occurrences = Counter(_stem(entry.incident) for entry in known)
    for index in sorted(set(range(len(found))) - set(pairs.values())):
        stem = _stem(found[index])
        occurrences[stem] += 1
        entries.append(Entry(replace(found[index], id=f"{stem}-{occurrences[stem]}")))
    return sorted(entries, key=lambda entry: (entry.incident.opened, entry.incident.id))


def _subject(incident: Incident) -> str:
    return json.dumps([incident.model, incident.kind, incident.cause, incident.segment, incident.value])


def _stem(incident: Incident) -> str:
    return f"{incident.kind}-{hashlib.sha256(_subject(incident).encode()).hexdigest()[:6]}"


def _pair(known: Sequence[Entry], found: Sequence[Incident], as_of: date) -> dict[int, int]:
    """From places in `known` to places in `found`, one to one, the nearest opening days first."""
    by_subject = defaultdict(list)
    for index, entry in enumerate(known):
        by_subject[_subject(entry.incident)].append((index, entry))
    candidates = sorted(
        (entry.lapsed, abs(entry.incident.opened - incident.opened), old, new)
        for new, incident in enumerate(found)
        for old, entry in by_subject[_subject(incident)]
        if _overlap(entry, incident, as_of)
    )
    pairs: dict[int, int] = {}
    for *_, old, new in candidates:
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _is_recomputed(found: Incident) -> bool:
    """Found afresh in all history, so its dates can be trusted. Other findings may know only of tonight."""
    return found.kind in ("drift", "miscalibration") or found.closed is not None


def _overlap(entry: Entry, new: Incident, as_of: date) -> bool:
    old = entry.incident
    last = old.closed or date.max
    if entry.lapsed and last < as_of:
        if not _is_recomputed(new):
            return False
        last = old.opened  # `closed` is the night of a run, a whole horizon past the days it was about
    return (new.started or new.opened) <= last and (old.started or old.opened) <= (new.closed or date.max)


def _continued(entry: Entry, new: Incident) -> Entry:
    old = entry.incident
    opened = new.opened if _is_recomputed(new) else min(old.opened, new.opened)
    return Entry(replace(new, id=old.id, opened=opened), told=entry.told)


def _not_found(entry: Entry, as_of: date) -> Entry:
    if entry.incident.closed:
        return entry
    return Entry(replace(entry.incident, closed=max(as_of, entry.incident.opened)), True, entry.told)
