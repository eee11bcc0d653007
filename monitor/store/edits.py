"""Whether an edit of the config changes what the stored sums mean. The days still in the source are the test."""

from datetime import date

import polars as pl

from calibrant.monitor.history import DayStatus
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.store.plan import Plan
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.store.state import OUTLINE, scan_table


def made_under(settings: MadeUnder, days: pl.DataFrame) -> pl.Expr:
    """Whether a day's sums were made to mean what they would under these settings."""
    each = {text: MadeUnder.from_json(text) for text in days["settings"].unique()}
    alike = [
        text for text, then in each.items() if then.means_the_same(settings) and then.reads_the_same(settings)
    ]
    return pl.col("settings").is_in(alike)


def with_pooling(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> pl.DataFrame:
    """Adds `pooled`: whether the day, if it is kept as it was, still counts in the figures."""
    was_pooled = pl.col("status") != DayStatus.OUTDATED
    is_undone = ~was_pooled & made_under(plan.settings, stored)
    witnesses = stored.filter(was_pooled, ~pl.col("frozen"))
    if plan.is_caught_up:
        # A day that a new filter leaves out is kept too: only a restatement gives history up.
        stored = stored.with_columns(pl.col("frozen") | ~pl.col("day").is_in(plan.days["day"].implode()))
    if (plan.is_edit or plan.is_relocated) and stored["frozen"].any():
        unchanged = _unchanged_days(plan, stored, remade)
        stored = stored.with_columns(pl.col("frozen", "held") & ~pl.col("day").is_in(sorted(unchanged)))
        if not _is_harmless(plan, witnesses, unchanged):
            return stored.with_columns(pooled=is_undone)
    return stored.with_columns(pooled=was_pooled | is_undone)


def _is_harmless(plan: Plan, witnesses: pl.DataFrame, unchanged: set[date]) -> bool:
    """`witnesses` are the stored days that the source holds whole."""
    if plan.is_caught_up:
        return witnesses.height > 0 and set(witnesses["day"]) <= unchanged
    # The source has changed meanwhile too, so a few days may differ for that reason, and young ones will.
    mature = set(witnesses.filter(status=DayStatus.MATURE)["day"])
    return len(mature & unchanged) > len(mature) / 2 if mature else not plan.is_edit


def _unchanged_days(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> set[date]:
    """The days whose sums over all rows are the same as stored."""
    assert plan.previous
    stored = stored.filter(pl.col("status") != DayStatus.OUTDATED).join(
        remade, on=["day", "arrivals"], how="semi"
    )
    if stored.is_empty() or plan.previous.settings.cell_columns != plan.settings.cell_columns:
        return set()
    before, after = (_totals(plan, days) for days in (stored, remade))
    keys = before.select(~pl.selectors.float()).columns
    both = before.join(after, on=keys, how="full", nulls_equal=True, coalesce=True)
    is_same = pl.all_horizontal(
        pl.col(name).is_close(pl.col(f"{name}_right"), rel_tol=1e-9, abs_tol=1e-9).fill_null(False)
        for name in before.drop(keys).columns
    )
    return set(stored["day"]) - set(both.filter(~is_same)["day"])


def _totals(plan: Plan, days: pl.DataFrame) -> pl.DataFrame:
    cells = scan_table(plan.folder, plan.model.kind, OUTLINE, days).filter(ALL_ROWS)
    cells = cells.join(days.lazy(), on=["day", "part"], how="semi").drop("part", "segment", "value", "bin")
    sums = pl.selectors.by_dtype(pl.Int64, pl.Float64)
    return cells.group_by(~sums).agg(sums.sum().cast(pl.Float64)).collect()
