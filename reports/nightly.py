"""One model's report for one night."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.summary import ALL_ROWS
from calibrant.reports import about, bands, data, decision, formats, over_time, segments, verdict
from calibrant.reports.index import note_verdict
from calibrant.reports.page import Page, Section, Table
from calibrant.reports.render import write_page
from calibrant.reports.review import RECENT, REFERENCE, Review


def write_report(assessment: Assessment, reports_folder: Path) -> Path:
    """Write MODEL/AS-OF.html. The same assessment always gives the same bytes."""
    history, page = assessment.history, describe(assessment)
    path = write_page(reports_folder / history.name / f"{history.as_of}.html", "report.html.j2", page=page)
    note_verdict(path.parent, history.as_of, page)
    return path


def describe(assessment: Assessment) -> Page:
    history, reference = assessment.history, assessment.drift.reference
    overall = replace(
        history, summary=history.summary.map(lambda table: table.filter(ALL_ROWS).collect().lazy())
    )
    review = Review(assessment, overall) if len(history.mature_days) else None
    facts = about.settings(history, formats.span(*reference) if reference else "Not settled yet")
    return Page(
        history.name,
        f"As of {formats.day(history.as_of)}",
        history.model.description,
        *verdict.status(assessment),
        verdict.answers(assessment),
        _figures_title(review) if review else "",
        tuple(verdict.figures(review)) if review else (),
        (
            *(_findings(review) if review else ()),
            data.section(assessment, overall),
            data.incidents(assessment),
            about.section(history.model.kind, facts, _appendix(review) if review else (), nightly=True),
        ),
    )


def _figures_title(review: Review) -> str:
    rows, days = review.eras[RECENT]["n"], formats.span(*review.recent)
    title = f"All rows: {formats.counted(rows, 'prediction')} made {days}."
    trend = f" The lines show each {review.periods.name} since {formats.day(review.periods.first)}."
    return title + trend * (review.series.rows["n"].count() > 3)


def _findings(review: Review) -> Iterator[Section]:
    yield over_time.section(review)
    yield bands.section(review)
    if review.model.segments:
        yield segments.section(review)
    yield decision.section(review.assessment.decision, review.model.costs, review.model.kind == "numeric")


def _appendix(review: Review) -> tuple[Table, ...]:
    names = {RECENT: formats.span(*review.recent), REFERENCE: "Reference period"}
    eras = {name: review.eras[era] for era, name in names.items() if era in review.eras}
    return about.every_metric(review.model.kind, eras), about.by_period(review)
