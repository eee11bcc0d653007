"""Agreement from the first night, and paired differences as outcomes mature."""

from datetime import date

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.config import Model
from calibrant.monitor.drift.overlap import event_overlap
from calibrant.monitor.evaluation.comparison import difference_from, verdict
from calibrant.monitor.history import HAS_FIGURES, REFERENCE_EVENTS, DayStatus, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.releases.losses import COST, GROUP, auc_by_day, loss_by_day
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.stats.sequences import daily_margin
from calibrant.monitor.summary.shadows import SIDES
from calibrant.monitor.summary.tables import PAIRS, RANKS

ALPHA = 0.05


def compared(model: Model) -> dict[str, str]:
    """The label of each metric on which its shadows are judged."""
    kind = kind_of(model)
    is_priced = model.costs.false_positive is not None and model.costs.cutoff_in_use is not None
    return {name: kind.metrics[name].label for name in kind.compared} | (
        {COST: "Cost a case"} if is_priced else {}
    )


def alpha(model: Model) -> float:
    """The chance of error that each metric's verdict on all rows is allowed, by Bonferroni's rule."""
    return ALPHA / len(compared(model))


def compare_shadows(history: History, first: date | None = None, last: date | None = None) -> pl.DataFrame:
    """A row for each shadow and slice, if these days have any. docs/releases.md describes the columns."""
    if PAIRS not in history.shadows or history.model.outputs:
        return pl.DataFrame()
    model = history.model
    days = history.days.filter(col("day").is_between(first or date.min, last or date.max))
    usable = days.filter(~col("status").is_in([DayStatus.WITHHELD, DayStatus.OUTDATED]))["day"]
    pairs = history.shadows[PAIRS].filter(col("day").is_in(usable.implode())).collect()
    if pairs.is_empty():
        return pl.DataFrame()
    is_mature = col("day").is_in(days.filter(HAS_FIGURES)["day"].implode())
    agreement, known = _agreement(pairs, is_mature & col("known"), model), pairs.filter(is_mature, "known")
    table = agreement.join(_evidence(known, model), GROUP, "left", nulls_equal=True)
    overlap = event_overlap(history)
    for name in compared(model):
        if name == "auc":
            by_day = auc_by_day(history.shadows[RANKS].filter(is_mature).collect(), model)
        else:
            by_day = loss_by_day(name, known, model)
        table = _with_sides(table, name, by_day, overlap)
    return table.select(*agreement.columns, *_verdicts(model)).sort(GROUP)


def _evidence(known: pl.DataFrame, model: Model) -> pl.DataFrame:
    """Whether each group `is_enough` for a verdict, and the chance of error that it is allowed."""
    n, events = pl.sum("n"), pl.sum("events")
    rarer = pl.min_horizontal(events, n - events) if kind_of(model).has_labels else n
    sharing = pl.when(ALL_ROWS).then(1).otherwise((~ALL_ROWS).sum().over("challenger"))
    return (
        known.group_by(GROUP)
        .agg(is_enough=rarer >= REFERENCE_EVENTS)
        .with_columns(alpha=alpha(model) / sharing)
    )


def _agreement(pairs: pl.DataFrame, is_known: pl.Expr, model: Model) -> pl.DataFrame:
    def mean(name: str) -> pl.Expr:
        return (pl.sum(name) / pl.sum("weight")).fill_nan(None)

    def spread(side: str) -> pl.Expr:
        """Null where it is only rounding."""
        variance = mean(f"{side}_squares") - mean(f"{side}_sum") ** 2
        return pl.when(variance > 1e-10 * mean(f"{side}_squares")).then(variance.sqrt())

    covariance = mean("product") - mean("live_sum") * mean("shadow_sum")
    figures = {
        "first_day": pl.min("day"),
        "last_day": pl.max("day"),
        "scored": pl.sum("n"),
        "mean_prediction": mean("shadow_sum"),
        "mean_prediction_live": mean("live_sum"),
        "mean_gap": mean("gap"),
        "correlation": (covariance / spread("live") / spread("shadow")).clip(-1, 1),
    }
    if (cutoff := model.costs.cutoff_in_use) is not None:
        n, flagged, cleared = (
            col(name).filter(cutoff=cutoff).sum() for name in ("n", "newly_flagged", "newly_cleared")
        )
        figures |= {
            "cutoff": pl.lit(cutoff),
            "newly_flagged": pl.when(n > 0).then(flagged),
            "newly_cleared": pl.when(n > 0).then(cleared),
            "same_side": (1 - (flagged + cleared) / n).fill_nan(None),
        }
    return pairs.group_by(GROUP).agg(**figures, n=col("n").filter(is_known).sum())


def _with_sides(table: pl.DataFrame, name: str, days: pl.DataFrame, overlap: float) -> pl.DataFrame:
    """Adds NAME, NAME_live and NAME_margin, from a metric's errors by day."""
    spacing = col("day").diff().dt.total_days().median().fill_null(1)
    groups = (
        days.sort("day")
        .group_by(GROUP)
        .agg("error", "size", pl.first(*SIDES, "least_variance"), spacing=spacing)
    )
    groups = groups.join(table.select(*GROUP, "alpha"), GROUP, nulls_equal=True)
    margins = [
        daily_margin(np.array(group.pop("error")), np.array(group.pop("size")), overlap=overlap, **group)
        for group in groups.drop(*GROUP, *SIDES).to_dicts()
    ]
    own = [
        col("shadow").alias(name),
        col("live").alias(f"{name}_live"),
        pl.lit(pl.Series(f"{name}_margin", margins, pl.Float64)),
    ]
    return table.join(groups.select(*GROUP, *own), GROUP, "left", nulls_equal=True)


def _verdicts(model: Model) -> list[pl.Expr]:
    columns = []
    for name in compared(model):
        difference, margin = difference_from(col(name), col(f"{name}_live")), col(f"{name}_margin")
        margin = pl.when("is_enough", margin.is_finite()).then(margin)
        low, high = difference - margin, difference + margin
        reason = (
            pl.when(col("n") == 0)
            .then(pl.lit("no outcome is mature yet"))
            .when(difference.is_null())
            .then(
                pl.lit(
                    "the days were frozen under another cutoff"
                    if name == COST
                    else "every outcome is the same"
                )
            )
        )
        is_higher_better = name != COST and kind_of(model).metrics[name].better == "higher"
        columns += [
            col(name, f"{name}_live"),
            difference.alias(f"{name}_difference"),
            low.alias(f"{name}_difference_low"),
            high.alias(f"{name}_difference_high"),
            reason.alias(f"{name}_difference_reason"),
            verdict(low, high, is_higher_better).alias(f"{name}_verdict"),
        ]
    return columns
