"""Decide which days a run must read, and group them into batches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError, NothingDueError
from calibrant.monitor.history import DayStatus
from calibrant.monitor.sources.batch import Batch
from calibrant.monitor.sources.changes import Changes, changes, reach
from calibrant.monitor.sources.lookups import read_matches
from calibrant.monitor.sources.matching import refuse_if_ids_recur
from calibrant.monitor.sources.screening import Reason, refuse_if_too_many
from calibrant.monitor.sources.survey import ENTRIES, Survey, added_up, files_of, survey_sources
from calibrant.monitor.sources.versions import NO_VERSION, oldest_first
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.store.state import STORED_DAYS, State, part_file, reading

BATCH_ROWS = 4_000_000
COPY_ROWS = 20  # fewer may be alike by chance


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked of one model's store."""

    name: str
    model: Model
    timezone: str
    as_of: date
    folder: Path
    previous: State | None = None
    is_rebuild: bool = False
    restate: tuple[date, date] | None = None
    """The first and last of some days that are to follow the sources, whatever these have lost."""
    is_caught_up: bool = False
    """Whether `previous` was brought up to this as-of day just now, under the settings before an edit."""
    may_amend: bool = True
    """False where every day's sums must be those of a whole read, to the last digit."""
    surveyed: Survey | None = None
    """One just made under these settings, which spares a new store a second look at the same files."""

    @property
    def settings(self) -> MadeUnder:
        return MadeUnder.of(self.model, self.timezone)

    @property
    def is_relocated(self) -> bool:
        return self.previous is not None and not self.previous.settings.reads_the_same(self.settings)

    @property
    def is_edit(self) -> bool:
        return self.previous is not None and self.previous.settings.meaning != self.settings.meaning

    @property
    def stored(self) -> pl.DataFrame:
        return self.previous.days if self.previous else STORED_DAYS.to_frame()


@dataclass(frozen=True, kw_only=True)
class Plan(Request):
    """`days` has each day's `source_rows` and `signature` in the source now, `has_versions` and `may_have_shadows`."""

    survey: Survey
    is_survey_unchanged: bool
    changes: Changes
    days: pl.DataFrame
    versions: dict[str, date]
    """The first day of each, the oldest first."""
    spread: bool
    stale: frozenset[date]
    """The days to read whole."""
    amendable: frozenset[date] = frozenset()
    """Young days to which only the rows of new outcomes need be applied."""

    @cached_property
    def batches(self) -> tuple[Batch, ...]:
        return tuple(batches_of(self, self.stale))

    def batch_of(self, days: Collection[date]) -> Batch:
        survey, taken = self.survey, self.days.filter(pl.col("day").is_in(sorted(days)))
        first, last = min(days), max(days)
        in_reach = pl.col("day").fill_null(first).is_between(first, min(last + reach(self.model), self.as_of))
        outcomes = files_of(survey.outcomes.filter(in_reach, pl.col("rows") > 0))
        return Batch(
            self.model,
            self.timezone,
            self.as_of,
            survey.labels(self.model),
            days=tuple(taken["day"]),
            rows=tuple(taken["source_rows"]),
            has_gaps=self.days["day"].is_between(first, last).sum() > taken.height,
            prediction_files=files_of(survey.predictions.join(taken, on="day", how="semi")),
            outcome_files=outcomes or files_of(survey.outcomes)[:1],
            versions=self.versions if taken["has_versions"].any() else {},
        )

    def reading_whole(self, days: Collection[date]) -> "Plan":
        return replace(self, stale=self.stale.union(days), amendable=self.amendable.difference(days))


def plan_run(request: Request, spread: bool = False) -> Plan:
    """`spread` keeps the batches small, for many workers, even where each must then read the same files."""
    model, timezone, as_of, previous = request.model, request.timezone, request.as_of, request.previous
    before = _last_survey(request)
    is_incremental = bool(previous and before and previous.settings.sums_the_same(request.settings))
    is_incremental &= not (request.is_rebuild or request.is_relocated)
    survey = survey_sources(model, timezone, before if is_incremental else request.surveyed)
    versions = _first_days(request, survey)
    days = _with_shadows(_source_days(survey, model, as_of), survey, model, list(versions))
    _refuse_if_unusable(survey, days, model, as_of)
    if not model.predictions.id:
        _refuse_copies(survey)

    found = Changes()
    if previous and before and not request.is_edit:
        found = changes(model, timezone, before, previous.as_of, survey, as_of)
    plan = Plan(
        **vars(request),
        survey=survey,
        is_survey_unchanged=before is not None and before.entries.equals(survey.entries),
        changes=found,
        days=days,
        versions=versions,
        spread=spread,
        stale=frozenset(days["day"]),
    )
    plan = _sparing_stored_days(plan) if is_incremental else plan
    may_recur = model.outcomes.path and model.outcomes.time and not model.outcomes.is_events_only
    if may_recur and (plan.stale or plan.amendable):
        _refuse_if_ids_recur(plan)
    return plan


