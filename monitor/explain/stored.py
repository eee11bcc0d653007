"""Explain a stored model's days, by reading their rows from the sources again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
from polars import col
from pydantic import TypeAdapter

from calibrant.monitor.config import Config
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.explain.rules import Explanation, explain_rows
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.history import HAS_FIGURES, History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.inputs.storing import rows_with_inputs
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import CROSS, Slice
from calibrant.monitor.sources.copies import keeping_copies
from calibrant.monitor.sources.days import usable_days
from calibrant.monitor.sources.features import INPUTS, columns_of
from calibrant.monitor.sources.repeats import IDS, hash_of
from calibrant.monitor.store import replace_file
from calibrant.monitor.store.plan import Plan, Request, plan_run
from calibrant.monitor.store.state import read_state
from calibrant.monitor.summary import segment_column

EXPLAINED = IncidentKind.DRIFT, IncidentKind.MISCALIBRATION
MOST_ROWS, MOST_VALUES = 2_000_000, 60_000_000  # past either, the rows are sampled
KEPT = "explanations.json"

Span = tuple[date, date]


def explain_incident(
    config: Config,
    history: History,
    incident: Incident,
    folder: Path | None = None,
    output: str | None = None,
) -> Explanation:
    """A drift is set against the reference, so that what was always off is not blamed for it."""
    if incident.kind not in EXPLAINED:
        raise UsageError(
            f"{incident.id} is not a drift or a miscalibration, so its outcomes cannot explain it. "
            "See `calibrant inputs`, or name some mature days with --from and --to."
        )
    days = incident.prediction_days
    span = days["from"], days.get("until", date.max)
    reference = history.reference if incident.kind == IncidentKind.DRIFT else None
    output = output or next(iter(incident.outputs), None)
    return explain_days(config, history, span, reference, incident.slice, folder, output)


def explain_days(
    config: Config,
    history: History,
    span: Span,
    reference: Span | None = None,
    focus: Slice | None = None,
    folder: Path | None = None,
    output: str | None = None,
) -> Explanation:
    """`folder` is for a store other than the configured one. With no `output`, the whole model is explained."""
    model = history.model
    segments = list(dict.fromkeys(name for segment in model.segments for name in segment.split(CROSS)))
    if not (segments or model.features):
        raise UsageError(
            f"{history.name} has no columns to search. List its inputs as `features` in the config."
        )
    whole = history.days.filter(HAS_FIGURES, ~col("frozen"))
    days = whole.filter(col("day").is_between(*span))
    if days.is_empty():
        held = (
            f"Those that it has run from {whole['day'][0]} to {whole['day'][-1]}."
            if len(whole)
            else "It has none."
        )
        raise DataError(
            f"{history.name} has no mature day in this range whose rows the sources still hold. {held}"
        )
    earlier = (
        whole.filter(col("day").is_between(*reference), col("day") < span[0]) if reference else whole.clear()
    )
    most = min(MOST_ROWS, MOST_VALUES // (len(segments) + len(model.features))) // (2 if len(earlier) else 1)
    with keeping_copies():
        plan = _plan(config, history, folder or config.store_folder(history.name))
        (now, share), (then, _) = (_rows(plan, each, segments, most, output) for each in (days, earlier))
    if not now:
        raise DataError(
            f"The sources no longer hold the rows of {history.name} for these days. Run `calibrant run`."
        )
    rows = pl.concat([*now, *then], how="diagonal_relaxed").with_columns(
        is_reference=col("day") < days["day"][0]
    )

    by_segment = {name: rows[segment_column(place)] for place, name in enumerate(segments)}
    within = None
    if focus and focus.columns and by_segment.keys() >= set(focus.columns):
        pairs = zip(focus.columns, focus.values, strict=True)
        within = pl.select(pl.all_horizontal(by_segment[name].eq_missing(value) for name, value in pairs))[
            :, 0
        ].to_numpy()
    kind = kind_of(model.of_output(output) if output else model)
    found = explain_rows(rows, columns_of(rows, model.features, segments), kind, within)
    return replace(found, days=(days["day"][0], days["day"][-1]), sampled_share=share, output=output)


def _plan(config: Config, history: History, folder: Path) -> Plan:
    request = Request(
        name=history.name, model=history.model, timezone=config.timezone, as_of=history.as_of, folder=folder
    )
    return plan_run(replace(request, previous=read_state(folder)))


def _rows(
    plan: Plan, days: pl.DataFrame, segments: Sequence[str], most: int, output: str | None
) -> tuple[list[pl.DataFrame], float]:
    """The rows with an outcome, in an order that does not depend on how they were read; and the share kept."""
    model, share, parts = plan.model, min(most / max(int(days["with_outcome"].sum()), 1), 1), []
    dated = model.predictions.dated_ids  # the rows of an account share their luck
    # With ids, the sample is drawn before the join. Without them there is no join to spare.
    before, after = (share, 1.0) if model.predictions.id else (1.0, share)
    for joined in rows_with_inputs(plan, days["day"].to_list(), segments, before):
        rows = usable_days(joined, model)[0].drop_nulls("outcome")
        if output and (outputs := kind_of(model).outputs):
            rows = outputs.as_output(rows, output)
        named = pl.selectors.by_name("day", "prediction", "outcome", "weight", require_all=False)
        order = hash_of(rows.select(named | IDS) if model.predictions.id else rows.select(named | INPUTS))
        kept = order.argsort()[: round(after * len(rows))]
        wanted = rows.select(named | IDS | INPUTS | pl.selectors.starts_with("segment_")).drop(dated)
        parts.append(wanted[kept].cast({pl.selectors.enum(): pl.String}))
    return parts, share


def _as_json() -> TypeAdapter[dict[str, Explanation]]:
    return TypeAdapter(dict[str, Explanation])


def read_explanations(folder: Path) -> dict[str, Explanation]:
    """By incident id. They can be worked out again, so a file that is lost or damaged holds none."""
    try:
        content = (folder / KEPT).read_bytes()
        return _as_json().validate_json(content)
    except (FileNotFoundError, ValueError):
        return {}


def write_explanations(folder: Path, explanations: Mapping[str, Explanation]) -> None:
    replace_file(folder / KEPT, _as_json().dump_json(dict(explanations), indent=1))
