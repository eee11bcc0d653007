"""The cutoff, capacity, service level and recalibration."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from markupsafe import Markup

from calibrant.monitor.config import Costs, Model, Points
from calibrant.monitor.decisions import Decision, Window
from calibrant.monitor.decisions.cutoff import CutoffReason
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.text import counted, number
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, Region, chart, extent
from calibrant.reports.formats import Cell, Format, Record, percent, prose, whole
from calibrant.reports.page import ROWS, SLICE_NAME, Section, TableColumn, block, figure, pair, table
from calibrant.reports.wording import decision as words
from calibrant.reports.wording.amounts import cutoff_text, money, period, reviews, rough_cutoff
from calibrant.reports.wording.cutoff import REASONS

MOST_SLICES = 15
MOST_TIPS = 60
DEAREST = 2  # the curve is drawn as far as this many times the cost at the marked cutoffs

_POINTS = {"current": "Current", "recommended": "Recommended", "half": "One half"}
_ANSWERS = {True: "Yes", False: "No", None: "–"}
_HIT_RATES = figure("Precision", "precision", percent), figure("Recall", "recall", percent)


def section(decision: Decision, model: Model) -> Section:
    advice = prose(str(words.advice(decision, model)))
    blocks = [advice, words.coverage_advice(decision), *_blocks(decision, model)]
    has_cutoff = kind_of(model).has_cutoff
    title = "Is the cutoff still right?" if has_cutoff else "Is the forecast set at the right level?"
    return Section("Decision", title, blocks)


def _blocks(decision: Decision, model: Model) -> Iterator[str]:
    costs, window, cutoffs = model.costs, decision.window, decision.cutoffs
    cash = partial(money, costs=costs)
    if window is None:
        return
    made = counted(window.days, "date" if window.is_batched else "day")
    days = f"On the predictions of {made}, {formats.span(window.first, window.last)}."
    fewer = " A slice that has had an incident is judged on fewer." if window.narrowed else ""
    if decision.service is not None:
        yield _service(words.with_reasons(decision.service, decision, model), cash, window, days + fewer)
    if cutoffs is None:
        return
    overall, capacity = cutoffs.row(0, named=True), decision.capacity
    if decision.curve is not None and decision.sensitivity is not None:
        full = None if capacity is None else capacity["cutoff"][0]
        yield pair(_curve(decision.curve, overall, full, costs, days), _sensitivity(decision.sensitivity))
    if decision.points is not None and len(points := decision.points.filter(ALL_ROWS)) > 1:  # not ½ alone
        yield _points(points, cash, days)
    if len(own := cutoffs.filter(~ALL_ROWS, "change", pl.col("saving") > 0)):
        own = words.with_reasons(own, decision, model)
        yield block("fold", "Slices that gain most from a change", _own_cutoffs(own, cash, days + fewer))
    if capacity is not None:
        yield block("answer", "Review capacity", words.capacity_advice(decision, costs))
        yield _capacity(capacity, cash)
    if correction := decision.recalibration:
        answer = prose(words.recalibration_advice(decision, model))
        yield block("answer", "Would correcting the scores help?", answer)
        if correction.checks is not None:
            at = rough_cutoff(overall["formula"]) if overall["formula"] else cutoff_text(overall["current"])
            yield _corrections(correction.checks, cash, at)


def _curve(curve: pl.DataFrame, overall: Record, full: float | None, costs: Costs, days: str) -> Markup:
    """`full` is the cutoff that fills the review capacity."""
    marked = {"Current": overall["current"], "Recommended": overall["recommended"]}
    if marked["Current"] == marked["Recommended"]:
        marked = {"Current and recommended": overall["current"]}
    marked = {name: at for name, at in marked.items() if at is not None}
    rows = _steps(curve.filter(ALL_ROWS), list(marked.values()), costs.points)
    # A cost holds from the cutoff before it up to its own, and then steps.
    x, marks, tips = [at for row in rows for at in sorted((row["start"], row["cutoff"]))], [], []
    for is_seen, style, label in (True, "observed", ""), (False, "guide", "Too few outcomes to tell"):
        y = [row["cost"] if row["observed"] == is_seen else None for row in rows for _ in range(2)]
        marks.append(Mark("line", style, x, y, label=label))
    for row in rows[:: len(rows) // MOST_TIPS + 1]:
        effect = f"Costs {money(row['cost'], costs)}, flags {percent(row['flag_rate'])}"
        tips.append((row["cutoff"], f"Cutoff {cutoff_text(row['cutoff'])}\n{effect}"))
    regions = [
        Region("reference", "Nearly as good", overall["near_low"] or 0, overall["near_high"] or 0),
        Region("incident", "Over capacity", *((full, max(x)) if full and costs.points else (0, full or 0))),
    ]
    rules = [
        Region("expected" if name == "Current" else "observed", f"{name}: {cutoff_text(at)}", at)
        for name, at in marked.items()
    ]
    if overall["reason"] == CutoffReason.CONFINED:
        days += f" The cutoff of all rows stays, since {REASONS[CutoffReason.CONFINED]}."
    title = f"Cost of mistakes at each cutoff{f', in {costs.currency}' if costs.currency else ''}"
    axes = scales.linear([*x, *marked.values()]), scales.linear(extent(marks))
    return chart(title, marks, *axes, note=days, x_title="Cutoff", regions=regions, rules=rules, tips=tips)


def _steps(curve: pl.DataFrame, marked: list[float], points: Points | None) -> list[Record]:
    """A scorecard's are chosen among probabilities, like any other's."""
    if points:
        curve = curve.with_columns(cutoff=pl.Series(map(points.edge, curve["cutoff"])))
        marked = list(map(points.edge, marked))
    rows = _near(curve, min(marked, default=0), max(marked, default=1))
    if points is None:
        return rows
    return [
        row | {end: points.of(row[end]) or points.of(row["cutoff"]) for end in ("start", "cutoff")}
        for row in reversed(rows)
    ]


def _near(curve: pl.DataFrame, low: float, high: float) -> list[Record]:
    """Flagging everything can cost a hundred times the best, which would flatten the part that matters."""
    cutoff, cost = pl.col("cutoff"), pl.col("cost")
    steps = curve.sort("cutoff").with_columns(start=cutoff.shift().fill_null(cutoff.clip(upper_bound=low)))
    steps = steps.with_columns(pl.when(cutoff == cutoff.max()).then(cutoff.clip(high)).otherwise(cutoff))
    is_marked = (cutoff >= low) & (pl.col("start") < high) | (cutoff == low)
    is_near = cutoff.is_between(low / 5, min(high * 3, 1)) & (cost <= DEAREST * cost.filter(is_marked).max())
    return steps.filter(is_marked | is_near).to_dicts()


def _sensitivity(rows: pl.DataFrame) -> Markup:
    def miss(row: Record) -> str:
        return "As much as you set" if row["factor"] == 1 else f"{row['factor']:.2g} times as much"

    columns = [
        TableColumn("If a miss costs", miss, "text"),
        TableColumn(
            "Best cutoff", lambda row: Cell(cutoff_text(row["cutoff"]), "at its limit" * row["limited"])
        ),
        figure("If scores were exactly right", "formula", rough_cutoff),
    ]
    return table("If the costs were different", rows, columns)


def _points(points: pl.DataFrame, cash: Format, days: str) -> Markup:
    columns = [
        TableColumn(
            "Cutoff", lambda row: f"{_POINTS[row['label']]}: {cutoff_text(row['cutoff_used'])}", "text"
        ),
        figure("Cost", "cost", cash),
        figure("Flagged", "flag_rate", percent),
        figure("Caught", "true_positives", whole),
        figure("Missed", "false_negatives", whole),
        figure("False alarms", "false_positives", whole),
        *_HIT_RATES,
    ]
    note = f"{days} “Flagged” counts every row, and the rest only rows with an outcome."
    return table("What each cutoff would have done", points, columns, f"{note} {words.points_advice(points)}")


def _own_cutoffs(own: pl.DataFrame, cash: Format, days: str) -> Markup:
    columns = [SLICE_NAME, ROWS, figure("Recommended cutoff", "recommended", cutoff_text)]
    own = own.sort("saving", descending=True, nulls_last=True, maintain_order=True)
    note = f"{days} Savings are against the current cutoff. Slices overlap, so they do not add up."
    return table("Cutoffs by slice", own, [*columns, figure("Saving", "saving", cash)], note, MOST_SLICES)


def _capacity(bands: pl.DataFrame, cash: Format) -> Markup:
    def band(row: Record) -> str:
        return f"{'Next' if row['position'] else 'First'} {reviews(row['reviews_per_day'])}"

    columns = [
        TableColumn("Reviews a day", band, "text"),
        figure("As far as a score of", "cutoff", cutoff_text),
        *_HIT_RATES,
        figure("Return on each", "return_per_review", cash),
        TableColumn("Worth doing", lambda row: _ANSWERS[row["worthwhile"]]),
    ]
    return table("What more reviews would bring", bands.with_row_index("position"), columns)


def _service(service: pl.DataFrame, cash: Format, window: Window, days: str) -> Markup:
    def adjustment(row: Record) -> Cell:
        return Cell(formats.signed(row["adjustment"]), "stopping at 0" * (row["floor"] is not None))

    name, length = period(window)
    columns = [
        SLICE_NAME,
        ROWS,
        figure("Target", "critical_ratio", percent),
        figure("Reached", "service_level", percent),
        TableColumn("Adjustment", adjustment),
        figure(f"Saving a {name}", "saving_per_day", lambda saving: cash(saving and saving * length)),
        TableColumn("Adjust it", lambda row: "–" if row["adjustment"] is None else _ANSWERS[row["change"]]),
    ]
    rows = service.sort(ALL_ROWS, "change", "saving", descending=True, nulls_last=True, maintain_order=True)
    note = f"The share of actuals at or under the forecast. {days} Largest savings first."
    return table("Service level", rows, columns, note, MOST_SLICES)


def _corrections(checks: pl.DataFrame, cash: Format, cutoff: str) -> Markup:
    columns = [
        TableColumn("Correction", lambda row: words.METHODS[row["method"]], "text"),
        figure("Brier score", "brier", partial(number, digits=4)),
        figure("ECE", "ece", partial(number, digits=2)),
        figure(f"Cost at a cutoff of {cutoff}", "cost", cash),
        TableColumn("Clearly better", lambda row: "–" if row["method"] == "none" else _ANSWERS[row["wins"]]),
    ]
    return table("Before and after, on days not used for fitting", checks, columns)
