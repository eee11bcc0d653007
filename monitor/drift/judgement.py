"""All that the alarm finds in the mature days, as a pure function of counts."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from calibrant.monitor.drift.faults import Fault, Rider, find_faults
from calibrant.monitor.drift.group import Episode, find_episodes
from calibrant.monitor.drift.harm import Harm
from calibrant.monitor.drift.kinds import KindSignals
from calibrant.monitor.drift.ranking import Ranking, judge_ranking
from calibrant.monitor.drift.scan import Scan, scan
from calibrant.monitor.drift.state import State, state_of
from calibrant.monitor.drift.watch import Watch

AnyEpisode = TypeVar("AnyEpisode", bound=Episode)


@dataclass(frozen=True)
class Judgement:
    """Until the reference is over, only the present state is judged."""

    state: State
    faults: list[Fault]
    scan: Scan | None = None
    drifts: list[Episode] = field(default_factory=list)
    improvements: list[Episode] = field(default_factory=list)
    ranking: Ranking | None = None
    riders: list[Rider] = field(default_factory=list)


def judge(watch: Watch, kind: KindSignals) -> Judgement:
    state = state_of(watch, kind.record(watch))
    if watch.reference > watch.steps:
        faults, riders = find_faults(state, [])
        return Judgement(state, _with_riders(faults, riders))
    scanned = scan(watch, kind.signals(watch))
    harm = Harm(scanned, state)
    changes = find_episodes(scanned, harm)
    drifts = [harm.while_it_lasts(each) for each in changes if each.is_harmful]
    faults, riders = find_faults(state, drifts)
    drifts = [drift for drift in drifts if not any(_came_first(fault, drift) for fault in faults)]
    improvements = _merged([each for each in changes if not each.is_harmful and harm.is_improvement(each)])
    ranking = judge_ranking(watch, kind.skill(watch), [*drifts, *faults])
    return Judgement(
        state,
        _with_riders(faults, riders),
        scanned,
        _with_riders(drifts, riders),
        improvements,
        ranking,
        riders,
    )


def _merged(improvements: list[Episode]) -> list[Episode]:
    """One that is dated back into an earlier one is the same change, which had only seemed to be over."""
    merged: list[Episode] = []
    for later in improvements:
        same = [
            each
            for each in merged
            if each.check == later.check and each.change * later.change > 0 and later.started <= each.ended
        ]
        merged = [each for each in merged if each not in same]
        merged.append(replace(later, started=min(each.started for each in (later, *same))))
    return merged


def _with_riders(episodes: list[AnyEpisode], riders: list[Rider]) -> list[AnyEpisode]:
    def with_riders(episode: AnyEpisode) -> AnyEpisode:
        checks = (fault.check for host, fault in riders if host is episode and fault.change * host.change > 0)
        return replace(episode, echoes=tuple(dict.fromkeys((*episode.echoes, *checks))))

    return [*map(with_riders, episodes)]


def _came_first(fault: Fault, drift: Episode) -> bool:
    """Whether the present state showed this drift before the scan for change did."""
    is_same = fault.is_drift and fault.check == drift.check and fault.change * drift.change > 0
    return is_same and bool(fault.is_open(drift.opened))
