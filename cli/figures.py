"""Metrics and their tables, as JSON, CSV or text for an 80-column terminal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size

from calibrant.cli.output import print_csv, print_json_records, stdout
from calibrant.monitor.kinds import Kind
from calibrant.monitor.slices import SLICE, Slice
from calibrant.monitor.text import number, printable

Record = Mapping[str, Any]

BANDS = {"n": "Rows", "events": "Events", "mean_prediction": "Predicted", "mean_outcome": "Observed"}
TESTS = {
    "jeffreys": "Jeffreys",
    "binomial": "Binomial",
    "hosmer_lemeshow": "H-L",
    "spiegelhalter": "Spieg.",
}
BACKTESTS = {"n": "Rows", "events": "Events", "mean_prediction": "PD", "event_rate": "Rate"} | TESTS
TESTS_NOTE = "P-values. Jeffreys and binomial are small when PD, the mean prediction, is too low."

_OPTIONAL = ("pinball", "bic", "aic")


def print_data(tables: Sequence[pl.DataFrame], as_json: bool) -> None:
    """JSON gives a reason only beside a null. CSV keeps every column."""
    if as_json:
        print_json_records(tables, optional="reason")
    else:
        print_csv(pl.concat(tables, how="diagonal").with_columns(pl.col(pl.List(pl.String)).list.join(" ")))


def cell(record: Record, name: str) -> str:
    value = record[name]
    if isinstance(value, int):
        return f"{value:,}"
    if name in TESTS and value is not None:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return ("≈" if value is not None and name in record.get("estimates", ()) else "") + figure(value)


def figure(value: float | None, digits: int = 3) -> str:
    """What is left of a sum that cancels would otherwise print as 1.2e-17."""
    return number(value and round(value, 14), digits)


def interval(record: Record, name: str) -> str:
    """With more digits where the ends would look the same."""
    low, high = record.get(f"{name}_low"), record.get(f"{name}_high")
    digits = next((digits for digits in range(3, 13) if figure(low, digits) != figure(high, digits)), 3)
    return "" if low is None else f"{figure(low, digits)} to {figure(high, digits)}"


def print_heading(text: str) -> None:
    stdout.print(printable(text), style="bold")


def print_paragraph(text: str | None) -> None:
    if text:
        stdout.print(printable(text), end="\n\n")


def print_grid(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A label and figures. No figure is ever cut: a label too long for the terminal gets its own line."""
    table = [list(map(printable, row)) for row in (titles, *rows)]
    widest, *widths = (max(map(cell_len, column)) for column in zip(*table, strict=True))
    room = min(widest, max(stdout.width - sum(widths) - 2 * len(widths), 10))
    lines = []
    for label, *cells in table:
        lead = set_cell_size(label, room) if cell_len(label) <= room else f"{label}\n{' ' * room}"
        padded = (" " * (width - cell_len(text)) + text for text, width in zip(cells, widths, strict=True))
        lines.append("  ".join([lead, *padded]).rstrip())
    stdout.out(lines[0], style="dim")
    stdout.out("\n".join(lines[1:]), end="\n\n")


def print_overview(records: Sequence[Record], kind: Kind) -> None:
    """Every metric of one slice: with intervals for one model, or side by side for several."""
    first, alone = records[0], len(records) == 1
    names = [name for name in kind.metrics if name not in kind.redundant]
    names = [name for name in names if name not in _OPTIONAL or first[name] is not None]
    rows = [
        [
            kind.metrics[name].label,
            *(cell(record, name) for record in records),
            *[interval(first, name)] * alone,
        ]
        for name in names
    ]
    print_grid(["", *(["Value", "95% interval"] if alone else [record["model"] for record in records])], rows)
    print_notes(records, {name: kind.metrics[name].label for name in names} | {"interval": "Intervals"})


def print_rows(table: pl.DataFrame, columns: Mapping[str, str]) -> None:
    """A row for each band, period or slice, whichever is finest, under a heading that names the others."""
    columns = {name: title for name, title in columns.items() if name in table}
    levels: dict[str, Callable[[Record], str]] = {"Slice": lambda r: str(Slice.of(r["segment"], r["value"]))}
    levels |= {"Period": lambda r: str(r["period"])} if table["period"].count() else {}
    levels |= {"Band": _band} if "band" in table else {}
    title, label = levels.popitem()
    bounded = ["mean_outcome"] if "band" in table and "mean_outcome_low" in table else []
    records = table.sort(SLICE, maintain_order=True).to_dicts()
    for heading, part in groupby(records, lambda r: ", ".join(level(r) for level in levels.values())):
        if heading and (table["segment"].count() or "Period" in levels):
            print_heading(heading)
        rows = (
            [label(r), *(cell(r, name) for name in columns), *(interval(r, name) for name in bounded)]
            for r in part
        )
        print_grid([title, *columns.values(), *("95% interval" for _ in bounded)], rows)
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
    if record.get("grade"):
        return str(record["grade"])
    if lower and upper:
        return f"{lower} to {upper}"
    return f"from {lower}" if lower else f"under {upper}" if upper else "all"
