"""The page that lists every model. It is built from small notes that each run leaves beside the reports."""

import json
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple, get_args
from uuid import uuid4

from markupsafe import Markup

from calibrant.monitor.assessment import Status
from calibrant.monitor.config import DEFAULT_OUTPUT
from calibrant.monitor.errors import CalibrantError
from calibrant.monitor.locations import is_remote, location
from calibrant.monitor.store import replace_file
from calibrant.monitor.text import counted
from calibrant.reports import formats
from calibrant.reports.charts import Mark, sparkline
from calibrant.reports.formats import Tone
from calibrant.reports.glance import Glance
from calibrant.reports.page import write_page

INDEX = "index.html"
MODELS = "models.json"  # with their owners, those that were configured when the index was last written
VERDICT = "verdict.json"
FAILURE = "failure.txt"
STARTED = "started-"
GRACE_DAYS = 2  # that a run may be overdue, as over a weekend
LONGEST_GAP_DAYS = 31
STRIP_NIGHTS = 30

# A run withdraws only its own mark, so looking back at an earlier day cannot hide a run that was killed.
_OWN_MARK = f"{STARTED}{uuid4().hex}"
_REPORT = re.compile(r"(\d{4}-\d\d-\d\d)(-recomputed)?\.html")


class NightLink(NamedTuple):
    day: date
    file: str
    is_recomputed: bool
    tone: Tone | None = None  # unknown for a recomputed night
    status: str = ""


@dataclass(frozen=True, kw_only=True)
class IndexRow(Glance):
    """`as_of` is the day that the last verdict is about, and `written` the day on which it was reached."""

    name: str
    owner: str = ""
    nights: tuple[NightLink, ...] = ()  # oldest first
    as_of: date | None = None
    written: date | None = None

    @property
    def has_failed(self) -> bool:
        return self.state == "failed"

    @property
    def is_current(self) -> bool:
        return self.state not in ("failed", "out_of_date")

    @property
    def can_age(self) -> bool:
        return bool(self.written) and self.is_current and self.state != Status.RETIRED

    @property
    def needs_attention(self) -> bool:
        return self.tone in ("bad", "warn") and self.state != Status.ACKNOWLEDGED

    @property
    def latest_gap(self) -> float | None:
        return self.trend[-1] if self.trend else None

    @property
    def recent_nights(self) -> list[NightLink]:
        return [night for night in self.nights if night.tone][-STRIP_NIGHTS:]

    @property
    def bad_nights(self) -> int:
        return sum(night.tone == "bad" for night in self.recent_nights)

    @property
    def months(self) -> dict[str, list[NightLink]]:
        """The newest first."""
        months: dict[str, list[NightLink]] = {}
        for night in self.nights:
            months.setdefault(f"{night.day:%B %Y}", []).append(night)
        return dict(reversed(months.items()))

    @property
    def patience(self) -> int:
        """The days for which a verdict stands: the usual gap between this model's runs, and some grace."""
        days = [night.day for night in self.nights if not night.is_recomputed][-8:]
        gaps = [(later - earlier).days for earlier, later in pairwise(days)]
        return min(median_low(gaps) if len(gaps) > 1 else 1, LONGEST_GAP_DAYS) + GRACE_DAYS


def mark_started(reports_folder: Path, model_names: Sequence[str]) -> None:
    """Call it before a run's first model: if the run is then killed, the index says so."""
    for name in model_names:
        replace_file(reports_folder / name / _OWN_MARK, b"")
    _render(reports_folder, _with_owners(model_names) | _listed_models(reports_folder))


def mark_broken_config(config: Path, message: str) -> None:
    """Show every model as failed, in the index that earlier runs of this config wrote, if it can be found."""
    with suppress(CalibrantError, OSError):  # the config's own fault is the one to report
        reports_folder = _output_despite_faults(config) / "reports"
        if models := _listed_models(reports_folder):
            write_index(reports_folder, models, dict.fromkeys(models, message))


