"""Figures and dates as the pages write them."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

from calibrant.monitor.slices import Slice
from calibrant.monitor.text import number, printable, significant

Format = Callable[[float | None], str]
Record = dict[str, Any]
Tone = Literal["bad", "warn", "wait", "good"]

LONGEST_NAME = 100

# A segment's value follows "= ", and is left as the user wrote it.
_ISO_DAY = re.compile(r"(?<=[^=] )\d{4}-\d\d-\d\d(?![\w/-])")
_SETTING = re.compile(r"(?<!= )`([^`\n]+)`")


class Cell(NamedTuple):
    """`order` sorts the cell where its text would not. `detail` goes under it in smaller type."""

    text: str
    detail: str = ""
    order: float | None = None
    tone: Tone | None = None


@dataclass(frozen=True)
class Unit:
    """Three significant figures, unless `decimals` is given."""

    factor: int = 1
    suffix: str = ""
    signed: bool = False
    decimals: int | None = None

    def __call__(self, value: float | None) -> str:
        if value is None:
            return "–"
        value = round(value * self.factor, 12 if self.decimals is None else self.decimals)
        size = number(abs(value)) if self.decimals is None else f"{abs(value):,.{self.decimals}f}"
        return ("−" if value < 0 else "+" if value > 0 and self.signed else "") + size + self.suffix


amount, signed, whole, ratio = Unit(), Unit(signed=True), Unit(decimals=0), Unit(decimals=2)
percent, points = Unit(100, "%"), Unit(100, " pts", signed=True)


def fitted(show: Format, record: Record, name: str) -> Format:
    """A figure with an interval gets the decimals that the interval's width deserves."""
    low, high = record.get(f"{name}_low"), record.get(f"{name}_high")
    if not isinstance(show, Unit) or show.decimals is not None or low is None or high is None:
        return show
    # A bound just short of zero gets more, so that an interval that is clear of zero looks it.
    width, nearest = round((high - low) * show.factor, 12), round(min(abs(low), abs(high)) * show.factor, 12)
    step = min(width / 6, nearest if nearest > width / 600 else width)
    if step <= 0:
        return show
    decimals = max(-math.floor(math.log10(step)), 1 if show.suffix else 0)
    return Unit(show.factor, show.suffix, show.signed, decimals)


def estimate(record: Record, name: str, show: Format = amount) -> Cell:
    """A figure over its interval, if it has one."""
    show, low, high = fitted(show, record, name), record.get(f"{name}_low"), record.get(f"{name}_high")
    interval = "" if low is None or high is None else f"{show(low)} to {show(high)}"
    return Cell(show(record[name]), interval, None if record[name] is None else significant(record[name], 7))


def p_value(p: float | None) -> str:
    return "–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def name_of(rows: Slice) -> str:
    name = printable(str(rows))
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…"


def for_slice(rows: Slice) -> str:
    """To follow what is said of these rows. Empty for all rows."""
    return "" if rows.is_all_rows else f" for {rows}"


def joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def listed(things: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(things[:-1]), things[-1])))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def day(when: date) -> str:
    return f"{when.day}\xa0{when:%b}\xa0{when.year}"


def span(first: date, last: date) -> str:
    return (
        day(first) if first == last else f"{day(first).removesuffix(str(last.year)).strip()} to {day(last)}"
    )


def prose(sentence: str) -> str:
    """Typography alone: dates and the names of settings are written for the page, in stored messages too."""
    return _ISO_DAY.sub(_written_out, _SETTING.sub(r"“\1”", sentence))


def _written_out(found: re.Match[str]) -> str:
    try:
        return day(date.fromisoformat(found[0]))
    except ValueError:  # a user's label that only looks like a date
        return found[0]


def setting(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
