"""Which of tonight's findings are incidents already known, and what to call the new ones."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents.acknowledging import carried_forward
from calibrant.monitor.incidents.incident import Closing, Incident
from calibrant.monitor.incidents.ledger import Basis, Entry, read_basis, read_ledger, write_ledger
from calibrant.monitor.incidents.log import Act, Event, append
from calibrant.monitor.slices import Slice

_OF_OUTCOMES = IncidentKind.DRIFT, IncidentKind.MISCALIBRATION, IncidentKind.EARLY_WARNING

Why = Callable[[Incident], Closing]


def record(
    store_folder: Path,
    found: Sequence[Incident],
    as_of: date,
    basis: Basis | None = None,
    is_restated: bool = False,
    retired: Collection[Slice] = (),
    annotate: Callable[[Incident], Incident] = lambda incident: incident,
    given_up: Collection[str] = (),
) -> tuple[Incident, ...]:
    """Bring the ledger up to date, and return all its incidents, oldest first.

    The `retired` slices are no longer scored. `annotate` is given each of tonight's incidents once it has its id.
    `given_up` are the ids of incidents whose rows are gone for good.
    """
    before, basis = read_ledger(store_folder), basis or Basis()
    last_basis = basis if before is None else read_basis(store_folder)
    why = partial(_why_closing, last_basis, basis, is_restated, given_up)
    after = _reconcile(before or [], found, as_of, why)
    after = _stamped(after, before or [], as_of, retired)
    after = [each if each.lapsed else replace(each, incident=annotate(each.incident)) for each in after]
    after, events = _with_news(after, before or [], as_of)
    append(store_folder, events)  # first, so that a crash can repeat a line and lose none
    if after != before or basis != last_basis:
        write_ledger(store_folder, after, basis)
    return tuple(entry.incident for entry in after)


def retire(store_folder: Path, as_of: date) -> tuple[Incident, ...]:
    """Close what is open of a model that has ended, and return all its incidents."""

    def ended(entry: Entry) -> Entry:
        closed = replace(entry.incident, closed=as_of, cleared=as_of, closed_because=Closing.RETIRED)
        return entry if entry.incident.closed else replace(entry, incident=closed, lapsed=True)

    before = read_ledger(store_folder)
    after, events = _with_news([ended(entry) for entry in before or ()], before or [], as_of)
    append(store_folder, events)
    if after != before:
        write_ledger(store_folder, after, Basis() if before is None else None)
    return tuple(entry.incident for entry in after)


def identify(found: Sequence[Incident]) -> tuple[Incident, ...]:
    """The ids that a first run would give, with no file read or written."""
    return tuple(entry.incident for entry in _reconcile([], found, date.max, lambda _: Closing.RECOVERED))


def _with_news(
    entries: Sequence[Entry], before: Sequence[Entry], night: date
) -> tuple[list[Entry], list[Event]]:
    """Carry acknowledgements forward, and say for the log what has happened tonight."""
    known, after, events = {entry.incident.id: entry for entry in before}, [], []
    for entry in entries:
        incident, old = entry.incident, known.get(entry.incident.id)
        entry, why_back = carried_forward(old, entry, night) if old else (entry, None)
        after.append(entry)
        if old is None or (old.incident.closed and not incident.closed):
            events.append(Event(night, Act.RAISED, incident.id, incident.message))
        if why_back:
            events.append(Event(night, Act.CAME_BACK, incident.id, why_back))
        if incident.closed and not (old and old.incident.closed):
            events.append(Event(night, Act.CLOSED, incident.id, incident.closed_because or ""))
    return after, events


def _stamped(
    entries: Sequence[Entry], before: Sequence[Entry], night: date, retired: Collection[Slice]
) -> list[Entry]:
    """Date tonight's news, and withdraw the word "recovered" from what has only ended or changed its name."""
    known = {entry.incident.id: entry.incident for entry in before}
    still_open = [entry.incident for entry in entries if not entry.incident.closed]

    def stamp(incident: Incident) -> Incident:
        old = known.get(incident.id)
        if not incident.closed:
            return replace(incident, raised=old.raised if old else night, cleared=None)
        if old is None:
            return replace(incident, raised=night, cleared=night)
        if old.closed:
            return replace(incident, raised=old.raised, cleared=old.cleared)
        if incident.has_recovered and incident.slice in retired:
            incident = replace(incident, closed_because=Closing.RETIRED)
        if incident.has_recovered and any(_takes_over(new, incident, new.id in known) for new in still_open):
            incident = replace(incident, closed_because=Closing.SUPERSEDED)
        return replace(incident, raised=old.raised, cleared=night)

    return [replace(entry, incident=stamp(entry.incident)) for entry in entries]


