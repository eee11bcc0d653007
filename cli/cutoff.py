"""`calibrant cutoff`"""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter
from rich.table import Column, Table

from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, ModelName, OutputFormat
from calibrant.cli.output import print_csv, print_json, stderr, stdout
from calibrant.monitor.alerts import read_incidents
from calibrant.monitor.assessment import assess
from calibrant.monitor.config import Costs
from calibrant.monitor.config_file import load_config
from calibrant.monitor.decisions import Decision, Question
from calibrant.monitor.decisions.advice import cutoff_text, percent
from calibrant.monitor.decisions.cutoff import Reason
from calibrant.monitor.errors import UsageError
from calibrant.monitor.history import History
from calibrant.monitor.incident import slice_name
from calibrant.monitor.store import stored_histories
from calibrant.monitor.summary import ALL_ROWS, SLICE
from calibrant.monitor.text import number, printable

Record = dict[str, Any]
First = Annotated[
    date | None, Parameter(name="--from", help="The first day. The default is the recent days.")
]
Last = Annotated[date | None, Parameter(name="--to", help="The last day.")]

SHOWN_SLICES = 20
COLUMNS: dict[str, tuple[str, Callable[[Any], str | None]]] = {
    **{key: (key.capitalize(), cutoff_text) for key in ("cutoff", "formula", "corrected", "empirical")},
    **{key: (key.capitalize(), percent) for key in ("precision", "recall")},
    **{key: (key.capitalize(), number) for key in ("cost", "saving", "adjustment", "brier")},
    "ece": ("ECE", number),
    "slice": ("Slice", printable),
    "label": ("", str),
    "n": ("Rows", "{:,}".format),
    "cutoff_used": ("Cutoff", cutoff_text),
    "recommended": ("Advised", cutoff_text),
    "false_positives": ("False alarms", "{:,}".format),
    "false_negatives": ("Misses", "{:,}".format),
    "flag_rate": ("Flagged", percent),
    "reviews_per_day": ("Reviews a day", number),
    "return_per_review": ("Return each", number),
    "service_level": ("Covered", percent),
    "critical_ratio": ("Target", percent),
    **{key: (key.capitalize(), {True: "yes", False: "no"}.get) for key in ("change", "worthwhile", "wins")},
}


def cutoff(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    first: First = None,
    last: Last = None,
    at: Annotated[
        tuple[float, ...], Parameter(help="Also price this cutoff. Repeat for more.", negative=())
    ] = (),
    curve: Annotated[bool, Parameter(help="Print the cost at every cutoff instead.", negative=())] = False,
    format: OutputFormat = "table",
) -> None:
    """Say what the cutoff should be, and what leaving it costs."""
    if wrong := [value for value in at if not 0 <= value <= 1]:
        raise UsageError(f"--at {wrong[0]:g} is not a probability. Give a cutoff from 0 to 1.")
    found = decisions(config, model, Question(first, last, at, recalibrate=False))
    if at and all(history.model.kind == "numeric" for history, _ in found):
        raise UsageError("--at prices a cutoff on probabilities, and a numeric model has none. Leave it out.")
    if format == "table" and not curve:
        for history, decision in found:
            _print_decision(history, decision)
        return
    records = []
    for history, decision in found:
        own = _curve(decision) if curve else _records(decision, history.model.costs)
        records += [{"model": history.name} | record for record in own]
        if not own:
            stderr.print(f"{history.name}: {printable(decision.advice)}")
    if format == "json":
        print_json(records)
    elif format == "csv":
        print_csv(pl.DataFrame(map(_flat, records), infer_schema_length=None))
    elif records:
        print_table(
            pl.DataFrame(records).filter(ALL_ROWS).rename({"model": "label"}),
            "label",
            "cutoff",
            "flag_rate",
            "cost",
        )


def decisions(config: Path, model: str | None, question: Question) -> list[tuple[History, Decision]]:
    """Reached as the night reaches them, so that they agree with its report."""
    if question.first and question.last and question.first > question.last:
        raise UsageError(f"--from {question.first} is after --to {question.last}. Swap them.")
    settings = load_config(config)
    return [
        (
            history,
            assess(history, read_incidents(settings.store_folder(history.name)) or (), question).decision,
        )
        for history in stored_histories(settings, model)
    ]


def print_table(frame: pl.DataFrame, *keys: str) -> None:
    """Columns with no figure at all are left out."""
    shown = [key for key in keys if frame[key].count()]
    first, *figures = (COLUMNS[key][0] for key in shown)
    columns = (Column(title, justify="right", overflow="fold") for title in figures)
    table = Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)
    for row in frame.select(shown).to_dicts():
        table.add_row(*("–" if cell is None else COLUMNS[key][1](cell) for key, cell in row.items()))
    stdout.print(table, "")


