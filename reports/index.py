"""The page that lists every model. It is built from a small note that each night leaves beside its report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from calibrant.monitor.store import replace_file
from calibrant.reports import formats
from calibrant.reports.page import Page, Tone
from calibrant.reports.render import write_page

VERDICT = "verdict.json"
FAILURE = "failure.txt"
FAILED = "Run failed"


@dataclass(frozen=True)
class Entry:
    name: str
    tone: Tone
    status: str
    headline: str
    note: str = ""
    link: str = ""
    months: tuple[tuple[str, tuple[tuple[int, str], ...]], ...] = ()  # month, then day and link


def note_verdict(folder: Path, as_of: date, page: Page) -> None:
    """A report on an earlier day says nothing of the model today, so it leaves the index as it is."""
    if as_of >= max(_nights(folder), default=as_of):
        verdict = {"as_of": str(as_of), "tone": page.tone, "status": page.status, "headline": page.headline}
        replace_file(folder / VERDICT, json.dumps(verdict).encode())
        (folder / FAILURE).unlink(missing_ok=True)


def write_index(reports_folder: Path, models: Sequence[str], failures: Mapping[str, str]) -> Path:
    """List every configured model. One that fails stays failed until its next report is written."""
    for name, message in failures.items():
        replace_file(reports_folder / name / FAILURE, message.encode(errors="replace"))
    nights = {name: _nights(reports_folder / name) for name in (*models, *failures)}
    newest = max((days[0] for days in nights.values() if days), default=date.min)
    entries = [_entry(reports_folder / name, days, newest) for name, days in nights.items()]
    entries.sort(key=lambda entry: (entry.status != FAILED, get_args(Tone).index(entry.tone), entry.name))
    return write_page(
        reports_folder / "index.html", "index.html.j2", models=entries, headline=_sum_up(entries)
    )


def _nights(folder: Path) -> list[date]:
    pages = folder.glob("[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].html")
    return sorted((date.fromisoformat(page.stem) for page in pages), reverse=True)


def _entry(folder: Path, nights: list[date], newest: date) -> Entry:
    name, links = folder.name, [(night, f"{quote(folder.name)}/{night}.html") for night in nights]
    if (folder / FAILURE).exists():
        note = f"Nothing has been checked since {formats.day(nights[0])}." if nights else ""
        message = (folder / FAILURE).read_text(encoding="utf-8")
        return Entry(name, "bad", FAILED, message, note, months=_by_month(links))
    if not nights:
        return Entry(name, "wait", "Not run yet", "There is no report for this model yet.")
    note = f"As of {formats.day(nights[0])}."
    if nights[0] < newest:
        note += f" Not checked since, though other models run to {formats.day(newest)}."
    return Entry(name, *_verdict(folder, nights[0]), note, links[0][1], _by_month(links[1:]))


def _verdict(folder: Path, night: date) -> tuple[Tone, str, str]:
    try:
        verdict = json.loads((folder / VERDICT).read_bytes())
    except (FileNotFoundError, ValueError):
        verdict = {}
    if verdict.get("as_of") != str(night):
        return "wait", "Not known", "Open the report for its verdict."
    return verdict["tone"], verdict["status"], verdict["headline"]


def _by_month(links: list[tuple[date, str]]) -> tuple[tuple[str, tuple[tuple[int, str], ...]], ...]:
    months = groupby(links, key=lambda link: f"{link[0]:%B %Y}")
    return tuple((month, tuple(sorted((night.day, link) for night, link in days))) for month, days in months)


def _sum_up(entries: list[Entry]) -> str:
    troubled = sum(entry.tone in ("bad", "warn") for entry in entries)
    waiting = sum(entry.tone == "wait" for entry in entries)
    models = formats.counted(len(entries), "model")
    if troubled:
        return f"{troubled} of {models} {'needs' if troubled == 1 else 'need'} attention"
    return f"{waiting} of {models} cannot be judged yet" if waiting else "No model needs attention"
