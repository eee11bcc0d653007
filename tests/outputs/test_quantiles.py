import numpy as np
import polars as pl
import pytest
from output_rows import LEVELS, QUANTILE_COLUMNS, forecast
from scipy import stats
from sklearn.metrics import mean_pinball_loss
from worlds import day

from calibrant.monitor import read_store
from calibrant.monitor.assessment import assess
from calibrant.monitor.incidents import read_incidents, record
from calibrant.monitor.incidents.acknowledging import acknowledge
from calibrant.reports.wording import with_incidents


def configured(world, predictions=None, **settings):
    return world.configure({"value": QUANTILE_COLUMNS} | (predictions or {}), kind="numeric", **settings)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_whole_and_each_quantile_agree_with_the_rows(world, weight):
    rows = forecast().with_columns(pl.col("q0.25") + 20 * (pl.col("id") < 7))
    configured(world.write("p.parquet", rows), {"weight": weight}, costs={"short": 3, "long": 1}).fill()
    whole, *each = read_store("m", world.config).metrics().to_dicts()
    y, weights = rows["y"].to_numpy(), rows[weight] if weight else None
    at = {level: rows[name].to_numpy() for level, name in QUANTILE_COLUMNS.items()}
    losses = [mean_pinball_loss(y, at[level], alpha=float(level), sample_weight=weights) for level in LEVELS]
    assert [own["output"] for own in each] == LEVELS
    assert [own["pinball"] for own in each] == pytest.approx(losses)
    assert [own["coverage"] for own in each] == pytest.approx(
        [np.average(y <= at[q], weights=weights) for q in LEVELS]
    )
    assert (whole["pinball"], whole["crossed"]) == (pytest.approx(np.mean(losses)), 7)
    for name, low, high in ("coverage_50", "0.25", "0.75"), ("coverage_80", "0.1", "0.9"):
        assert whole[name] == pytest.approx(np.average((at[low] <= y) & (y <= at[high]), weights=weights))
        assert whole[f"{name}_low"] < whole[name] < whole[f"{name}_high"]


def test_the_interval_score_of_the_example_in_the_manual_of_scoringutils(world):
    quantiles = [[-1, 0, 1, 2, 3], [-2, 1, 2, 2, 4], [-2, 0, 3, 3, 4]]
    rows = pl.DataFrame(quantiles, list(QUANTILE_COLUMNS.values()), orient="row")
    rows = rows.with_columns(day=pl.date_range(day(0), day(2)), y=pl.Series([1, -15, 22]))
    configured(world.write("p.parquet", rows)).fill()
    found = read_store("m", world.config).own_metrics("day", ["wis"])
    assert found["wis"].to_list() == pytest.approx([0.36, 15.34, 19.14])


def test_quantiles_that_do_not_pair_up_have_no_interval_score(world):
    configured(world.write("p.parquet", forecast()), {"value": {"0.5": "q0.5", "0.9": "q0.9"}}).run()
    whole = read_store("m", world.config).own_metrics().row(0, named=True)
    assert (whole["wis"], whole["wis_reason"]) == (
        None,
        "the quantiles do not pair up into central intervals",
    )


@pytest.mark.parametrize(("shift", "advised"), [(0, "0.75"), (-7, "0.5")])
def test_the_advice_names_the_quantile_that_costs_least(world, shift, advised):
    """Short costs three times long, so the 75% point is wanted. It lies 6.7 above the true median."""
    world.write("p.parquet", forecast(days=20).with_columns(pl.col("y") + shift))
    page = configured(world, costs={"short": 3, "long": 1}).night(19).report.read_text()
    assert f"Plan on the {advised} quantile." in page
    assert "Observed against claimed coverage" in page


def test_a_later_fault_in_another_quantile_brings_back_an_acknowledged_incident(world):
    since = [pl.col("day") >= day(first) for first in (100, 125)]
    rows = forecast(days=140).with_columns(pl.col("q0.25") + 5 * since[0], pl.col("q0.75") - 5 * since[1])
    configured(world.write("p.parquet", rows), {"value": {"0.25": "q0.25", "0.75": "q0.75"}})

    def night(as_of):
        (incident,) = record(world.store, with_incidents(assess(world.fill(as_of))).incidents, day(as_of))
        return incident

    first = night(115)
    acknowledge(world.store, first.id, day(115), "risk", "known", None)
    assert night(124).acknowledged
    spread = night(139)
    assert (spread.id, spread.outputs, spread.acknowledged) == (first.id, ("0.25", "0.75"), None)


def test_a_shift_of_every_quantile_is_one_incident(world):
    rows = forecast(days=150).with_columns(pl.col("y") + 5 * (pl.col("day") >= day(120)))
    configured(world.write("p.parquet", rows))
    assert world.night(119).verdict.status == "healthy"
    world.night(149)
    (incident,) = read_incidents(world.store)
    assert (incident.kind, sorted(incident.outputs)) == ("drift", LEVELS)


def test_a_low_quantile_of_small_counts_may_be_zero_throughout(world):
    rows, means = forecast(days=110), np.tile(np.linspace(0.1, 2, 100), 110)
    right = {column: stats.poisson.ppf(float(level), means) for level, column in QUANTILE_COLUMNS.items()}
    rows = rows.with_columns(**right, y=np.random.default_rng(0).poisson(means))
    assert rows["q0.1"].max() == 0
    found = assess(configured(world.write("p.parquet", rows)).fill(109))
    assert (found.status, found.outputs["0.1"].status) == ("healthy", "healthy")


@pytest.mark.parametrize("low", [pl.lit(0.0), pl.col("q0.1").shuffle(0), pl.col("y").quantile(0.1)])
def test_a_low_quantile_of_large_amounts_must_follow_them(world, low):
    rows = forecast(days=110).with_columns(low.alias("q0.1"))
    found = assess(configured(world.write("p.parquet", rows)).fill(109))
    assert {each.outputs for each in found.findings if not each.closed} == {("0.1",)}


@pytest.mark.parametrize(("is_shuffled", "status"), [(False, "healthy"), (True, "incident")])
def test_a_value_at_risk_follows_the_spread_and_needs_no_correlation(world, is_shuffled, status):
    random, rows = np.random.default_rng(1), forecast(days=150)
    spread = random.lognormal(0, 0.5, rows.height)
    claimed = random.permutation(spread) if is_shuffled else spread
    rows = rows.with_columns(p=stats.norm.ppf(0.05) * claimed, y=random.normal(0, spread))
    found = assess(world.write("p.parquet", rows).configure(kind="numeric", quantile=0.05).fill(149))
    assert found.status == status
