"""What an auditor needs beside the story: every metric, the words used, and what produced the page."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.history import History
from calibrant.monitor.metrics import METRICS
from calibrant.monitor.summary import SLICE
from calibrant.reports import formats
from calibrant.reports.page import Cell, Column, Definitions, Group, Record, Section, Table, table
from calibrant.reports.render import TEMPLATES
from calibrant.reports.review import Review


def section(kind: Kind, facts: Mapping[str, str], tables: tuple[Table, ...], *, nightly: bool) -> Section:
    glossary = tomllib.loads((TEMPLATES / "glossary.toml").read_text(encoding="utf-8"))
    words = glossary["both"] | glossary[kind] | (glossary["nightly"] if nightly else {})
    blocks = (
        Definitions("Glossary", tuple(sorted(words.items()))),
        Definitions("What produced this page", (("Calibrant", version("calibrant")), *facts.items())),
    )
    appendix = [Group(tables, "All the figures")] if tables else []
    return Section("About", "About this report", [Group(blocks), *appendix])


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
    estimates = next(iter(records.values()))["estimates"]
    names = pl.DataFrame({"metric": list(labels), "label": list(labels.values())})
    figures = [
        pl.Series(f"{title}{part}", [record.get(f"{name}{part}") for name in labels], pl.Float64)
        for title, record in records.items()
        for part in ("", "_low", "_high")
    ]
    columns = [Column("Metric", lambda row: row["label"] + " *" * (row["metric"] in estimates), "text")]
    columns += [Column(title, partial(_metric_cell, record)) for title, record in records.items()]
    note = "With 95% intervals." + " * Estimated from the stored bins of the predictions." * bool(estimates)
    return table("Every metric", names.hstack(figures), columns, note)


def _metric_cell(record: Record, row: Record) -> Cell:
    name = row["metric"]
    if record[name] is None:
        return Cell("–", formats.prose(record[f"{name}_reason"]))
    return formats.estimate(record, name, formats.whole if isinstance(record[name], int) else formats.amount)


def by_period(review: Review) -> Table:
    terms, name = formats.TERMS[review.model.kind], review.periods.name
    others = [name for name in ("brier", "ece", "auc", "mae", "rmse") if name in review.series.rows]
    columns = [
        Column(formats.capital(name), lambda row: row["label"], "words"),
        formats.figure("Rows", "n", formats.whole),
        formats.figure("Predicted", "mean_prediction", terms.level),
        formats.figure(terms.outcome, "mean_outcome", terms.level),
        *(formats.figure(METRICS[review.model.kind][name].label, name) for name in others),
    ]
    rows = review.series.rows.drop_nulls("n").drop("start", "end", "x", *SLICE)
    return table(f"Figures by {name}", rows, columns, "With 95% intervals.")
