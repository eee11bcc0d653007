"""Figures and users' text, written for people and for spreadsheets."""

import math
import re
from unicodedata import category, normalize

import polars as pl

_CONTROL_CODE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # a tab or a line break is data
ODD_SPACES = "\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"


def number(value: float | None, digits: int = 3) -> str:
    """To about `digits` significant figures, with whole numbers kept whole and no "-0"."""
    if value is None:
        return "–"
    if value == 0:
        return "0"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}" if decimals <= 9 else f"{value:.{digits - 1}e}"
    return text.replace("-", "−", 1) if value < 0 else text


def significant(value: float, digits: int) -> float:
    """Rounded to so many significant figures."""
    return float(f"{value:.{digits}g}")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def as_label(value: object) -> str:
    """As it looks, and in lower case as DuckDB has it: letter by letter, so İ is i and a last Σ is σ."""
    spaced = str(value).translate(str.maketrans(ODD_SPACES, " " * len(ODD_SPACES), INVISIBLE))
    return "".join(letter.lower()[0] for letter in normalize("NFC", spaced.strip()))


def printable(text: str) -> str:
    """Control characters are spelled out, so that a value cannot steer a terminal."""
    return "".join(
        char if char.isprintable() or category(char) == "Zs" else repr(char)[1:-1] for char in text
    )


def to_csv(records: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Plain numbers do not.

    Control codes are spelled out, since CSV is printed to terminals too.
    """
    records = records.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    records = records.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join("; "))
    records = records.with_columns(map(_without_control_codes, records.select(pl.col(pl.String))))
    records = records.rename(_spelled_out)
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    return records.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv()


def _without_control_codes(column: pl.Series) -> pl.Series:
    return column.replace(
        {text: _spelled_out(text) for text in column.filter(column.str.contains(_CONTROL_CODE))}
    )


def _spelled_out(text: str) -> str:
    return re.sub(_CONTROL_CODE, lambda code: printable(code[0]), text)
