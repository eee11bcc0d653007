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
from calibrant.monitor.metrics.pool import with_rank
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
    theirs = _influences(rows[champion], names, segments, quantile)
    figures = metrics.filter(model=champion).select(*SLICE, col(names).name.prefix("their_"))
    tables = []
    for challenger in challengers:
        ours = _influences(rows[challenger], names, segments, quantile)
        gaps = ours.with_columns(ours[name] - theirs[name] for name in names)
        spread = gaps.group_by(SLICE).agg(
            *_variances(names),
            effective_rows=_WEIGHT.sum() ** 2 / (_WEIGHT**2).sum(),
        )
        table = metrics.filter(model=challenger)
        for other in (figures, spread):
            table = table.join(other, on=SLICE, nulls_equal=True, maintain_order="left")
        columns = [column for name in names for column in _difference(name, METRICS[kind][name])]
        tables.append(table.select("model", *SLICE, pl.lit(champion).alias("against"), *columns))
    return pl.concat(tables)


def _variances(names: Sequence[str]) -> list[pl.Expr]:
    return [
        (((_WEIGHT * col(name)) ** 2).sum() / _WEIGHT.sum() ** 2).alias(f"{name}_variance") for name in names
    ]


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
    rows: pl.DataFrame, names: Sequence[str], segments: Sequence[str], quantile: float | None
) -> pl.DataFrame:
    """Every row once for each slice it is in, always in the same order."""
    slices = [
        (None, pl.lit(None, pl.String)),
        *((name, col(segment_column(i))) for i, name in enumerate(segments)),
    ]
    stacked = pl.concat(
        rows.lazy().select(_P.cast(pl.Float64), _Y, _WEIGHT, segment=pl.lit(segment, pl.String), value=value)
        for segment, value in slices
    ).with_row_index()
    if "auc" in names:
        stacked = with_rank(stacked, SLICE, "prediction", _WEIGHT * (1 - _Y), "among_others")
        stacked = with_rank(stacked, SLICE, "prediction", _WEIGHT * _Y, "among_events").sort("index")
    error = _P - _Y
    placement = pl.when(_Y == 1).then("among_others").otherwise(1 - col("among_events"))
    own_class = pl.when(_Y == 1).then(_mean(_Y)).otherwise(1 - _mean(_Y))
    likelihood = pl.when(_Y == 1).then(_P).otherwise(1 - _P).clip(LOG_LOSS_CLIP, 1)
    terms = {
        "brier": _centred(error**2),
        "log_loss": _centred(-likelihood.log()),
        "auc": _centred(placement) / own_class,
        "mae": _centred(error.abs()),
        "rmse": (_centred(error**2) / (2 * _mean(error**2).sqrt())).fill_nan(0),
        "pinball": _centred((error.abs() + (1 - 2 * (quantile or 0)) * error) / 2),
    }
    return stacked.select(*SLICE, _WEIGHT, **{name: terms[name] for name in names}).collect(
        engine="in-memory"
    )


def _mean(term: pl.Expr) -> pl.Expr:
    return ((_WEIGHT * term).sum() / _WEIGHT.sum()).over(SLICE)


def _centred(term: pl.Expr) -> pl.Expr:
    return term - _mean(term)
