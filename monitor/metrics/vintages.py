"""Cumulative events by months on book, for each cohort of predictions. Young cohorts go as far as they are known."""

from datetime import date
from typing import Literal

import polars as pl
from polars import col

from calibrant.monitor.config import Model
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import roll_up
from calibrant.monitor.summary.sampling import as_sampled

Cohort = Literal["month", "quarter", "year"]

MONTHS_IN: dict[Cohort, int] = {"month": 1, "quarter": 3, "year": 12}
LEAST_MONTHS = 3


def months_in_horizon(model: Model) -> int:
    return round(model.horizon_days * 12 / 365.25)


def has_vintages(model: Model) -> bool:
    """Only in a dated feed of events does no news mean no event so far."""
    is_dated = model.outcomes.is_events_only and model.outcomes.time is not None
    return is_dated and months_in_horizon(model) >= LEAST_MONTHS


def vintages(history: History, first: date | None = None, last: date | None = None) -> pl.DataFrame:
    """A row for each monthly `cohort`, named by its first day, and each `month` on book that all its rows have seen.

    Gives its rows `n`, their `events` so far and `event_rate`, and the rate `predicted` for the whole horizon.
    """
    summary = history.in_outline.select(DayStatus.MATURE, DayStatus.YOUNG, first=first, last=last)
    summary, months = summary.with_outcomes().filter(ALL_ROWS), months_in_horizon(history.model)
    day, month = col("day"), col("month")
    # The last month ends with the horizon, which may be some days off the calendar's.
    end = (
        pl.when(month == months)
        .then(day + pl.duration(days=history.model.horizon_days))
        .otherwise(day.dt.offset_by(pl.format("{}mo", month)))
    )
    # Events are dated without their weights, so a sample's other rows are counted in units of an event.
    cases = col("population")
    cells = as_sampled(summary.bins.with_columns(score=col("sum_p") / col("n")), history.is_sampled)
    days = roll_up(cells, ["day"], (), n=cases, sum_p=cases * col("score"))
    grid = days.join(pl.LazyFrame({"month": range(1, months + 1)}), how="cross").with_columns(end=end)
    so_far = (
        summary.detail.sort("day", "age")
        .select("day", end=day + pl.duration(days="age"), events=col("n").cum_sum().over("day"))
        .sort("end", "events")
    )
    grid = grid.sort("end").join_asof(so_far, on="end", by="day", check_sortedness=False)
    cohorts = grid.group_by(day.dt.truncate("1mo").alias("cohort"), "month").agg(
        pl.sum("n", "events"), pl.max("end"), predicted=pl.sum("sum_p") / pl.sum("n")
    )
    known = cohorts.filter(col("end") <= history.as_of).with_columns(event_rate=col("events") / col("n"))
    return (
        known.select("cohort", "month", col("n").round().cast(pl.Int64), "events", "event_rate", "predicted")
        .sort("cohort", "month")
        .collect()
    )


def pooled_vintages(monthly: pl.DataFrame, most: int) -> tuple[Cohort, pl.DataFrame]:
    """In the shortest cohorts of which there are at most so many; failing that, the latest years.

    Each month on book adds the rate among the rows that have reached it, so the youngest do not cut a line short.
    """
    starts = {by: monthly["cohort"].dt.truncate(f"{months}mo") for by, months in MONTHS_IN.items()}
    by: Cohort = next((by for by, start in starts.items() if start.n_unique() <= most), "year")
    added = col("events") - col("events").shift(fill_value=0).over("cohort")
    steps = monthly.with_columns(added=added, cohort=starts[by]).group_by("cohort", "month")
    steps_of = steps.agg(
        rate=pl.sum("added") / pl.sum("n"), predicted=col("predicted").dot("n") / pl.sum("n")
    )
    table = steps_of.sort("cohort", "month").select(
        "cohort",
        "month",
        event_rate=col("rate").cum_sum().over("cohort"),
        predicted=col("predicted").first().over("cohort"),
    )
    return by, table.filter(col("cohort").rank("dense", descending=True) <= most)
