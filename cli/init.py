"""`calibrant init`"""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators
from rich.text import Text

from calibrant.cli.options import DEFAULT_CONFIG, Repeated
from calibrant.cli.output import stdout
from calibrant.monitor.config_sources import LeadUnit, Missing, Source
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import WrittenKind, foreign_settings
from calibrant.monitor.locations import is_remote
from calibrant.monitor.onboarding.draft import OPEN, Draft, toml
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
    issued: str | None = None,
    lead: str | None = None,
    lead_unit: LeadUnit | None = None,
    prediction: Repeated = None,
    outcome: str | None = None,
    outcome_time: str | None = None,
    id: Repeated = None,
    outcome_id: Repeated = None,
    segment: Repeated = None,
    kind: WrittenKind | None = None,
    points: Annotated[tuple[float, float, float] | None, Parameter(negative=())] = None,
    horizon_days: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None,
    positive: Repeated = None,
    missing: Missing | None = None,
    date_format: str | None = None,
    decimal_separator: Literal[".", ","] | None = None,
    table: str | None = None,
    outcome_table: str | None = None,
    encoding: str = "utf-8",
) -> None:
    """Look at your data and write a commented config to review. Each option replaces a guess.

    Args:
        predictions: A file, a folder, a glob in quotes, a lake table or a database's address.
        outcomes: The same, if the outcomes are not a column of the predictions.
        config: The file to write. It must not exist yet.
        name: The model's name. The default is the name of the predictions' file.
        time: The column that says when each prediction was made or, with leads, the date that it is for.
        issued: For forecasts at several leads, the column that says when each was made.
        lead: The column that says how far ahead each forecast is.
        lead_unit: What the lead counts.
        prediction: The column of predictions. For classes or quantiles, name each: cat=p_cat, or 0.9=p90.
        outcome: The column of outcomes.
        outcome_time: The column that says when each outcome became known.
        id: The column that joins the two. Repeat it for a composite id.
        outcome_id: The id's name in the outcomes, if it differs.
        segment: A column whose values are each monitored. Repeat it for more.
        kind: Whether the predictions are probabilities, amounts or the probabilities of several classes.
        points: A scorecard's scaling. 600 50 20 is 50 good to 1 bad at 600, doubling every 20 points.
        horizon_days: The days until an outcome is known.
        positive: The label of an event, where outcomes are not 0 and 1.
        missing: Whether a prediction with no outcome is left out, is a non-event, or is a zero.
        date_format: For dates that do not start with the year, such as %d/%m/%Y.
        decimal_separator: The decimal mark of numbers in CSV files.
        table: The predictions' table in a DuckDB file.
        outcome_table: The outcomes' table. With no second file, it is in the predictions' file.
        encoding: The encoding of CSV files, such as cp1252 or utf-16.
    """
    if os.path.lexists(config):
        raise UsageError(f"{config} exists, and is never overwritten. Name a new file with --config.")
    outcomes = outcomes or (predictions if outcome_table else None)
    scored = _source(predictions, table, encoding)
    known = _source(outcomes, outcome_table, encoding) if outcomes else None
    notation = {"date_format": date_format, "decimal_separator": decimal_separator}
    ours = _place(scored, config) | {"time": time, "value": prediction, "id": id or outcome_id} | notation
    ours |= {"issued": issued, "lead": lead, "lead_unit": lead_unit}
    if points:
        if min(points[1:]) <= 0 or (kind and "predictions.points" in foreign_settings(kind)):
            raise UsageError("--points is for a scorecard, and its odds and its points to double are over 0.")
        kind, ours["points"] = "probability", dict(zip(("score", "odds", "double"), points, strict=True))
    theirs = (_place(known, config) | {"id": outcome_id or id} | notation) if known else {}
    theirs |= {"value": outcome, "time": outcome_time, "positive": positive, "missing": missing}
    draft = Draft(
        {"kind": kind, "horizon_days": horizon_days, "segments": segment}
        | {f"predictions.{key}": value for key, value in ours.items()}
        | {f"outcomes.{key}": value for key, value in theirs.items()}
    )
    propose(draft, scored, known)
    config.parent.mkdir(parents=True, exist_ok=True)
    with config.open("x", encoding="utf-8") as file:
        file.write(draft.text(_model_name(name or (table or "").rpartition(".")[2], Path(predictions))))
    _print(config, draft)


def _source(path: str, table: str | None, encoding: str) -> Source:
    return with_table(Source.model_validate({"path": path, "table": table or None, "encoding": encoding}))


def _place(source: Source, config: Path) -> dict[str, object]:
    place, folder = source.model_dump(exclude_defaults=True), config.absolute().parent
    if not is_remote(path := place["path"]):
        # ".." leaves a linked folder by its real parent.
        start = folder if Path(path).is_relative_to(folder) else folder.resolve()
        place["path"] = Path(os.path.relpath(path, start)).as_posix()
    return place


def _model_name(given: str | None, path: Path) -> str:
    stem = next((part for part in reversed(path.parts) if "*" not in part), "").split(".")[0]
    return re.sub(r"[^\w-]+", "_", given or stem)[:60].strip("_-") or "model"


def _print(config: Path, draft: Draft) -> None:
    stdout.print(f"Wrote {printable(str(config))}.", soft_wrap=True)
    for title, is_open, style in (("Guessed", False, "bold"), ("To settle", True, "bold yellow")):
        if keys := [key for key, why in draft.reasons.items() if why and (draft[key] == OPEN) == is_open]:
            stdout.print(f"\n{title}", style=style)
        for key in keys:
            line, why = printable(f"  {key} = {toml(draft[key])}"), printable(draft.reasons[key])
            stdout.print(Text.assemble(line, (f": {why}", "dim")), soft_wrap=True)
    first = "Settle what is marked TO SETTLE" if OPEN in draft.values() else "Read the guesses"
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    stdout.print(f"\n{first}, then run `calibrant check{printable(option)}`.", soft_wrap=True)
