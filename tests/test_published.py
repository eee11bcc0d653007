"""The nightly job on forecasts that others published, against their own figures and scikit-learn."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as reference

MODELS = ["soccer", "us_sports", "seoul_max_temperature"]


def records(calibrant, folder, *options):
    return calibrant("metrics", "--config", folder / "calibrant.toml", "--format", "json", *options).json


def figures(calibrant, folder, model, *options):
    found = records(calibrant, folder, "--model", model, *options)
    return {(record["period"], record["value"]): record for record in found}


def expected_calibration_error(rows):
    bands = rows.groupby(np.minimum(np.floor(rows.prediction * 10 + 1e-9), 9))
    return (bands.prediction.sum() - bands.outcome.sum()).abs().sum() / len(rows)


@pytest.fixture
def monitored(shared_data, calibrant):
    result = calibrant("run", "--config", shared_data / "calibrant.toml", "--as-of", "2023-01-01")
    assert result.status == 0, result.err
    return shared_data


def test_every_model_gets_a_report_with_and_without_an_as_of_day(monitored, calibrant):
    result = calibrant("run", "--config", monitored / "calibrant.toml")
    assert result.status == 0, result.err
    for model in MODELS:
        first, latest = sorted((monitored / "calibrant-output" / "reports" / model).glob("*.html"))
        assert first.name == "2023-01-01.html"
        assert str(latest) in result.out
        assert "Predictions have stopped" in latest.read_text(encoding="utf-8")


def test_the_figures_are_the_published_ones_and_scikit_learns(monitored, calibrant):
    soccer = figures(calibrant, monitored, "soccer", "--to", "2020-03-11")[None, None]
    assert soccer["n"] == 30_955
    published = {"mean_prediction": 0.4526, "mean_outcome": 0.4534, "brier": 0.2237, "ece": 0.0057}
    assert {name: soccer[name] for name in published} == pytest.approx(published, abs=5e-5)

    sports = figures(calibrant, monitored, "us_sports")
    assert (sports[None, "NBA"]["n"], round(sports[None, "NBA"]["bias"], 4)) == (8_886, 0.0475)
    assert round(sports[None, "MLB"]["bias"], 3) == -0.002

    seoul = figures(calibrant, monitored, "seoul_max_temperature")
    assert [round(seoul[None, None][name], 3) for name in ("n", "bias", "rmse")] == [7_648, -0.621, 1.850]
    assert [round(seoul[None, station]["bias"], 2) for station in ("18", "21")] == [-2.12, 0.70]

    for model, file, segment in [
        ("soccer", "soccer_home_win", "league"),
        ("us_sports", "us_sports_team1_win", "sport"),
    ]:
        found = figures(calibrant, monitored, model)
        games = pd.read_parquet(monitored / f"{file}.parquet").query("outcome != 0.5")
        for value, rows in [(None, games), *games.groupby(segment)]:
            y, p, ours = rows.outcome, rows.prediction, found[None, value]
            exact = {
                "n": len(rows),
                "bias": (p - y).mean(),
                "mae": reference.mean_absolute_error(y, p),
                "rmse": reference.root_mean_squared_error(y, p),
                "brier": reference.brier_score_loss(y, p),
                "log_loss": reference.log_loss(y, p),
                "ece": expected_calibration_error(rows),
            }
            assert {name: ours[name] for name in exact} == pytest.approx(exact, abs=1e-9)
            assert ours["auc"] == pytest.approx(
                reference.roc_auc_score(y, p), abs=0.001 if len(rows) > 10_000 else 0.005
            )


def test_duckdb_gives_the_results_of_parquet(monitored, calibrant):
    with duckdb.connect(monitored / "games.duckdb") as connection:
        connection.execute(
            f"CREATE TABLE games AS FROM '{monitored}/soccer_home_win.parquet' ORDER BY prediction"
        )
    from_parquet = records(calibrant, monitored, "--model", "soccer", "--by", "month")
    config = monitored / "calibrant.toml"
    config.write_text(
        'output = "other"\n'
        + config.read_text().replace('"soccer_home_win.parquet"', '"games.duckdb", table = "games"')
    )
    assert calibrant("run", "--config", config, "--model", "soccer").status == 0
    from_duckdb = records(calibrant, monitored, "--model", "soccer", "--by", "month")
    found, expected = (pl.DataFrame(table, infer_schema_length=None) for table in (from_duckdb, from_parquet))
    assert_frame_equal(found, expected, rel_tol=1e-7, abs_tol=1e-9)


def test_a_century_of_games_works_as_published_with_its_ties_set_aside(shared_data, calibrant, world):
    source = {"path": str(shared_data / "nfl_games.csv"), "time": "date", "value": "elo_prob1"}
    result = calibrant("run", "--config", world.configure(source, {"value": "result1"}).config)
    assert "unknown label (316)" in result.err
    found = figures(calibrant, world.folder, "m")[None, None]
    assert (found["n"], round(found["bias"], 3), round(found["brier"], 4), round(found["ece"], 4)) == (
        16_494,
        0.005,
        0.2117,
        0.0072,
    )
