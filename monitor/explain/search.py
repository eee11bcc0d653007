"""Find the rule whose rows differ most from the rest, and test it on rows that took no part in finding it.

Each fold in turn is held out. The others choose the best rule of one condition and the best of two, and the fold
tests each at its share of the level (Bonferroni).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calibrant.monitor.arrays import TINY, Flags, Floats, Ints, ratio
from calibrant.monitor.explain.conditions import Column
from calibrant.monitor.explain.residuals import FOLDS, Luck, Residuals
from calibrant.monitor.stats.deviates import normal_score, signed_root
from calibrant.monitor.stats.overdispersion import satterthwaite

FALSE_RULE_CHANCE = {1: 0.003, 2: 0.009}  # by the number of conditions
LEAST_INFORMATION = 5  # in a rule's rows and in the rest: about so many expected events, or rows of amounts
PAIR_VISITS = 60_000_000  # rows × pairs of columns. Past it, only the most promising columns lead a pair.
LEAST_LEADERS = 4
LEAST_GAIN = 1.5  # in chi-square, of two conditions over one

Terms = tuple[tuple[int, int], ...]
"""A rule: for each of its conditions, the place of the column and of the condition."""


class Confirmed(NamedTuple):
    """`z` is that of the held-out rows."""

    terms: Terms
    rows: Flags
    z: float


@dataclass(frozen=True)
class Search:
    """Rows that are not in play have no residual and no information."""

    columns: Sequence[Column]
    residuals: Residuals
    luck: Luck
    period: Ints

    def best(self) -> Confirmed | None:
        confirmed = []
        for (fold, _), (terms, direction) in self._candidates().items():
            rows = np.logical_and.reduce([self.columns[column].rows_of(at) for column, at in terms])
            if (z := direction * self.test(rows, self.luck.fold == fold)) > -ndtri(
                FALSE_RULE_CHANCE[len(terms)] / FOLDS
            ):
                confirmed.append(Confirmed(terms, rows, z))
        return max(confirmed, key=self._merit, default=None)

    def _merit(self, rule: Confirmed) -> float:
        """The chi-square on all rows, less a price for a second condition.

        That must add more than the best of so many would by luck, and the more, the broader the rule.
        """
        chi_square = self.test(rule.rows, np.ones(len(self.period), bool)) ** 2
        if len(rule.terms) == 1:
            return chi_square
        share = np.average(rule.rows, weights=self.residuals.information * (self.period == 0))
        by_luck = 2 * np.log(sum(len(column.conditions) for column in self.columns))
        return float(min(chi_square - by_luck, chi_square * (1 - share) / LEAST_GAIN))

    def _candidates(self) -> dict[tuple[int, int], tuple[Terms, int]]:
        """For each fold and number of conditions, the best rule of the others and the sign of its error."""
        periods = int(self.period.max()) + 1
        group, best = self.luck.fold * periods + self.period, np.zeros((FOLDS, 3))
        found: dict[tuple[int, int], tuple[Terms, int]] = {}

        def others(codes: Ints, *shape: int) -> Floats:
            """By term, held-out fold, period and code."""
            terms = self.residuals.residual, self.residuals.information
            size = FOLDS * periods * int(np.prod(shape))
            sums = np.reshape([np.bincount(codes, term, size) for term in terms], (2, FOLDS, periods, *shape))
            return np.asarray(sums.sum(axis=1, keepdims=True) - sums)

        def consider(sums: Floats, places: tuple[int, ...], allowed: Flags) -> Floats:
            z, size = self._z(sums.reshape(2, FOLDS, periods, -1), total), len(places)
            strongest = np.abs(z).max(axis=1)
            for fold in np.flatnonzero(allowed & (strongest > best[:, size] + 1e-9)).tolist():
                at, best[fold, size] = np.abs(z[fold]).argmax(), strongest[fold]
                conditions = map(int, np.unravel_index(at, sums.shape[3:]))
                found[fold, size] = tuple(zip(places, conditions, strict=True)), int(np.sign(z[fold, at]))
            return np.asarray(strongest)

        total, widths = others(group, 1), [column.meets.shape[1] for column in self.columns]
        promise = [
            consider(
                others(group * width + column.codes, width) @ column.meets.T, (place,), np.ones(FOLDS, bool)
            )
            for place, (column, width) in enumerate(zip(self.columns, widths, strict=True))
        ]
        leaders = max(2 * PAIR_VISITS // (len(group) * len(self.columns)), LEAST_LEADERS)
        leads = np.argsort(np.argsort(-np.array(promise), axis=0), axis=0) < leaders  # by column and fold
        widest = max(widths)
        for one in np.flatnonzero(leads.any(axis=1)).tolist():
            first = self.columns[one]
            leading = (group * widths[one] + first.codes) * widest
            for other, second in enumerate(self.columns):
                if other >= one or not leads[other].any():
                    table = others(leading + second.codes, widths[one], widest)[..., : widths[other]]
                    consider(first.meets @ table @ second.meets.T, (one, other), leads[one] | leads[other])
        return found

    def _z(self, sums: Floats, total: Floats) -> Floats:
        """By fold and rule, as if rows were independent. 0 for a rule that is too small, or less off than the rest."""
        share = ratio(sums[1], total[1])
        excess, information = sums[0] - share * total[0], sums[1] * (1 - share)
        now = np.maximum(information[:, 0], LEAST_INFORMATION)
        contrast, variance = excess[:, 0] / now, 1 / now
        usual: Floats | float = 0
        if sums.shape[2] > 1:
            # A rule with next to no rows in the reference is judged against the predictions.
            then = information[:, 1] + LEAST_INFORMATION
            usual, variance = excess[:, 1] / then, variance + information[:, 1] / then**2
        shared, change = self.residuals.shared, contrast - usual
        is_worse = np.abs(shared + (1 - share[:, 0]) * change) > np.abs(shared - share[:, 0] * change)
        root = signed_root(contrast, np.asarray(self.residuals.skew * (1 - 2 * share[:, 0])))
        z = change * np.where(contrast * change > 0, ratio(root, contrast).clip(max=1), 1) / np.sqrt(variance)
        return np.where(is_worse & (information[:, 0] >= LEAST_INFORMATION), z, 0)

    def test(self, rule: Flags, among: Flags) -> float:
        """The z of the rule's rows against the rest, less the same contrast in any reference.

        It is that of independent rows, reduced by the larger of two design effects: by account, and by block of days.
        """
        rule, period, luck = rule[among], self.period[among], self.luck[among]
        residual, information = self.residuals.residual[among], self.residuals.information[among]
        total = np.bincount(period, information, 2)
        centred = rule - ratio(np.bincount(period, information * rule, 2), total)[period]
        precision = np.bincount(period, information * centred**2, 2)
        if precision[0] < 1:
            return 0
        residual = residual - information * ratio(np.bincount(period, residual, 2), total)[period]
        precision[1] += LEAST_INFORMATION
        contrasts = np.bincount(period, centred * residual, 2) / precision
        leverage = centred / (precision * [1, -1])[period]
        influence = leverage * (residual - information * centred * contrasts[period])

        independent = (leverage**2 * self.residuals.variance[among]).sum()
        change = contrasts[0] - contrasts[1]
        skew = (leverage**3 * self.residuals.variance[among]).sum() * self.residuals.skew / independent
        root = signed_root(np.asarray(change / independent), np.asarray(skew)) * independent
        root = np.sign(change) * min(abs(root), abs(change))
        by_row = max((influence**2).sum(), TINY)
        z = root / (independent if self.residuals.is_variance_known else max(independent, by_row)) ** 0.5
        found = [z]
        for cluster in luck.account, luck.block:
            sizes = np.bincount(cluster, leverage**2 * information)
            if (np.bincount(cluster) > 0).sum() <= FOLDS:  # so few days are all that there is to explain
                continue
            count = sizes.sum() ** 2 / (sizes**2).sum()  # Kish's
            effect = (np.bincount(cluster, influence) ** 2).sum() / by_row * count / max(count - 1, 0.1)
            if effect > 1:
                degrees = satterthwaite(np.asarray(max(count - 1, 1)), np.asarray(1 - 1 / effect))
                found.append(normal_score(z / effect**0.5, degrees))
        return float(min(found, key=abs))
