"""The pack's first page, and its statement of what each model's figures rest on."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import polars as pl
from polars import col

from calibrant.monitor.history import HAS_FIGURES, SET_ASIDE, DayStatus
from calibrant.monitor.pack import ModelPack
from calibrant.monitor.settings import flattened
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.text import counted
from calibrant.reports import formats
from calibrant.reports.formats import Record, Tone
from calibrant.reports.pack.exhibit import (
    AMOUNT,
    MODEL,
    P_VALUE,
    ROWS,
    Exhibit,
    day,
    number,
    state,
    text,
)
from calibrant.reports.pack.governance import governance_exhibits
from calibrant.reports.wording import verdict, with_incidents
from calibrant.reports.wording.dating import made


def summary_exhibits(packs: Sequence[ModelPack]) -> list[Exhibit]:
    return [_statuses(packs), _key_figures(packs), *governance_exhibits(packs)]


def status_of(pack: ModelPack) -> tuple[Tone, str, str]:
    """The tone, its word and the headline, as of the last run."""
    return verdict.status(with_incidents(pack.assessment))


def _statuses(packs: Sequence[ModelPack]) -> Exhibit:
    rows = [(each.scope.history.title, *status_of(each), each.scope.history.as_of) for each in packs]
    table = pl.DataFrame(rows, ["model", "status_tone", "status", "headline", "as_of"], orient="row")
    fields = [MODEL, state("Status", "status"), text("Finding", "headline"), day("As of", "as_of")]
    return Exhibit("Summary", table, fields, "As of each model's last run, which may be after the period.")


def _key_figures(packs: Sequence[ModelPack]) -> Exhibit:
    def figures(pack: ModelPack) -> Record:
        tests = _first(pack, "backtests", ALL_ROWS, col("band").is_null())
        return {
            "model": pack.scope.history.title,
            "n": tests.get("n", _first(pack, "scores", ALL_ROWS).get("n")),
            "predicted": tests.get("mean_prediction"),
            "observed": tests.get("event_rate", tests.get("mean_outcome")),
            "too_low": tests.get("jeffreys_plain", tests.get("p_value")),
            "with_shared_luck": tests.get("jeffreys"),
            **{key: _first(pack, "ranking").get(key) for key in ("auc", "initial", "p_value")},
            "psi": _first(pack, "psi", ALL_ROWS).get("psi"),
        }

    fields = [MODEL, ROWS, number("Predicted", "predicted", AMOUNT), number("Observed", "observed", AMOUNT)]
    fields += [
        number("Too low? p-value", "too_low", P_VALUE),
        number("Allowing for shared luck", "with_shared_luck", P_VALUE),
        number("AUC", "auc"),
        number("Initial AUC", "initial"),
    ]
    fields += [number("Fallen? p-value", "p_value", P_VALUE), number("PSI", "psi")]
    note = (
        "On the period's predictions. The first test is Jeffreys', as supervisors set it. Amounts have the paired "
        "t-test and the generalised AUC. A model's own pages say why a figure is missing."
    )
    return Exhibit("Key figures", pl.DataFrame(map(figures, packs)), fields, note)


def _first(pack: ModelPack, name: str, *conditions: pl.Expr) -> Record:
    table = pack.tables.get(name)
    return table.filter(True, *conditions).row(0, named=True) if isinstance(table, pl.DataFrame) else {}


def basis(pack: ModelPack) -> dict[str, str]:
    """The data, the period, the settings and the version. Channels are not among a model's settings."""
    scope, history = pack.scope, pack.scope.history
    days, reference = scope.days, history.reference
    young = days.filter(status=DayStatus.YOUNG)
    unusable = days.filter(~col("status").is_in([DayStatus.MATURE, DayStatus.YOUNG]))
    set_aside = days.select(SET_ASIDE.sum()).item()
    facts = {
        "Period": f"Predictions {made(scope.model)} {formats.span(scope.first, scope.last)}, {history.timezone}",
        "Outcomes": f"As known on {formats.day(history.as_of)}",
        "Predictions": f"{days['rows'].sum():,} on {counted(len(days), 'day')}",
        "With a mature outcome": f"{days.filter(HAS_FIGURES)['with_outcome'].sum():,}",
        "Too young to judge": f"{young['rows'].sum():,}",
        "Set aside": f"{counted(set_aside, 'row')}, and {counted(len(unusable), 'whole day')}",
        "Reference period": formats.span(*reference) if reference else "Not settled yet",
        "Log": f"Kept since {formats.day(pack.log[0].night)}" if pack.log else "None yet",
        "Calibrant": version("calibrant"),
    }
    if scope.whole:  # the log stands in the model's own pages
        del facts["Log"]
    return facts | {key: _as_text(value) for key, value in flattened(settings_of(pack))}


def settings_of(pack: ModelPack) -> dict[str, Any]:
    return pack.scope.model.model_dump(mode="json", exclude_defaults=True)


def _as_text(setting: Any) -> str:
    parts = setting if isinstance(setting, list) else [setting]
    return ", ".join(f"{part:.12g}" if isinstance(part, float) else str(part) for part in parts)
