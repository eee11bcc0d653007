import numpy as np
import polars as pl
import pytest
from metric_rows import arrays, numeric_rows, probability_rows, rows_of
from scipy import stats

from calibrant.monitor.metrics import backtests, band_edges, error_distribution, psi, reliability
from calibrant.monitor.summary import summarise

both_ways = pytest.mark.parametrize("exact", [True, False], ids=["exact", "stored"])


@both_ways
@pytest.mark.parametrize(("kind", "make"), [("probability", probability_rows), ("numeric", numeric_rows)])
def test_each_band_holds_exactly_the_rows_between_its_edges(kind, make, exact):
    rows = make("weighted", 1, 5000)
    p, y, w = arrays(rows)
    table = reliability(summarise(rows, kind, exact=exact))
    band = np.digitize(p, table["lower"][1:])
    assert table["n"].to_list() == np.bincount(band).tolist()
    assert table["mean_outcome"].to_numpy() == pytest.approx(np.bincount(band, w * y) / np.bincount(band, w))
    assert len(table) == 10


@both_ways
def test_a_rare_event_model_gets_round_bands_that_share_out_its_events(exact):
    table = reliability(summarise(probability_rows("rare", 2, 20_000), "probability", exact=exact))
    expected = table["n"] * table["mean_prediction"]
    assert len(table) == 10
    assert expected.max() < 0.25 * expected.sum()
    assert all(edge == float(f"{edge:.2g}") for edge in table["lower"])


@both_ways
def test_each_rating_grade_is_one_band(exact):
    rows = probability_rows("tied", 3)
    table = reliability(summarise(rows, "probability", exact=exact))
    grades = rows["prediction"].value_counts().sort("prediction")
    assert table["n"].to_list() == grades["count"].to_list()


def test_a_thin_band_says_why_it_has_no_interval():
    band = reliability(summarise(rows_of([1, 2, 3], [2, 2, 5]), "numeric"), []).row(0, named=True)
    assert (band["mean_outcome"], band["mean_outcome_low"], band["reason"]) == (
        3,
        None,
        "an interval needs 10 rows",
    )


def test_a_summary_narrowed_to_one_slice_still_has_bands():
    summary = summarise(
        probability_rows("plain", 4).with_columns(segment_0=pl.lit("a")), "probability", ["s"]
    )
    assert band_edges(summary.filter(pl.col("value") == "a")) == band_edges(summary) != ()


@both_ways
def test_the_pdtoolkit_back_tests_are_reproduced(shared_data, exact):
    grades = pl.read_csv(shared_data / "pdtoolkit_backtest.csv").sort("pd")
    outcomes = np.concat([np.arange(n) < defaults for n, defaults in grades.select("n", "defaults").rows()])
    table = backtests(
        summarise(rows_of(np.repeat(grades["pd"], grades["n"]), outcomes), "probability", exact=exact)
    )
    for ours, theirs in [("binomial", "binomial"), ("jeffreys", "jeffreys"), ("z_test", "zscore")]:
        assert table[ours][:6].to_list() == pytest.approx(grades[f"published_{theirs}"].to_list(), abs=1e-6)
    assert table["hosmer_lemeshow"][6] == pytest.approx(grades["published_hosmer_lemeshow"][0], abs=1e-6)


@pytest.mark.parametrize(("defaults", "rejects"), [(124, False), (125, True)])
def test_the_binomial_test_of_one_percent_rejects_from_125_defaults_in_10000(defaults, rejects):
    table = backtests(summarise(rows_of([0.01] * 10_000, np.arange(10_000) < defaults), "probability"))
    assert (table["binomial"][-1] < 0.01) == rejects


@both_ways
def test_back_tests_count_rows_and_agree_with_their_formulas(exact):
    rows = probability_rows("weighted", 5, 150)
    p, y, _ = arrays(rows)
    overall = backtests(summarise(rows, "probability", exact=exact), [0.2, 0.5]).row(-1, named=True)
    z = ((y - p) * (1 - 2 * p)).sum() / np.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
    n, events, expected = (np.bincount(np.digitize(p, [0.2, 0.5]), terms) for terms in (None, y, p))
    chi_square = stats.chisquare([*events, *(n - events)], [*expected, *(n - expected)]).statistic
    assert overall["band"] is None
    assert overall["spiegelhalter"] == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-6)
    assert overall["hosmer_lemeshow"] == pytest.approx(stats.chi2.sf(chi_square, 3))
    assert overall["jeffreys"] == pytest.approx(stats.beta.cdf(p.mean(), y.sum() + 0.5, 150 - y.sum() + 0.5))
    assert overall["binomial"] == pytest.approx(
        stats.binomtest(int(y.sum()), 150, p.mean(), "greater").pvalue
    )


def test_certain_predictions_fail_when_wrong_and_are_untestable_when_right():
    right, wrong = (
        backtests(summarise(rows_of([0.0, 0.0], y), "probability")).row(-1, named=True)
        for y in ([0, 0], [0, 1])
    )
    assert (right["hosmer_lemeshow"], right["binomial"]) == (None, 1)
    assert "no variance" in right["reason"]
    assert (wrong["hosmer_lemeshow"], wrong["binomial"], wrong["spiegelhalter"]) == (0, 0, 0)


def graded(counts, **columns):
    p = np.repeat([0.01, 0.05, 0.2, 0.9][: len(counts)], counts)
    rows = rows_of(p, pl.Series([None] * len(p), dtype=pl.Int8)).with_columns(**columns)
    return summarise(rows, "probability", ["s"] if "segment_0" in columns else [])


def test_psi_uses_the_references_edges_and_rows_with_no_outcome():
    found = psi(graded([30, 30, 20, 20]), graded([50, 30, 20])).row(0, named=True)
    assert found["psi"] == pytest.approx(-0.2 * np.log(0.3 / 0.5) + 0.2 * np.log(0.4 / 0.2))
    assert found["psi_noise"] == pytest.approx(2 * (1 / 100 + 1 / 100))


def test_psi_counts_an_emptied_band_as_half_a_row():
    found = psi(graded([100]), graded([50, 50]))["psi"].item()
    assert found == pytest.approx(0.5 * np.log(2) + (0.005 - 0.5) * np.log(0.005 / 0.5))


def test_psi_says_why_it_cannot_be_computed():
    new_slice = psi(graded([50, 50], segment_0=pl.lit("new")), graded([50, 50], segment_0=pl.lit("old")))
    assert new_slice.select("psi", "psi_reason").rows() == [
        (0, None),
        (None, "the reference has no rows of this slice"),
    ]
    assert (
        psi(graded([50, 50], weight=0.0), graded([50, 50]))["psi_reason"].item() == "the weights add up to 0"
    )
    assert "one band" in psi(graded([50, 50]), graded([100]))["psi_reason"].item()


@both_ways
def test_the_histogram_of_errors_follows_the_rows(exact):
    rows = numeric_rows("weighted", 6, 40_000)
    p, y, w = arrays(rows)
    table = error_distribution(summarise(rows, "numeric", exact=exact))
    edges = table["lower"][1:].to_numpy()
    assert 10 <= len(edges) <= 25
    assert np.diff(edges) == pytest.approx(edges[1] - edges[0])
    shares = np.bincount(np.digitize(p - y, edges), w) / w.sum()
    assert table["share"].to_numpy() == pytest.approx(shares, abs=1e-12 if exact else 0.003)
