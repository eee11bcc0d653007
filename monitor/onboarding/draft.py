"""A proposed config: each setting with the reason for it.

One rule decides what is guessed. A setting is left open when nothing suggests a value, or when a plausible rival
would give other figures.
"""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from calibrant.monitor.kinds import KINDS
from calibrant.monitor.onboarding.columns import SampledColumn
from calibrant.monitor.onboarding.sample import Sample
from calibrant.monitor.text import printable

OPEN = "?"  # no setting accepts it, so `check` and `run` refuse until it is replaced
VALUE = "predictions.value"

_OPTIONS = {
    "predictions.time": "--time",
    VALUE: "--prediction",
    "predictions.issued": "--issued",
    "outcomes.value": "--outcome",
    "outcomes.time": "--outcome-time",
}
_HEAD = """\
# Proposed by `calibrant init`. Read each guess, then run `calibrant check`.

timezone = "UTC"  # decides which day a zoned timestamp belongs to, and when yesterday ended"""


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

    def doubt(self, key: str, why: str) -> None:
        """Reopen a setting, even one that was given, which would give wrong figures as it stands."""
        self[key], self.reasons[key] = OPEN, why

    def choose(
        self, key: str, sample: Sample, candidates: Sequence[SampledColumn], holds: str
    ) -> SampledColumn | None:
        """The column for later guesses to rest on: the one given, the only candidate, or a stand-in for rivals."""
        if key in self:
            return None if self[key] == OPEN else sample[self[key]]
        remedy = f"Name the right one, best with {_OPTIONS[key]}"
        if not candidates:
            self.ask(key, f"no column clearly holds {holds}. {remedy}, as other guesses rest on it.")
            return None
        first, *others = candidates
        if all(first.holds_same_as(other) for other in others):
            copies = f" It could also be {_either(others)}, with the same values." if others else ""
            self.guess(key, first.name, f"it holds {holds}.{copies}")
            return first
        can_stand_in = all(other.is_share == first.is_share for other in others)
        rest = f"the other guesses suppose {first.name!r}" if can_stand_in else "other guesses rest on it"
        self.ask(key, f"{_either(candidates)} could hold {holds}. {remedy}, as {rest}.")
        return first if can_stand_in else None

    def text(self, name: str) -> str:
        name, lines = name if name.isascii() else toml(name), [_HEAD]
        for table in ("", "predictions", "outcomes"):
            lines += ["", f"[models.{name}.{table}]" if table else f"[models.{name}]"]
            lines += [self._line(key) for key in self if key.rpartition(".")[0] == table]
        lines += [""]
        if kind := KINDS.get(self["kind"]):
            purpose, *costs = kind.example_costs.splitlines()
            lines += [f"# {line}" for line in (purpose, f"[models.{name}.costs]", *costs)]
        lines += [""]
        return "\n".join([*lines, "# [notify]", '# urls = ["${RISK_SLACK_URL}"]', ""])

    def _line(self, key: str) -> str:
        line = f"{key.rpartition('.')[2]} = {toml(self[key])}"
        if not self.reasons.get(key):
            return line
        why = f"{'TO SETTLE' if self[key] == OPEN else 'Guess'}: {printable(self.reasons[key])}"
        above = textwrap.fill(why, 104, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)
        return f"{line}  # {why}" if len(line) + len(why) <= 100 else f"{above}\n{line}"


def _either(columns: Sequence[SampledColumn]) -> str:
    return " or ".join([repr(column.name) for column in columns[:6]] + ["others"] * (len(columns) > 6))


def toml(value: object) -> str:
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[A-Za-z_]+", key) else toml(key) for key in value)
        return "{ " + ", ".join(map("{} = {}".format, keys, map(toml, value.values()))) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
