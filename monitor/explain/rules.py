"""From rows to the rules that say where the model is off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags
from calibrant.monitor.explain.conditions import Condition, column_of
from calibrant.monitor.explain.residuals import Cases, Luck, luck_of, of_amounts, of_events
from calibrant.monitor.explain.search import Search
from calibrant.monitor.kinds import Kind
from calibrant.monitor.sources.features import Values
from calibrant.monitor.sources.repeats import IDS, hash_of

MOST_RULES = 3
LEAST_ROWS = 100
LEAST_PART = 0.25  # of a slice's excess, for a rule to be about that slice
OFF_Z = 3


@dataclass(frozen=True)
class Tally:
    """Weighted sums of the outcomes and the predictions. For a quantile, they count outcomes above the forecast."""

    n: int
    weight: float
    observed: float
    expected: float


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`share_of_excess` is None where the rest errs the other way by enough to make it meaningless."""

    conditions: tuple[Condition, ...]
    now: Tally
    then: Tally | None
    share_of_excess: float | None
    z: float


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The best rule first. `then` is the reference, for a drift. `is_off` is of all the rows together."""

    rules: tuple[Rule, ...] = ()
    now: Tally
    then: Tally | None = None
    columns: int
    is_off: bool = False
    days: tuple[date, date] | None = None
    sampled_share: float = 1
    output: str | None = None  # the class or quantile that was explained


def explain_rows(
    rows: pl.DataFrame, columns: Sequence[Values], kind: Kind, focus: Flags | None = None
) -> Explanation:
    """Rows hold `prediction` and `outcome`, and may hold `weight`, `day`, `id_0`… and `is_reference`.

    With a `focus`, only the rules that account for a fair part of those rows' excess are given.
    """
    cases = _cases(rows, kind)
    everything = np.ones(len(rows), bool)
    tried = [column for values in columns if (column := column_of(values, len(rows)))]
    found = Explanation(now=_tally(cases, everything, 0), then=_then(cases, everything), columns=len(tried))
    if found.now.n < LEAST_ROWS or not found.now.weight:
        return found
    luck, in_play = luck_of(cases), everything
    rules: list[tuple[Rule, bool]] = []
    fit = of_events if kind.has_labels or kind.is_biased_by_design else of_amounts
    while tried and len(rules) < MOST_RULES and cases.weight[in_play].any():
        residuals = fit(replace(cases, weight=cases.weight * in_play), luck.stratum)
        if not (best := Search(tried, residuals, luck, cases.period).best()):
            break
        share = _share_of_excess(cases, best.rows, everything, kind)
        rule = Rule(
            conditions=tuple(tried[column].conditions[at] for column, at in best.terms),
            now=_tally(cases, best.rows, 0),
            then=_then(cases, best.rows),
            share_of_excess=share if 0 < share < 1.5 else None,
            z=best.z,
        )
        is_about_focus = focus is None or _share_of_excess(cases, best.rows, focus, kind) >= LEAST_PART
        # Its figures are of all its rows, so they must not be mostly those of an earlier rule.
        own, whole = (_excess(cases, each, kind) for each in (best.rows & in_play, best.rows))
        rules.append((rule, is_about_focus and abs(own - whole) <= abs(whole) / 2))
        in_play = in_play & ~best.rows
    return replace(
        found, rules=tuple(rule for rule, is_told in rules if is_told), is_off=_is_off(cases, luck)
    )


def _cases(rows: pl.DataFrame, kind: Kind) -> Cases:
    def numbers(name: str, otherwise: float, dtype: type) -> np.ndarray:
        return (
            rows[name].to_physical().to_numpy().astype(dtype)
            if name in rows
            else np.full(len(rows), otherwise, dtype)
        )

    prediction, outcome = numbers("prediction", 0, float), numbers("outcome", 0, float)
    if kind.quantile is not None:
        prediction, outcome = np.full(len(rows), 1 - kind.quantile), (outcome > prediction).astype(float)
    ids = rows.select(IDS)
    account = hash_of(ids).view(np.int64) if ids.width else np.arange(len(rows))
    return Cases(
        prediction,
        outcome,
        numbers("weight", 1, float),
        numbers("day", 0, int),
        account,
        numbers("is_reference", 0, int),
    )


def _tally(cases: Cases, rows: Flags, period: int) -> Tally:
    rows = rows & (cases.period == period)
    weight = cases.weight[rows]
    return Tally(
        len(weight),
        float(weight.sum()),
        float(weight @ cases.outcome[rows]),
        float(weight @ cases.prediction[rows]),
    )


def _then(cases: Cases, rows: Flags) -> Tally | None:
    return _tally(cases, rows, 1) if cases.period.any() else None


def _excess(cases: Cases, rows: Flags, kind: Kind) -> float:
    """Over the predictions, corrected by as much as such rows were off in any reference."""
    now, then = _tally(cases, rows, 0), _tally(cases, rows, 1)
    base, base_then = (now.expected, then.expected) if kind.has_labels else (now.weight, then.weight)
    usual = (then.observed - then.expected) * base / base_then if then.n >= LEAST_ROWS and base_then else 0
    return now.observed - now.expected - usual


def _share_of_excess(cases: Cases, rule: Flags, within: Flags, kind: Kind) -> float:
    own, rest = (_excess(cases, side & within, kind) for side in (rule, ~rule))
    return own / (own + rest) if own + rest else 0


def _is_off(cases: Cases, luck: Luck) -> bool:
    """Whether the mean error, less the reference's, is clear of its noise by account and by day."""
    weight = np.bincount(cases.period, cases.weight, 2).clip(1e-300)
    error = cases.outcome - cases.prediction
    means = np.bincount(cases.period, cases.weight * error, 2) / weight
    influence = cases.weight * (error - means[cases.period]) / (weight * [1, -1])[cases.period]
    variance = max((np.bincount(cluster, influence) ** 2).sum() for cluster in (luck.account, luck.block))
    return bool(abs(means[0] - means[1]) > OFF_Z * variance**0.5)
