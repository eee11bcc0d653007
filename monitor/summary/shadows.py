"""Sums over the cases that both a shadow and the live model scored. docs/releases.md describes each column."""

from collections.abc import Sequence
from functools import partial

import polars as pl
from polars import col

from calibrant.monitor.config import Model
from calibrant.monitor.kinds import Table, kind_of
from calibrant.monitor.kinds.kind import row_weight
from calibrant.monitor.kinds.probability import log_loss
from calibrant.monitor.summary.build import per_slice
from calibrant.monitor.summary.tables import PAIRS, RANKS
from calibrant.monitor.summary.terms import with_weights

SHADOWS = pl.selectors.starts_with("shadow(")
SIDES = ("live", "shadow")


def shadow_column(name: object) -> str:
    """Rows carry a shadow's prediction under this name, which begins and ends like no other."""
    return f"shadow({name})"


def summarise_shadows(rows: pl.DataFrame, model: Model) -> dict[str, pl.LazyFrame]:
    """From usable rows. A case for which a shadow has no usable prediction is left out of its sums, on both sides.

    The shadows of a model with several outputs are only counted, which is enough to tell them from a release.
    """
    kind, names = kind_of(model), rows.select(SHADOWS).columns
    if not names:  # every part of a model has the same tables
        rows = rows.clear().with_columns(col("prediction").alias(shadow_column("")))
        names = [shadow_column("")]
    is_usable = ~pl.any_horizontal(kind.checks(["shadow"]).values()).fill_null(False)
    if model.outputs:
        is_usable = col("shadow").is_not_null()
    cutoff = pl.lit(model.costs.cutoff_in_use, pl.Float64)
    sums = Table(lambda rows: rows, {"known": None}, partial(_terms, model))
    pairs, ranks = [], []
    for name in names:
        paired = rows.with_columns(live="prediction", shadow=col(name), known=col("outcome").is_not_null())
        paired, challenger = paired.filter(is_usable), pl.lit(name.removeprefix("shadow(")[:-1])
        pairs.append(
            per_slice(paired, model.segments, sums).with_columns(challenger=challenger, cutoff=cutoff)
        )
        for side in SIDES if "auc" in kind.compared and not model.outputs else ():
            bins = kind.tables["bins"]
            own = bins.rows(paired.filter("known").drop("cost", strict=False).with_columns(prediction=side))
            cells = with_weights(per_slice(own, model.segments, bins))
            ranks.append(cells.with_columns(challenger=challenger, side=pl.lit(side)))
    return {PAIRS: pl.concat(pairs)} | ({RANKS: pl.concat(ranks)} if ranks else {})


def _terms(model: Model, columns: Sequence[str]) -> dict[str, pl.Expr]:
    weight, outcome = row_weight(columns), col("outcome").cast(pl.Float64)
    if model.outputs:
        return {"weight": weight}
    live, shadow = (col(side).cast(pl.Float64) for side in SIDES)
    terms = {"weight": pl.lit(1.0), "gap": (shadow - live).abs(), "product": live * shadow}
    for side, prediction in zip(SIDES, (live, shadow), strict=True):
        error = prediction - outcome
        own = {"sum": prediction, "squares": prediction**2, "sq_error": error**2}
        own |= {"over": error.clip(0), "under": (-error).clip(0)}
        terms |= {f"{side}_{name}": term for name, term in own.items()}
    terms = {name: weight * term for name, term in terms.items()}
    return terms | (_terms_of_chances(model, columns) if kind_of(model).has_labels else {})


def _terms_of_chances(model: Model, columns: Sequence[str]) -> dict[str, pl.Expr]:
    """A `_variance` is that of the difference in a loss, were the true chance halfway between the predictions."""
    weight, outcome = row_weight(columns), col("outcome").cast(pl.Float64)
    live, shadow = (col(side).cast(pl.Float64) for side in SIDES)
    binomial = weight**2 * (live + shadow) / 2 * (1 - (live + shadow) / 2)
    if_event, if_none = (log_loss(shadow, pl.lit(y)) - log_loss(live, pl.lit(y)) for y in (1.0, 0.0))
    # Constant costs are applied when the sums are read, so that an edit of them reaches frozen days.
    false_positive, false_negative = (
        col(name) if name in columns else pl.lit(1.0)
        for name in ("false_positive_cost", "false_negative_cost")
    )
    # A float32 meets the cutoff at its own precision.
    flags = {side: col(side) >= pl.lit(model.costs.cutoff_in_use).cast(pl.dtype_of(side)) for side in SIDES}
    terms = {
        "events": (outcome == 1).cast(pl.Int64),
        "newly_flagged": (flags["shadow"] & ~flags["live"]).cast(pl.Int64),
        "newly_cleared": (flags["live"] & ~flags["shadow"]).cast(pl.Int64),
        "brier_variance": binomial * (2 * (shadow - live)) ** 2,
        "log_loss_variance": binomial * (if_event - if_none) ** 2,
        "cost_variance": binomial
        * (flags["live"] != flags["shadow"])
        * ((false_positive + false_negative) / 2) ** 2,
    }
    for side, prediction in zip(SIDES, (live, shadow), strict=True):
        terms |= {
            f"{side}_log_loss": weight * log_loss(prediction, outcome),
            f"{side}_false_positives": weight * false_positive * flags[side] * (1 - outcome),
            f"{side}_false_negatives": weight * false_negative * ~flags[side] * outcome,
        }
    return terms
