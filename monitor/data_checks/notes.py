"""Every row that the figures leave out, in sentences."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from calibrant.monitor.data_checks.finding import MISSED_ROWS, longest_usual_gap, span
from calibrant.monitor.history import History, set_aside_by_reason
from calibrant.monitor.incident import slice_name
from calibrant.monitor.summary import SLICE

RECENT = timedelta(60)
LARGE_SLICE = 0.05


def notes(history: History, days: pl.DataFrame) -> Iterator[str]:
    if reasons := set_aside_by_reason(days) | dict(history.undated):
        yield "Rows set aside: " + "; ".join(f"{reason} ({rows:,})" for reason, rows in reasons.items()) + "."
    if repeats := days["repeats"].sum():
        yield f"Rows that repeat or were replaced by a later one for the same id and day: {repeats:,}."
    unknown = pl.col("rows") - pl.col("unobserved") - pl.col("with_outcome")
    if missing := days.filter(status="mature").select(unknown.sum()).item():
        yield f"Mature rows left out for having no outcome: {missing:,}."
    if len(withheld := days.filter(status="withheld")["day"]):
        yield f"Figures are withheld {span(withheld)}, where too many rows were unusable."
    if len(incomplete := days.filter(status="incomplete")["day"]):
        yield f"Figures are withheld {span(incomplete)}, whose events the outcome feed does not hold."
    if history.assumed_negative:
        yield f"The label {history.assumed_negative!r} is read as no event. Confirm it by setting `negative`."
    if history.unused_outcomes:
        yield (
            f"Outcomes not used: {history.unused_outcomes:,}. They match no prediction by id, repeat another, or "
            "are dated before their prediction"
            + (" or past its horizon." if history.model.outcomes.is_events_only else ".")
        )
    yield from _recent_absences(history, days)
    if len(frozen := days.filter("frozen")["day"]):
        yield (
            f"The source has lost rows {span(frozen)}. The stored figures are frozen as they were; "
            "`calibrant run --rebuild` accepts the deletions. Segments added since "
            "do not cover those days."
        )
    if len(outdated := history.days.filter(status="outdated")["day"]):
        yield f"The frozen figures {span(outdated)} were made under other settings, and are left out."


def _recent_absences(history: History, days: pl.DataFrame) -> Iterator[str]:
    """Holes in the feed, and large slices that ended. Either may be intended, so neither is an incident."""
    allowed, since = timedelta(longest_usual_gap(days["day"]) + 1), history.as_of - RECENT
    holes = days.select(before=pl.col("day").shift(), after="day")
    for before, after in holes.filter(
        pl.col("after") - pl.col("before") > allowed, pl.col("after") > since
    ).rows():
        yield f"There are no predictions between {before} and {after}."
    recent = history.in_outline.select("mature", "young", first=since).bins
    slices = recent.group_by(SLICE).agg(pl.sum("n"), last=pl.max("day"), days=pl.n_unique("day")).collect()
    silence = pl.max("last") - pl.col("last")
    is_large = (pl.col("n") > LARGE_SLICE * pl.max("n")) & (pl.col("n") / pl.col("days") > MISSED_ROWS)
    ended = slices.filter(is_large, silence > max(allowed, timedelta(7))).sort("last", *SLICE)
    for segment, value, last in ended.select(*SLICE, "last").rows():
        yield f"There are no predictions for {slice_name(segment, value)} after {last}."
