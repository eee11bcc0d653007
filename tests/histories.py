"""Build a model's history from rows in memory, for tests of what comes after the store."""

from datetime import timedelta

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.history import DAYS, History
from calibrant.monitor.summary import segment_column, summarise
from calibrant.reports.wording import describe


def model_of(kind="probability", **settings):
    defaults = {
        "horizon_days": 0,
        "predictions": {"path": "rows.parquet", "time": "day", "value": "prediction"},
        "outcomes": {"value": "outcome"},
    }
    return Model.model_validate({"kind": kind} | defaults | settings)


def history_of(rows, kind="probability", name="model", as_of=None, **settings):
    """`rows` are as `summarise` takes them, but with the segment columns under their own names."""
    model = model_of(kind, **settings)
    as_of = as_of or rows["day"].max() + timedelta(model.horizon_days)
    is_mature = pl.col("day") <= as_of - timedelta(model.horizon_days)
    days = rows.group_by("day").agg(
        source_rows=pl.len(),
        rows=pl.len(),
        with_outcome=pl.count("outcome"),
        events=(pl.col("outcome") == 1).sum(),
        predicted=pl.col("prediction")
        .filter(pl.col("outcome").is_not_null() & (kind == "probability"))
        .sum(),
    )
    days = days.sort("day").with_columns(
        status=pl.when(is_mature).then(pl.lit("mature")).otherwise(pl.lit("young")),
        frozen=False,
        repeats=0,
        unobserved=0,
        targets=0,
        set_aside=[],
        arrivals=[],
    )
    rows = rows.rename({segment: segment_column(i) for i, segment in enumerate(model.segments)})
    summary = summarise(rows, kind, model.segments, extra_edges=model.exact_edges)
    return History(name, model, as_of, days.select(DAYS.names()).cast(DAYS), summary)


def words(alarm, **settings):
    return describe(alarm, model_of(**settings))
