"""Read `calibrant.toml`."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from calibrant.monitor.config import Config, Notify, written_kind
from calibrant.monitor.config_mistakes import mistakes
from calibrant.monitor.errors import UsageError
from calibrant.monitor.kinds import KINDS, KindName, foreign_settings


def load_config(path: Path | str) -> Config:
    path = Path(path)
    settings = _read_toml(path)
    if unsettled := list(_unsettled(settings)):
        raise UsageError(
            f'{path} still has "?" for {", ".join(unsettled)}. The comment above each says how to settle it.'
        )
    try:
        return Config.model_validate(_with_defaults(settings), context={"folder": path.absolute().parent})
    except ValidationError as error:
        found = mistakes(error.errors(), settings)
        numbered = " ".join(f"({number}) {mistake}" for number, mistake in enumerate(found, 1))
        raise UsageError(
            f"{path} has {len(found)} mistakes. {numbered}" if found[1:] else f"{path}: {found[0]}"
        ) from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def channels_despite_faults(path: Path) -> Notify:
    """Whom to tell that the rest of the config is broken."""
    with suppress(UsageError, ValidationError, AttributeError):
        written = _read_toml(path).get("notify", {})
        with suppress(ValidationError):
            return Notify.model_validate(written)
        return Notify(urls=written.get("urls", ()))  # the mistake is in a route
    return Notify()


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}. Give the config with --config, write one with "
            "`calibrant init`, or see an example with `calibrant demo`."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Put text in quotes, and a path with backslashes in single ones."
        ) from None


def _unsettled(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The keys that `init` could not fill in."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _unsettled(value, f"{prefix}{key}.")
        elif value == "?":
            yield prefix + key


def _with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Each model takes those of the `defaults` that it does not set, and that its kind can use."""
    settings, models = dict(settings), settings.get("models")
    if not isinstance(defaults := settings.pop("defaults", {}), dict):
        raise UsageError("defaults must be a table: [defaults].")
    if isinstance(models, dict):
        settings["models"] = {}
        for name, own in models.items():
            kind = written_kind(_merged(defaults, own, frozenset())) if isinstance(own, dict) else None
            foreign = _foreign(kind) if kind else frozenset()
            settings["models"][name] = _merged(defaults, own, foreign)
    return settings


def _foreign(kind: KindName) -> frozenset[str]:
    """The keys that only other kinds take, and limits on the metrics that only they have."""
    metrics = {name for other in KINDS.values() for name in other.metrics} - KINDS[kind].metrics.keys()
    return foreign_settings(kind) | {f"limits.{name}" for name in metrics}


def _merged(defaults: Any, own: Any, foreign: frozenset[str], prefix: str = "") -> Any:
    if not (isinstance(defaults, dict) and isinstance(own, dict)):
        return own
    merged = dict(own)
    for key, default in defaults.items():
        if prefix + key not in foreign:
            merged[key] = _merged(
                default,
                own.get(key, {} if isinstance(default, dict) else default),
                foreign,
                f"{prefix}{key}.",
            )
    return merged


def select_models(config: Config, names: str | Sequence[str] | None) -> list[str]:
    """In the config's order. With no names, every model."""
    wanted = [names] if isinstance(names, str) else names or config.models
    if unknown := [name for name in wanted if name not in config.models]:
        raise UsageError(f"There is no model {unknown[0]!r}. Choose from: {', '.join(config.models)}.")
    return [name for name in config.models if name in wanted]
