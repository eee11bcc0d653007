"""What is known of one model on one day. Every analysis is a pure function of it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from enum import StrEnum
from functools import cached_property
from itertools import pairwise

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import Summary, roll_up
from calibrant.monitor.summary.pooling import DailySums
from calibrant.monitor.summary.sampling import is_drawn_by_outcome
from calibrant.monitor.summary.takeovers import Release, StandIn
from calibrant.monitor.text import as_label

REFERENCE_SPAN_DAYS = 90
REFERENCE_DATA_DAYS = 12
REFERENCE_EVENTS = 20  # predicted or seen; and as many rows that are not events


class DayStatus(StrEnum):
    MATURE = "mature"
    YOUNG = "young"  # outcomes are still due
    WITHHELD = "withheld"  # too many unusable rows
    INCOMPLETE = "incomplete"  # the feed lacks its events, its sales or its zeros
    OUTDATED = "outdated"  # frozen under settings that cannot be pooled with today's


DAYS = pl.Schema(
    {
        "day": pl.Date(),
        "status": pl.String(),  # a DayStatus
        "frozen": pl.Boolean(),  # the source has since lost rows of this day
        "source_rows": pl.Int64(),  # repeats + rows + all that were set aside
        "repeats": pl.Int64(),
        "rows": pl.Int64(),  # usable: with_outcome + unobserved + those whose outcome is missing
        "with_outcome": pl.Int64(),
        "unobserved": pl.Int64(),  # fail the `observed` condition
        "targets": pl.Int64(),  # the different ones that the rows forecast. 0 unless the predictions have leads
        "events": pl.Int64(),  # probability models
        "predicted": pl.Float64(),  # the sum of the predictions that have an outcome
        # The outcomes that the source held, by their own date: null for those that have none
        "arrivals": pl.List(pl.Struct({"dated": pl.Date(), "rows": pl.Int64()})),
        "set_aside": pl.List(pl.Struct({"reason": pl.String(), "rows": pl.Int64})),
    }
)

HAS_FIGURES = (pl.col("status") == DayStatus.MATURE) & (pl.col("with_outcome") > 0)
OBSERVED = pl.col("rows") - pl.col("unobserved")  # the rows that can have an outcome
ARRIVED = pl.col("arrivals").list.eval(pl.element().struct.field("rows")).list.sum()
LEADS = pl.when(pl.col("targets") > 0).then(pl.col("rows") / pl.col("targets")).otherwise(1.0)
"""The day's forecasts of each target, on average. 1 for a model with no leads."""
SET_ASIDE = pl.col("set_aside").list.eval(pl.element().struct.field("rows")).list.sum()


def set_aside_by_reason(days: pl.DataFrame) -> dict[str, int]:
    """The commonest reason first."""
    reasons = days["set_aside"].explode().drop_nulls().struct.unnest().group_by("reason").sum()
    return dict(reasons.sort("rows", "reason", descending=[True, False]).rows())


