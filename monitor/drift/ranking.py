"""Ranking: do higher predictions still go with higher outcomes? Calibration cannot tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrant.monitor.arrays import Floats, ratio, running
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.findings import Quantity
from calibrant.monitor.drift.group import QUIET_DAYS, RECOVERY, Episode, Harm, find_episodes, recovery
from calibrant.monitor.drift.overlap import inflation
from calibrant.monitor.drift.scan import Check, Scan, scan, threshold
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.signals import RANKING, Measure, level
from calibrant.monitor.drift.skill import Skill
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.history import REFERENCE_EVENTS

MATERIAL_FALL = 0.25  # of a slice's skill in the reference
FALLEN_DAYS = 3  # for amounts, where one outlier can take away a whole day's correlation
LEAST_SKILL = 0.05  # with less, a model does not rank at all. It is an AUC of 0.525
LEAST_WEIGHT = REFERENCE_EVENTS / 2  # what that many events, and as many other rows, are worth


@dataclass(frozen=True)
class Ranking:
    """`usual` is each slice's skill in its reference. In the `absences`, all rows have had none to speak of."""

    skill: Skill
    usual: Floats
    scan: Scan
    falls: list[Episode]
    absences: list[Episode]

    @property
    def can_tell(self) -> bool:
        """Whether the days so far hold enough to tell a good ranking of all rows from none."""
        return bool(self.skill.weight[:, ALL].sum() >= LEAST_WEIGHT)


def judge_ranking(watch: Watch, skill: Skill, others: Sequence[Episode]) -> Ranking:
    """`others` are the episodes in calibration. A slice that is grossly off upsets the ranking of rows around it."""
    is_reference = np.arange(watch.steps)[:, None] < watch.ready
    usual = ratio((skill.total * is_reference).sum(axis=0), (skill.weight * is_reference).sum(axis=0))
    series = Series.normal(skill.total / skill.unit, usual * skill.weight / skill.unit, skill.weight)
    signal = level(watch, Measure("ranking", skill.quantity, "fall", ""), series, RANKING, is_binomial=False)
    tolerance = np.maximum(MATERIAL_FALL * usual, LEAST_SKILL) / skill.unit
    if skill.quantity is Quantity.GINI:
        # A shock that a day's rows share leaves their order alone, so there are no wild days to discount.
        watch = replace(watch, corrections=replace(watch.corrections, winsor_bound=np.inf))
    scanned = scan(watch, [replace(signal, direction=-1, tolerance=tolerance)])
    sums = series.map(running)
    upheavals = [
        each for each in others if each.check.slice != ALL and abs(each.change) > watch.corrections.upheaval
    ]

    fallen_days = running((-series.excess > tolerance).astype(float))
    least_days = 1 if skill.quantity is Quantity.GINI else FALLEN_DAYS

    def harm(first: int, last: int, check: Check) -> Floats:
        own = sums[last + 1, check.slice] - sums[first, check.slice]
        is_harm = -own.excess > tolerance[check.slice]
        is_harm &= fallen_days[last + 1, check.slice] - fallen_days[first, check.slice] >= least_days
        for each in upheavals:
            is_harm &= ~each.is_open(last) | (check.slice == each.check.slice)
        return np.asarray(is_harm * -own.excess * np.sqrt(own.variance.clip(0)))

    harmful = (each for each in find_episodes(scanned, harm) if each.is_harmful)
    falls = [bout for each in harmful for bout in _bouts(each, scanned, sums, harm)]
    return Ranking(skill, usual, scanned, falls, _absences(watch, skill, falls))


def _bouts(fall: Episode, scanned: Scan, sums: Series, harm: Harm) -> Iterator[Episode]:
    """A fall may last and yet prove too small to matter. It is open until the days since it last looked material
    clearly show that, and again when they clearly show the reverse. So one that stays near the bar does not flap."""
    check, days = fall.check, scanned.watch.counts.days
    own = sums[1:, check.slice]
    beyond = -own.residual - scanned.tolerance[check] * own.variance
    stop = scanned.watch.steps if fall.closed is None else fall.closed

    def crossing(start: int, way: int) -> tuple[int, int] | None:
        """The turning point of the sum, and the first step on which it has clearly gone that `way` since."""
        steps, rise = np.arange(start, stop), way * beyond[start:stop]
        turn = np.maximum.accumulate(steps * (rise == np.minimum.accumulate(rise)))
        first = np.minimum(turn + 1, steps)
        margin = way * ratio(beyond[steps] - beyond[turn], own.variance[steps] - own.variance[turn])
        is_clear = margin > np.sqrt(2 * RECOVERY) * scanned.over(first, steps, check).standard_error
        is_clear &= harm(first, steps, check) > 0 if way > 0 else days[steps] - days[turn] >= QUIET_DAYS
        return (int(turn[is_clear][0]), int(steps[is_clear][0])) if is_clear.any() else None

    while eased := crossing(fall.opened, -1):
        yield replace(fall, ended=eased[0], closed=eased[1], closed_because=None)
        if not (back := crossing(eased[1], 1)):
            return
        fall = replace(fall, started=back[0] + 1, opened=back[1], ended=max(fall.ended, back[1]))
    yield fall


def _absences(watch: Watch, skill: Skill, falls: Sequence[Episode]) -> list[Episode]:
    """From the end of the reference on: is the skill over all days so far clearly under the least?"""
    limit = threshold(watch, RANKING, 1 / watch.corrections.state_looks, 0, np.array(ALL))
    started, absences = 0, []
    while started < watch.steps:
        steps, weight = np.arange(started, watch.steps), skill.weight[started:, ALL]
        lack = LEAST_SKILL * weight - skill.total[started:, ALL]
        variance = skill.variance[started:, ALL].cumsum() * inflation(steps + 1 - started, watch.overlap)
        variance = variance * watch.rows_to_an_outcome[ALL]
        is_absent = (lack.cumsum() > limit * np.sqrt(variance)) & (weight.cumsum() >= LEAST_WEIGHT)
        is_absent &= steps >= watch.reference - 1
        for fall in falls:
            is_absent &= (steps < fall.opened) | (started > fall.ended)
        if not is_absent.any():
            break
        opened = int(is_absent.argmax())
        ended, is_over = recovery(
            -lack / skill.unit, weight, watch.counts.days[started:], opened, watch.corrections
        )
        closed = started + int(is_over.argmax()) if is_over.any() else None
        last = watch.steps - 1 if closed is None else started + max(int(ended[is_over.argmax()]), opened)
        absences.append(Episode(Check(0, ALL), started, started + opened, last, closed))
        started = watch.steps if closed is None else closed
    return absences
