"""Turn the tables that users hold in Python into a polars frame."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from calibrant.monitor.config import Source
from calibrant.monitor.errors import UsageError
from calibrant.monitor.sources.table import folded


def readable(data: Any, columns: Sequence[str]) -> Source | pl.DataFrame:
    """A path as a source, and anything else as a frame that has the wanted `columns`, if the data does."""
    if isinstance(data, str | PathLike):
        return Source(path=Path(data))
    if isinstance(data, Source):
        return data
    try:
        return _frame(data, columns).cast({pl.Float16: pl.Float32})
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(
            f"Cannot read the data ({error}). Give a polars, pandas or Arrow table, or a path."
        ) from None


def _frame(data: Any, columns: Sequence[str]) -> pl.DataFrame:
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, Mapping) or (_is_pandas(data) and hasattr(data, "columns")):
        named = [(str(name), values) for name, values in data.items()]
    elif hasattr(data, "column_names"):  # Arrow
        named = list(zip(data.column_names, data.columns, strict=True))
    else:
        return pl.DataFrame(data)
    # Columns that are not asked for may hold anything. If one is missing, the message lists all the names.
    wanted = set(map(folded, columns))
    if not wanted <= {folded(name) for name, _ in named}:
        return pl.DataFrame(schema={name: pl.Float64 for name, _ in named})
    chosen: dict[str, Any] = {}
    for name, values in named:
        if name in chosen:
            raise UsageError(f"The data has two columns named {name!r}. Rename or drop one.")
        if folded(name) in wanted:
            chosen[name] = values
    return pl.DataFrame({name: _column(name, values) for name, values in _aligned(chosen).items()})


def _aligned(columns: dict[str, Any]) -> dict[str, Any]:
    """pandas Series pair by their index, as they do in pandas."""
    indexed = {name: values for name, values in columns.items() if _is_pandas(values) and values.ndim}
    indexes = [values.index for values in indexed.values() if hasattr(values, "index")]
    if all(index.equals(indexes[0]) for index in indexes):
        return columns
    first = indexes[0]
    is_reordering = all(i.is_unique and len(i) == len(first) and i.isin(first).all() for i in indexes)
    if not is_reordering or len(indexes) < len(columns):
        raise UsageError(
            f"The Series {', '.join(map(repr, indexed))} have different indexes, so their rows cannot be "
            "paired. Join them in one frame, or pair them by position with .to_numpy()."
        )
    return {name: values.reindex(first) for name, values in columns.items()}


def _column(name: str, values: Any) -> Any:
    if np.isscalar(values):
        return values
    if getattr(values, "ndim", 1) > 1:
        if values.shape[1:] != (1,):
            raise UsageError(
                f"{name!r} has the shape {values.shape}, where one value a row is needed. "
                "From predict_proba, give the event's column, as in [:, 1], or a column for each class."
            )
        values = np.asarray(values)[:, 0]
    if str(getattr(values, "dtype", "")).startswith("period["):
        values = values.dt.start_time.dt.date
    try:
        column = pl.Series(name, values.tolist() if getattr(values, "dtype", None) == np.object_ else values)
        if column.dtype != pl.Object:
            return column
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    # Values of several types are read as a CSV file's would be.
    return pl.Series(name, [_text(value) for value in values], pl.String)


def _text(value: Any) -> str | None:
    text = str(value)
    if isinstance(value, float):
        return None if np.isnan(value) else text.removesuffix(".0")
    return None if value is None or text in ("<NA>", "NaT") else text


def _is_pandas(value: Any) -> bool:
    return type(value).__module__.startswith("pandas")
