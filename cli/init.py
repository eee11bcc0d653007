"""`calibrant init`"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators
from rich.text import Text

from calibrant.cli.options import DEFAULT_CONFIG, Repeated
from calibrant.cli.output import stdout
from calibrant.monitor.config import Kind, Source
from calibrant.monitor.errors import UsageError
from calibrant.monitor.locations import is_remote
from calibrant.monitor.onboarding.draft import Choices, Setting, config_text, toml
from calibrant.monitor.onboarding.proposal import propose
from calibrant.monitor.onboarding.sample import with_table
from calibrant.monitor.text import printable


def init(
    predictions: str,
    outcomes: str | None = None,
    /,
    *,
    config: Path = DEFAULT_CONFIG,
    name: str | None = None,
    time: str | None = None,
    prediction: str | None = None,
    outcome: str | None = None,
    outcome_time: str | None = None,
    id: Repeated = None,
    outcome_id: Repeated = None,
    segment: Repeated = None,
    kind: Kind | None = None,
    horizon_days: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    positive: Repeated = None,
    missing: Literal["unknown", "negative"] | None = None,
    date_format: str | None = None,
    decimal_separator: Literal[".", ","] | None = None,
    table: str | None = None,
    outcome_table: str | None = None,
    encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8",
) -> None:
    """Look at your data and write a commented config to review. Each option replaces a guess.

    Args:
        predictions: A Parquet, CSV or DuckDB file, a folder, or a glob in quotes.
        outcomes: The same, if the outcomes are not a column of the predictions.
        config: The file to write. It must not exist yet.
        name: The model's name. The default is the name of the predictions' file.
        time: The column that says when each prediction was made.
        prediction: The column of predictions.
        outcome: The column of outcomes.
        outcome_time: The column that says when each outcome became known.
        id: The column that joins the two. Repeat it for a composite id.
        outcome_id: The id's name in the outcomes, if it differs.
        segment: A column whose values are each monitored. Repeat it for more.
        kind: Whether the predictions are probabilities or amounts.
        horizon_days: The days until an outcome is known.
        positive: The label of an event, where outcomes are not 0 and 1.
        missing: Whether a prediction with no outcome is left out, or is a non-event.
        date_format: For dates that do not start with the year, such as %d/%m/%Y.
        decimal_separator: The decimal mark of numbers in CSV files.
        table: The predictions' table in a DuckDB file.
        outcome_table: The outcomes' table. With no second file, it is in the predictions' file.
        encoding: The encoding of CSV files.
    """
    if os.path.lexists(config):
        raise UsageError(f"{config} exists, and is never overwritten. Name a new file with --config.")
    outcomes = outcomes or (predictions if outcome_table else None)
    scored = with_table(_source(predictions, table, encoding), "--table")
    known = with_table(_source(outcomes, outcome_table, encoding), "--outcome-table")
    given = Choices(
        time=time,
        prediction=prediction,
        outcome=outcome,
        outcome_time=outcome_time,
        id=id or (),
        outcome_id=outcome_id or (),
        segments=segment or (),
        kind=kind,
        horizon_days=horizon_days,
        positive=positive or (),
        missing=missing,
        date_format=date_format,
        decimal_separator=decimal_separator,
    )
    settings = [*propose(scored, known if outcomes else None, given)]
    places = [*_place("predictions", scored, config), *_place("outcomes", known, config)]
    text = config_text(_model_name(name or table, Path(predictions)), [*places, *settings])
    config.parent.mkdir(parents=True, exist_ok=True)
    with config.open("x", encoding="utf-8") as file:
        file.write(text)
    _print(config, settings)


def _source(path: str | None, table: str | None, encoding: str) -> Source:
    return Source.model_validate({"path": path, "table": table or None, "encoding": encoding})


def _place(side: str, source: Source, config: Path) -> Iterator[Setting]:
    if source.path:
        folder = config.absolute().parent
        # ".." leaves a linked folder by its real parent.
        start = folder if source.path.is_relative_to(folder) else folder.resolve()
        path = source.path if is_remote(source.path) else Path(os.path.relpath(source.path, start)).as_posix()
        yield Setting(f"{side}.path", str(path))
        for key, value in source.model_dump(include={"table", "encoding"}, exclude_defaults=True).items():
            yield Setting(f"{side}.{key}", value)


def _model_name(given: str | None, path: Path) -> str:
    stem = next((part for part in reversed(path.parts) if "*" not in part), "").split(".")[0]
    return re.sub(r"[^\w-]+", "_", given or stem)[:60].strip("_-") or "model"


def _print(config: Path, settings: list[Setting]) -> None:
    stdout.print(f"Wrote {printable(str(config))}.", soft_wrap=True)
    for title, is_open, style in (("Guessed", False, "bold"), ("To settle", True, "bold yellow")):
        if listed := [setting for setting in settings if setting.why and setting.is_open == is_open]:
            stdout.print(f"\n{title}", style=style)
        for setting in listed:
            line = printable(f"  {setting.key} = {toml(setting.value)}")
            stdout.print(Text.assemble(line, (f": {printable(setting.why)}", "dim")), soft_wrap=True)
    first = "Settle what is marked TO SETTLE" if any(s.is_open for s in settings) else "Read the guesses"
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    stdout.print(f"\n{first}, then run `calibrant check{printable(option)}`.", soft_wrap=True)
