"""The base of every table of the config, and the types of value that several share."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _ordered(days: tuple[date, date]) -> tuple[date, date]:
    if days[0] > days[1]:
        raise ValueError("ends before it starts. Write the first day, then the last")
    return days


ONE_OR_MANY = BeforeValidator(_listed)

Column = Annotated[str, Field(min_length=1)]
Columns = Annotated[tuple[Column, ...], ONE_OR_MANY]
Positive = Annotated[float, Field(gt=0, strict=True)]
Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(gt=0, strict=True)]
Span = Annotated[tuple[date, date], AfterValidator(_ordered)]


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested tables, under its dotted key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
