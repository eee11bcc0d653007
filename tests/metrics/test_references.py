"""Seeded agreement with scikit-learn, scipy and model-diagnostics, and with ourselves under any split."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from metric_rows import WORLDS, arrays, numeric_rows, probability_rows, repeated, rows_of, score
from model_diagnostics.scoring import SquaredError, decompose
from polars.testing import assert_frame_equal
from scipy import optimize, special, stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from calibrant.monitor.kinds import KINDS
from calibrant.monitor.metrics import metrics
from calibrant.monitor.stats.fits import fit_isotonic, fit_logistic
from calibrant.monitor.summary import summarise

ROWS = {"probability": probability_rows, "numeric": numeric_rows}
worlds = pytest.mark.parametrize(("world", "seed"), [(world, seed) for world in WORLDS for seed in (1, 2)])


def shared_references(rows):
    p, y, w = arrays(rows)
    return {
        "n": len(p),
        "bias": np.average(p - y, weights=w),
        "mae": sk.mean_absolute_error(y, p, sample_weight=w),
        "rmse": sk.root_mean_squared_error(y, p, sample_weight=w),
        "r2": sk.r2_score(y, p, sample_weight=w),
        "pearson": stats.pearsonr(*repeated(rows)).statistic,
        "spearman": stats.spearmanr(*repeated(rows)).statistic,
        "baseline_rmse": repeated(rows)[1].std(),
    }


def agree(rows, kind, expected, tolerances, **settings):
    exact, stored = (score(rows, kind, exact, **settings) for exact in (True, False))
    for name, value in expected.items():
        assert exact[name] == pytest.approx(value, abs=1e-6 if "calibration" in name else 1e-10), name
        assert stored[name] == pytest.approx(value, abs=tolerances.get(name, 1e-9)), name
    assert exact["estimates"] == []
    assert set(stored["estimates"]) == set(tolerances)


@worlds
def test_probability_metrics_agree_with_the_references(world, seed):
    rows = probability_rows(world, seed)
    p, y, w = arrays(rows)
    scores, outcomes = repeated(rows)
    corp = decompose(outcomes, scores, scoring_function=SquaredError()).row(0, named=True)
    x = special.logit(p)
    slope = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x[:, None], y, w).coef_
    expected = shared_references(rows) | {
        "events": y.sum(),
        "observed_over_expected": w @ y / (w @ p),
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "brier_skill": sk.d2_brier_score(y, p, sample_weight=w),
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "ece": np.abs(np.bincount((p * 10).astype(int), w * (p - y))).sum() / w.sum(),
        "auc": sk.roc_auc_score(y, p, sample_weight=w),
        "gini": stats.somersd(outcomes, scores.round(12)).statistic
        if world == "tied"
        else 2 * sk.roc_auc_score(outcomes, scores) - 1,
        "ks": stats.ks_2samp(scores[outcomes == 1], scores[outcomes == 0], method="asymp").statistic,
        "mcb": corp["miscalibration"],
        "dsc": corp["discrimination"],
        "unc": corp["uncertainty"],
        "calibration_slope": slope.item(),
        "calibration_intercept": optimize.brentq(lambda a: w @ (y - special.expit(a + x)), -5, 5),
    }
    tolerances = dict.fromkeys(["auc", "gini", "spearman", "mcb", "dsc"], 0.001) | {"ks": 0.01}
    tolerances |= dict.fromkeys(["calibration_slope", "calibration_intercept"], 1e-4)
    agree(rows, "probability", expected, tolerances)


@worlds
def test_numeric_metrics_agree_with_the_references(world, seed):
    rows = numeric_rows(world, seed)
    p, y, w = arrays(rows)
    median = sk.median_absolute_error(*repeated(rows))
    expected = shared_references(rows) | {
        "mape": sk.mean_absolute_percentage_error(y[y != 0], p[y != 0], sample_weight=w[y != 0]),
        "wape": w @ np.abs(p - y) / (w @ np.abs(y)),
        "median_ae": median,
        "pinball": sk.mean_pinball_loss(y, p, sample_weight=w, alpha=0.83),
        "coverage": np.average(y <= p, weights=w),
    }
    agree(rows, "numeric", expected, {"spearman": 0.01, "median_ae": 0.03 * median}, quantile=0.83)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("kind", ROWS)
def test_shuffling_rows_over_days_and_rescaling_weights_change_nothing(kind, world, exact):
    rows = ROWS[kind](world, 3)
    days = pl.Series(np.random.default_rng(3).integers(0, 40, len(rows))).cast(pl.Date)
    dealt = rows.sample(fraction=1, shuffle=True, seed=3).with_columns(pl.col("weight") * 0.37, day=days)
    whole, split = (metrics(summarise(these, kind, exact=exact)) for these in (rows, dealt))
    assert_frame_equal(whole, split, rel_tol=1e-9, abs_tol=1e-10)


@pytest.mark.parametrize("kind", ROWS)
def test_each_slice_and_week_is_scored_as_if_it_stood_alone(kind):
    rng = np.random.default_rng(4)
    days = pl.date_range(date(2026, 1, 1), date(2026, 1, 11), eager=True).gather(rng.integers(0, 11, 1500))
    rows = ROWS[kind]("weighted", 4).with_columns(day=days, segment_0=pl.Series(rng.choice(["a", "b"], 1500)))
    table = metrics(summarise(rows, kind, ["s"]), "week")
    assert table["period"].unique().sort().to_list() == [date(2025, 12, 29), date(2026, 1, 5)]
    alone = score(rows.filter(pl.col("day") >= date(2026, 1, 5), segment_0="b"), kind, exact=False)
    names = list(KINDS[kind].metrics)
    assert table.select(names).row(-1) == pytest.approx(tuple(alone[name] for name in names))


@pytest.mark.parametrize("kind", ROWS)
def test_any_one_metric_can_be_asked_for_alone(kind):
    summary = summarise(ROWS[kind]("weighted", 5, 300), kind)
    everything = metrics(summary)
    for name in KINDS[kind].metrics:
        alone = metrics(summary, only=[name])
        assert set(alone.columns) & set(KINDS[kind].metrics) == {name}
        assert alone[name].item() == pytest.approx(everything[name].item())


def test_the_baseline_predicts_the_slices_mean_in_the_reference():
    reference = summarise(rows_of([1, 1], [10, 30], segment_0=["a", "b"]), "numeric", ["s"])
    now = summarise(rows_of([12, 15, 3, 5], [13, 14, 2, 6], segment_0=list("aacc")), "numeric", ["s"])
    table = metrics(now, reference=reference)
    assert table["baseline"].to_list() == [20, 10, 4]
    assert table.select("baseline_rmse", "skill").row(1) == pytest.approx((12.5**0.5, 1 - 1 / 12.5))


def test_the_logistic_fit_survives_hard_groups_and_gives_nan_where_there_is_no_fit():
    rng = np.random.default_rng(6)
    draws = [(-9, 3, 1), (0, 0.003, 300), (5, 8, 0.1), (-2, 1, -4), (0, 20, 1)]
    xs = [rng.normal(mean, sd, 3000) for mean, sd, _ in draws]
    ys = [rng.random(3000) < special.expit(slope * x) for x, (_, _, slope) in zip(xs, draws, strict=True)]
    xs += [np.linspace(-1, 1, 3000)] * 2 + [np.zeros(3000)]
    ys += [xs[-2] > 0, np.zeros(3000), rng.random(3000) < 0.5]
    fit = fit_logistic(np.concat(xs), np.concat(ys), np.ones(24_000), group=np.arange(8).repeat(3000))
    for i in range(5):
        known = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(xs[i][:, None], ys[i])
        assert (fit.intercept[i], fit.slope[i]) == pytest.approx(
            (*known.intercept_, *known.coef_[0]), rel=1e-5
        )
    assert np.isnan(fit.slope[5:]).all()


def test_isotonic_regression_agrees_with_scipy_in_each_group():
    rng = np.random.default_rng(7)
    rate, weight = (rng.random((2, 30, 200)) + np.linspace(0, 1, 200)).round(1) + 0.1
    fitted = fit_isotonic(rate.ravel(), weight.ravel(), np.arange(30).repeat(200))
    known = [optimize.isotonic_regression(r, weights=w).x for r, w in zip(rate, weight, strict=True)]
    assert fitted == pytest.approx(np.concat(known))


@pytest.mark.parametrize("sort", [True, False])
def test_a_slice_of_many_batches_agrees_with_the_references(sort):
    rows = probability_rows("weighted", 8, 200_000).with_columns(segment_0=pl.int_range(pl.len()) % 10 < 7)
    rows = rows.sort("prediction") if sort else rows
    table = metrics(summarise(rows, "probability", ["s"], exact=True))
    for found, own in zip(
        table.to_dicts(), [rows, *rows.sort("segment_0").partition_by("segment_0")], strict=True
    ):
        p, y, w = arrays(own)
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
        slope = fit.fit(special.logit(p)[:, None], y, w).coef_.item()
        assert found["calibration_slope"] == pytest.approx(slope, abs=1e-6)
        assert (found["brier"], found["auc"], found["ece"]) == pytest.approx(
            (
                sk.brier_score_loss(y, p, sample_weight=w),
                sk.roc_auc_score(y, p, sample_weight=w),
                np.abs(np.bincount((p * 10).astype(int), w * (p - y))).sum() / w.sum(),
            ),
            abs=1e-10,
        )


def test_many_rows_parted_by_a_threshold_have_no_slope():
    p = np.random.default_rng(9).random(100_000)
    assert "perfectly" in score(rows_of(p, p > 0.4321))["calibration_slope_reason"]


def test_a_fit_that_does_not_converge_is_not_called_a_perfect_parting(monkeypatch):
    monkeypatch.setattr("calibrant.monitor.stats.fits.NEWTON_STEPS", 1)
    found = score(probability_rows("plain", 0))
    assert (found["calibration_slope"], found["calibration_intercept"]) == (None, None)
    assert found["calibration_slope_reason"] == "the fit did not converge"
