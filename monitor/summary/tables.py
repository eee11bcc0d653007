"""The tables that rows are reduced to. A kind declares them, and docs/store.md describes each column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

import polars as pl

from calibrant.monitor.edges import nearest_exact_edge
from calibrant.monitor.kinds import KINDS, Kind, KindName
from calibrant.monitor.kinds.outputs import OUTPUT_TABLE
from calibrant.monitor.slices import SLICE
from calibrant.monitor.summary.pooling import roll_up

PAIRS, RANKS = "shadow_pairs", "shadow_bins"
SHADOW_KEYS = {PAIRS: ("challenger", "cutoff", "known"), RANKS: ("challenger", "side", "bin", "outcome")}
"""The tables that only a model with shadows has."""


@dataclass(frozen=True)
class ExtraEdges:
    """Edges of the bins beside the standard ones: those `configured` now, and those that each day was made with."""

    configured: tuple[float, ...] = ()
    by_day: Mapping[date, Sequence[float]] = field(default_factory=dict)

    @property
    def partial(self) -> set[float]:
        """Those that some day lacks."""
        sets = [set(edges) for edges in {self.configured, *map(tuple, self.by_day.values())}]
        return set.union(*sets) - set.intersection(*sets)


@dataclass(frozen=True)
class Summary:
    """Named tables of sums, each keyed by `day`, `segment`, `value` and keys of its own.

    Every kind has `bins`, by bin of the prediction, and `detail`. It may declare `others`.
    When `exact`, nothing is rounded or pooled: each row is a cell of each of its slices, in the rows' order.
    """

    kind: KindName
    bins: pl.LazyFrame
    detail: pl.LazyFrame
    exact: bool = False
    others: Mapping[str, pl.LazyFrame] = field(default_factory=dict)
    extra_edges: ExtraEdges = field(default_factory=ExtraEdges)
    outputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, kind: KindName, tables: Mapping[str, pl.LazyFrame], exact: bool = False) -> Self:
        others = dict(tables)
        return cls(kind, others.pop("bins"), others.pop("detail"), exact, others)

    @property
    def tables(self) -> dict[str, pl.LazyFrame]:
        return {"bins": self.bins, "detail": self.detail, **self.others}

    @property
    def declared(self) -> Kind:
        """What its kind says of its tables and their metrics."""
        return KINDS[self.kind].given(self.outputs)

    def map(self, change: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Self:
        others = {name: change(table) for name, table in self.others.items()}
        return replace(self, bins=change(self.bins), detail=change(self.detail), others=others)

    def filter(self, keep: pl.Expr) -> Self:
        """Keep some days or slices."""
        return self.map(lambda table: table.filter(keep))

    def of_outputs(self, name: str | None = None) -> "Summary":
        """The tables of one output. With no `name`, those of all, with `output` as one more key."""
        outputs = self.declared.outputs
        assert outputs
        tables = {each: self.others[OUTPUT_TABLE.format(each)] for each in outputs.each.tables}
        if name is not None:
            tables = {each: cells.filter(output=name).drop("output") for each, cells in tables.items()}
        return replace(Summary.of(outputs.each.name, tables, self.exact), extra_edges=self.extra_edges)

    def with_outcomes(self) -> Self:
        """Leave out the rows that have no outcome."""
        return replace(self, bins=self.bins.filter(self.declared.has_outcome))

    def merged(self, table: str) -> pl.LazyFrame:
        """A table with one cell for each set of keys, in their order."""
        own = SHADOW_KEYS.get(table) or self.declared.tables[table].keys
        cells, keys = self.tables[table], [*SLICE, "day", *own]
        keys.sort(key=lambda key: key != "output")  # so that a reader of one output can pass over the others
        columns = cells.collect_schema().names()
        return roll_up(cells, keys, (name for name in columns if name not in keys)).sort(keys).select(columns)

    def exact_edges(self, wanted: Sequence[float]) -> tuple[float, ...]:
        """`wanted`, with each edge that one of these days lacks moved to the nearest that they all have."""
        extra = self.extra_edges
        if not (partial := extra.partial.intersection(wanted)):
            return tuple(wanted)
        days = self.bins.select("day").unique().collect()["day"]
        of_days = [extra.by_day.get(day, extra.configured) for day in days]
        return tuple(
            sorted({nearest_exact_edge(edge, of_days) if edge in partial else edge for edge in wanted})
        )


def has_outcome(kind: KindName) -> pl.Expr:
    return KINDS[kind].has_outcome
