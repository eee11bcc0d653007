"""A decision in sentences, which the terminal, the report and JSON share."""

from dataclasses import replace
from typing import Any

import polars as pl

from calibrant.monitor.config import Costs, Model
from calibrant.monitor.decisions import Decision, Obstacle, Window
from calibrant.monitor.decisions.cost_curve import prices_of
from calibrant.monitor.decisions.cutoff import CutoffReason
from calibrant.monitor.decisions.decision import (
    Blocked,
    CutoffAdvice,
    NoOutcomes,
    NoServiceLevel,
    RankingLost,
)
from calibrant.monitor.decisions.recalibration import NoCorrection
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import Slice
from calibrant.monitor.text import number
from calibrant.reports.formats import for_slice
from calibrant.reports.wording import describe
from calibrant.reports.wording.amounts import cutoff_text, percent, reviews, rough_cutoff, rough_money
from calibrant.reports.wording.cutoff import REASONS, Advice, cutoff_advice, days
from calibrant.reports.wording.outputs import of_output
from calibrant.reports.wording.service import service_advice

METHODS = {"none": "No correction", "platt": "Platt scaling", "isotonic": "Isotonic regression"}

_NO_CORRECTION = {
    NoCorrection.ONE_DAY: "With one day of outcomes, no correction could be checked on later days.",
    NoCorrection.TOO_LITTLE: (
        "A correction needs events and non-events on earlier days, and later days to check on."
    ),
}


def advice(decision: Decision, model: Model) -> Advice:
    """What to do, or why that cannot be said."""
    match decision:
        case Decision(output=str(name), no_advice=None):
            return of_output(advice(replace(decision, output=None), model), name, decision, model)
        case Decision(no_advice=NoOutcomes(is_asked=True)):
            return Advice("No mature day among the dates asked for has outcomes.")
        case Decision(no_advice=NoOutcomes(since=since)):
            return Advice(f"No mature day {f'since {since} ' if since else ''}has outcomes yet.")
        case Decision(no_advice=Blocked(fault=fault)):
            return Advice("No advice can be given.", detail=describe(fault, model))
        case Decision(no_advice=RankingLost(slice=part)):
            return Advice("Have the model mended or replaced.", detail=_ranking_lost(part, model))
        case Decision(no_advice=NoServiceLevel.NO_TARGET):
            return Advice(setup="For advice, set `costs.short` and `costs.long`.")
        case Decision(no_advice=NoServiceLevel.NOTHING_AT_STAKE, window=Window() as window):
            return Advice(f"The weights or the costs add up to 0 over {days(window)}.")
        case Decision(service=pl.DataFrame() as service, window=Window() as window):
            return service_advice(service, model.costs, window)
        case Decision(overall=CutoffAdvice(change=False), own_cutoffs=(foremost, *others)):
            return cutoff_advice(foremost, others, model.costs)
        case Decision(overall=CutoffAdvice() as overall):
            return cutoff_advice(overall, decision.own_cutoffs, model.costs)
    raise AssertionError("A decision has advice, or a reason for none.")


def describe_obstacle(decision: Decision, model: Model) -> str:
    """Why `decision.extent` is not judged, without the date on which it will be. Empty if it is judged."""
    match decision.extent.obstacle:
        case None:
            return ""
        case Obstacle.NOT_SET_UP if prices_of(model.costs) or model.costs.capacity:
            return "No current cutoff is set."
        case Obstacle.NOT_SET_UP:
            return "No costs are set."
        case Obstacle.ONE_DAY:
            return "Only one day has outcomes, and a change must be checked on a later one."
        case Obstacle.BLOCKED:
            return "No advice is given until the data is mended."
    advised = advice(decision, model)
    return advised.detail or advised.action


def _ranking_lost(part: Slice, model: Model) -> str:
    where = for_slice(part)
    remedy = "Moving the cutoff" if kind_of(model).has_cutoff else "Adjusting the forecast"
    return (
        f"{remedy} would not mend predictions that fail to tell cases apart{where}, so no change is advised."
    )


def with_reasons(slices: pl.DataFrame, decision: Decision, model: Model) -> pl.DataFrame:
    """Rows of `cutoffs` or `service`, with any `reason` in words."""
    words = dict(REASONS)
    if isinstance(decision.no_advice, Blocked):
        words[CutoffReason.BLOCKED] = describe(decision.no_advice.fault, model)
    if isinstance(decision.no_advice, RankingLost):
        words[CutoffReason.BLOCKED] = _ranking_lost(decision.no_advice.slice, model)
    reason = pl.col("^reason$").replace_strict({key.value: text for key, text in words.items()})
    return slices.with_columns(reason)


