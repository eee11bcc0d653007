"""Decide which days a run must read, and group them into batches."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError
from calibrant.monitor.sources.batch import Batch
from calibrant.monitor.sources.matching import days_with_outcomes, refuse_if_ids_recur
from calibrant.monitor.sources.screening import Reason, refuse_if_too_many
from calibrant.monitor.sources.survey import FINGERPRINT_MODULUS, Survey, files_of, survey_sources
from calibrant.monitor.store.purges import Feed, lost_predictions
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.store.state import STORED_DAYS, State, part_file, reading

BATCH_ROWS = 4_000_000
COPY_ROWS = 20  # fewer may be alike by chance


@dataclass(frozen=True)
class Plan:
    """`days` has each day's `source_rows` and `signature` in the source now."""

    name: str
    model: Model
    timezone: str
    as_of: date
    folder: Path
    previous: State | None
    survey: Survey
    is_survey_unchanged: bool
    days: pl.DataFrame
    feed: Feed | None
    batches: tuple[Batch, ...]

    @property
    def settings(self) -> MadeUnder:
        return MadeUnder.of(self.model, self.timezone)


def plan_run(
    name: str,
    model: Model,
    timezone: str,
    as_of: date,
    folder: Path,
    previous: State | None,
    spread: bool = False,
) -> Plan:
    """`spread` keeps the batches small, for many workers, even where each must then read the same files."""
    settings, before = MadeUnder.of(model, timezone), None
    if previous:
        with reading(path := part_file(folder, "survey", previous.survey)):
            before = Survey(pl.read_parquet(path.read_bytes()))
    is_alike = previous is not None and previous.settings == settings
    survey = survey_sources(model, timezone, before if is_alike else None)
    days = _source_days(survey, model, as_of)
    _refuse_if_unusable(survey, days, model, as_of)
    if not model.predictions.id:
        _refuse_copies(survey)

    stored = previous.days if previous else STORED_DAYS.to_frame()
    # A frozen day is tried again, in case what it lost has come back.
    current = stored.filter(settings=settings.to_json(), frozen=False)
    stale = set(days.join(current, on=["day", "signature"], how="anti")["day"])
    short: set[date] = set()
    if previous and before:
        gone, added = _changed_outcomes(_known(before, previous.as_of), _known(survey, as_of))
        stale |= _restated(model, timezone, days["day"], survey, gone, added)
        if previous.settings.outcomes_counted == settings.outcomes_counted:
            lost = _lost_dates(_known(before, previous.as_of), _known(survey, previous.as_of), gone)
            short = _in_reach(model, days["day"], lost)
    stale -= lost_predictions(stored, days, settings)
    if stale and model.outcomes.path and model.outcomes.time and model.outcomes.missing == "unknown":
        refuse_if_ids_recur(model, timezone, as_of, survey)
    batches = _batches(model, timezone, as_of, survey, days, stale, spread)
    first_date = min(
        survey.outcomes["day"].drop_nulls(), default=date.max if model.outcomes.time else date.min
    )
    feed = Feed(frozenset(short), first_date) if model.outcomes.path else None
    is_unchanged = before is not None and before.entries.equals(survey.entries)
    return Plan(
        name,
        model,
        timezone,
        as_of,
        folder,
        previous,
        survey,
        is_unchanged,
        days,
        feed,
        tuple(batches),
    )


def _source_days(survey: Survey, model: Model, as_of: date) -> pl.DataFrame:
    # Outcomes dated inside the predictions' table come into view as the as-of day moves, with no row changed.
    in_view = pl.max("last_outcome").clip(upper_bound=as_of).cast(pl.String).fill_null("")
    return (
        survey.predictions.filter(pl.col("day") <= as_of)
        .group_by("day")
        .agg(source_rows=pl.sum("rows"), fingerprint=_fingerprint(), in_view=in_view)
        .select(
            "day",
            "source_rows",
            signature=pl.concat_str(
                "source_rows", "fingerprint", "in_view", pl.lit(_labels(survey, model)), separator=" "
            ),
        )
        .sort("day")
    )


def _labels(survey: Survey, model: Model) -> str:
    labels = survey.labels(model)
    return repr(labels.negative) if labels and labels.are_custom else ""


def _fingerprint() -> pl.Expr:
    """The same for the same rows, however they are spread over files."""
    return pl.col("fingerprint").cast(pl.Int128).sum() % FINGERPRINT_MODULUS


def _refuse_if_unusable(survey: Survey, days: pl.DataFrame, model: Model, as_of: date) -> None:
    path, undated = model.predictions.path, survey.undated_rows
    refuse_if_too_many({Reason.NO_DATE: undated}, int(survey.predictions["rows"].sum()), path, {})
    without_id, outcomes = survey.outcomes.select(pl.sum("without_id", "rows")).row(0)
    refuse_if_too_many({Reason.OUTCOME_WITHOUT_ID: without_id}, outcomes, model.outcomes.path, {})
    if days.is_empty():
        first = survey.predictions["day"].min()
        cause = (
            f"The first is dated {first!s}: give a later --as-of." if first else "Check the path and `where`."
        )
        raise DataError(f"{path} holds no predictions up to {as_of}. {cause}")


