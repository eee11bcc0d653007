"""A model's classes or quantiles, side by side."""

from collections.abc import Iterator, Mapping

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Costs
from calibrant.monitor.figures.outcomes import OutcomeFigures
from calibrant.monitor.kinds import Kind, kind_of
from calibrant.monitor.metrics.outputs import coverage
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, chart, columns
from calibrant.reports.formats import Cell, Record, percent, ratio, whole
from calibrant.reports.page import Section, TableColumn, block, figure, pair, table
from calibrant.reports.wording.amounts import money
from calibrant.reports.wording.dating import made
from calibrant.reports.wording.outputs import covered_range
from calibrant.reports.wording.verdict import status

_OF_A_CLASS = (
    figure("Cases", "events", whole),
    figure("Predicted", "mean_prediction", percent),
    figure("Observed", "mean_outcome", percent),
    figure("Observed ÷ predicted", "observed_over_expected", ratio),
    figure("Brier", "brier", style="minor"),
    figure("ECE", "ece", style="minor"),
    figure("AUC", "auc"),
)


def section(assessment: Assessment, outcomes: OutcomeFigures, pages: Mapping[str, str]) -> Section:
    """`pages` has the address of each output's own report."""
    model, own = assessment.history.model, assessment.outputs
    records = {name: each.figures.outcomes.recent for name, each in own.items() if each.figures.outcomes}
    links = [(name, *status(each)[:2], pages[name]) for name, each in own.items()]
    shown = side_by_side(kind_of(model), outcomes.recent, records, outcomes.confusion)
    blocks = [f"Predictions {made(model)} {formats.span(*outcomes.eras.recent)}.", *shown.blocks]
    if (plan := assessment.decision.plan) is not None:
        blocks.append(plan_table(plan, model.costs))
    return shown._replace(blocks=[*blocks, block("links", "Each has a report of its own", links)])


def plan_table(plan: pl.DataFrame, costs: Costs) -> Markup:
    priced = [
        TableColumn("Quantile", lambda row: row["output"] + " (advised)" * row["is_advised"], "words"),
        figure("Covered", "service_level", percent),
        TableColumn("Cost", lambda row: money(row["cost"], costs)),
    ]
    return table("What planning on each would have cost", plan, priced)


def side_by_side(
    kind: Kind, overall: Record, records: Mapping[str, Record], confusion: pl.DataFrame | None
) -> Section:
    """From a row of metrics for the whole, and one for each output."""
    assert kind.outputs
    blocks = _quantiles(overall, records) if confusion is None else _classes(records, confusion)
    return Section(formats.capital(kind.outputs.plural), f"Is each {kind.outputs.noun} right?", list(blocks))


def _classes(records: Mapping[str, Record], confusion: pl.DataFrame) -> Iterator[str]:
    rows = pl.DataFrame(
        [{"output": name, **record} for name, record in records.items()], infer_schema_length=None
    )
    name = TableColumn("Class", lambda row: row["output"], "text")
    note = "Each is set against all the others."
    yield table("The classes", rows.drop("period", "segment", "value"), [name, *_OF_A_CLASS], note)
    cells = {(row["label"], row["predicted"]): row for row in confusion.to_dicts()}

    def predicted_as(output: str) -> TableColumn:
        def show(row: Record) -> Cell:
            cell = cells.get((row["label"], output))
            return Cell(whole(cell["n"]), percent(cell["share"])) if cell else Cell("0")

        return TableColumn(output, show)

    actual = TableColumn("Came true", lambda row: row["label"], "text")
    note = "A column for the class that was given the highest probability. Shares are of each row."
    counts = confusion.select("label", "predicted", "n", "weight", "share")
    labels = pl.DataFrame({"label": list(records)})
    yield table("Confusion matrix", counts, [actual, *map(predicted_as, records)], note, chosen=labels)


def _quantiles(overall: Record, records: Mapping[str, Record]) -> Iterator[str]:
    covered = coverage(overall, records)
    losses = [records[upper]["pinball"] if lower is None else None for lower, upper, *_ in covered.rows()]
    shown = [
        TableColumn("Outcomes", covered_range, "words"),
        figure("Claimed", "claimed", percent),
        figure("Observed", "observed", percent),
        figure("Pinball loss", "pinball"),
    ]
    listed = table("Coverage", covered.with_columns(pinball=pl.Series(losses, dtype=pl.Float64)), shown)
    yield pair(_coverage_chart(covered.to_dicts()), listed)
    if crossed := overall["crossed"]:
        yield (
            f"In {crossed:,} of the {overall['n']:,} rows a quantile lies above a higher one. They are scored as they "
            "stand. Sorting each row's quantiles never makes the score worse."
        )


def _coverage_chart(rows: list[Record]) -> Markup:
    marks = [Mark("line", "expected", (0, 1), (0, 1), label="Exactly right")]
    for label, style, is_interval in ("Central intervals", "past", True), ("Quantiles", "observed", False):
        x, y = columns([row for row in rows if bool(row["lower"]) == is_interval], "claimed", "observed")
        marks += [Mark("line", f"{style} thin", x, y), Mark("dots", style, x, y, label=label)]
    tips: dict[float, list[str]] = {}
    for row in sorted(rows, key=lambda row: row["claimed"]):
        tips.setdefault(row["claimed"], []).append(f"{covered_range(row)}: {percent(row['observed'])}")
    scale = scales.linear([0, 1], scales.percentage)
    return chart(
        "Observed against claimed coverage",
        marks,
        scale,
        scale,
        note="Under the dashed line a quantile is too low, and an interval too narrow. An outcome that equals a "
        "quantile counts as covered, which lifts both where outcomes are small counts.",
        x_title="Claimed",
        tips=[(at, "\n".join(lines)) for at, lines in tips.items()],
        tall=True,
    )
