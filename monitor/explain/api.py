"""`explain`, for Python and the command line."""

from datetime import date
from os import PathLike
from pathlib import Path

from calibrant.monitor.config import Config
from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import UsageError
from calibrant.monitor.explain.rules import Explanation
from calibrant.monitor.explain.stored import explain_days, explain_incident
from calibrant.monitor.incidents import read_incidents
from calibrant.monitor.metrics.stored import check_days
from calibrant.monitor.store import read_history


def find_rules(
    model: str,
    config: str | PathLike[str] = "calibrant.toml",
    *,
    incident: str | None = None,
    first: date | None = None,
    last: date | None = None,
    output: str | None = None,
) -> Explanation:
    """Find where a stored model is off: on the days of an `incident`, given by its id, or from `first` to `last`.

    `output` is one of its classes or quantiles.
    """
    settings = load_config(Path(config))
    (name,) = select_models(settings, model)
    return explain_model(settings, name, incident, first, last, output)


def explain_model(
    config: Config, name: str, incident: str | None, first: date | None, last: date | None, output: str | None
) -> Explanation:
    check_days(first, last)
    if incident and (first or last):
        raise UsageError(
            "An incident has days of its own. Give --incident, or --from and --to, but not both."
        )
    history = read_history(config, name)
    output = output and history.output_named(output).output
    if not incident:
        return explain_days(config, history, (first or date.min, last or date.max), output=output)
    for each in read_incidents(config.store_folder(name)) or ():
        if each.id == incident:
            return explain_incident(config, history, each, output=output)
    raise UsageError(f"{name} has no incident {incident!r}. `calibrant incidents` lists their ids.")
