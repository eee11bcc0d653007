"""One model's report for one night."""

from pathlib import Path

from calibrant.monitor.assessment import Assessment
from calibrant.reports import about, bands, data, decision, formats, over_time, segments, verdict
from calibrant.reports.index import note_verdict
from calibrant.reports.page import Figure, Page, Section
from calibrant.reports.render import write_page
from calibrant.reports.review import RECENT, Review


def write_report(assessment: Assessment, reports_folder: Path) -> Path:
    """Write MODEL/AS-OF.html. The same assessment always gives the same bytes."""
    history, page = assessment.history, describe(assessment)
    path = write_page(reports_folder / history.name / f"{history.as_of}.html", "report.html.j2", page=page)
    note_verdict(path.parent, history.as_of, page)
    return path


def describe(assessment: Assessment) -> Page:
    history, reference = assessment.history, assessment.drift.reference
    figures_title, figures, sections = (
        _findings(Review(assessment)) if len(history.mature_days) else ("", (), [])
    )
    facts = about.settings(history, formats.span(*reference) if reference else "Not settled yet")
    sections += [
        data.section(assessment),
        data.incidents(assessment),
        about.section(history.model.kind, facts, nightly=True),
    ]
    return Page(
        history.name,
        f"As of {formats.day(history.as_of)}",
        history.model.description,
        *verdict.status(assessment),
        verdict.answers(assessment),
        figures_title,
        figures,
        tuple(sections),
    )


def _findings(review: Review) -> tuple[str, tuple[Figure, ...], list[Section]]:
    model = review.model
    sections = [over_time.section(review), bands.section(review)]
    if model.segments:
        sections.append(segments.section(review))
    sections.append(decision.section(review.assessment.decision, model.costs, model.kind == "numeric"))
    figures = verdict.figures(review)
    title = (
        f"On {formats.counted(review.eras[RECENT]['n'], 'prediction')} made {formats.span(*review.recent)}."
    )
    if any(figure.trend for figure in figures):
        title += f" The small charts run by {review.periods.name} from {formats.day(review.periods.first)}."
    return title, figures, sections
