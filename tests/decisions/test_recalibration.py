import duckdb
import numpy as np
import polars as pl
import pytest
from decision_rows import LOAN_COSTS, doubled, later, loans, tiers
from histories import history_of
from scipy.special import logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from calibrant.monitor.decisions import Correction, decide
from calibrant.monitor.errors import DataError


def recalibration(rows):
    return decide(history_of(rows, costs=LOAN_COSTS)).recalibration


def test_platt_matches_scikit_learn_on_earlier_days_and_is_scored_on_later_ones():
    rows = loans(40_000, truth=lambda x: 0.7 * x)
    decision = decide(history_of(rows, costs=LOAN_COSTS))
    is_later = rows["day"] >= decision.window.checked_from
    earlier, (_, raw, actual) = (
        rows.filter(~is_later),
        (column.to_numpy() for column in rows.filter(is_later)),
    )
    fit = LogisticRegression(C=np.inf, tol=1e-8).fit(
        logit(earlier["prediction"].to_numpy())[:, None], earlier["outcome"]
    )
    platt = decision.recalibration.recommended
    assert (platt.intercept, platt.slope) == pytest.approx((fit.intercept_[0], fit.coef_[0, 0]), abs=1e-3)
    for scores, check in zip((raw, platt.apply(raw)), decision.recalibration.checks.to_dicts(), strict=False):
        gaps = np.bincount((scores * 10).astype(int), scores - actual)
        assert check["brier"] == pytest.approx(brier_score_loss(actual, scores), rel=1e-4)
        assert check["ece"] == pytest.approx(np.abs(gaps).sum() / len(raw), abs=1e-3)
        assert check["cost"] == pytest.approx(((scores >= 1 / 21) != actual) @ (10 + 190 * actual), rel=0.01)


def test_isotonic_matches_scikit_learn_between_the_ends():
    rows = tiers((0.1, 10, 90), (0.2, 40, 60), (0.3, 20, 80), (0.5, 45, 55), (0.8, 70, 30), days=2)
    expected = IsotonicRegression().fit(rows["prediction"], rows["outcome"]).predict([0.25, 0.5])
    assert recalibration(rows).corrections[-1].apply([0.25, 0.5]) == pytest.approx(expected)


def test_isotonic_wins_where_the_distortion_is_not_logistic():
    rows = loans(100_000, truth=lambda x: x + np.where(x > -2.3, 1.5, -0.5) - np.clip(x + 2.3, 0, None))
    assert recalibration(rows).recommended.method == "isotonic"


@pytest.mark.parametrize("seed", range(6))
def test_a_calibrated_model_is_left_alone(seed):
    result = recalibration(loans(seed=seed))
    assert (result.recommended, result.checks["wins"].any()) == (None, False)


def test_a_correction_that_suits_only_the_earlier_days_does_not_win():
    rows = pl.concat([loans(days=15, truth=doubled), later(loans(days=15, seed=1), 15)])
    assert recalibration(rows).recommended is None


def test_isotonic_calls_no_case_certain_and_does_not_make_declined_scores_safe():
    isotonic = recalibration(tiers((0.01, 0, 200), (0.05, 10, 190), days=2)).corrections[-1]
    assert 0 < isotonic.apply(0.01) < 0.005
    assert isotonic.apply(0.9) > 0.85


@pytest.mark.parametrize("method", [0, 1])
def test_sql_and_json_give_the_numbers_of_python(method):
    correction = recalibration(loans(truth=doubled)).corrections[method]
    raw = [0.0, 1e-12, 1.0, None, *correction.scores, *np.random.default_rng(0).random(500) ** 3]
    column = 'the "score"; DROP'
    table = duckdb.from_arrow(pl.DataFrame({column: raw}).to_arrow())
    found = table.select(correction.to_sql(column)).pl().to_series().to_numpy()
    np.testing.assert_allclose(found, correction.apply(raw), rtol=1e-12, atol=1e-15)
    assert Correction.from_json(correction.to_json()) == correction


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"method": "platt"}',
        '{"method": "isotonic", "scores": [0.2, 0.5], "probabilities": [20, 50]}',
        '{"method": "isotonic", "scores": [0.5, 0.2], "probabilities": [0, 1]}',
    ],
)
def test_json_that_is_no_correction_is_refused(text):
    with pytest.raises(DataError, match="not a correction"):
        Correction.from_json(text)


def test_scores_in_percent_are_refused():
    with pytest.raises(DataError, match="percentages"):
        Correction("platt", 0.0, 1.0).apply([0.5, 12.0])