def _refuse_if_ids_recur(plan: Plan) -> None:
    """A new outcome brings up every day of its id. Any other change may complete a case whose other days rest."""
    survey, tonight = plan.survey, plan.batch_of(plan.stale | plan.amendable)
    whole = replace(
        tonight, prediction_files=files_of(survey.predictions), outcome_files=files_of(survey.outcomes)
    )
    then = plan.previous.as_of if plan.previous else date.max
    late = plan.days.filter(pl.col("day") <= then).join(plan.stored, on=["day", "signature"], how="anti")
    is_only_news = late.is_empty() and not plan.changes.revised and len(tonight.days) < plan.days.height
    refuse_if_ids_recur(whole, survey, tonight if is_only_news else None)


def _sparing_stored_days(plan: Plan) -> Plan:
    """Of the days whose predictions are as stored, only some whose outcomes changed need be read whole."""
    day, found = pl.col("day"), plan.changes
    current = plan.stored.join(plan.days, on=["day", "signature"], how="semi")
    current = current.filter(~day.is_between(*plan.restate)) if plan.restate else current
    # The sums of a frozen or outdated day are not those of the rows that the last survey saw.
    is_whole = ~pl.col("frozen") & (pl.col("status") != DayStatus.OUTDATED)
    may_amend = ((plan.as_of - day).dt.total_days() < plan.model.horizon_days) & plan.may_amend
    may_amend &= ~day.is_in(plan.days.filter("may_have_shadows")["day"].implode())
    # An amended day is read whole as it matures, so that no figure rests on a subtraction.
    current = current.filter(~(pl.col("amended") & is_whole & ~may_amend))

    suspects = current.filter(is_whole, day.is_in(sorted(found.revised)))
    stored_matches = dict(suspects.select("day", "matches").rows())
    same_matches = {
        each
        for batch in batches_of(replace(plan, spread=False), stored_matches)
        for each, matches in read_matches(batch).items()
        if matches == stored_matches[each]
    }
    # Only a count of all its rows would show that a view changed for a moment.
    is_settled = pl.lit(plan.survey.predictions["is_settled"].all())
    amendable = found.added_to.intersection(current.filter(is_whole, may_amend, is_settled)["day"])
    untouched = set(current["day"]) - found.revised - found.added_to
    return replace(plan, stale=plan.stale - untouched - same_matches - amendable, amendable=amendable)


def _last_survey(request: Request) -> Survey | None:
    if not (request.previous and request.previous.survey):
        return None
    try:
        with reading(path := part_file(request.folder, "survey", request.previous.survey)):
            # An earlier release may have written fewer columns.
            return Survey(pl.concat([ENTRIES.to_frame(), pl.read_parquet(path.read_bytes())], how="diagonal"))
    except DataError:
        if request.is_rebuild:
            return None
        raise


def _source_days(survey: Survey, model: Model, as_of: date) -> pl.DataFrame:
    # Outcomes dated inside the predictions' table come into view as the as-of day moves, with no row changed.
    in_view = pl.max("last_outcome").clip(upper_bound=as_of).cast(pl.String).fill_null("")
    if model.outcomes.omits_zeros:  # a day gains its zeros as it matures
        in_view += ((as_of - pl.first("day")).dt.total_days() >= model.horizon_days).cast(pl.String)
    return (
        survey.made_by(as_of)
        .filter(pl.col("day") <= as_of)
        .group_by("day")
        .agg(source_rows=pl.sum("rows"), fingerprint=added_up("fingerprint"), in_view=in_view)
        .select(
            "day",
            "source_rows",
            signature=pl.concat_str(
                "source_rows", "fingerprint", "in_view", pl.lit(_labels(survey, model)), separator=" "
            ),
        )
        .sort("day")
    )


