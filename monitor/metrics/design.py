"""Design effects: the variance of a figure, over what it would be if the rows were independent.

How rows depend on each other is learned once from a history. It travels with the summary as the table `design`,
which has a row for each slice and day, and so stays right when the bins are filtered or pooled.
"""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.arrays import Floats, exact_ratio
from calibrant.monitor.history import LEADS, REFERENCE_DATA_DAYS, History
from calibrant.monitor.kinds.common import SERIES
from calibrant.monitor.metrics.totals import Derivation, columns_of
from calibrant.monitor.slices import ALL_ROWS, SLICE
from calibrant.monitor.stats.dependence import (
    DailyMeans,
    Shocks,
    daily_shocks,
    over_lags,
    successive_correlation,
)
from calibrant.monitor.stats.intervals import Z, student
from calibrant.monitor.summary import Summary, roll_up

DESIGN = "design"
_INDEPENDENT = pl.LazyFrame(schema={"day": pl.Date, "segment": pl.String, "value": pl.String})
_SHOCKS = [field.name for field in fields(Shocks)]


def with_design(history: History) -> History:
    """The history, with summaries whose intervals and back-tests allow for the luck that rows share.

    Call it before any days are pooled. A second call costs nothing.
    """
    if DESIGN in history.summary.others:
        return history
    design = _learned(history)
    if history.model.predictions.lead_column:
        design = design if "span" in design.collect_schema() else _unshocked(history.in_outline.mature())
        design = _with_leads(history, design)
    others = {**history.summary.others, DESIGN: design}
    return replace(history, summary=replace(history.summary, others=others))


def with_shared_outcomes(summary: Summary, leads: pl.DataFrame) -> Summary:
    """For rows that depend on each other only so. `leads` has the forecasts to a target in each slice."""
    design = _unshocked(summary).join(leads.lazy(), SLICE, "left", nulls_equal=True)
    return replace(summary, others={**summary.others, DESIGN: design})


def _with_leads(history: History, cells: pl.LazyFrame) -> pl.LazyFrame:
    """Adds the forecasts to a target, by day and slice. A slice of one lead has one."""
    model = history.model
    is_one_lead = col("segment").is_in(list(filter(model.is_by_lead, model.segments)))
    cells = cells.join(history.days.lazy().select("day", leads=LEADS), "day")
    return cells.with_columns(leads=pl.when(is_one_lead).then(1.0).otherwise("leads"))


def _unshocked(summary: Summary) -> pl.LazyFrame:
    shocks = {f"{name}_{part}": 0.0 for name in _series(summary) for part in _SHOCKS}
    days = roll_up(summary.bins, ["day", *SLICE], ["weight"]).collect().lazy()
    return days.with_columns(**shocks, span=1.0, rescored_share=0.0)


def rescored_days(history: History) -> float:
    """On about how many prediction days one event is counted. Successive days then share 1 − 1 ÷ that of theirs."""
    table = with_design(history).summary.others[DESIGN]
    if "span" not in table.collect_schema():
        return 1
    correlation = table.select((col("rescored_share") * (1 - 1 / col("span"))).first()).collect().item()
    return float(1 / (1 - correlation))


def _learned(history: History) -> pl.LazyFrame:
    if len(history.mature_days) < 2:
        return _INDEPENDENT
    mature, span = history.in_outline.mature(), _days_in_horizon(history)
    correlation = min(_rescoring(mature), 1 - 1 / span) if span > 1 else 0
    shocks = _shocks(_usual_days(history), correlation)
    if not correlation and not any(shocks[f"{name}_variance"].count() for name in _series(mature)):
        return _INDEPENDENT
    # A slice that shows no shocks of its own, being small or new, is taken to have those of all rows.
    overall = shocks.filter(ALL_ROWS).drop(SLICE).to_dicts()
    filled = [col(name).fill_null(value or 0.0) for row in overall for name, value in row.items()]
    days = roll_up(mature.bins, ["day", *SLICE], ["weight"]).collect().lazy()
    return days.join(shocks.lazy(), SLICE, "left", nulls_equal=True).with_columns(
        *filled, span=pl.lit(span), rescored_share=pl.lit(correlation and correlation / (1 - 1 / span))
    )


def _usual_days(history: History) -> Summary:
    """The reference period, so that a later drift is not taken for luck. Without one, every day."""
    reference = history.reference
    is_usable = reference and history.mature_days.is_between(*reference).sum() >= REFERENCE_DATA_DAYS
    usual = history.in_outline.mature(*(reference if reference and is_usable else ()))
    return (
        replace(usual, bins=_with_leads(history, usual.bins))
        if history.model.predictions.lead_column
        else usual
    )


def _days_in_horizon(history: History) -> float:
    """On how many prediction days an account could be scored for one event."""
    horizon, gaps = history.model.horizon_days, np.diff(history.mature_days.to_physical().to_numpy())
    return float((horizon + 1) / near.mean()) if len(near := gaps[gaps <= horizon]) else 1.0


def _series(summary: Summary) -> list[str]:
    return list(summary.declared.formulas.series)