def note_verdict(folder: Path, as_of: date, glance: Glance) -> None:
    note = asdict(glance) | {"as_of": as_of, "written": _today()}
    note["nights"] = _read_note(folder).get("nights", {}) | {str(as_of): (glance.tone, glance.status)}
    _write_note(folder, note)


def note_unreported(folder: Path, glance: Glance) -> Path | None:
    """For a model with no report tonight. It keeps its nights, and its last report, which is returned."""
    last = _read_note(folder)
    _write_note(folder, last | asdict(glance))
    return folder / f"{last['as_of']}.html" if "as_of" in last else None


def _write_note(folder: Path, note: Mapping[str, Any]) -> None:
    replace_file(folder / VERDICT, json.dumps(note, default=str).encode())
    for mark in (folder / FAILURE, *folder.glob(f"{STARTED}*")):
        mark.unlink(missing_ok=True)


def write_index(reports_folder: Path, models: Collection[str], failures: Mapping[str, str]) -> Path:
    """List every configured model, at a run's end. One that fails stays failed until its next report is written.

    `models` may map each name to its owner.
    """
    for name, message in failures.items():
        replace_file(reports_folder / name / FAILURE, message.encode(errors="replace"))
    names = _with_owners(list(failures)) | _with_owners(models)
    for name in names:
        (reports_folder / name / _OWN_MARK).unlink(missing_ok=True)
    replace_file(reports_folder / MODELS, json.dumps(names).encode())
    return _render(reports_folder, names)


def reported_nights(folder: Path) -> list[NightLink]:
    """A model's reports, oldest first."""
    nights = []
    for found in filter(None, (_REPORT.fullmatch(page.name) for page in folder.glob("*.html"))):
        with suppress(ValueError):  # someone's own file, named like a date
            nights.append(NightLink(date.fromisoformat(found[1]), found[0], bool(found[2])))
    return sorted(nights, key=lambda night: (night.day, night.is_recomputed))


def index_rows(reports_folder: Path, owners: Mapping[str, str] | None = None) -> list[IndexRow]:
    """Worst first. By default, of the models that the last run listed."""
    listed = _listed_models(reports_folder) if owners is None else owners
    rows = [_index_row(reports_folder / name, owner) for name, owner in listed.items()]
    newest = max((row.as_of for row in rows if row.as_of), default=date.min)

    def place(row: IndexRow) -> tuple[object, ...]:
        is_retired, tone = row.state == Status.RETIRED, get_args(Tone).index(row.tone)
        return (
            is_retired,
            not row.has_failed,
            tone,
            not row.needs_attention,
            -(_gravity(row.limits) or 0),
            row.name,
        )

    return sorted((_aged(row, newest, _today()) for row in rows), key=place)


def _render(reports_folder: Path, owners: Mapping[str, str]) -> Path:
    rows = index_rows(reports_folder, owners)
    return write_page(
        reports_folder / INDEX,
        "index.html.j2",
        models=rows,
        headline=_sum_up(rows),
        as_of=max((row.as_of for row in rows if row.as_of), default=None),
        today=_today(),
        owners={owner: -place for place, owner in enumerate(sorted({*owners.values()} - {""}))},
        has_limits=any(row.limits for row in rows),
        gravity=_gravity,
        trend=_trend,
        gap=formats.Unit(100, "%", signed=True, decimals=0),
    )


def _gravity(marks: Sequence[Sequence[str]]) -> int | None:
    """To sort by: one failing mark outweighs any number of warnings."""
    return sum({"bad": 1000, "warn": 1}.get(tone, 0) for tone, *_ in marks) if marks else None


def _trend(gaps: Sequence[float | None]) -> Markup:
    """Its scale is at least a fifth either way, so that noise looks small."""
    x = range(len(gaps))
    marks = [Mark("line", "guide", [-0.5, len(x) - 0.5], [0, 0]), Mark("line", "observed thin", x, gaps)]
    return sparkline(marks, len(gaps), [-0.2, 0.2, *filter(None, gaps)])


