"""Turn alarms into episodes: one for each cause, decided on the day it opens from what was known by then."""

from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio
from calibrant.monitor.drift.evidence import Evidence
from calibrant.monitor.drift.tally import signed_root

SLICE_PENALTY = 1.0, 5.0  # how much better than all rows a slice's level or slope must fit to be named
RECOVERY = 6.0  # the log likelihood ratio at which a change is taken to be over
BATCH_DAYS = 3  # a model with this many days between predictions scores in batches
FADED = 0.75  # of the limit: the evidence since its start below which a batch model's drift is closed
QUIET_DAYS = 7
GONE_DAYS = 365  # without rows, after which a slice's drift is closed
UPHEAVAL = 2.0  # in log odds. Nothing finer can be told within rows that are this far off
CROWD = 3  # past this many at once, changes that began together are taken to have one cause


@dataclass(frozen=True)
class Episode:
    """In steps. `ended` is the last one affected so far, and `echoes` the other checks that it explains."""

    check: int
    started: int
    opened: int
    ended: int
    closed: int | None
    echoes: tuple[int, ...] = ()


def find_episodes(evidence: Evidence) -> list[Episode]:
    """Take the earliest alarm, name its root, and discount every alarm that this explains. Then repeat."""
    windows, alarms = evidence.alarms()
    first, last, check = windows
    strength, held = alarms.strength.copy(), 0
    episodes: list[Episode] = []
    while (alive := strength > 1).any():
        step = int(last[alive].min())
        today = alive & (last == step)
        start = int(first[today][strength[today].argmax()])
        current = [episode.check for episode in episodes if episode.closed is None or episode.closed >= start]
        root = _root(evidence, start, step, check[today], current, may_wait=not current and held < QUIET_DAYS)
        if root is None:
            strength[today], held = 0, held + 1
            continue
        started = _onset(evidence, root, step, episodes)
        ended, closed = _end(evidence, root, started, step)
        until, held = len(evidence.limit) if closed is None else closed, 0

        near = np.flatnonzero(alive & (first <= until))
        size, change = evidence.over(started, step, root).change, alarms.change[near]
        is_crowd = len(current) + 1 >= CROWD
        reach = np.inf if is_crowd else _reach(evidence, root, windows[:, near], change)
        carried = _continuity(evidence, root, started, windows[:, near], change)
        if root % evidence.slices and evidence.alone[root % evidence.slices]:
            # It moves all rows on its own days only, so its effect on them comes and goes.
            carried[check[near] % evidence.slices == 0] = np.inf
            strength[today & (check == root - root % evidence.slices)] = 0
        explained = np.minimum(reach, carried)
        if abs(size) > UPHEAVAL:
            is_within = (root % evidence.slices == 0) | ((check[near] - root) % evidence.slices == 0)
            explained = np.where(is_within, np.abs(change), explained)
        strength[near] -= alarms.strength[near] * explained / np.abs(change)
        strength[near[(check[near] == root) & ((change * size > 0) | (last[near] <= until))]] = 0
        echoes = check[near[(strength[near] <= 1) & (change * size > 0) & (last[near] <= ended)]]
        episodes.append(Episode(root, started, step, ended, closed, tuple(np.unique(echoes).tolist())))
    return episodes


def recovery(score: Floats, information: Floats, days: Ints, opened: int) -> tuple[Ints, Flags]:
    """For each step since a change began: the last one that looked changed, and whether it is over by now.

    A running likelihood ratio sets "back to normal" against "still as large as it has been so far".
    """
    size = ratio(np.cumsum(score), np.cumsum(information))
    # A change is seen when luck has flattered it. One that was all luck must not fade too far to be refuted.
    sign = np.sign(size[opened])
    size = sign * np.maximum(0.8 * sign * np.roll(size, 1), 0.4 * abs(size[opened]))
    steps = np.arange(len(score))
    normal = np.cumsum((size * size * information / 2 - size * score) * (steps > opened))
    lowest = np.minimum.accumulate(normal)
    ended = np.maximum.accumulate(steps * (normal == lowest))
    return ended, (normal - lowest > RECOVERY) & (days - days[ended] >= QUIET_DAYS)