def _refuse_copies(survey: Survey) -> None:
    """With no id, only a whole day that is the same in two files shows that it was delivered twice."""
    days = survey.predictions.group_by("day", "file").agg(pl.sum("rows"), _fingerprint()).sort("day", "file")
    copies = days.filter(pl.col("rows") >= COPY_ROWS, pl.len().over("day", "rows", "fingerprint") > 1)
    if copies.height:
        (day, one, *_), (_, other, *_) = (
            copies.filter(pl.col("fingerprint") == pl.first("fingerprint")).head(2).rows()
        )
        raise DataError(
            f"{one} and {other} hold the very same rows for {day}, which would count twice. Remove one, or set "
            "`predictions.id`, so that repeats count once."
        )


def _known(survey: Survey, as_of: date) -> pl.DataFrame:
    return survey.outcomes.filter(pl.col("day").fill_null(as_of) <= as_of, pl.col("rows") > 0)


def _changed_outcomes(before: pl.DataFrame, now: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The files and dates whose rows have gone, and those that are new. A revised one is in both."""
    old, new = (known.group_by("file", "day").agg(pl.sum("rows"), _fingerprint()) for known in (before, now))
    gone, added = (
        one.join(other, on=old.columns, how="anti", nulls_equal=True)
        for one, other in ((old, new), (new, old))
    )
    return gone, added


def _restated(
    model: Model, timezone: str, days: pl.Series, survey: Survey, gone: pl.DataFrame, added: pl.DataFrame
) -> set[date]:
    """The days whose outcomes may differ from what they were at the last run."""
    restated, reached = _in_reach(model, days, gone["day"]), _in_reach(model, days, added["day"])
    if reached - restated and (model.outcomes.missing == "unknown" or added["day"].has_nulls()):
        # A new outcome could belong to any earlier day, and only its id says which.
        since = added["day"].drop_nulls().sort().head(1).to_list()
        reached &= days_with_outcomes(model, timezone, survey, files_of(added), *since)
    return restated | reached


def _lost_dates(before: pl.DataFrame, now: pl.DataFrame, gone: pl.DataFrame) -> pl.Series:
    """Among undated outcomes, new rows can hide the loss of old ones, so any change there is suspect."""
    old, new = (known.group_by("day").agg(pl.sum("rows")) for known in (before, now))
    both = old.join(new, on="day", how="left", nulls_equal=True)
    is_suspect = pl.col("day").is_null() & gone["day"].has_nulls()
    return both.filter((pl.col("rows_right").fill_null(0) < pl.col("rows")) | is_suspect)["day"]


def _reach(model: Model) -> timedelta:
    """How long after a prediction an outcome can still be its own."""
    return timedelta(model.horizon_days if model.outcomes.is_events_only else 365 * 500)


def _in_reach(model: Model, days: pl.Series, outcome_dates: pl.Series) -> set[date]:
    if outcome_dates.has_nulls():
        return set(days)
    dates = [*sorted(outcome_dates), date.max]
    return {day for day in days if dates[bisect_left(dates, day)] - day <= _reach(model)}


def _batches(
    model: Model,
    timezone: str,
    as_of: date,
    survey: Survey,
    days: pl.DataFrame,
    stale: set[date],
    spread: bool,
) -> Iterator[Batch]:
    """A batch grows until it uses a fair share of the files it opens, so that no file is read many times."""
    wanted = days.filter(pl.col("day").is_in(sorted(stale)))
    while wanted.height:
        rows = BATCH_ROWS
        while True:
            taken = wanted.filter(pl.col("source_rows").cum_sum() - pl.col("source_rows") < rows)
            first, last = taken["day"][0], taken["day"][-1]
            predictions = files_of(survey.predictions.join(taken, on="day", how="semi"))
            in_reach = pl.col("day").fill_null(first).is_between(first, min(last + _reach(model), as_of))
            outcomes = (
                files_of(survey.outcomes.filter(in_reach, pl.col("rows") > 0))
                or files_of(survey.outcomes)[:1]
            )
            opened = survey.entries.filter(pl.col("file").is_in([*predictions, *outcomes]))["rows"].sum()
            if (
                spread
                or taken.height == wanted.height
                or int(opened) <= 2.5 * int(taken["source_rows"].sum())
            ):
                break
            rows *= 2
        has_gaps = days["day"].is_between(first, last).sum() > taken.height
        counts = tuple(taken["day"]), tuple(taken["source_rows"])
        yield Batch(model, timezone, as_of, survey.labels(model), *counts, has_gaps, predictions, outcomes)
        wanted = wanted.slice(taken.height)
