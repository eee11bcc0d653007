"""The settings of a monitoring policy: limits on metrics, and who hears of what."""

import hashlib
import math
import re
from datetime import date, timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal, Self, cast

from pydantic import Field, SecretStr, field_validator, model_validator

from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.kinds import Declared, Kind, kind_of
from calibrant.monitor.settings import ONE_OR_MANY, Count, Settings, Span

PSI = "psi"

Urls = Annotated[tuple[SecretStr, ...], ONE_OR_MANY]
Names = Annotated[tuple[str, ...], ONE_OR_MANY]
Number = Annotated[float, Field(strict=True)]
Better = Literal["lower", "higher"] | None
Severity = Literal["high", "low"]

_LOW = IncidentKind.MISCALIBRATION, IncidentKind.EARLY_WARNING, IncidentKind.CUTOFF


def severity_of(kind: IncidentKind) -> Severity:
    return "low" if kind in _LOW else "high"


def channel_key(written: str) -> str:
    """From the URL as written, so the secret in a variable can change without repeats."""
    return hashlib.sha256(written.strip().encode()).hexdigest()[:8]


def limitable(kind: Kind) -> dict[str, Better]:
    """What a limit can be set on, and which way each is better."""
    return {name: metric.better for name, metric in kind.metrics.items()} | {PSI: "lower"}


class Limit(Settings):
    """One number bounds a metric on its bad side, and a pair on both. It is judged on `days`, or on `rows` if more."""

    amber: Number | tuple[Number, Number] | None = None
    red: Number | tuple[Number, Number] | None = None
    days: Annotated[Count, Field(le=3_650)] = 30
    rows: Count = 500

    @model_validator(mode="after")
    def _bounds_something(self) -> Self:
        if self.amber is None and self.red is None:
            raise ValueError("needs `amber`, `red` or both")
        if any(isinstance(pair, tuple) and pair[0] >= pair[1] for pair in (self.amber, self.red)):
            raise ValueError("has a pair that does not rise. Write the lowest value, then the highest")
        return self

    def allowed(self, colour: Literal["amber", "red"], better: Better) -> tuple[float, float]:
        """The lowest and the highest value that stay clear of this colour."""
        bound: float | tuple[float, float] | None = getattr(self, colour)
        if bound is None or isinstance(bound, tuple):
            return bound or (-math.inf, math.inf)
        return (bound, math.inf) if better == "higher" else (-math.inf, bound)


class ModelPolicy(Settings):
    """The keys of a model that say what it is to the team, and change none of its sums."""

    description: str = ""
    owner: str = ""
    limits: dict[str, Limit] = Field(default_factory=dict)
    exclude: tuple[Span, ...] = ()
    retired: date | None = None

    if TYPE_CHECKING:
        horizon_days: int

    @model_validator(mode="after")
    def _limits_fit_metrics(self) -> Self:
        known = limitable(kind_of(cast(Declared, self)))
        for name, limit in self.limits.items():
            if name not in known:
                choices = ", ".join(get_close_matches(name, known) or known)
                raise ValueError(f"sets a limit on `{name}`, which is not one of its metrics. Try: {choices}")
            if not known[name] and float in (type(limit.amber), type(limit.red)):
                raise ValueError(
                    f"gives one number as a limit on `{name}`, which can be too low or too high. "
                    "Give a pair: [lowest, highest]"
                )
            amber, red = limit.allowed("amber", known[name]), limit.allowed("red", known[name])
            if -math.inf < amber[0] < red[0] or red[1] < amber[1] < math.inf:
                raise ValueError(f"has a limit on `{name}` that is red before it is amber. Swap the two")
        return self

    def excludes(self, day: date) -> bool:
        return any(first <= day <= last for first, last in self.exclude)

    def has_retired(self, as_of: date) -> bool:
        return self.retired is not None and as_of > self.retired

    def has_ended(self, as_of: date) -> bool:
        """It has retired, and its last outcomes fell due before this day."""
        return self.has_retired(as_of - timedelta(self.horizon_days))


class Route(Settings):
    """Its channels hear of what meets every condition that it sets."""

    urls: Annotated[Urls, Field(min_length=1)]
    models: Names = ()
    owners: Names = ()
    kinds: Annotated[tuple[IncidentKind, ...], ONE_OR_MANY] = ()
    severity: Severity | None = None

    def covers(self, model: str, owner: str) -> bool:
        is_named = not self.models or any(fnmatchcase(model, pattern) for pattern in self.models)
        return is_named and (not self.owners or owner in self.owners)

    def takes(self, kind: IncidentKind) -> bool:
        return (not self.kinds or kind in self.kinds) and self.severity in (None, severity_of(kind))

    @model_validator(mode="after")
    def _takes_something(self) -> Self:
        if not any(map(self.takes, IncidentKind)):
            raise ValueError(f"has a route none of whose `kinds` is {self.severity}. Remove its `severity`")
        return self


class Notify(Settings):
    urls: Urls = ()
    routes: Annotated[tuple[Route, ...], ONE_OR_MANY] = ()

    @property
    def every_route(self) -> tuple[Route, ...]:
        """`urls` is a route with no conditions."""
        return (Route(urls=self.urls), *self.routes) if self.urls else self.routes


class FleetPolicy(Settings):
    """The keys at the top of the config that say who is told of a run."""

    notify: Notify = Notify()
    report_url: str | None = None
    heartbeat: SecretStr | None = None

    @field_validator("report_url")
    @classmethod
    def _public_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s@?#]+", url):
            raise ValueError("must be the https:// address of the reports folder, with no password or query")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _routes_lead_somewhere(self) -> Self:
        """A misspelt name would leave a channel silent, which looks like health."""
        models: dict[str, ModelPolicy] = getattr(self, "models", {})
        for number, route in enumerate(self.notify.routes, 1):
            unknown = [
                owner for owner in route.owners if all(owner != each.owner for each in models.values())
            ]
            unknown += [name for name in route.models if not any(fnmatchcase(each, name) for each in models)]
            if unknown or not any(route.covers(name, model.owner) for name, model in models.items()):
                what = f"names {unknown[0]!r}, which " if unknown else ""
                raise ValueError(f"has a route (number {number}) that {what}fits no model. Mend or remove it")
        return self
