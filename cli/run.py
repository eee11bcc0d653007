"""`calibrant run`"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, Flag, ModelName
from calibrant.cli.output import print_json, stderr, stdout
from calibrant.flows.discovery import is_api_configured
from calibrant.flows.failures import announcing_failure, loaded_for_a_run
from calibrant.flows.night import ModelRun, Night, checked_as_of, run_night
from calibrant.flows.restating import refuse_if_backwards
from calibrant.flows.runner import PROGRESS
from calibrant.monitor.config_file import select_models
from calibrant.monitor.text import counted, printable

_STYLES = {"incident": "bold red", "waiting": "bold yellow", "healthy": "bold green"}
_STYLES |= {"acknowledged": "bold yellow", "retired": "bold"}


def run(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    as_of: date | None = None,
    model: ModelName = None,
    prefect: bool | None = None,
    rebuild: Flag = False,
    restate: Annotated[tuple[date, date] | None, Parameter(negative=(), metavar="FROM TO")] = None,
    fail_on_incident: Flag = False,
    format: Literal["table", "json"] = "table",
) -> int:
    """The night's job: update the store, judge each model, report and alert. A first run is the backfill.

    Parameters
    ----------
    as_of
        The last day the run may know about, as YYYY-MM-DD. The default is yesterday.
    prefect
        Run as a Prefect flow, on the embedded server if no API is configured. By default it is a flow run
        only where an API or a cluster is configured.
    rebuild
        Make every day again from the sources. Days that they no longer hold whole are kept.
    restate
        Accept what the sources now hold for these days, and give up what they have lost of them.
    fail_on_incident
        Exit with status 3 if an incident is open, and not acknowledged.
    format
        How to print the verdicts.
    """
    with announcing_failure(config, is_watched=stderr.is_terminal), _progress_bar():
        settings = loaded_for_a_run(config)
        select_models(settings, model)  # a mistake is reported before a server is started for it
        as_of = checked_as_of(settings, as_of)
        refuse_if_backwards(restate)
        if (settings.cluster or is_api_configured()) if prefect is None else prefect:
            night = _run_as_flow(config.absolute(), as_of, model, rebuild, restate)
        else:
            night = run_night(settings, as_of, model, rebuild, restate=restate)
    if format == "json":
        print_json([run.record for run in night.models])
    _print_summary(night, Console(quiet=True) if format == "json" else stdout)
    return 1 if night.has_failed else 3 if fail_on_incident and night.has_incident else 0


def _run_as_flow(
    config: Path, as_of: date, model: list[str] | None, rebuild: bool, restate: tuple[date, date] | None
) -> Night:
    PROGRESS.get()("Prefect", "starting", 0)
    # This command prints its own summary, so Prefect's log goes to the API alone.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from calibrant.flows.server import run_as_flow

    return run_as_flow(config, as_of, model, rebuild, restate)


@contextmanager
def _progress_bar() -> Iterator[None]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        lines: dict[str, TaskID] = {}

        def show(name: str, doing: str, done: float) -> None:
            """A line for each model that is running."""
            if name not in lines:
                lines[name] = bar.add_task("", total=1)
            bar.update(lines[name], description=f"{name}: {doing}", completed=done, visible=done < 1)

        watching = PROGRESS.set(show)
        try:
            yield
        finally:
            PROGRESS.reset(watching)


def _print_summary(night: Night, stdout: Console) -> None:
    """Errors and notes go to standard error, whatever the format."""
    stdout.print(f"As of {night.as_of}", style="bold")
    for model in night.models:
        stdout.print()
        _print_model(model, stdout)
    for receipt in night.receipts:
        stderr.print(str(receipt), soft_wrap=True)
    stdout.print(f"\nAll reports: {night.index}", soft_wrap=True)


def _print_model(model: ModelRun, stdout: Console) -> None:
    if model.verdict is None:
        stdout.print(Text.assemble((model.name, "bold"), ": ", ("failed", "bold red")))
        stderr.print(f"  Error in {model.name}: {printable(model.failure or '')}", soft_wrap=True)
        return
    status = model.verdict.status
    stdout.print(Text.assemble((model.name, "bold"), ": ", (status, _STYLES[status])))
    for line in (model.verdict.headline, *model.verdict.lines):
        stdout.print(f"  {printable(line)}", soft_wrap=True)
    for note in model.notes:
        stderr.print(f"  {printable(note)}", style="dim", soft_wrap=True)
    days = counted(model.days_read, "day")
    stdout.print(f"  Read {days}." + (f" Report: {model.report}" if model.report else ""), soft_wrap=True)
