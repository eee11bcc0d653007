"""Metrics of models that predict the chance of an event."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from calibrant.monitor.arrays import Floats, exact_ratio, logit, sum_by
from calibrant.monitor.metrics import common
from calibrant.monitor.metrics.common import CENTRED, NO_SPREAD, SAME_OUTCOMES, effective_rows
from calibrant.monitor.metrics.fits import fit_logistic
from calibrant.monitor.metrics.metric import Gap, Metric, Totals, Views, Z, margin, symmetric, wilson
from calibrant.monitor.metrics.pool import Cells, Columns
from calibrant.monitor.metrics.ranking import ranking, rounding, scores
from calibrant.monitor.summary.terms import LOG_LOSS_CLIP

TENTHS = tuple(tenth / 10 for tenth in range(1, 10))


def _by_outcome(cells: Cells, w: Floats, p: Floats, total: Callable[[Floats], Floats]) -> dict[str, Floats]:
    """Each outcome's weight, its squared weights, and the part of the predictions' variance that it would bring."""
    y, q, doubt = cells["outcome"], cells["weight_sq"], w * p * (1 - p)
    sides = {"w": (w, 1 - y, y), "q": (q, 1 - y, y), "doubt": (doubt, p, 1 - p)}
    sums = {f"{name}{i}": total(terms * parts[i]) for name, (terms, *parts) in sides.items() for i in (0, 1)}
    return sums | {"sum_error": total(w * (p - y))}


def _chance_variance(s: Columns) -> Floats:
    """Of the weighted count of events, were the predictions right."""
    # Each outcome has its own usual weight, since sampling often weights the two differently.
    either = exact_ratio(s["q0"] + s["q1"], s["w0"] + s["w1"])
    others, events = (np.where(s[f"w{y}"] > 0, s[f"q{y}"] / s[f"w{y}"], either) for y in (0, 1))
    return others * s["doubt0"] + events * s["doubt1"]


def _cell_sums(cells: Cells) -> Columns:
    (w, p, variance), total = scores(cells), cells.total
    n, q, y = cells["n"], cells["weight_sq"], cells["outcome"]
    error, loss = p - y, exact_ratio(cells["weighted_log_loss"], w)
    losses = {"abs_error": np.abs(error), "sq_error": error**2 + variance, "loss": loss}
    squared = {**losses, "error": error, "quartic_error": (error**2) ** 2, "sq_loss": loss**2}
    sums = _by_outcome(cells, w, p, total) | {"n": total(n), "events": total(n * y), "expected": total(w * p)}
    sums |= {name: total(w * terms) for name, terms in losses.items()}
    return sums | {f"w2_{name}": total(q * terms) for name, terms in squared.items()}


def _sums(t: Totals) -> Columns:
    """Named as in a numeric model's summary."""
    s = t.bins.sums(_cell_sums)
    return {
        **s,
        "weight": (weight := s["w0"] + s["w1"]),
        "weight_sq": s["q0"] + s["q1"],
        "mean_prediction": s["expected"] / weight,
        "mean_outcome": s["w1"] / weight,
        "rarer_rows": np.minimum(s["events"], s["n"] - s["events"]),
        # The variances of AUC and the slope rest on the rarer outcome, which so gives their degrees of freedom.
        "effective_rarer": np.minimum(s["w0"] ** 2 / s["q0"], s["w1"] ** 2 / s["q1"]).clip(1.01),
        "rounding": rounding(s["n"]),
        "chance_variance": _chance_variance(s),
    }


def _centred(cells: Cells) -> Columns:
    weight, p, variance = scores(cells)
    sums = common.centred_sums(cells, weight, p, cells["outcome"])
    return sums | {"m2_prediction": sums["m2_prediction"] + cells.total(weight * variance)}


def _bands(t: Totals) -> Columns:
    """The bands' gaps between expected and observed events, and the gaps that chance alone would leave."""
    edges = TENTHS if t.settings.bands is None else t.settings.bands
    s = t.bins.sums(lambda cells: _by_outcome(cells, *scores(cells)[:2], cells.per_band(edges)))
    # The mean size of a normal gap, capped by a bound that is exact when events are very rare.
    noise = np.minimum(np.sqrt(_chance_variance(s) * 2 / np.pi), 2 * (s["doubt0"] + s["doubt1"]))
    return {"band_gaps": np.abs(s["sum_error"]).sum(axis=1), "band_noise": noise.sum(axis=1)}


