"""One model's report for one night."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from calibrant.monitor.assessment import Assessment
from calibrant.reports import (
    about,
    bands,
    data,
    decision,
    formats,
    headline,
    inputs,
    outputs,
    over_time,
    policy,
    releases,
    segments,
    vintages,
)
from calibrant.reports.glance import glance
from calibrant.reports.index import INDEX, note_verdict, reported_nights
from calibrant.reports.page import Page, write_page
from calibrant.reports.wording import verdict as words
from calibrant.reports.wording.lines import worded_lines
from calibrant.reports.wording.outputs import named

# A report is never edited, so its link to the next one goes by way of a small page in this folder.
ONWARD = "next"
OUTPUTS = "outputs"


def write_report(assessment: Assessment, reports_folder: Path, is_look_back: bool = False) -> Path:
    """Write MODEL/AS-OF.html. The same assessment always gives the same bytes.

    A look back never replaces the report of that night, which may have been filed and acted on.
    """
    history = assessment.history
    folder = reports_folder / history.name
    nights = [night for night in reported_nights(folder) if not night.is_recomputed]
    previous = next((night for night in reversed(nights) if night.day < history.as_of), None)
    following = next((night.file for night in nights if night.day > history.as_of), None)
    links = [("Previous", previous.file)] if previous else []
    links += [("Next", f"{ONWARD}/{history.as_of}.html"), ("All models", f"../{INDEX}")]
    path = folder / f"{history.as_of}.html"
    write_page(folder / ONWARD / path.name, "onward.html.j2", file=following)
    if previous:
        write_page(folder / ONWARD / previous.file, "onward.html.j2", file=path.name)
    if is_look_back and path.exists():
        path = path.with_stem(f"{path.stem}-recomputed")
    # Numbers name the files, since a class may be called anything.
    pages = {name: f"{OUTPUTS}/{path.stem}-{place}.html" for place, name in enumerate(assessment.outputs, 1)}
    for name, own in assessment.outputs.items():
        page = _page(own, [("Whole model", f"../{path.name}"), ("All models", f"../../{INDEX}")], {})
        title = f"{history.name}: {named([name], history.model)}"
        write_page(folder / pages[name], "report.html.j2", page=replace(page, name=title))
    write_page(path, "report.html.j2", page=_page(assessment, links, pages))
    if not is_look_back:
        note_verdict(folder, history.as_of, glance(assessment))
    return path


def _page(assessment: Assessment, links: Sequence[tuple[str, str]], pages: Mapping[str, str]) -> Page:
    """`pages` has the address of each output's."""
    history, figures, sections = assessment.history, assessment.figures, [*policy.limits(assessment)]
    if outcomes := figures.outcomes:
        sections += [outputs.section(assessment, outcomes, pages)] if pages else []
        sections += [over_time.section(assessment, outcomes), bands.section(outcomes, history.model)]
        sections += [segments.section(assessment, outcomes, figures.slices)] if figures.slices else []
        if not assessment.decision.is_by_output:
            sections += [decision.section(assessment.decision, history.model)]
    sections += vintages.section(history)
    sections += [inputs.section(assessment, figures.inputs)] if figures.inputs else []
    sections += releases.sections(history, figures.shadows)
    sections += [data.section(assessment), data.incidents(assessment), *policy.log(assessment)]
    tone, status, title = words.status(assessment)
    return Page(
        name=history.name,
        dateline=f"As of {formats.day(history.as_of)}",
        description=history.model.description,
        tone=tone,
        status=status,
        headline=title,
        lines=worded_lines(assessment),
        caveat=words.caveat(assessment),
        links=links,
        answers=words.answers(assessment),
        figures=headline.figures(history, figures.outcomes) if figures.outcomes else "",
        sections=[*sections, about.nightly(assessment)],
    )
