"""What a page says, as frozen values. Every figure in them is already text, and every text is escaped."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl

from calibrant.monitor.text import to_csv
from calibrant.reports.charts import Chart, Placed

Tone = Literal["bad", "warn", "wait", "good"]
Record = dict[str, Any]

MOST_ROWS = 200


@dataclass(frozen=True)
class Cell:
    """`order` sorts the cell where its text would not. `detail` goes under it in smaller type."""

    text: str
    detail: str = ""
    order: float | None = None
    tone: Tone | None = None


@dataclass(frozen=True)
class Column:
    """`style` is "text" for sentences, "words" for a few that do not wrap, or "minor" if a phone does without."""

    title: str
    show: Callable[[Record], str | Cell]
    style: str = ""


@dataclass(frozen=True)
class Download:
    name: str
    address: str


@dataclass(frozen=True)
class Row:
    """A slice's row also has a strip of the heat map, and opens to `more`."""

    cells: tuple[tuple[str, Cell], ...]  # the column's style, the cell
    heat: tuple[Placed, ...] = ()
    more: tuple["Block", ...] = ()


@dataclass(frozen=True)
class Table:
    macro: ClassVar[str] = "table"
    title: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    note: str = ""
    csv: Download | None = None


@dataclass(frozen=True)
class Slices(Table):
    """A table that sorts and filters. With a `heat_title`, the heat map is its second column."""

    macro: ClassVar[str] = "slices"
    heat_title: str = ""
    ticks: tuple[Placed, ...] = ()


@dataclass(frozen=True)
class Text:
    macro: ClassVar[str] = "text"
    text: str
    title: str = ""


@dataclass(frozen=True)
class Definitions:
    macro: ClassVar[str] = "terms"
    title: str
    terms: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Group:
    """Blocks side by side; or, with a title, folded under it until opened or printed."""

    macro: ClassVar[str] = "group"
    blocks: tuple["Block", ...]
    title: str = ""


Block = Chart | Table | Text | Definitions | Group


@dataclass(frozen=True)
class Section:
    """`name` is for the contents line. `title` asks the question that the section answers."""

    name: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Figure:
    """A headline figure. `trend` holds the paths of a chart."""

    name: str
    value: str
    lines: tuple[str, ...]
    trend: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Page:
    name: str
    dateline: str
    description: str
    tone: Tone
    status: str
    headline: str
    answers: tuple[tuple[str, tuple[str, ...]], ...]  # a question, and the sentences that answer it
    figures_title: str
    figures: tuple[Figure, ...]
    sections: tuple[Section, ...]


def table(
    title: str, records: pl.DataFrame, columns: Sequence[Column], note: str = "", most: int = MOST_ROWS
) -> Table:
    """A column with no figure at all is left out. The CSV holds every row and column of the records."""
    if len(records) > most:
        note += f" The first {most} of {len(records):,} are shown, and the CSV has them all."
    listed = records.head(most).to_dicts()
    shown = [(column, [_cell(column.show(record)) for record in listed]) for column in columns]
    shown = [(column, cells) for column, cells in shown if set(cells) != {Cell("–")}]
    rows = (Row(tuple((column.style, cells[at]) for column, cells in shown)) for at in range(len(listed)))
    return Table(title, tuple(column for column, _ in shown), tuple(rows), note, _download(title, records))


def _cell(shown: str | Cell) -> Cell:
    return Cell(shown) if isinstance(shown, str) else shown


def _download(title: str, records: pl.DataFrame) -> Download:
    # Sums differ in their last digits from run to run, and the page must not.
    text = to_csv(
        records.select(pl.exclude("estimates", "^.*_reason$")).with_columns(
            pl.col(pl.Float64).round_sig_figs(7)
        )
    )
    name = "-".join("".join(char if char.isalnum() else " " for char in title.lower()).split())
    # Without the byte order mark, Excel misreads accented letters.
    return Download(f"{name}.csv", "data:text/csv;base64," + b64encode(text.encode("utf-8-sig")).decode())
