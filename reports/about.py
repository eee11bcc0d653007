"""What an auditor needs beside the story: every metric, the words used, and what produced the page."""

import tomllib
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.history import History
from calibrant.monitor.metrics import METRICS
from calibrant.monitor.text import number
from calibrant.reports import formats
from calibrant.reports.page import Cell, Column, Definitions, Group, Record, Section, Table, table
from calibrant.reports.render import TEMPLATES


def section(kind: Kind, facts: Mapping[str, str], *, nightly: bool) -> Section:
    glossary = tomllib.loads((TEMPLATES / "glossary.toml").read_text(encoding="utf-8"))
    words = glossary["both"] | glossary[kind] | (glossary["nightly"] if nightly else {})
    blocks = (
        Definitions("Glossary", tuple(sorted(words.items()))),
        Definitions("What produced this page", (("Calibrant", version("calibrant")), *facts.items())),
    )
    return Section("About", "About this report", [Group(blocks)])


def settings(history: History, reference: str) -> dict[str, str]:
    """The model's own settings. Channels are not among them, and their addresses never reach a page."""
    model = history.model
    facts = {"As of": f"{formats.day(history.as_of)}, {history.timezone}", "Reference period": reference}
    given = model.model_dump(mode="json", exclude_defaults=True, exclude={"description", "drift"})
    given["drift"] = model.drift.model_dump(exclude={"reference"})
    return facts | {
        formats.capital(key.replace("_", " ")): "\n".join(_lines(value)) for key, value in given.items()
    }


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"{key}: {next(_lines(inner))}" for key, inner in value.items())
    elif isinstance(value, list):
        yield ", ".join(map(str, value))
    else:
        yield f"{value:,.12g}" if isinstance(value, float) else str(value)


def every_metric(kind: Kind, records: Mapping[str, Record]) -> Table:
    """A row for each metric, and a column for each record."""
    labels = {"n": "Rows"} | {name: metric.label for name, metric in METRICS[kind].items()}
    parts = {"": pl.Float64, "_low": pl.Float64, "_high": pl.Float64, "_reason": pl.String}
    columns = [
        pl.Series(f"{title}{part}", [record.get(f"{name}{part}") for name in labels], dtype, strict=False)
        for title, record in records.items()
        for part, dtype in parts.items()
    ]
    estimates = next(iter(records.values()))["estimates"]
    names = pl.Series("metric", [label + " *" * (name in estimates) for name, label in labels.items()])
    note = "With 95% intervals." + " * Estimated from the stored bins of the predictions." * bool(estimates)
    shown = [Column("Metric", lambda row: row["metric"], "text"), *map(_metric_column, records)]
    return table("Every metric", pl.DataFrame([names, *columns]), shown, note)


def _metric_column(title: str) -> Column:
    def show(value: float | None) -> str:
        return formats.whole(value) if value is not None and value.is_integer() else number(value, 4)

    return Column(
        title,
        lambda row: Cell(show(row[title]), row[f"{title}_reason"] or formats.interval(row, title, show)),
    )
