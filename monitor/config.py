"""The settings of `calibrant.toml`, validated."""

from collections.abc import Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_serializer,
    model_validator,
)

from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import KINDS, KindName, foreign_settings, kind_name
from calibrant.monitor.kinds.outputs import MOST_OUTPUTS, output_column
from calibrant.monitor.kinds.scorecard import Scaling
from calibrant.monitor.locations import is_remote, location
from calibrant.monitor.policy import FleetPolicy, ModelPolicy
from calibrant.monitor.policy import Notify as Notify
from calibrant.monitor.settings import (
    ONE_OR_MANY,
    Column,
    Columns,
    Count,
    Positive,
    Probability,
    Settings,
    Span,
)
from calibrant.monitor.slices import CROSS

MAX_SEGMENTS = 20
MAX_FEATURES = 1_000
MAX_GRADES = 30
DEFAULT_OUTPUT = "calibrant-output"
TARGET_DATE, DAYS_AHEAD = "target_date", "days_ahead"  # the names of a forecast's columns that are worked out

LeadUnit = Literal["hours", "days", "weeks", "months"]
Missing = Literal["unknown", "negative", "zero", "ignore"]


def _label_text(value: Any) -> str:
    return str(value).strip().lower()


def _located(value: Any, as_path: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Path:
    """A relative path starts at the config file."""
    if isinstance(value, str | PathLike) or is_remote(value):
        value = location(str(value))
    if is_remote(value):
        return cast(Path, value)
    path: Path = (info.context or {}).get("folder", Path.cwd()) / as_path(value).expanduser()
    return path


Labels = Annotated[tuple[Annotated[str, BeforeValidator(_label_text)], ...], ONE_OR_MANY]
Location = Annotated[Path, WrapValidator(_located), PlainSerializer(str)]
Cost = Positive | Column
Score = Annotated[float, Field(strict=True)]


class Source(Settings):
    """Where a table is and how to read it."""

    path: Location | None = None
    table: Column | None = None
    query: Column | None = None
    where: Column | None = None
    id: Columns = ()
    date_format: Column | None = None
    decimal_separator: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    _output: Path | None = PrivateAttr(None)

    @property
    def output_folder(self) -> Path | None:
        """That of the config that this came from, which is no part of any source."""
        return self._output

    @field_validator("encoding")
    @classmethod
    def _known_codec(cls, name: str) -> str:
        try:
            "".encode(name)
        except (LookupError, ValueError):
            raise UsageError(
                f'There is no `encoding` {name!r}. Use a name such as "utf-8", "cp1252" or "utf-16".'
            ) from None
        return name


class Points(Settings, Scaling):
    score: Score
    odds: Positive
    double: Positive


class Predictions(Source):
    path: Location
    time: Column
    value: Column | dict[Column, Column]
    """One column, or the column of each output."""
    output: Column | None = None
    """In long form, where each output has a row of its own: the column that says which of `outputs` a row holds."""
    outputs: Labels = ()
    weight: Column | None = None
    observed: Column | None = None
    points: Points | None = None
    version: Column | None = None
    challengers: Columns = ()
    issued: Column | None = None
    lead: Column | None = None
    lead_unit: LeadUnit | None = None

    @model_validator(mode="before")
    @classmethod
    def _target_by_lead(cls, given: Any) -> Any:
        is_implied = isinstance(given, dict) and all(map(given.get, ("issued", "lead", "lead_unit")))
        return {"time": TARGET_DATE} | given if is_implied else given

    @model_validator(mode="after")
    def _whole_forecast(self) -> Self:
        if self.lead and not (self.issued or self.lead_unit):
            raise ValueError('sets `lead` alone. Add `issued`, or a `lead_unit` such as "days" or "weeks"')
        if self.lead_unit and not self.lead:
            raise ValueError("sets `lead_unit` but no `lead`. Name the column that holds the lead")
        if self.issued and _label_text(self.issued) == _label_text(self.time):
            raise ValueError("has one column as `time` and `issued`. Set `time` to the date that is forecast")
        own = {_label_text(name) for name in (self.issued, self.lead) if name}
        if own and (not self.id or own & set(map(_label_text, self.id))):
            raise ValueError(
                'has leads, so `id` must name the target, with no issue date or lead, as in ["store", "date"]'
            )
        return self

    @model_validator(mode="after")
    def _whole_long_form(self) -> Self:
        if bool(self.output) != bool(self.outputs):
            raise ValueError(
                'needs `output` and `outputs` together, as in output = "quantile" and outputs = [0.1, 0.5, 0.9]'
            )
        if self.output and not isinstance(self.value, str):
            raise ValueError(
                "sets `output`, so `value` must name one column. Or remove `output` and `outputs`"
            )
        if self.output and (not self.id or _label_text(self.output) in map(_label_text, self.id)):
            raise ValueError(
                "has a row for each output, so `id` must name the columns that tell one prediction from another, "
                f'without {self.output!r}, as in ["store", "date"]'
            )
        return self

    @property
    def lead_column(self) -> str | None:
        """None unless these are forecasts whose `time` is their target's."""
        return self.lead or (self.issued and DAYS_AHEAD)

    @property
    def output_columns(self) -> dict[str, str]:
        """By output. A table in long form has these columns once it is opened."""
        return (
            self.value
            if isinstance(self.value, dict)
            else {name: output_column(name) for name in self.outputs}
        )

    @property
    def columns(self) -> list[str]:
        """Those that hold predictions."""
        return list(self.output_columns.values()) or [str(self.value)]

    @property
    def dated_ids(self) -> list[str]:
        """Which of the rows' id columns repeat the `time`. What is left of an id without them is the account."""
        return [f"id_{i}" for i, name in enumerate(self.id) if _label_text(name) == _label_text(self.time)]

    @property
    def may_have_shadows(self) -> bool:
        return bool(self.challengers or (self.version and self.id))


class Outcomes(Source):
    value: Column | None = None
    time: Column | None = None
    positive: Labels = ()
    negative: Labels = ()
    missing: Missing = "unknown"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.path is None:
            if stray := sorted(self.model_fields_set & (set(Source.model_fields) - {"id"})):
                raise ValueError(f"sets `{stray[0]}` but no `path`. Add the path of the outcomes")
            if not (self.value or self.time):
                raise ValueError("needs `value`, the column of the predictions that holds the outcome")
        if not self.value and self.missing != "negative":
            raise ValueError('needs `value`, or `missing = "negative"` if it lists only the events')
        if self.positive and not self.value:
            raise ValueError("sets `positive` but no `value`. Name the column that holds the labels")
        if self.negative and not self.positive:
            raise ValueError("sets `negative` but no `positive`. Add the label of an event")
        if set(self.positive) & set(self.negative):
            raise ValueError("lists a label as both `positive` and `negative`. Keep it in one")
        return self

    @property
    def is_events_only(self) -> bool:
        return self.missing == "negative"

    @property
    def omits_zeros(self) -> bool:
        return self.missing == "zero"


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


def named_outputs(kind: KindName, value: str | dict[str, str]) -> str | dict[str, str]:
    """A `predictions.value` with its outputs in their one spelling and order. A `ValueError` says what is amiss."""
    outputs = KINDS[kind].outputs
    if outputs is None:
        if isinstance(value, dict):
            raise ValueError(
                'has a table as `value`. Name one column, or for classes set kind = "multiclass"'
            )
        return value
    if isinstance(value, str) or not 2 <= len(value) <= MOST_OUTPUTS:
        raise ValueError(
            f"needs a column for each of 2 to {MOST_OUTPUTS} {outputs.plural}, such as value = {outputs.example}"
        )
    named = {name: value[written] for written, name in outputs.named(value).items()}
    if len(set(map(_label_text, named.values()))) < len(value):
        raise ValueError(f"names a {outputs.noun} or a column twice in `value`. Give each its own")
    return named


def listed_outputs(kind: KindName, written: Sequence[object]) -> tuple[str, ...]:
    """The same for the `outputs` of a table in long form."""
    outputs = KINDS[kind].outputs
    if outputs is None:
        raise ValueError('sets `output`. Remove it, or for classes set kind = "multiclass"')
    names = tuple(dict.fromkeys(outputs.named(list(map(str, written))).values()))
    if not 2 <= len(names) == len(written) <= MOST_OUTPUTS:
        raise ValueError(f"must list 2 to {MOST_OUTPUTS} {outputs.plural} in `outputs`, each once")
    return names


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
        if len({name.strip().lower() for name in segments}) < len(segments):
            raise ValueError("lists a column twice. Remove the repeat")
        return segments

    @field_validator("segments")
    @classmethod
    def _with_implied(cls, segments: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        own = (getattr(info.data.get("predictions"), key, None) for key in ("version", "lead_column"))
        implied = {_label_text(name): name for name in (*info.data.get("protected", ()), *own) if name}
        listed = set(map(_label_text, segments))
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
            raise ValueError(f"is a {self.kind} model, which takes no `{wrong[0]}`. Remove it")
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
        return version and next(
            (name for name in self.segments if _label_text(name) == _label_text(version)), None
        )

    def is_protected(self, segment: str | None) -> bool:
        """Whether its slices are those of a `protected` column, alone or crossed with others."""
        return _is_made_of(segment, self.protected)

    def is_by_lead(self, segment: str | None) -> bool:
        """Whether each of its slices holds the forecasts of one lead."""
        return _is_made_of(segment, [lead] if (lead := self.predictions.lead_column) else [])


def _is_made_of(segment: str | None, names: Sequence[str]) -> bool:
    columns = {segment or "", *(segment or "").split(CROSS)}
    return not set(map(_label_text, names)).isdisjoint(map(_label_text, columns))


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
