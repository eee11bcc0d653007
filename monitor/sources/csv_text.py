"""CSV files as text: what DuckDB's reader would refuse for no good reason, or misread without a word."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.locations import is_remote

SEPARATORS = ",;\t|"
_BLOCK_CHARACTERS = 2**18  # small enough to stay in the processor's cache
_REQUEST_BYTES = 2**23
_HEAD_LINES = 50
_MISNAMED = {  # by their first bytes
    b"PK\x03\x04": "a workbook or a zip archive. Name it .xlsx, or unpack it.",
    b"PAR1": "Parquet. Name it .parquet.",
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_LINE_OF_SPACES = r"(?m)^[ \t]+$"
_LINE_WITH_OPEN_QUOTE = r'(?m)^[^"\n]*("[^"\n]*"[^"\n]*)*"[^"\n]*$'


@lru_cache(maxsize=2**16)
def is_tidy(file: str, encoding: str, stamp: str) -> bool:
    """Whether the file has one kind of line end, and no line of spaces. A stray quote is refused.

    A night opens a file several times, so the answer is kept for as long as the file keeps its `stamp`.
    """
    has_spaces = has_open_quote = False
    with opened_text(file, encoding) as text:
        for block in _blocks(text):
            has_spaces |= (" " in block or "\t" in block) and _holds(block, _LINE_OF_SPACES)
            has_open_quote |= '"' in block and _holds(block, _LINE_WITH_OPEN_QUOTE)
        has_mixed_ends = isinstance(text.newlines, tuple)
    if has_open_quote:
        _refuse_stray_quote(file, encoding)
    return not (has_spaces or has_mixed_ends)


def write_tidy(file: str, encoding: str, copy: Path) -> None:
    """In UTF-8, with one kind of line end, and every line in its place."""
    with opened_text(file, encoding) as text, copy.open("w", encoding="utf-8") as tidy:
        tidy.writelines(re.sub(_LINE_OF_SPACES, "", block) for block in _blocks(text))


def refuse_if_misshapen(file: str, encoding: str) -> None:
    """For a file whose header was not found: the usual reasons that its first lines can show."""
    with opened_text(file, encoding) as text:
        lines = [line for line in islice(text, _HEAD_LINES) if line.strip()]
    if len(lines) < 2:
        return
    separator = _separator(lines)
    is_spaced = not any(mark in line for line in lines for mark in SEPARATORS)
    split = csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True)
    header, *rows = map(len, split if is_spaced else csv.reader(lines, delimiter=separator))
    if is_spaced and header > 1 and set(rows) <= {header, header + 1}:
        raise DataError(f"{file} separates its fields with spaces. Save it with commas or tabs.")
    if header > 1 and set(rows) == {header + 1}:
        raise DataError(
            f"The header of {file} has one field fewer than its rows, as when R writes row names. "
            "Write it with row.names = FALSE, or add the missing name to the header."
        )


def _refuse_stray_quote(file: str, encoding: str) -> None:
    """A quoted value may run over several lines. When each of them is a whole row, the quote was a stray."""
    with opened_text(file, encoding) as text:
        head = list(islice(text, _HEAD_LINES))
    separator = _separator(head)
    quoted = f'(?:^|(?<=[{separator}])) ?"[^"]*(?:""[^"]*)*'
    closed, left_open = re.compile(f'{quoted}"(?!")'), re.compile(quoted + r"\Z")
    marks = max(1, *(closed.sub("", line).count(separator) for line in head[:2]))
    opened_at, are_rows = 0, False
    with opened_text(file, encoding) as text:
        for number, line in enumerate(text, 1):
            if not opened_at and '"' not in line:
                continue
            are_rows &= line.count(separator) >= marks or line.isspace()
            if not left_open.search(closed.sub("", f'"{line}' if opened_at else line)):
                if opened_at and are_rows:
                    break
                opened_at = 0
            elif not opened_at:
                opened_at, are_rows = number, line.count(separator) >= marks
    if opened_at:
        raise DataError(
            f"In {file}, a quote on line {opened_at:,} would take the rows down to line {number:,} for one value. "
            'Remove it, or quote the whole value and double the quotes inside, as in "15"" screen".'
        )


def _separator(lines: list[str]) -> str:
    return max(SEPARATORS, key=lambda mark: sum(mark in line for line in lines) + (mark in lines[0]))


def _holds(block: str, pattern: str) -> bool:
    """polars matches many times faster than `re`."""
    return pl.Series([block]).str.contains(pattern).any()


def _blocks(text: TextIO) -> Iterator[str]:
    while block := text.read(_BLOCK_CHARACTERS):
        yield block + text.readline()


def opened_bytes(file: str) -> BinaryIO:
    if not is_remote(file):
        return Path(file).open("rb")
    from calibrant.monitor.sources.mirror import s3_filesystem  # which needs the S3 extra

    return io.BufferedReader(s3_filesystem(file).open(file), _REQUEST_BYTES)


@contextmanager
def opened_text(file: str, encoding: str) -> Iterator[TextIO]:
    import pyarrow as pa

    compression = _COMPRESSIONS.get(Path(file).suffix.lower())
    try:
        with opened_bytes(file) as stored:
            plain = pa.input_stream(stored, compression) if compression else stored
            with io.TextIOWrapper(plain, encoding) as text:
                yield text
    except UnicodeError:
        with opened_bytes(file) as stored:
            if not compression and (remedy := _MISNAMED.get(stored.read(4))):
                raise DataError(f"{file} is not CSV, but {remedy}") from None
        raise DataError(
            f"{file} is not {encoding} text. Save it as UTF-8, or set `encoding` (or --encoding) to its own, "
            'such as "cp1252", "latin-1" or "utf-16".'
        ) from None
