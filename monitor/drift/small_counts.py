"""Forecasts of small counts, such as a shop's daily sales of one item.

The chance that a count lies above its forecast is a sawtooth in the forecast, and so is that of a large error. Rates
from the reference then hold only for its own mix of forecasts, which a season changes. So each row's chances come
from a negative binomial distribution about its forecast, fitted on the reference.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import polars as pl
from scipy.special import betainc, gammaincinv, gammaln, nbdtrik

from calibrant.monitor.arrays import Floats, ratio
from calibrant.monitor.edges import COARSE, amount_edges

SMALL = 50  # the median outcome's limit
LEAST_MEAN, LARGEST_FORECAST = 1e-3, 1e6
DISPERSIONS = (1e-4, *np.geomspace(0.02, 20, 11))
POINTS = 24  # in a bin, at which its chances are worked out
MISFIT, MISFIT_Z = 0.2, 4  # a count in the reference may be off by this share, and so many standard errors

N, ERROR, BIN, FORECAST, OUTCOME = map(pl.col, ("n", "error", "bin", "mean_prediction", "mean_outcome"))


@dataclass(frozen=True)
class NegativeBinomial:
    """With the variance μ (1 + `linear` + `quadratic` μ)."""

    mean: Floats
    linear: float
    quadratic: float

    @property
    def _parameters(self) -> tuple[Floats, Floats]:
        excess = self.linear + self.quadratic * self.mean
        return self.mean / excess, 1 / (1 + excess)

    def log_likelihood(self, counts: Floats) -> Floats:
        """Without the factorial, which no parameter changes."""
        size, p = self._parameters
        return np.asarray(gammaln(counts + size) - gammaln(size) + size * np.log(p) + counts * np.log1p(-p))

    def at_most(self, amount: Floats) -> Floats:
        size, p = self._parameters
        return np.asarray(betainc(size, np.floor(amount.clip(0)) + 1, p) * (amount >= 0))

    def quantile(self, share: float) -> Floats:
        return np.asarray(np.ceil(nbdtrik(share, *self._parameters)))


def count_events(reference: pl.LazyFrame, quantile: float | None, **shares: float) -> dict[str, pl.Expr]:
    """For each cell: whether it is `above`, or in the two tails that hold at most each of the `shares`, and as
    `chance_…`, how likely that was. Empty unless the `reference` is of small counts that the distribution fits."""
    if not _pooled(reference.head(1000))["has_whole_outcomes"].all():  # spares other amounts a whole pass
        return {}
    cells = _pooled(reference)
    n, forecast, outcome = cells.select(N, FORECAST, OUTCOME.clip(0)).to_numpy().T
    if not (cells["has_whole_outcomes"].all() and outcome.any() and n @ (outcome < SMALL) > n.sum() / 2):
        return {}
    is_zero = forecast <= 0
    scale = ratio(n @ (outcome * ~is_zero), n @ (_implied_mean(forecast, quantile) * ~is_zero))
    at_zero = ratio(n @ (outcome * is_zero), n @ is_zero)

    def mean(forecasts: Floats) -> Floats:
        return np.where(forecasts > 0, scale * _implied_mean(forecasts, quantile), at_zero).clip(LEAST_MEAN)

    means = mean(forecast)
    fits = (NegativeBinomial(means, *each) for each in product(DISPERSIONS, DISPERSIONS))
    best = max(fits, key=lambda fit: n @ fit.log_likelihood(outcome))

    points = _points(bool(cells["has_whole_forecasts"].all()))
    middle = points.mean(axis=1, keepdims=True)
    counts, typical = (NegativeBinomial(mean(at), best.linear, best.quadratic) for at in (points, middle))
    events = {"above": ERROR < 0, "chance_above": _line(points, 1 - counts.at_most(points))}
    if quantile is not None:
        # No count lies under a forecast of 0, so its ties can only ever make up its own level, and no other row's.
        events["usable_ties"] = pl.when(BIN == 0).then(1 - quantile - events["above"]).otherwise(ERROR == 0)
    for name, share in shares.items():
        # Midway between two counts, so that the chance does not jump within a narrow bin.
        over = _between_steps(middle - typical.quantile(share / 2) + 0.5)
        under = _between_steps(typical.quantile(1 - share / 2) + 0.5 - middle)
        chance = counts.at_most(points - over) + 1 - counts.at_most(points + under)
        events[name] = (_by_bin(over) < ERROR) | (-_by_bin(under) > ERROR)
        events[f"chance_{name}"] = _line(points, chance)
    return events if all(_fits(cells, events, name) for name in ("above", *shares)) else {}


def _pooled(reference: pl.LazyFrame) -> pl.DataFrame:
    def is_whole(mean: pl.Expr) -> pl.Expr:
        """A cell shows only its total, and not even that if its rows have unlike weights."""
        total = (N * mean).filter((N == 1) | (pl.col("weight") == N))
        return ((total - total.round()).abs() < 1e-3).all()

    return (
        reference.filter(pl.col("weight") > 0)
        .group_by(BIN, ERROR)
        .agg(
            N.sum(),
            *((mean.dot(N) / N.sum()).round(9) for mean in (FORECAST, OUTCOME)),
            has_whole_outcomes=is_whole(OUTCOME),
            has_whole_forecasts=is_whole(FORECAST),
        )
        .sort(BIN, ERROR)
        .collect()
    )


def _implied_mean(forecast: Floats, quantile: float | None) -> Floats:
    """Of a quantile: the middle of the Poisson means that have it."""
    return forecast if quantile is None else gammaincinv(forecast.clip(0) + 0.5, 1 - quantile)


@cache
def _edges() -> Floats:
    """The store's bins, with one for all negative forecasts and one for those next to zero."""
    edges = amount_edges(COARSE).to_numpy()
    return np.append([-1, 0], edges[(edges >= LEAST_MEAN) & (edges <= LARGEST_FORECAST)])


