"""The versions that took over, and each shadow beside the live model."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.history import History
from calibrant.monitor.releases import compared
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.text import printable
from calibrant.reports import formats
from calibrant.reports.formats import Cell, Record, Tone
from calibrant.reports.page import SLICE_NAME, Section, TableColumn, block, figure, table
from calibrant.reports.wording import releases as words

MOST_RELEASES = 5

_TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}


def sections(history: History, shadows: pl.DataFrame) -> list[Section]:
    """One, or none for a model that has had neither a release nor a shadow."""
    takeovers = " ".join(map(words.takeover, history.releases[-MOST_RELEASES:]))
    blocks = [formats.prose(takeovers)] if takeovers else []
    if history.released:
        blocks += ["The alarm watches the live version alone, with a reference period of its own."]
    if shadows.is_empty():
        return [Section("Releases", "Which version is live?", blocks)] if blocks else []
    for own in shadows.partition_by("challenger"):
        blocks += _shadow(own, history.model)
    return [Section("Releases", "Would a shadow do better?", [*blocks, words.METHOD])]


def _shadow(records: pl.DataFrame, model: Model) -> Iterator[str]:
    overall, labels = records.filter(ALL_ROWS).row(0, named=True), compared(model)
    name, days = printable(overall["challenger"]), formats.span(overall["first_day"], overall["last_day"])
    yield f"{name} ran as a shadow from {days}. {words.verdict(overall, model)} {words.agreement(overall, model)}"
    if overall["n"]:
        parts = {"live": "_live", "shadow": "", "verdict": "_verdict"}
        parts |= {key: f"_{key}" for key in ("difference", "difference_low", "difference_high")}
        by_metric = pl.DataFrame(
            {"metric": label} | {key: overall[metric + part] for key, part in parts.items()}
            for metric, label in labels.items()
        )
        columns = [
            TableColumn("Metric", lambda row: row["metric"], "text"),
            figure("Live", "live"),
            figure("Shadow", "shadow"),
            figure("Difference", "difference", formats.signed),
            TableColumn(
                "Verdict",
                lambda row: Cell(row["verdict"].capitalize(), tone=_TONES.get(row["verdict"])),
                "words",
            ),
        ]
        yield table(f"{name} beside the live model", by_metric, columns, "Mature days, on the same cases.")
    if (slices := records.filter(~ALL_ROWS)).height:
        counts = {"scored": "Cases", "newly_flagged": "Newly flagged", "newly_cleared": "Cleared"}
        columns = [
            SLICE_NAME,
            *(figure(title, key, formats.whole) for key, title in counts.items() if key in slices),
        ]
        columns += [_difference(metric, label) for metric, label in labels.items()]
        yield block("fold", f"{name} in each slice", table(f"{name} by slice", slices, columns))


def _difference(metric: str, label: str) -> TableColumn:
    def show(row: Record) -> Cell:
        cell = formats.estimate(row, f"{metric}_difference", formats.signed)
        verdict = row[f"{metric}_verdict"]
        return (
            cell._replace(text=f"{cell.text} {verdict}", tone=_TONES[verdict]) if verdict in _TONES else cell
        )

    return TableColumn(label, show)
