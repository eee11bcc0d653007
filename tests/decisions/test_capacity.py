import polars as pl
import pytest
from decision_rows import LOAN_COSTS, later, loans, tiers
from histories import history_of

from calibrant.monitor.decisions import decide

GRADES = tiers((0.01, 2, 498), (0.06, 18, 282), (0.2, 30, 120), (0.5, 25, 25), days=4)


def advised(rows, costs):
    return decide(history_of(rows, costs=costs)).cutoffs["recommended", "change", "binds"].row(0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"capacity": 200}, (0.2, True, "capacity")),
        ({"capacity": 200, "current_cutoff": 0.2}, (0.2, False, "capacity")),
        ({"capacity": 200, "current_cutoff": 0.5}, (0.2, True, "capacity")),
        ({"capacity": 480}, (0.05, False, "costs")),
        ({"capacity": 2000}, (0.05, False, "costs")),
    ],
)
def test_the_advice_respects_the_capacity_and_says_which_binds(settings, expected):
    assert advised(GRADES, LOAN_COSTS | settings) == expected


def test_capacity_needs_no_costs_and_never_splits_tied_scores():
    assert advised(GRADES, {"capacity": 199}) == (0.5, False, "capacity")
    assert advised(GRADES, {"capacity": 200, "current_cutoff": 0.05}) == (0.2, True, "capacity")


def test_a_top_grade_larger_than_the_capacity_fills_nothing():
    first = decide(history_of(GRADES, costs={"capacity": 40})).capacity.row(0, named=True)
    assert first["cutoff"] > 0.5
    assert (first["reviews_per_day"], first["precision"]) == (0, None)


def test_a_rush_that_is_over_changes_nothing():
    rows = pl.concat([tiers((0.2, 60, 240), days=2), later(tiers((0.2, 20, 80), days=8), 2)])
    assert advised(rows, {"capacity": 100, "current_cutoff": 0.1})[:2] == (0.1, False)


def test_rows_with_no_outcome_use_up_reviews_but_have_no_precision():
    rows = loans(30_000).with_columns(outcome=pl.when(pl.col("prediction") < 0.1).then("outcome"))
    first = decide(history_of(rows, costs={"capacity": 100})).capacity.row(0, named=True)
    assert first["reviews_per_day"] == (rows["prediction"] >= first["cutoff"]).sum() / 30
    assert 95 < first["reviews_per_day"] <= 100
    assert (first["precision"], first["recall"]) == (None, None)
