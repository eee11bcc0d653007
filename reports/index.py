"""The page that lists every model. It is built from a small note that each night leaves beside its report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import get_args
from urllib.parse import quote

from calibrant.monitor.store import replace_file
from calibrant.reports import formats
from calibrant.reports.formats import Tone
from calibrant.reports.page import Page, write_page

VERDICT = "verdict.json"
FAILURE = "failure.txt"
FAILED = "Run failed"


@dataclass(frozen=True)
class Entry:
    name: str
    tone: Tone
    status: str
    headline: str
    description: str = ""
    as_of: date = date.min
    note: str = ""
    link: str = ""
    months: tuple[tuple[str, tuple[tuple[int, str], ...]], ...] = ()  # month, then day and link


def note_verdict(folder: Path, as_of: date, page: Page) -> None:
    verdict = {name: getattr(page, name) for name in ("tone", "status", "headline", "description")}
    replace_file(folder / VERDICT, json.dumps(verdict | {"as_of": str(as_of)}).encode())
    (folder / FAILURE).unlink(missing_ok=True)


def write_index(reports_folder: Path, models: Sequence[str], failures: Mapping[str, str]) -> Path:
    """List every configured model. One that fails stays failed until its next report is written."""
    for name, message in failures.items():
        replace_file(reports_folder / name / FAILURE, message.encode(errors="replace"))
    entries = [_entry(reports_folder / name) for name in dict.fromkeys([*models, *failures])]
    entries.sort(key=lambda entry: (entry.status != FAILED, get_args(Tone).index(entry.tone), entry.name))
    newest = max(entry.as_of for entry in entries)
    entries = [replace(entry, note=_age(entry, newest)) for entry in entries]
    return write_page(
        reports_folder / "index.html", "index.html.j2", models=entries, headline=_sum_up(entries)
    )


def _entry(folder: Path) -> Entry:
    pages = sorted(folder.glob("[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].html"), reverse=True)
    links = {date.fromisoformat(page.stem): quote(f"{folder.name}/{page.name}") for page in pages}
    try:
        noted = json.loads((folder / VERDICT).read_bytes())
        entry = Entry(folder.name, **noted | {"as_of": date.fromisoformat(noted["as_of"])})
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        entry = Entry(folder.name, "wait", "Not run yet", "There is no verdict for this model yet")
    if (folder / FAILURE).exists():
        entry = replace(
            entry, tone="bad", status=FAILED, headline=(folder / FAILURE).read_text(encoding="utf-8")
        )
    else:
        entry = replace(entry, link=links.pop(entry.as_of, ""))
    return replace(entry, months=_by_month(links))


def _age(entry: Entry, newest: date) -> str:
    if entry.as_of == date.min:
        return ""
    is_behind = entry.status == FAILED or entry.as_of < newest
    return f"{'Not checked since' if is_behind else 'As of'} {formats.day(entry.as_of)}."


def _by_month(links: dict[date, str]) -> tuple[tuple[str, tuple[tuple[int, str], ...]], ...]:
    months = groupby(links.items(), key=lambda link: f"{link[0]:%B %Y}")
    return tuple((month, tuple(sorted((night.day, link) for night, link in days))) for month, days in months)


def _sum_up(entries: list[Entry]) -> str:
    troubled = sum(entry.tone in ("bad", "warn") for entry in entries)
    waiting = sum(entry.tone == "wait" for entry in entries)
    models = formats.counted(len(entries), "model")
    if troubled:
        return f"{troubled} of {models} {'needs' if troubled == 1 else 'need'} attention"
    return f"{waiting} of {models} cannot be judged yet" if waiting else "No model needs attention"
