"""Reduce rows to a summary."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.summary.edges import (
    COARSE,
    FINE,
    amount_edges,
    bin_index,
    outline_group,
    round_errors,
    score_edges,
)
from calibrant.monitor.summary.tables import MEANS, SLICE, Summary, recentred, weighted_mean

LOG_LOSS_CLIP = 1e-15

# Without weights these sums equal others, so they are neither computed nor stored, but copied.
UNWEIGHTED_TWINS = {
    "weight": "n",
    "weight_sq": "n",
    "weighted_p": "sum_p",
    "weighted_p2": "sum_p2",
    "w2_error": "sum_error",
    "w2_abs_error": "abs_error",
    "w2_sq_error": "sq_error",
}

Pool = Callable[[pl.LazyFrame, list[str]], pl.LazyFrame]


def segment_column(position: int) -> str:
    """Rows carry segments under these names, which no user's column can clash with."""
    return f"segment_{position}"


def summarise(
    rows: pl.DataFrame,
    kind: Kind,
    segments: Sequence[str] = (),
    *,
    extra_edges: tuple[float, ...] = (),
    exact: bool = False,
) -> Summary:
    """Summarise usable rows.

    Rows hold `day`, `prediction`, `outcome` (null for none) and a `segment_column` for each segment.
    They may hold `weight`, `age`, and `cost` (of misjudging the row) or `short_cost` and `long_cost`.
    """
    carried = ["day", *map(segment_column, range(len(segments)))]
    per_slice = partial(_per_slice, segments=segments)
    if kind == "probability":
        bins = _bin(rows["prediction"], None if exact else score_edges(extra_edges))
        terms = rows.select(*carried, bin=bins, **_probability_terms(rows.columns))
        age = pl.col("age") if "age" in rows else pl.lit(None, pl.Int32)
        events = rows.lazy().filter(pl.col("outcome") == 1, age.is_not_null())
        ages = events.select(*carried, age=age.cast(pl.Int32), n=pl.lit(1, pl.Int64)).collect()
        cells = with_weights(per_slice(terms, ["bin", "outcome"], _add))
        return Summary(kind, cells, per_slice(ages, ["age"], _add), exact)

    rows = rows.with_columns(pl.col("prediction", "outcome").cast(pl.Float64))
    bins = _bin(rows["prediction"], None if exact else amount_edges(FINE))
    terms = rows.select(*carried, bin=bins, **_numeric_terms(rows.columns))
    errors = per_slice(_errors(rows, carried, exact), ["bin", "error"], _keep_rows if exact else _add)
    return Summary(
        kind,
        with_weights(per_slice(terms, ["bin", "known"], _keep_rows if exact else _add_moments)),
        errors,
        exact,
    )


def add_summaries(one: Summary, other: Summary) -> Summary:
    """The summary of both sets of rows together."""

    def added(table: str, keys: list[str], pool: Pool) -> pl.LazyFrame:
        both = pl.concat([getattr(one, table), getattr(other, table)])
        return pool(both, ["day", *SLICE, *keys]).select(both.collect_schema().names()).collect().lazy()

    if one.kind == "probability":
        return Summary(one.kind, added("bins", ["bin", "outcome"], _add), added("detail", ["age"], _add))
    errors = added("detail", ["bin", "error"], _add)
    return Summary(one.kind, added("bins", ["bin", "known"], _add_moments), errors)


def outline(summary: Summary) -> pl.LazyFrame:
    """`bins` merged into a few a slice and day, for what reads the whole history. Amounts get one bin."""
    if summary.kind == "probability":
        lower = pl.min("bin").over(outline_group(pl.col("bin")))
        return _add(summary.bins.with_columns(bin=lower), ["day", *SLICE, "bin", "outcome"])
    return _add_moments(summary.bins.with_columns(bin=0.0), ["day", *SLICE, "bin", "known"])


def with_weights(cells: pl.LazyFrame) -> pl.LazyFrame:
    present = cells.collect_schema()
    twins = UNWEIGHTED_TWINS.items()
    return cells.with_columns(
        pl.col(twin).cast(pl.Float64).alias(name)
        for name, twin in twins
        if twin in present and name not in present
    )


def _bin(predictions: pl.Series, edges: pl.Series | None) -> pl.Series:
    if edges is None:
        # Through text, a float32 0.7 becomes 0.7 and not 0.69999999, which is in the band below.
        return (predictions.cast(pl.String) if predictions.dtype == pl.Float32 else predictions).cast(
            pl.Float64
        )
    return edges.gather(bin_index(predictions, edges))


