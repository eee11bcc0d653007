"""Data goes to standard output; progress and warnings go to standard error."""

import json
import sys
from typing import Any

import polars as pl
from rich.console import Console

from calibrant.monitor.text import to_csv

# Markup and emoji codes are off, so that users' text stays text.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(records: pl.DataFrame | list[dict[str, Any]]) -> None:
    listed = records.to_dicts() if isinstance(records, pl.DataFrame) else records
    sys.stdout.write(json.dumps(listed, indent=2, default=str, allow_nan=False) + "\n")


def print_csv(records: pl.DataFrame) -> None:
    sys.stdout.write(to_csv(records))
