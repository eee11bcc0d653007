"""Bring a model's store up to date: plan, summarise, commit."""

from datetime import date
from pathlib import Path

from calibrant.monitor.config import Config
from calibrant.monitor.runner import PROGRESS, Runner
from calibrant.monitor.store.commit import commit
from calibrant.monitor.store.plan import Plan, plan_run
from calibrant.monitor.store.state import State


def fill(
    config: Config,
    name: str,
    as_of: date,
    folder: Path,
    previous: State | None = None,
    runner: Runner | None = None,
) -> Plan:
    runner, model, show = runner or Runner(), config.models[name], PROGRESS.get()
    show(name, "looking at the sources", 0)
    spread = runner.cluster is not None
    plan = runner.call(
        f"{name}: plan", plan_run, name, model, config.timezone, as_of, folder, previous, spread
    )
    rows, done = sum(sum(batch.rows) for batch in plan.batches), 0.0

    def advance(more: float) -> None:
        nonlocal done
        done = min(done + more, rows)
        show(name, f"summarising {rows:,} rows", 0.1 + 0.8 * done / rows)

    runner.call(f"{name}: store", commit, plan, runner.summarise(name, plan.batches, folder, advance))
    show(name, "assessing", 0.9)
    return plan
