"""`calibrant recalibrate`"""

import json
import shlex
import sys
from typing import Annotated, Literal

import polars as pl
from cyclopts import Parameter

from calibrant.cli.advice import First, Last, Row, decisions, print_table, print_title
from calibrant.cli.figures import print_paragraph
from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, ModelName, Output, OutputFormat
from calibrant.cli.output import print_csv, print_json, stderr
from calibrant.monitor.decisions import Decision, Question, Recalibration
from calibrant.monitor.decisions.correction import Method
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.history import History
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.text import printable
from calibrant.reports.wording.decision import METHODS, recalibration_advice


def recalibrate(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    output: Output = None,
    first: First = None,
    last: Last = None,
    export: Annotated[Literal["json", "sql"] | None, Parameter(help="Print only the correction.")] = None,
    method: Annotated[Method | None, Parameter(help="Export this one, even if it did not win.")] = None,
    format: OutputFormat = "table",
) -> None:
    """Fit corrections on earlier days, check them on later ones, and export one."""
    if method and not export:
        raise UsageError("--method chooses what to export. Add --export json or --export sql.")
    every = decisions(config, model, Question(first, last), output)
    found = [pair for pair in every if kind_of(pair[0].model).offers(Analysis.RECALIBRATION)]
    if not found:
        raise UsageError("Only probabilities are recalibrated. `calibrant cutoff` adjusts a numeric model.")
    if export and len(found) > 1:
        options = "--model and --output" if any(history.output for history, _ in found) else "--model"
        raise UsageError(
            f"Choose one to export with {options}: {', '.join(pair[0].title for pair in found)}."
        )
    if export:
        _export(*found[0], export, method)
    elif format == "table":
        for history, decision in found:
            _print_checks(history, decision)
    else:
        records = [record for history, decision in found for record in _records(history, decision)]
        if format == "json":
            print_json([row | {"correction": json.loads(row["correction"] or "null")} for row in records])
        else:
            print_csv(pl.DataFrame(records))


def _result(decision: Decision) -> Recalibration:
    return decision.recalibration or Recalibration()


def _export(history: History, decision: Decision, export: str, method: Method | None) -> None:
    result = _result(decision)
    chosen = {fit.method: fit for fit in result.corrections}.get(method) if method else result.recommended
    if chosen is None and method and result.corrections:
        raise DataError(f"{METHODS[method]} has no rising fit on these days. Try --method isotonic.")
    if chosen is None:
        remedy = " To export one anyway, name it with --method." if result.corrections else ""
        raise DataError(recalibration_advice(decision, history.model) + remedy)
    stderr.print(printable(recalibration_advice(decision, history.model)))
    column = history.model.predictions.columns[0]
    sys.stdout.write((chosen.to_json() if export == "json" else chosen.to_sql(column)) + "\n")


def _records(history: History, decision: Decision) -> list[Row]:
    result, window = _result(decision), decision.window
    if result.checks is None or window is None:
        stderr.print(
            f"{printable(history.title)}: {printable(recalibration_advice(decision, history.model))}"
        )
        return []
    days = {"first": window.first, "checked_from": window.checked_from, "last": window.last}
    fits = {fit.method: fit for fit in result.corrections}
    return [
        {
            "model": history.name,
            "output": history.output,
            **check,
            "recommended": (fit := fits.get(check["method"])) is result.recommended,
            **days,
            "correction": fit and fit.to_json(),
            "sql": fit and fit.to_sql(history.model.predictions.columns[0]),
        }
        for check in result.checks.to_dicts()
    ]


def _print_checks(history: History, decision: Decision) -> None:
    result = _result(decision)
    print_title(history, decision)
    print_paragraph(recalibration_advice(decision, history.model))
    if result.checks is not None:
        checks = result.checks.with_columns(label=pl.col("method").replace(METHODS))
        print_table(checks, "label", "n", "brier", "ece", "cost", "wins")
    if result.recommended:
        output = f" --output {shlex.quote(history.output)}" if history.output else ""
        print_paragraph(
            f"To get it: calibrant recalibrate --model {history.name}{output} --export sql (or json)"
        )
