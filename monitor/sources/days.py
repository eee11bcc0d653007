"""Turn the joined rows of some days into usable rows, and account for every one that is not."""

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.repeats import IDS, drop_repeats
from calibrant.monitor.sources.screening import Reason, faults, split


def usable_days(rows: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows ready for `summarise`, and the counts of each day."""
    events_only = model.outcomes.is_events_only
    outcome = pl.col("outcome")
    observed = pl.col("observed").fill_null(False) if "observed" in rows else pl.lit(True)
    dated = pl.col("outcome_day") if "outcome_day" in rows else pl.lit(None, pl.Date)
    # A declined case has no outcome, and may well have no exposure or cost either.
    amounts = pl.selectors.matches("^weight$|_cost$")
    rows = rows.with_columns(
        amounts.fill_null(pl.when(~observed).then(0)), outcome=pl.when(observed).then(outcome)
    )
    rows = drop_repeats(rows, events_only)
    has_arrived = outcome != 0 if events_only and model.outcomes.time else outcome.is_not_null()
    arrivals = _tally(
        rows.lazy().filter(has_arrived).select("day", dated=dated), "dated", "arrivals", pl.len()
    )

    tests = [(Reason.AMBIGUOUS, pl.col("ambiguous")), *faults(model.kind, ["prediction"], rows.columns)]
    if model.outcomes.path:
        tests.append((Reason.NO_ID, pl.any_horizontal(IDS.is_null())))
    if model.outcomes.time:
        tests.append((Reason.UNDATED_OUTCOME, has_arrived & dated.is_null()))
    usable, unusable = split(rows, tests)
    if events_only:
        usable = usable.with_columns(outcome=pl.when(observed).then(outcome.fill_null(0)))
    if model.outcomes.time:
        usable = usable.with_columns(age=(dated - pl.col("day")).dt.total_days())
    if "false_negative_cost" in usable:
        usable = usable.with_columns(
            cost=pl.when(outcome == 1)
            .then("false_negative_cost")
            .when(outcome == 0)
            .then("false_positive_cost")
        )

    counts = (
        usable.lazy()
        .select(
            "day",
            predicted=pl.when(outcome.is_not_null()).then(pl.col("prediction").cast(pl.Float64)),
            has_outcome=outcome.is_not_null(),
            is_unobserved=~observed,
            is_event=outcome == 1,
        )
        .group_by("day")
        .agg(
            rows=pl.len(),
            with_outcome=pl.sum("has_outcome"),
            unobserved=pl.sum("is_unobserved"),
            events=pl.sum("is_event") if model.kind == "probability" else 0,
            predicted=pl.sum("predicted"),
        )
    )
    return usable, _beside(counts, _tally(unusable.lazy(), "reason", "set_aside", pl.len()), arrivals)


def add_counts(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The counts of a day that was read in shards."""
    both = pl.concat([one, other]).lazy()
    set_aside, arrivals = (
        _tally(both.select("day", name).explode(name).drop_nulls(name).unnest(name), by, name, pl.sum("rows"))
        for name, by in (("set_aside", "reason"), ("arrivals", "dated"))
    )
    return _beside(both.group_by("day").agg(pl.selectors.numeric().sum()), set_aside, arrivals)


def _tally(rows: pl.LazyFrame, by: str, name: str, count: pl.Expr) -> pl.LazyFrame:
    counts = rows.group_by("day", by).agg(rows=count.cast(pl.Int64)).sort(by)
    return counts.group_by("day").agg(pl.struct(by, "rows").alias(name))


def _beside(counts: pl.LazyFrame, set_aside: pl.LazyFrame, arrivals: pl.LazyFrame) -> pl.DataFrame:
    joined = counts.join(set_aside, on="day", how="full", coalesce=True).join(arrivals, on="day", how="left")
    return joined.with_columns(
        pl.col("arrivals", "set_aside").fill_null([]),
        pl.col("predicted").fill_null(0),
        pl.selectors.integer().cast(pl.Int64).fill_null(0),
    ).collect()
