"""Compute metrics for each slice and period of a summary."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Self

import polars as pl
from polars import col

from calibrant.monitor.config import Model
from calibrant.monitor.history import History
from calibrant.monitor.kinds import Kind, Metric, kind_of
from calibrant.monitor.kinds.metric import Undefined
from calibrant.monitor.metrics.design import DEPENDENT, INDEPENDENT, group_designs, with_design
from calibrant.monitor.metrics.periods import GROUP, Period, with_period
from calibrant.monitor.metrics.totals import Derivation, columns_of, totals
from calibrant.monitor.slices import SLICE
from calibrant.monitor.summary import Summary, roll_up

TENTHS = tuple(tenth / 10 for tenth in range(1, 10))
WEIGHTLESS = Undefined("the weights add up to 0", col("weight") == 0)


@dataclass(frozen=True)
class MetricSettings:
    """What some metrics need to know of the model."""

    bands: tuple[float, ...] | None = None
    quantile: float | None = None
    variables: int | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        short, long = model.costs.short, model.costs.long
        ratio = short / (short + long) if isinstance(short, float) and isinstance(long, float) else None
        return cls(model.bands, ratio or model.quantile, model.variables)


_NO_SETTINGS, _EVERY_SLICE = MetricSettings(), pl.lit(True)


def metrics(
    summary: Summary,
    by: Period | pl.Expr = "all",
    *,
    only: Collection[str] | None = None,
    settings: MetricSettings = _NO_SETTINGS,
    reference: Summary | None = None,
    keys: tuple[str, ...] = GROUP,
    workings: tuple[str, ...] = (),
    of_outputs: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """A row for each period and slice that has outcomes: `period`, `segment`, `value`, `n` and the metrics.

    Beside each metric NAME stand NAME_reason, for when it is null, and for some NAME_low and NAME_high.
    `interval_reason` says why intervals are missing, and `estimates` lists the figures that rest on bins.
    `by` may be an expression of `day`; days for which it is null are left out. `only` names the metrics
    wanted, and the rest then cost nothing. `reference` gives each slice's baseline its mean.
    `workings` names totals behind the metrics, such as a variance, to give as they are.
    `of_outputs` has the metrics of the model's outputs, where the summary lacks their tables.
    """
    is_whole, is_daily = (isinstance(by, str) and by == period for period in ("all", "day"))
    kind, asked = summary.declared, (summary, by, keys)
    keys = keys[1:] if is_whole else keys  # even a period that never varies makes pooling a quarter slower
    summary = with_period(summary.with_outcomes(), by)
    design_keys = [key for key in keys if key in GROUP]
    designs = group_designs(summary, design_keys)
    names = tuple(kind.metrics if only is None else dict.fromkeys(only))
    plan = _plan(kind, names, workings, summary.exact, designs is not None)

    given = {name: pl.lit(getattr(settings, name), pl.Float64) for name in ("quantile", "variables")}
    averaged = {f"mean_{name}_of_outputs": name for name in (kind.outputs.averaged if kind.outputs else ())}
    wanted = plan.derivation.inputs - {*given, *averaged, "reference_mean"}
    wanted -= set() if designs is None else set(designs.collect_schema())
    bands = summary.exact_edges(TENTHS if settings.bands is None else settings.bands)
    table = totals(summary, keys, wanted, bands, summary.exact or is_daily).with_columns(**given)
    if designs is not None:
        table = table.join(designs, design_keys, "left", nulls_equal=True)
    for name in averaged.keys() & plan.derivation.inputs:
        each = _of_outputs(*asked, averaged[name]) if of_outputs is None else of_outputs.lazy()
        means = each.group_by(keys).agg(pl.mean(averaged[name]).alias(name))
        table = table.join(means, keys, "left", nulls_equal=True)
    if "reference_mean" in plan.derivation.inputs:
        table = _with_reference_mean(table, reference)
    period = [pl.lit(None, pl.Date).alias("period")] if is_whole else []
    raw = plan.derivation.apply(table.collect().lazy()).select(*keys, *plan.raw)
    # On a row for each group, to plan and stream these many formulas would take longer than to work them out.
    shown = raw.sort(keys).select(*period, *keys, *plan.shown)
    return shown.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())


def _of_outputs(summary: Summary, by: Period | pl.Expr, keys: tuple[str, ...], name: str) -> pl.LazyFrame:
    return metrics(summary.of_outputs(), by, only=[name], keys=(*keys, "output")).lazy()


@dataclass(frozen=True)
class _Plan:
    """From a group's totals to its `raw` metrics, and from those to the columns `shown`."""

    derivation: Derivation
    raw: list[pl.Expr]
    shown: list[pl.Expr]


