"""Read a model's figures from its store."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import DataError, UsageError
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.inputs.outlook import Outlook, outlook
from calibrant.monitor.kinds import Analysis, Kind, kind_in_words, kind_of
from calibrant.monitor.metrics.backtests import backtests
from calibrant.monitor.metrics.bands import as_written, model_edges, psi, reliability
from calibrant.monitor.metrics.design import with_design
from calibrant.monitor.metrics.outputs import confusion
from calibrant.monitor.metrics.periods import GROUP, Period, period_of
from calibrant.monitor.metrics.table import model_metrics
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.store import read_history
from calibrant.monitor.summary import Summary

if TYPE_CHECKING:  # the inputs' modules bring scipy and DuckDB, so each method imports them when it runs
    from calibrant.monitor.inputs.histogram import Histogram

DAILY_CELLS = 600_000  # the days of so many cells are scored at a time, which bounds the memory


def check_days(first: date | None, last: date | None) -> None:
    for day in (first, last):
        if not isinstance(day, date | None) or isinstance(day, datetime):
            raise UsageError(f"{day!r} is not a day. Give a date, such as datetime.date(2026, 1, 31).")
    if first and last and first > last:
        raise UsageError(f"The first day (--from {first}) is after the last (--to {last}). Swap them.")


@dataclass(frozen=True)
class StoredModel:
    """One model's days from `first` to `last`. Each table has rows for every slice and period."""

    history: History
    first: date | None = None
    last: date | None = None
    segment: str | None = None
    """Only this column's slices, beside all rows."""

    def __post_init__(self) -> None:
        check_days(self.first, self.last)
        if self.segment is not None and self.segment not in (known := self.history.model.segments):
            choices = f"Choose from: {', '.join(known)}." if known else "Its config lists no `segments`."
            raise UsageError(f"{self.history.name} has no segment {self.segment!r}. {choices}")

    @cached_property
    def _designed(self) -> History:
        return with_design(self.history)

    @property
    def _slices(self) -> pl.Expr:
        return pl.lit(True) if self.segment is None else ALL_ROWS | (pl.col("segment") == self.segment)

    @property
    def _mature(self) -> Summary:
        return self._designed.mature(self.first, self.last).filter(self._slices)

    @property
    def kind(self) -> Kind:
        return kind_of(self.history.model)

    @property
    def outputs(self) -> dict[str, "StoredModel"]:
        """Each class or quantile, as a model in its own right."""
        return {name: replace(self, history=own) for name, own in self.history.outputs.items()}

    def metrics(self, by: Period = "all", only: str | Sequence[str] | None = None) -> pl.DataFrame:
        """The metrics of mature days: all of them, or `only` those named.

        The rows of the model as a whole have no `output`. Those of each class or quantile follow.
        """
        parts, only = [self, *self.outputs.values()], [only] if isinstance(only, str) else only
        known = {name: None for part in parts for name in part.kind.metrics}
        if unknown := [name for name in only or () if name not in known]:
            raise UsageError(f"There is no metric {unknown[0]!r}. Choose from: {', '.join(known)}.")
        return pl.concat((part.own_metrics(by, only) for part in parts), how="diagonal")

    def own_metrics(self, by: Period = "all", only: Sequence[str] | None = None) -> pl.DataFrame:
        """Without those of its outputs."""
        only = None if only is None else [name for name in only if name in self.kind.metrics]
        score = partial(model_metrics, self._designed, by, only=only, slices=self._slices)
        spans = (self._spans() if by == "day" else []) or [(self.first, self.last)]
        with ThreadPoolExecutor(2) as threads:  # much of a span's work uses one core
            table = pl.concat(threads.map(lambda span: score(first=span[0], last=span[1]), spans))
        return table.select(*GROUP, pl.lit(self.history.output, pl.String).alias("output"), pl.exclude(GROUP))

    def confusion(self, by: Period = "all") -> pl.DataFrame:
        """How often each class came true, for each class that was predicted as the likeliest."""
        if not self.kind.offers(Analysis.CONFUSION):
            raise UsageError(
                f"A confusion matrix is for multiclass models, and {self.history.name} is "
                f"{kind_in_words(self.kind.name)}."
            )
        return confusion(self._mature, by)

    def _spans(self) -> list[tuple[date | None, date | None]]:
        tables = self.history.select(DayStatus.MATURE, first=self.first, last=self.last).tables
        days = pl.concat(cells.select("day") for cells in tables.values()).group_by("day").len().sort("day")
        spans = (
            days.collect().group_by(pl.col("len").cum_sum() // DAILY_CELLS, maintain_order=True).agg("day")
        )
        return [(span[0], span[-1]) for span in spans["day"]]

    def reliability(self, by: Period = "all") -> pl.DataFrame:
        """Predicted against observed, on the configured bands or on ones that suit the predictions."""
        model = self.history.model
        return as_written(reliability(self._mature, model_edges(model, self._mature), by), model)

    def backtests(self, by: Period = "all") -> pl.DataFrame:
        """The p-values of a probability model's back-tests, for each band and for all bands together."""
        if not self.kind.offers(Analysis.BACKTESTS):
            raise UsageError(
                f"Back-tests are for probability models, and {self.history.name} is {kind_in_words(self.kind.name)}."
            )
        model = self.history.model
        edges = model_edges(model, self._mature)
        return as_written(backtests(self._mature, edges, by, self.history.is_sampled), model)

    def psi(self, by: Period = "all") -> pl.DataFrame:
        """How far the predictions have moved from the reference period's. Young days count too."""
        if self.history.reference is None:
            raise DataError(
                f"{self.history.name} has no reference period yet. Set `drift.reference`, or wait."
            )
        now, then = (
            self.history.select(DayStatus.MATURE, DayStatus.YOUNG, first=first, last=last).filter(
                self._slices
            )
            for first, last in ((self.first, self.last), self.history.reference)
        )
        return psi(now, then, by)

    @property
    def input_days(self) -> pl.Series:
        """Those from `first` to `last`. With no `first`, they are the ones after the reference, if there are any."""
        from calibrant.monitor.inputs import tables

        days = self.history.days["day"]
        days = days.filter(days.is_between(self.first or date.min, self.last or date.max))
        later = days.filter(days > tables.reference_of(self.history)[1])
        return days if self.first or later.is_empty() else later

    def inputs(self, by: Period = "all") -> pl.DataFrame:
        """How far each input has moved from the reference period, ranked by its effect on the mean prediction."""
        from calibrant.monitor.inputs import tables

        periods = self.input_days.to_frame().with_columns(period=period_of(by))
        return tables.movement(self._inputs, tables.reference_of(self.history), periods)

    def input_bands(self) -> pl.DataFrame:
        """Each input's distribution then and now, and in each band the mean prediction and outcome of mature days."""
        from calibrant.monitor.inputs import check, tables

        if (days := self.input_days).is_empty():
            return tables.BANDS.to_frame()
        outcomes = check.stored_outcomes(self.history, pl.col("day").is_between(days[0], days[-1]))
        return tables.banded(self._inputs, outcomes, tables.reference_of(self.history), (days[0], days[-1]))

    def outlook(self) -> Outlook | None:
        """The events, Brier score and AUC to expect of all young days, if calibration holds."""
        return outlook(self.history)

    @cached_property
    def _inputs(self) -> "tuple[Histogram, ...]":
        from calibrant.monitor.inputs import check

        if not self.history.model.features:
            raise UsageError(
                f"{self.history.name} has no inputs to show. List them as `features` in the config."
            )
        return check.stored_inputs(self.history)


def read_store(
    model: str,
    config: str | PathLike[str] = "calibrant.toml",
    *,
    first: date | None = None,
    last: date | None = None,
    segment: str | None = None,
) -> StoredModel:
    """Open what `calibrant run` has stored for a model. The sources are not read."""
    settings = load_config(Path(config))
    (name,) = select_models(settings, model)
    return StoredModel(read_history(settings, name), first, last, segment)
