"""Standing miscalibration: a slice that has been off its own predictions ever since it was first seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from calibrant.monitor.arrays import CLIP, TINY, Flags, Floats, Ints, ratio, running, sum_by
from calibrant.monitor.config import Drift
from calibrant.monitor.drift import tally
from calibrant.monitor.drift.baseline import event_tally, upper_band
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.episodes import CROWD, Episode, recovery
from calibrant.monitor.drift.overlap import inflation
from calibrant.monitor.drift.tally import Tally, at_odds, contrast, nearer_zero, odds_of
from calibrant.monitor.history import REFERENCE_DATA_DAYS

SHARE = 0.05  # of the false alarms
LOOKS = 10.0  # as separate tests; a slice is looked at whenever its days have grown by a quarter
BLOCKS = 12
# The long-run variance of a day's shock, assumed until it can be measured: in log odds, and in error spreads.
UNKNOWN_SHOCK, UNKNOWN_ERROR_SHOCK = 0.25, 2.0
CLEARLY_WORSE = 1.5  # once a few slices are named, another must be this much worse than they were
MENDED, MENDED_DAYS = 0.05, 28  # it is over once this many days were off by less than this
MIN_ERRORS = 30  # a mean of fewer, or with fewer outcomes that are not zero, is at the mercy of skew


@dataclass(frozen=True)
class _Looks:
    """By look and series: the `step`, and the gap over all days until then."""

    step: Ints
    change: Floats
    z: Floats
    scale: Floats
    shock: Floats


def find_standing(
    counts: Counts, reference: int, drifts: list[Episode], settings: Drift, overlap: float
) -> list[Episode]:
    """Checks are numbered as for drift: the level of each slice, then the slope of all rows.

    `reference` is the number of steps in the reference, or more than there are if it is not over.
    """
    slices, tolerance = len(counts.slices), np.log(settings.tolerance)
    bands = _against_predictions(counts, reference)
    series = np.concatenate([bands.sum(axis=1), contrast(bands[:, 1, :, :1], bands[:, 0, :, :1])], axis=-1)
    judged = series * _undisturbed(counts, reference, drifts)
    looks = _look(counts, judged, reference, overlap)
    # A third of the share each for the level of all rows, their slope, and the slices seen so far.
    sharing = (np.cumsum(series[1, :, 1:slices], axis=0) > 0).sum(axis=1).clip(1)[looks.step]
    sharing[:, [0, slices]] = 1
    limit = -ndtri(min(settings.false_alarms_per_year * SHARE / 3 / LOOKS, 0.05) / sharing)
    is_off = tally.material(looks.z, looks.change, tolerance) > limit
    is_off[:, slices] &= looks.step[:, slices] >= reference - 1
    for drift in drifts:
        is_off[:, drift.check % slices] &= looks.step[:, drift.check % slices] < drift.opened

    totals = running(judged[..., :slices], axis=1)
    named: dict[int, Episode] = {}
    unnamed: dict[int, Episode] = {}
    sizes: list[float] = []  # of the slices named, largest first
    places = np.argwhere(is_off)[np.lexsort((-np.abs(looks.change[is_off]), looks.step[is_off]))]
    for look, check in places.tolist():
        at = look, check
        step, size = int(looks.step[at]), abs(float(looks.change[at]))
        is_slice = check % slices > 0
        is_minor = is_slice and len(sizes) >= CROWD and size < CLEARLY_WORSE * sizes[CROWD - 1]
        if check in named or (is_minor and check in unnamed) or (not is_slice and {0, slices} & named.keys()):
            continue
        if check == slices:
            is_root = max(sizes, default=0) < 1  # a slice further off than that bends the slope by itself
        else:
            least = np.sign(looks.change[at]) * tolerance * looks.scale[at]
            is_root = _is_root(check, totals[:, step + 1], least, limit[at], counts.errors is None)
        if is_root:
            episode = _episode(check, step, series[..., check], looks.scale[at], looks.shock[at], counts.days)
            (unnamed if is_minor else named)[check] = episode
            sizes = sorted([*sizes, size], reverse=True) if is_slice and not is_minor else sizes

    # The slices that got no incident of their own ride on the first that did.
    others = tuple(
        check for check, episode in unnamed.items() if episode.closed is None and check not in named
    )
    for check in [check for check, episode in named.items() if check % slices and episode.closed is None][:1]:
        named[check] = replace(named[check], echoes=others)
    return list(named.values())


def _against_predictions(counts: Counts, reference: int) -> Tally:
    """By band, step and slice. A point forecast is judged on its mean error, any other on its events."""
    rate = np.clip(counts.claimed[0] / counts.n, CLIP, 1 - CLIP)
    first = np.flatnonzero((counts.slice == 0) & (counts.step < reference))
    weight = counts.n[first] * rate[first] * (1 - rate[first])
    is_high = upper_band(sum_by(counts.bin[first], weight, 1, counts.bin.max() + 1))[0, counts.bin]
    if counts.errors is None:
        return event_tally(counts, is_high, counts.events[0], rate)
    return counts.per_band(is_high, counts.errors[0], counts.n, counts.errors[1], np.zeros_like(counts.n))


def _undisturbed(counts: Counts, reference: int, drifts: list[Episode]) -> Floats:
    """By step and series: 0 while a drift is open. A newcomer is held back only by a drift in all rows."""
    slices = len(counts.columns)
    is_old = np.append(counts.rows[:reference].any(axis=0), True)
    clear = np.ones((len(counts.days), slices + 1))
    for drift in drifts:
        until = None if drift.closed is None else drift.closed + 1
        clear[drift.opened : until, is_old | (drift.check % slices == 0)] = 0
    return clear


def _look(counts: Counts, series: Tally, reference: int, overlap: float) -> _Looks:
    """Each series is cut into blocks of its own days. Their scatter is the error, whatever its cause."""
    present = series[1] > TINY
    order, each = np.argsort(~present, axis=0, kind="stable"), np.arange(present.shape[1])
    sums = running(series[:, order, each], axis=1)
    planned = np.unique(np.ceil(1.25 ** np.arange(60)).astype(int))
    planned = np.repeat(planned[planned <= len(present), None], len(each), axis=1)
    days = np.vstack([planned, present[:reference].sum(axis=0) * (reference <= len(present))])
    step = order[np.maximum(days - 1, 0), each]
    step[-1] = min(reference, len(present)) - 1
    days = days * (days <= present.sum(axis=0))

    edges = np.arange(BLOCKS + 1)[:, None, None] * days // BLOCKS
    gaps, weights = np.diff(sums[:2, edges, each], axis=1)
    gap, weight, variance, skew = sums[:, days, each]
    # Errors are measured against their own spread, or that of all rows if it is larger.
    pooled = running(series[:3, :, 0], axis=1)[:, step + 1]
    spread = np.maximum(_spread(gap, weight, variance), _spread(*pooled))
    scale = np.ones_like(spread) if counts.errors is None else np.sqrt(np.maximum(spread, TINY))
    scatter = ((gaps - ratio(gap, weight) * weights) ** 2).sum(axis=0) * BLOCKS / (BLOCKS - 1)
    sampling = 1 / np.maximum(weight, TINY)
    shocks = np.maximum(scatter * (sampling / scale) ** 2 - sampling, 0)
    is_early = (days < REFERENCE_DATA_DAYS) | (step < reference - 1)
    unknown = UNKNOWN_SHOCK if counts.errors is None else UNKNOWN_ERROR_SHOCK
    assumed = np.maximum(unknown / np.maximum(days, 1), shocks * (days >= BLOCKS))
    error = np.maximum(sampling + np.where(is_early, assumed, shocks), sampling * inflation(days, overlap))

    if counts.ties is not None:
        # A right quantile may be exceeded less often than it says, by as many outcomes as equal it exactly.
        ties = running(counts.per_day(counts.ties))[step[:, :-1] + 1, each[:-1]]
        gap[:, :-1] = np.where(gap[:, :-1] < 0, nearer_zero(gap[:, :-1], ties), gap[:, :-1])
        gap[:, -1] *= ties[:, 0] < np.sqrt(weight[:, -1])
    if counts.errors is None:
        gap = nearer_zero(gap, 0.5)
    else:
        gap *= np.minimum(weight, counts.per_day(counts.errors[2])[:, 0].cumsum()[step]) >= MIN_ERRORS
    excess, skew = ratio(gap, weight) / scale, ratio(skew, weight)
    t = tally.signed_root(excess, tally.jump(excess, skew) * (counts.errors is None)) / np.sqrt(error)
    freedom = np.where(is_early, 1e6, (BLOCKS - 1) / np.maximum(shocks / error, 1e-3) ** 2)
    change, z = tally.log_odds(excess, skew), tally.normal_score(t, freedom)
    return _Looks(step, change, z, scale, (error - sampling) * days)


def _spread(errors: Floats, rows: Floats, squares: Floats) -> Floats:
    return ratio(squares, rows) - ratio(errors, rows) ** 2


def _is_root(check: int, own: Tally, least: float, limit: float, is_counts: bool) -> bool:
    """A slice must stand out from the rest. All rows must still be off without any slice that does.

    `least` is the smallest gap per unit of weight that matters, signed in the direction of the one seen.
    """
    level = at_odds(own, odds_of(*ratio(own[[0, 3], :1], own[1, :1]))) if is_counts else own
    apart, rest = contrast(level, level[:, :1] - level), own[:, :1] - own

    def is_off(side: Tally, z: float) -> Flags:
        bar = np.maximum(z * np.sqrt(np.abs(side[2])), abs(least) * (side[1] + 1e-6))
        return np.asarray(side[0] * np.sign(least) > bar)

    return bool(is_off(apart, limit)[check] if check else not (is_off(apart, 3) & ~is_off(rest, 2)).any())


def _episode(check: int, opened: int, series: Tally, scale: float, shock: float, days: Ints) -> Episode:
    started = int((series[1] > 0).argmax())
    gap, weight = series[:2, started:] / (1 + shock * series[1, started:])
    ended, is_over = recovery(gap / scale, weight, days[started:], opened - started)
    sums = np.cumsum([gap / scale * np.sign(gap[: opened - started + 1].sum()), weight, weight > 0], axis=1)
    gap, weight, days_since = sums - sums[:, ended]
    is_over &= (days_since >= MENDED_DAYS) & (gap < weight * MENDED)
    if not is_over.any():
        return Episode(check, started, opened, len(days) - 1, None)
    closed = int(is_over.argmax())
    return Episode(check, started, opened, started + int(ended[closed]), started + closed)
