"""`calibrant serve` against the real Prefect server that it starts."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import duckdb
import httpx
import pytest
from webhook import webhook
from worlds import World, scored

ZONE = "Pacific/Kiritimati"  # 14 hours ahead of UTC
COMMAND = [sys.executable, "-m", "calibrant.cli"]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and process groups")


@pytest.fixture
def channel():
    with webhook() as opened:
        yield opened


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def descendants(root):
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in listing.splitlines())
    found = {root}
    while more := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


class Served:
    def __init__(self, world, *options, **environment):
        self.log = world.folder / "serve.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", "--config", world.config, *options],
                stdout=log,
                stderr=log,
                env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"} | environment,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *fault):
        print(self.log.read_text())
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def wait_until_serving(self):
        until(lambda: "Serving" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None
        return self.log.read_text()

    def assert_stops_cleanly(self, stop):
        family = descendants(self.process.pid)
        stop(self.process.pid)
        assert self.process.wait(90) == 0
        until(lambda: not any(map(is_alive, family)), seconds=10)


def read(api, kind, **filters):
    return httpx.post(f"{api}/{kind}/filter", json=filters, trust_env=False).raise_for_status().json()


def runs_in(api, *states):
    return read(api, "flow_runs", flow_runs={"state": {"name": {"any_": states}}}, sort="START_TIME_ASC")


def test_a_real_server_runs_the_schedule_and_records_other_runs_too(world, tmp_path, calibrant, channel):
    url, posts = channel
    top = f'schedule = "* * * * * */2"\ntimezone = "{ZONE}"\nnotify.urls = ["{url}"]'
    world.write("p.duckdb", scored()).configure({"path": "p.duckdb", "table": "rows"}, top=top)
    writer = duckdb.connect(world.folder / "p.duckdb")
    with writer, Served(world, "--port", "0", "--name", "risk") as served:
        address = re.search(r"Prefect UI: (http://127\.0\.0\.1:\d+)", served.wait_until_serving())[1]
        api = f"{address}/api"
        assert_private(address)

        until(lambda: "Retry 1/" in served.log.read_text())
        writer.close()
        world.configure({"path": "gone.parquet"}, top=top)  # for the next run: this one has read its config
        (failed, *_) = until(lambda: runs_in(api, "Failed"))
        world.config.write_text("broken =")
        assert "gone.parquet" in failed["state"]["message"]
        assert_recorded(api, runs_in(api, "Completed")[0])
        finished = runs_in(api, "Completed", "Failed")
        assert all(one["end_time"] <= other["start_time"] for one, other in pairwise(finished))
        # Runs fall due far faster than they finish, yet each one that starts clears the queue.
        assert runs_in(api, "Skipped")
        left_behind = [run["expected_start_time"] for run in runs_in(api, "Scheduled", "Late")]
        assert min(left_behind) > failed["start_time"]

        until(lambda: any("not valid TOML" in post["message"] for post in posts))
        (deployment,) = read(api, "deployments")
        assert (deployment["name"], deployment["schedules"][0]["schedule"]["timezone"]) == ("risk", ZONE)
        httpx.post(f"{api}/deployments/{deployment['id']}/pause_deployment", trust_env=False)
        assert sum("gone.parquet" in post["message"] for post in posts) == 1
        assert "Stop it first" in calibrant("serve", "--config", world.configure().config).err
        assert_used_when_configured(api, World(tmp_path / "other").write("p.parquet", scored()))
        served.assert_stops_cleanly(lambda pid: os.kill(pid, signal.SIGTERM))


def assert_private(address):
    with httpx.Client(base_url=address, trust_env=False, follow_redirects=True) as client:
        assert client.get("/api/admin/settings").json()["server"]["analytics_enabled"] is False
        assert "<title>Prefect Server" in client.get("/", headers={"accept": "text/html"}).text
        assert client.get("/").headers["content-security-policy"].startswith("default-src 'self'")
        from_a_site = client.get("/api/health", headers={"origin": "https://example.com"})
        assert "access-control-allow-origin" not in from_a_site.headers


def assert_recorded(api, run):
    ours = {"id": {"any_": [run["id"]]}}
    until(lambda: any("index" in task["name"] for task in read(api, "task_runs", flow_runs=ours)))
    tasks = {task["name"]: task for task in read(api, "task_runs", flow_runs=ours)}
    assert {"m: plan", "m: store", "m: assess", "m: report", "m: notify"} <= set(tasks)
    assert (tasks["m: plan"]["state_name"], tasks["m: plan"]["run_count"] > 1) == ("Completed", True)
    (artifact,) = read(api, "artifacts", flow_runs=ours)
    assert "| m |" in artifact["data"]
    days = (datetime.fromisoformat(run[key]) for key in ("expected_start_time", "end_time"))
    eves = {f"Verdicts as of {time.astimezone(ZoneInfo(ZONE)).date() - timedelta(1)}" for time in days}
    assert artifact["description"] in eves


def assert_used_when_configured(api, world):
    home = world.folder / "home"
    home.mkdir()
    (home / "profiles.toml").write_text(f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{api}"\n')
    for count, environment in enumerate([{"PREFECT_API_URL": api}, {"PREFECT_HOME": str(home)}], 1):
        subprocess.run([*COMMAND, "run", "--config", world.config], env=os.environ | environment, check=True)
        assert sum(run["deployment_id"] is None for run in runs_in(api, "Completed")) == count

    with Served(world, PREFECT_API_URL=api) as served:
        assert "configured Prefect API" in served.wait_until_serving()
        until(lambda: any(d["status"] == "READY" and d["name"] != "risk" for d in read(api, "deployments")))
        served.assert_stops_cleanly(lambda pid: os.killpg(pid, signal.SIGINT))
        assert "Traceback" not in served.log.read_text()
    assert [deployment["paused"] for deployment in read(api, "deployments")] == [True, True]


@pytest.mark.parametrize(
    ("due", "now", "as_of"),
    [
        ("03-10 06:00", "03-10 06:00", "03-09"),
        ("03-10 00:00", "03-09 23:59", "03-09"),  # this machine's clock is behind the server's
        ("03-10 23:50", "03-11 00:10", "03-09"),
        ("03-10 06:00", "03-14 03:00", "03-12"),  # the 13th has until 06:00 to land
        ("03-10 06:00", "03-14 07:00", "03-13"),
        ("03-30 06:00", "03-31 06:00", "03-30"),  # 23 hours: the clocks went forward
    ],
)
def test_a_late_run_takes_the_last_day_whose_scheduled_hour_has_passed(due, now, as_of):
    from calibrant.flows.schedule import as_of_when_due

    zone = ZoneInfo("Europe/London")
    times = (datetime.fromisoformat(f"2024-{time}").replace(tzinfo=zone) for time in (due, now))
    assert as_of_when_due(*times) == date.fromisoformat(f"2024-{as_of}")


def test_a_bad_schedule_or_a_taken_port_is_refused_before_anything_starts(world, calibrant):
    world.configure(top='schedule = "every night"')
    for command in ("serve", "check"):
        refused = calibrant(command, "--config", world.config)
        assert (refused.status, "not a cron line" in refused.err) == (2, True)
    world.configure()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = calibrant("serve", "--config", world.config, "--port", taken.getsockname()[1])
    assert (refused.status, "--port" in refused.err) == (2, True)
