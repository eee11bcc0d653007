"""Reading predictions and outcomes from Parquet, CSV and DuckDB."""

from calibrant.monitor.sources.single_file import UsableRows, read_columns, usable_rows

__all__ = ["UsableRows", "read_columns", "usable_rows"]
