"""A proposed config: each setting with the reason for it."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from calibrant.monitor.onboarding.columns import Column
from calibrant.monitor.onboarding.sample import Sample
from calibrant.monitor.text import printable

OPEN = "?"  # no setting accepts it, so `check` and `run` refuse until it is replaced

_HEAD = """\
# Proposed by `calibrant init`. Read each guess, then run `calibrant check`.

timezone = "UTC"  # decides which day a zoned timestamp belongs to, and when yesterday ended"""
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


class Draft(dict[str, Any]):
    """Settings by dotted key, as in `outcomes.value`. What the user gave has no reason, and no guess replaces it."""

    def __init__(self, given: Mapping[str, object]) -> None:
        super().__init__({key: value for key, value in given.items() if value is not None})
        self.reasons: dict[str, str] = {}

    def guess(self, key: str, value: object, why: str) -> None:
        if key not in self:
            self[key], self.reasons[key] = value, why

    def ask(self, key: str, why: str) -> None:
        self.guess(key, OPEN, why)

    def column(self, key: str, sample: Sample, found: Sequence[Column], holds: str) -> Column | None:
        """The column that was given, or else the first of those `found`."""
        if found:
            others = " or ".join(repr(column.name) for column in found[1:4])
            self.guess(key, found[0].name, f"it holds {holds}." + (others and f" It could also be {others}."))
        self.ask(key, f"name the column that holds {holds}.")
        return None if self[key] == OPEN else sample[self[key]]

    def text(self, name: str) -> str:
        name, lines = name if name.isascii() else toml(name), [_HEAD]
        for table in ("", "predictions", "outcomes"):
            lines += ["", f"[models.{name}.{table}]" if table else f"[models.{name}]"]
            lines += [self._line(key) for key in self if key.rpartition(".")[0] == table]
        lines += ["", _COSTS.get(self["kind"], "").format(name=name)]
        return "\n".join([*lines, "# [notify]", '# urls = ["${RISK_SLACK_URL}"]', ""])

    def _line(self, key: str) -> str:
        line = f"{key.rpartition('.')[2]} = {toml(self[key])}"
        if not self.reasons.get(key):
            return line
        why = f"{'TO SETTLE' if self[key] == OPEN else 'Guess'}: {printable(self.reasons[key])}"
        above = textwrap.fill(why, 104, initial_indent="# ", subsequent_indent="# ")
        return f"{line}  # {why}" if len(line) + len(why) <= 100 else f"{above}\n{line}"


def toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