def _fits(cells: Cells) -> Columns:
    (w, p, variance), y, q = scores(cells), cells["outcome"], cells["weight_sq"]
    if cells.exact:
        # Rows within 0.001 of log odds and 1/8,000 of the scores enter at their mean, which moves a fit by 1e-7.
        x, (tie, distinct) = logit(p, LOG_LOSS_CLIP), cells.ties(cells["bin"])
        run, runs = cells.ties(np.floor(1000 * x) + tie // cells.each(distinct.sizes // 8000 + 1))
        place = 2 * run + (y == 1)
        held = np.flatnonzero(np.bincount(place))
        x, w, q = (sum_by(place, terms, 2 * runs.length)[held] for terms in (w * x, w, q))
        x, y, group = exact_ratio(x, w), (held % 2).astype(float), runs.numbers()[held // 2]
    else:  # a bin enters as two points, with its mean and variance
        count, sd = 1 + (variance > 0), np.sqrt(variance)
        points = (p + sd).repeat(count)
        points[count.cumsum() - 1] = p - sd
        y, w, q = (terms.repeat(count) for terms in (y, w / count, q / count))
        x, group = logit(points, LOG_LOSS_CLIP), cells.numbers().repeat(count)
    level, line = (fit_logistic(x, y, w, q, group, fixed_slope=fixed) for fixed in (True, False))
    variances = {"intercept_variance": level.covariance[:, 0, 0], "slope_variance": line.covariance[:, 1, 1]}
    return {
        "intercept": level.intercept,
        "slope": line.slope,
        "overlap": line.exists.astype(float),
        **variances,
    }


VIEWS: Views = {
    **common.VIEWS,
    "": _sums,
    CENTRED: lambda t: t.bins.totals(_centred),
    "band_gaps band_noise": _bands,
    "intercept slope overlap intercept_variance slope_variance": lambda t: t.bins.totals(_fits),
    "auc auc_variance ks rank_variance untied_share isotonic_brier": lambda t: t.bins.totals(ranking),
}


def _fitted(name: str, *gaps: Gap) -> Metric:
    def value(t: Totals) -> Floats:
        rows = t["effective_rarer"] if name == "slope" else effective_rows(t)
        return symmetric(t[name], margin(t[f"{name}_variance"], rows))

    unsettled: Gap = ("the fit did not converge", lambda t: np.isnan(t[name]))
    return Metric(f"Calibration {name}", value, None, (*gaps, unsettled), interval=True, estimate=True)


def _rate(t: Totals) -> Floats:
    return wilson(t["mean_outcome"], common.bias_variance(t), effective_rows(t))


def _auc(t: Totals) -> Floats:
    return wilson(t["auc"], (margin(t["auc_variance"], t["effective_rarer"]) / Z) ** 2, t["rarer_rows"])


def _spearman(t: Totals) -> Floats:
    return ((t["auc"] - 0.5) * np.sqrt(t.mean("m2_outcome") / t["rank_variance"])).clip(-1, 1)


def _recalibration_gain(terms: str) -> Callable[[Totals], Floats]:
    """Rounding may not leave the recalibrated Brier score above the model's or the base rate's."""
    return lambda t: (
        t.mean(terms) - np.min([t["isotonic_brier"], t.mean("sq_error"), t.mean("m2_outcome")], 0)
    )


TOO_FEW: Gap = ("an interval needs 5 events and 5 non-events", lambda t: t["rarer_rows"] < 5)
_SEPARATED: Gap = (
    "the predictions part the outcomes perfectly, so the slope is infinite",
    lambda t: t["overlap"] == 0,
)
_BLURRED: Gap = (
    "the predictions lie too close together for the store's bins; `calibrant evaluate` gives it",
    lambda t: t["untied_share"] > 0.2,
)

METRICS = common.METRICS | {
    "bias": Metric(
        "Bias", lambda t: t["mean_prediction"] - _rate(t)[::-1], interval=True, always_bounded=True
    ),
    # A model that says only 0 or 1 beats the true probabilities on MAE, so no direction is good.
    "mae": replace(common.METRICS["mae"], better=None),
    "events": Metric("Events", lambda t: t["events"], counts_rows=True),
    "observed_over_expected": Metric(
        "Observed ÷ expected",
        lambda t: _rate(t) / t["mean_prediction"],
        gaps=(("every prediction is 0", lambda t: t["mean_prediction"] == 0),),
        interval=True,
        always_bounded=True,
    ),
    "z": Metric(
        "Observed − expected, in standard errors",
        lambda t: -t["sum_error"] / np.sqrt(t["chance_variance"]),
        gaps=(("every prediction is 0 or 1", lambda t: t["chance_variance"] == 0),),
    ),
    "brier": replace(common.METRICS["mse"], label="Brier score"),
    "brier_skill": replace(common.METRICS["r2"], label="Brier skill"),
    "log_loss": Metric(
        "Log loss", lambda t: common.mean_loss(t, "loss", "w2_sq_loss"), "lower", interval=True
    ),
    "ece": Metric("ECE", lambda t: t.mean("band_gaps"), "lower"),
    "ece_noise": Metric("ECE from noise alone", lambda t: t.mean("band_noise")),
    "calibration_intercept": _fitted("intercept", SAME_OUTCOMES),
    "calibration_slope": _fitted("slope", *NO_SPREAD, _SEPARATED),
    "auc": Metric("AUC", _auc, "higher", (SAME_OUTCOMES,), interval=True, estimate=True),
    "gini": Metric(
        "Gini", lambda t: 2 * _auc(t) - 1, "higher", (SAME_OUTCOMES,), interval=True, estimate=True
    ),
    "ks": Metric("KS", lambda t: t["ks"], "higher", (SAME_OUTCOMES, _BLURRED), estimate=True),
    "spearman": Metric("Spearman ρ", _spearman, "higher", NO_SPREAD, estimate=True),
    "mcb": Metric("Miscalibration (MCB)", _recalibration_gain("sq_error"), "lower", estimate=True),
    "dsc": Metric("Discrimination (DSC)", _recalibration_gain("m2_outcome"), "higher", estimate=True),
    "unc": Metric("Uncertainty (UNC)", lambda t: t.mean("m2_outcome")),
}
