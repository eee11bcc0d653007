"""Say of each mistake in a config which key it is in, and how to mend it."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, get_args

from calibrant.monitor.config import Config
from calibrant.monitor.locations import may_hold_credentials
from calibrant.monitor.settings import Settings

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_MEANINGS = {
    "models": "a table for each model, such as [models.loans]",
    "kind": '"probability", "numeric" or "multiclass"',
    "horizon_days": "the days until an outcome is known, such as horizon_days = 90, or 0 if it is at once",
    "predictions": "a table with `path`, `time` and `value`",
    "outcomes": "a table with `value`, and with `path` and `id` if the outcomes are in another file",
    "path": "a Parquet file, glob or folder, a CSV file or a DuckDB file",
    "time": "the column that says when the prediction was made, or the date that a forecast is for",
    "value": 'the column that holds the prediction, or a table of them, such as { "0.1" = "p10", "0.9" = "p90" }',
    "reference": "a first and a last day, such as reference = [2026-01-01, 2026-03-31]",
    "exclude": "a list of first and last days, such as exclude = [[2026-12-24, 2026-12-26]]",
    "retired": "the last day on which predictions are due, such as retired = 2026-06-30",
    "amber": "a number, or a pair such as [0.9, 1.1]",
    "red": "a number, or a pair such as [0.8, 1.25]",
}
_SECRET = ("notify", "heartbeat", "report_url")

Keys = tuple[str, ...]


def mistakes(faults: "Sequence[ErrorDetails]", written: dict[str, Any]) -> list[str]:
    """One sentence or two for each. `written` is the file's content, before its defaults were shared out."""
    located: dict[tuple[Keys, type[Settings]], ErrorDetails] = {}
    for fault in faults:  # a setting of several types has a fault for each, and the first will do
        located.setdefault(_located(fault), fault)
    misspelt = {
        (*keys[:-1], _closest(keys, section))
        for (keys, section), fault in located.items()
        if fault["type"] == "extra_forbidden"
    }
    said = (
        _explained(fault, _as_written(keys, written), section)
        for (keys, section), fault in located.items()
        if not (fault["type"] == "missing" and keys in misspelt)
    )
    return list(dict.fromkeys(said))


def _located(fault: "ErrorDetails") -> tuple[Keys, type[Settings]]:
    """The keys that lead to the setting, less the types that pydantic tried, and the table that it is in."""
    names = [name for name in fault["loc"] if isinstance(name, str)]
    keys: list[str] = []
    section: type[Settings] = Config
    while names:
        keys.append(key := names.pop(0))
        annotation = section.model_fields[key].annotation if key in section.model_fields else None
        if names and get_args(annotation)[:1] == (str,) and _table_of(annotation):  # tables under free names
            keys.append(names.pop(0))
        inner = _table_of(annotation)
        if not (names and inner):
            break
        section = inner
    return tuple(keys), section


def _table_of(annotation: Any) -> type[Settings] | None:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_table_of, get_args(annotation))), None)


def _as_written(keys: Keys, written: dict[str, Any]) -> Keys:
    """A setting that a model took from the defaults is to be mended there, once."""

    def has(path: Keys) -> bool:
        table: Any = written
        for key in path:
            table = table.get(key) if isinstance(table, dict) else None
        return table is not None

    default = ("defaults", *keys[2:])
    return default if keys[:1] == ("models",) and keys[2:] and has(default) and not has(keys) else keys


def _explained(fault: "ErrorDetails", keys: Keys, section: type[Settings]) -> str:
    where, meaning = ".".join(keys) or "The config", _MEANINGS.get("".join(keys[-1:]))
    match fault["type"]:
        case "extra_forbidden":
            return f"{where} is not a setting. {_suggestion(keys, section)}"
        case "missing" if isinstance(fault["loc"][-1], str):
            return f"{where} is missing. Add {meaning or 'it'}."
        case "value_error":
            return f"{where} {fault['ctx']['error']}."
    need = fault["msg"].replace("Input should", "It must")
    if fault["type"] in ("model_type", "dict_type"):
        need = f"It must be a table: [{where}]"
    given = fault["input"]
    is_secret = keys[0] in _SECRET or may_hold_credentials(str(given))
    found = "is wrong" if is_secret or isinstance(given, dict) else f"is {_toml(given)}"
    return f"{where} {found}. {need}." + (f" Write {meaning}." if meaning and keys[-1] != "kind" else "")


def _toml(value: Any) -> str:
    return repr(value) if isinstance(value, str) else str(value).lower()


def _closest(keys: Keys, section: type[Settings]) -> str:
    return "".join(get_close_matches(keys[-1], section.model_fields, 1))


def _suggestion(keys: Keys, section: type[Settings]) -> str:
    if close := _closest(keys, section):
        return f"Did you mean `{close}`?"
    if homes := [name for name, other in _tables(Config) if keys[-1] in other.model_fields]:
        return f"Move it to {' or '.join(f'[{name}]' if name else 'the top of the file' for name in homes)}."
    return f"Remove it, or use one of: {', '.join(section.model_fields)}."


def _tables(section: type[Settings], name: str = "") -> Iterator[tuple[str, type[Settings]]]:
    yield name, section
    for key, field in section.model_fields.items():
        if inner := _table_of(field.annotation):
            free_name = ".NAME" if get_args(field.annotation)[:1] == (str,) else ""
            yield from _tables(inner, f"{name}.{key}{free_name}".lstrip("."))
