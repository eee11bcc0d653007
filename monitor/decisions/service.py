"""Numeric models: how often the forecast covers the actual, and what to add to cover the right share."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions.cutoff import MATERIAL, thresholds
from calibrant.monitor.decisions.decision import Decision, NoServiceLevel, Question
from calibrant.monitor.decisions.shared_luck import overdispersion
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.edges import COARSE, amount_edges
from calibrant.monitor.history import History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS, SLICE, slices_of
from calibrant.monitor.summary.pooling import roll_up, weighted_mean

SHORT, LONG, SHORTFALL = pl.col("short"), pl.col("long"), pl.col("shortfall")


def decide_service_level(
    history: History, window: Window, past_advice: Sequence[Incident], question: Question
) -> Decision:
    """It raises no incident, so `past_advice` has no bearing on it."""
    costs, aim = history.model.costs, kind_of(history.model).quantile
    if (costs.short or aim) is None:
        return Decision(window=window, no_advice=NoServiceLevel.NO_TARGET)
    detail = window.summary(history).detail.filter(pl.col("weight") > 0, window.counts)
    cells = _shortfalls(detail, costs, aim or 0.5, window)
    service = None if cells.is_empty() else _service_table(cells, _daily_cover(detail), costs, window)
    if service is None or service["adjustment"][0] is None:
        return Decision(window=window, no_advice=NoServiceLevel.NOTHING_AT_STAKE)
    return Decision(window=window, service=service)


def _service_table(cells: pl.DataFrame, daily: pl.DataFrame, costs: Costs, window: Window) -> pl.DataFrame:
    """With no costs the target is the quantile that the model aims at, and nothing is priced."""
    earlier, later = cells.filter(~pl.col("later")), cells.filter("later")
    totals = cells.group_by(SLICE).agg(
        n=pl.sum("n"),
        critical_ratio=SHORT.sum() / (SHORT + LONG).sum(),
        service_level=pl.col("weight").filter(pl.col("error") >= 0).sum() / pl.sum("weight"),
        effective_rows=pl.sum("weight") ** 2 / (pl.col("weight") ** 2 / pl.col("n")).sum(),
        stakes_covered=(SHORT + LONG).filter(pl.col("error") >= 0).sum() / (SHORT + LONG).sum(),
    )
    checked = _priced(later, _adjustments(earlier)).select(*SLICE, later_cost="cost", later_saving="saving")
    table = _joined(_joined(totals, _priced(cells, _adjustments(cells))), checked).sort(SLICE)

    target, saving = pl.col("critical_ratio"), pl.col("saving")
    row_variance, luck = target * (1 - target), pl.Series(overdispersion(daily, table))
    variance = row_variance / pl.col("effective_rows") + row_variance**2 * luck
    z = (pl.col("stakes_covered") - target).abs() / variance.sqrt()
    held = pl.col("later_saving") > MATERIAL * pl.col("later_cost")
    least_share, least_z = map(pl.Series, thresholds(len(table)))
    change = (saving > pl.col("cost") * least_share) & (z >= least_z) & held
    calendar_days = pl.Series([window.of(part).calendar_days for part in slices_of(table)])
    table = table.fill_nan(None).with_columns(
        change=change.fill_null(False), saving_per_day=saving / calendar_days
    )
    if _is_confined(table, cells, window):
        table = table.with_columns(change=pl.col("change") & ~ALL_ROWS)
    money = pl.col("cost", "saving", "saving_per_day", "later_saving")
    return table.select(
        *SLICE,
        "n",
        "critical_ratio",
        "service_level",
        "adjustment",
        "floor",
        "change",
        pl.when(costs.short is not None).then(money).name.keep(),
    )


def _is_confined(table: pl.DataFrame, cells: pl.DataFrame, window: Window) -> bool:
    """Whether adjusting all rows would pay in the slice with most to save, and cost the rest money."""
    foremost = table.filter(~ALL_ROWS, "change").sort("saving", descending=True, maintain_order=True).head(1)
    if not table["change"][0] or foremost.is_empty() or slices_of(foremost)[0] in window.narrowed:
        return False
    following = _priced(cells, foremost.select(*SLICE, adjustment=table["adjustment"][0]))
    return bool(following["saving"][0] > table["saving"][0] and following["cost"][0] < table["cost"][0])


def _daily_cover(detail: pl.LazyFrame) -> pl.DataFrame:
    n = pl.col("n")
    return roll_up(detail, [*SLICE, "day"], ["n"], expected=n, events=n * (pl.col("error") >= 0)).collect()


def stakes(costs: Costs, aim: float) -> tuple[pl.Expr, pl.Expr]:
    """What it costs for all the rows of a cell to be one unit short, and one unit long."""
    if costs.per_row:
        return pl.col("short_cost"), pl.col("long_cost")
    return pl.col("weight") * (costs.short or aim), pl.col("weight") * (costs.long or 1 - aim)


def _shortfalls(detail: pl.LazyFrame, costs: Costs, aim: float, window: Window) -> pl.DataFrame:
    """Cells of actual minus forecast, with the cost per unit of being short and long in each."""
    weight, (short, long) = pl.col("weight"), stakes(costs, aim)
    shortfall = pl.col("mean_outcome") - pl.col("mean_prediction")
    return (
        detail.group_by(*SLICE, "bin", "error", later=window.is_later)
        .agg(
            pl.sum("n", "weight"),
            short=short.sum(),
            long=long.sum(),
            shortfall=(shortfall * weight).sum() / weight.sum(),
            forecast=weighted_mean("mean_prediction"),
            lowest_actual=pl.min("mean_outcome"),
            least=shortfall.min(),
            most=shortfall.max(),
        )
        .collect()
        # An amount that is never negative, such as sales, must not be forecast below 0.
        .with_columns(floor=pl.when(pl.min("lowest_actual") >= 0).then(0.0))
    )


def _adjustments(cells: pl.DataFrame) -> pl.DataFrame:
    """The shortfall at the critical ratio. Rows are taken to be spread evenly over a rounded error's step."""
    steps = amount_edges(COARSE)
    widths = pl.DataFrame({"error": steps, "width": np.gradient(steps.to_numpy())})
    stakes = pl.col("stakes")
    pooled = cells.group_by(*SLICE, "error").agg(
        SHORT.sum(),
        stakes=(SHORT + LONG).sum(),
        shortfall=weighted_mean("shortfall"),
        varies=pl.max("most") - pl.min("least") > 1e-6 * pl.col("error").first().abs(),
    )
    inside = (SHORT.sum() - stakes.cum_sum() + stakes) / stakes
    estimate = SHORTFALL + (inside - 0.5) * pl.col("width") * pl.col("varies")
    ordered = pooled.join(widths, on="error").filter(stakes > 0).sort("error", descending=True)
    found = ordered.group_by(SLICE).agg(adjustment=estimate.filter(inside <= 1 + 1e-9).first())
    # It is priced as it is printed: to three figures, with whole numbers kept whole.
    exact = pl.col("adjustment")
    return found.with_columns(
        pl.when(exact.abs() < 100).then(exact.round_sig_figs(3)).otherwise(exact.round())
    )


def _priced(cells: pl.DataFrame, adjustments: pl.DataFrame) -> pl.DataFrame:
    def cost(shortfall: pl.Expr) -> pl.Expr:
        return (SHORT * shortfall.clip(0) + LONG * (-shortfall).clip(0)).sum()

    adjustment, floor = pl.col("adjustment"), pl.col("floor")
    reaches_floor = ((adjustment < 0) & (pl.col("bin") + adjustment < floor)).any().over(SLICE)
    adjusted = (
        _joined(cells, adjustments)
        .drop_nulls("adjustment")
        .with_columns(floor=pl.when(reaches_floor).then(floor))
    )
    saving = cost(SHORTFALL) - cost(SHORTFALL - pl.max_horizontal(adjustment, floor - pl.col("forecast")))
    return adjusted.group_by(SLICE).agg(pl.first("adjustment", "floor"), cost=cost(SHORTFALL), saving=saving)


def _joined(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    return left.join(right, on=SLICE, how="left", nulls_equal=True)
