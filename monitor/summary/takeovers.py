"""The days on which one version of a model took over from another."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from itertools import groupby
from typing import NamedTuple

import polars as pl

TAKEOVER_SHARE = 0.9  # of a day's live rows. An even split never reaches it by chance.
TAKEOVER_ROWS = 20  # nor does a canary, on days of a few rows
OUTAGE_DAYS = 7  # a shadow that has scored alone for longer was promoted


class Release(NamedTuple):
    """A rollback is one too. A version of None stands for the rows that have none."""

    day: date
    version: str | None
    replaces: str | None


class StandIn(NamedTuple):
    """A shadow that went on scoring on these days, while the live version did not."""

    version: str
    days: tuple[date, ...]


def find_releases(cells: pl.LazyFrame, column: str) -> tuple[Release, ...]:
    """From cells of `bins` that are sliced by the version's `column`."""
    counts = cells.filter(segment=column).group_by("day", "value").agg(pl.sum("n"))
    counts = counts.with_columns(dominates=pl.col("n") >= TAKEOVER_SHARE * pl.sum("n").over("day"))
    leaders = counts.sort("day", "n", "value").unique("day", keep="last", maintain_order=True).collect()
    if leaders.is_empty():
        return ()
    releases, live = [], leaders["value"][0]
    for (version, dominates), run in groupby(
        leaders.to_dicts(), lambda day: (day["value"], day["dominates"])
    ):
        days = list(run)
        if dominates and version != live and sum(day["n"] for day in days) >= TAKEOVER_ROWS:
            releases.append(Release(days[0]["day"], version, live))
            live = version
    return tuple(releases)


def find_stand_ins(
    cells: pl.LazyFrame, pairs: pl.LazyFrame, column: str, confirmed: date
) -> Iterator[StandIn]:
    """The brief takeovers of a version that was a shadow just before and, unless they go on, just after.

    At first a promotion looks the same. It is known by lasting, or by a reference that begins, as `confirmed`, with it.
    """
    releases = find_releases(cells, column)
    if not releases:
        return
    live = set(cells.filter(segment=column).select("day", "value").unique().collect().rows())
    shadowing = set(pairs.select("day", "challenger").unique().collect().rows())
    days = sorted({day for day, _ in live})
    for day, version, _ in releases:
        others = [each for each in days if (each, version) not in live]
        before = max((each for each in others if each < day), default=date.min)
        after = min((each for each in others if each > day), default=date.max)
        spell = tuple(each for each in days if before < each < after)
        is_shadow = (before, version) in shadowing and (after == date.max or (after, version) in shadowing)
        if (
            version
            and is_shadow
            and (spell[-1] - spell[0]).days < OUTAGE_DAYS
            and not before < confirmed < after
        ):
            yield StandIn(version, spell)


def find_lone_issuer(
    issues: Collection[date], last_issues: Mapping[str, date], shadows: Collection[str], confirmed: date
) -> StandIn | None:
    """The same by day of issue, since the live version's old forecasts go on covering the days after it stops."""
    last_live = max((day for version, day in last_issues.items() if version not in shadows), default=date.max)
    spell = tuple(sorted(day for day in issues if day > last_live))
    if not spell or (spell[-1] - spell[0]).days >= OUTAGE_DAYS or last_live < confirmed:
        return None
    return StandIn(max(last_issues, key=last_issues.__getitem__), spell)
