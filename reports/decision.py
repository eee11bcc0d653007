"""The cutoff, capacity, service level and recalibration."""

from functools import partial

import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions import Decision
from calibrant.monitor.decisions.advice import cutoff_text, money, points_advice
from calibrant.monitor.decisions.recalibration import NAMES, Recalibration
from calibrant.monitor.summary import ALL_ROWS
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.charts import Chart, Mark, Region, chart, known
from calibrant.reports.formats import figure, percent, prose, whole
from calibrant.reports.page import Block, Cell, Column, Group, Record, Section, Table, Text, table
from calibrant.reports.segments import name_of

MOST_SLICES = 15
MOST_TIPS = 60
DEAREST = 2  # the curve is drawn as far as this many times the cost at the marked cutoffs

_POINTS = {"current": "Current", "recommended": "Recommended", "half": "One half"}


def section(decision: Decision, costs: Costs, is_numeric: bool) -> Section:
    blocks: list[Block] = [Text(prose(decision.advice))]
    days = formats.span(decision.window.first, decision.window.last) if decision.window else ""
    if decision.coverage_advice:
        blocks.append(Text(decision.coverage_advice))
    if decision.cutoffs is not None:
        blocks += _cutoffs(decision, decision.cutoffs, costs, days)
    if decision.capacity is not None:
        blocks += [
            Text(decision.capacity_advice or "", "Review capacity"),
            _capacity(decision.capacity, costs),
        ]
    if decision.service is not None:
        blocks.append(_service(decision.service, costs, days))
    if decision.recalibration:
        blocks += _recalibration(decision.recalibration, costs)
    title = "Is the forecast set at the right level?" if is_numeric else "Is the cutoff still right?"
    return Section("Decision", title, blocks)


def _cutoffs(decision: Decision, cutoffs: pl.DataFrame, costs: Costs, days: str) -> list[Block]:
    blocks: list[Block] = []
    if decision.curve is not None and decision.sensitivity is not None:
        curve = _curve(decision, decision.curve.filter(ALL_ROWS), cutoffs.row(0, named=True), costs, days)
        blocks.append(Group((curve, _sensitivity(decision.sensitivity))))
    if decision.points is not None:
        blocks.append(_points(decision.points.filter(ALL_ROWS), costs, days))
    if len(own := cutoffs.filter(~ALL_ROWS, "change")):
        columns = [
            Column("Slice", name_of, "text"),
            figure("Rows", "n", whole),
            figure("Recommended cutoff", "recommended", cutoff_text),
            figure("Saving", "saving", partial(money, costs=costs)),
        ]
        own = own.sort("saving", descending=True, nulls_last=True, maintain_order=True)
        note = f"On predictions made {days}. Slices overlap, so their savings do not add up."
        blocks.append(
            Group(
                (table("Cutoffs by slice", own, columns, note, MOST_SLICES),),
                "Slices that gain most from a change",
            )
        )
    return blocks


