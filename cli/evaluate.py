"""`calibrant evaluate`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from cyclopts import Parameter

from calibrant.cli import figures
from calibrant.cli.explain import print_explanations
from calibrant.cli.options import OutputFormat, Repeated
from calibrant.cli.output import stderr, stdout
from calibrant.cli.outputs import print_classes, print_plan, print_quantiles
from calibrant.monitor import evaluation
from calibrant.monitor.config import Source
from calibrant.monitor.errors import UsageError
from calibrant.monitor.evaluation import Evaluation
from calibrant.monitor.evaluation.outputs import parsed
from calibrant.monitor.evaluation.result import WHOLE
from calibrant.monitor.kinds import Analysis, Kind, WrittenKind, kind_of
from calibrant.monitor.slices import ALL_ROWS, SLICE
from calibrant.monitor.sources.single_file import column_names
from calibrant.monitor.text import counted, number, printable
from calibrant.reports.wording.outputs import of_whole, planning

Shown = Literal["metrics", "reliability", "backtests", "errors", "rules", "confusion", "coverage", "plan"]
_ONLY_FOR = {
    "backtests": "Back-tests are for probability models. Show the reliability table instead.",
    "confusion": "A confusion matrix is for classes. Give --kind multiclass, and a column for each.",
    "coverage": "That table is for several quantiles, as in --prediction 0.1=p10 --prediction 0.9=p90.",
    "plan": "A plan needs several quantiles and their costs. Give --short and --long.",
}


def evaluate(
    file: Path,
    /,
    *,
    prediction: Annotated[list[str], Parameter(negative=())],
    outcome: str,
    kind: WrittenKind = "probability",
    segment: Repeated = None,
    feature: Repeated = None,
    weight: str | None = None,
    positive: Repeated = None,
    negative: Repeated = None,
    bands: str | None = None,
    quantile: float | None = None,
    variables: int | None = None,
    missing: Literal["unknown", "zero", "ignore"] = "unknown",
    target: Repeated = None,
    short: str | None = None,
    long: str | None = None,
    output_column: str | None = None,
    outputs: str | None = None,
    id: Repeated = None,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    decimal_separator: Literal[".", ","] | None = None,
    encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8",
    show: Shown = "metrics",
    report: Path | None = None,
    format: OutputFormat = "table",
) -> None:
    """Score one file, with no config and no store.

    Args:
        file: A file, or any other source that a config can name.
        prediction: The column of predictions. Repeat it to compare models with the first. For the classes or
            quantiles of one model, name each: cat=p_cat, or 0.9=p90.
        outcome: The column of outcomes.
        kind: Whether the predictions are probabilities, amounts or the probabilities of several classes.
        segment: Also score each value of this column. Repeat it for more.
        feature: Search this column and the segments for where the model is off. Repeat it for more.
        weight: The column of row weights.
        positive: The label of an event, where outcomes are not 0 and 1.
        negative: A label that means no event. Repeat it where there are several.
        bands: The edges between bands or rating grades, such as 0.01,0.05,0.2.
        quantile: The quantile that a numeric model aims at, for pinball loss.
        variables: The number of a numeric model's variables, for BIC and AIC.
        missing: What a blank amount is. By default it is left out, unless the blanks seem to be zeros.
        target: A column that names what is forecast, where that is at several leads. Repeat it for more.
        short: With several quantiles, the cost of each unit too few, or its column.
        long: The cost of each unit too many. Together they choose the quantile to plan on.
        output_column: In long form, the column that says which class or quantile a row holds.
        outputs: Which of those to read, such as 0.1,0.5,0.9. By default, all.
        id: In long form, a column that tells one prediction from another. Repeat it for more.
        table: The table of a DuckDB file.
        query: SQL over the file's rows, which it calls `source`.
        where: Only the rows that meet this SQL condition.
        decimal_separator: The decimal mark of numbers in a CSV file.
        encoding: The encoding of a CSV file.
        show: The table that JSON and CSV hold.
        report: Also write the HTML report to this file.
    """
    if show == "rules" and not feature:
        raise UsageError("Rules are found on a model's inputs. Name each with --feature.")
    if report and report.exists() and (report.is_dir() or (file.exists() and report.samefile(file))):
        raise UsageError(f"--report {report} is a folder or the data. Name a new file, such as report.html.")
    source = Source(
        path=file,
        table=table or None,
        query=query or None,
        where=where or None,
        decimal_separator=decimal_separator,
        encoding=encoding,
    )
    found = evaluation.evaluate(
        source,
        parsed(prediction, column_names(source, outcome)) if "=" in "".join(prediction) else prediction,
        outcome,
        kind=kind,
        segments=segment or (),
        features=feature or (),
        weight=weight,
        positive=positive or (),
        negative=negative or (),
        bands=_edges(bands),
        quantile=quantile,
        variables=variables,
        missing=missing,
        target=target or (),
        short=_cost(short),
        long=_cost(long),
        output=output_column or None,
        outputs=outputs.split(",") if outputs else (),
        id=id or (),
    )
    if show in _ONLY_FOR and getattr(found, show) is None:
        raise UsageError(_ONLY_FOR[show])
    for reason, rows in found.left_out:
        stderr.print(f"Left out {counted(rows, 'row')}: {reason}.")
    if format == "table":
        _print(found)
    if format == "table" or show == "rules":
        print_explanations([(name, each, found) for name, each in found.explanations.items()], format)
    else:
        figures.print_data(_data(found, show), format == "json")
    if report:
        from calibrant.reports import write_evaluation

        write_evaluation(found, report)
        stderr.print(f"Report: {printable(str(report))}", soft_wrap=True)


def _edges(bands: str | None) -> list[float] | None:
    try:
        return None if bands is None else [float(edge) for edge in bands.split(",")]
    except ValueError:
        raise UsageError(f"--bands {bands!r} is not a list of numbers. Write it as 0.01,0.05,0.2.") from None


def _cost(given: str | None) -> float | str | None:
    with suppress(ValueError):
        return given and float(given)
    return given


def _data(found: Evaluation, show: str) -> list[pl.DataFrame]:
    if show != "metrics" or found.comparison is None:
        return [getattr(found, "largest_errors" if show == "errors" else show)]
    challengers = found.metrics.join(
        found.comparison, ["model", *SLICE], nulls_equal=True, maintain_order="left"
    )
    return [found.metrics.filter(model=found.comparison["against"][0]), challengers]


def _print(found: Evaluation) -> None:
    kind, overall = kind_of(found), list(found.overall.values())
    weighted = f", weighted by {found.weight}" if found.weight else ""
    figures.print_heading(
        f"{', '.join(found.summaries)} against {found.outcome}: {counted(overall[0]['n'], 'row')}{weighted}"
    )
    figures.print_overview(overall, kind)
    if found.comparison is not None:
        _print_comparison(found.comparison.filter(ALL_ROWS), kind)
    readings, each = found.readings, found.each_output
    found = found.in_brief()
    if found.confusion is not None:
        print_classes(each, kind.of_each.per_slice, found.confusion)
    elif each:
        print_quantiles(overall[0], each)
    if found.plan is not None:
        print_plan(found.plan, found.costs)
        figures.print_paragraph(" ".join(planning(found.plan, found.costs, "these rows")))
    for model in found.summaries:
        own = pl.col("model") == model
        if sentences := readings.get(model):
            figures.print_paragraph(f"{model}: {' '.join(sentences)}")
        if found.metrics["segment"].count():
            figures.print_heading(f"{model}: slices")
            figures.print_rows(found.metrics.filter(own, WHOLE), {"n": "Rows", **kind.per_slice})
        figures.print_heading(f"{model}: calibration{of_whole(kind)}")
        figures.print_rows(found.reliability.filter(own), figures.BANDS)
        if found.backtests is not None:
            figures.print_heading(f"{model}: back-tests")
            figures.print_rows(found.backtests.filter(own), figures.BACKTESTS)
        if kind.offers(Analysis.ERROR_SIZES):
            figures.print_heading(f"{model}: largest errors{of_whole(kind)}")
            errors = found.largest_errors.filter(own).drop("model").iter_rows()
            rows = [[f"{row:,}", *(number(value, 4) for value in values)] for row, *values in errors]
            figures.print_grid(["Row", "Predicted", "Actual", "Error"], rows)
    if found.backtests is not None:
        stdout.print(figures.TESTS_NOTE)


def _print_comparison(comparison: pl.DataFrame, kind: Kind) -> None:
    for record in comparison.to_dicts():
        figures.print_heading(f"{record['model']} less {record['against']}, on the same rows")
        rows = [
            [kind.metrics[name].label, figures.cell(record, key), figures.interval(record, key), verdict]
            for name in kind.compared
            if (key := f"{name}_difference") in record and (verdict := record[f"{name}_verdict"])
        ]
        figures.print_grid(["", "Difference", "95% interval", "Verdict"], rows)
