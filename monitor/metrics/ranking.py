"""How well a probability model orders its cases: AUC, KS, Spearman and the CORP decomposition."""

import polars as pl
from polars import col

from calibrant.monitor.metrics.common import MSE, NO_SPREAD, OUTCOME_VARIANCE, SAME_OUTCOMES
from calibrant.monitor.metrics.fits import fit_isotonic
from calibrant.monitor.metrics.metric import Metric, Totals, wilson
from calibrant.monitor.metrics.pool import Pool, moments, rounding

_EVENTS, _OTHERS = col("events"), col("others")


def _steps(pool: Pool) -> pl.LazyFrame:
    """Cells in order of score, with the weights of their events (`w1`) and non-events (`w0`).

    A bin that holds both is dealt into a lower and an upper step, by how far the events' scores stand above
    the others'. Two single rows part completely, and equal scores stay tied.
    """
    terms = {"w": "weight", "q": "weight_sq"}
    terms |= {} if pool.summary.exact else {"n": "n", "p": "mean_prediction", "m2": "m2_prediction"}
    sides = {f"{to}{y}": col(of) * (col("outcome") == y) for to, of in terms.items() for y in (0, 1)}
    cells = moments(pool).filter(col("weight") > 0).select("group", "bin", **sides)
    bins = cells.group_by("group", "bin").sum().collect()
    if pool.summary.exact:
        return bins.sort("group", "bin").lazy().with_columns(weight=col("w0") + col("w1"), untied=0.0)
    spread = ((col("m20") / col("w0")).fill_nan(0) + (col("m21") / col("w1")).fill_nan(0)).sqrt()
    gap = col("p1") - col("p0")
    parts = (col("w0") > 0) & (col("w1") > 0) & (gap.abs() > rounding(col("n0") + col("n1")) * col("p0"))
    # tanh(0.8z + 0.036z³) is 2Φ(z) − 1 to within 0.001.
    lean = (0.8 * gap / spread + 0.036 * (gap / spread) ** 3).tanh()
    bins = bins.with_columns(lean=pl.when(parts).then(lean), tied=spread == 0)

    def step(upper: int) -> pl.LazyFrame:
        shares = {y: ((1 + col("lean") * (1 if y == upper else -1)) / 2).fill_null(upper) for y in (0, 1)}
        dealt = (col(f"w{y}", f"q{y}", f"n{y}") * share for y, share in shares.items())
        return bins.lazy().with_columns(*dealt, upper=upper).filter(col("w0") + col("w1") > 0)

    distinct = pl.when("tied").then(1).otherwise((col("n0") + col("n1")).clip(1))
    steps = pl.concat([step(0), step(1)]).sort("group", "bin", "upper")
    return steps.with_columns(weight=col("w0") + col("w1"), untied=1 - 1 / distinct**2)


def _placed(pool: Pool) -> pl.LazyFrame:
    """Each step's share of the `events` and of the `others`, and the placements that DeLong's variance needs."""
    shares = {"events": "w1", "others": "w0", "share": "weight"}
    steps = pool.once(_steps).with_columns(
        **{to: col(of) / col(of).sum().over("group") for to, of in shares.items()}
    )
    return steps.with_columns(
        beaten=(_OTHERS.cum_sum() - _OTHERS / 2).over("group"),
        beating=(1 - _EVENTS.cum_sum() + _EVENTS / 2).over("group"),
    ).with_columns(area=(_EVENTS * col("beaten")).sum().over("group"))


def _recalibrated(pool: Pool) -> pl.LazyFrame:
    steps = pool.once(_steps).collect()
    inputs = steps.select(col("w1") / col("weight"), "weight", "group")
    return steps.with_columns(isotonic=fit_isotonic(*(column.to_numpy() for column in inputs))).lazy()


def _delong(y: int, placement: str, rivals: pl.Expr) -> pl.Expr:
    scatter = (col(placement) - col("area")) ** 2 + col("untied") * rivals**2 / 12
    return (col(f"q{y}") * scatter).sum() / col(f"w{y}").sum() ** 2


_ISOTONIC_BRIER = (col("weight") * col("isotonic") * (1 - col("isotonic"))).sum() / col("weight").sum()

TOTALS: Totals = {
    _placed: {
        "auc": col("area").first(),
        "auc_variance": _delong(1, "beaten", _OTHERS) + _delong(0, "beating", _EVENTS),
        "ks": (col("beaten") + col("beating") - 1 + (_OTHERS - _EVENTS) / 2).abs().max(),
        "rank_variance": (1 - (col("share") ** 3 * (1 - col("untied"))).sum()) / 12,
        "untied_share": (col("share") ** 2 * col("untied")).sum(),
    },
    _recalibrated: {"isotonic_brier": _ISOTONIC_BRIER},
}

_AUC = col("auc").clip(0, 1)
_LOW, _HIGH = wilson(_AUC, col("auc_variance"), col("rarer_rows"))
_SPEARMAN = ((_AUC - 0.5) * (OUTCOME_VARIANCE / col("rank_variance")).sqrt()).clip(-1, 1)
_RECALIBRATED = pl.min_horizontal("isotonic_brier", MSE, OUTCOME_VARIANCE)
_BLURRED = (
    col("untied_share") > 0.2,
    "the predictions lie too close together for the store's bins; `calibrant evaluate` gives it",
)

METRICS = {
    "auc": Metric("AUC", _AUC, (SAME_OUTCOMES,), (_LOW, _HIGH), "higher", estimate=True),
    "gini": Metric(
        "Gini", 2 * _AUC - 1, (SAME_OUTCOMES,), (2 * _LOW - 1, 2 * _HIGH - 1), "higher", estimate=True
    ),
    "ks": Metric("KS", col("ks").clip(0, 1), (SAME_OUTCOMES, _BLURRED), better="higher", estimate=True),
    "spearman": Metric("Spearman ρ", _SPEARMAN, NO_SPREAD, better="higher", estimate=True),
    "mcb": Metric("Miscalibration (MCB)", MSE - _RECALIBRATED, better="lower", estimate=True),
    "dsc": Metric("Discrimination (DSC)", OUTCOME_VARIANCE - _RECALIBRATED, better="higher", estimate=True),
    "unc": Metric("Uncertainty (UNC)", OUTCOME_VARIANCE),
}
