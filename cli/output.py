"""Data goes to standard output; progress and warnings go to standard error."""

import json
import sys

import polars as pl
from rich.console import Console

from calibrant.monitor.text import to_csv

# Markup and emoji codes are off, so that users' text stays text.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(records: pl.DataFrame) -> None:
    sys.stdout.write(json.dumps(records.to_dicts(), indent=2, default=str, allow_nan=False) + "\n")


def print_csv(records: pl.DataFrame) -> None:
    sys.stdout.write(to_csv(records))
