"""The Parquet store of daily summaries. docs/store.md describes its files."""

from calibrant.monitor.store.files import locked, replace_file
from calibrant.monitor.store.reader import read_history, stored_histories

__all__ = ["locked", "read_history", "replace_file", "stored_histories"]
