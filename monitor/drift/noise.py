"""How much each check moves from day to day with nothing wrong, and what is new in each day given that."""

from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio
from calibrant.monitor.drift.baseline import RIDGE
from calibrant.monitor.drift.tally import Tally, log_odds

WILD = 2.45  # past this many standard deviations, a day's shock counts for little more
HIDDEN_PERSISTENCE = 0.8
MAX_PERSISTENCE = 0.9
WEEKDAY_BAR = 30.0  # a chi-square on six degrees of freedom passes this by chance 4 times in 100,000


@dataclass(frozen=True)
class Noise:
    """By check: the variance of a day's `shock` in log odds, its `persistence`, and the degrees of `freedom`
    behind them. By step and check: the `usual` excess, which is no change."""

    shock: Floats
    persistence: Floats
    freedom: Floats
    usual: Floats


def learn_noise(checks: Tally, reference: Flags, days: Ints, exposed: Flags, peers: Ints) -> Noise:
    """A small shock hides in sampling error, yet adds up if it persists. So each check is given at least the
    shock of its `peers`, and the `exposed` ones, which have no other side to cancel it, a little more."""
    weight = checks[1] * reference
    excess = ratio(checks[0], checks[1])
    usual = np.broadcast_to(_centre(excess, weight), excess.shape)
    usual = usual + _weekday_effect(excess - usual, weight, days % 7)
    shock, _ = _moments(excess - usual, weight, exposed, peers)
    level = _on_shock_scale(excess - usual, checks, shock)
    shock, persistence = _moments(level - _centre(level, weight), weight, exposed, peers)
    separate_days = ((weight > 0).sum(axis=0) - 1) * (1 - persistence) / (1 + persistence)
    freedom = np.maximum(2 * separate_days - 8, 3)  # fitted in simulation
    return Noise(shock, persistence, freedom, usual)


def read_news(checks: Tally, reference: Flags, noise: Noise) -> tuple[Floats, Floats]:
    """Take out what yesterday's shock foretold, and tame the wild days. Gives each day's score and information
    for a change that was already under way, then for one that begins that day, which nothing foretold."""
    weight = checks[1]
    level = _on_shock_scale(ratio(checks[0], weight) - noise.usual, checks, noise.shock)
    level -= _centre(level, reference * weight / (1 + noise.shock * weight))
    surprise, response, doubt = _filter(level, weight, noise)
    precision = weight / (1 + doubt * weight)
    # Sampling error has no wild days, so the bound widens and softens as the shock's share falls.
    size, share = np.abs(surprise) * np.sqrt(precision), np.maximum(doubt * precision, 1e-6)
    bound = WILD / share**0.13
    tamed = np.minimum(size, bound + np.log1p(np.maximum(size - bound, 0)) * (0.1 + (1 - share) ** 3))
    fresh = np.stack([np.sign(surprise) * tamed * np.sqrt(precision), precision])
    return fresh * np.stack([response, response * response]), fresh


def _centre(excess: Floats, weight: Floats) -> Floats:
    return np.asarray((excess * weight).sum(axis=0) / (weight.sum(axis=0) + RIDGE))


def _weekday_effect(excess: Floats, weight: Floats, weekdays: Ints) -> Floats:
    """Zero unless the reference shows a weekly rhythm beyond doubt."""
    on = np.eye(7)[weekdays]
    totals = on.T @ weight
    means = on.T @ (excess * weight) / (totals + RIDGE)
    between = (means * means * totals).sum(axis=0)
    spare = (weight > 0).sum(axis=0) - 7
    within = ratio((excess * excess * weight).sum(axis=0) - between, spare)
    is_measured = (spare >= 14) & (weight.sum(axis=0) > 100)
    return np.asarray(on @ means * (is_measured & (between > WEEKDAY_BAR * np.maximum(within, 1))))


def _moments(excess: Floats, weight: Floats, exposed: Flags, peers: Ints) -> tuple[Floats, Floats]:
    """The variance beyond sampling, and its correlation with the day before. No large day may dominate."""
    days = np.maximum((weight > 0).sum(axis=0), 2)
    typical = weight.sum(axis=0) / days
    say = ratio(weight, weight + typical)
    moved = say * excess
    spread = (moved * moved).sum(axis=0) * days / (days - 1) - ratio(say * say, weight).sum(axis=0)
    # Among a handful of events, one coincidence would read as a huge shock.
    shock = np.minimum(ratio(spread, (say * say).sum(axis=0)), 0.25 + 2 * typical)
    together = ratio((moved[1:] * moved[:-1]).sum(axis=0), (say[1:] * say[:-1]).sum(axis=0))

    error = ratio(days**-0.5, typical)  # most of the standard error of either when there is no shock
    precision = (typical / (1 + shock.clip(0) * typical)) ** 2
    shared = (
        ratio(np.bincount(peers, x * precision), np.bincount(peers, precision))[peers]
        for x in (shock, together)
    )
    shock, together = np.maximum([shock - error, together - error], list(shared)).clip(0)
    shock, together = shock + exposed * error, together + exposed * error * HIDDEN_PERSISTENCE
    persistence = ratio(together, np.maximum(shock, ratio(0.3, typical)))
    # A correlation measured about its own mean comes out low.
    return shock, np.clip(persistence + (1 + 3 * persistence) / days, 0, MAX_PERSISTENCE)


def _on_shock_scale(excess: Floats, checks: Tally, shock: Floats) -> Floats:
    """Sampling error adds to counts, but shocks add to log odds: bend the scale as far as shocks rule."""
    share = shock * checks[1] / (1 + shock * checks[1])
    return log_odds(excess, share * ratio(checks[3], checks[1]))


def _filter(level: Floats, weight: Floats, noise: Noise) -> tuple[Floats, Floats, Floats]:
    """A Kalman filter for the shock. Gives each day's surprise, how much of a lasting change would still
    surprise, and the variance of the shock before the day was seen."""
    rho, doubt = noise.persistence, np.empty_like(level)
    inputs = np.stack([level, np.ones_like(level)], axis=1)
    state, variance = np.zeros_like(inputs[0]), noise.shock
    kept, fresh = rho * rho, noise.shock * (1 - rho * rho)
    for step, today in enumerate(inputs):
        doubt[step] = variance
        today -= state
        variance = variance / (1 + variance * weight[step])
        state = rho * (state + variance * weight[step] * today)
        variance = kept * variance + fresh
    return inputs[:, 0], inputs[:, 1], doubt
