"""The store's files. `days.parquet` names every other file in use, so replacing it is the commit."""

import io
import json
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.history import DAYS
from calibrant.monitor.kinds import KINDS, KindName
from calibrant.monitor.kinds.outputs import OUTPUT_TABLE
from calibrant.monitor.locations import is_remote
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.store.files import replace_file
from calibrant.monitor.store.migration import from_format_1
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.summary import Summary
from calibrant.monitor.summary.build import outline
from calibrant.monitor.summary.tables import SHADOW_KEYS
from calibrant.monitor.summary.terms import UNWEIGHTED_TWINS, with_weights

FORMAT_VERSION = 2
STATE, SPARE_STATE = "days.parquet", "spare-days.parquet"
OUTLINE, OUTPUT_OUTLINE = "outline", OUTPUT_TABLE.format("outline")
_OUTLINED = {OUTLINE: "bins", OUTPUT_OUTLINE: OUTPUT_TABLE.format("bins")}
CACHE = "cache"
ROW_GROUP_CELLS = 32_768

STORED_DAYS = pl.Schema(
    DAYS
    | {
        "held": pl.Boolean(),  # frozen for a loss that was neither retention nor a correction
        "outcomes": pl.Int64(),  # rows that the source gave an outcome, usable or not
        "matches": pl.Int64(),  # a fingerprint of which id has which outcome, where these are joined
        "amended": pl.Boolean(),  # new outcomes have been added in since it was last read whole
        "lost_rows": pl.Int64(),  # these three are what corrections have taken so far
        "lost_outcomes": pl.Int64(),
        "lost_events": pl.Int64(),
        "known_to": pl.Date(),  # the last as-of day at which the source held the day whole
        "part": pl.String(),
        "cells": pl.Int64(),
        "signature": pl.String(),  # of the source rows that were last read for it
        "settings": pl.String(),
    }
)
CHECKSUMS = pl.selectors.ends_with("_crc")
"""Beside `STORED_DAYS`, a day has the CRC-32 of its part's file in each table, or null if it has no such file."""


@dataclass(frozen=True)
class State:
    as_of: date
    settings: MadeUnder
    days: pl.DataFrame
    undated_rows: int
    unused_outcomes: int
    assumed_negative: str
    passed_over: tuple[str, ...]
    earlier_start: date | None
    survey: str
    """Names the file that records what the sources held."""
    versions: dict[str, date] = field(default_factory=dict)
    """The first day of each."""
    issues: dict[date, int] = field(default_factory=dict)
    """Forecasts with leads, by the day of their issue."""
    last_issues: dict[str, date] = field(default_factory=dict)
    """By version."""
    unknown_labels: tuple[str, ...] = ()

    def is_same_as(self, other: "State") -> bool:
        return {**vars(self), "days": None} == {**vars(other), "days": None} and self.days.equals(other.days)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"The store file {path} is damaged or missing ({str(error).splitlines()[0]}). If a run was "
            "in progress, try again. Otherwise restore the store from a backup, or make it again with "
            "`calibrant run --rebuild`. If that fails too, the file holds days that the sources have lost: give "
            "them up by adding `--restate FROM TO`, or move the model's folder away to start afresh."
        ) from None


def read_state(folder: Path, name: str = STATE) -> State | None:
    """None if nothing was ever stored."""
    path = folder / name
    with reading(path):
        # These are first written after a commit, so beside them the state has been lost, not yet to be made.
        if not any(_exists(folder / each) for each in (STATE, SPARE_STATE, "incidents.parquet")):
            return None
        content = path.read_bytes()  # once, so that a commit meanwhile cannot mix two states
        about = pl.read_parquet_metadata(content)
        if int(about["format_version"]) > FORMAT_VERSION:
            raise NewerStoreError(
                f"{path} has store format {about['format_version']}, and this Calibrant reads up to "
                f"{FORMAT_VERSION}. Upgrade Calibrant, or set `output` to another folder."
            )
        days = pl.read_parquet(content)
        if about["format_version"] == "1":
            about, days = from_format_1(about, days)
        days = days if "targets" in days else days.with_columns(targets=pl.lit(0, pl.Int64))
        return State(
            as_of=date.fromisoformat(about["as_of"]),
            settings=MadeUnder.from_json(about["settings"]),
            days=days.select(*STORED_DAYS, CHECKSUMS),
            undated_rows=int(about["undated_rows"]),
            unused_outcomes=int(about["unused_outcomes"]),
            assumed_negative=about["assumed_negative"],
            passed_over=tuple(json.loads(about["passed_over"])),
            earlier_start=date.fromisoformat(about["earlier_start"]) if about["earlier_start"] else None,
            survey=about["survey"],
            versions=_days_by_name(about.get("versions", "{}")),
            last_issues=_days_by_name(about.get("last_issues", "{}")),
            issues={date.fromisoformat(day): n for day, n in json.loads(about.get("issues", "{}")).items()},
            unknown_labels=tuple(json.loads(about.get("unknown_labels", "[]"))),
        )


def _exists(path: Path) -> bool:
    """`Path.exists` can take a passing fault for absence, and a store that looks new is cleared."""
    try:
        path.stat()
    except FileNotFoundError:
        return False
    return True


