"""Why the model is off, how its inputs have moved, and how it does along each."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.figures.inputs import MOST_DRAWN, InputFigures
from calibrant.monitor.text import counted, printable
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, chart, columns, extent
from calibrant.reports.formats import Cell, Record, Unit, percent, points, signed
from calibrant.reports.page import Section, TableColumn, block, figure, pair, table
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.wording import explain
from calibrant.reports.wording.inputs import describe_outlook, value_text

LARGE_PSI, SMALL_PSI = 0.25, 0.1  # by custom
LEAST_ROWS = 30  # with an outcome, for a band's means to be drawn
LONGEST_TICK = 12

_PSI = Unit(decimals=3)


def section(assessment: Assessment, figures: InputFigures) -> Section:
    model, terms = assessment.history.model, terms_of(assessment.history.model)
    periods = f"{formats.span(*figures.latest)}, against {formats.span(*figures.reference)}"
    note = (
        f"{periods}. “Could move the score by” is what the input’s new mix alone would do to the mean prediction. "
        "Related inputs share a move, so these do not add up. Slow movement raises no incident."
    )
    shown = [
        TableColumn("Input", lambda row: printable(row["feature"]), "text"),
        figure(
            "Could move the score by",
            "score_move",
            Unit(100, points.suffix, True, 2) if terms.is_rate else signed,
        ),
        figure("PSI", "psi", _PSI),
        figure("PSI by chance", "psi_noise", _PSI, "minor"),
        figure("Null then", "reference_null_share", Unit(100, "%", decimals=1), "minor"),
        figure("Null now", "null_share", Unit(100, "%", decimals=1)),
        TableColumn("Verdict", _verdict, "words"),
    ]
    blocks: list[str] = [*_reasons(assessment), table("Inputs", figures.ranked, shown, note)]
    if figures.outlook:
        blocks.append(formats.prose(describe_outlook(figures.outlook, model)))
    if len(figures.ranked) > MOST_DRAWN:
        blocks.append(f"The first {MOST_DRAWN} inputs have charts.")
    folds = [
        block("fold", printable(feature), pair(*_charts(bands.to_dicts(), figures, terms)))
        for (feature,), bands in figures.bands.partition_by("feature", as_dict=True).items()
    ]
    return Section(
        "Inputs", "What has changed in the inputs?", [*blocks, block("folds", "Each input’s charts", folds)]
    )


def _reasons(assessment: Assessment) -> Iterator[str]:
    model = assessment.history.model
    for incident in assessment.open_incidents:
        if found := assessment.explanations.get(incident.id):
            first, *rest = map(formats.prose, [*explain.in_full(found, model), explain.scope(found, model)])
            yield block(
                "answer", f"Where the {incident.kind} lies ({formats.name_of(incident.slice)})", first
            )
            yield from rest


def _verdict(row: Record) -> Cell:
    if row["is_broken"]:
        return Cell("Broken", tone="bad")
    if row["psi"] is None:
        return Cell("No reference", tone="wait")
    beyond_chance = row["psi"] - row["psi_noise"]
    if beyond_chance > LARGE_PSI:
        return Cell("Large shift")
    return Cell("Some shift" if beyond_chance > SMALL_PSI else "Steady")


def _charts(bands: Sequence[Record], figures: InputFigures, terms: Terms) -> Iterator[Markup]:
    places, names, zeros = range(len(bands)), [_name(band) for band in bands], [0] * len(bands)
    x = scales.Scale(-0.5, len(bands) - 0.5, tuple(tick for at in places if (tick := _tick(bands[at], at))))
    x_title = "Days before the prediction" if bands[0]["is_date"] else ""
    x_title = x_title or ("A band includes its lower edge" if bands[0]["upper"] is not None else "")
    then, now = columns(bands, "reference_share", "share")
    marks = [
        Mark("bars", "normal", places, zeros, now, "Now"),
        Mark("bars", "outline", places, zeros, then, "Reference"),
    ]
    tips = [(at, f"{names[at]}\nNow {percent(now[at])}, reference {percent(then[at])}") for at in places]
    yield chart(
        "Share of rows", marks, x, scales.linear(extent(marks), scales.percentage), x_title=x_title, tips=tips
    )

    judged = [
        at
        for at in places
        if bands[at]["with_outcome"] >= LEAST_ROWS and bands[at]["mean_outcome"] is not None
    ]
    if not (figures.mature and judged):
        return
    predicted, observed = columns([bands[at] for at in judged], "mean_prediction", "mean_outcome")
    marks = [
        Mark("dots", "past", judged, predicted, label="Predicted"),
        Mark("dots", "observed", judged, observed, label=terms.outcome),
    ]
    tips = [(at, f"{names[at]}\n{_compared(bands[at], terms)}") for at in judged]
    title = f"{terms.outcome} against predicted, {formats.span(*figures.mature)}"
    yield chart(
        title,
        marks,
        x,
        scales.linear([*extent(marks), *[0] * terms.is_rate], terms.tick),
        x_title=x_title,
        tips=tips,
    )


def _compared(band: Record, terms: Terms) -> str:
    show = terms.level(band)
    rows = counted(round(band["with_outcome"]), "row")
    return f"{terms.outcome} {show(band['mean_outcome'])}, predicted {show(band['mean_prediction'])}\n{rows}"


def _name(band: Record) -> str:
    lower, upper = (None if band[end] is None else value_text(band[end]) for end in ("lower", "upper"))
    if lower and upper:
        return f"{lower} to under {upper}"
    if lower or upper:
        return f"{lower} and over" if lower else f"Under {upper}"
    if band["number"] is not None:
        return value_text(band["number"])
    return printable(band["label"]) if band["label"] else "(null)" if band["is_null"] else "(other)"


def _tick(band: Record, place: int) -> tuple[float, str] | None:
    """A range is marked at its lower edge, and anything else at its middle."""
    if (lower := band["lower"]) is not None:
        return place - 0.5, scales.plain(lower) if abs(lower) >= 10_000 else value_text(lower)
    if band["upper"] is not None:
        return None
    name = _name(band)
    return place, name[:LONGEST_TICK] + "…" * (len(name) > LONGEST_TICK)
