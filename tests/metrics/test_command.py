"""`calibrant metrics` and `read_store`, on a store that a real run wrote."""

import io
from datetime import date

import numpy as np
import polars as pl
import pytest
from metric_rows import numeric_rows, probability_rows
from sklearn.metrics import brier_score_loss, mean_pinball_loss, roc_auc_score
from worlds import World, scored

from calibrant.cli import main
from calibrant.monitor import UsageError, read_store

CONFIG = """
[models.loans]
kind = "probability"
horizon_days = 10
segments = ["region"]
bands = [0.123, 0.5]
predictions = { path = "rows.parquet", time = "day", value = "prediction" }
outcomes = { value = "outcome" }
drift = { reference = [2026-01-01, 2026-01-15] }

[models.demand]
kind = "numeric"
horizon_days = 0
segments = ["region"]
predictions = { path = "rows.parquet", time = "day", value = "forecast" }
outcomes = { value = "sold" }
costs = { short = 30, long = 10 }
"""
DAYS = pl.date_range(date(2026, 1, 1), date(2026, 3, 1), eager=True)
AMOUNTS = numeric_rows("plain", 1, 3000)
ROWS = probability_rows("plain", 1, 3000).with_columns(
    day=DAYS.gather(np.arange(3000) % 60),
    region=pl.Series(["north", "=1+1", "a region with a very long name\x1b[2J indeed"] * 1000),
    forecast=AMOUNTS["prediction"],
    sold=AMOUNTS["outcome"],
)
MATURE = ROWS.filter(pl.col("day") <= date(2026, 2, 19))
SHARED = "model period segment value n mean_prediction mean_outcome bias mae mse rmse r2 pearson spearman"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    ROWS.write_parquet(folder / "rows.parquet")
    (folder / "calibrant.toml").write_text(CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(folder))
        patch.delenv("PREFECT_API_URL", raising=False)
        assert main(["run", "--config", str(folder / "calibrant.toml"), "--as-of", "2026-03-01"]) == 0
    return folder / "calibrant.toml"


def test_records_hold_the_fixed_names_and_only_mature_days(calibrant, config):
    records = calibrant("metrics", "--config", config, "--format", "json").json
    loans, demand = records[0], records[4]
    assert {*SHARED.split(), "baseline_rmse", "events", "log_loss", "ece", "ks", "mcb", "dsc", "unc"} < {
        *loans
    }
    assert {*SHARED.split(), "baseline_rmse", "mape", "wape", "median_ae"} < {*demand}
    assert (loans["period"], loans["segment"], loans["value"], loans["n"]) == (None, None, None, len(MATURE))
    assert loans["brier"] == pytest.approx(
        brier_score_loss(MATURE["outcome"], MATURE["prediction"]), abs=1e-9
    )
    assert loans["auc"] == pytest.approx(roc_auc_score(MATURE["outcome"], MATURE["prediction"]), abs=0.001)
    assert loans["baseline"] == pytest.approx(
        ROWS.filter(pl.col("day") <= date(2026, 1, 15))["outcome"].mean()
    )
    assert demand["pinball"] == pytest.approx(mean_pinball_loss(ROWS["sold"], ROWS["forecast"], alpha=0.75))
    assert (demand["bic"], "auc" in demand, "bias_reason" in demand) == (None, False, False)
    assert "variables" in demand["bic_reason"]


def test_a_range_by_month_names_each_period_by_its_first_day(calibrant, config):
    options = ["--model", "demand", "--from", "2026-01-30", "--to", "2026-02-03", "--by", "month"]
    records = calibrant("metrics", "--config", config, *options, "--format", "json").json
    assert [(record["period"], record["n"]) for record in records if not record["segment"]] == [
        ("2026-01-01", 100),
        ("2026-02-01", 150),
    ]


def test_csv_keeps_a_formula_as_text(calibrant, config):
    table = pl.read_csv(io.StringIO(calibrant("metrics", "--config", config, "--format", "csv").out))
    assert table["model"].to_list() == ["loans"] * 4 + ["demand"] * 4
    assert "'=1+1" in table["value"]


