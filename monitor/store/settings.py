"""The settings that a day's summary was made under."""

import json
import os
from dataclasses import asdict, dataclass
from typing import Any, Self

from calibrant.monitor.config import Config, Model, Source
from calibrant.monitor.locations import is_remote


@dataclass(frozen=True)
class MadeUnder:
    meaning: dict[str, Any]
    """All that decides which rows a day has, and what they add up to. A change in it is an *edit*."""
    locations: list[list[str | None]]
    """Each side's path and table. Empty where they were not recorded."""
    segments: list[str]
    bands: list[float]
    edges: list[float]
    """With the two above, how the sums are split. Days that differ only here can be pooled."""

    @classmethod
    def of(cls, model: Model, timezone: str) -> Self:
        meaning = {
            "kind": model.kind,
            "horizon_days": model.horizon_days,
            "timezone": timezone,
            "costs": model.costs.model_dump(include=_COSTS, exclude_defaults=True)
            if model.costs.per_row
            else {},
            "predictions": _without_location(model.predictions),
            "outcomes": _without_location(model.outcomes),
            "joined": model.outcomes.path is not None,
        }
        return cls(
            meaning,
            [_relative_location(model.predictions), _relative_location(model.outcomes)],
            list(model.segments),
            list(model.bands or ()),
            list(model.exact_edges),
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    def means_the_same(self, other: "MadeUnder") -> bool:
        """But for the case of a column's name, which format 1 did not keep."""
        return _folded(self.meaning) == _folded(other.meaning)

    def reads_the_same(self, other: "MadeUnder") -> bool:
        return self.locations == other.locations or not (self.locations and other.locations)

    def sums_the_same(self, other: "MadeUnder") -> bool:
        """The same rows give the same cells under both."""
        return (self.meaning, self.segments, self.edges) == (other.meaning, other.segments, other.edges)

    @property
    def is_weighted(self) -> bool:
        return "weight" in self.meaning["predictions"]

    @property
    def cell_columns(self) -> tuple[str, bool, bool, list[str]]:
        """What decides which columns the cells have."""
        value, listed = self.meaning["predictions"]["value"], self.meaning["predictions"].get("outputs", ())
        outputs = sorted(value if isinstance(value, dict) else listed)
        return self.meaning["kind"], self.is_weighted, bool(self.meaning["costs"]), outputs

    def as_config(self, config: Config, name: str) -> Config:
        """These settings for one of a config's models, which keeps its paths."""
        meaning, model = self.meaning, config.models[name]
        settings = {key: meaning[key] for key in ("kind", "horizon_days", "costs")} | {
            "predictions": meaning["predictions"] | _location(model.predictions),
            "outcomes": meaning["outcomes"] | (_location(model.outcomes) if meaning["joined"] else {}),
            "segments": self.segments,
            "bands": self.edges or None,
        }
        whole = {"models": {name: settings}, "timezone": meaning["timezone"], "output": config.output}
        return Config.model_validate(whole)


_COSTS = {"false_positive", "false_negative", "short", "long"}


def _without_location(side: Source) -> dict[str, Any]:
    return side.model_dump(mode="json", exclude=set(_location(side)), exclude_defaults=True)


def _location(side: Source) -> dict[str, Any]:
    return {"path": side.path, "table": side.table}


def _relative_location(side: Source) -> list[str | None]:
    """From the output folder, so that the two can be moved together."""
    if side.path and side.output_folder and not (is_remote(side.path) or is_remote(side.output_folder)):
        return [os.path.relpath(side.path, side.output_folder), side.table]
    return [str(side.path) if side.path else None, side.table]


def _folded(settings: dict[str, Any]) -> dict[str, Any]:
    folded = {key: _folded(value) if isinstance(value, dict) else value for key, value in settings.items()}
    return folded | {
        key: settings[key].strip().casefold()
        for key in ("time", "value", "weight")
        if isinstance(settings.get(key), str)
    }
