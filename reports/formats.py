"""Figures and dates as the pages write them."""

import re
from collections.abc import Callable
from datetime import date

from calibrant.monitor.text import number
from calibrant.reports.page import Record

Format = Callable[[float | None], str]

# A segment's value follows "= ", and is left as the user wrote it.
_ISO_DAY = re.compile(r"(?<=[^=] )\d{4}-\d\d-\d\d(?![\w/-])")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{number(round(share * 100, 9))}%"


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:,.2f}"


def signed(value: float | None) -> str:
    return ("+" if value and value > 0 else "") + number(value)


def points(gap: float | None) -> str:
    """A difference between two rates, in percentage points."""
    return "–" if gap is None else f"{signed(round(gap * 100, 9))} pts"


def p_value(p: float | None) -> str:
    return "–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def whole(count: float | None) -> str:
    return "–" if count is None else f"{count:,.0f}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def interval(record: Record, name: str, show: Format) -> str:
    """Empty when the figure has none."""
    low, high = record.get(f"{name}_low"), record.get(f"{name}_high")
    return "" if low is None or high is None else f"{show(low)} to {show(high)}"


def day(when: date) -> str:
    return f"{when.day}\xa0{when:%b}\xa0{when.year}"


def span(first: date, last: date) -> str:
    if first == last:
        return day(first)
    return f"{day(first).removesuffix(f'{last.year}').strip()} to {day(last)}"


def prose(sentence: str) -> str:
    """One of the monitor's sentences, with its dates written like the page's."""
    return _ISO_DAY.sub(lambda found: day(date.fromisoformat(found[0])), sentence)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