@pytest.mark.parametrize("by", ["all", "month"])
@pytest.mark.parametrize("show", ["metrics", "reliability", "backtests", "psi"])
def test_tables_fit_80_columns_and_cannot_steer_the_terminal(calibrant, config, show, by):
    done = calibrant("metrics", "--config", config, "--show", show, "--by", by)
    assert done.status == 0
    assert "region = north" in done.out
    assert "\x1b" not in done.out
    assert max(map(len, done.out.splitlines())) <= 80


def test_an_empty_range_says_which_days_there_are(calibrant, config):
    done = calibrant("metrics", "--config", config, "--from", "2027-01-01", "--format", "json")
    assert done.json == []
    assert "2026-02-19" in done.err


def test_a_backward_range_is_wrong_usage(calibrant, config):
    assert calibrant("metrics", "--config", config, "--from", "2026-02-01", "--to", "2026-01-01").status == 2


def test_the_api_reads_the_store_on_the_configured_bands(config):
    loans = read_store("loans", config)
    bands = loans.reliability().filter(pl.col("segment").is_null())
    assert bands["n"].to_list() == np.bincount(np.digitize(MATURE["prediction"], [0.123, 0.5])).tolist()
    assert loans.psi()["n"][0] == len(ROWS)
    with pytest.raises(UsageError, match="no metric 'mape'"):
        loans.metrics(only=["mape"])
    with pytest.raises(UsageError, match="week"):
        loans.metrics("weekly")


def test_the_api_takes_one_metric_by_name_and_days_only_as_dates(config):
    assert read_store("loans", config).metrics(only="events")["events"][0] == MATURE["outcome"].sum()
    with pytest.raises(UsageError, match="not a day"):
        read_store("loans", config, first="2026-01-05")


@pytest.mark.parametrize("model", ["loans", "demand"])
def test_days_scored_a_few_at_a_time_each_get_their_own_figures(config, monkeypatch, model):
    monkeypatch.setattr("calibrant.monitor.metrics.stored.DAILY_CELLS", 3_000)
    rows, p, y = (MATURE, "prediction", "outcome") if model == "loans" else (ROWS, "forecast", "sold")
    known = rows.group_by("day").agg(mae=(pl.col(p) - pl.col(y)).abs().mean()).sort("day")
    found = read_store(model, config).metrics("day").filter(pl.col("segment").is_null())
    assert found["period"].to_list() == known["day"].to_list()
    assert found["mae"].to_list() == pytest.approx(known["mae"].to_list())


def test_back_tests_show_events_and_pd(calibrant, config):
    lines = calibrant("metrics", "--config", config, "--show", "backtests").out.splitlines()
    assert lines[2].split()[:4] == ["Band", "Rows", "Events", "PD"]
    rows, events, pd = next(line for line in lines if line.startswith("all  ")).split()[1:4]
    assert (rows, events) == (f"{len(MATURE):,}", f"{MATURE['outcome'].sum():,.0f}")
    assert float(pd) == pytest.approx(MATURE["prediction"].mean(), abs=5e-4)


@pytest.mark.parametrize("show", ["metrics", "reliability", "backtests", "psi"])
def test_a_segment_keeps_its_own_slices_and_all_rows(calibrant, tmp_path, show):
    world = World(tmp_path).write("p.parquet", scored(20).with_columns(town=pl.lit('Köln","x_reason":null')))
    world.configure(segments=["region", "town"]).fill()
    options = ["--config", world.config, "--show", show, "--format", "json", "--segment"]
    done = calibrant("metrics", *options, "town")
    assert {record["value"] for record in done.json} == {None, 'Köln","x_reason":null'}
    assert done.out.isascii()
    wrong = calibrant("metrics", *options, "city")
    assert (wrong.status, "region, town" in wrong.err) == (2, True)
