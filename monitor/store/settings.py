"""The settings that a day's summary was made under, and what a change in them allows."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from calibrant.monitor.config import Model

_COUNTING = {"time", "date_format", "where", "query"}
_COLUMNS = {"time", "value", "weight"}
_MEANING = {"value", "weight", "observed", "positive", "negative", "missing"}


@dataclass(frozen=True)
class MadeUnder:
    predictions_counted: dict[str, Any]
    """Which rows fall on which day. While this holds, fewer rows can only mean deleted rows."""
    outcomes_counted: dict[str, Any]
    meaning: dict[str, Any]
    """With the two above, what the sums mean. Days that differ in any of them are never pooled."""
    layout: dict[str, Any]
    """How the sums are split. Days that differ only here can be pooled."""
    reading: dict[str, Any]

    @classmethod
    def of(cls, model: Model, timezone: str) -> Self:
        def part(side: str, keys: set[str]) -> dict[str, Any]:
            dumped: dict[str, Any] = getattr(model, side).model_dump(
                mode="json", include=keys, exclude_defaults=True
            )
            # Columns are found whatever their case or padding.
            return dumped | {key: dumped[key].strip().casefold() for key in dumped.keys() & _COLUMNS}

        sides = ("predictions", "outcomes")
        costs = part(
            "costs", {"false_positive", "false_negative", "short", "long"} if model.costs.per_row else set()
        )
        return cls(
            predictions_counted={"timezone": timezone} | part("predictions", _COUNTING),
            outcomes_counted={"timezone": timezone} | part("outcomes", _COUNTING),
            meaning={"kind": model.kind, "horizon_days": model.horizon_days, "costs": costs}
            | {side: part(side, _MEANING) for side in sides},
            layout={"segments": list(model.segments), "bands": list(model.bands or ())},
            reading={"edges": list(model.exact_edges), "joined": model.outcomes.path is not None}
            | {side: part(side, {"id", "table", "decimal_separator", "encoding"}) for side in sides},
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    def pools_with(self, other: "MadeUnder") -> bool:
        return (
            self.meaning == other.meaning
            and self.predictions_counted == other.predictions_counted
            and self.outcomes_counted == other.outcomes_counted
        )
