"""What `evaluate` found, and the tables that are made from it on first use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.explain.rules import Explanation
from calibrant.monitor.kinds import Analysis, KindName, kind_of
from calibrant.monitor.metrics import GROUP, MetricSettings, backtests, band_edges, reliability
from calibrant.monitor.metrics.outputs import confusion, coverage
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import Summary

WHOLE = pl.col("output").is_null()


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. In every frame `model` names the prediction column, or the first and last output's."""

    kind: KindName
    source: str
    outcome: str
    weight: str | None
    settings: MetricSettings
    metrics: pl.DataFrame
    """A row for each model and slice, with no `output`. Those of each class or quantile follow."""
    comparison: pl.DataFrame | None
    """With several models: how each differs from the first, in each slice."""
    largest_errors: pl.DataFrame
    """`row` counts the data's rows from 1."""
    summaries: Mapping[str, Summary]
    left_out: tuple[tuple[str, int], ...]
    """The rows that count for no model, by reason."""
    where: str | None = None
    """The SQL condition that chose the rows of the source."""
    explanations: Mapping[str, Explanation] = field(default_factory=dict)
    """With `features`: where each model is off, as rules on them and the segments."""
    of_outputs: Mapping[str, Callable[[], Summary]] = field(default_factory=dict, repr=False)
    """Each makes an output's summary anew, so that no two need be held at once."""
    costs: Costs = field(default_factory=Costs)
    plan: pl.DataFrame | None = None
    """With `short` and `long`: what planning on each quantile would have cost, and which `is_advised`."""

    @property
    def quantile(self) -> float | None:
        return self.settings.quantile

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.of_outputs)

    @property
    def overall(self) -> dict[str, dict[str, Any]]:
        """Each model's metrics, as a whole and on all rows."""
        return {record["model"]: record for record in self.metrics.filter(ALL_ROWS, WHOLE).to_dicts()}

    @property
    def each_output(self) -> dict[str, dict[str, Any]]:
        """Each output's metrics on all rows."""
        return {record["output"]: record for record in self.metrics.filter(ALL_ROWS, ~WHOLE).to_dicts()}

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """Predicted against observed, for each model, output, slice and band."""
        return self._in_bands(reliability)

    @cached_property
    def backtests(self) -> pl.DataFrame | None:
        """For probability models and each class: the p-values of each band, and of all bands where `band` is null."""
        kind = kind_of(self).of_each if self.outputs else kind_of(self)
        return self._in_bands(backtests, Analysis.BACKTESTS) if kind.offers(Analysis.BACKTESTS) else None

    @cached_property
    def confusion(self) -> pl.DataFrame | None:
        """For classes, in each slice: `n` rows had this `label`, where that class was `predicted` as the likeliest."""
        if not kind_of(self).offers(Analysis.CONFUSION):
            return None
        return stacked({model: confusion(own) for model, own in self.summaries.items()})

    @cached_property
    def coverage(self) -> pl.DataFrame | None:
        """For quantiles, in each slice: the `claimed` and `observed` share of outcomes from `lower` to `upper`."""
        if not self.outputs or kind_of(self).has_labels:
            return None
        tables = []
        for rows in self.metrics.partition_by(GROUP):
            whole, *each = rows.to_dicts()
            covered = coverage(whole, {own["output"]: own for own in each})
            tables.append(
                rows.select("model", *GROUP).head(1).join(covered, how="cross", maintain_order="right")
            )
        return pl.concat(tables)

    @property
    def readings(self) -> Mapping[str, tuple[str, ...]]:
        """For numeric models: what the metrics of all rows say, in plain words."""
        reading = kind_of(self).reading
        return {model: reading(record) for model, record in self.overall.items()} if reading else {}

    def in_brief(self) -> "Evaluation":
        """Its tables of bands and of confusions are of the whole on all rows, and so cost less."""
        return replace(
            self,
            summaries={model: own.filter(ALL_ROWS) for model, own in self.summaries.items()},
            of_outputs={},
        )

    def _parts(self) -> Iterator[tuple[str, str | None, Summary]]:
        """Each model as a whole, with None for its output, and then each of its outputs."""
        for model, own in self.summaries.items():
            yield model, None, own
            yield from ((model, output, make()) for output, make in self.of_outputs.items())

    def _in_bands(
        self, table: Callable[[Summary, Sequence[float]], pl.DataFrame], needs: Analysis | None = None
    ) -> pl.DataFrame:
        given = self.settings.bands
        tables = (
            labelled(table(own, band_edges(own) if given is None else given), model, output)
            for model, output, own in self._parts()
            if needs is None or own.declared.offers(needs)
        )
        return pl.concat(tables, how="diagonal")


def labelled(table: pl.DataFrame, model: str, output: str | None = None) -> pl.DataFrame:
    return table.select(
        pl.lit(model).alias("model"), *GROUP, pl.lit(output, pl.String).alias("output"), pl.exclude(GROUP)
    )


def stacked(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(table.select(pl.lit(model).alias("model"), pl.all()) for model, table in tables.items())
