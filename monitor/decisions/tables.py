"""The cutoff analysis, laid out as the tables of a `Decision`."""

import numpy as np
import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions.cutoff import MATERIAL, Choice, Options, first_true
from calibrant.monitor.decisions.optimum import best_cutoff, corrected_cutoff, saving_error
from calibrant.monitor.decisions.tally import Book, Flags, Floats, Indices, below, ends, flagged, pick, share
from calibrant.monitor.metrics.metric import Z

SENSITIVITY = np.array([1 / 2, 2 / 3, 1, 3 / 2, 2])


def cutoffs_table(
    book: Book, costs: Costs, options: Options, choice: Choice, observed: Flags, shock: Floats
) -> pl.DataFrame:
    tally, start, chosen, candidate = book.whole, options.start, choice.chosen, options.candidate
    has_current, priced = costs.current_cutoff is not None, book.priced
    saving = _only(tally.saving(start, chosen), priced & has_current & pick(observed, chosen))
    margin = Z * saving_error(tally, start, chosen, shock)
    recommended = book.edges[chosen]
    if options.default is not None:
        recommended = np.where(chosen == start, options.default, recommended)
    near_low, near_high = ends(_nearly_as_good(book, candidate) & options.allowed)
    return book.table(
        n=tally.known.sum(axis=1).astype(int),
        events=tally.events.sum(axis=1).astype(int),
        formula=pl.lit(book.formula, pl.Float64),
        corrected=corrected_cutoff(book, options.best),
        empirical=_only(book.edges[tally.cost.argmin(axis=1)], priced),
        current=pl.lit(costs.current_cutoff, pl.Float64),
        recommended=_only(recommended, bool(book.prices or costs.capacity)),
        change=(chosen != start) & has_current,
        reason=choice.reason,
        binds=_binding(book, costs, options, choice),
        saving=saving,
        saving_low=saving - margin,
        saving_high=saving + margin,
        saving_per_day=saving / book.window.days,
        candidate=_only(book.edges[candidate], priced),
        candidate_saving=_only(tally.saving(options.base, candidate), priced),
        later_saving=_only(choice.later_saving, priced & bool(book.window.checked_from)),
        near_low=_only(book.edges[near_low], priced),
        near_high=_only(book.edges[near_high], priced),
    )


def points_table(
    book: Book, cutoffs: pl.DataFrame, chosen: Indices, observed: Flags, at: tuple[float, ...]
) -> pl.DataFrame:
    """Counts are of rows with an outcome, and the flag rate of all rows. Only the cost is weighted."""
    tally = book.whole
    misses, catches = below(tally.events), flagged(tally.events)
    passes, alarms, flags = below(tally.non_events), flagged(tally.non_events), flagged(tally.rows)

    def point(
        label: str, cutoff: pl.Expr | pl.Series, used: pl.Expr | pl.Series, at: Indices
    ) -> pl.DataFrame:
        caught, false_alarms = pick(catches, at), pick(alarms, at)
        return book.table(
            label=pl.lit(label),
            cutoff=cutoff,
            cutoff_used=used,
            true_positives=caught.astype(int),
            false_positives=false_alarms.astype(int),
            false_negatives=pick(misses, at).astype(int),
            true_negatives=pick(passes, at).astype(int),
            precision=share(caught, caught + false_alarms),
            recall=share(caught, catches[:, 0]),
            flag_rate=share(pick(flags, at), flags[:, 0]),
            cost=_only(pick(tally.cost, at), book.priced),
            observed=pick(observed, at),
        )

    def fixed(label: str, cutoff: float) -> pl.DataFrame:
        return point(label, pl.lit(float(cutoff)), pl.lit(book.nearest_edge(cutoff)), book.position(cutoff))

    current, recommended = cutoffs["current"][0], cutoffs["recommended"]
    # The formula that follows from the cost of a review need not be a stored edge.
    used = recommended.replace(book.formula, book.nearest_edge(book.formula)) if book.formula else recommended
    return pl.concat(
        [
            *([] if current is None else [fixed("current", current)]),
            point("recommended", recommended, used, chosen).drop_nulls("cutoff"),
            fixed("half", 0.5),
            *(fixed("at", cutoff) for cutoff in at),
        ]
    )


def curve_table(book: Book, observed: Flags) -> pl.DataFrame:
    """Every cutoff at which a slice's flags change, and the one that flags nothing."""
    shown, flags = book.whole.rows > 0, flagged(book.whole.rows)
    shown[:, -1] = True
    row, column = shown.nonzero()
    return book.slices[row].with_columns(
        cutoff=book.edges[column],
        cost=book.whole.cost[shown],
        flag_rate=flags[shown] / flags[row, 0],
        observed=observed[shown],
    )


def sensitivity_table(book: Book, options: Options) -> pl.DataFrame:
    """The best allowed cutoff for all rows, were a miss to cost less or more."""
    best = best_cutoff(book.whole.all_rows(SENSITIVITY))
    allowed = best.clip(*ends(options.allowed[:1]))
    formula = book.formula or np.nan
    return pl.DataFrame(
        {
            "factor": SENSITIVITY,
            "formula": formula / (formula + SENSITIVITY * (1 - formula)),
            "cutoff": book.edges[allowed],
            "limited": allowed != best,
        },
        nan_to_null=True,
    )


def _only(values: Floats, defined: Flags | bool) -> Floats:
    return np.where(defined, values, np.nan)


def _nearly_as_good(book: Book, best: Indices) -> Flags:
    """Dearer than the best by less than is material, or by less than one standard error."""
    cost, squares = book.whole.cost, below(book.whole.miss_sq + book.whole.alarm_sq)
    lowest = pick(cost, best)[:, None]
    error = np.sqrt(np.abs(squares - pick(squares, best)[:, None]))
    near: Flags = cost - lowest <= np.maximum(MATERIAL * lowest, error)
    return near


def _binding(book: Book, costs: Costs, options: Options, choice: Choice) -> pl.Series | pl.Expr:
    if book.prices is None:
        return pl.lit("capacity" if costs.capacity else None, pl.String)
    best, floor = options.best, options.floor
    pushed_up = (options.start < floor) & (choice.chosen == floor)
    held_up = (best < floor) & (options.candidate == floor)
    return first_true({"capacity": pushed_up | held_up, "coverage": options.candidate != best, "costs": True})
