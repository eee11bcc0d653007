"""Every row that the figures leave out, in sentences."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.data_checks.finding import span
from calibrant.monitor.history import History, set_aside_by_reason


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
    if len(frozen := days.filter("frozen")["day"]):
        yield (
            f"The source has lost rows {span(frozen)}. The stored figures are frozen as they were; "
            "`calibrant run --rebuild` accepts the deletions."
        )
    if len(outdated := history.days.filter(status="outdated")["day"]):
        yield f"The frozen figures {span(outdated)} were made under other settings, and are left out."