def _points(are_whole: bool) -> Floats:
    """By bin: forecasts that are spread evenly over it, or over its whole numbers."""
    low, high = _edges()[:-1, None], _edges()[1:, None]
    points = low + (high - low) * (np.arange(POINTS) + 0.5) / POINTS
    points[1] = 0
    return np.where(are_whole & (low == np.floor(low)), np.floor(points), points)


def _between_steps(errors: Floats) -> Floats:
    """The nearest size at which the store's rounded errors can be split. It is over 0."""
    steps = _edges()[2:]
    splits = (steps[:-1] + steps[1:]) / 2 * (1 + 1e-9)
    return np.asarray(splits[np.abs(errors - splits).argmin(axis=1), None])


def _by_bin(values: Floats) -> pl.Expr:
    place = BIN.bin_intervals(_edges()[1:-1].tolist(), labels=False)
    return pl.lit(values.ravel().round(12).tolist()).list.get(place)


def _line(points: Floats, chances: Floats) -> pl.Expr:
    """Each bin's least-squares line, since a cell keeps only the mean of its forecasts."""
    middle = points.mean(axis=1)
    offsets = points - middle[:, None]
    slope = ratio((offsets * chances).sum(axis=1), (offsets * offsets).sum(axis=1))
    offset = pl.when(pl.col("weight") > 0).then(FORECAST - _by_bin(middle)).otherwise(0)
    return (_by_bin(chances.mean(axis=1)) + _by_bin(slope) * offset).clip(0, 1)


def _fits(cells: pl.DataFrame, events: dict[str, pl.Expr], name: str) -> bool:
    """In all the rows, and in each third of them by forecast."""
    third = (3 * (N.cum_sum() - N).min().over(BIN) // N.sum()).alias("third")
    sums = cells.with_columns(third, weight=N).select(
        "third", N * events[name], due=N * events[f"chance_{name}"]
    )
    seen, due = sums.group_by("third").sum().select(N, "due").to_numpy().T
    seen, due = np.append(seen, seen.sum()), np.append(due, due.sum())
    return bool((np.abs(seen - due) <= MISFIT * due + MISFIT_Z * np.sqrt(due + 1)).all())
