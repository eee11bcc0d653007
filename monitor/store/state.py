"""The store's files. `days.parquet` names every other file in use, so replacing it is the commit."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from uuid import uuid4

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.errors import DataError
from calibrant.monitor.history import DAYS
from calibrant.monitor.store.files import replace_file
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.summary import Summary

FORMAT_VERSION = 1

STORED_DAYS = pl.Schema(
    DAYS
    | {
        "known_to": pl.Date(),  # the last as-of day at which the source held the day whole
        "part": pl.String(),
        "cells": pl.Int64(),
        "signature": pl.String(),  # of the source rows it was made from
        "settings": pl.String(),
    }
)
SUMMARY_TABLES = ("bins", "detail")


@dataclass(frozen=True)
class State:
    as_of: date
    settings: MadeUnder
    days: pl.DataFrame
    undated_rows: int
    survey: str
    """Names the file that records what the sources held."""

    def is_same_as(self, other: "State") -> bool:
        ours, theirs = ((s.as_of, s.settings, s.undated_rows, s.survey) for s in (self, other))
        return ours == theirs and self.days.equals(other.days)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"The store file {path} is damaged or missing ({str(error).splitlines()[0]}). Restore the store "
            "from a backup, or make it again from what the sources still hold with `calibrant run --rebuild`."
        ) from None


def read_state(folder: Path) -> State | None:
    path = folder / "days.parquet"
    if not path.exists():
        return None
    with reading(path):
        content = path.read_bytes()  # once, so that a commit meanwhile cannot mix two states
        about = pl.read_parquet_metadata(content)
        if int(about["format_version"]) > FORMAT_VERSION:
            raise NewerStoreError(
                f"{path} has store format {about['format_version']}, and this Calibrant reads up to "
                f"{FORMAT_VERSION}. Upgrade Calibrant, or set `output` to another folder."
            )
        return State(
            as_of=date.fromisoformat(about["as_of"]),
            settings=MadeUnder.from_json(about["settings"]),
            days=pl.read_parquet(content).select(STORED_DAYS.names()),
            undated_rows=int(about["undated_rows"]),
            survey=about["survey"],
        )


class NewerStoreError(DataError):
    """Not even a rebuild may overwrite it."""


def write_state(folder: Path, state: State) -> None:
    about = {
        "format_version": str(FORMAT_VERSION),
        "as_of": state.as_of.isoformat(),
        "settings": state.settings.to_json(),
        "undated_rows": str(state.undated_rows),
        "survey": state.survey,
    }
    write_table(folder / "days.parquet", state.days, about)


def write_table(path: Path, table: pl.DataFrame, about: dict[str, str] | None = None) -> None:
    content = io.BytesIO()
    table.write_parquet(content, compression="lz4", metadata=about)
    replace_file(path, content.getvalue())


def part_file(folder: Path, table: str, part: str) -> Path:
    return folder / table / f"{part}.parquet"


def write_part(folder: Path, summary: Summary) -> str:
    """A part never changes, and counts for nothing until a state names it."""
    part = uuid4().hex
    for table in SUMMARY_TABLES:
        cells = getattr(summary, table).with_columns(part=pl.lit(part)).collect()
        write_table(part_file(folder, table, part), cells)
    return part


def scan_parts(folder: Path, parts: Iterable[str], kind: Kind) -> Summary:
    parts = sorted(set(parts))
    bins, detail = (
        pl.scan_parquet(
            [part_file(folder, table, part) for part in parts], glob=False, hive_partitioning=False
        )
        for table in SUMMARY_TABLES
    )
    return Summary(kind, bins, detail)


def check_parts(folder: Path, state: State) -> None:
    """Name a lost or cut-off file now, before a lazy scan trips on it."""
    for part in state.days["part"].unique():
        for path in (part_file(folder, table, part) for table in SUMMARY_TABLES):
            with reading(path), path.open("rb") as file:
                file.seek(-4, io.SEEK_END)
                if file.read() != b"PAR1":
                    raise ValueError("it is cut short")


def remove_unused(folder: Path, state: State | None) -> None:
    """Clear away what earlier states, and runs that died, left behind."""
    used = {*state.days["part"], state.survey} if state else set()
    leftovers = [*folder.glob(".*.draft")]
    leftovers += [file for table in (*SUMMARY_TABLES, "survey") for file in folder.glob(f"{table}/*")]
    for file in leftovers:
        if file.stem not in used and file.suffix in (".parquet", ".draft"):
            file.unlink()
