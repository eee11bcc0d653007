"""The page that lists every model. It is built from a small note that each night leaves beside its report."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import get_args

from calibrant.monitor.store import replace_file
from calibrant.monitor.text import counted
from calibrant.reports import formats
from calibrant.reports.formats import Tone
from calibrant.reports.page import Page, write_page

VERDICT = "verdict.json"
FAILURE = "failure.txt"


@dataclass(frozen=True)
class Entry:
    name: str
    nights: dict[str, list[date]]  # that have a report, by month and newest first
    tone: Tone = "wait"
    status: str = "Not run yet"
    headline: str = "There is no verdict for this model yet"
    description: str = ""
    as_of: date | None = None
    has_failed: bool = False


def note_verdict(folder: Path, as_of: date, page: Page) -> None:
    verdict = {name: getattr(page, name) for name in ("tone", "status", "headline", "description")}
    replace_file(folder / VERDICT, json.dumps(verdict | {"as_of": str(as_of)}).encode())
    (folder / FAILURE).unlink(missing_ok=True)


def write_index(reports_folder: Path, models: Sequence[str], failures: Mapping[str, str]) -> Path:
    """List every configured model. One that fails stays failed until its next report is written."""
    for name, message in failures.items():
        replace_file(reports_folder / name / FAILURE, message.encode(errors="replace"))
    entries = [_entry(reports_folder / name) for name in {*models, *failures}]
    entries.sort(key=lambda entry: (not entry.has_failed, get_args(Tone).index(entry.tone), entry.name))
    newest = max(entry.as_of or date.min for entry in entries)
    values = {"models": entries, "headline": _sum_up(entries), "newest": newest, "day": formats.day}
    return write_page(reports_folder / "index.html", "index.html.j2", **values)


def _entry(folder: Path) -> Entry:
    entry = Entry(folder.name, {})
    for page in sorted(folder.glob("[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].html"), reverse=True):
        night = date.fromisoformat(page.stem)
        entry.nights.setdefault(f"{night:%B %Y}", []).append(night)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # a damaged note is no verdict
        noted = json.loads((folder / VERDICT).read_bytes())
        entry = replace(entry, **noted | {"as_of": date.fromisoformat(noted["as_of"])})
    if (folder / FAILURE).exists():
        failure = (folder / FAILURE).read_text(encoding="utf-8")
        return replace(entry, tone="bad", status="Run failed", headline=failure, has_failed=True)
    return entry


def _sum_up(entries: list[Entry]) -> str:
    troubled = sum(entry.tone in ("bad", "warn") for entry in entries)
    waiting = sum(entry.tone == "wait" for entry in entries)
    models = counted(len(entries), "model")
    if troubled:
        return f"{troubled} of {models} {'needs' if troubled == 1 else 'need'} attention"
    return f"{waiting} of {models} cannot be judged yet" if waiting else "No model needs attention"
