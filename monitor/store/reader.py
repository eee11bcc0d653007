"""Open a model's store as its history."""

from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.config import Config
from calibrant.monitor.config_file import select_models
from calibrant.monitor.errors import DataError
from calibrant.monitor.history import DAYS, DayStatus, History
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.store.cache import Cache
from calibrant.monitor.store.input_files import read_days
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.store.state import OUTLINE, OUTPUT_OUTLINE, read_state, scan_summary, scan_table
from calibrant.monitor.summary import ExtraEdges, Summary
from calibrant.monitor.summary.tables import PAIRS, SHADOW_KEYS
from calibrant.monitor.summary.takeovers import StandIn, find_releases, find_stand_ins

if TYPE_CHECKING:  # it brings DuckDB, which no reader of the store needs
    from calibrant.monitor.store.plan import Plan


def read_history(
    config: Config, name: str, folder: Path | None = None, *, is_locked: bool = False
) -> History:
    """`folder` is for a store other than the configured one. If the store `is_locked`, its cache is kept up."""
    folder, model = folder or config.store_folder(name), config.models[name]
    state = read_state(folder)
    if state is None:
        raise DataError(f"Nothing is stored for {name} in {folder}. Run `calibrant run` first.")
    wanted = MadeUnder.of(model, config.timezone)
    is_split_alike = (wanted.segments, wanted.bands) == (state.settings.segments, state.settings.bands)
    if not (wanted.means_the_same(state.settings) and is_split_alike):
        raise DataError(f"The settings of {name} have changed since its last run. Run `calibrant run` first.")
    pooled = state.days.filter(pl.col("status") != DayStatus.OUTDATED)
    made_under = {text: MadeUnder.from_json(text) for text in pooled["settings"].unique()}
    # Frozen days may hold segments that were since dropped.
    is_wanted = ALL_ROWS | pl.col("segment").is_in(model.segments) if len(made_under) > 1 else pl.lit(True)
    summary = scan_summary(folder, model.kind, pooled).map(lambda cells: cells.drop("part").filter(is_wanted))
    outline, *of_outputs = (
        scan_table(folder, model.kind, table, pooled).drop("part").filter(is_wanted)
        for table in (OUTLINE, *[OUTPUT_OUTLINE] * bool(model.outputs))
    )
    shadows = {name: cells for name, cells in summary.others.items() if name in SHADOW_KEYS}
    summary = Summary.of(
        model.kind, {name: cells for name, cells in summary.tables.items() if name not in shadows}
    )
    version, is_pooled = model.version_segment, pl.col("day").is_in(pooled["day"].implode())
    days = state.days.select(DAYS.names())
    stand_ins: tuple[StandIn, ...] = ()
    if version and PAIRS in shadows:
        confirmed = model.drift.reference[0] if model.drift.reference else date.min
        stand_ins = tuple(find_stand_ins(outline.filter(is_pooled), shadows[PAIRS], version, confirmed))
    if stand_ins:  # a shadow's rows must not pass for the live model's, which was silent
        is_live = ~pl.col("day").is_in([day for each in stand_ins for day in each.days])
        days, summary, outline = days.filter(is_live), summary.filter(is_live), outline.filter(is_live)
        shadows = {name: cells.filter(is_live) for name, cells in shadows.items()}
    edges = {day: made_under[text].edges for day, text in pooled.select("day", "settings").rows()}
    return History(
        name,
        model,
        state.as_of,
        days,
        replace(summary, extra_edges=ExtraEdges(model.exact_edges, edges), outputs=model.outputs),
        undated=(("no date", state.undated_rows),) if state.undated_rows else (),
        timezone=config.timezone,
        unused_outcomes=state.unused_outcomes,
        assumed_negative=state.assumed_negative,
        unknown_labels=state.unknown_labels,
        outline=outline,
        output_outline=next(iter(of_outputs), None),
        held_days=tuple(pooled.filter("held")["day"]),
        passed_over=state.passed_over,
        earlier_start=state.earlier_start,
        input_cells=partial(read_days, folder),
        daily_sums=Cache(folder, pooled.select("day", "part"), model.segments, is_locked),
        releases=find_releases(outline.filter(is_pooled), version) if version else (),
        stand_ins=stand_ins,
        shadows=shadows,
        issues=state.issues,
    )


def staged_history(plan: "Plan", days: pl.DataFrame) -> History:
    """Days that are yet to be committed, in outline alone."""
    model = plan.model
    cells = scan_table(plan.folder, model.kind, OUTLINE, days).join(days.lazy(), ["day", "part"], "semi")
    outline = cells.drop("part").filter(ALL_ROWS | pl.col("segment").is_in(model.segments))
    summary = Summary(model.kind, outline, pl.LazyFrame())
    return History(plan.name, model, plan.as_of, days.select(DAYS.names()), summary)


def stored_histories(config: Config, model: str | list[str] | None = None) -> list[History]:
    return [read_history(config, name) for name in select_models(config, model)]