@cache
def _plan(
    kind: Kind, names: tuple[str, ...], workings: tuple[str, ...], exact: bool, is_dependent: bool
) -> _Plan:
    formulas, chosen = kind.formulas, {name: kind.metrics[name] for name in names}
    raw = [col("n"), *map(col, workings), first_reason([formulas.no_interval]).alias("interval_reason")]
    raw += [column for name, metric in chosen.items() for column in _raw(name, metric)]
    effects = {**DEPENDENT, "shock_scale": formulas.shock_scale} if is_dependent else INDEPENDENT
    estimates = [name for name, metric in chosen.items() if metric.estimate and not exact]
    shown = [
        col("n").cast(pl.Int64),
        *(column for name, metric in chosen.items() for column in _shown(name, metric)),
        *map(col, workings),
        col("interval_reason"),
        pl.lit(estimates, pl.List(pl.String)).alias("estimates"),
    ]
    return _Plan(Derivation.of(columns_of(raw), {**formulas.of_totals, **effects}), raw, shown)


def model_metrics(
    history: History,
    by: Period | pl.Expr = "all",
    *,
    first: date | None = None,
    last: date | None = None,
    only: Collection[str] | None = None,
    slices: pl.Expr = _EVERY_SLICE,
) -> pl.DataFrame:
    """The `metrics` of a model's mature days, under its own settings and reference period."""
    history = with_design(history)
    # The outline holds the same sums, so the full bins are read only by formulas that tell bins apart.
    outline, settings = history.in_outline, MetricSettings.of(history.model)
    needs_bins = "bin" in kind_of(history.model).formulas.cell_keys
    summary = (history if needs_bins else outline).mature(first, last)
    reference = outline.mature(*history.reference).filter(slices) if history.reference else None
    return metrics(summary.filter(slices), by, only=only, settings=settings, reference=reference)


def _with_reference_mean(table: pl.LazyFrame, reference: Summary | None) -> pl.LazyFrame:
    if reference is None:
        return table.with_columns(reference_mean=pl.lit(None, pl.Float64))
    outcome = reference.declared.formulas.of_cells.get("mean_outcome", col("mean_outcome"))
    cells = reference.with_outcomes().bins.with_columns(mean_outcome=outcome).filter(col("weight") > 0)
    means = roll_up(cells, SLICE, ["mean_outcome"]).rename({"mean_outcome": "reference_mean"})
    return table.join(means, SLICE, "left", nulls_equal=True)


def first_reason(undefined: Sequence[Undefined]) -> pl.Expr:
    """Null where none applies."""
    return pl.coalesce(pl.when(when).then(pl.lit(reason)) for reason, when in undefined)


def _raw(name: str, metric: Metric) -> list[pl.Expr]:
    """A metric's columns, before what is undefined is blanked."""
    if metric.counts_rows:
        return [metric.value.cast(pl.Int64).alias(name)]
    ends = metric.interval._asdict() if metric.interval else {}
    bounds = (bound.alias(f"{name}_{end}") for end, bound in ends.items())
    reason = first_reason([WEIGHTLESS, *metric.undefined]).alias(f"{name}_reason")
    return [metric.value.alias(name), *bounds, reason]


def _shown(name: str, metric: Metric) -> list[pl.Expr]:
    if metric.counts_rows:
        return [col(name)]
    reason = col(f"{name}_reason")
    is_defined = reason.is_null() & col(name).is_finite()
    is_bounded = is_defined if metric.always_bounded else is_defined & col("interval_reason").is_null()
    bounds = [col(f"{name}_low"), col(f"{name}_high")] if metric.interval else []
    too_extreme = pl.lit("the figures are too extreme to compute it")
    return [
        pl.when(is_defined).then(col(name)),
        *(pl.when(is_bounded, bound.is_finite()).then(bound) for bound in bounds),
        pl.when(is_defined).then(reason).otherwise(reason.fill_null(too_extreme)),
    ]
