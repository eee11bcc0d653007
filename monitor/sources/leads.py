"""A forecast has a target's time, an issue time and a lead. The source gives two, and the third is worked out."""

from dataclasses import replace

from calibrant.monitor.config_sources import DAYS_AHEAD, Predictions
from calibrant.monitor.sources.table import Derived, Table


def with_derived_columns(table: Table, source: Predictions) -> Table:
    """The target's time, or the lead, where the source has no column of that name."""
    if not source.issued:
        return table
    if source.lead and source.lead_unit and not table.alike(source.time):
        kind = "TIMESTAMP" if source.lead_unit == "hours" else "DATE"
        target = f"({table.time(source.issued)}::TIMESTAMP + {_interval(table, source)})::{kind}"
        return replace(table, derived={source.time: Derived(target, kind)})
    if not (source.lead or table.alike(DAYS_AHEAD)):
        days = f"(plausible({table.day(source.time)}) - plausible({table.day(source.issued)}))"
        return replace(table, derived={DAYS_AHEAD: Derived(days, "BIGINT")})
    return table


def issue_day(table: Table, source: Predictions) -> dict[str, str]:
    """The column `issued`, if the predictions have leads."""
    if source.issued:
        return {"issued": f"plausible({table.day(source.issued)})"}
    if source.lead:
        return {"issued": f"({table.time(source.time)}::TIMESTAMP - {_interval(table, source)})::DATE"}
    return {}


def forecast_columns(table: Table, source: Predictions) -> dict[str, str]:
    """What tells the forecasts of one id and day apart, and the `time` by which one replaces another."""
    assert source.lead_column
    columns = issue_day(table, source) | {"lead": table.identity(source.lead_column)}
    times = {"target": source.time, "time": source.issued}
    return columns | {
        as_: table.instant(name) for as_, name in times.items() if name and table.type(name) != "DATE"
    }


def _interval(table: Table, source: Predictions) -> str:
    """The lead's first number counts, as in "2 wk ahead" or "D+2"."""
    assert source.lead
    count = rf"try_cast(regexp_extract({table.text(source.lead)}, '-?\d+') AS SMALLINT)"
    return f"INTERVAL 1 {source.lead_unit} * {count}"
