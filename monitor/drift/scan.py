"""The whole alarm as a pure function of counts."""

from dataclasses import dataclass
from math import log

from calibrant.monitor.config import Drift
from calibrant.monitor.drift.baseline import Baseline, fit_baseline, reference_steps
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.episodes import Episode, find_episodes
from calibrant.monitor.drift.evidence import Evidence, gather_evidence
from calibrant.monitor.drift.standing import find_standing
from calibrant.monitor.drift.tally import Floats, ratio


@dataclass(frozen=True)
class Scan:
    baselines: list[Baseline]
    evidence: Evidence | None
    drifts: list[Episode]
    standing: list[Episode]

    def expected(self, measure: int) -> Floats:
        """By step and slice, with what the checks learned beyond the baseline, such as a weekly rhythm."""
        assert self.evidence
        baseline, slices = self.baselines[measure], self.evidence.slices
        usual = self.evidence.noise.usual[:, 2 * measure * slices :][:, :slices]
        weight = baseline.tally[1].sum(axis=0)
        beyond = usual[:, :1] + usual * (1 - ratio(weight, weight[:, :1]))
        expected: Floats = baseline.expected.sum(axis=0) + beyond * weight
        return expected.clip(0, baseline.rows.sum(axis=0))


def scan(counts: Counts, reference: int | None, settings: Drift, reuse: float = 1) -> Scan:
    """The first `reference` steps are the reference. With None, only miscalibration is sought."""
    rules = settings.false_alarms_per_year, log(settings.tolerance)
    if reference is None:
        return Scan([], None, [], find_standing(counts, len(counts.days) + 2, [], reuse, *rules))
    ready = reference_steps(counts, reference)
    baselines = [fit_baseline(counts, measure, ready) for measure in range(len(counts.events))]
    evidence = gather_evidence(counts, baselines, ready, *rules)
    drifts = find_episodes(evidence, counts.days, counts.columns)
    return Scan(baselines, evidence, drifts, find_standing(counts, reference, drifts, reuse, *rules))
