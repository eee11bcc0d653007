"""Predicted against observed in bands of the prediction, and the back-tests on those bands."""

from collections.abc import Mapping, Sequence

import polars as pl
from markupsafe import Markup

from calibrant.monitor.config import Model
from calibrant.monitor.figures.outcomes import OutcomeFigures
from calibrant.monitor.figures.periods import Era
from calibrant.monitor.slices import SLICE
from calibrant.monitor.text import significant
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, chart, columns, extent, known
from calibrant.reports.formats import Record, p_value, percent, whole
from calibrant.reports.page import ROWS, Section, TableColumn, block, figure, means, pair, table
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.wording.dating import made

TITLE = "Are low and high predictions both right?"
AXIS_CHARACTERS = 70
FEW_ROWS = 20
_TESTS = ("Jeffreys", "Binomial", "Hosmer-Lemeshow", "Spiegelhalter")
_BOUNDS = ("mean_outcome_low", "mean_outcome_high")

Series = Mapping[str, Sequence[Record]]  # the main one, and perhaps one to set it against


def section(outcomes: OutcomeFigures, model: Model) -> Section:
    terms = terms_of(model)
    lead = (
        f"Predictions {made(model)} {formats.span(*outcomes.eras.recent)}, in bands from lowest to highest."
    )
    if terms.is_judged_by_coverage:
        target = formats.percent(terms.kind.quantile)
        lead += f" The model forecasts the {target} quantile, so it is meant to be off the line."
    recent = outcomes.bands.filter(period=Era.RECENT.value)
    blocks = [lead, pair(diagram(by_era(outcomes.bands.to_dicts()), terms), band_table(recent, terms))]
    if outcomes.backtests is not None:
        blocks.append(backtest_table(outcomes.backtests))
    if outcomes.errors is not None:
        blocks.append(error_chart(by_era(outcomes.errors.to_dicts())))
    readings = terms.kind.reading(outcomes.recent) if terms.kind.reading else ()
    return Section("Reliability", TITLE, [*blocks, *readings])


def by_era(rows: Sequence[Record], recent: str = "Recent days") -> Series:
    eras = {recent: Era.RECENT, "Reference period": Era.REFERENCE}
    return {name: [row for row in rows if row["period"] == era] for name, era in eras.items()}


def diagram(series: Series, terms: Terms, *, brief: bool = False) -> Markup:
    marks, values = list[Mark](), []
    for (label, rows), style in zip(series.items(), ("observed", "past"), strict=False):
        x, y = columns(rows, "mean_prediction", "mean_outcome")
        marks = [Mark("line", f"{style} thin", x, y), Mark("dots", style, x, y, label=label), *marks]
        values += known(x, y)
    main = [row for row in next(iter(series.values())) if row["mean_prediction"] is not None]
    x, low, high = columns(main, "mean_prediction", *_BOUNDS)
    # The interval of a band of a few rows may run off the axes, which it would otherwise stretch.
    values += known(*columns([row for row in main if row["n"] >= FEW_ROWS], *_BOUNDS))
    is_skewed = terms.is_rate and scales.suits_logarithm(x)
    scale = (scales.logarithmic if is_skewed else scales.linear)(values, terms.tick)
    ends = scale.low, scale.high
    diagonal = Mark("line", "expected", ends, ends, label="Exactly right")
    marks = [diagonal, *marks, Mark("whiskers", "observed", x, low, high)]
    note = "" if brief else "Above the dashed line, predictions were too low. Bars are 95% intervals."
    note += " Both axes are logarithmic, and 0% rests on the bottom edge." * is_skewed
    tips = [(row["mean_prediction"], terms.compare(row)) for row in main]
    title = f"{terms.outcome} against predicted"
    return chart(title, marks, scale, scale, note=note, x_title="Predicted", tips=tips, tall=not brief)


def histogram(title: str, series: Series, tick: scales.Label, x_title: str, note: str) -> Markup:
    """Bands stand side by side, all as wide, with their edges as ticks. A second series is an outline."""
    bands = dict(sorted({row["band"]: row for rows in series.values() for row in rows}.items()))
    marks, tips = [], {band: _band_name(row, tick) for band, row in bands.items()}
    for (label, rows), style in zip(series.items(), ("normal", "outline"), strict=False):
        places, shares = columns(rows, "band", "share")
        marks.append(Mark("bars", style, places, [0] * len(rows), shares, label))
        for row in rows:
            tips[row["band"]] += f"\n{label}: {formats.percent(row['share'])}"
    first, last = min(bands, default=0), max(bands, default=0)
    edges = {band: _edge(row["lower"], tick) for band, row in bands.items() if row["lower"] is not None}
    step = (last - first) * max((len(edge) + 3 for edge in edges.values()), default=0) // AXIS_CHARACTERS + 1
    zero = next((band for band, row in bands.items() if row["lower"] == 0), first)
    ticks = tuple((band - 0.5, edge) for band, edge in edges.items() if (band - zero) % step == 0)
    x, y = scales.Scale(first - 0.5, last + 0.5, ticks), scales.linear(extent(marks), scales.percentage)
    note = f"The share that falls in each band. {note}"
    return chart(title, marks, x, y, note=note, x_title=x_title, tips=list(tips.items()))


def error_chart(series: Series) -> Markup:
    note = "A band includes its lower edge, and the outer ones hold all that lie beyond."
    return histogram("How the errors are spread", series, scales.plain, "Predicted minus actual", note)


def _edge(edge: float, tick: scales.Label) -> str:
    """An edge that is a rating grade's own score may have any number of digits."""
    return tick(significant(edge, 5) if abs(edge) < 1000 else round(edge, 1))


def _band_name(row: Record, tick: scales.Label) -> str:
    span = band_span(row, tick)
    return f"{row['grade']}: {span}" if row.get("grade") else span


def band_span(row: Record, tick: scales.Label) -> str:
    tick = scales.plain if row.get("unit") == "points" else tick
    lower, upper = (None if row[end] is None else _edge(row[end], tick) for end in ("lower", "upper"))
    if lower and upper:
        return f"{lower} to {upper}"
    return f"Under {upper}" if upper else f"{lower} or more" if lower else "All bands"


def band_table(rows: pl.DataFrame, terms: Terms, of: str = "") -> Markup:
    band = TableColumn("Band", lambda row: _band_name(row, terms.tick), "words")
    return table("The bands", rows.drop("period", *SLICE), [band, ROWS, *means(terms)], of=of)


def backtest_table(rows: pl.DataFrame, of: str = "") -> Markup:
    band = TableColumn("Band", lambda row: _band_name(row, scales.percentage), "words")
    rows = rows.drop("period", *SLICE)
    shown = [
        band,
        ROWS,
        figure("Predicted", "mean_prediction", percent),
        figure("Observed", "event_rate", percent),
    ]
    shown += [figure("Events expected", "expected"), figure("Events seen", "events", whole)]
    shown += [figure(title, title.lower().replace("-", "_"), p_value) for title in _TESTS]
    note = (
        "The last four columns are p-values, and count rows. A small Jeffreys or binomial one says "
        "that predictions are too low; the other two test both ways. They raise no alarm, because among so many "
        "tests, read every night, some would fail by chance."
    )
    return block("fold", "Back-tests for supervisors", table("Back-tests", rows, shown, note, of=of))