def _first_days(request: Request, survey: Survey) -> dict[str, date]:
    """Of each version, the oldest first. The store remembers those that a purge has taken from the source."""
    if not request.model.predictions.version:
        return {}
    first_days = dict(survey.versions.group_by("version").min().rows())
    whole = set(survey.versions["day"]) - set(request.stored.filter("frozen")["day"])
    for version, day in request.previous.versions.items() if request.previous else ():
        if day not in whole:
            first_days[version] = min(day, first_days.get(version, day))
    return {version: first_days[version] for version in oldest_first(first_days)}


def _with_shadows(days: pl.DataFrame, survey: Survey, model: Model, versions: list[str]) -> pl.DataFrame:
    """The sums of a day with shadows rest also on which of its versions is the older, and on the cutoff."""
    if not model.predictions.may_have_shadows:
        return days.with_columns(has_versions=False, may_have_shadows=False)
    in_order = pl.col("version").sort_by(pl.col("version").cast(pl.Enum(versions or [NO_VERSION])))
    of_days = survey.versions.group_by("day").agg(order=in_order.str.join(" "), has_versions=pl.len() > 1)
    days = days.join(of_days, on="day", maintain_order="left")
    days = days.with_columns(may_have_shadows=pl.col("has_versions") | bool(model.predictions.challengers))
    basis = pl.when("may_have_shadows").then(pl.col("order") + f" {model.costs.cutoff_in_use}")
    signature = pl.concat_str("signature", basis, separator=" ", ignore_nulls=True)
    return days.with_columns(signature=signature).drop("order")


def _labels(survey: Survey, model: Model) -> str:
    labels = survey.labels(model)
    return repr(labels.negative) if labels and labels.are_custom else ""


def _refuse_if_unusable(survey: Survey, days: pl.DataFrame, model: Model, as_of: date) -> None:
    path, undated = model.predictions.path, survey.undated_rows
    refuse_if_too_many({Reason.NO_DATE: undated}, int(survey.predictions["rows"].sum()), path, {})
    if days.is_empty() and model.predictions.lead_column and (due := survey.made_by(as_of)["day"].min()):
        raise NothingDueError(f"Every forecast is for a day after {as_of}. The first are for {due!s}.")
    if days.is_empty():
        first = survey.predictions["day"].min()
        output = model.predictions.output
        check = "Check the path and `where`" + (
            f", and that {output!r} holds the `outputs`." if output else "."
        )
        cause = f"The first is dated {first!s}: give a later --as-of." if first else check
        raise DataError(f"{path} holds no predictions up to {as_of}. {cause}")


def _refuse_copies(survey: Survey) -> None:
    """With no id, only a whole day that is the same in two files shows that it was delivered twice."""
    days = (
        survey.predictions.group_by("day", "file")
        .agg(pl.sum("rows"), added_up("fingerprint"))
        .sort("day", "file")
    )
    copies = days.filter(pl.col("rows") >= COPY_ROWS, pl.len().over("day", "rows", "fingerprint") > 1)
    if copies.height:
        (day, one, *_), (_, other, *_) = (
            copies.filter(pl.col("fingerprint") == pl.first("fingerprint")).head(2).rows()
        )
        raise DataError(
            f"{one} and {other} hold the very same rows for {day}, which would count twice. Remove one, or set "
            "`predictions.id`, so that repeats count once."
        )


def batches_of(plan: Plan, days: Collection[date], least_rows: int | None = None) -> Iterator[Batch]:
    """A batch grows until it uses a fair share of the files it opens, so that no file is read many times."""
    wanted = plan.days.filter(pl.col("day").is_in(sorted(days)))
    while wanted.height:
        rows = least_rows or BATCH_ROWS
        while True:
            taken = wanted.filter(pl.col("source_rows").cum_sum() - pl.col("source_rows") < rows)
            batch = plan.batch_of(taken["day"].to_list())
            files = [*batch.prediction_files, *batch.outcome_files]
            opened = int(plan.survey.entries.filter(pl.col("file").is_in(files))["rows"].sum())
            if plan.spread or taken.height == wanted.height or opened <= 2.5 * sum(batch.rows):
                break
            rows *= 2
        yield batch
        wanted = wanted.slice(taken.height)
