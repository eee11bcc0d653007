"""Batches on a real Dask cluster of two worker processes, on loopback."""

import subprocess
import sys

from worlds import World, assert_same_history, scored

# Runs in a process of its own, which keeps Dask's and Prefect's threads out of the other tests.
NIGHT = """
import os, signal, sys, threading, time
from pathlib import Path
import calibrant.flows
from distributed import LocalCluster
from calibrant.cli import main
from calibrant.monitor.store import plan

def kill_a_busy_worker(cluster):
    while not (busy := [w for w in list(cluster.scheduler.workers.values()) if w.processing]):
        time.sleep(0.005)
    os.kill(cluster.workers[busy[0].name].pid, signal.SIGKILL)
    print("killed a worker")

config = Path(sys.argv[1])
plan.BATCH_ROWS = 300
with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1",
                  dashboard_address="127.0.0.1:0") as cluster:
    config.write_text(f'cluster = "{cluster.scheduler_address}"' + config.read_text())
    threading.Thread(target=kill_a_busy_worker, args=[cluster], daemon=True).start()
    status = main(["run", "--config", str(config), "--as-of", "2024-01-12"])
sys.exit(status)
"""


def test_a_cluster_gives_a_single_processs_result_and_survives_a_killed_worker(tmp_path):
    rows, worlds = scored(days=12, rows_a_day=100), [World(tmp_path / name) for name in ("single", "spread")]
    for world in worlds:
        world.write("p.parquet", rows.drop("y")).write("o.parquet", rows.select("id", "y"))
        world.join(value="y", settings={"segments": ["region"]})
    command = [sys.executable, "-c", NIGHT, worlds[1].config]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert "killed a worker" in done.stdout
    assert_same_history(worlds[1].history(), worlds[0].fill(11))
