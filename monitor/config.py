"""The settings of `calibrant.toml`, validated."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from calibrant.monitor.config_sources import Location, Outcomes, Score, listed_outputs, named_outputs
from calibrant.monitor.config_sources import Points as Points
from calibrant.monitor.config_sources import Predictions as Predictions
from calibrant.monitor.config_sources import Source as Source
from calibrant.monitor.kinds import KINDS, KindName, foreign_settings, kind_in_words, kind_name
from calibrant.monitor.policy import FleetPolicy, ModelPolicy
from calibrant.monitor.policy import Notify as Notify
from calibrant.monitor.settings import (
    Column,
    Columns,
    Count,
    Positive,
    Probability,
    Settings,
    Span,
)
from calibrant.monitor.slices import CROSS
from calibrant.monitor.text import as_label

MAX_SEGMENTS = 20
MAX_FEATURES = 1_000
MAX_GRADES = 30
DEFAULT_OUTPUT = "calibrant-output"
Cost = Positive | Column


class Costs(Settings):
    """What mistakes cost. A text names a column of the predictions."""

    false_positive: Cost | None = None
    false_negative: Cost | None = None
    current_cutoff: Score | None = None
    capacity: Count | None = None
    review_cost: Positive | None = None
    catch_value: Positive | None = None
    short: Cost | None = None
    long: Cost | None = None
    currency: str = ""
    _points: Points | None = PrivateAttr(None)

    @property
    def points(self) -> Points | None:
        """The scale on which its model's cutoffs are written and shown. `current_cutoff` is a probability still."""
        return self._points

    @model_validator(mode="after")
    def _paired(self) -> Self:
        pairs = [("false_positive", "false_negative"), ("review_cost", "catch_value"), ("short", "long")]
        for one, other in pairs:
            if (getattr(self, one) is None) != (getattr(self, other) is None):
                raise ValueError(f"needs `{one}` and `{other}` together. Add the missing one")
        return self

    @property
    def per_row(self) -> bool:
        costs = (self.false_positive, self.false_negative, self.short, self.long)
        return any(isinstance(cost, str) for cost in costs)

    @property
    def formula_cutoff(self) -> float | None:
        """FP ÷ (FP + FN): the best cutoff for a calibrated model, when both costs are constants."""
        if isinstance(self.false_positive, float) and isinstance(self.false_negative, float):
            return self.false_positive / (self.false_positive + self.false_negative)
        return None

    @property
    def cutoff_in_use(self) -> float | None:
        return self.formula_cutoff if self.current_cutoff is None else self.current_cutoff


class Drift(Settings):
    reference: Span | None = None
    false_alarms_per_year: Annotated[Positive, Field(le=365)] = 1.0
    tolerance: Annotated[float, Field(ge=1, strict=True)] = 1.1


class _PlainCutoff(Settings):
    current_cutoff: Probability


def _crossing(segment: Any) -> Any:
    if not isinstance(segment, list | tuple):
        return segment
    if len(segment) < 2 or not all(name and isinstance(name, str) for name in segment):
        raise ValueError(
            'has an inner list, which must name two columns or more, as in ["region", "channel"]'
        )
    return CROSS.join(segment)


def _points_of(info: ValidationInfo) -> Points | None:
    return getattr(info.data.get("predictions"), "points", None)


def written_kind(model: dict[str, Any]) -> KindName | None:
    """Of a model's table, before it is validated. None if it names no kind that there is."""
    name, predictions = model.get("kind"), model.get("predictions")
    keys = predictions if isinstance(predictions, dict) else getattr(predictions, "__dict__", {})
    has_outputs = isinstance(keys.get("value"), dict) or bool(keys.get("output"))
    return next((kind_name(each, has_outputs) for each in KINDS if each == name), None)


