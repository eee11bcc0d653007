"""The back-tests that supervisors ask of a probability model. They count rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.metrics.bands import band_edges, with_limits
from calibrant.monitor.metrics.design import design_effect, group_designs
from calibrant.monitor.metrics.periods import GROUP, Period, band_of, with_period
from calibrant.monitor.summary import Summary, roll_up
from calibrant.monitor.summary.sampling import as_sampled, is_drawn_by_outcome


def backtests(
    summary: Summary,
    edges: Sequence[float] | None = None,
    by: Period | pl.Expr = "all",
    is_sampled: bool | None = None,
) -> pl.DataFrame:
    """P-values for each band, and for all of a slice's bands together in a last row whose `band` is null.

    Beside `n`, `events`, `expected`, `mean_prediction` and `event_rate`: `jeffreys`, `binomial` and `z_test` are
    small when the predictions are too low, `hosmer_lemeshow` and `spiegelhalter` when they are off either way.
    `reason` says why a p-value is null. Each test is corrected for the luck that rows share, after Rao and Scott:
    `design_effect` is what the counts were divided by.

    If the summary `is_sampled` by outcome, which its weights show by default, the rows are tested against their
    chances in the sample, and the two rates are weighted.
    """
    from scipy import special  # slow to import

    summary = summary.with_outcomes()
    edges = summary.exact_edges(band_edges(summary) if edges is None else edges)
    is_sampled = is_drawn_by_outcome(summary.bins) if is_sampled is None else is_sampled
    cases, predicted = ("weight", "weighted_p") if is_sampled else ("n", "sum_p")
    cells = as_sampled(summary.bins, is_sampled, by_bin=True).with_columns(cases=cases, predicted=predicted)
    bands = _band_sums(replace(summary, bins=cells), edges, by)
    whole = roll_up(bands.lazy(), GROUP, bands.drop(*GROUP, "band").columns).collect()
    table = pl.concat([bands, whole], how="diagonal").with_columns(
        mean_prediction=col("predicted") / col("cases"), event_rate=col("event_cases") / col("cases")
    )
    table = _corrected(table, group_designs(with_period(summary, by), GROUP))
    n, events = ((table[name] / table["design_effect"]).to_numpy() for name in ("n", "events"))
    p = (table["expected"] / table["n"]).to_numpy().clip(0, 1)
    with np.errstate(all="ignore"):
        tests = {
            "jeffreys": np.where(p + events > 0, special.betainc(events + 0.5, n - events + 0.5, p), np.nan),
            "binomial": np.where(events == 0, 1, special.betainc(events, n - events + 1, p)),
            "z_test": special.ndtr((n * p - events) / np.sqrt(n * p * (1 - p))),
            "hosmer_lemeshow": special.chdtrc(
                table["degrees_of_freedom"].to_numpy(), table["chi_square"].to_numpy()
            ),
            "spiegelhalter": 2 * special.ndtr(-(table["excess"] / table["variance"].sqrt()).abs().to_numpy()),
        }
    table = table.select(
        *GROUP, "band", "n", "events", "expected", "mean_prediction", "event_rate", "design_effect", **tests
    )
    table = table.fill_nan(None)
    untestable = pl.any_horizontal(col(*tests).is_null())
    reason = pl.when(untestable).then(pl.lit("predictions of only 0, ½ or 1 leave this test no variance"))
    table = table.with_columns(reason=reason).sort(*GROUP, "band", nulls_last=[False, False, False, True])
    return with_limits(table, edges, summary.declared.limits)


def _corrected(table: pl.DataFrame, designs: pl.LazyFrame | None) -> pl.DataFrame:
    """With the `design_effect` of the events, and the two-sided tests' statistics corrected."""
    if designs is None:
        return table.with_columns(design_effect=1.0)
    shock, degrees, recounts, bands = (
        col(name) for name in ("bias_shock", "bias_degrees", "recounts", "degrees_of_freedom")
    )
    of_events = design_effect(shock * col("binomial_variance"), degrees)
    of_excess = design_effect(shock * col("excess_per_shock") ** 2 / col("variance"), degrees)
    # The second-order correction. A shock moves all bands together, so it swells one direction of χ² alone.
    effects, squares = (of_events**power + (bands - 1) * recounts**power for power in (1, 2))
    joined = table.lazy().join(designs, GROUP, "left", nulls_equal=True)
    return joined.with_columns(
        design_effect=of_events,
        variance=col("variance") * of_excess,
        chi_square=col("chi_square") * effects / squares,
        degrees_of_freedom=pl.when(bands > 0).then(effects**2 / squares).otherwise(0),
    ).collect()


def _band_sums(summary: Summary, edges: Sequence[float], by: Period | pl.Expr) -> pl.DataFrame:
    n, y, sum_p, sum_p2 = col("n"), col("outcome"), col("sum_p"), col("sum_p2")
    cells = with_period(summary, by).bins
    if not summary.exact:
        cells = roll_up(cells, [*GROUP, "bin", "outcome"], ["n", "sum_p", "sum_p2", "cases", "predicted"])
    p = sum_p / n
    # Σ(1 − 2p)²p(1 − p), expanded to the second order about the cell's mean.
    variance = n * (1 - 2 * p) ** 2 * p * (1 - p) + (sum_p2 - n * p**2) * (24 * p * (1 - p) - 5)
    bands = roll_up(
        cells,
        [*GROUP, band_of(edges).alias("band")],
        ["n", "cases", "predicted"],
        event_cases=col("cases") * y,
        events=n * y,
        expected=sum_p,
        excess=n * y - 2 * y * sum_p - sum_p + 2 * sum_p2,
        variance=variance,
        binomial_variance=sum_p - sum_p2,
        excess_per_shock=(1 - 2 * p) * (sum_p - sum_p2),
    )
    # A band of certain predictions that all came true is 0 ÷ 0, and has nothing to test.
    chi_square = (col("events") - col("expected")) ** 2 / (col("expected") * (1 - col("expected") / n))
    return bands.with_columns(
        variance=col("variance").clip(0),
        chi_square=chi_square.fill_nan(0),
        degrees_of_freedom=chi_square.is_not_nan().cast(pl.Int64),
    ).collect()
