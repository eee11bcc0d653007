"""`calibrant metrics`"""

from dataclasses import replace
from datetime import date
from typing import Annotated, Literal

import polars as pl
from cyclopts import Parameter

from calibrant.cli import figures
from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, ModelName, Output, OutputFormat
from calibrant.cli.output import stderr, stdout
from calibrant.monitor.config_file import load_config
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.kinds import Analysis
from calibrant.monitor.metrics import GROUP, Period, distinct_events, model_metrics
from calibrant.monitor.metrics.stored import StoredModel
from calibrant.monitor.slices import ALL_ROWS, Slice
from calibrant.monitor.store import stored_histories

Shown = Literal["metrics", "reliability", "backtests", "psi", "confusion"]
_NEEDS = {"backtests": Analysis.BACKTESTS, "confusion": Analysis.CONFUSION}


def metrics(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    output: Output = None,
    first: Annotated[date | None, Parameter(name="--from", help="The first day.")] = None,
    last: Annotated[date | None, Parameter(name="--to", help="The last day.")] = None,
    by: Annotated[Period, Parameter(help="The period that a row covers.")] = "all",
    segment: Annotated[str | None, Parameter(help="Only this column's slices, beside all rows.")] = None,
    show: Annotated[Shown, Parameter(help="The table to print.")] = "metrics",
    format: OutputFormat = "table",
) -> None:
    """Print the metrics of mature days, from the store."""
    settings = load_config(config)
    histories = stored_histories(settings, model)
    histories = [history for history in histories if segment in history.model.segments] or histories
    stores = [StoredModel(history, first, last, segment) for history in histories]
    if output is not None:
        stores = [replace(store, history=store.history.output_named(output)) for store in stores]
    elif format != "table" or show != "metrics":
        stores = [part for store in stores for part in (store, *store.outputs.values())]
    if needed := _NEEDS.get(show):
        stores = [store for store in stores if store.kind.offers(needed)] or stores
    tables = []
    for store in stores:
        if show == "metrics":
            table = store.own_metrics(by, list(store.kind.per_slice) if format == "table" else None)
        else:
            table = getattr(store, show)(by)
        whose = {"model": pl.lit(store.history.name), "output": pl.lit(store.history.output, pl.String)}
        tables.append(table.with_columns(**whose).select("model", pl.exclude("model")))
        if table.is_empty():
            stderr.print(_nothing(store))
        elif format == "table":
            _print(store, tables[-1], show, by)
    if format != "table":
        figures.print_data(tables, format == "json")
    elif show == "metrics" and any(map(len, tables)):
        stdout.print("≈ marks an estimate from the store's bins.")


def _nothing(store: StoredModel) -> str:
    history, days = store.history, store.history.mature_days
    if days.is_empty() and (history.days["status"] == DayStatus.INCOMPLETE).any():
        return f"{history.name}: its figures are withheld, as outcomes are missing. `calibrant incidents` says why."
    if days.is_empty():
        return (
            f"{history.name}: no day with outcomes is mature as of {history.as_of}. "
            f"A day matures after {history.model.horizon_days} days."
        )
    return f"{history.name}: no figures in this range. Its mature days run from {days[0]} to {days[-1]}."


def _recounted(history: History, days: pl.Series) -> str | None:
    from calibrant.monitor.drift.overlap import event_overlap  # slow to import

    outcomes = history.model.outcomes
    if len(days) < 2 or not (outcomes.time and outcomes.is_events_only) or event_overlap(history) == 1:
        return None
    return (
        "Cases are rescored within their horizon, so one event counts in several rows. "
        f"Those of all rows may be as few as {distinct_events(history, days):,} different events."
    )


def _print(store: StoredModel, table: pl.DataFrame, show: Shown, by: Period) -> None:
    history, kind = store.history, store.kind
    if show == "psi":
        figures.print_heading("{}: against {} to {}".format(history.title, *history.reference or ()))
        figures.print_rows(table, {"n": "Rows", "psi": "PSI", "psi_noise": "From noise alone"})
        return
    days = history.mature_days
    days = days.filter(days.is_between(store.first or date.min, store.last or date.max))
    figures.print_heading(f"{history.title}: mature days from {days[0]} to {days[-1]}")
    if show == "confusion":
        from calibrant.cli import outputs  # its words are slow to import

        for (period, segment, value), cells in table.partition_by(GROUP, as_dict=True).items():
            figures.print_heading(", ".join(map(str, filter(None, (Slice.of(segment, value), period)))))
            outputs.print_confusion(history.model.outputs, cells)
    elif show == "reliability":
        figures.print_rows(table, figures.BANDS)
    elif show == "backtests":
        figures.print_rows(table, figures.BACKTESTS)
        figures.print_paragraph(figures.TESTS_NOTE)
        figures.print_paragraph(_recounted(history, days))
    else:
        if by == "all":
            overall = model_metrics(history, first=store.first, last=store.last, slices=ALL_ROWS).row(
                0, named=True
            )
            figures.print_overview([overall], kind)
            figures.print_paragraph(_recounted(history, days))
            if kind.reading:
                figures.print_paragraph(" ".join(kind.reading(overall)))
            if history.outputs:
                _print_outputs(store, overall)
        if by != "all" or len(table) > 1:
            figures.print_rows(table, {"n": "Rows", **kind.per_slice})


def _print_outputs(store: StoredModel, overall: figures.Record) -> None:
    from calibrant.cli import outputs

    each = store.kind.of_each
    names = [name for name in (*each.per_slice, "events", "coverage", "pinball") if name in each.metrics]
    records = {
        name: model_metrics(own, first=store.first, last=store.last, only=names, slices=ALL_ROWS).row(
            0, named=True
        )
        for name, own in store.history.outputs.items()
    }
    if store.kind.offers(Analysis.CONFUSION):
        outputs.print_classes(records, each.per_slice, store.confusion().filter(ALL_ROWS))
    else:
        outputs.print_quantiles(overall, records)
