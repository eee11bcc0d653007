"""Judge challengers against the champion on the same rows.

Each metric is close to a weighted mean of one term a row, its influence. The variance of a difference comes
from the differences of those terms, so the luck that two models share cancels. For AUC this is DeLong's test.
"""

from collections.abc import Mapping, Sequence

import polars as pl
from polars import col

from calibrant.monitor.config import Kind
from calibrant.monitor.metrics import METRICS
from calibrant.monitor.metrics.metric import Metric, symmetric
from calibrant.monitor.metrics.pool import mid_rank
from calibrant.monitor.summary import SLICE, segment_column
from calibrant.monitor.summary.build import LOG_LOSS_CLIP

COMPARED: Mapping[Kind, tuple[str, ...]] = {
    "probability": ("brier", "log_loss", "auc"),
    "numeric": ("mae", "rmse", "pinball"),
}

_P, _Y, _WEIGHT = col("prediction"), col("outcome"), col("weight")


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
    champion, *challengers = rows
    theirs = metrics.filter(model=champion).select(*SLICE, col(names).name.prefix("their_"))
    columns = [column for name in names for column in _difference(name, METRICS[kind][name])]
    values = {None: pl.lit(None, pl.String)} | {
        name: col(segment_column(i)) for i, name in enumerate(segments)
    }
    spreads = []
    for segment, value in values.items():
        terms = {model: _influences(own, value, names, quantile) for model, own in rows.items()}
        spreads += [
            _variances(terms[champion], terms[model], names).with_columns(
                col("value").cast(pl.String), model=pl.lit(model), segment=pl.lit(segment, pl.String)
            )
            for model in challengers
        ]
    return (
        metrics.join(pl.concat(spreads), on=["model", *SLICE], nulls_equal=True, maintain_order="left")
        .join(theirs, on=SLICE, nulls_equal=True, maintain_order="left")
        .select("model", *SLICE, pl.lit(champion).alias("against"), *columns)
    )


def _variances(champion: pl.DataFrame, challenger: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    gaps = challenger.with_columns(challenger[name] - champion[name] for name in names)
    return gaps.group_by("value").agg(
        (((col(names) * _WEIGHT) ** 2).sum() / _WEIGHT.sum() ** 2).name.suffix("_variance"),
        effective_rows=_WEIGHT.sum() ** 2 / (_WEIGHT**2).sum(),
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
    rows: pl.DataFrame, value: pl.Expr, names: Sequence[str], quantile: float | None
) -> pl.DataFrame:
    """Each row's influence on the metrics of its slice, which `value` names. The rows keep their order."""
    sliced = rows.select(_P.cast(pl.Float64), _Y, _WEIGHT, value=value.cast(pl.Categorical))
    if "auc" in names:
        order = sliced["prediction"].arg_sort()
        among_others, among_events = (mid_rank(_P, _WEIGHT * side) for side in (1 - _Y, _Y))
        placement = pl.when(_Y == 1).then(among_others).otherwise(1 - among_events).over("value")
        placed = sliced[order].select(placement).to_series()
        sliced = sliced.with_columns(placement=placed.clone().scatter(order, placed))
    error = _P - _Y
    own_class = pl.when(_Y == 1).then(_mean(_Y)).otherwise(1 - _mean(_Y))
    likelihood = pl.when(_Y == 1).then(_P).otherwise(1 - _P).clip(LOG_LOSS_CLIP, 1)
    terms = {
        "brier": _centred(error**2),
        "log_loss": _centred(-likelihood.log()),
        "auc": _centred(col("placement")) / own_class,
        "mae": _centred(error.abs()),
        "rmse": (_centred(error**2) / (2 * _mean(error**2).sqrt())).fill_nan(0),
        "pinball": _centred((error.abs() + (1 - 2 * (quantile or 0)) * error) / 2),
    }
    return sliced.select("value", _WEIGHT, **{name: terms[name] for name in names})


def _mean(term: pl.Expr) -> pl.Expr:
    return ((_WEIGHT * term).sum() / _WEIGHT.sum()).over("value")


def _centred(term: pl.Expr) -> pl.Expr:
    return term - _mean(term)
