"""From source files to messages, through the command line."""

import csv
import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from calibrant.monitor.incidents import record

MODEL = """
[models.NAME]
kind = "probability"
horizon_days = 0
predictions = { path = "scores.parquet", time = "day", value = "pd" }
outcomes = { value = "defaulted" }
"""


@pytest.fixture
def config(tmp_path, monkeypatch, hook):
    monkeypatch.setenv("RISK_URL", hook.url)
    path = tmp_path / "calibrant.toml"
    path.write_text('notify.urls = ["${RISK_URL}"]\n' + MODEL.replace("NAME", "loans"))
    return path


@pytest.fixture
def arguments(config, tmp_path, day):
    """The default rate is as predicted, but for days 121 to 130, when it is three times that."""
    rng = np.random.default_rng(1)
    number = np.repeat(np.arange(1, 201), 500)
    score = rng.uniform(0.02, 0.2, number.size)
    defaulted = rng.random(number.size) < score * np.where((number > 120) & (number <= 130), 3, 1)
    days = np.datetime64(day(0)) + number
    pl.DataFrame({"day": days, "pd": score, "defaulted": defaulted}).write_parquet(
        tmp_path / "scores.parquet"
    )
    return lambda night: ["run", "--config", str(config), "--as-of", str(day(night))]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "calibrant-output" / "store"


def test_a_drift_is_announced_once_retried_when_it_must_be_and_closed(
    calibrant, arguments, config, hook, day
):
    assert calibrant(*arguments(115), "--fail-on-incident").status == 0
    hook.accepts = 0
    failed = calibrant(*arguments(125))
    assert failed.status == 1
    assert "Could not notify channel 1 (${RISK_URL}): it answered with HTTP 503" in failed.err
    hook.accepts = 10
    assert "Sent 1 message" in calibrant(*arguments(126)).err
    assert calibrant(*arguments(126), "--rebuild", "--fail-on-incident").status == 3
    (opened,) = calibrant("incidents", "--config", config, "--format", "json").json
    assert (opened["kind"], opened["closed"]) == ("drift", None)
    assert str(day(121)) <= opened["opened"] <= str(day(125))

    assert calibrant(*arguments(200), "--fail-on-incident").status == 0
    (closed,) = calibrant("incidents", "--config", config, "--format", "json").json
    assert closed["closed"] > str(day(130))
    assert [post["title"] for post in hook.posts] == [
        f"loans: drift incident {event} ({closed['id']})" for event in ("opened", "closed")
    ]
    written = [path.read_bytes() for path in config.parent.rglob("*") if path.is_file()]
    assert not any(b"s3cret" in content for content in [*written, (failed.out + failed.err).encode()])


def test_a_backfill_and_a_look_back_tell_no_one_of_a_drift_that_is_over(calibrant, arguments, store, hook):
    assert calibrant(*arguments(200)).status == 0
    ledger = (store / "loans" / "incidents.parquet").read_bytes()
    assert calibrant(*arguments(125), "--fail-on-incident").status == 3
    assert (store / "loans" / "incidents.parquet").read_bytes() == ledger
    assert hook.posts == []


def test_two_runs_at_once_notify_once(arguments, hook):
    command = [sys.executable, "-m", "calibrant.cli", *arguments(125)]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert len(hook.posts) == 1


def test_a_failed_run_is_mailed_with_its_cause(calibrant, config, mailbox, monkeypatch):
    monkeypatch.setenv("RISK_URL", mailbox.url)
    assert calibrant("run", "--config", config).status == 1
    (mail,) = mailbox.mails
    assert mail["Subject"] == "Calibrant: the run failed"
    assert "scores.parquet" in mail.get_body().get_content()


def test_incidents_are_listed_from_the_ledger_alone(calibrant, config, store, incident, day, monkeypatch):
    monkeypatch.delenv("RISK_URL")
    found = [
        incident(10, segment="region", value="=1+1", message="[red]Up\x1b[2J"),
        incident(20, 30, started=15),
    ]
    still_open, over = record(store / "loans", found, day(40))
    assert calibrant("incidents", "--config", config, "--format", "json").json[1] == {
        "severity": "high",
        "outputs": [],
        **dict.fromkeys(["feature", "observed", "expected", "acknowledged"]),
        **dict.fromkeys(["acknowledged_by", "acknowledged_until", "acknowledged_note"]),
        "id": over.id,
        "model": "loans",
        "kind": "drift",
        "cause": "level",
        "segment": None,
        "value": None,
        "started": "2026-01-15",
        "opened": "2026-01-20",
        "closed": "2026-01-30",
        "closed_because": "recovered",
        "raised": "2026-02-09",
        "cleared": "2026-02-09",
        "message": "312 defaults, 201 expected",
    }
    rows = csv.DictReader(io.StringIO(calibrant("incidents", "--config", config, "--format", "csv").out))
    assert [(row["value"], row["closed"]) for row in rows] == [("'=1+1", ""), ("", "2026-01-30")]
    table = calibrant("incidents", "--config", config).out
    assert table.index(still_open.id) < table.index(r"[red]Up\x1b[2J") < table.index(over.id)
    assert table.endswith("1 open, 1 closed.\n")


def test_a_model_that_was_never_run_does_not_read_as_free_of_incidents(calibrant, config, store, day):
    config.write_text(config.read_text() + MODEL.replace("NAME", "cards"))
    record(store / "loans", [], day(1))
    both = calibrant("incidents", "--config", config, "--format", "json")
    assert both.json == []
    assert "No run has checked cards yet" in both.err
    assert calibrant("incidents", "--config", config, "--model", "loans").out == "0 open, 0 closed.\n"
    assert calibrant("incidents", "--config", config, "--model", "cards").status == 1
    assert calibrant("incidents", "--config", config, "--model", "lones").status == 2


def test_listing_incidents_imports_nothing_heavy(config, store, day):
    record(store / "loans", [], day(1))
    script = (
        "import sys; from calibrant.cli import main; assert main(sys.argv[1:]) == 0;"
        "print(*{'apprise', 'duckdb', 'jinja2', 'numpy', 'prefect', 'scipy'} & set(sys.modules), file=sys.stderr)"
    )
    command = [sys.executable, "-c", script, "incidents", "--config", config]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr.split() == []


def test_moving_the_reference_in_mid_crisis_is_not_good_news(calibrant, arguments, config, hook, day):
    calibrant(*arguments(129))
    config.write_text(f"{config.read_text()}drift.reference = [{day(118)}, {day(129)}]\n")
    assert calibrant(*arguments(130)).status == 0
    drifts = [
        i for i in calibrant("incidents", "--config", config, "--format", "json").json if i["kind"] == "drift"
    ]
    assert [(i["closed_because"], i["raised"], i["cleared"]) for i in drifts] == [
        ("reference changed", str(day(129)), str(day(130)))
    ]
    assert "success" not in [post["type"] for post in hook.posts]
    page = (config.parent / f"calibrant-output/reports/loans/{day(130)}.html").read_text(encoding="utf-8")
    assert "the reference period was moved, which does not show a recovery" in page
    assert "is over" not in page
