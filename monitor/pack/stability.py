"""How the scores are spread, and how far that has moved since the reference period."""

import polars as pl
from polars import col

from calibrant.monitor.metrics import GROUP, psi
from calibrant.monitor.metrics.bands import as_written, with_limits
from calibrant.monitor.metrics.periods import band_of
from calibrant.monitor.metrics.stored import StoredModel
from calibrant.monitor.pack.scope import SCORED, Missing, Scope
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.stats.ordinal import coefficient_of_variation, concentration_test, herfindahl_index
from calibrant.monitor.summary import Summary, roll_up

NO_REFERENCE = "the reference period has no predictions, or is not settled yet"


def _reference(scope: Scope) -> Summary:
    """With no rows, until there is one."""
    history = scope.history
    first, last = history.reference or (None, None)
    return history.select(*SCORED, first=first, last=last).filter(pl.lit(first is not None))


def score_psi(scope: Scope) -> pl.DataFrame:
    if scope.history.reference is None:
        raise Missing(NO_REFERENCE)
    return psi(scope.scored(), _reference(scope)).drop("period")


def input_psi(scope: Scope) -> pl.DataFrame:
    if (table := StoredModel(scope.history, scope.first, scope.last).inputs()).is_empty():
        raise Missing("the store has no inputs of this period")
    return table.drop("period").sort(-col("psi").round(9), "feature", nulls_last=True)


def distribution(scope: Scope) -> pl.DataFrame:
    """Every band, empty or not: its cases and its `exposure`, the sum of the weights, now and in the reference."""
    edges, keys = scope.edges, [band_of(scope.edges).alias("band")]
    table = pl.DataFrame({"band": range(len(edges) + 1)}, {"band": pl.UInt32})
    for prefix, summary in {"": scope.scored(), "reference_": _reference(scope)}.items():
        terms = {"n": col("n")} | ({"exposure": col("weight")} if scope.model.predictions.weight else {})
        if scope.history.is_sampled:
            terms = {"n": col("weight")}
        terms = {prefix + name: term for name, term in terms.items()}
        sums = roll_up(summary.bins.filter(ALL_ROWS), keys, (), **terms).collect()
        sums = sums.with_columns(col(f"{prefix}n").round().cast(pl.Int64))
        shares = ((col(name) / pl.sum(name)).alias(f"{name}_share") for name in terms)
        table = table.join(sums, "band", "left").fill_null(0).with_columns(shares).fill_nan(None)
    table = table.sort("band").with_columns(**dict.fromkeys(GROUP))
    return as_written(with_limits(table, edges, scope.scored().declared.limits), scope.model).drop(GROUP)


def concentration(scope: Scope) -> pl.DataFrame:
    """A row `by` count, and one by exposure where the model has weights."""
    bands, records = distribution(scope), []
    if len(bands) < 2:
        raise Missing("the predictions fall in one band")
    for by, column in {"count": "n", "exposure": "exposure"}.items():
        if column in bands:
            now, then = (bands[name].cast(pl.Float64).to_numpy() for name in (column, f"reference_{column}"))
            records.append(
                {
                    "by": by,
                    "herfindahl": herfindahl_index(now),
                    "cv": coefficient_of_variation(now),
                    "initial_herfindahl": herfindahl_index(then),
                    "initial_cv": coefficient_of_variation(then),
                    "p_value": concentration_test(now, then),
                    "reason": None if then.any() else NO_REFERENCE,
                }
            )
    return pl.DataFrame(records, schema_overrides={"reason": pl.String}).fill_nan(None)
