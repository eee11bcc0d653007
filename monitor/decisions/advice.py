"""The analysis in plain sentences, which the console, the report and notifications share."""

from typing import Any

import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions.cutoff import Reason
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.incident import slice_name
from calibrant.monitor.text import number

Row = dict[str, Any]

NAMED_SLICES = 3
HELD = "Chosen on earlier days alone, the move paid on later ones too."


def cutoff_text(cutoff: float | None) -> str:
    """Short, yet with the digits that tell an edge such as 0.9985 from its neighbours."""
    if cutoff is None:
        return "–"
    if cutoff > 1:
        return "over 1 (no flags)"
    return f"{cutoff:.3g}" if cutoff < 0.9 else f"{round(cutoff, 11):.11g}"


def money(amount: float | None, costs: Costs) -> str:
    """A symbol goes before the figure, and a code or a word after it."""
    if amount is None:
        return "–"
    size, sign = abs(amount), "−" * (amount < 0)
    text = f"{size:.2f}".removesuffix(".00") if 0.1 <= size < 100 else number(size)
    if costs.currency[-1:].isalpha():
        return f"{sign}{text} {costs.currency}"
    return f"{sign}{costs.currency}{text}"


def _about(amount: float, costs: Costs) -> str:
    """An estimate deserves three figures at most."""
    return money(float(f"{amount:.3g}"), costs)


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.3g}%"


def cutoff_advice(cutoffs: pl.DataFrame, costs: Costs, window: Window) -> str:
    overall = cutoffs.row(0, named=True)
    is_priced = overall["candidate"] is not None
    sentences = [slice_advice(overall, costs, window)]
    if overall["binds"] == "capacity" and overall["reason"] != Reason.OVER_CAPACITY and is_priced:
        sentences.append("The review capacity sets this limit: on costs alone the cutoff would be lower.")
    if overall["binds"] == "costs" and costs.capacity:
        is_over = overall["reason"] == Reason.OVER_CAPACITY
        further = "The costs call for a higher cutoff than the capacity alone does."
        sentences.append(further if is_over else "The costs decide this, not the review capacity.")
    if overall["binds"] == "coverage":
        sentences.append("A better cutoff may lie among the scores that have no outcomes.")
    if window.checked_from is None and overall["reason"] != Reason.UNCHECKED and is_priced:
        sentences.append("With one day of outcomes, nothing could be checked on later days.")
    return " ".join([*sentences, *_own_cutoffs(cutoffs[1:], overall)])


def _own_cutoffs(slices: pl.DataFrame, overall: Row) -> list[str]:
    moved = (
        row for row in slices.filter(slices["change"]).to_dicts() if row["reason"] != Reason.OVER_CAPACITY
    )
    own = [row for row in moved if row["recommended"] != overall["recommended"]]
    named = [
        f"{cutoff_text(row['recommended'])} for {slice_name(row['segment'], row['value'])}"
        for row in sorted(own, key=lambda row: -(row["saving"] or 0))[:NAMED_SLICES]
    ]
    more = f", and {len(own) - len(named)} more" if len(own) > len(named) else ""
    return [f"Some slices would do better with their own cutoff: {', '.join(named)}{more}."] if named else []


def slice_advice(row: Row, costs: Costs, window: Window) -> str:
    current, best, candidate = (cutoff_text(row[key]) for key in ("current", "recommended", "candidate"))
    where = f" for {slice_name(row['segment'], row['value'])}" if row["segment"] else ""
    if row["recommended"] is None:
        return "For cutoff advice, set `false_positive` and `false_negative`, or `capacity`, under `costs`."
    if row["current"] is None:
        return f"Use a cutoff of {best}. Set `costs.current_cutoff` to see what a change would save."
    if row["reason"] == Reason.OVER_CAPACITY:
        return (
            f"Raise the cutoff from {current} to {best}: it now flags more than the "
            f"{costs.capacity:,} cases a day that can be reviewed."
        )
    if row["change"]:
        proof = f" {HELD}" if row["reason"] == Reason.HOLDS else ""
        doubt = " The amount is uncertain, but the direction is clear." if row["saving_low"] <= 0 else ""
        verb = "Raise" if row["recommended"] > row["current"] else "Lower"
        price = cost_of_keeping(row, costs, window)
        return f"{verb} the cutoff{where} from {current} to {best}. {price}{proof}{doubt}"
    if row["reason"] == Reason.NO_COSTS:
        return f"Keep the cutoff at {current}: it is not clearly over capacity."
    if row["reason"] == Reason.IMMATERIAL:
        return f"Keep the cutoff at {current}: moving it shows no material saving over {window}."
    return (
        f"Keep the cutoff at {current} for now. A cutoff of {candidate} would have saved "
        f"{_about(row['candidate_saving'], costs)} over {window}, but {row['reason']}."
    )