def _root(
    evidence: Evidence, first: int, last: int, alarming: Ints, current: list[int], may_wait: bool
) -> int | None:
    """The check whose change best fits the window. None while a better one is still short of its limit."""
    checks = np.arange(len(evidence.ready))
    reading = evidence.over(first, last, checks)
    overall = checks - checks % evidence.slices
    own = evidence.own[:, last + 1] - evidence.own[:, first]
    gap, weight, _, skew = own[:, overall] - own
    doubt = np.maximum(reading.error[overall] ** 2 + ratio(1, weight) - ratio(1, own[1, overall]), 1e-12)
    rest = signed_root(ratio(gap, weight), ratio(skew, weight)) ** 2 / doubt
    # A slice that drifts explains the change in all rows as well, but for what the rest of them show.
    is_level = checks // evidence.slices % 2 == 0
    fit = reading.fit + (checks != overall) * np.where(
        is_level, reading.fit[overall] - rest - SLICE_PENALTY[0], -SLICE_PENALTY[1]
    )
    is_rival = (reading.strength > 0.4) & (evidence.ready <= first)
    # On the days that a slice has to itself, an alarm in all rows is its alarm.
    is_alone = is_level & evidence.alone[checks - overall] & (checks != overall) & ~np.isin(checks, current)
    is_alarming = np.isin(checks, alarming) | (is_alone & is_rival & np.isin(overall, alarming))
    best = int(np.where(is_alarming | (may_wait & is_rival), fit, -np.inf).argmax())
    return best if is_alarming[best] else None


def _onset(evidence: Evidence, check: int, opened: int, earlier: list[Episode]) -> int:
    after = [episode.ended + 1 for episode in earlier if episode.check == check]
    starts = np.arange(min(max([evidence.ready[check], *after]), opened), opened + 1)
    reading = evidence.over(starts, opened, check)
    return int(starts[np.where(reading.strength > 0, reading.fit, 0).argmax()])


def _end(evidence: Evidence, check: int, started: int, opened: int) -> tuple[int, int | None]:
    days = evidence.counts.days
    score, information = np.diff(evidence.through[:2, started:, check])
    score[0], information[0] = evidence.through[:2, started + 1, check] - evidence.before[:2, started, check]
    steps = np.arange(started, len(days))
    ended, is_over = recovery(score, information, days[started:], opened - started)
    sign = np.sign(evidence.over(started, opened, check).change)
    # Batches are too few to prove a recovery in good time, so it is enough that they fail to bear the alarm out.
    if np.median(np.diff(days[: opened + 1])) >= BATCH_DAYS:
        has_faded = sign * evidence.over(started, steps, check).z < FADED * evidence.limit[steps, check]
        is_over |= has_faded & (steps > opened)
    # A change that has only shrunk is not over.
    since = evidence.over(np.minimum(started + ended + 1, steps), steps, check)
    is_over &= (since.strength < 0.5) | (sign * since.change < 0)
    seen = np.maximum.accumulate(np.where(information > 0, steps, started))
    is_over |= (days[steps] - days[seen] > GONE_DAYS) & (steps > opened)
    if not is_over.any():
        return len(days) - 1, None
    closed = int(is_over.argmax())
    return max(min(started + int(ended[closed]), int(seen[closed])), opened), started + closed


def _reach(evidence: Evidence, root: int, windows: Ints, change: Floats) -> Floats:
    """The most that the root's change could move each other check: in full, if it holds all of its rows."""
    (first, last, check), columns = windows, evidence.counts.columns
    ours, theirs = root % evidence.slices, check % evidence.slices
    alike = check - theirs + ours  # the same kind of check, in the root's slice
    cause, twin = evidence.over(first, last, root), evidence.over(first, last, alike)
    size = np.maximum(np.abs(cause.change), np.abs(twin.change)) + cause.error
    if ours:
        weight = evidence.own[1, last + 1, alike] - evidence.own[1, first, alike]
        other = evidence.through[3, last + 1, check] - evidence.through[3, first, check]
        size = np.minimum(size, np.expm1(np.minimum(size, 10)) * ratio(weight, other))
    # Values of one column share no rows: one that rises can only make the others' level seem to fall.
    mirrors = (check // evidence.slices % 2 == 0) & (change * twin.change < 0)
    return np.select([theirs == ours, (columns[theirs] == columns[ours]) & ~mirrors], [np.inf, 0], size)


def _continuity(evidence: Evidence, root: int, started: int, windows: Ints, change: Floats) -> Floats:
    """How much of each change may have been there since the root began, allowing for the root's growth."""
    first, last, check = windows
    until = np.maximum(first - 1, started)
    earlier = evidence.over(started, until, check)
    then, now = (np.abs(evidence.over(a, b, root).change) for a, b in ((started, until), (first, last)))
    carried = np.maximum(np.sign(change) * earlier.change, 0) + 2 * earlier.error
    return np.where(first > started, carried * np.maximum(ratio(now, then), 1), np.inf)
