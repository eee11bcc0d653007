"""Keep the store's sums by input up to date.

A day's inputs are read when it arrives, for their distribution, and once more when it matures, for their
outcomes. The nights on which its outcomes trickle in do not read them.
"""

import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from itertools import groupby
from pathlib import Path

import polars as pl
from polars import col

from calibrant.monitor.errors import DataError
from calibrant.monitor.history import HAS_FIGURES, DayStatus
from calibrant.monitor.inputs.sums import KEYS, OUTCOME_SUMS, SCORE_SUMS, Form, sum_inputs
from calibrant.monitor.sources.batch import read_batch
from calibrant.monitor.sources.days import usable_days
from calibrant.monitor.sources.survey import added_up
from calibrant.monitor.store import input_files
from calibrant.monitor.store.input_files import Stamps
from calibrant.monitor.store.plan import Plan, batches_of
from calibrant.monitor.store.staging import two_at_a_time

INPUTS, OUTCOMES = "inputs", "input_outcomes"
BATCH_VALUES = 15_000_000  # so that, where the files allow it, no batch need go through a temporary file


def rows_with_inputs(
    plan: Plan, days: Collection[date], segments: Sequence[str] = (), share: float = 1
) -> Iterator[pl.DataFrame]:
    """The joined rows of these days, with the inputs and only these `segments`, in order of day.

    Only a model with ids can be given a `share` of its cases to read.
    """
    model = plan.model.model_copy(update={"segments": tuple(segments)})
    least_rows = int(BATCH_VALUES / max(len(model.features), 4) / share)
    for batch in batches_of(replace(plan, spread=False), days, least_rows):
        wanted = replace(batch, model=model, features=model.features).sampled(share)
        with closing(read_batch(wanted, lambda _: None)) as chunks:
            yield from chunks


def store_inputs(plan: Plan, days: pl.DataFrame) -> None:
    """`days` are those of the state that the `plan` has just led to."""
    wanted = _stamps(plan, days)
    again = {
        day
        for day in plan.days["day"]
        if plan.is_rebuild or (plan.restate and plan.restate[0] <= day <= plan.restate[1])
    }
    stale = {}
    for table, forced in (INPUTS, again), (OUTCOMES, again | plan.stale):
        stored = _stored_stamps(plan, table)
        stale[table] = {
            day: stamp for day, stamp in wanted[table].items() if day in forced or stored.get(day) != stamp
        }
    for cells in _by_month(plan, stale[INPUTS].keys() | stale[OUTCOMES].keys()):
        known = cells.filter(col("known") > 0).select(
            *KEYS, **dict(zip((*SCORE_SUMS, "observed"), OUTCOME_SUMS, strict=True))
        )
        for table, own in (INPUTS, cells.select(*KEYS, *SCORE_SUMS)), (OUTCOMES, known):
            if stamps := {day: stale[table][day] for day in cells["day"].unique() if day in stale[table]}:
                _write(input_files.month_file(plan.folder, table, min(stamps)), own, stamps)


def _stamps(plan: Plan, days: pl.DataFrame) -> dict[str, Stamps]:
    """What each day's sums must have been made from. A frozen day keeps those that it has."""
    settings = zlib.crc32(repr((plan.model.features, plan.settings.meaning)).encode())
    cases = plan.survey.predictions.group_by("day").agg(added_up("cases"))
    whole = days.filter(~col("frozen"), col("status") != DayStatus.OUTDATED, col("rows") > 0).join(
        cases, "day"
    )
    parts = {
        INPUTS: (whole, ["cases", "rows"]),
        OUTCOMES: (whole.filter(HAS_FIGURES), ["signature", "with_outcome", "events", "matches"]),
    }
    return {
        table: dict(own.select("day", stamp=pl.concat_str(*names, settings, separator=" ")).rows())
        for table, (own, names) in parts.items()
    }


def _stored_stamps(plan: Plan, table: str) -> Stamps:
    stamps: dict[date, str] = {}
    for path in input_files.files(plan.folder, table):
        try:
            if plan.is_rebuild:
                input_files.read_month(path)
            stamps |= input_files.read_stamps(path)
        except DataError:
            if not plan.is_rebuild:
                raise
            path.unlink()
    return stamps


def _by_month(plan: Plan, days: Collection[date]) -> Iterator[pl.DataFrame]:
    """The cells of these days, a calendar month at a time."""

    def summed(rows: pl.DataFrame) -> list[pl.DataFrame]:
        usable, _ = usable_days(rows, plan.model)
        cells = sum_inputs(usable, plan.model.features).with_columns(month=col("day").dt.truncate("1mo"))
        return sorted(cells.partition_by("month"), key=lambda part: part["month"][0])

    parts = (part for months in two_at_a_time(summed, rows_with_inputs(plan, days)) for part in months)
    for _, of_month in groupby(parts, key=lambda part: part["month"][0]):
        yield pl.concat(of_month).drop("month")


def _write(path: Path, cells: pl.DataFrame, stamps: Stamps) -> None:
    # Single precision halves the files, and is ample for a chart or a PSI.
    cells = cells.filter(col("day").is_in(list(stamps))).cast({pl.Float64: pl.Float32})
    if path.exists():
        old, day_of_input = input_files.read_month(path), ["day", "feature"]
        # A column that the source has since dropped was there when these days were first read.
        dropped = old.join(cells.filter(form=Form.ABSENT.value), day_of_input, how="semi")
        others = old.filter(~col("day").is_in(list(stamps)))
        cells = pl.concat([others, dropped, cells.join(dropped, day_of_input, how="anti")])
        stamps = {**input_files.read_stamps(path), **stamps}
    input_files.write_month(path, cells, stamps)
