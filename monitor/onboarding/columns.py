"""What a column's name and values suggest that it holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from calibrant.monitor.sources.table import EPOCH_FORMATS, EXCEL_SERIAL
from calibrant.monitor.text import as_label

MOST = 0.9  # of a column's values, so that a few stray ones do not hide what it is

_WORDS = {
    "prediction": "pd p prediction predicted pred forecast fcst yhat hat",
    "chance": "pd prob proba probability propensity likelihood",
    "score": "score points risk estimate expected model output",
    "truth": "outcome actual actuals observed obs label target y true truth result realised realized",
    "event": "default defaulted bad fraud fraudulent chargeback churn churned event converted claim",
    "amount": "sold sales demand units quantity qty orders revenue loss count cnt",
    "earlier": "last prev previous prior lag past",
    "later": "resolved resolution reported confirmed closed disputed settled labelled labeled dpd arrears "
    "delinquent collections recovery recovered paid stockout reason",
    "decision": "approved approval accepted decision declined rejected blocked booked funded flagged action",
    "scoring": "scored scoring score prediction predicted forecast made issued run application applied decision",
    "time": "date time timestamp datetime day ds ts dt at on week month quarter year season period",
    "issue": "issue issued origin cutoff reference made forecast fcst run vintage init",
    "aim": "target valid",
    "ahead": "horizon lead ahead step",
    "forecast": "forecast fcst",
    "id": "id key ref reference no nr number uuid code sku",
    "position": "row index idx line unnamed",
    "quantile": "quantile percentile",
    "level": "level q tau alpha",
    "group": "segment region store station site branch channel product category type grade group cluster "
    "tier term country zone market sku item dept department mcc portfolio stage lead location",
    "weight": "weight",
    "sampling": "sample sampling",
    "state": "status class",
    "bound": "lower upper low high min max",
    "percent": "pct percent percentage",
}
# Of single digits only 5 is a level, since q1 to q4 are quarters.
_QUANTILE = re.compile(
    r"(?i)(?:(?<![a-z0-9])(?:p|q|quantile|percentile)[ _(-]?(?P<marked>0?\.\d+|\d\d?[._]\d+|\d\d\d?|5)\)?"
    r"|(?<![a-z0-9])(?:(?P<low>lo|lower)|hi|upper)[ ._-]?(?P<width>[5-9][05]|99)"
    r"|(?<![a-z0-9.])(?P<bare>0\.\d+|\d\d?(?:\.\d+)?(?=%))%?)$"
)
_DAYS = [
    *("%Y%m%d", "%Y-%m", "%Y%m", "%Y.%m.%d", "%d%b%Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%d %B %Y", "%d %b %Y"),
    *("%" + f"{mark}%".join(order) for mark in "/-." for order in ("dmY", "mdY", "dmy", "mdy", "ymd")),
]
# Times written as a count: its value on 1 January 1970, and its unit in microseconds
_COUNTS = {name: (0, unit) for name, unit in EPOCH_FORMATS.items()} | {EXCEL_SERIAL: (25_569, 86_400_000_000)}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S")
_NOTATIONS = {".": (r"\.", r"[,'’\pZ]"), ",": (",", r"[.'’\pZ]")}  # the decimal mark, and the thousands marks
_UNITS = r"\pZ*[%\p{Sc}]\pZ*"
# Left out when ids are compared. This is looser than the night's join, which `check` tries.
PADDING = r"^[0\s]+|(\.0+|[ T]00:00:00|\s+)$"
YEAR_FIRST = ""  # needs no `date_format`


def mostly(test: pl.Series) -> bool:
    return test.sum() > 0 and test.sum() >= MOST * test.len()


@dataclass(frozen=True, eq=False)
class SampledColumn:
    """`text` is null where the value is blank. `counts_rows` means that it runs 0, 1, 2 or 1, 2, 3 down its file."""

    name: str
    text: pl.Series
    counts_rows: bool = False

    @cached_property
    def words(self) -> list[str]:
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).replace("%", " pct ")
        return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())

    def is_named(self, *topics: str) -> bool:
        """Its name has a word of one of these topics in `_WORDS`."""
        return any(word in _WORDS[topic].split() for topic in topics for word in self.words)

    @cached_property
    def level(self) -> float | None:
        """Of the quantile that it is named as, as `p90`, `q0.9`, `q975`, `0.9` and `hi-80` are."""
        if not (named := _QUANTILE.search(self.name)):
            return None
        if named["width"]:
            return (100 + int(named["width"]) * (-1 if named["low"] else 1)) / 200
        if named["bare"] and self.stem and not replace(self, name=self.stem).is_named("prediction"):
            return None  # such as ridge_0.1
        digits = (named["marked"] or named["bare"]).replace("_", ".")
        if digits.isdigit() and len(digits) == 3:
            return float(f"0.{digits}") if digits.endswith("5") else None
        return (
            round(float(digits) / (1 if digits.startswith(("0.", ".")) and "%" not in named[0] else 100), 9)
            or None
        )

    @property
    def stem(self) -> str:
        """Its name without the quantile."""
        return _QUANTILE.sub("", self.name)

    @property
    def is_outcome_named(self) -> bool:
        return self.is_named("truth", "event", "later")

    @property
    def is_decision(self) -> bool:
        """It records what was done with the score, which is no outcome."""
        values = " ".join(self.labels.drop_nulls().unique()) if self.is_label else ""
        # Labels are no probabilities, so the P of `FraudFound_P` names none.
        named = SampledColumn(" ".join(word for word in self.words if word != "p" or not values), self.text)
        return named.is_named("decision", "prediction") or SampledColumn(values, self.text).is_named(
            "decision"
        )

    @cached_property
    def filled(self) -> pl.Series:
        return self.text.drop_nulls()

    @cached_property
    def distinct(self) -> int:
        return self.filled.n_unique()

    @cached_property
    def ids(self) -> pl.Series:
        return self.text.str.replace_all(PADDING, "")

    def holds_same_as(self, other: "SampledColumn") -> bool:
        """So that a choice between the two changes no figure."""
        if self.date_formats and other.date_formats:
            return self.days.equals(other.days)
        return self.labels.equals(other.labels)

    @cached_property
    def labels(self) -> pl.Series:
        unusual = self.text.filter(self.text.str.len_bytes() > self.text.str.len_chars()).unique()
        lowered = self.text.replace({text: as_label(text) for text in unusual}).str.to_lowercase()
        return lowered.str.replace(r"^(\d+)[.,]0+$", "$1")

    @cached_property
    def decimal_marks(self) -> list[str]:
        """Those under which the values are numbers. 1,234 allows both."""
        bare = self.filled.head(5_000).str.replace_all(_UNITS, "")
        written = r"^[-+]?(\d*|[1-9]\d{{0,2}}({1}\d{{3}})+)({0}\d+)?([eE][-+]?\d+)?$"
        fits = {mark: bare.str.contains(written.format(*marks)).sum() for mark, marks in _NOTATIONS.items()}
        return _best_fitting(fits, bare.len())

    @cached_property
    def numbers(self) -> pl.Series:
        _, group = _NOTATIONS[(self.decimal_marks or ["."])[0]]
        plain = self.text.str.replace_all(_UNITS, "").str.replace_all(group, "").str.replace(",", ".")
        numbers = plain.cast(pl.Float64, strict=False)
        return numbers.set(~numbers.is_finite(), None)

    @cached_property
    def mean(self) -> float:
        return float(self.numbers.sum()) / max(self.numbers.count(), 1)

    @cached_property
    def is_number(self) -> bool:
        return bool(self.decimal_marks) and not self.date_formats

    @cached_property
    def is_fractional(self) -> bool:
        return self.is_number and bool((self.numbers % 1 != 0).any())

    @cached_property
    def is_share(self) -> bool:
        return self.is_fractional and mostly(self.numbers.drop_nulls().is_between(0, 1))

    @cached_property
    def is_label(self) -> bool:
        if not self.is_number:
            return 1 <= self.distinct <= 12 and not self.date_formats
        commonest = self.labels.drop_nulls().unique_counts().top_k(2).sum()
        is_count = {"0", "1", "2"} <= set(self.labels.unique()) if self.distinct <= 4 else True
        return not is_count and commonest >= MOST * self.filled.len()

    @cached_property
    def date_formats(self) -> list[str]:
        """Every format that reads as many values as the best does. More than one, and they are ambiguous."""
        starts = _interval_starts(self.filled)
        values = starts.head(5_000)
        if mostly(values.str.contains(r"^\d{4}[-/]\d\d?[-/]\d")):
            return [YEAR_FIRST]
        is_bare = mostly(values.str.contains(r"^[\d.]+$")) and not mostly(values.str.contains(r"\..*\."))
        if not mostly(values.str.contains(r"\d.*\d.*\d.*\d")) or (is_bare and not self.is_named("time")):
            return []
        marks = set(values[:20].str.replace_all(r"\s+", " ").str.replace_all(r"\w", ""))
        written = (day + clock for day in _DAYS for clock in _CLOCKS)
        formats = [*_COUNTS, *(each for each in written if re.sub("%.", "", each) in marks)]
        # polars reads both long and short names of months with either code.
        other_month = "%b" if values.str.contains("[a-zA-Z]{4}").any() else "%B"
        likely = (each for each in formats if other_month not in each and _days(values[:20], each).count())
        return _best_fitting({each: _days(starts, each).count() for each in likely}, self.filled.len())

    @cached_property
    def days(self) -> pl.Series:
        return _days(_interval_starts(self.text), self.date_formats[0])


def combinations(columns: Sequence[SampledColumn]) -> int:
    return pl.DataFrame({str(i): column.text for i, column in enumerate(columns)}).n_unique()


def is_unique(columns: Sequence[SampledColumn]) -> bool:
    """Together they name one row, but for a few repeats."""
    return combinations(columns) >= 0.97 * columns[0].text.len()


def _best_fitting(fits: Mapping[str, Any], values: int) -> list[str]:
    best = max(*fits.values(), MOST * values, 1)
    return [notation for notation, read in fits.items() if read == best]


def _interval_starts(text: pl.Series) -> pl.Series:
    return text.str.replace(" [-–] .*", "")


def _days(text: pl.Series, date_format: str) -> pl.Series:
    if date_format in _COUNTS:
        count_in_1970, micros_a_unit = _COUNTS[date_format]
        micros = (text.cast(pl.Float64, strict=False) - count_in_1970) * micros_a_unit
        days = micros.cast(pl.Int64, strict=False).cast(pl.Datetime("us")).dt.date()
    elif date_format == YEAR_FIRST:
        dashed = text.str.extract(r"^(\d{4}[-/]\d+[-/]\d+)").str.replace_all("/", "-")
        days = dashed.str.to_date("%Y-%m-%d", strict=False)
    else:
        days = text.str.to_datetime(date_format, strict=False).dt.date()
    # Most numbers are a time in 1970, and two digits are a year of the first century.
    earliest = 1980 if date_format in _COUNTS else 1850
    return pl.select(pl.when(days.dt.year().is_between(earliest, 2200)).then(days)).to_series()
