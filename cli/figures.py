"""Metrics and their tables, as JSON, CSV or text for an 80-column terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl
from rich.table import Column, Table

from calibrant.cli.output import print_csv, print_json, stdout
from calibrant.monitor.config import Kind
from calibrant.monitor.incident import slice_name
from calibrant.monitor.metrics import METRICS
from calibrant.monitor.text import number, printable

Record = Mapping[str, Any]

# The columns of a table with a row for each slice.
BRIEF: Mapping[Kind, Mapping[str, str]] = {
    "probability": {"n": "Rows", "mean_prediction": "Expected", "mean_outcome": "Observed"}
    | {"brier": "Brier", "ece": "ECE", "auc": "AUC"},
    "numeric": {"n": "Rows", "bias": "Bias", "mae": "MAE", "rmse": "RMSE", "wape": "WAPE", "r2": "R²"},
}
BANDS = {"n": "Rows", "events": "Events", "mean_prediction": "Predicted", "mean_outcome": "Observed"}
TESTS = {
    "jeffreys": "Jeffreys",
    "binomial": "Binomial",
    "hosmer_lemeshow": "H-L",
    "spiegelhalter": "Spiegelh.",
}
TESTS_NOTE = "P-values. Jeffreys and binomial are one-sided: small when the predictions are too low."

# A probability model's MSE, R² and baseline repeat figures that are shown under their usual names.
_NOT_SHOWN = {"probability": {"mse", "r2", "baseline", "pearson_squared", "z"}, "numeric": {"z"}}
_OPTIONAL = ("pinball", "bic", "aic")


def print_data(tables: Sequence[pl.DataFrame], as_json: bool) -> None:
    """JSON gives a reason only beside a null. CSV keeps every column."""
    if as_json:
        records = (record for table in tables for record in table.to_dicts())
        print_json(
            [{k: v for k, v in r.items() if v is not None or not k.endswith("reason")} for r in records]
        )
    else:
        print_csv(pl.concat(tables, how="diagonal").with_columns(pl.col(pl.List(pl.String)).list.join(" ")))


def cell(record: Record, name: str) -> str:
    value = record[name]
    if isinstance(value, int):
        return f"{value:,}"
    if name in TESTS and value is not None:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return ("≈" if value is not None and name in record.get("estimates", ()) else "") + figure(value)


def figure(value: float | None) -> str:
    """What is left of a sum that cancels would otherwise print as 1.2e-17."""
    return number(value and round(value, 14))


def interval(record: Record, name: str) -> str:
    low, high = record.get(f"{name}_low"), record.get(f"{name}_high")
    return "" if low is None else f"{figure(low)} to {figure(high)}"


def print_grid(titles: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns hold text, and give way when the terminal is narrow."""
    columns = [Column(printable(title), overflow="fold") for title in titles[:labels]]
    columns += [
        Column(printable(title), justify="right", overflow="fold", no_wrap=len(titles) > 5)
        for title in titles[labels:]
    ]
    table = Table(*columns, box=None, pad_edge=False, padding=(0, 2, 0, 0))
    for row in rows:
        table.add_row(*map(printable, row))
    stdout.print(table, "")


def print_overview(records: Sequence[Record], kind: Kind) -> None:
    """Every metric of one slice: with intervals for one model, or side by side for several."""
    first, alone = records[0], len(records) == 1
    names = [name for name in METRICS[kind] if name not in _NOT_SHOWN[kind]]
    names = [name for name in names if name not in _OPTIONAL or first[name] is not None]
    rows = [
        [
            METRICS[kind][name].label,
            *(cell(record, name) for record in records),
            *[interval(first, name)] * alone,
        ]
        for name in names
    ]
    print_grid(["", *(["Value", "95% interval"] if alone else [record["model"] for record in records])], rows)
    print_notes(records, {name: METRICS[kind][name].label for name in names} | {"interval": "Intervals"})


def print_rows(table: pl.DataFrame, columns: Mapping[str, str]) -> None:
    """A row for each period, slice and band that the table tells apart."""
    columns = {name: title for name, title in columns.items() if name in table}
    records = table.to_dicts()
    labels = {
        "Period": table["period"].count() and [str(record["period"]) for record in records],
        "Slice": table["segment"].count() and [slice_name(r["segment"], r["value"]) for r in records],
        "Band": "band" in table and [_band(record) for record in records],
    }
    shown = {title: texts for title, texts in labels.items() if texts}
    rows = [
        [*texts, *(cell(r, name) for name in columns)]
        for r, *texts in zip(records, *shown.values(), strict=True)
    ]
    titles = [*shown, *columns.values()]
    if "mean_outcome_low" in table:
        titles.append("95% interval")
        rows = [[*row, interval(record, "mean_outcome")] for row, record in zip(rows, records, strict=True)]
    print_grid(titles, rows, len(shown))
    print_notes(records, columns)


def print_notes(records: Sequence[Record], titles: Mapping[str, str]) -> None:
    """Why figures are missing, each reason once."""
    missing: dict[str, dict[str, None]] = {}
    for record in records:
        for name, title in titles.items():
            if record.get(name) is None and (reason := record.get(f"{name}_reason", record.get("reason"))):
                missing.setdefault(reason, {})[title] = None
    for reason, which in missing.items():
        stdout.print(f"– {', '.join(which)}: {reason}.")
    if missing:
        stdout.print()


def _band(record: Record) -> str:
    lower, upper = (None if record[end] is None else f"{record[end]:,.12g}" for end in ("lower", "upper"))
    if lower and upper:
        return f"{lower} to {upper}"
    return f"from {lower}" if lower else f"under {upper}" if upper else "all"
