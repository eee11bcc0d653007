"""The pack as JSON."""

from importlib.metadata import version

import numpy as np

from calibrant.monitor.kinds import kind_in_words
from calibrant.monitor.pack import Migration, Missing, ModelPack
from calibrant.reports.formats import Record
from calibrant.reports.pack import governance
from calibrant.reports.pack.migration import band_names
from calibrant.reports.pack.model import advice_text
from calibrant.reports.pack.summary import settings_of

_ALWAYS = "backtests", "ranking", "concentration", "vintages", "migration"
_OF_ONE_ROW = "ranking", "ranking_in_segments"


def pack_record(pack: ModelPack) -> Record:
    """A table that cannot be given is null, beside its NAME_reason."""
    scope = pack.scope
    record: Record = {
        "model": scope.history.name,
        "output": scope.history.output,
        "status": pack.assessment.status,
        "first": scope.first,
        "last": scope.last,
        "as_of": scope.history.as_of,
        "version": version("calibrant"),
        "settings": settings_of(pack),
        "incidents": governance.incident_records(pack),
        "acknowledgements": governance.acknowledgement_records(pack),
        "limits": governance.limit_records(pack),
        "changes": governance.change_records(pack),
        "advice": advice_text(pack),
    }
    inapplicable = dict.fromkeys(_ALWAYS, Missing(f"a {kind_in_words(scope.model.kind)} model has none"))
    parts = {**inapplicable, **pack.tables, **({"migration": pack.migration} if pack.migration else {})}
    for name, part in parts.items():
        if isinstance(part, Missing):
            record |= {name: None, f"{name}_reason": str(part)}
        elif isinstance(part, Migration):
            record[name] = _migration(part, band_names(pack))
        else:
            record[name] = part.row(0, named=True) if name in _OF_ONE_ROW else part.to_dicts()
    return record


def _migration(found: Migration, bands: list[str]) -> Record:
    counts = {name: getattr(found, name).astype(int).tolist() for name in ("counts", "defaults", "exits")}
    lower, upper = found.bandwidths
    figures: Record = {"mwb_lower": lower, "mwb_upper": upper, "z": found.z, "p_values": found.p_values}
    defined = {name: np.where(np.isnan(x), np.array(None), x).tolist() for name, x in figures.items()}
    return {"first": found.first, "last": found.last, "bands": bands, **counts, **defined}
