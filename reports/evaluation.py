"""The report on one file: how good each column of predictions is, and whether a challenger beats the first."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.metrics import METRICS, error_distribution
from calibrant.monitor.summary import ALL_ROWS, SLICE
from calibrant.reports import about, bands, data, formats, segments, verdict
from calibrant.reports.formats import TERMS, counted, estimate, figure
from calibrant.reports.page import Block, Cell, Column, Group, Page, Record, Section, Tone, table
from calibrant.reports.render import write_page

if TYPE_CHECKING:  # the night has no use for it
    from calibrant.monitor.evaluation import Evaluation

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "not clear": "wait"}


def write_evaluation(evaluation: "Evaluation", path: Path) -> Path:
    kind = evaluation.kind
    overall = {row["model"]: row for row in evaluation.metrics.filter(ALL_ROWS).to_dicts()}
    (champion, record), *challengers = overall.items()
    beside = challengers[0] if len(challengers) == 1 else ("", None)
    answers = [
        (model, (_level(evaluation, row), *evaluation.readings.get(model, ())))
        for model, row in overall.items()
    ]
    if challengers:
        answers.insert(0, ("Compared", tuple(_contest(evaluation, row) for row in _challenges(evaluation))))
    page = Page(
        f"{formats.listed(list(overall))} against {evaluation.outcome}",
        "Evaluation of one file",
        f"{counted(record['n'], 'row')} of {Path(evaluation.source).name}"
        + (f", weighted by {evaluation.weight}." if evaluation.weight else "."),
        "wait",
        "",
        _headline(evaluation, record),
        tuple(answers),
        f"The figures of {champion}.",
        tuple(verdict.figure(kind, name, record, beside) for name in verdict.HEADLINE[kind]),
        tuple(_sections(evaluation, overall)),
    )
    return write_page(path, "report.html.j2", page=page)


def _deciding(evaluation: "Evaluation") -> str:
    """Never MAE for probabilities: it favours a model that says only 0 or 1."""
    return (
        "brier" if evaluation.kind == "probability" else "pinball" if evaluation.settings.quantile else "rmse"
    )


def _challenges(evaluation: "Evaluation") -> list[Record]:
    return [] if evaluation.comparison is None else evaluation.comparison.filter(ALL_ROWS).to_dicts()


def _headline(evaluation: "Evaluation", record: Record) -> str:
    champion, rows, name = record["model"], _challenges(evaluation), _deciding(evaluation)
    if not rows:
        if evaluation.settings.quantile:
            return f"{champion} covers {formats.percent(record['coverage'])} of the outcomes"
        return f"{champion} {_direction(record)}"
    if winners := [row["model"] for row in rows if row[f"{name}_verdict"] == "better"]:
        return (
            f"{formats.listed(winners)} {'is' if len(winners) == 1 else 'are'} more accurate than {champion}"
        )
    if all(row[f"{name}_verdict"] == "worse" for row in rows):
        return f"{champion} is more accurate than {formats.listed([row['model'] for row in rows])}"
    return f"No challenger is clearly more accurate than {champion}"


def _direction(record: Record) -> str:
    if record["bias_low"] is None:
        return "has too few rows to say whether it is biased"
    if record["bias_low"] <= 0 <= record["bias_high"]:
        return "is not clearly too high or too low on average"
    return f"is too {'high' if record['bias'] > 0 else 'low'} on average"


def _level(evaluation: "Evaluation", record: Record) -> str:
    if quantile := evaluation.settings.quantile:
        covered, target = formats.percent(record["coverage"]), formats.percent(quantile)
        return f"{covered} of the outcomes were at or under the forecast, against a target of {target}."
    predicted, observed = (
        TERMS[evaluation.kind].level(record[f"mean_{side}"]) for side in ("prediction", "outcome")
    )
    return f"It {_direction(record)}: it predicted {predicted}, and the outcome was {observed}."


def _contest(evaluation: "Evaluation", row: Record) -> str:
    name = _deciding(evaluation)
    gap, found = estimate(row, f"{name}_difference", formats.signed), row[f"{name}_verdict"]
    return (
        f"{row['model']} is {'not clearly different from' if found == 'not clear' else f'{found} than'} "
        f"{row['against']}: its {METRICS[evaluation.kind][name].label} differs by {gap.text}"
        + (f" (95% interval {gap.detail})." if gap.detail else ", on too few rows for an interval.")
    )


def _sections(evaluation: "Evaluation", overall: dict[str, Record]) -> Iterator[Section]:
    kind = evaluation.kind
    if evaluation.comparison is not None:
        yield Section(
            "Comparison", "Which model is better?", list(_comparison(evaluation, evaluation.comparison))
        )
    for model in overall:
        prefix = f"{model}: " * (len(overall) > 1)
        yield Section(f"{prefix}Reliability", prefix + bands.TITLE, list(_reliability(evaluation, model)))
        if len(slices := evaluation.metrics.filter(~ALL_ROWS, model=model)):
            slices = slices.sort(
                -segments.off_by(evaluation.settings.quantile).abs(), *SLICE, nulls_last=True
            )
            more = [
                figure(METRICS[kind][name].label, name, style="minor")
                for name in list(verdict.HEADLINE[kind])[1:]
            ]
            listed = segments.slice_table(
                slices, kind, more, "Worst first by the evidence of bias, with 95% intervals."
            )
            yield Section(f"{prefix}Segments", prefix + segments.TITLE, [listed])
    counts = {"Used": next(iter(overall.values()))["n"]} | {
        f"Left out: {why}": n for why, n in evaluation.left_out
    }
    yield Section("Figures", "All the figures", [about.every_metric(kind, overall), data.accounts(counts)])
    facts = {
        "Source": evaluation.source,
        "Kind": kind,
        "Outcome": evaluation.outcome,
        "Weight": evaluation.weight,
    }
    facts |= {name.capitalize(): value for name, value in vars(evaluation.settings).items()}
    yield about.section(kind, {name: str(value) for name, value in facts.items() if value}, (), nightly=False)


def _comparison(evaluation: "Evaluation", rows: pl.DataFrame) -> Iterator[Block]:
    def difference(name: str) -> Column:
        def show(row: Record) -> Cell:
            gap, found = estimate(row, f"{name}_difference", formats.signed), row[f"{name}_verdict"]
            return Cell(
                formats.capital(found), f"{gap.text} ({gap.detail or 'no interval'})", tone=_TONES[found]
            )

        return Column(METRICS[evaluation.kind][name].label, show, "words")

    names = [column.removesuffix("_verdict") for column in rows.columns if column.endswith("_verdict")]
    columns = [
        Column("Challenger", lambda row: row["model"], "text"),
        Column("Slice", segments.name_of, "text"),
    ]
    columns += map(difference, names)
    note = (
        f"The challenger’s figure less that of {rows['against'][0]}, on the same rows, with its 95% interval."
    )
    yield table("Differences", rows.filter(ALL_ROWS), columns, note)
    if len(slices := rows.filter(~ALL_ROWS)):
        note = "Between models that are equally good, about one slice in twenty will look clear by chance."
        yield Group((table("Differences by slice", slices, columns, note),), "Slice by slice")


def _reliability(evaluation: "Evaluation", model: str) -> Iterator[Block]:
    kind, rows = evaluation.kind, evaluation.reliability.filter(ALL_ROWS)
    series = {name: rows.filter(model=name) for name in (model, rows["model"][0])}
    yield Group((bands.diagram(series, kind), bands.band_table(series[model], kind)))
    if evaluation.backtests is not None:
        yield bands.backtest_table(evaluation.backtests.filter(ALL_ROWS, model=model))
        return
    errors = bands.error_chart({model: error_distribution(evaluation.summaries[model].filter(ALL_ROWS))})
    columns = [figure("Row of the file", "row", formats.whole, "words"), figure("Predicted", "prediction")]
    columns += [figure("Actual", "outcome"), figure("Error", "error", formats.signed)]
    yield Group((errors, table("Largest errors", evaluation.largest_errors.filter(model=model), columns)))