def cost_of_keeping(row: Row, costs: Costs, window: Window) -> str | None:
    """None unless a move is advised for what it saves."""
    if not row["change"] or row["reason"] == Reason.OVER_CAPACITY:
        return None
    daily, total, low, high = (
        _about(row[f"saving{part}"], costs) for part in ("_per_day", "", "_low", "_high")
    )
    return (
        f"Keeping the cutoff at {cutoff_text(row['current'])} costs about {daily} a day: "
        f"{total} over {window} (95% interval {low} to {high})."
    )


def range_advice(cutoffs: pl.DataFrame, sensitivity: pl.DataFrame) -> str:
    formula, low, high = cutoffs["formula", "near_low", "near_high"].row(0)
    halved, doubled = (
        cutoff_text(cutoff) + " (it can go no further)" * limited
        for cutoff, limited in sensitivity[[0, -1]]["cutoff", "limited"].iter_rows()
    )
    given = f"The formula gives {cutoff_text(formula)}. " if formula else ""
    near = f"Cutoffs from {cutoff_text(low)} to {cutoff_text(high)} are nearly as good as the best. "
    return (
        f"{given}{near * (low < high)}"
        f"Were a miss to cost half as much, the best would be {halved}; twice as much, {doubled}."
    )


def points_advice(points: pl.DataFrame) -> str:
    """What a reader must know before comparing the priced cutoffs of one slice."""
    moved = points.filter(pl.col("cutoff") != pl.col("cutoff_used")).select("cutoff", "cutoff_used").rows()
    sentences = [f"{asked} is priced at {used}, the nearest stored edge." for asked, used in moved]
    if unseen := points.filter(~pl.col("observed"))["cutoff_used"].unique().sort().to_list():
        sentences.append(
            f"The true figures at {', '.join(map(cutoff_text, unseen))} are unknown: "
            "cases with no outcome would change sides, and are not counted."
        )
    return " ".join(sentences)


def coverage_advice(coverage: pl.DataFrame) -> str | None:
    gaps = coverage.with_columns(run=pl.col("observed").rle_id()).filter(~pl.col("observed"))
    if gaps.is_empty():
        return None
    spans = gaps.group_by("run", maintain_order=True).agg(pl.min("low"), pl.max("high")).iter_rows()
    ranges = " and ".join(f"from {cutoff_text(low)} to {cutoff_text(high)}" for _, low, high in spans)
    known, rows = gaps["with_outcome"].sum(), gaps["rows"].sum()
    return (
        f"Scores {ranges} have few outcomes or none ({known:,} of {rows:,} rows). "
        "No saving is claimed from those scores. Costs, precision and recall leave out rows with no outcome."
    )


def capacity_advice(bands: pl.DataFrame, costs: Costs) -> str:
    first, *further = bands.to_dicts()
    text = (
        f"A cutoff of {cutoff_text(first['cutoff'])} fills {_reviews(first)} of "
        f"{costs.capacity:,} reviews a day"
    )
    if first["precision"] is not None:
        text += f", with precision {percent(first['precision'])} and recall {percent(first['recall'])}"
    if not further or further[0]["precision"] is None:
        return f"{text}."
    band = further[0]
    text += f". The next {_reviews(band)} would have precision {percent(band['precision'])}"
    if band["return_per_review"] is not None:
        text += f" and return {_about(band['return_per_review'], costs)} each"
    if band["worthwhile"] is not None:
        verdict = "worth doing" if band["worthwhile"] else "not worth doing"
        text += f": {verdict}, as reviews break even at {percent(band['break_even'])}"
    return f"{text}."


def _reviews(band: Row) -> str:
    reviews = band["reviews_per_day"]
    return f"{reviews:,.0f}" if reviews >= 1 else number(reviews, 1)


def service_advice(service: pl.DataFrame, costs: Costs, window: Window) -> str:
    row = service.row(0, named=True)
    text = (
        f"The forecast covered the actual in {percent(row['service_level'])} of cases over {window}, "
        f"against a target of {percent(row['critical_ratio'])}."
    )
    size = number(abs(row["adjustment"]))
    action = f"Adding {size} to it" if row["adjustment"] >= 0 else f"Taking {size} off it"
    saved = "" if row["saving"] is None else f" and save {_about(row['saving_per_day'], costs)} a day"
    if row["change"]:
        return f"{text} {action} would reach the target{saved}. {HELD}"
    if window.checked_from is None:
        return f"{text} {action} would reach the target{saved}, but {Reason.UNCHECKED}."
    return f"{text} Keep it as it is: no adjustment clearly does better on later days."
