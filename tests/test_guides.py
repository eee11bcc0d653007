"""The commands, code and queries of the README and the guides, run as they are written."""

import re
import shlex
import shutil
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from output_rows import classified, forecast
from worlds import events_of, scored

from calibrant.cli import demo_data, main
from calibrant.monitor.config_file import load_config

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    assert found
    return found


def commands(page):
    """Less the options in square brackets, and the checkout's own set-up, which is how CI runs these tests."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [
        shlex.split(re.sub(r"\[.*?\]", "", line), comments=True)[1:]
        for line in lines
        if line.startswith("calibrant ")
    ]


@pytest.fixture(scope="module")
def monitored(tmp_path_factory):
    """The demo's models, and the other files that the guides name."""
    folder = tmp_path_factory.mktemp("guides")
    demo_data.write_demo_data(folder / "data", date(2026, 12, 31))
    shutil.copy(ROOT / "cli" / "demo.toml", folder / "calibrant.toml")
    assert (
        main(["run", "--config", str(folder / "calibrant.toml"), "--as-of", "2026-12-31", "--no-prefect"])
        == 0
    )
    rows = scored().select("region", champion="p", challenger=pl.col("p") / 2, defaulted="y", exposure="id")
    rows.write_csv(folder / "scored.csv")
    pl.read_csv(folder / "data" / "demand.csv").head(5_000).write_parquet(folder / "demand.parquet")
    pets = classified().rename({"p_bird": "p_fox"}).with_columns(label=pl.col("y").replace("bird", "fox"))
    pets.write_csv(folder / "pets.csv")
    forecast().select(p10="q0.1", p50="q0.5", p90="q0.9", sold="y").write_csv(folder / "demand.csv")
    return folder


@pytest.mark.parametrize("page", ["README.md", "docs/start.md"])
def test_a_newcomers_commands_work_with_no_edit(tmp_path, monkeypatch, calibrant, page):
    monkeypatch.chdir(tmp_path)
    rows = scored(days=150, rows_a_day=100, rate=-2.5)
    predictions = rows.select("region", loan_id="id", scored_at="day", pd="p")
    defaults = events_of(rows, np.arange(rows.height) % 30).select(loan_id="id", defaulted_at="seen")
    for name, table in {"predictions": predictions, "outcomes": defaults}.items():
        table.write_parquet(f"{name}.parquet")
    for name, table in {"scores": predictions, "defaults": defaults}.items():
        table.write_csv(f"{name}.csv")
    for command in commands(page):
        result = calibrant(*command)
        assert result.status == 0, (command, result.out, result.err)
    assert Path("calibrant-output/reports/index.html").is_file()


@pytest.mark.parametrize("page", ["docs/metrics.md", "docs/cutoffs.md"])
def test_the_commands_of_a_guide_run(monitored, monkeypatch, calibrant, page):
    monkeypatch.chdir(monitored)
    for command in commands(page):
        result = calibrant(*command)
        assert (result.status, bool(result.out)) == (0, True), (command, result.err)


@pytest.mark.parametrize("page", ["docs/python-api.md", "docs/cutoffs.md"])
def test_the_python_of_a_guide_runs(monitored, monkeypatch, calibrant, page):
    monkeypatch.chdir(monitored)
    Path("correction.json").write_text(calibrant("recalibrate", "--model", "loans", "--export", "json").out)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert 0.1 < names["correction"].apply([0.1])[0] < 0.2  # the demo's loans default more than predicted


@pytest.mark.parametrize("page", ["docs/store.md", "docs/notifications.md"])
def test_the_queries_of_a_guide_find_rows(monitored, monkeypatch, page):
    monkeypatch.chdir(monitored)
    with duckdb.connect() as connection:
        assert all(connection.sql(block).fetchall() for block in blocks(page, "sql"))


def test_the_example_config_is_valid(tmp_path):
    (tmp_path / "calibrant.toml").write_text(blocks("docs/data.md", "toml")[0])
    assert load_config(tmp_path / "calibrant.toml").models["loans"].outcomes.missing == "negative"
