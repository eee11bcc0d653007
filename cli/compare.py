"""`calibrant compare`"""

from datetime import date
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from calibrant.cli import figures
from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, OutputFormat
from calibrant.cli.output import stderr, stdout
from calibrant.monitor.config import Model
from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import UsageError
from calibrant.monitor.releases import compare_shadows, compared
from calibrant.monitor.slices import ALL_ROWS, Slice
from calibrant.monitor.store import read_history
from calibrant.reports.wording import releases as words


def compare(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: Annotated[
        list[str] | None, Parameter(negative=(), help="Only this model. It may be repeated.")
    ] = None,
    first: Annotated[date | None, Parameter(name="--from", help="The first day.")] = None,
    last: Annotated[date | None, Parameter(name="--to", help="The last day.")] = None,
    format: OutputFormat = "table",
) -> None:
    """Set each shadow model against the live one, on the same cases."""
    if first and last and first > last:
        raise UsageError(f"--from {first} is after --to {last}. Swap them.")
    settings, tables = load_config(config), []
    asked = dict.fromkeys(name for each in model or () for name in select_models(settings, each))
    shadowed = [name for name, each in settings.models.items() if each.predictions.may_have_shadows]
    if not (asked or shadowed):
        stderr.print(f"No model has a shadow. {words.HOW_TO_ADD}")
    for name in asked or shadowed:
        if settings.models[name].outputs:
            stderr.print(f"{name}: the shadows of a model with several outputs are not compared.")
            continue
        table = compare_shadows(read_history(settings, name), first, last)
        if table.is_empty():
            stderr.print(
                f"{name}: no shadow scored a case{' in this range' * bool(first or last)}. {words.HOW_TO_ADD}"
            )
            continue
        for unused in sorted(set(settings.models[name].predictions.challengers) - set(table["challenger"])):
            stderr.print(f"{name}: {unused!r} has no usable prediction on these days. Check its values.")
        tables.append(table.select(pl.lit(name).alias("model"), pl.all()))
        for shadow in tables[-1].partition_by("challenger") if format == "table" else ():
            _print(shadow, settings.models[name])
    if format == "table" and tables:
        stdout.print(words.METHOD)
    elif tables or format == "json":
        figures.print_data(tables, format == "json")


def _print(table: pl.DataFrame, model: Model) -> None:
    overall, labels = table.filter(ALL_ROWS).row(0, named=True), compared(model)
    figures.print_heading(
        "{model}: {challenger} beside the live model, {first_day} to {last_day}".format(**overall)
    )
    figures.print_paragraph(f"{words.verdict(overall, model)} {words.agreement(overall, model)}")
    if overall["n"]:
        rows = [
            [
                label,
                *(figures.cell(overall, name + part) for part in ("_live", "", "_difference")),
                figures.interval(overall, f"{name}_difference"),
                overall[f"{name}_verdict"],
            ]
            for name, label in labels.items()
        ]
        figures.print_grid(["", "Live", "Shadow", "Difference", "95% interval", "Verdict"], rows)
    if (slices := table.filter(~ALL_ROWS)).height:
        counts = {"scored": "Cases", "newly_flagged": "Flagged", "newly_cleared": "Cleared"}
        counts = {name: title for name, title in counts.items() if name in table}
        judged = labels if overall["n"] else {}
        rows = [
            [
                str(Slice.of(row["segment"], row["value"])),
                *(figures.cell(row, name) for name in counts),
                *(row[f"{name}_verdict"].replace("not clear", "–") for name in judged),
            ]
            for row in slices.to_dicts()
        ]
        figures.print_grid(
            ["Slice", *counts.values(), *(label.split(" score")[0] for label in judged.values())], rows
        )
