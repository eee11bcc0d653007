"""`calibrant explain`"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from calibrant.cli import figures
from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, Format, ModelName, Output, OutputFormat
from calibrant.cli.output import print_csv, print_json, stderr
from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import UsageError
from calibrant.monitor.explain import api
from calibrant.monitor.explain.rules import Explanation
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents import read_incidents
from calibrant.monitor.kinds import Declared
from calibrant.monitor.text import printable
from calibrant.reports.wording import explain as words

_COLUMNS = "model", "rule", "conditions", "n", "weight", "observed", "expected", "share_of_excess", "z"


def explain(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    incident: Annotated[str | None, Parameter(help="The id of a drift or miscalibration.")] = None,
    output: Output = None,
    first: Annotated[date | None, Parameter(name="--from", help="The first day.")] = None,
    last: Annotated[date | None, Parameter(name="--to", help="The last day.")] = None,
    format: OutputFormat = "table",
) -> None:
    """Find where a model is off, as rules on its segments and inputs."""
    settings = load_config(config)
    names = list(select_models(settings, model))
    if incident:
        ledgers = {name: read_incidents(settings.store_folder(name)) or () for name in names}
        names = [name for name in names if any(each.id == incident for each in ledgers[name])]
        if not names:
            raise UsageError(f"There is no incident {incident!r}. `calibrant incidents` lists their ids.")
    names = [
        name for name in names if settings.models[name].features or settings.models[name].segments
    ] or names
    found = [
        (name, api.explain_model(settings, name, incident, first, last, output), settings.models[name])
        for name in names
    ]
    print_explanations(found, format)
    for name in (name for name, explanation, _ in found if not (explanation.rules or incident)):
        for each in read_incidents(settings.store_folder(name)) or ():
            if each.kind == IncidentKind.DRIFT and not each.closed:
                stderr.print(f"{name}: a drift is open, and older days dilute it. Try --incident {each.id}.")


def print_explanations(found: Sequence[tuple[str, Explanation, Declared]], format: Format) -> None:
    """For each model: its name, what was found, and its settings."""
    records = []
    for name, explanation, model in found:
        told = list(words.in_full(explanation, model))
        if format == "table":
            figures.print_heading(f"{name}: where it is off")
            for paragraph in *told, words.scope(explanation, model):
                figures.print_paragraph(paragraph)
        elif not explanation.rules:
            stderr.print(printable(f"{name}: {told[0]}"))
        records += [
            {"model": name, "rule": words.rule_text(rule), "conditions": list(map(asdict, rule.conditions))}
            | asdict(rule.now)
            | {
                "share_of_excess": rule.share_of_excess,
                "z": rule.z,
                "sampled_share": explanation.sampled_share,
            }
            for rule in explanation.rules
        ]
    if format == "json":
        print_json(records)
    elif format == "csv":
        flat = [record | {"conditions": json.dumps(record["conditions"])} for record in records]
        print_csv(pl.DataFrame(flat or None, [*_COLUMNS, "sampled_share"]))
