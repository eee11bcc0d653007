"""What a kind with several outputs declares. Each output is a model of a plainer kind, on the same rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from calibrant.monitor.kinds.kind import Kind, Table

MOST_OUTPUTS = 50
OUTPUTS = pl.selectors.starts_with("output(")
OUTPUT_TABLE = "output_{}"
"""Holds that table of every output, with `output` as one more key."""


def output_column(name: str) -> str:
    """Rows carry an output's prediction under this name."""
    return f"output({name})"


def outputs_among(columns: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.removeprefix("output(")[:-1] for name in columns if name.startswith("output("))


@dataclass(frozen=True, eq=False, kw_only=True)
class Outputs:
    noun: str
    plural: str
    example: str
    """Of a `predictions.value`."""
    each: "Kind"
    named: Callable[[Iterable[str]], dict[str, str]]
    """Each name as it was written, to its one spelling, in their order. Raises `ValueError` with the remedy."""
    settings: Callable[[str], Mapping[str, Any]]
    """The keys of a model in which this output differs from the whole."""
    as_whole: Callable[[pl.DataFrame], pl.DataFrame]
    """Gives rows the `prediction` and `outcome` of the model as a whole."""
    as_output: Callable[[pl.DataFrame, str], pl.DataFrame]
    """Gives those rows the `prediction` and `outcome` of one output."""
    given: Callable[[tuple[str, ...]], "Kind"]
    """The kind, with all that depends on which outputs a model has."""
    are_exclusive: bool
    """Whether an outcome is one of them, so that what one gains another loses. If not, they all move together."""
    averaged: tuple[str, ...] = ()
    """Metrics of the outputs whose plain mean the whole's formulas may name, as `mean_NAME_of_outputs`."""

    @property
    def tables(self) -> dict[str, "Table"]:
        return {
            OUTPUT_TABLE.format(name): replace(table, keys={"output": None, **table.keys}, of_outputs=name)
            for name, table in self.each.tables.items()
        }