def _index_row(folder: Path, owner: str) -> IndexRow:
    note = _read_note(folder)
    statuses = {f"{day}.html": status for day, status in note.pop("nights", {}).items()}
    nights = (NightLink(*night[:3], *statuses.get(night.file, ())) for night in reported_nights(folder))
    row = IndexRow(name=folder.name, owner=owner, nights=tuple(nights), **note)
    failed = replace(row, state="failed", tone="bad", lines=(), limits=())
    if (folder / FAILURE).exists():
        failure = formats.prose((folder / FAILURE).read_text(encoding="utf-8"))
        return replace(failed, status="Run failed", headline=failure)
    if any(folder.glob(f"{STARTED}*")):
        headline = "A run began and has not reported. Unless it is still going, it was killed: run it again."
        return replace(failed, status="Run not finished", headline=headline)
    return row


def _aged(row: IndexRow, newest: date, today: date) -> IndexRow:
    """A verdict is out of date when other models have moved on without it, or the calendar has."""
    if row.has_failed or row.state == Status.RETIRED or not row.as_of:
        return row
    idle, behind = (today - (row.written or row.as_of)).days, (newest - row.as_of).days
    if max(idle, behind) <= row.patience:
        return row
    why = f"Not run for {idle:,} days" if idle > row.patience else f"{behind:,} days behind the newest run"
    headline = f"{why}. Its last verdict: {row.headline}"
    tone: Tone = "bad" if row.tone == "bad" else "warn"
    return replace(
        row, state="out_of_date", tone=tone, status="Out of date", headline=headline, lines=(), limits=()
    )


def _sum_up(rows: list[IndexRow]) -> str:
    rows = [row for row in rows if row.state != Status.RETIRED]
    troubled = sum(row.needs_attention for row in rows)
    waiting = sum(row.tone == "wait" for row in rows)
    models = counted(len(rows), "model")
    if troubled:
        return f"{troubled} of {models} {'needs' if troubled == 1 else 'need'} attention"
    if acknowledged := sum(row.state == Status.ACKNOWLEDGED for row in rows):
        return f"{acknowledged} of {models} {'has' if acknowledged == 1 else 'have'} an acknowledged incident"
    return f"{waiting} of {models} cannot be judged yet" if waiting else "No model needs attention"


def _read_note(folder: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged. That of an earlier release has fewer fields."""
    try:
        note = json.loads((folder / VERDICT).read_bytes())
        needed = {name: note[name] for name in ("tone", "status", "headline", "description")}
        needed["state"] = {"good": Status.HEALTHY, "wait": Status.WAITING}.get(note["tone"], Status.INCIDENT)
        known = {name: note[name] for name in (*asdict(Glance()), "nights") if name in note}
        return (
            needed | known | {name: date.fromisoformat(note[name]) for name in {"as_of", "written"} & {*note}}
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _listed_models(reports_folder: Path) -> dict[str, str]:
    """With their owners."""
    try:
        listed = json.loads((reports_folder / MODELS).read_bytes())
    except (FileNotFoundError, ValueError):
        listed = [note.parent.name for note in reports_folder.glob(f"*/{VERDICT}")]
    return _with_owners(listed)


def _with_owners(models: Collection[str]) -> dict[str, str]:
    return dict(models) if isinstance(models, Mapping) else dict.fromkeys(models, "")


def _output_despite_faults(config: Path) -> Path:
    """The line that sets `output` is parsed alone, since the rest of the file may not be TOML at all."""
    output = DEFAULT_OUTPUT
    with suppress(OSError):
        top = re.split(r"(?m)^\s*\[", config.read_text(encoding="utf-8-sig", errors="replace"))[0]
        for line in top.splitlines():
            with suppress(tomllib.TOMLDecodeError):
                output = str(tomllib.loads(line).get("output", output))
    folder = location(output)
    return folder if is_remote(folder) else config.absolute().parent / folder.expanduser()


def _today() -> date:
    return datetime.now(UTC).date()