def _curve(decision: Decision, curve: pl.DataFrame, overall: Record, costs: Costs, days: str) -> Chart:
    marked = {"Current": overall["current"], "Recommended": overall["recommended"]}
    if marked["Current"] == marked["Recommended"]:
        marked = {"Current and recommended": overall["current"]}
    marked = {name: at for name, at in marked.items() if at is not None}
    curve = _near(curve, min(marked.values(), default=0), max(marked.values(), default=1))
    seen, unseen = (curve.select(pl.when(observed=side).then("cost"))["cost"] for side in (True, False))
    marks = [
        Mark("line", "observed", curve["cutoff"], seen),
        Mark("line", "guide", curve["cutoff"], unseen, label="Too few outcomes to tell"),
    ]
    regions = [
        Region("expected" if name == "Current" else "observed", f"{name}: {cutoff_text(at)}", at)
        for name, at in marked.items()
    ]
    if overall["near_low"] is not None:
        regions.append(Region("reference", "Nearly as good", overall["near_low"], overall["near_high"]))
    if decision.capacity is not None:
        regions.append(Region("incident", "Over capacity", 0, decision.capacity["cutoff"][0] or 0))
    tips = [
        (
            row["cutoff"],
            f"Cutoff {cutoff_text(row['cutoff'])}\n"
            f"Costs {money(row['cost'], costs)}, flags {percent(row['flag_rate'])}",
        )
        for row in curve.gather_every(len(curve) // MOST_TIPS + 1).to_dicts()
    ]
    return chart(
        f"Cost of mistakes at each cutoff{f', in {costs.currency}' if costs.currency else ''}",
        marks,
        scales.linear(known(curve["cutoff"], marked.values())),
        scales.linear,
        note=f"On predictions made {days}.",
        x_title="Cutoff",
        regions=regions,
        tips=tips,
    )


def _near(curve: pl.DataFrame, low: float, high: float) -> pl.DataFrame:
    """Flagging everything can cost a hundred times the best, which would flatten the part that matters."""
    cutoff, cost = pl.col("cutoff"), pl.col("cost")
    away = (cutoff - cutoff.clip(low, high)).abs()
    is_marked = away == away.min()
    is_near = cutoff.is_between(low / 5, min(high * 3, 1)) & (cost <= DEAREST * cost.filter(is_marked).max())
    return curve.filter(is_marked | is_near).sort("cutoff")


def _sensitivity(rows: pl.DataFrame) -> Table:
    def miss(factor: float) -> str:
        return "As much as you set" if factor == 1 else f"{factor:.2g} times as much"

    columns = [
        Column("If a miss costs", lambda row: miss(row["factor"]), "text"),
        Column(
            "Best cutoff",
            lambda row: Cell(cutoff_text(row["cutoff"]), "as far as it can go" if row["limited"] else ""),
        ),
        figure("If scores were exactly right", "formula", cutoff_text),
    ]
    return table("If the costs were different", rows, columns)


def _points(points: pl.DataFrame, costs: Costs, days: str) -> Table:
    columns = [
        Column("Cutoff", lambda row: f"{_POINTS[row['label']]}: {cutoff_text(row['cutoff_used'])}", "text"),
        figure("Cost", "cost", partial(money, costs=costs)),
        figure("Flagged", "flag_rate", percent),
        figure("Caught", "true_positives", whole),
        figure("Missed", "false_negatives", whole),
        figure("False alarms", "false_positives", whole),
        figure("Precision", "precision", percent),
        figure("Recall", "recall", percent),
    ]
    return table(
        "What each cutoff would have done",
        points,
        columns,
        f"On predictions made {days}. “Flagged” counts every row, and the rest only rows with an outcome. "
        + points_advice(points),
    )


def _capacity(bands: pl.DataFrame, costs: Costs) -> Table:
    worth = {True: "Yes", False: "No", None: "–"}
    columns = [
        Column(
            "Reviews a day",
            lambda row: f"{'Next' if row['position'] else 'First'} {whole(row['reviews_per_day'])}",
            "text",
        ),
        figure("Down to a score of", "cutoff", cutoff_text),
        figure("Precision", "precision", percent),
        figure("Recall", "recall", percent),
        figure("Return on each", "return_per_review", partial(money, costs=costs)),
        Column("Worth doing", lambda row: worth[row["worthwhile"]]),
    ]
    return table("What more reviews would bring", bands.with_row_index("position"), columns)


def _service(service: pl.DataFrame, costs: Costs, days: str) -> Table:
    columns = [
        Column("Slice", name_of, "text"),
        figure("Rows", "n", whole),
        figure("Target", "critical_ratio", percent),
        figure("Reached", "service_level", percent),
        figure("Adjustment", "adjustment", formats.signed),
        figure("Saving a day", "saving_per_day", partial(money, costs=costs)),
        Column("Advice", lambda row: "Adjust" if row["change"] else "Keep"),
    ]
    rows = service.sort(ALL_ROWS, "change", "saving", descending=True, nulls_last=True, maintain_order=True)
    note = f"The share of actuals at or under the forecast, for forecasts made {days}. Largest savings first."
    return table("Service level", rows, columns, note, MOST_SLICES)


def _recalibration(recalibration: Recalibration, costs: Costs) -> list[Block]:
    advice = Text(prose(recalibration.advice), "Would correcting the scores help?")
    if (checks := recalibration.checks) is None:
        return [advice]
    columns = [
        Column("Correction", lambda row: NAMES[row["method"]], "text"),
        figure("Brier score", "brier", partial(number, digits=4)),
        figure("ECE", "ece", formats.Unit(100, " pts")),
        figure("Cost", "cost", partial(money, costs=costs)),
        Column(
            "Clearly better", lambda row: "–" if row["method"] == "none" else "Yes" if row["wins"] else "No"
        ),
    ]
    return [advice, table("Before and after, on days not used for fitting", checks, columns)]