def _daily(summary: Summary, keys: Sequence[str], sums: set[str]) -> tuple[pl.DataFrame, dict[str, Floats]]:
    """The distinct `keys`, and each sum as an array of days by those keys."""
    sums = {"weight", "weight_sq", *sums}
    cells = Derivation.of(sums, summary.declared.formulas.of_cells).apply(summary.bins)
    if "leads" in cells.collect_schema():  # as one row with the weight of them all, so that they are no shock
        cells = cells.with_columns(col("^(weight_sq|w2_.*)$") * col("leads"))
    table = roll_up(cells, ["day", *keys], sums).collect()
    day, series = (
        table.select(pl.struct(of).rank("dense") - 1).to_series().to_numpy() for of in ("day", keys)
    )
    arrays = np.zeros((len(sums), day.max(initial=0) + 1, series.max(initial=0) + 1))
    arrays[:, day, series] = table.select(sums).to_numpy().T
    return table.select(keys)[np.unique(series, return_index=True)[1]], dict(zip(sums, arrays, strict=True))


def _means(sums: dict[str, Floats], series: str) -> DailyMeans:
    return DailyMeans(*(sums[name] for name in ("weight", "weight_sq", *SERIES[series])))


def _rescoring(mature: Summary) -> float:
    """Band by band, which multiplies the evidence and leaves shocks less of a part."""
    bands = mature.filter(ALL_ROWS).bins.with_columns(band=mature.declared.outline_bin)
    _, sums = _daily(replace(mature, bins=bands), ["band"], {*SERIES["bias"], "w2_quartic_error"})
    quartic, squares, weight = (
        sums[name].sum(0) for name in ("w2_quartic_error", "w2_sq_error", "weight_sq")
    )
    return successive_correlation(_means(sums, "bias"), exact_ratio(quartic * weight, squares**2))


def _shocks(usual: Summary, shared_with_next: float) -> pl.DataFrame:
    """A row for each slice. Null where it shows none."""
    names, scale = _series(usual), usual.declared.formulas.shock_scale
    scaled_by = columns_of([scale])
    slices, sums = _daily(usual, SLICE, scaled_by.union(*(SERIES[name] for name in names)))
    overall = pl.DataFrame({name: sums[name].sum(axis=0) for name in ("weight", *scaled_by)})
    scales = overall.with_columns(scale=scale.fill_nan(0))["scale"].to_numpy()
    found = {
        f"{name}_{part}": values
        for name in names
        for part, values in vars(daily_shocks(_means(sums, name), scales, shared_with_next)).items()
    }
    return slices.hstack(pl.DataFrame(found, nan_to_null=True))


def group_designs(summary: Summary, keys: Sequence[str]) -> pl.LazyFrame | None:
    """For each group of periods and slices, what `design_effect` needs. None where rows are independent.

    `recounts` is the design effect of rescoring, and of forecasts that share an outcome, which are taken to err
    alike. NAME_shock is the variance that shocks give the group's mean, on NAME_degrees degrees of freedom.
    """
    table = summary.others.get(DESIGN)
    if table is None or "span" not in table.collect_schema():
        return None
    days = (col("weight").sum() ** 2 / (col("weight") ** 2).sum()).fill_nan(1).clip(1)
    leads = (col("weight") * col("leads")).sum() / col("weight").sum()
    leads = leads.fill_nan(1) if "leads" in table.collect_schema() else pl.lit(1.0)
    firsts = pl.exclude("day", "weight", "leads").first()
    groups = table.group_by(keys).agg(firsts, days=days, leads=leads).collect()
    count, span = groups["days"].to_numpy(), groups["span"].to_numpy()
    lags = np.arange(1, count.max(initial=1))
    shared = groups["rescored_share"].to_numpy() * over_lags(count, (1 - lags / span[:, None]).clip(0))
    found = {"recounts": (1 + shared) * groups["leads"].to_numpy()}
    for name in _series(summary):
        shocks = Shocks(*(groups[f"{name}_{part}"].to_numpy() for part in _SHOCKS))
        lasting = shocks.autocovariance * over_lags(count, shocks.decay[:, None] ** (lags - 1))
        found[f"{name}_shock"] = (shocks.variance + lasting) / count
        found[f"{name}_degrees"] = shocks.degrees_of_freedom.clip(1)
    return groups.select(keys).hstack(pl.DataFrame(found)).lazy()


def design_effect(from_shocks: pl.Expr, degrees: pl.Expr) -> pl.Expr:
    """Raised by (t ÷ z)², after Korn and Graubard, on the Satterthwaite degrees of freedom of the whole."""
    effect = col("recounts") + from_shocks
    return effect * (student(degrees * (effect / from_shocks) ** 2) / Z) ** 2


def _of_mean(name: str) -> pl.Expr:
    rows = col("effective_rows")
    effect = design_effect(col(f"{name}_shock") * col("shock_scale") * rows, col(f"{name}_degrees"))
    # What all of a group's rows share is missing from their own spread.
    hidden = col("recounts") + col(f"{name}_shock") * col("shock_scale") * rows
    return (effect * (rows - 1) / (rows - hidden).clip(1)).fill_nan(1).clip(1)


# A shock moves a day's rows together, which leaves their order and their slope as they were.
DEPENDENT = {f"{name}_design_effect": _of_mean(name) for name in SERIES} | {
    "order_design_effect": col("recounts")
}
INDEPENDENT = dict.fromkeys(DEPENDENT, pl.lit(1.0))


def distinct_events(history: History, days: pl.Series) -> int:
    """The fewest different events that a dated feed can have on these days, where its cases are rescored.

    Each date has at least as many as any one day counts on it, and no more if that day scored every case.
    """
    arrivals = history.days.filter(col("day").is_in(days.implode()))["arrivals"].explode().struct.unnest()
    return int(arrivals.group_by("dated").max()["rows"].sum())
