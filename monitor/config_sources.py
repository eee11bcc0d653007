"""The settings of a model's `predictions` and `outcomes`: where the tables are, and what their columns hold."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import KINDS, KindName
from calibrant.monitor.kinds.outputs import MOST_OUTPUTS, output_column
from calibrant.monitor.kinds.scorecard import Scaling
from calibrant.monitor.locations import is_remote, location
from calibrant.monitor.settings import (
    ONE_OR_MANY,
    Column,
    Columns,
    Positive,
    Settings,
)
from calibrant.monitor.text import as_label

TARGET_DATE, DAYS_AHEAD = "target_date", "days_ahead"  # the names of a forecast's columns that are worked out

LeadUnit = Literal["hours", "days", "weeks", "months"]
Missing = Literal["unknown", "negative", "zero", "ignore"]


def _located(value: Any, as_path: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Path:
    """A relative path starts at the config file."""
    if isinstance(value, str | PathLike) or is_remote(value):
        value = location(str(value))
    if is_remote(value):
        return cast(Path, value)
    path: Path = (info.context or {}).get("folder", Path.cwd()) / as_path(value).expanduser()
    return path


Labels = Annotated[tuple[Annotated[str, BeforeValidator(as_label)], ...], ONE_OR_MANY]
Location = Annotated[Path, WrapValidator(_located), PlainSerializer(str)]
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
        if self.issued and as_label(self.issued) == as_label(self.time):
            raise ValueError("has one column as `time` and `issued`. Set `time` to the date that is forecast")
        own = {as_label(name) for name in (self.issued, self.lead) if name}
        if own and (not self.id or own & set(map(as_label, self.id))):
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
        if self.output and (not self.id or as_label(self.output) in map(as_label, self.id)):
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
        return [f"id_{i}" for i, name in enumerate(self.id) if as_label(name) == as_label(self.time)]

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
    if len(set(map(as_label, named.values()))) < len(value):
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
