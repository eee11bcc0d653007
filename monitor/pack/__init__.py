"""The figures that a model risk committee and a supervisor ask for. docs/pack.md gives each formula."""

from calibrant.monitor.pack.figures import ModelPack, gather_packs
from calibrant.monitor.pack.migration import Migration
from calibrant.monitor.pack.scope import Missing, Scope

__all__ = ["Migration", "Missing", "ModelPack", "Scope", "gather_packs"]
