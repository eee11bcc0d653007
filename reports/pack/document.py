"""The pack as one HTML document, laid out for paper."""

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from calibrant.monitor.pack import ModelPack
from calibrant.reports import formats
from calibrant.reports.pack.model import model_parts
from calibrant.reports.pack.summary import basis, summary_exhibits
from calibrant.reports.page import TEMPLATES, Section, block, write_page
from calibrant.reports.wording.dating import made


def write_document(path: Path, packs: Sequence[ModelPack]) -> Path:
    """The same packs always give the same bytes."""
    scope = packs[0].scope
    return write_page(
        path,
        "pack.html.j2",
        period=formats.span(scope.first, scope.last),
        made=made(*(pack.scope.model for pack in packs)),
        pack_style=Markup((TEMPLATES / "pack.css").read_text(encoding="utf-8")),
        summary=[shown for exhibit in summary_exhibits(packs) for shown in exhibit.blocks()],
        models=[(pack.scope.history.title, _lead(pack), _sections(pack)) for pack in packs],
    )


def _lead(pack: ModelPack) -> str:
    facts = basis(pack)
    counts = f"Predictions: {facts['Predictions']}. With a mature outcome: {facts['With a mature outcome']}."
    return f"{pack.scope.model.description} {counts}".strip()


def _sections(pack: ModelPack) -> list[Section]:
    name, sections = pack.scope.history.title, []
    for part in model_parts(pack):
        blocks = [shown for exhibit in part.exhibits for shown in exhibit.blocks(name)]
        sections.append(Section(part.title, part.title, [formats.prose(part.lead), *blocks]))
    return [*sections, Section("Basis", "Basis", [block("terms", "Data and settings", basis(pack).items())])]
