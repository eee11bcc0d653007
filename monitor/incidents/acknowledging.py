"""A person takes an incident on. It stays quiet until its date passes, or it gets clearly worse."""

import math
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from calibrant.monitor.errors import UsageError
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.ledger import Entry, read_ledger, write_ledger
from calibrant.monitor.incidents.log import Act, Event, append

# Clearly worse is twice as far from what is expected. Just past a limit noise would do that, so a tenth further too.
WORSE_FACTOR, WORSE_STEP = 2, 0.1

_UNACKNOWLEDGED = dict.fromkeys(
    ("acknowledged", "acknowledged_by", "acknowledged_until", "acknowledged_note")
)


def acknowledge(store_folder: Path, id: str, night: date, by: str, note: str, until: date | None) -> Incident:
    """Under the store's lock. `night` is the as-of day of the last run. It replaces an earlier acknowledgement."""
    ledger = read_ledger(store_folder) or []
    place, entry = next((place, entry) for place, entry in enumerate(ledger) if entry.incident.id == id)
    if entry.incident.closed:
        raise UsageError(f"{id} has closed, so there is nothing to acknowledge. See `calibrant incidents`.")
    if until and until < night:
        raise UsageError(f"--until {until} has passed: the last run was as of {night}. Give a later day.")
    today = datetime.now(UTC).date()
    incident = replace(
        entry.incident,
        acknowledged=today,
        acknowledged_by=by,
        acknowledged_until=until,
        acknowledged_note=note,
    )
    ledger[place] = replace(entry, incident=incident, accepted=_departure(incident), reminders={})
    detail = f"On {today}, {f'until {until}' if until else 'with no end date'}: {note}"
    append(store_folder, [Event(night, Act.ACKNOWLEDGED, id, detail, by)])
    write_ledger(store_folder, ledger)
    return incident


def carried_forward(old: Entry, new: Entry, night: date) -> tuple[Entry, str | None]:
    """Tonight's entry with the old one's acknowledgement, or without it and with the reason why it came back."""
    if _side(new.incident) is None:
        new = replace(new, side=_side(old.incident) or old.side)
    if not old.incident.acknowledged or (old.incident.closed and not new.incident.closed):
        return replace(new, reminders={} if new.incident.closed else old.reminders), None
    if not new.incident.closed and (why := _why_back(old, new.incident, night)):
        back = replace(new.incident, **_UNACKNOWLEDGED)  # type: ignore[arg-type]
        return replace(new, incident=back, accepted=None, reminders=dict.fromkeys(new.told, why)), why
    kept = replace(new.incident, **{name: getattr(old.incident, name) for name in _UNACKNOWLEDGED})
    accepted = _departure(kept) if old.accepted is None else old.accepted
    return replace(new, incident=kept, accepted=accepted), None


def _why_back(old: Entry, tonight: Incident, night: date) -> str | None:
    if (until := old.incident.acknowledged_until) and night > until:
        return f"it was acknowledged until {until}"
    if {_side(old.incident) or old.side, _side(tonight)} == {-1, 1}:
        return "it is now past the opposite limit"
    if _has_spread(tonight, old.incident.outputs):
        return "it has spread to another output"
    then, now = old.accepted, _departure(tonight)
    if then is not None and now is not None and now > max(WORSE_FACTOR * then, then + WORSE_STEP):
        return "it is clearly worse than when it was acknowledged"
    return None


def _has_spread(incident: Incident, named: Collection[str]) -> bool:
    """A change that began after it opened has been joined to it, in a class or quantile that it had not named."""
    parts = incident.finding.parts if incident.finding else ()
    later = (part for part in parts if not part.closed and (part.started or part.opened) > incident.opened)
    return any(part.output and part.output not in named for part in later)


def _side(incident: Incident) -> int | None:
    """Of a breach that has a figure. Any other incident whose error changes sign closes, and another opens."""
    if incident.kind != IncidentKind.LIMIT or incident.observed is None or incident.expected is None:
        return None
    return 1 if incident.observed > incident.expected else -1


def _departure(incident: Incident) -> float | None:
    """The gap as a share of the smaller figure, so that half of what is expected is as far off as twice."""
    observed, expected = incident.observed, incident.expected
    if observed is None or expected is None:
        # A breach that is held open is not past its limit, so its next figure must not pass as the accepted one.
        return 0.0 if incident.kind == IncidentKind.LIMIT else None
    if observed * expected > 0:
        return abs(observed - expected) / min(abs(observed), abs(expected))
    return math.inf if expected else abs(observed)
