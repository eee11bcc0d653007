"""The `calibrant` command. Each subcommand is imported only when it runs, which keeps `--help` quick."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import App, CycloptsError

from calibrant.flows.process import tune_process
from calibrant.monitor.errors import CalibrantError

_COMMANDS = {
    "demo": "Run the monitor on simulated data, to see what it does.",
    "init": "Look at your data and write a commented config to review.",
    "check": "Find mistakes in the config, the sources and the channels.",
    "run": "The night's job: update the store, judge each model, report and alert.",
    "serve": "Run the night's job on a Prefect schedule.",
    "metrics": "Print the metrics of mature days, from the store.",
    "cutoff": "Show whether the cutoff is still right, and what leaving it costs.",
    "recalibrate": "Fit, check and export a correction of the scores.",
    "inputs": "Show how each of a model's inputs has moved.",
    "explain": "Find the cases in which the predictions are off.",
    "compare": "Set each shadow model against the live one, on the same cases.",
    "pack": "Write the validation pack for a period.",
    "incidents": "List open and closed incidents.",
    "ack": "Acknowledge an open incident, so that it no longer turns its model red.",
    "evaluate": "Score one file, with no config and no store.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("calibrant")


app = App(
    name="calibrant",
    help="A nightly monitor for the calibration, errors and cutoffs of models in production.",
    help_format="plaintext",
    version=_version,
    result_action="return_value",
)
for _position, (_name, _help) in enumerate(_COMMANDS.items()):
    app.command(f"calibrant.cli.{_name}:{_name}", help=_help, sort_key=_position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong usage or config, 3 an incident is open."""
    tune_process()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):  # piped on Windows, it could not write a minus sign
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return app(arguments, exit_on_error=False) or 0
    except CycloptsError:  # it has printed its own message
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.stdout = None
        return 0
    except (CalibrantError, OSError) as error:
        from calibrant.monitor.text import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, CalibrantError) else 1
