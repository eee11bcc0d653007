"""The chart of vintages: each cohort's events as it ages, against the level predicted for the whole horizon."""

from datetime import date

import polars as pl
from markupsafe import Markup

from calibrant.monitor.config import Model
from calibrant.monitor.history import History
from calibrant.monitor.metrics.vintages import (
    Cohort,
    has_vintages,
    months_in_horizon,
    pooled_vintages,
    vintages,
)
from calibrant.reports import scales
from calibrant.reports.charts import Mark, chart, extent
from calibrant.reports.formats import capital, percent
from calibrant.reports.page import Section

LONG_HORIZON = 6  # months
_STYLES = "observed", "up-2", "down-2", "past", "up-1", "down-1"  # from the newest cohort, fading


def section(history: History) -> list[Section]:
    """For the nightly report of a model whose outcomes take long. Any other has none."""
    model = history.model
    if not has_vintages(model) or months_in_horizon(model) < LONG_HORIZON:
        return []
    monthly = vintages(history)
    title = "How is each cohort ageing?"
    return [Section("Vintages", title, [vintage_chart(monthly, model)])] if len(monthly) else []


def month_step(months: int) -> int:
    """Leaves about twelve to show."""
    return next((step for step in (1, 3, 6) if months <= 12 * step), 12)


def cohort_name(first: date, by: Cohort = "month") -> str:
    names = {"month": f"{first:%b %Y}", "quarter": f"{first.year} Q{(first.month + 2) // 3}"}
    return names.get(by, str(first.year))


def vintage_chart(monthly: pl.DataFrame, model: Model) -> Markup:
    by, table = pooled_vintages(monthly, len(_STYLES))
    months, marks = months_in_horizon(model), list[Mark]()
    tips = {month: f"Month {month}" for month in table["month"].unique().sort()}
    # The newest is drawn first, since the legend runs the other way.
    for style, rows in zip(_STYLES, reversed(table.partition_by("cohort")), strict=False):
        name, predicted = cohort_name(rows["cohort"][0], by), rows["predicted"][0]
        label = f"{name} (predicted {percent(predicted)})"
        marks.append(Mark("line", style, [0, *rows["month"]], [0, *rows["event_rate"]], label=label))
        marks.append(Mark("dots", style, [months], [predicted]))
        for month, rate in rows["month", "event_rate"].rows():
            tips[month] += f"\n{name}: {percent(rate)}"
    x = scales.Scale(
        0, months, tuple((month, str(month)) for month in range(0, months + 1, month_step(months)))
    )
    note = (
        f"The share of each {by}'s predictions that has had an event so far. Its line should end on its dot, "
        "the level predicted for the whole horizon. The end of a young one's line rests on its oldest cases."
    )
    title = f"{capital(model.event_name)} by months on book"
    y = scales.linear(extent(marks), scales.percentage)
    return chart(title, marks, x, y, note=note, x_title="Months on book", tips=list(tips.items()))