def _takes_over(heir: Incident, closing: Incident, was_known: bool) -> bool:
    """Whether an open incident says that the rows of a closing one are still at fault, in the same way."""
    is_alike = heir.kind == closing.kind or {heir.kind, closing.kind} <= {*_OF_OUTCOMES}
    is_alike |= (heir.kind, closing.kind) == (IncidentKind.INPUT, IncidentKind.SCORES)
    is_news = not was_known or closing.kind == IncidentKind.EARLY_WARNING
    if _subject(heir) == _subject(closing):  # a second bout
        return False
    return is_alike and is_news and heir.slice in (closing.slice, Slice())


def _why_closing(
    last: Basis, tonight: Basis, is_restated: bool, given_up: Collection[str], incident: Incident
) -> Closing:
    """An incident that ends on the night of an edit has not been shown to recover."""
    if incident.kind == IncidentKind.LIMIT and last.limit(incident.cause) != tonight.limit(incident.cause):
        return Closing.SETTINGS_CHANGED
    if last.settings == tonight.settings and last.reference == tonight.reference:
        return Closing.RESTATED if is_restated or incident.id in given_up else Closing.RECOVERED
    if not last.settings:  # the last run was an older release's
        return Closing.SUPERSEDED
    return Closing.SETTINGS_CHANGED if last.reference == tonight.reference else Closing.REFERENCE_CHANGED


def _reconcile(known: Sequence[Entry], found: Sequence[Incident], as_of: date, why: Why) -> list[Entry]:
    subjects: dict[str, tuple[list[Entry], list[Incident]]] = defaultdict(lambda: ([], []))
    for entry in known:
        subjects[_subject(entry.incident)][0].append(entry)
    for incident in sorted(found, key=lambda incident: (incident.opened, incident.message)):
        if incident.closed and not incident.closed_because:
            incident = replace(incident, closed_because=Closing.RECOVERED)
        subjects[_subject(incident)][1].append(incident)
    entries = (
        entry for subject, both in subjects.items() for entry in _carried_over(subject, *both, as_of, why)
    )
    return sorted(entries, key=lambda entry: (entry.incident.opened, entry.incident.id))


def _subject(incident: Incident) -> str:
    return json.dumps([incident.model, *incident.subject])


def _carried_over(
    subject: str, known: list[Entry], found: list[Incident], as_of: date, why: Why
) -> Iterator[Entry]:
    """Pair one subject's findings with its incidents, one to one, the nearest opening days first."""
    olds, news = dict(enumerate(known)), dict(enumerate(found))
    pairs = (
        (e.lapsed, abs(e.incident.opened - found[j].opened), i, j) for i, e in olds.items() for j in news
    )
    for *_, i, j in sorted(pairs):
        if i in olds and j in news and _overlap(known[i], found[j], as_of):
            old, new = olds.pop(i), news.pop(j)
            opened = new.opened if _is_recomputed(new) else min(old.incident.opened, new.opened)
            if new.closed and old.incident.closed:
                new = replace(new, closed_because=old.incident.closed_because or new.closed_because)
            elif new.has_recovered:
                new = replace(new, closed_because=why(new))
            yield Entry(replace(new, id=old.incident.id, opened=opened), told=old.told)
    for old in olds.values():
        lapsed = old.incident
        if not lapsed.closed:
            # Had a drift recovered, it would have been found again in the history, with its end.
            because = why(lapsed)
            if because == Closing.RECOVERED and _is_recomputed(lapsed):
                because = Closing.RESTATED
            lapsed = replace(lapsed, closed=max(as_of, lapsed.opened), closed_because=because)
        yield Entry(lapsed, True, old.told)
    # Ids count occurrences and hold no date, so a run from scratch agrees even after the dates have moved.
    for count, new in enumerate(news.values(), len(known) + 1):
        digest = hashlib.sha256(subject.encode()).hexdigest()[:6]
        yield Entry(replace(new, id=f"{new.subject.kind}-{digest}-{count}"))


def _is_recomputed(found: Incident) -> bool:
    """Found afresh in all history, so its dates can be trusted. Other findings may know only of tonight."""
    return found.is_recomputed or found.closed is not None


def _overlap(entry: Entry, new: Incident, as_of: date) -> bool:
    old = entry.incident
    last = old.closed or date.max
    if entry.lapsed and last < as_of:
        if not _is_recomputed(new):
            return False
        last = old.opened  # `closed` is the night of a run, a whole horizon past the days it was about
    return (new.started or new.opened) <= last and (old.started or old.opened) <= (new.closed or date.max)
