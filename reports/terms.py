"""How each kind of model's figures are named and written."""

from dataclasses import dataclass

from calibrant.monitor.config import Kind
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.formats import Format
from calibrant.reports.page import Cell, Column, Record


@dataclass(frozen=True)
class Terms:
    outcome: str
    amount: Format  # a prediction or an outcome
    gap: Format  # the difference between the two
    tick: scales.Label


TERMS: dict[Kind, Terms] = {
    "probability": Terms("Observed", formats.percent, formats.points, scales.percentage),
    "numeric": Terms("Actual", number, formats.signed, scales.plain),
}


def figure(title: str, name: str, show: Format = number, style: str = "") -> Column:
    """A column of one figure, over its interval if it has one."""
    return Column(
        title, lambda row: Cell(show(row[name]), formats.interval(row, name, show), row[name]), style
    )


def against_prediction(record: Record, terms: Terms) -> str:
    observed, predicted = (terms.amount(record[name]) for name in ("mean_outcome", "mean_prediction"))
    return f"{terms.outcome} {observed}, predicted {predicted}\n{formats.counted(record['n'], 'row')}"
