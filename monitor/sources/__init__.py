"""Reading predictions and outcomes from Parquet, CSV and DuckDB."""

from calibrant.monitor.sources.single_file import UsableRows, usable_rows

__all__ = ["UsableRows", "usable_rows"]
