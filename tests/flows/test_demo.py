"""The demo as a newcomer runs it: a real flow on the embedded server, in a new Prefect home."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import httpx
import psutil
import pytest

# Prefect's own switches for usage reports, read after the flow's module has been imported.
SWITCHES = """
from calibrant.flows.nightly import nightly
from prefect.settings import get_current_settings
from prefect._internal.analytics.enabled import is_telemetry_enabled
s = get_current_settings()
print(is_telemetry_enabled(), s.server.analytics_enabled)
print(s.cloud.enable_orchestration_telemetry, s.telemetry.enable_resource_metrics)
"""


def embedded_api(run):
    """Its address, once the server that this run started is listening."""
    while run.poll() is None:
        for child in psutil.Process(run.pid).children():
            with suppress(psutil.NoSuchProcess):
                for connection in child.net_connections():
                    if connection.status == psutil.CONN_LISTEN:
                        return f"http://127.0.0.1:{connection.laddr.port}/api"
        time.sleep(0.05)
    pytest.fail(run.stderr.read())


def test_the_demo_tells_its_story_as_a_recorded_flow_run(tmp_path, calibrant):
    command = [sys.executable, "-m", "calibrant.cli", "demo", tmp_path / "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        answer_to_a_stranger = httpx.post(f"{embedded_api(demo)}/flows/filter", trust_env=False).status_code
        done = subprocess.CompletedProcess(command, None, *demo.communicate())
    assert answer_to_a_stranger == 401
    assert demo.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert "simulated" in done.stderr
    assert all(verdict in done.stdout for verdict in ("loans: incident", "fraud: healthy", "demand: healthy"))
    reports = (tmp_path / "demo" / "calibrant-output" / "reports").glob("*/*.html")
    pages = {report.parent.name: report.read_text(encoding="utf-8") for report in reports}
    assert all("Simulated data" in page for page in pages.values())
    assert "Where: debt_ratio over 0.4 and channel = broker, with 4% of cases" in pages["loans"]
    assert "see Decision, in each class’s report" in pages["tickets"]

    incidents = calibrant(
        "incidents", "--config", tmp_path / "demo" / "calibrant.toml", "--format", "json"
    ).json
    drifts = [(i["model"], i["value"], i["outputs"]) for i in incidents if i["kind"] == "drift"]
    assert drifts == [("loans", "broker", []), ("tickets", None, ["fraud", "billing"])]
    assert "channel = broker" in done.stdout
    drift, _ = (i["message"] for i in incidents if i["kind"] == "drift")
    assert "debt_ratio over 0.4" in drift

    with closing(sqlite3.connect(f"{os.environ['PREFECT_HOME']}/prefect.db")) as server:
        assert server.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        tasks = dict(server.execute("SELECT name, state_type FROM task_run"))
        ((verdicts,),) = server.execute("SELECT data FROM artifact WHERE key = 'calibrant-verdict'")
        ((announced,),) = server.execute(
            "SELECT count(*) FROM events WHERE event = 'calibrant.incident.opened'"
        )
    assert set(tasks.values()) == {"COMPLETED"}
    steps = [name.split()[1] for name in tasks if name.startswith("loans:")]
    assert sorted(steps) == ["assess", "export", "inputs", "plan", "report", "store", "summarise"]
    assert "| loans | incident |" in json.loads(verdicts)
    assert announced == sum(incident["closed"] is None for incident in incidents)


def test_prefect_reports_no_usage():
    clean = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "PYTHONPATH", "HOME", "PREFECT_HOME", "SYSTEMROOT")
    }
    assert (
        subprocess.check_output([sys.executable, "-c", SWITCHES], env=clean, text=True).split()
        == ["False"] * 4
    )


@pytest.mark.parametrize("name", ["notes.txt", "calibrant.toml"])
def test_the_demo_never_overwrites_a_users_files(tmp_path, calibrant, name):
    (tmp_path / name).write_text("mine")
    assert calibrant("demo", tmp_path).status == 2
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]
