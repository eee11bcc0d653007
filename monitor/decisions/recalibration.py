"""Fit corrections on a window's earlier days, and see whether any of them wins on its later ones."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.decisions.correction import Correction, log_odds
from calibrant.monitor.decisions.tally import Prices, prices_of
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.metrics import MetricSettings, metrics
from calibrant.monitor.metrics.fits import fit_isotonic, fit_logistic
from calibrant.monitor.summary import ALL_ROWS, SLICE, Summary
from calibrant.monitor.text import number

NAMES = {"none": "No correction", "platt": "Platt scaling", "isotonic": "Isotonic regression"}

# To win, a correction must lower the Brier score by this many standard errors, and by this share of it.
WINNING_Z = 2.33
WINNING_SHARE = 0.001


@dataclass(frozen=True)
class Recalibration:
    """`checks` has a row for each `method`, "none" first: `n`, `brier`, `ece`, `cost` and `wins`.

    They are figures of the later days. It is None when nothing could be fitted and checked.
    """

    advice: str
    checks: pl.DataFrame | None = None
    corrections: tuple[Correction, ...] = ()
    recommended: Correction | None = None


def recalibrate(summary: Summary, model: Model, window: Window) -> Recalibration:
    if window.checked_from is None:
        return Recalibration("With one day of outcomes, no correction could be checked on later days.")
    cells = summary.with_outcomes().bins.filter(ALL_ROWS, pl.col("weight") > 0).collect()
    cells = cells.with_columns(score=(pl.col("weighted_p") / pl.col("weight")).clip(0, 1))
    earlier, later = cells.filter(~window.is_later), cells.filter(window.is_later)
    if earlier["outcome"].n_unique() < 2 or later.is_empty():
        return Recalibration(
            "A correction needs events and non-events on earlier days, and later days to check on."
        )
    corrections = (*_platt(earlier), _isotonic(earlier))
    later = later.with_columns(none="score", **{fit.method: fit.apply(later["score"]) for fit in corrections})
    winners = [fit for fit in corrections if _beats(later, fit.method, "none")]
    checks = _checks(later, [fit.method for fit in corrections], model).with_columns(
        wins=pl.col("method").is_in([fit.method for fit in winners])
    )
    # Platt's two numbers keep the order of the scores and are easy to review, so it wins a draw.
    if len(winners) == 2 and _beats(later, "isotonic", "platt"):
        winners.reverse()
    recommended = winners[0] if winners else None
    return Recalibration(_advice(checks, recommended, window), checks, corrections, recommended)


def _pooled(cells: pl.DataFrame, *keys: str) -> pl.DataFrame:
    events = (pl.col("weight") * pl.col("outcome")).sum()
    sums = cells.group_by(keys).agg(pl.sum("n", "weight", "weighted_p"), events=events).sort(keys)
    return sums.with_columns(score=pl.col("weighted_p") / pl.col("weight"))


def _platt(cells: pl.DataFrame) -> list[Correction]:
    """Nothing when there is no fit, or when it would turn the order of the scores round."""
    score, outcome, weight = _pooled(cells, "bin", "outcome")["score", "outcome", "weight"].to_numpy().T
    fit = fit_logistic(log_odds(score), outcome, weight)
    return [Correction("platt", float(fit.intercept[0]), float(fit.slope[0]))] if fit.slope[0] > 0 else []


def _isotonic(cells: pl.DataFrame) -> Correction:
    """Each level stands at the mean score of its rows, so that the lines between them keep the order."""
    score, events, weight, rows = _pooled(cells, "bin")["score", "events", "weight", "n"].to_numpy().T.copy()
    # Half an event at the bottom and half a non-event at the top: no case is priced as certain.
    half = weight.sum() / rows.sum() / 2
    events[0] += half
    np.add.at(weight, [0, -1], half)
    levels, level = np.unique(fit_isotonic(events / weight, weight), return_inverse=True)
    centres = np.bincount(level, score * weight) / np.bincount(level, weight)
    # Beyond the scores that were seen it heads for 0 and 1. Level, it would make every declined case safe.
    knots = [*centres, score[0], score[-1], 0, 1], np.array([*levels, levels[0], levels[-1], 0, 1])
    scores, first = np.unique(np.round(knots[0], 12), return_index=True)
    return Correction(
        "isotonic", scores=tuple(scores.tolist()), probabilities=tuple(knots[1][first].tolist())
    )


def _beats(later: pl.DataFrame, method: str, rival: str) -> bool:
    """The noise is that between rows or that between days, whichever is greater."""
    weight, outcome = pl.col("weight"), pl.col("outcome")
    rival_loss = (pl.col(rival) - outcome) ** 2
    gain = rival_loss - (pl.col(method) - outcome) ** 2
    daily = later.group_by("day").agg(
        weight.sum(),
        loss=(weight * rival_loss).sum(),
        gain=(weight * gain).sum(),
        row_noise=(pl.col("weight_sq") * gain**2).sum(),
    )
    total = pl.sum("gain")
    day_noise = (pl.col("gain") - weight * total / weight.sum()).var() * pl.len()
    error = pl.max_horizontal(pl.sum("row_noise"), day_noise).sqrt()
    return bool(daily.select((total > WINNING_Z * error) & (total > WINNING_SHARE * pl.sum("loss"))).item())


def _checks(later: pl.DataFrame, methods: list[str], model: Model) -> pl.DataFrame:
    weight = pl.col("weight")
    corrected = (
        later.with_columns(
            method=pl.lit(method),
            bin=pl.col(method),
            weighted_p=weight * pl.col(method),
            weighted_p2=weight * pl.col(method) ** 2,
        )
        for method in methods
    )
    cells = pl.concat([later.with_columns(method=pl.lit("none")), *corrected])
    figures = metrics(
        Summary("probability", cells.lazy(), pl.LazyFrame()),
        only=["brier", "ece"],
        intervals=False,
        settings=MetricSettings.of(model),
        keys=("method", *SLICE),
    )
    cost = _cost(prices_of(model.costs), model.costs.current_cutoff)
    costs = cells.group_by("method", maintain_order=True).agg(cost=cost)
    return costs.join(figures, on="method", maintain_order="left").select(
        "method", "n", "brier", "ece", "cost"
    )


def _cost(prices: Prices | None, current: float | None) -> pl.Expr:
    """At the formula's cutoff, which true probabilities call for. With per-row costs, at the current one."""
    cutoff = current if prices is None or prices.per_row else prices.formula
    if prices is None or cutoff is None:
        return pl.lit(None, pl.Float64)
    is_flagged, outcome = pl.col("bin") >= cutoff, pl.col("outcome")
    price = pl.when(is_flagged).then((1 - outcome) * prices.alarm).otherwise(outcome * prices.miss)
    return (price * pl.col(prices.columns[0])).sum()


def _advice(checks: pl.DataFrame, recommended: Correction | None, window: Window) -> str:
    where = f"the days from {window.checked_from}, which it was not fitted on"
    if recommended is None:
        return f"Keep the scores as they are: no correction clearly lowers the Brier score on {where}."
    before, after = checks.filter(pl.col("method").is_in(["none", recommended.method])).to_dicts()
    return (
        f"{NAMES[recommended.method]} is worth applying. On {where}, it takes the Brier score from "
        f"{number(before['brier'], 4)} to {number(after['brier'], 4)}, "
        f"and ECE from {number(before['ece'], 2)} to {number(after['ece'], 2)}."
    )
