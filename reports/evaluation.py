"""The report on one file: how good each column of predictions is, and whether a challenger beats the first."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.figures.data import RowUse
from calibrant.monitor.figures.evaluation import ModelFigures, evaluated_rows, model_figures
from calibrant.monitor.figures.slices import BY_NAME
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.text import counted
from calibrant.reports import about, bands, data, formats, headline, outputs, segments
from calibrant.reports.formats import Cell, Record, Tone, estimate
from calibrant.reports.page import (
    SLICE_NAME,
    Page,
    Section,
    TableColumn,
    block,
    figure,
    pair,
    table,
    write_page,
)
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.wording import evaluation as words
from calibrant.reports.wording.outputs import of_whole

if TYPE_CHECKING:  # the night has no use for it
    from calibrant.monitor.evaluation import Evaluation

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "not clear": "wait"}
_USES = {RowUse.USED: "Used", RowUse.SET_ASIDE: "Left out: {reason}"}


def write_evaluation(evaluation: Evaluation, path: Path) -> Path:
    terms, overall = terms_of(evaluation), evaluation.overall
    (champion, record), *challengers = overall.items()
    beside = challengers[0] if len(challengers) == 1 else ("", None)
    weights = f", weighted by {evaluation.weight}" if evaluation.weight else ""
    chosen = f" where {evaluation.where}" if evaluation.where else ""
    figures = [(*headline.figure(terms, name, record, beside), "") for name in terms.headline]
    page = Page(
        name=f"{formats.listed(list(overall))} against {evaluation.outcome}",
        dateline="Evaluation of one file",
        description=f"{counted(record['n'], 'row')} of {Path(evaluation.source).name}{chosen}{weights}.",
        headline=words.headline(evaluation, record),
        answers=words.answers(evaluation),
        figures=block("figures", f"The figures of {champion}.", figures),
        sections=list(_sections(evaluation, overall)),
    )
    return write_page(path, "report.html.j2", page=page)


def _sections(evaluation: Evaluation, overall: Mapping[str, Record]) -> Iterator[Section]:
    terms, brief = terms_of(evaluation), evaluation.in_brief()
    if evaluation.outputs:
        shown_outputs = outputs.side_by_side(
            terms.kind, next(iter(overall.values())), evaluation.each_output, brief.confusion
        )
        plan = [] if evaluation.plan is None else [outputs.plan_table(evaluation.plan, evaluation.costs)]
        yield shown_outputs._replace(blocks=[*shown_outputs.blocks, *plan])
    if (comparison := evaluation.comparison) is not None:
        yield Section("Comparison", "Which model is better?", list(_comparison(terms, comparison)))
    shown = terms.kind.headline[1:]
    order = "Worst first by their bias, allowing for noise, with 95% intervals."
    if terms.is_judged_by_coverage:
        order = "In order of name."
        shown = shown if evaluation.outputs else (terms.kind.calibration, terms.kind.loss)
    more = [figure(terms.labels[name], name, style="minor") for name in shown]
    for model in overall:
        prefix, figures = f"{model}: " * (len(overall) > 1), model_figures(evaluation, model)
        reliability = list(_reliability(brief, model, figures, prefix))
        if evaluation.outputs:
            reliability.insert(0, f"This is the calibration{of_whole(terms.kind)}.")
        yield Section(f"{prefix}Reliability", prefix + bands.TITLE, reliability)
        if len(figures.slices):
            listed = segments.slice_table(figures.slices, terms, more, order, of=prefix)
            yield Section(f"{prefix}Segments", prefix + segments.TITLE, [listed])
    rows = data.accounts(evaluated_rows(evaluation), _USES)
    yield Section("Figures", "All the figures", [about.every_metric(terms, overall), rows])
    facts = {name: getattr(evaluation, name) for name in ("source", "where", "kind", "outcome", "weight")}
    facts |= vars(evaluation.settings) | evaluation.costs.model_dump(exclude_defaults=True)
    given = {name.capitalize(): str(value) for name, value in facts.items() if value}
    yield about.section(terms.kind, given)


def _comparison(terms: Terms, rows: pl.DataFrame) -> Iterator[str]:
    def difference(name: str) -> TableColumn:
        def show(row: Record) -> Cell:
            change, found = estimate(row, f"{name}_difference", formats.signed), row[f"{name}_verdict"]
            return Cell(
                found.capitalize(), f"{change.text} ({change.detail or 'no interval'})", tone=_TONES[found]
            )

        return TableColumn(terms.labels[name], show, "words")

    names = [column.removesuffix("_verdict") for column in rows.columns if column.endswith("_verdict")]
    columns = [
        TableColumn("Challenger", lambda row: row["model"], "text"),
        SLICE_NAME,
        *map(difference, names),
    ]
    note = (
        f"The challenger’s figure less that of {rows['against'][0]}, on the same rows, with a 95% interval."
    )
    yield table("Differences", rows.filter(ALL_ROWS), columns, note)
    if len(slices := rows.filter(~ALL_ROWS).sort(*BY_NAME, nulls_last=True, maintain_order=True)):
        note = "Between models that are equally good, about one slice in twenty will look clear by chance."
        yield block("fold", "Slice by slice", table("Differences by slice", slices, columns, note))


def _reliability(evaluation: Evaluation, model: str, figures: ModelFigures, of: str) -> Iterator[str]:
    terms, rows = terms_of(evaluation), evaluation.reliability.filter(ALL_ROWS)
    series = {name: rows.filter(model=name).to_dicts() for name in (model, rows["model"][0])}
    yield pair(bands.diagram(series, terms), bands.band_table(rows.filter(model=model), terms, of))
    if evaluation.backtests is not None:
        yield bands.backtest_table(evaluation.backtests.filter(ALL_ROWS, model=model), of)
    if figures.errors is not None:
        columns = [
            figure("Row of the file", "row", formats.whole, "words"),
            figure("Predicted", "prediction"),
        ]
        columns += [figure("Actual", "outcome"), figure("Error", "error", formats.signed)]
        largest = table("Largest errors", evaluation.largest_errors.filter(model=model), columns, of=of)
        yield pair(bands.error_chart({model: figures.errors.to_dicts()}), largest)
