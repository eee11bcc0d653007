"""The cutoff analysis, laid out as the tables of a `Decision`."""

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, Ints, share
from calibrant.monitor.decisions.cost_curve import BinTotals, CostCurve, below, ends, flagged, pick
from calibrant.monitor.decisions.cutoff import MATERIAL, Choice
from calibrant.monitor.decisions.optimum import best_cutoff, corrected_cutoff, saving_error
from calibrant.monitor.stats.intervals import Z

SENSITIVITY = np.array([1 / 2, 2 / 3, 1, 3 / 2, 2])


def cutoffs_table(curve: CostCurve, choice: Choice, observed: Flags) -> pl.DataFrame:
    totals, start, chosen, candidate = curve.whole, choice.start, choice.chosen, choice.candidate
    current, priced = curve.costs.current_cutoff, curve.priced
    saving = _only(totals.saving(start, chosen), priced & (current is not None) & pick(observed, chosen))
    margin = Z * saving_error(totals, start, chosen, curve.overdispersion)
    near_low, near_high = ends(_nearly_as_good(totals, candidate) & choice.allowed)
    return curve.table(
        np.arange(len(start)),
        n=totals.known.sum(axis=1).astype(int),
        events=totals.events.sum(axis=1).astype(int),
        formula=curve.formula or np.nan,
        corrected=corrected_cutoff(curve, choice.best),
        empirical=_only(curve.edges[totals.cost.argmin(axis=1)], priced),
        current=np.nan if current is None else current,
        recommended=_recommended(curve, choice),
        change=(chosen != start) & (current is not None),
        reason=choice.reason,
        binds=choice.binds,
        saving=saving,
        saving_low=saving - margin,
        saving_high=saving + margin,
        saving_per_day=saving / [window.calendar_days for window in curve.windows],
        candidate=_only(curve.edges[candidate], priced),
        candidate_saving=_only(totals.saving(choice.base, candidate), priced),
        later_saving=_only(choice.later_saving, priced & curve.later.known.any(axis=1)),
        near_low=_only(curve.edges[near_low], priced),
        near_high=_only(curve.edges[near_high], priced),
    )


def points_table(curve: CostCurve, choice: Choice, observed: Flags, asked: tuple[float, ...]) -> pl.DataFrame:
    """Counts are of cases with an outcome, and the flag rate of all cases. Only the cost goes by exposure."""
    totals, slices = curve.whole, len(curve.slices)
    (half,) = curve.costs.points.rounded([0.5]) if curve.costs.points else (0.5,)
    fixed = [("current", curve.costs.current_cutoff), ("half", half), *(("at", at) for at in asked)]
    points = [
        (label, np.full(slices, float(at)), curve.position(at)) for label, at in fixed if at is not None
    ]
    if curve.prices or curve.costs.capacity:
        points.insert(-1 - len(asked), ("recommended", _recommended(curve, choice), choice.chosen))
    labels, cutoffs, columns = zip(*points, strict=True)
    row, cutoff = np.tile(np.arange(slices), len(points)), np.concatenate(cutoffs)
    at = row, np.concatenate(columns)
    cases = totals.event_cases, totals.non_event_cases, totals.cases
    caught, alarms, flags = (flagged(x)[at] for x in cases)
    events, non_events, rows = (x.sum(axis=1)[row] for x in cases)
    distinct, place = np.unique(cutoff, return_inverse=True)
    return curve.table(
        row,
        label=pl.Series(labels).gather(np.arange(len(row)) // slices),
        cutoff=cutoff,
        cutoff_used=np.array([curve.nearest_edge(each) for each in distinct])[place],
        true_positives=caught.round().astype(int),
        false_positives=alarms.round().astype(int),
        false_negatives=(events - caught).round().astype(int),
        true_negatives=(non_events - alarms).round().astype(int),
        precision=share(caught, caught + alarms),
        recall=share(caught, events),
        flag_rate=share(flags, rows),
        cost=_only(totals.cost[at], curve.priced[row]),
        observed=observed[at],
    )


def curve_table(curve: CostCurve, observed: Flags) -> pl.DataFrame:
    """Every cutoff at which a slice's flags change, and the one that flags nothing."""
    shown, flags = curve.whole.rows > 0, flagged(curve.whole.cases)
    shown[:, -1] = True
    row, column = shown.nonzero()
    cost, rate = curve.whole.cost[shown], share(flags[shown], flags[row, 0])
    return curve.table(row, cutoff=curve.edges[column], cost=cost, flag_rate=rate, observed=observed[shown])


def sensitivity_table(curve: CostCurve, choice: Choice) -> pl.DataFrame:
    """The best allowed cutoff for all rows, were a miss to cost less or more."""
    best = best_cutoff(curve.whole.all_rows(SENSITIVITY))
    allowed, formula = best.clip(*ends(choice.allowed[:1])), curve.formula or np.nan
    figures = {
        "factor": SENSITIVITY,
        "formula": formula / (formula + SENSITIVITY * (1 - formula)),
        "cutoff": curve.edges[allowed],
        "limited": allowed != best,
    }
    return pl.DataFrame(figures, nan_to_null=True)


def _only(values: Floats, defined: Flags | bool) -> Floats:
    return np.where(defined, values, np.nan)


def _recommended(curve: CostCurve, choice: Choice) -> Floats:
    """A cutoff that is kept is given as it was set, not as the next score that occurs."""
    cutoffs = curve.edges[choice.chosen]
    if choice.default is not None:
        cutoffs[choice.chosen == choice.start] = choice.default
    return _only(cutoffs, bool(curve.prices or curve.costs.capacity))


def _nearly_as_good(totals: BinTotals, best: Ints) -> Flags:
    """Dearer than the best by less than is material, or by less than one standard error."""
    lowest, squares = pick(totals.cost, best)[:, None], below(totals.miss_sq + totals.alarm_sq)
    error = np.sqrt(np.abs(squares - pick(squares, best)[:, None]))
    return np.asarray(totals.cost - lowest <= np.maximum(MATERIAL * lowest, error))
