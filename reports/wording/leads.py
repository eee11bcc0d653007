"""Words for a finding that came to one lead after another."""

from calibrant.monitor.config import Model
from calibrant.monitor.findings import Finding
from calibrant.monitor.slices import Slice
from calibrant.reports.formats import joined, listed
from calibrant.reports.wording.drift import LISTED


def at_every_lead(finding: Finding) -> str:
    """It opens the message, whose figures are those of one lead."""
    if finding.now_in is None or finding.now_in == finding.parts[0].slice:
        return ""
    return f"Every lead {'was' if finding.closed else 'is'} affected."


def at_other_leads(finding: Finding, model: Model) -> str:
    """Those that its foremost part does not name, in the order that it reached them."""
    others = [
        part
        for part in sorted(finding.parts, key=lambda part: part.opened)
        if model.is_by_lead(part.slice.segment) and part.slice != finding.parts[0].slice
    ]
    current = [part.slice for part in others if finding.closed or not part.closed]
    over = [part.slice for part in others if part.slice not in current]
    return joined(
        f"It has been found for {_named(current)} too." if current else "",
        f"It is over for {_named(over)}." if over else "",
    )


def _named(slices: list[Slice]) -> str:
    names = [*map(str, dict.fromkeys(slices))]
    if len(names) > LISTED + 1:
        names[LISTED:] = [f"{len(names) - LISTED} more leads"]
    return listed(names)
