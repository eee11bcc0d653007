"""Limits in words."""

import math
from collections.abc import Sequence

from calibrant.monitor.config import Model
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.limits import Light, LimitBreach, Reading
from calibrant.monitor.limits.judging import calm_days
from calibrant.monitor.limits.reading import is_outside
from calibrant.monitor.policy import PSI
from calibrant.monitor.text import counted, number, significant
from calibrant.reports.formats import Tone
from calibrant.reports.wording.dating import made

LIGHTS: dict[Light, tuple[Tone, str]] = {
    Light.RED: ("bad", "Red"),
    Light.AMBER: ("warn", "Amber"),
    Light.UNJUDGED: ("wait", "Not judged"),
    Light.GREEN: ("good", "Green"),
}


def describe(breach: LimitBreach, model: Model) -> str:
    return sentence(breach.reading, model)


def summed_up(readings: Sequence[Reading], model: Model) -> str:
    """Those that are not green, the worst first."""
    ranked = sorted(readings, key=lambda each: list(Light).index(each.light))
    return " ".join(_in_brief(each, model) for each in ranked if each.light is not Light.GREEN)


def _in_brief(reading: Reading, model: Model) -> str:
    at = "" if reading.value is None else f", at {shown(reading)}"
    return f"{label(reading.metric, model)} is {LIGHTS[reading.light][1].lower()}{at}."


def label(metric: str, model: Model) -> str:
    return "PSI" if metric == PSI else kind_of(model).metrics[metric].label


def sentence(reading: Reading, model: Model) -> str:
    name, figure, limit = label(reading.metric, model), reading.figure, model.limits[reading.metric]
    if figure is None or figure.value is None:
        rows = "rows since the reference period" if reading.metric == PSI else "outcomes"
        why = figure.reason if figure else f"there are too few {rows}"
        return f"{name} cannot be judged: {why}." + " It was red when it last could be." * reading.is_held
    cases = f"{counted(figure.rows, 'prediction')} {made(model)} {figure.first} to {figure.last}"
    said = f"{name} is {shown(reading)} on the {cases}"
    if reading.is_held:
        calm = counted(calm_days(limit), "day")
        return f"{said}. That is within its red limit, and it stays red until it has been so for {calm}."
    if reading.light is Light.GREEN:
        return f"{said}, within its limits."
    low, high = reading.red if reading.light is Light.RED else reading.amber
    side, bound = ("below", low) if figure.value < low else ("above", high)
    return f"{said}, {side} its {reading.light} limit of {_bound(bound)}."


def shown(reading: Reading) -> str:
    """With enough digits to show which side of a limit it is on."""
    if (value := reading.value) is None:
        return "–"

    def sides(figure: float) -> list[bool]:
        return [is_outside(figure, allowed) for allowed in (reading.amber, reading.red)]

    return number(value, next(n for n in range(3, 13) if sides(significant(value, n)) == sides(value)))


def beyond(allowed: tuple[float, float]) -> str:
    """The values that take a colour."""
    sides = zip(("below", "above"), allowed, strict=True)
    return " or ".join(f"{side} {_bound(bound)}" for side, bound in sides if math.isfinite(bound)) or "–"


def _bound(bound: float) -> str:
    return f"{bound:,.12g}".replace("-", "−")
