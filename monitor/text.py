"""Figures and users' text, written for people and for spreadsheets."""

import math

import polars as pl


def number(value: float | None, digits: int = 3) -> str:
    """To about `digits` significant figures, with whole numbers kept whole and no "-0"."""
    if value is None:
        return "–"
    if value == 0:
        return "0"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}" if decimals <= 9 else f"{value:.{digits - 1}e}"
    return text.replace("-", "−", 1) if value < 0 else text


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters are spelled out, so that a value cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def to_csv(records: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Plain numbers do not."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    return records.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv()
