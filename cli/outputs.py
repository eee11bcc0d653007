"""A model's classes or quantiles side by side, as text."""

from collections.abc import Mapping, Sequence

import polars as pl
from rich.cells import cell_len

from calibrant.cli import figures
from calibrant.cli.figures import Record
from calibrant.cli.output import stdout
from calibrant.monitor.config import Costs
from calibrant.monitor.metrics.outputs import coverage
from calibrant.reports.wording.amounts import money, percent
from calibrant.reports.wording.outputs import covered_range

MOST_MISTAKES = 15


def print_classes(records: Mapping[str, Record], columns: Mapping[str, str], confusion: pl.DataFrame) -> None:
    """`confusion` is of one period and slice."""
    columns = {"events": "Cases", **columns}
    figures.print_heading("Each class against the others")
    rows = ([name, *(figures.cell(own, key) for key in columns)] for name, own in records.items())
    figures.print_grid(["Class", *columns.values()], rows)
    figures.print_notes(list(records.values()), columns)
    print_confusion(list(records), confusion)


def print_confusion(classes: Sequence[str], confusion: pl.DataFrame) -> None:
    counts = {(label, top): f"{n:,}" for label, top, n in confusion.select("label", "predicted", "n").rows()}
    titles = ["Came true", *classes]
    matrix = [[label, *(counts.get((label, top), "0") for top in classes)] for label in classes]
    if sum(max(map(cell_len, column)) + 2 for column in zip(titles, *matrix, strict=True)) <= stdout.width:
        figures.print_heading("Confusion matrix: rows, by the class that was predicted as likeliest")
        figures.print_grid(titles, matrix)
    elif len(wrong := confusion.filter(pl.col("label") != pl.col("predicted"))):
        commonest = wrong.sort("n", descending=True, maintain_order=True).head(MOST_MISTAKES).to_dicts()
        figures.print_heading("The commonest confusions. --show confusion --format csv has them all.")
        figures.print_grid(
            ["Came true", "Predicted", "Rows", "Of its cases"],
            ([row["label"], row["predicted"], f"{row['n']:,}", percent(row["share"])] for row in commonest),
        )


def print_quantiles(overall: Record, records: Mapping[str, Record]) -> None:
    rows = (
        [
            covered_range(row),
            percent(row["claimed"]),
            percent(row["observed"]),
            "" if row["lower"] else figures.cell(records[row["upper"]], "pinball"),
        ]
        for row in coverage(overall, records).to_dicts()
    )
    figures.print_heading("Coverage")
    figures.print_grid(["Outcomes", "Claimed", "Observed", "Pinball loss"], rows)


def print_plan(plan: pl.DataFrame, costs: Costs) -> None:
    figures.print_heading("What planning on each would have cost")
    rows = (
        [row["output"], percent(row["service_level"]), money(row["cost"], costs)] for row in plan.to_dicts()
    )
    figures.print_grid(["Quantile", "Covered", "Cost"], rows)
