"""A proposed config: each setting with the reason for it."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.monitor.config import Kind
from calibrant.monitor.text import printable

OPEN = "?"  # no setting accepts it, so `check` and `run` refuse until it is replaced

Value = str | int | list[str]

_COSTS = {
    "probability": """\
# Give costs to get advice on the cutoff.
# [models.{name}.costs]
# false_positive = 1_000   # what it costs to flag a case that would have been fine
# false_negative = 20_000  # what it costs to miss an event
# current_cutoff = 0.1
""",
    "numeric": """\
# Give costs to get advice on how far above or below the forecast to plan.
# [models.{name}.costs]
# short = 3  # for each unit by which the forecast is too low
# long = 1   # and too high
""",
}


@dataclass(frozen=True)
class Choices:
    """What the user said. Everything else is proposed."""

    time: str | None = None
    prediction: str | None = None
    outcome: str | None = None
    outcome_time: str | None = None
    id: Sequence[str] = ()
    outcome_id: Sequence[str] = ()
    segments: Sequence[str] = ()
    kind: Kind | None = None
    horizon_days: int | None = None
    positive: Sequence[str] = ()
    missing: str | None = None
    date_format: str | None = None
    decimal_separator: str | None = None


@dataclass(frozen=True)
class Setting:
    """`key` is dotted, as in `outcomes.value`. `why` is empty for what the user gave."""

    key: str
    value: Value
    why: str = ""
    is_refused: bool = False  # as the data stands, though the value is right

    @property
    def is_open(self) -> bool:
        return self.value == OPEN or self.is_refused


def toml(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def config_text(name: str, settings: Sequence[Setting]) -> str:
    name = name if name.isascii() else toml(name)
    lines = ["# Proposed by `calibrant init`. Read each guess, then run `calibrant check`.", ""]
    lines += ['timezone = "UTC"  # decides which day a zoned timestamp belongs to, and when yesterday ended']
    for table in ("", "predictions", "outcomes"):
        lines += ["", f"[models.{name}.{table}]" if table else f"[models.{name}]"]
        lines += [line for each in settings if each.key.rpartition(".")[0] == table for line in _lines(each)]
    kind = next(setting.value for setting in settings if setting.key == "kind")
    lines += ["", _COSTS.get(str(kind), "").format(name=name)]
    return "\n".join([*lines, "# [notify]", '# urls = ["${RISK_SLACK_URL}"]', ""])


def _lines(setting: Setting) -> list[str]:
    line = f"{setting.key.rpartition('.')[2]} = {toml(setting.value)}"
    if not setting.why:
        return [line]
    why = f"{'TO SETTLE' if setting.is_open else 'Guess'}: {printable(setting.why)}"
    if len(line) + len(why) <= 100:
        return [f"{line}  # {why}"]
    return [*textwrap.wrap(why, 104, initial_indent="# ", subsequent_indent="# "), line]