def _records(decision: Decision, costs: Costs) -> list[Record]:
    slices = decision.service if decision.cutoffs is None else decision.cutoffs
    if slices is None or decision.window is None:
        return []
    fixed = dict.fromkeys([*SLICE, "formula", "empirical", "current", "recommended"])
    days = {"first": decision.window.first, "last": decision.window.last, "days": decision.window.days}
    records: dict[tuple[str | None, str | None], Record] = {
        (row["segment"], row["value"]): fixed | row | days | {"at": []} for row in slices.to_dicts()
    }
    for point in [] if decision.points is None else decision.points.to_dicts():
        record, label = records[point.pop("segment"), point.pop("value")], point.pop("label")
        if label == "at":
            record["at"].append(point)
        else:
            record[f"at_{label}"] = point
    for record in records.values():
        record |= _null_reasons(record, costs)
    parts = {key: getattr(decision, key) for key in ("sensitivity", "coverage", "capacity")}
    records[None, None] |= {key: table.to_dicts() for key, table in parts.items() if table is not None}
    records[None, None]["advice"] = " ".join(
        filter(None, [decision.advice, decision.coverage_advice, decision.capacity_advice])
    )
    return list(records.values())


def _null_reasons(record: Record, costs: Costs) -> Record:
    if "service_level" in record:
        reasons = dict.fromkeys(
            ["formula", "empirical", "current", "recommended"], "a numeric model has no cutoff"
        )
    else:
        unpriced = "no row has an outcome" if record["n"] == 0 else record["reason"]
        reasons = {
            "formula": "the costs differ by row" if costs.per_row else Reason.NO_COSTS,
            "corrected": "no logistic fit breaks even near the best cutoff"
            if record["candidate"]
            else unpriced,
            "empirical": unpriced,
            "current": Reason.NO_CURRENT,
            "recommended": record["reason"],
        }
    return {f"{key}_reason": reason if record[key] is None else None for key, reason in reasons.items()}


def _curve(decision: Decision) -> list[Record]:
    return [] if decision.curve is None else decision.curve.to_dicts()


def _flat(record: Record) -> Record:
    """`at` becomes `at_1_cost` and so on. The other lists are left to JSON."""
    nested = record | {f"at_{place}": point for place, point in enumerate(record.get("at", []), 1)}
    flat = {key: value for key, value in nested.items() if not isinstance(value, list | dict)}
    points = {name: point for name, point in nested.items() if isinstance(point, dict)}
    return flat | {f"{name}_{key}": value for name, point in points.items() for key, value in point.items()}


def _print_decision(history: History, decision: Decision) -> None:
    stdout.print(f"{history.name}: {decision.window}" if decision.window else history.name, style="bold")
    stdout.print(printable(decision.advice), end="\n\n")
    if decision.points is not None:
        points = decision.points.filter(ALL_ROWS).with_columns(
            pl.col("label").replace("recommended", "advised")
        )
        counts = ("false_positives", "false_negatives")
        print_table(points, "label", "cutoff_used", "flag_rate", *counts, "precision", "recall", "cost")
    if decision.cutoffs is not None and decision.sensitivity is not None:
        overall, moved = decision.cutoffs.row(0, named=True), decision.sensitivity["cutoff"]
        formula = f"The formula gives {cutoff_text(overall['formula'])}. " if overall["formula"] else ""
        stdout.print(
            f"{formula}Cutoffs from {cutoff_text(overall['near_low'])} to {cutoff_text(overall['near_high'])} "
            f"are nearly as good as the best. Were a miss to cost half as much, the best would be "
            f"{cutoff_text(moved[0])}; twice as much, {cutoff_text(moved[-1])}.\n"
        )
        _print_slices(decision.cutoffs, "corrected", "empirical", "recommended", "change", "saving")
    if decision.service is not None:
        _print_slices(decision.service, "critical_ratio", "service_level", "adjustment", "change", "saving")
    for text in filter(None, [decision.coverage_advice, decision.capacity_advice]):
        stdout.print(printable(text), end="\n\n")
    if decision.capacity is not None:
        figures = ("reviews_per_day", "precision", "recall", "return_per_review", "worthwhile")
        print_table(decision.capacity, "cutoff", *figures)


def _print_slices(slices: pl.DataFrame, *keys: str) -> None:
    """All rows, then the slices with most to save."""
    order = [ALL_ROWS, "change", "saving", "n"]
    shown = slices.sort(order, descending=True, nulls_last=True, maintain_order=True).head(SHOWN_SLICES)
    names = pl.Series(slice_name(*key) for key in shown.select(SLICE).iter_rows())
    print_table(shown.with_columns(slice=names), "slice", "n", *keys)
    if len(slices) > len(shown):
        stdout.print(f"--format json or csv lists all {len(slices):,} slices.\n")
