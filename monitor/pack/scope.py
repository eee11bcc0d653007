"""What a model's pack covers, and the two places that it draws on: the store, and for a few tables the sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.metrics.bands import model_edges
from calibrant.monitor.sources.batch import read_batch
from calibrant.monitor.sources.days import usable_days
from calibrant.monitor.store.plan import Plan, Request, plan_run
from calibrant.monitor.store.state import read_state
from calibrant.monitor.summary import Summary

SCORED = DayStatus.MATURE, DayStatus.YOUNG


class Missing(Exception):
    """Why a table cannot be given. It stands in the table's place."""


@dataclass(frozen=True)
class Scope:
    """The predictions made from `first` to `last`, as the store in `folder` has them."""

    history: History
    folder: Path
    first: date
    last: date
    whole: History | None = None
    """If the `history` is of one output: that of its model, whose rows the sources hold."""

    @property
    def model(self) -> Model:
        return self.history.model

    @cached_property
    def days(self) -> pl.DataFrame:
        return self.history.days.filter(pl.col("day").is_between(self.first, self.last))

    @property
    def scored_days(self) -> pl.Series:
        return self.days.filter(pl.col("status").is_in(SCORED), pl.col("rows") > 0)["day"]

    @property
    def mature_days(self) -> pl.Series:
        days = self.history.mature_days
        return days.filter(days.is_between(self.first, self.last))

    def scored(self) -> Summary:
        """Rows with no outcome, or none yet, count too."""
        if self.scored_days.is_empty():
            raise Missing("the store has no usable predictions of this period")
        return self.history.select(*SCORED, first=self.first, last=self.last)

    def mature(self) -> Summary:
        self.scored()
        if self.mature_days.is_empty():
            raise Missing(
                f"no day of this period has mature outcomes, which take {self.model.horizon_days:,} days"
            )
        return self.history.mature(self.first, self.last)

    @cached_property
    def edges(self) -> tuple[float, ...]:
        """Between the bands. All tables share them."""
        return self.scored().exact_edges(model_edges(self.model, self.scored()))

    def rows(self, days: Sequence[date], through: date | None = None) -> Iterator[pl.DataFrame]:
        """The usable rows of these days, read afresh. `through` gives the outcomes dated up to it, of any age."""
        stored, tallies = self.history.days.filter(pl.col("day").is_in(days)), []
        try:
            plan = self._plan
            same = stored.filter(~pl.col("frozen")).join(plan.days, ["day", "source_rows"], "semi")
            _refuse_if_lost("rows", set(days) - set(same["day"]))
            if through:
                model = plan.model.model_copy(update={"horizon_days": (through - min(days)).days})
                plan = replace(plan, model=model, as_of=through)
            for rows in read_batch(plan.batch_of(days), lambda _: None):
                usable, tally = usable_days(rows, plan.model)
                tallies.append(tally.filter(of="arrivals"))
                outputs, output = kind_of(plan.model).outputs, self.history.output
                yield outputs.as_output(usable, output) if outputs and output else usable
        except DataError as error:
            raise Missing(f"the sources no longer give these rows: {str(error).rstrip('.')}") from None
        due = stored.select("day", "arrivals").explode("arrivals").unnest("arrivals")
        due = due.filter(pl.col("dated").fill_null(date.min) <= plan.as_of)
        read = pl.concat(tallies).group_by("day", "dated").agg(read=pl.sum("rows"))
        both = due.join(read, ["day", "dated"], "left", nulls_equal=True)
        _refuse_if_lost("outcomes", set(both.filter(pl.col("read").fill_null(0) < pl.col("rows"))["day"]))

    @cached_property
    def _plan(self) -> Plan:
        history = self.whole or self.history
        return plan_run(
            Request(
                name=history.name,
                model=history.model,
                timezone=history.timezone,
                as_of=history.as_of,
                folder=self.folder,
                previous=read_state(self.folder),
            )
        )


def _refuse_if_lost(what: str, days: set[date]) -> None:
    if days:
        raise Missing(f"the sources no longer hold the {what} that the store counted for {min(days)}")
