"""What was read must be what was listed and fingerprinted, file by file and day by day."""

from datetime import date

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError, SourceChangedError
from calibrant.monitor.history import SET_ASIDE
from calibrant.monitor.sources.batch import Batch
from calibrant.monitor.sources.screening import STRAY_ROWS, UNUSABLE_SHARE
from calibrant.monitor.sources.survey import Survey, list_sources, survey_sources
from calibrant.monitor.sources.versions import NO_VERSION, is_named_like_a_version, refuse_if_unordered
from calibrant.sql import literal


def confirm_unchanged(model: Model, timezone: str, as_of: date, survey: Survey) -> None:
    """Call it after the reading. A file that holds only later days may still be written to."""
    is_due = pl.col("day").fill_null(as_of) <= as_of
    due = survey.entries.filter(is_due)
    stamps, _ = list_sources(model)
    if len(written := due.join(stamps, on=stamps.columns, how="anti")["file"]):
        raise SourceChangedError(
            f"{written[0]} was written to while it was being read, so nothing was stored. Run again once its "
            "export has finished, or have the export write each day to a file of its own."
        )
    if not due["is_settled"].all():
        again = survey_sources(model, timezone, survey).entries.filter(is_due)
        if len(differing := due.join(again, on=due.columns, how="anti", nulls_equal=True)["file"]):
            raise SourceChangedError(
                f"The rows of {differing[0]} changed while they were being read, so nothing was stored. A view, "
                "`query` or `where` must give the same rows each time: use current_date, not now() or random()."
            )


def with_repeats(batch: Batch, made: pl.DataFrame) -> pl.DataFrame:
    """The days of a batch, with `source_rows` and `repeats`, once each row of them is accounted for.

    The rows of shadows are not among the `source_rows`.
    """
    listed = pl.DataFrame({"day": batch.days, "source_rows": batch.rows})
    days = listed.join(made, on="day", how="left")
    days = days.with_columns(pl.col("source_rows") - pl.col("shadow_rows"), repeats=pl.lit(0, pl.Int64))
    is_off = (pl.col("source_rows") != pl.col("rows") + SET_ASIDE + pl.col("repeats")).fill_null(True)
    if batch.model.predictions.id and len(suspects := days.filter(is_off)["day"]):
        days = days.update(_count_repeats(batch, suspects.to_list()), on="day")
    if len(unaccounted := days.filter(is_off)["day"]):
        raise SourceChangedError(
            f"The rows read for {unaccounted.min()!s} are not those that were counted in "
            f"{batch.model.predictions.path} just before, so nothing was stored. Run again once its export "
            "has finished."
        )
    if batch.model.predictions.version:
        refuse_if_unordered(batch.versions, set(days.filter(pl.col("shadow_rows") > 0)["day"]))
    else:
        _refuse_undeclared_versions(batch, days)
    return days


def _count_repeats(batch: Batch, days: list[date]) -> pl.DataFrame:
    """In the source, since after the join a repeated prediction looks like a repeated outcome."""
    with batch.opened() as (connection, sides):
        version = sides.version_place(batch.versions)
        repeats = sides.query("repeats", version, days=days, as_of=batch.as_of)
        counted: pl.DataFrame = connection.sql(repeats).pl()
    return counted


def _refuse_undeclared_versions(batch: Batch, days: pl.DataFrame) -> None:
    """A shadow's rows would pass for rescoring, and replace the live model's."""
    days = days.with_columns(
        many=(UNUSABLE_SHARE * (pl.col("source_rows") - pl.col("repeats"))).clip(STRAY_ROWS)
    )
    if (days := days.filter(pl.col("repeats") > pl.col("many"))).is_empty():
        return
    with batch.opened() as (connection, sides):
        for name in filter(is_named_like_a_version, sides.predictions.own_columns):
            version = {"version": f"coalesce({sides.predictions.segment(name)}, {literal(NO_VERSION)})"}
            found = connection.sql(sides.query("versions", version, days=days["day"].to_list())).pl()
            found = found.join(days.select("day", "many"), on="day").filter(pl.col("cases") > pl.col("many"))
            for day, cases, first, last, _ in found.sort("day").rows():
                raise DataError(
                    f"On {day}, {cases:,} ids in {batch.model.predictions.path} are scored under more than one "
                    f"{name!r}, such as {first!r} and {last!r}, and one would replace the other. Set "
                    f'`predictions.version = "{name}"`, so that the newer is compared as a shadow, or keep one '
                    "version with `where`."
                )