class Model(ModelPolicy):
    """Once read, a scorecard's `bands` and cutoff are probabilities."""

    kind: KindName
    horizon_days: Annotated[int, Field(ge=0, le=36_500, strict=True)]
    predictions: Predictions
    outcomes: Outcomes
    protected: Columns = ()
    segments: Annotated[Columns, Field(max_length=MAX_SEGMENTS, validate_default=True)] = ()
    features: Annotated[Columns, Field(max_length=MAX_FEATURES)] = ()
    event_name: str = "events"
    quantile: Annotated[float, Field(gt=0, lt=1, strict=True)] | None = None
    grades: Annotated[tuple[Column, ...], Field(max_length=MAX_GRADES)] = ()
    bands: tuple[Score, ...] | None = None
    initial_auc: Annotated[float, Field(ge=0.5, le=1, strict=True)] | None = None
    variables: Count | None = None
    costs: Annotated[Costs, Field(validate_default=True)] = Costs()
    drift: Drift = Drift()

    @model_validator(mode="before")
    @classmethod
    def _of_its_kind(cls, written: Any) -> Any:
        if not (isinstance(written, dict) and (name := written_kind(written))):
            return written
        events = KINDS[name].words.events
        return ({"event_name": events} if events else {}) | written | {"kind": name}

    @field_validator("predictions")
    @classmethod
    def _named_outputs(cls, predictions: Predictions, info: ValidationInfo) -> Predictions:
        if "kind" not in info.data:
            return predictions
        if predictions.output:
            return predictions.model_copy(
                update={"outputs": listed_outputs(info.data["kind"], predictions.outputs)}
            )
        value = named_outputs(info.data["kind"], predictions.value)
        return predictions.model_copy(update={"value": value})

    @field_validator("segments", mode="before")
    @classmethod
    def _crossed(cls, segments: Any) -> Any:
        """An inner list crosses its columns."""
        return list(map(_crossing, segments)) if isinstance(segments, list | tuple) else segments

    @field_validator("segments", "features")
    @classmethod
    def _distinct(cls, segments: tuple[str, ...]) -> tuple[str, ...]:
        if len({as_label(name) for name in segments}) < len(segments):
            raise ValueError("lists a column twice. Remove the repeat")
        return segments

    @field_validator("segments")
    @classmethod
    def _with_implied(cls, segments: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        own = (getattr(info.data.get("predictions"), key, None) for key in ("version", "lead_column"))
        implied = {as_label(name): name for name in (*info.data.get("protected", ()), *own) if name}
        listed = set(map(as_label, segments))
        return *segments, *(name for key, name in implied.items() if key not in listed)

    @field_validator("bands")
    @classmethod
    def _inner_edges(cls, bands: tuple[float, ...] | None, info: ValidationInfo) -> tuple[float, ...] | None:
        """Keep the edges between bands, whether or not 0 and 1 were written."""
        if bands is None:
            return None
        if any(low >= high for low, high in pairwise(bands)):
            raise ValueError("must rise. List the edges between bands, such as [0.01, 0.05, 0.2]")
        # The store gives a scorecard's edges back as the probabilities that they became.
        is_stored = all(0 < edge < 1 for edge in bands) and not info.data.get("grades")
        edges = tuple(map(points.edge, bands)) if (points := _points_of(info)) and not is_stored else bands
        if "predictions" in info.data and not all(0 <= edge <= 1 for edge in edges):
            raise ValueError("must lie from 0 to 1. If they are a scorecard's, set `predictions.points`")
        return tuple(sorted(edge for edge in edges if 0 < edge < 1))

    @field_validator("costs")
    @classmethod
    def _cutoff_as_probability(cls, costs: Costs, info: ValidationInfo) -> Costs:
        points, cutoff = _points_of(info), costs.current_cutoff
        if points:
            edge = None if cutoff is None else points.edge(cutoff)
            costs = costs.model_copy(update={"current_cutoff": edge})
            costs._points = points
        elif cutoff is not None and "predictions" in info.data:
            _PlainCutoff(current_cutoff=cutoff)
        return costs

    @model_validator(mode="after")
    def _a_grade_a_band(self) -> Self:
        if self.grades and len(self.grades) != len(self.bands or ()) + 1:
            raise ValueError(
                f"has {len(self.grades)} `grades`, so `bands` must list the {len(self.grades) - 1} edges between them"
            )
        if len(set(self.grades)) < len(self.grades):
            raise ValueError("lists a name twice in `grades`. Give each band its own")
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        settings = dump(self)
        if points := self.predictions.points:
            if settings.get("bands"):
                settings["bands"] = [points.of(edge) for edge in reversed(settings["bands"])]
            if cutoff := settings.get("costs", {}).get("current_cutoff"):
                settings["costs"]["current_cutoff"] = points.of(cutoff)
        return settings

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        given = {key for key in ("quantile", "bands", "variables") if getattr(self, key) is not None}
        given |= {f"costs.{key}" for key in self.costs.model_dump(exclude_defaults=True)}
        given |= {f"outcomes.{key}" for key in self.outcomes.model_dump(exclude_defaults=True)}
        given |= {f"predictions.{key}" for key in self.predictions.model_dump(exclude_defaults=True)}
        given |= {f'outcomes.missing = "{self.outcomes.missing}"'}
        if wrong := sorted(given & foreign_settings(self.kind)):
            raise ValueError(f"is a {kind_in_words(self.kind)} model, which takes no `{wrong[0]}`. Remove it")
        return self

    @model_validator(mode="after")
    def _joinable(self) -> Self:
        ours, theirs = self.predictions.id, self.outcomes.id
        if self.outcomes.path and (not ours or len(ours) != len(theirs)):
            raise ValueError(
                "joins two tables. Set `predictions.id` and `outcomes.id` to the same number of columns"
            )
        return self

    @property
    def outputs(self) -> tuple[str, ...]:
        """Its classes or quantiles, if it has several."""
        return tuple(self.predictions.output_columns)

    @property
    def shared_drift(self) -> Drift:
        """The whole and each of its outputs get an equal share of the false alarms."""
        share = self.drift.false_alarms_per_year / (len(self.outputs) + 1)
        return self.drift.model_copy(update={"false_alarms_per_year": share})

    def of_output(self, name: str) -> Self:
        """One output, as a model in its own right. Limits and inputs are the whole's."""
        outputs = KINDS[self.kind].outputs
        assert outputs
        alone = {"value": self.predictions.output_columns[name], "output": None, "outputs": ()}
        predictions = self.predictions.model_copy(update=alone)
        # Quantiles are rival answers to one decision, which the whole makes.
        costs = self.costs if outputs.are_exclusive else Costs()
        own = {
            "kind": outputs.each.name,
            "predictions": predictions,
            "drift": self.shared_drift,
            "costs": costs,
        }
        return self.model_copy(update={**own, "limits": {}, "features": (), **outputs.settings(name)})

    @property
    def exact_edges(self) -> tuple[float, ...]:
        """Scores at which the summary must be able to split rows exactly."""
        edges = {*(self.bands or ()), self.costs.current_cutoff, self.costs.formula_cutoff}
        edges.update(self.predictions.points.round_edges if self.predictions.points else ())
        return tuple(sorted(edge for edge in edges if edge is not None))

    @property
    def grades_by_risk(self) -> tuple[str, ...]:
        """`grades` are written in the order of `bands`, where a scorecard's worst comes first."""
        return self.grades[::-1] if self.predictions.points else self.grades

    @property
    def version_segment(self) -> str | None:
        """`predictions.version`, as `segments` spells it."""
        version = self.predictions.version
        return version and next((name for name in self.segments if as_label(name) == as_label(version)), None)

    def is_protected(self, segment: str | None) -> bool:
        """Whether its slices are those of a `protected` column, alone or crossed with others."""
        return _is_made_of(segment, self.protected)

    def is_by_lead(self, segment: str | None) -> bool:
        """Whether each of its slices holds the forecasts of one lead."""
        return _is_made_of(segment, [lead] if (lead := self.predictions.lead_column) else [])


def _is_made_of(segment: str | None, names: Sequence[str]) -> bool:
    columns = {segment or "", *(segment or "").split(CROSS)}
    return not set(map(as_label, names)).isdisjoint(map(as_label, columns))


class Config(FleetPolicy):
    models: Annotated[dict[str, Model], Field(min_length=1)]
    output: Location = Field(default=Path(DEFAULT_OUTPUT), validate_default=True)
    timezone: str = "UTC"
    cluster: Column | None = None
    schedule: str = "0 6 * * *"

    @field_validator("models")
    @classmethod
    def _folder_names(cls, models: dict[str, Model]) -> dict[str, Model]:
        for name in models:
            if len(name) > 60 or not name.replace("_", "").replace("-", "").isalnum():
                raise ValueError(f"names a model {name!r}. Use up to 60 letters, digits, _ and -")
        if len({name.casefold() for name in models}) < len(models):
            raise ValueError("has names that differ only in case, and may share a folder. Rename one")
        return models

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone. Use a name such as "Europe/London"') from None
        return name

    @model_validator(mode="after")
    def _tell_sources_of_output(self) -> Self:
        for model in self.models.values():
            model.predictions._output = model.outcomes._output = self.output
        return self

    def store_folder(self, model: str) -> Path:
        return self.output / "store" / model

    @property
    def reports_folder(self) -> Path:
        return self.output / "reports"
