"""What an auditor needs beside the story: every metric, the words used, and what produced the page."""

import tomllib
from collections.abc import Mapping
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.kinds import Kind
from calibrant.reports import formats
from calibrant.reports.formats import Cell, Record
from calibrant.reports.page import TEMPLATES, Section, TableColumn, block, pair, table
from calibrant.reports.terms import Terms, terms_of

_version = cache(partial(version, "calibrant"))


def section(kind: Kind, facts: Mapping[str, str], appendix: str = "", is_nightly: bool = False) -> Section:
    topics = *dict.fromkeys((kind.name, kind.of_each.name)), *["nightly"] * is_nightly
    produced = block("terms", "What produced this page", [("Calibrant", _version()), *facts.items()])
    return Section("About", "About this report", [pair(_glossary(topics), produced), appendix])


@cache
def _glossary(topics: tuple[str, ...]) -> Markup:
    glossary = tomllib.loads((TEMPLATES / "glossary.toml").read_text(encoding="utf-8"))
    return block(
        "terms", "Glossary", sorted(word for of in ("both", *topics) for word in glossary[of].items())
    )


def nightly(assessment: Assessment) -> Section:
    """The model's own settings. Channels are not among them, and their addresses never reach a page."""
    history, model, reference = assessment.history, assessment.history.model, assessment.drift.reference
    facts = {
        "As of": f"{formats.day(history.as_of)}, {history.timezone}",
        "Reference period": formats.span(*reference) if reference else "Not settled yet",
    }
    given = model.model_dump(mode="json", exclude_defaults=True, exclude={"description", "drift"})
    given["drift"] = model.drift.model_dump(exclude={"reference"})
    facts |= {formats.capital(key.replace("_", " ")): _setting(value) for key, value in given.items()}
    appendix, terms = "", terms_of(model)
    if outcomes := assessment.figures.outcomes:
        records = {formats.span(*outcomes.eras.recent): outcomes.recent}
        records |= {"Reference period": outcomes.reference} if outcomes.reference else {}
        appendix = block("fold", "All the figures", every_metric(terms, records))
    return section(terms.kind, facts, appendix, is_nightly=True)


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_setting(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:,.12g}" if isinstance(value, float) else str(value)


def every_metric(terms: Terms, records: Mapping[str, Record]) -> Markup:
    """A row for each metric, and a column for each record."""
    labels = {"n": "Rows"} | terms.labels
    estimates = next(iter(records.values()))["estimates"]
    figures = [
        pl.Series(f"{title}{part}", [record.get(f"{name}{part}") for name in labels], pl.Float64)
        for title, record in records.items()
        for part in ("", "_low", "_high")
    ]
    columns = [TableColumn("Metric", lambda row: row["label"] + " *" * (row["metric"] in estimates), "text")]
    columns += [TableColumn(title, partial(_metric_cell, record)) for title, record in records.items()]
    note = "With 95% intervals." + " * Estimated from the stored bins of the predictions." * bool(estimates)
    names = pl.DataFrame({"metric": list(labels), "label": list(labels.values())})
    return table("Every metric", names.hstack(figures), columns, note)


def _metric_cell(record: Record, row: Record) -> Cell:
    name = row["metric"]
    if record[name] is None:
        return Cell("–", formats.prose(record[f"{name}_reason"]))
    return formats.estimate(record, name, formats.whole if isinstance(record[name], int) else formats.amount)
