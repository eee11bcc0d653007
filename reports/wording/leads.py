"""Words for a finding that came to one lead after another."""

from calibrant.monitor.config import Model
from calibrant.monitor.findings import Finding
from calibrant.reports.formats import listed
from calibrant.reports.wording.drift import LISTED


def at_other_leads(finding: Finding, model: Model) -> str:
    """Those that its foremost part does not name, in the order that it reached them."""
    if not finding.parts:
        return ""
    slices = dict.fromkeys(part.slice for part in sorted(finding.parts, key=lambda part: part.opened))
    names = [
        str(each) for each in slices if model.is_by_lead(each.segment) and each != finding.parts[0].slice
    ]
    if len(names) > LISTED + 1:
        names[LISTED:] = [f"{len(names) - LISTED} more leads"]
    return f"It has been found for {listed(names)} too." if names else ""
