"""The headline figures of the first screen."""

from markupsafe import Markup

from calibrant.monitor.figures.outcomes import OutcomeFigures, baseline_score
from calibrant.monitor.history import History
from calibrant.monitor.text import counted
from calibrant.reports import formats
from calibrant.reports.charts import Mark, columns, extent, sparkline
from calibrant.reports.formats import Record, day
from calibrant.reports.page import block
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.wording.dating import made


def figures(history: History, outcomes: OutcomeFigures) -> Markup:
    terms, now, weight = terms_of(history.model), outcomes.recent, history.model.predictions.weight
    days = formats.span(*outcomes.eras.recent)
    title = f"All rows: {counted(now['n'], 'prediction')} with an outcome, {made(history.model)} {days}"
    title += f", weighted by {weight}. Alarms count each row once." if weight else "."
    # Periods with no data are closed up: in so small a chart, gaps would leave nothing to see.
    rows = outcomes.over_time.to_dicts() if len(outcomes.over_time) > 3 else []
    if rows:
        title += f" The lines show each {outcomes.periods.name} since {day(history.mature_days[0])}."
    beside = "Reference period", outcomes.reference
    shown = [(*figure(terms, name, now, beside), _trend(rows, name)) for name in terms.headline]
    return block("figures", title, shown)


def _trend(rows: list[Record], name: str) -> str:
    x, (y, low, high) = range(len(rows)), columns(rows, name, f"{name}_low", f"{name}_high")
    marks = [Mark("band", "normal", x, low, high), Mark("line", "observed", x, y)]
    values = extent(marks)
    return sparkline(marks, len(rows), values) if values else ""


def figure(
    terms: Terms, name: str, now: Record, beside: tuple[str, Record | None]
) -> tuple[str, str, list[str]]:
    """A headline figure's name, its value, and the lines under it."""
    title, guide, unit = terms.headline[name]
    cell, show = formats.estimate(now, name, unit), formats.fitted(unit, now, name)
    reason = now[f"{name}_reason"] or now["interval_reason"] or "there is no interval"
    lines = [f"95% interval: {cell.detail}" if cell.detail else formats.capital(reason)]
    if beside[1]:
        lines.append(f"{beside[0]}: {show(beside[1][name])}")
    if (baseline := baseline_score(now, name)) is not None:
        guess = terms.level(now)(now["baseline"])
        guide = f"Always predicting {guess} would score {show(baseline)}"
    return title, cell.text, [*lines, guide]
