"""One model's report for one night."""

from pathlib import Path

from calibrant.monitor.assessment import Assessment
from calibrant.reports import about, bands, data, decision, formats, over_time, verdict
from calibrant.reports.index import note_verdict
from calibrant.reports.page import Page, write_page
from calibrant.reports.review import Review
from calibrant.reports.segments import Slices


def write_report(assessment: Assessment, reports_folder: Path) -> Path:
    """Write MODEL/AS-OF.html. The same assessment always gives the same bytes."""
    history, review, findings = assessment.history, Review(assessment), []
    if len(history.mature_days):
        slices = Slices(review) if history.model.segments else None
        findings += [over_time.section(review, slices.timelines if slices else {}), bands.section(review)]
        findings += [slices.section()] if slices else []
        findings += [decision.section(assessment.decision, history.model)]
    tone, status, headline = verdict.status(assessment)
    page = Page(
        name=history.name,
        dateline=f"As of {formats.day(history.as_of)}",
        description=history.model.description,
        tone=tone,
        status=status,
        headline=headline,
        answers=verdict.answers(assessment),
        figures=verdict.figures(review) if findings else "",
        sections=[*findings, data.section(review), data.incidents(assessment), about.nightly(review)],
    )
    path = write_page(reports_folder / history.name / f"{history.as_of}.html", "report.html.j2", page=page)
    note_verdict(path.parent, history.as_of, page)
    return path
