"""Judge challengers against the champion on the same rows.

Each metric is close to a weighted mean of one term a row, its influence. The variance of a difference comes
from the differences of those terms, so the luck that two models share cancels. For AUC this is DeLong's test.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.config import Kind
from calibrant.monitor.metrics import METRICS
from calibrant.monitor.metrics.fits import Floats, Groups
from calibrant.monitor.metrics.metric import Metric, symmetric
from calibrant.monitor.summary import SLICE, segment_column
from calibrant.monitor.summary.build import LOG_LOSS_CLIP

COMPARED: Mapping[Kind, tuple[str, ...]] = {
    "probability": ("brier", "log_loss", "auc"),
    "numeric": ("mae", "rmse", "pinball"),
}


@np.errstate(all="ignore")  # a slice with no weight, or of one class, gets NaN and so no interval
def compare(
    rows: Mapping[str, pl.DataFrame],
    metrics: pl.DataFrame,
    kind: Kind,
    segments: Sequence[str],
    quantile: float | None,
) -> pl.DataFrame:
    """For each challenger and slice, NAME_difference (its figure less the champion's) with its interval,
    and NAME_verdict: "better", "worse" or "not clear".

    `rows` holds each model's rows, the champion's first, and `metrics` their figures.
    """
    names = [name for name in COMPARED[kind] if name != "pinball" or quantile]
    champion = next(iter(rows))
    theirs = metrics.filter(model=champion).select(*SLICE, col(names).name.prefix("their_"))
    columns = [column for name in names for column in _difference(name, METRICS[kind][name])]
    values = [(name, col(segment_column(i)).cast(pl.String)) for i, name in enumerate(segments)]
    spreads = (
        spread.with_columns(segment=pl.lit(segment, pl.String))
        for segment, value in [(None, pl.lit(None, pl.String)), *values]
        for spread in _variances(rows, value, names, quantile)
    )
    return (
        metrics.join(pl.concat(spreads), on=["model", *SLICE], nulls_equal=True, maintain_order="left")
        .join(theirs, on=SLICE, nulls_equal=True, maintain_order="left")
        .select("model", *SLICE, pl.lit(champion).alias("against"), *columns)
    )


def _variances(
    rows: Mapping[str, pl.DataFrame], value: pl.Expr, names: Sequence[str], quantile: float | None
) -> Iterator[pl.DataFrame]:
    """For each challenger, the variance of its differences in each slice that `value` names."""
    champion, *challengers = rows
    members = rows[champion].select("weight", value=value)
    slices = members.select("value").unique().with_row_index("group")
    group = members.join(slices, on="value", nulls_equal=True, maintain_order="left")["group"].to_numpy()
    weight = members["weight"].to_numpy()
    theirs = _influences(rows[champion], group, names, quantile)
    for model in challengers:
        ours = _influences(rows[model], group, names, quantile)
        squares = {
            f"{name}_variance": np.bincount(group, (weight * (ours[name] - theirs[name])) ** 2)
            for name in names
        }
        total = np.bincount(group, weight) ** 2
        yield slices.with_columns(
            model=pl.lit(model),
            effective_rows=total / np.bincount(group, weight**2),
            **{name: square / total for name, square in squares.items()},
        )


def _difference(name: str, metric: Metric) -> list[pl.Expr]:
    gap = col(name) - col(f"their_{name}")
    # Equal models differ in the last digits, by the order of their sums, and with no variance to hide it.
    difference = pl.when(gap.abs() <= 1e-10 * col(name).abs()).then(0.0).otherwise(gap)
    low, high = symmetric(difference, col(f"{name}_variance"))
    bounded = col("interval_reason").is_null() & low.is_finite()
    wins = difference > 0 if metric.better == "higher" else difference < 0
    clear = bounded & ((low > 0) | (high < 0))
    decided = pl.when(clear & wins).then(pl.lit("better")).when(clear).then(pl.lit("worse"))
    verdict = decided.otherwise(pl.lit("not clear"))
    return [
        difference.alias(f"{name}_difference"),
        pl.when(bounded).then(low).alias(f"{name}_difference_low"),
        pl.when(bounded).then(high).alias(f"{name}_difference_high"),
        col(f"{name}_reason").alias(f"{name}_difference_reason"),
        verdict.alias(f"{name}_verdict"),
    ]


def _influences(
    rows: pl.DataFrame, group: Groups, names: Sequence[str], quantile: float | None
) -> dict[str, Floats]:
    """Each row's influence on the metrics of its group."""
    p, y, weight = (rows[name].cast(pl.Float64).to_numpy() for name in ("prediction", "outcome", "weight"))
    error = p - y

    def mean(term: Floats, within: Groups = group) -> Floats:
        return (np.bincount(within, weight * term) / np.bincount(within, weight))[within]

    def centred(term: Floats, within: Groups = group) -> Floats:
        return term - mean(term, within)

    def auc() -> Floats:
        """The weight of the other class that a row outranks. Centring takes out that of earlier groups."""
        score = np.unique(p, return_inverse=True)[1]
        tie = np.unique(group.astype(np.int64) * len(p) + score, return_inverse=True)[1]
        others, events = (np.bincount(tie, weight * side) for side in (1 - y, y))
        placed = np.where(y == 1, (others.cumsum() - others / 2)[tie], (events / 2 - events.cumsum())[tie])
        rate = mean(y)
        return centred(placed, 2 * group + (y == 1)) / (rate * (1 - rate) * np.bincount(group, weight)[group])

    terms: dict[str, Callable[[], Floats]] = {
        "brier": lambda: centred(error**2),
        "log_loss": lambda: centred(-np.log(np.where(y == 1, p, 1 - p).clip(LOG_LOSS_CLIP, 1))),
        "auc": auc,
        "mae": lambda: centred(np.abs(error)),
        "rmse": lambda: np.nan_to_num(centred(error**2) / (2 * np.sqrt(mean(error**2)))),
        "pinball": lambda: centred((np.abs(error) + (1 - 2 * (quantile or 0)) * error) / 2),
    }
    return {name: terms[name]() for name in names}
