"""`calibrant cutoff`"""

from typing import Annotated

import polars as pl
from cyclopts import Parameter

from calibrant.cli.advice import First, Last, Row, decisions, print_table, print_title
from calibrant.cli.figures import print_paragraph
from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, ModelName, Output, OutputFormat
from calibrant.cli.output import print_csv, print_json, stderr
from calibrant.monitor.config import Model
from calibrant.monitor.decisions import Decision, Question
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS, SLICE, Slice, slices_of
from calibrant.monitor.text import printable
from calibrant.reports.formats import joined
from calibrant.reports.wording import decision as words

At = Annotated[
    tuple[float, ...],
    Parameter(help="Also price this cutoff. Repeat for more.", negative=(), show_default=False),
]

CUTOFFS = ("formula", "corrected", "empirical", "current", "recommended")
SHOWN_SLICES = 12


def cutoff(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    output: Output = None,
    first: First = None,
    last: Last = None,
    at: At = (),
    curve: Annotated[bool, Parameter(help="Also give the cost at every cutoff.", negative=())] = False,
    format: OutputFormat = "table",
) -> None:
    """Say what the cutoff should be, and what leaving it costs."""
    if curve and format == "csv":
        raise UsageError("--curve does not fit in a row for each slice. Use --format json.")
    found = list(decisions(config, model, Question(first, last, at, recalibrate=False), output))
    if at and not any(kind_of(history.model).has_cutoff for history, _ in found):
        raise UsageError("--at prices a cutoff on probabilities, and a numeric model has none. Leave it out.")
    records = []
    for history, decision in found:
        if format == "table":
            print_title(history, decision)
            _print(decision, history.model, curve)
        elif own := _records(decision, history.model, curve):
            records += [
                {"model": history.name, "output": history.output or decision.output} | record
                for record in own
            ]
        else:
            stderr.print(
                f"{printable(history.title)}: {printable(str(words.advice(decision, history.model)))}"
            )
    if format == "json":
        print_json(records)
    elif format == "csv":
        print_csv(pl.DataFrame(map(_flat, records), infer_schema_length=None))


def _records(decision: Decision, model: Model, with_curve: bool) -> list[Row]:
    slices, window = decision.service if decision.cutoffs is None else decision.cutoffs, decision.window
    if slices is None or window is None:
        return []
    points, curves = _by_slice(decision.points), _by_slice(decision.curve if with_curve else None)
    records = []
    for row in words.with_reasons(slices, decision, model).to_dicts():
        own = window.of(Slice.of(row["segment"], row["value"]))
        days = {"first": own.first, "last": own.last, "days": own.days}
        key, record = (row["segment"], row["value"]), dict.fromkeys([*SLICE, *CUTOFFS]) | row | days
        nulls = [name for name in CUTOFFS if record[name] is None]
        record |= {f"{name}_reason": words.why_no_cutoff(name, row, model.costs) for name in nulls}
        priced = [(point.pop("label"), point) for point in points.get(key, [])]
        record["at"] = [point for label, point in priced if label == "at"]
        record |= {f"at_{label}": point for label, point in priced if label != "at"}
        records.append(record | ({"curve": curves.get(key, [])} if with_curve else {}))
    parts = {name: getattr(decision, name) for name in ("sensitivity", "coverage", "capacity", "plan")}
    records[0] |= {name: table.to_dicts() for name, table in parts.items() if table is not None}
    caveats = words.coverage_advice(decision), words.capacity_advice(decision, model.costs)
    records[0]["advice"] = joined(str(words.advice(decision, model)), *caveats)
    return records


def _by_slice(table: pl.DataFrame | None) -> dict[tuple[str | None, ...], list[Row]]:
    return {} if table is None else table.rows_by_key(SLICE, named=True)


def _flat(record: Row) -> Row:
    """`at` becomes `at_1_cost` and so on. The other lists are left to JSON."""
    nested = record | {f"at_{place}": point for place, point in enumerate(record["at"], 1)}
    flat = {key: value for key, value in nested.items() if not isinstance(value, list | dict)}
    points = {name: point for name, point in nested.items() if isinstance(point, dict)}
    return flat | {f"{name}_{key}": value for name, point in points.items() for key, value in point.items()}


def _print(decision: Decision, model: Model, with_curve: bool) -> None:
    print_paragraph(str(words.advice(decision, model)))
    if decision.plan is not None:
        print_table(decision.plan.rename({"output": "label"}), "label", "service_level", "cost")
    if decision.points is not None:
        names = {"recommended": "advised", "at": "asked", "half": "midpoint"}
        points = decision.points.filter(ALL_ROWS).with_columns(pl.col("label").replace(names))
        counts = ("false_positives", "false_negatives")
        print_table(points, "label", "cutoff_used", "flag_rate", *counts, "precision", "recall", "cost")
        print_paragraph(words.points_advice(points))
    if decision.cutoffs is not None and decision.sensitivity is not None:
        print_paragraph(words.range_advice(decision.cutoffs, decision.sensitivity))
        # A slice with no case of its own goes where all rows go.
        own = pl.when("change").then("recommended").otherwise(pl.first("recommended"))
        _print_slices(
            decision.cutoffs.with_columns(own), "corrected", "empirical", "recommended", "change", "saving"
        )
    if decision.service is not None:
        _print_slices(
            decision.service, "critical_ratio", "service_level", "adjustment", "floor", "change", "saving"
        )
    print_paragraph(words.coverage_advice(decision))
    print_paragraph(words.capacity_advice(decision, model.costs))
    if decision.capacity is not None:
        figures = ("reviews_per_day", "precision", "recall", "return_per_review", "worthwhile")
        print_table(decision.capacity, "cutoff", *figures)
    if with_curve and decision.curve is not None:
        print_table(decision.curve.filter(ALL_ROWS, "observed"), "cutoff", "flag_rate", "cost")


def _print_slices(slices: pl.DataFrame, *keys: str) -> None:
    """All rows, then the slices with most to save."""
    order = [ALL_ROWS, "change", "saving", "n"]
    shown = slices.sort(order, descending=True, nulls_last=True, maintain_order=True).head(SHOWN_SLICES)
    names = pl.Series(map(str, slices_of(shown)))
    print_table(shown.with_columns(slice=names), "slice", "n", *keys)
    if len(slices) > len(shown):
        print_paragraph(f"--format json or csv lists all {len(slices):,} slices.")
