"""The advice on the level of a forecast."""

import polars as pl

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions import Window
from calibrant.monitor.decisions.cutoff import CutoffReason
from calibrant.monitor.slices import ALL_ROWS, Slice
from calibrant.monitor.text import number
from calibrant.reports.formats import Record, capital, for_slice, joined
from calibrant.reports.wording.amounts import money_rate, percent, rough_money
from calibrant.reports.wording.cutoff import HELD, REASONS, Advice, days, first_few


def service_advice(service: pl.DataFrame, costs: Costs, window: Window) -> Advice:
    overall = service.row(0, named=True)
    slices = service.filter(~ALL_ROWS, "change").sort("saving", "n", descending=True, maintain_order=True)
    if overall["change"]:
        return Advice(
            _action(overall), _price(overall, costs, window), detail=joined(_cover(overall, window), HELD)
        )
    if len(slices):
        # Only those of one column, since a row in two slices could not follow both.
        foremost, *others = slices.filter(segment=slices["segment"][0]).to_dicts()
        own = window.of(_slice(foremost))
        named = first_few([f"{_verb(row)} for {_slice(row)}{_stop(row)}" for row in others])
        rest = f"Other slices would gain too: {named}." if named else ""
        detail = joined(_cover(foremost, own), HELD, rest, "No adjustment is advised for the other rows.")
        return Advice(_action(foremost), _price(foremost, costs, own), detail=detail)
    why = "none clearly does better on later days" if window.checked_from else REASONS[CutoffReason.UNCHECKED]
    # Only a fixed amount was tried. The forecast may be off in other ways, and so this does not say to keep it.
    return Advice(f"No fixed adjustment is advised: {why}.", detail=_cover(overall, window))


def _slice(row: Record) -> Slice:
    return Slice.of(row["segment"], row["value"])


def _verb(row: Record) -> str:
    size = number(abs(row["adjustment"]))
    return f"add {size}" if row["adjustment"] > 0 else f"take {size} off"


def _stop(row: Record) -> str:
    return "" if row["floor"] is None else f" (stopping at {number(row['floor'])})"


def _action(row: Record) -> str:
    verb = capital(_verb(row)) + " to" * (row["adjustment"] > 0)
    return f"{verb} each forecast{for_slice(_slice(row))}{_stop(row)}."


def _price(row: Record, costs: Costs, window: Window) -> str:
    if row["saving"] is None:
        return ""
    return (
        f"Keeping the forecast as it is{for_slice(_slice(row))} costs about "
        f"{money_rate(row['saving_per_day'], costs, window)}: {rough_money(row['saving'], costs)} over {days(window)}."
    )


def _cover(row: Record, window: Window) -> str:
    return (
        f"Against a target of {percent(row['critical_ratio'])}, it covered the actual in "
        f"{percent(row['service_level'])} of cases over {days(window)}."
    )