def _weight(columns: list[str]) -> pl.Expr:
    return pl.col("weight") if "weight" in columns else pl.lit(1.0)


def _probability_terms(columns: list[str]) -> dict[str, pl.Expr]:
    p, outcome, weight = pl.col("prediction").cast(pl.Float64), pl.col("outcome"), pl.col("weight")
    likelihood = pl.when(outcome == 1).then(p).when(outcome == 0).then(1 - p)
    log_loss = -likelihood.clip(LOG_LOSS_CLIP, 1 - LOG_LOSS_CLIP).log()
    terms = {"outcome": outcome.cast(pl.Int8), "n": pl.lit(1, pl.Int64), "sum_p": p, "sum_p2": p * p}
    if "weight" in columns:
        terms |= {
            "weight": weight,
            "weight_sq": weight**2,
            "weighted_p": weight * p,
            "weighted_p2": weight * p * p,
        }
    terms["weighted_log_loss"] = _weight(columns) * log_loss
    if "cost" in columns:
        cost = _weight(columns) * pl.col("cost")
        terms |= {"cost": cost, "cost_sq": cost**2}
    return terms


def _numeric_terms(columns: list[str]) -> dict[str, pl.Expr]:
    outcome, weight = pl.col("outcome"), _weight(columns)
    error = pl.col("prediction") - outcome
    terms = {
        "known": outcome.is_not_null(),
        "n": pl.lit(1, pl.Int64),
        "zero_outcomes": (outcome == 0).cast(pl.Int64),
        "weight": weight,
        "mean_prediction": pl.col("prediction"),
        "mean_outcome": outcome,
        **dict.fromkeys(("m2_prediction", "m2_outcome", "co_moment"), pl.lit(0.0)),
        "sum_error": weight * error,
        "abs_error": weight * error.abs(),
        "sq_error": weight * error**2,
        "w2_quartic_error": (weight * error**2) ** 2,
        "abs_outcome": weight * outcome.abs(),
        "pct_error": pl.when(outcome != 0).then(weight * (error / outcome).abs()),
        "pct_weight": pl.when(outcome != 0).then(weight),
    }
    if "weight" in columns:
        terms |= {f"w2_{name}": weight * terms[name] for name in ("abs_error", "sq_error")}
        terms |= {"weight_sq": weight**2, "w2_error": weight * terms["sum_error"]}
    return terms


def _errors(rows: pl.DataFrame, carried: list[str], exact: bool) -> pl.DataFrame:
    rows = rows.drop_nulls("outcome")
    errors, weight = rows["prediction"] - rows["outcome"], _weight(rows.columns)
    return rows.select(
        *carried,
        bin=_bin(rows["prediction"], None if exact else amount_edges(COARSE)),
        error=errors if exact else round_errors(errors),
        n=pl.lit(1, pl.Int64),
        weight=weight,
        mean_prediction="prediction",
        mean_outcome="outcome",
        **{name: weight * pl.col(name) for name in ("short_cost", "long_cost") if name in rows},
    )


def _add(cells: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    names = (name for name in cells.collect_schema() if name not in keys)
    return cells.group_by(keys).agg(
        **{name: weighted_mean(name) if name in MEANS else pl.sum(name) for name in names}
    )


def _add_moments(cells: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    # Two plain passes take a third of the time of one pass with the means nested in it.
    means = cells.with_columns(weighted_mean(name).over(keys).alias(f"pooled_{name}") for name in MEANS)
    centred = means.with_columns(**recentred(*(pl.col(f"pooled_{name}") for name in MEANS)))
    return _add(centred.select(cells.collect_schema().names()), keys)


def _keep_rows(cells: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    return cells.select(*keys, pl.exclude(keys))


def _per_slice(terms: pl.DataFrame, keys: list[str], pool: Pool, segments: Sequence[str]) -> pl.LazyFrame:
    """Pool the rows once for each segment column; the total comes from the first column's cells."""
    columns = [segment_column(position) for position in range(len(segments))]
    keys = ["day", *keys]
    by_value = [
        pool(terms.lazy().rename({column: "value"}).drop(columns, strict=False), ["value", *keys])
        .with_columns(pl.col("value").cast(pl.String), segment=pl.lit(segment))
        .collect()
        .lazy()
        for segment, column in zip(segments, columns, strict=True)
    ]
    total = pool(by_value[0].drop(SLICE) if by_value else terms.lazy(), keys)
    total = total.with_columns(**dict.fromkeys(SLICE, pl.lit(None, pl.String)))
    tables = [table.select("day", *SLICE, pl.exclude("day", *SLICE)) for table in (total, *by_value)]
    return pl.concat(tables).collect().lazy()