class NewerStoreError(DataError):
    """Not even a rebuild may overwrite it."""


def _days_by_name(text: str) -> dict[str, date]:
    return {name: date.fromisoformat(day) for name, day in json.loads(text).items()}


def write_state(folder: Path, state: State) -> None:
    about = {
        "format_version": str(FORMAT_VERSION),
        "as_of": state.as_of.isoformat(),
        "settings": state.settings.to_json(),
        "undated_rows": str(state.undated_rows),
        "unused_outcomes": str(state.unused_outcomes),
        "assumed_negative": state.assumed_negative,
        "passed_over": json.dumps(state.passed_over),
        "earlier_start": str(state.earlier_start or ""),
        "survey": state.survey,
        "versions": json.dumps(state.versions, default=str),
        "issues": json.dumps({str(day): rows for day, rows in state.issues.items()}),
        "last_issues": json.dumps(state.last_issues, default=str),
        "unknown_labels": json.dumps(state.unknown_labels),
    }
    # The first is the commit. From the second, a rebuild can recover the days that the sources have lost.
    for name in (STATE, SPARE_STATE):
        write_table(folder / name, state.days, about)


def write_table(path: Path, table: pl.DataFrame, about: dict[str, str] | None = None) -> None:
    """For the small tables. Gzip carries its own checksum, so damage cannot pass for data."""
    content = io.BytesIO()
    table.write_parquet(content, compression="gzip", compression_level=1, metadata=about)
    replace_file(path, content.getvalue())


def part_file(folder: Path, table: str, part: str) -> Path:
    return folder / table / f"{part}.parquet"


def write_part(folder: Path, summary: Summary, is_weighted: bool) -> dict[str, pl.Expr]:
    """Gives the columns by which days point to it. It never changes, and counts for nothing until they do."""
    part, pointers = uuid4().hex, {}
    summary = summary.map(lambda cells: cells.collect().lazy())
    outlines = {name: outline(summary, table) for name, table in _OUTLINED.items() if table in summary.tables}
    for table, cells in (summary.tables | outlines).items():
        if _implies_weights(summary.kind, table) and not is_weighted:
            cells = cells.drop(UNWEIGHTED_TWINS, strict=False)
        # The totals come first, so with small row groups a reader of them can pass over the slices.
        ordered = pl.concat([cells.filter(ALL_ROWS), cells.filter(~ALL_ROWS)]).with_columns(part=pl.lit(part))
        ordered.collect().write_parquet(
            content := io.BytesIO(), compression="lz4", row_group_size=ROW_GROUP_CELLS
        )
        replace_file(part_file(folder, table, part), content.getvalue())
        pointers[f"{table}_crc"] = pl.lit(zlib.crc32(content.getbuffer()), pl.Int64)
    return pointers | {"part": pl.lit(part)}


def scan_table(folder: Path, kind: KindName, table: str, days: pl.DataFrame) -> pl.LazyFrame:
    """The whole of every part that these days are in, once each file has been found intact."""

    def intact(path: Path, checksum: int) -> Any:
        with reading(path):
            # A remote file is fetched once, however often it is scanned.
            content = path.read_bytes() if is_remote(path) else None
            if (_crc_of(path) if content is None else zlib.crc32(content)) != checksum:
                raise ValueError("its checksum is wrong")
        return content or path

    parts, checksums = days.select("part", f"{table}_crc").unique(maintain_order=True)
    with ThreadPoolExecutor(4) as threads:
        files = list(threads.map(intact, (part_file(folder, table, part) for part in parts), checksums))
    cells = pl.scan_parquet(files, glob=False, hive_partitioning=False)
    return with_weights(cells) if _implies_weights(kind, table) else cells


def _crc_of(path: Path) -> int:
    """In blocks that stay in the processor's cache, which takes half the time."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**17):
            checksum = zlib.crc32(block, checksum)
    return checksum


def scan_summary(folder: Path, kind: KindName, days: pl.DataFrame) -> Summary:
    """Each cell still has its `part`."""
    tables = {table: scan_table(folder, kind, table, days) for table in KINDS[kind].tables}
    for table in SHADOW_KEYS:
        if f"{table}_crc" in days and (having := days.drop_nulls(f"{table}_crc")).height:
            tables[table] = scan_table(folder, kind, table, having)
    return Summary.of(kind, tables)


def _implies_weights(kind: KindName, table: str) -> bool:
    return table not in SHADOW_KEYS and KINDS[kind].tables[_OUTLINED.get(table, table)].implies_weights


def remove_unused(folder: Path, state: State | None) -> None:
    """Clear away what earlier states, and runs that died, left behind."""
    used = {*state.days["part"], state.survey} if state else set()
    tables = {
        "survey",
        *_OUTLINED,
        CACHE,
        *SHADOW_KEYS,
        *(table for kind in KINDS.values() for table in kind.tables),
    }
    leftovers = [*folder.glob(".*.draft"), *(file for table in tables for file in folder.glob(f"{table}/*"))]
    for file in leftovers:
        if file.name.partition(".")[0] not in used and file.suffix in (".parquet", ".draft"):
            file.unlink()