def why_no_cutoff(name: str, row: dict[str, Any], costs: Costs) -> str:
    """Why one of the cutoffs is null, in a row that `with_reasons` gave."""
    if name not in row:
        return "a numeric model has no cutoff"
    if name == "current":
        return REASONS[CutoffReason.NO_CURRENT]
    if prices_of(costs) is None:
        return REASONS[CutoffReason.NO_COSTS]
    if name == "formula":
        return "the costs differ by row"
    if row["recommended"] is None:
        return str(row["reason"])
    return "no logistic fit breaks even near the best cutoff" if row["n"] else "no row has an outcome"


def range_advice(cutoffs: pl.DataFrame, sensitivity: pl.DataFrame) -> str:
    formula, low, high = cutoffs["formula", "near_low", "near_high"].row(0)
    halved, doubled = (
        cutoff_text(cutoff) + " (it can go no further)" * limited
        for cutoff, limited in sensitivity[[0, -1]]["cutoff", "limited"].iter_rows()
    )
    given = f"The formula gives {rough_cutoff(formula)}. " if formula else ""
    near = f"Cutoffs from {cutoff_text(low)} to {cutoff_text(high)} are nearly as good as the best. "
    return (
        f"{given}{near * (low < high)}"
        f"Were a miss to cost half as much, the best would be {halved}; twice as much, {doubled}."
    )


def points_advice(points: pl.DataFrame) -> str:
    """What a reader must know before comparing the priced cutoffs of one slice."""
    moved = points.filter(pl.col("cutoff") != pl.col("cutoff_used")).select("cutoff", "cutoff_used").rows()
    sentences = [
        f"{asked} is priced at {used}, the stored edge that flags most nearly the same rows."
        for asked, used in moved
    ]
    if unseen := points.filter(~pl.col("observed"))["cutoff_used"].unique().sort().to_list():
        sentences.append(
            f"The true figures at {', '.join(map(cutoff_text, unseen))} are unknown: "
            "cases with no outcome would change sides, and are not counted."
        )
    return " ".join(sentences)


def coverage_advice(decision: Decision) -> str | None:
    if decision.coverage is None or decision.coverage["observed"].all():
        return None
    unseen = decision.coverage.with_columns(run=pl.col("observed").rle_id()).filter(~pl.col("observed"))
    spans = unseen.group_by("run", maintain_order=True).agg(pl.min("low"), pl.max("high")).iter_rows()
    ranges = " and ".join(f"from {cutoff_text(low)} to {cutoff_text(high)}" for _, low, high in spans)
    known, rows = unseen["with_outcome"].sum(), unseen["rows"].sum()
    return (
        f"Scores {ranges} have few outcomes or none ({known:,} of {rows:,} rows). "
        "No saving is claimed from those scores. Costs, precision and recall leave out rows with no outcome."
    )


def capacity_advice(decision: Decision, costs: Costs) -> str | None:
    if decision.capacity is None:
        return None
    first, *further = decision.capacity.to_dicts()
    text = (
        f"A cutoff of {cutoff_text(first['cutoff'])} fills {reviews(first['reviews_per_day'])} of "
        f"{costs.capacity:,} reviews a day"
    )
    if first["precision"] is not None:
        text += f", with precision {percent(first['precision'])} and recall {percent(first['recall'])}"
    if not further or further[0]["precision"] is None:
        return f"{text}."
    band = further[0]
    text += f". The next {reviews(band['reviews_per_day'])} would have precision {percent(band['precision'])}"
    if band["return_per_review"] is not None:
        text += f" and return {rough_money(band['return_per_review'], costs)} each"
    if band["worthwhile"] is not None:
        verdict = "worth doing" if band["worthwhile"] else "not worth doing"
        text += f": {verdict}, as reviews break even at {percent(band['break_even'])}"
    return f"{text}."


def recalibration_advice(decision: Decision, model: Model) -> str:
    found, window = decision.recalibration, decision.window
    if found and found.no_correction:
        return _NO_CORRECTION[found.no_correction]
    if found is None or found.checks is None or window is None:
        return str(advice(decision, model))
    where = f"the days from {window.checked_from}, which it was not fitted on"
    if found.recommended is None:
        return f"Keep the scores as they are: no correction clearly lowers the Brier score on {where}."
    before, after = found.checks.filter(pl.col("method").is_in(["none", found.recommended.method])).to_dicts()
    return (
        f"{METHODS[found.recommended.method]} is worth applying. On {where}, it takes the Brier score from "
        f"{number(before['brier'], 4)} to {number(after['brier'], 4)}, "
        f"and ECE from {number(before['ece'], 2)} to {number(after['ece'], 2)}."
    )
