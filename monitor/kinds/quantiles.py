"""A forecast of several quantiles of one amount. Each quantile is an output.

As a whole it has the errors of the quantile nearest the median, and scores that rest on them all. The weighted
interval score is twice the mean pinball loss: Bracher, Ray, Gneiting and Reich (2021), equation 4.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import cache
from itertools import pairwise

import polars as pl
from polars import col

from calibrant.monitor.kinds import common
from calibrant.monitor.kinds.kind import Kind, row_weight
from calibrant.monitor.kinds.metric import Metric, Undefined
from calibrant.monitor.kinds.numeric import NUMERIC
from calibrant.monitor.kinds.outputs import Outputs, output_column, outputs_among
from calibrant.monitor.kinds.quantile import quantile_forecast
from calibrant.monitor.stats.intervals import wilson

_SAID_OF_ONE = "mean_prediction", "bias", "mae", "rmse", "coverage"
HALF = Decimal("0.5")
USUAL_COVERAGE = 0.85  # the central interval that claims nearest to this one leads the figures


def _named(written: Iterable[str]) -> dict[str, str]:
    def level(name: str) -> Decimal:
        try:
            if 0 < (found := Decimal(name)) < 1:
                return round(found, 9).normalize()
        except InvalidOperation:
            pass
        raise ValueError(
            f'names {name!r}, which is no quantile. Write each between 0 and 1, such as "0.1". '
            'For classes, set kind = "multiclass"'
        )

    return {name: f"{level(name):f}" for name in sorted(written, key=level)}


def central_intervals(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """By the name of its metric, such as coverage_80, the ends of each. The narrowest is first."""
    lows = [Decimal(name) for name in reversed(names) if Decimal(name) < HALF]
    return {
        f"coverage_{(100 - 200 * low).normalize():f}".replace(".", "_"): (f"{low:f}", f"{1 - low:f}")
        for low in lows
        if f"{1 - low:f}" in names
    }


def claimed_coverage(ends: tuple[str, str]) -> float:
    return float(Decimal(ends[1]) - Decimal(ends[0]))


def central(names: Sequence[str]) -> str:
    return min(names, key=lambda name: abs(Decimal(name) - HALF))


def _as_quantile(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    return rows.with_columns(prediction=col(output_column(name)))


def _terms(columns: Sequence[str]) -> dict[str, pl.Expr]:
    names, outcome, weight = outputs_among(columns), col("outcome"), row_weight(columns)
    at = {name: col(output_column(name)).cast(pl.Float64) for name in names}
    losses = ((float(name) - (outcome < at[name]).cast(pl.Float64)) * (outcome - at[name]) for name in names)
    is_crossed = pl.any_horizontal(low > high for low, high in pairwise(at.values()))
    inside = {
        f"{name}_weight": weight * outcome.is_between(at[low], at[high])
        for name, (low, high) in central_intervals(names).items()
    }
    return (
        NUMERIC.tables["bins"].terms(columns)
        | common.series_terms("score", 2 * pl.mean_horizontal(losses), columns)
        | {"crossed_rows": is_crossed.cast(pl.Int64), **inside}
    )


def _coverage(name: str, ends: tuple[str, str]) -> Metric:
    """Misses come in runs as errors of any size do, so it takes the score's design effect."""
    share = common.mean(f"{name}_weight")
    trials = col("effective_rows") / col("score_design_effect")
    label = f"Inside the {100 * claimed_coverage(ends):g}% interval"
    return Metric(label, share, interval=wilson(share, trials), always_bounded=True)


_OF_THE_WHOLE = {
    "wis": common.mean_score("Weighted interval score"),
    "pinball": common.mean_score("Mean pinball loss", 0.5),
    "crossed": Metric("Rows with crossed quantiles", col("crossed_rows"), "lower", counts_rows=True),
}


@cache
def _given(names: tuple[str, ...]) -> Kind:
    intervals = central_intervals(names)
    metrics = _OF_THE_WHOLE | {name: _coverage(name, ends) for name, ends in intervals.items()}
    loss = "wis" if len(names) == 2 * len(intervals) + ("0.5" in names) else "pinball"
    if loss != "wis":
        unpaired = Undefined("the quantiles do not pair up into central intervals", col("n") > 0)
        metrics["wis"] = replace(metrics["wis"], undefined=(unpaired,))
    usual = sorted(intervals, key=lambda name: abs(claimed_coverage(intervals[name]) - USUAL_COVERAGE))[:1]
    middle = central(names)
    of_middle = {
        name: replace(each, label=f"{each.label}, of quantile {middle}") if name in _SAID_OF_ONE else each
        for name, each in NUMERIC.metrics.items()
        if name not in metrics
    }
    # The errors of any other quantile are meant to be one-sided, so they do not lead.
    of_median = {"mae": "MAE", "bias": "Bias"} if middle == "0.5" else {}
    return replace(
        QUANTILES,
        quantile=float(middle),
        metrics=metrics | of_middle,
        headline=(loss, *usual, *list(of_median)[:1]),
        loss=loss,
        per_slice={loss: "WIS" if loss == "wis" else "Pinball"}
        | {name: metrics[name].label.removeprefix("Inside the ") for name in usual}
        | of_median,
        beside_ranking=(loss, *usual),
        over_time=(loss, *usual, *NUMERIC.over_time),
    )


_OUTPUTS = Outputs(
    noun="quantile",
    plural="quantiles",
    example='{ "0.1" = "p10", "0.9" = "p90" }',
    each=NUMERIC,
    named=_named,
    settings=lambda name: {"quantile": float(name)},
    as_whole=lambda rows: _as_quantile(rows, central(outputs_among(rows.columns))),
    as_output=_as_quantile,
    given=_given,
    are_exclusive=False,
)

QUANTILES = replace(
    quantile_forecast(0.5),
    name="quantiles",
    settings=NUMERIC.settings - {"quantile", "predictions.challengers"},
    tables={**NUMERIC.tables, "bins": replace(NUMERIC.tables["bins"], terms=_terms), **_OUTPUTS.tables},
    outputs=_OUTPUTS,
    formulas=replace(NUMERIC.formulas, series=(*NUMERIC.formulas.series, "score")),
    metrics={**NUMERIC.metrics, **_OF_THE_WHOLE},
)
