"""Which predictions some outcomes belong to."""

from collections.abc import Sequence
from datetime import date

from calibrant.monitor.config import Model
from calibrant.monitor.errors import DataError
from calibrant.monitor.sources.connection import connect
from calibrant.monitor.sources.sides import describe_sources, open_sides
from calibrant.monitor.sources.survey import Survey, files_of
from calibrant.sql import query


def days_with_outcomes(
    model: Model, timezone: str, survey: Survey, outcome_files: Sequence[str], since: date | None = None
) -> set[date]:
    """The prediction days that share an id with the outcomes in these files, dated `since` or later."""
    with connect(describe_sources(model), timezone) as connection:
        sides = open_sides(
            connection, model, survey.labels(model), files_of(survey.predictions), outcome_files
        )
        touched = query(
            "touched",
            predictions=sides.predictions_query(),
            outcomes=sides.outcomes_query(),
            keys=sides.keys,
            since=since,
        )
        return {day for (day,) in connection.sql(touched).fetchall()}


def refuse_if_no_id_matches(model: Model, timezone: str, survey: Survey) -> None:
    outcome_files = files_of(survey.outcomes)
    if days_with_outcomes(model, timezone, survey, outcome_files):
        return
    with connect(describe_sources(model), timezone) as connection:
        sides = open_sides(connection, model, None, files_of(survey.predictions), outcome_files)
        described = []
        for table in filter(None, (sides.predictions, sides.outcomes)):
            ids = {f"id_{i}": table.text(name) for i, name in enumerate(table.source.id)}
            first = connection.sql(f"FROM ({table.select(ids)}) LIMIT 1").fetchall()
            types = ", ".join(f"{name} is {table.type(name)}" for name in table.source.id)
            example = f"such as {', '.join(map(repr, first[0]))}" if first else "and there are no rows"
            described.append(f"In {table.name}, {types}, {example}.")
    raise DataError(
        f"No outcome matches any prediction by id. {' '.join(described)} "
        "Check that `predictions.id` and `outcomes.id` name the same identifier, written the same way."
    )