def without_strays(days: pl.DataFrame) -> pl.DataFrame:
    """A few rows long before the rest, such as a test or a date of 1970, are not the model's start."""
    is_early = pl.col("day").diff(-1) < -timedelta(REFERENCE_SPAN_DAYS // 3)
    is_stray = is_early & (pl.col("rows").cum_sum() < 0.1 * pl.median("rows"))
    return days.filter(~is_stray.fill_null(False).cum_max(reverse=True))


@dataclass(frozen=True)
class Reference:
    """The prediction days that define normal. It `is_sufficient` once its mature days hold enough for the alarm."""

    first: date
    last: date
    is_sufficient: bool

    @property
    def period(self) -> tuple[date, date]:
        return self.first, self.last


@dataclass(frozen=True)
class History:
    """`days` has a row of `DAYS` for each day with predictions, in order. `summary` covers them all.

    On a young day of an events-only feed, outcome 0 means "no event yet".
    `undated` counts, by reason, the source rows that belong to no day, and `unused_outcomes` the outcomes
    (in a feed of events, the events) that are dated in this history but stand for no prediction.
    """

    name: str
    model: Model
    as_of: date
    days: pl.DataFrame
    summary: Summary
    undated: tuple[tuple[str, int], ...] = ()
    timezone: str = "UTC"
    unused_outcomes: int = 0
    assumed_negative: str = ""  # the label read as no event, where the config does not name it
    unknown_labels: tuple[str, ...] = ()  # the commonest first
    outline: pl.LazyFrame | None = None
    output_outline: pl.LazyFrame | None = None
    held_days: tuple[date, ...] = ()  # frozen for a loss that was neither retention nor a correction
    passed_over: tuple[str, ...] = ()  # files that the sources' paths cover, and that were not read
    earlier_start: date | None = None  # the first day with figures, before an edit or a restatement moved it
    input_cells: Callable[[str, pl.Series], pl.DataFrame | None] | None = None  # given a table and some days
    daily_sums: Callable[[DailySums, pl.LazyFrame, pl.Series], pl.DataFrame] = DailySums.of  # or a cache
    releases: tuple[Release, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()  # whose days are not in this history
    shadows: Mapping[str, pl.LazyFrame] = field(default_factory=dict)  # their tables, by name
    issues: Mapping[date, int] = field(default_factory=dict)  # forecasts with leads, by day of issue
    lone_issuer: StandIn | None = None  # a shadow that went on issuing alone, on days left out of `issues`
    output: str | None = None  # if this is the history of one class or quantile

    @property
    def title(self) -> str:
        return self.name if self.output is None else f"{self.name}: {self.output}"

    @cached_property
    def outputs(self) -> dict[str, "History"]:
        """Each class or quantile as a model in its own right. Empty if the model has one prediction a row."""
        if not self.model.outputs:
            return {}
        every = self.summary.of_outputs()
        outline = every.bins if self.output_outline is None else self.output_outline
        counted, cells = every.declared.day_counts, outline.filter(ALL_ROWS, every.declared.has_outcome)
        counts = roll_up(cells, ["output", "day"], (), **counted).collect()
        return {
            name: replace(
                self,
                model=self.model.of_output(name),
                days=self.days.update(counts.filter(output=name).drop("output"), on="day"),
                summary=self.summary.of_outputs(name),
                outline=outline.filter(output=name).drop("output"),
                shadows={},
                output=name,
            )
            for name in self.model.outputs
        }

    def output_named(self, name: str) -> "History":
        if found := self.outputs.get(as_label(name)):
            return found
        choices = (
            f"Choose from: {', '.join(self.outputs)}." if self.outputs else "It has one prediction a row."
        )
        raise UsageError(f"{self.name} has no output {name!r}. {choices}")

    @property
    def in_outline(self) -> "History":
        """The same sums in far fewer bins, where the store has them: half a unit of log odds, or one for amounts."""
        return (
            self if self.outline is None else replace(self, summary=replace(self.summary, bins=self.outline))
        )

    @cached_property
    def is_sampled(self) -> bool:
        """Whether its rows were drawn by outcome, so that each stands for as many cases as its weight."""
        if not (self.model.predictions.weight and kind_of(self.model).has_labels):
            return False
        if self.outputs:  # a sample is drawn by class, and not by whether the likeliest came true
            return any(each.is_sampled for each in self.outputs.values())
        return is_drawn_by_outcome(self.in_outline.summary.bins)

    @cached_property
    def mature_days(self) -> pl.Series:
        """The days that have figures: old enough, and with at least one outcome."""
        return self.days.filter(HAS_FIGURES)["day"]

    @cached_property
    def deliveries(self) -> pl.DataFrame:
        """Each `day` on which predictions were made, and its `rows`."""
        if self.issues:
            return pl.DataFrame(sorted(self.issues.items()), ["day", "rows"], orient="row")
        return self.days.filter(pl.col("status") != DayStatus.OUTDATED).select("day", rows="source_rows")

    @property
    def released(self) -> date | None:
        """The day on which the live version first took over. None if it has been there from the start."""
        if not self.releases or (live := self.releases[-1].version) == self.releases[0].replaces:
            return None
        return next(release.day for release in self.releases if release.version == live)

    @property
    def rolled_back_days(self) -> list[date]:
        """Those of other versions, between two spells of the live one."""
        live, day = self.releases[-1].version if self.releases else None, pl.col("day")
        spells = [(one.day, after.day) for one, after in pairwise(self.releases) if one.version != live]
        is_another_s = pl.any_horizontal(False, *(day.is_between(*spell, closed="left") for spell in spells))
        return self.days.filter(is_another_s)["day"].to_list()

    @property
    def configured_reference(self) -> tuple[date, date] | None:
        """`drift.reference`, unless it began under an earlier version."""
        configured = self.model.drift.reference
        return configured if configured and configured[0] >= (self.released or date.min) else None

    @property
    def fresh_start(self) -> date | None:
        """The days before it are another model's, as a release or a configured reference says."""
        return self.configured_reference[0] if self.configured_reference else self.released

    @cached_property
    def reference(self) -> tuple[date, date] | None:
        """First and last day of the reference period, which may not be over yet.

        Unless configured or begun by a release, it is None until enough days have figures to say where it ends.
        """
        reference = self.reference_without(())
        return reference.period if reference else None

    def reference_without(self, skip: Collection[date]) -> Reference | None:
        """The configured period, or the version's first 90 days, grown until those outside `skip` suffice."""
        days = self.days.filter(pl.col("day").is_in(self.mature_days.implode()))
        if configured := self.configured_reference:
            first, last = configured
            sufficient = self._first_sufficient_day(days.filter(pl.col("day") >= first), skip)
            return Reference(first, last, sufficient is not None and sufficient <= last)
        days = without_strays(days.filter(pl.col("day") >= (self.released or date.min)))
        if days.height < REFERENCE_DATA_DAYS:
            if (start := self.released) is None:
                return None
            return Reference(start, max(start + timedelta(REFERENCE_SPAN_DAYS - 1), self.as_of), False)
        first, sufficient = days["day"][0], self._first_sufficient_day(days, skip)
        last = max(first + timedelta(REFERENCE_SPAN_DAYS - 1), sufficient or days["day"][-1])
        return Reference(first, last, sufficient is not None)

    @property
    def daily_events(self) -> tuple[pl.Expr, ...]:
        """Over `days`: the events as predicted, and as seen. For amounts, the outcomes meant to pass the forecast."""
        kind = kind_of(self.model)
        if kind.has_labels:
            return pl.col("predicted"), pl.col("events")
        return (pl.col("with_outcome") * (1 - (kind.quantile or 0.5)),)

    def _first_sufficient_day(self, days: pl.DataFrame, skip: Collection[date]) -> date | None:
        rows, totals = pl.col("with_outcome").cum_sum(), (events.cum_sum() for events in self.daily_events)
        has_events = pl.any_horizontal(pl.min_horizontal(x, rows - x) >= REFERENCE_EVENTS for x in totals)
        has_days = pl.col("day").cum_count() >= REFERENCE_DATA_DAYS
        sufficient = days.filter(~pl.col("day").is_in(list(skip))).filter(has_events & has_days)["day"]
        return None if sufficient.is_empty() else sufficient[0]

    def select(self, *statuses: DayStatus, first: date | None = None, last: date | None = None) -> Summary:
        """Days of these statuses, including their rows that have no outcome."""
        within = pl.col("day").is_between(first or date.min, last or date.max)
        others = self.days.filter(within, ~pl.col("status").is_in(statuses))["day"]
        return self.summary.filter(within & ~pl.col("day").is_in(others.to_list()))

    def mature(self, first: date | None = None, last: date | None = None) -> Summary:
        """The rows that metrics, cutoffs and drift may use."""
        return self.select(DayStatus.MATURE, first=first, last=last).with_outcomes()
