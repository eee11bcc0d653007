"""Whole-process time and memory, beside baselines from the same run: python benchmarks/speed [PART]...

The parts are small, rivals, large, huge, night, commands, shapes and prefect. All but huge run by default.
"""

import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from datetime import timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from shapes import SHAPES
from timing import CALIBRANT, Timing, prefect_server, show, timed
from workload import FIRST_DAY, draw, write_files, write_nights, write_other_layouts

BASELINES = [sys.executable, Path(__file__).with_name("baselines.py")]
SKETCHES = ("sketch_polars", "sketch_duckdb")
RIVALS = {
    "nannyml": (30, "nannyml==0.13.1", "statsmodels", "pandas<3", "pyarrow"),
    "evidently": (3, "evidently==0.7.23", "pandas<3", "pyarrow"),
}
AGREEMENT = {"n": 0, "bias": 1e-9, "brier": 1e-9, "log_loss": 1e-9, "ece": 1e-9, "auc": 0.005}
LAYOUTS = {"files": "one file a side", "partitions": "day partitions", "duckdb": "DuckDB tables"}


def night_command(config: Path, days: int) -> list:
    return [*CALIBRANT, "run", "--config", config, "--as-of", FIRST_DAY + timedelta(days - 1)]


def first_run(config: Path, days: int, repeats: int) -> Timing:
    output = config.parent / "calibrant-output"
    return timed(night_command(config, days), repeats, lambda: shutil.rmtree(output, ignore_errors=True))


def check_agreement(folder: Path, baseline: str, slice_days: int = 30 * 47) -> None:
    command = [*CALIBRANT, "metrics", "--config", folder / "files.toml", "--by", "day", "--format", "csv"]
    ours = pl.read_csv(subprocess.check_output(command), infer_schema_length=None)
    ours = ours.with_columns(pl.col("value").fill_null("all"), day="period")
    theirs = pl.read_csv(folder / f"{baseline}.csv")
    both = ours.join(theirs, on=["day", "value"])
    assert both.height == theirs.height == slice_days
    gaps = {name: (both[name] - both[f"{name}_right"]).abs().max() for name in AGREEMENT if name in theirs}
    assert all(gap <= AGREEMENT[name] for name, gap in gaps.items()), gaps
    print(f"  agrees with {baseline} on {both.height:,} slice-days; largest gap in AUC {gaps['auc']:.1e}")


def small(folder: Path) -> None:
    write_files(folder, 30, 100_000)
    ours = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000: calibrant run", ours)
    for name in ("floor", *SKETCHES, "polars", "pandas"):
        show(f"  {name}", timed([*BASELINES, name, folder], 1 if name == "pandas" else 3), ours)
    check_agreement(folder, "pandas")


def rivals(folder: Path) -> None:
    """Each in an environment of its own, which uv downloads once."""
    write_files(folder, 30, 100_000)
    ours = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000: calibrant run", ours)
    for name, (days, *packages) in RIVALS.items():
        uv, python = [sys.executable, "-m", "uv", "--quiet"], folder / name / "bin" / "python"
        subprocess.run([*uv, "venv", "--python", sys.executable, folder / name], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True
        )
        timing = timed([python, Path(__file__).with_name("rivals.py"), name, folder, days])
        show(f"  {packages[0]}, {days} of the days", timing, ours)
        check_agreement(folder, name, days * 47)


def large(folder: Path) -> None:
    write_files(folder, 30, 1_000_000)
    write_other_layouts(folder)
    timings = defaultdict(list)
    for is_first in (True, False, False):  # in turns, since a shared machine's speed drifts over minutes
        for name in ("floor", "polars", *(SKETCHES if is_first else ())):
            timings[name].append(timed([*BASELINES, name, folder]))
        for layout, words in LAYOUTS.items():
            timings[f"calibrant run, {words}"].append(first_run(folder / f"{layout}.toml", 30, 1))
            if is_first:
                check_agreement(folder, "polars")
    for words, found in timings.items():
        show(f"30 x 1M: {words}", min(found), min(timings["floor"]))


def huge(folder: Path) -> None:
    for days in (30, 100):
        write_files(folder / str(days), days, 1_000_000)
        write_other_layouts(folder / str(days))
    for layout, words in LAYOUTS.items():
        thirty, hundred = (first_run(folder / str(days) / f"{layout}.toml", days, 1) for days in (30, 100))
        show(f"100 x 1M, {words}; ratio per row to 30 x 1M", hundred, Timing(thirty.seconds * 100 / 30, 0))


def night(folder: Path) -> None:
    write_nights(folder, 731, 100_000)
    config, nights = folder / "nights.toml", {}
    for days in (182, 365, 730):
        # Only what had been written by that night is in the source.
        later = folder / "later"
        for file in [*folder.glob("later/*/*"), *folder.glob("predictions/*"), *folder.glob("events/*")]:
            is_due = file.stem < str(FIRST_DAY + timedelta(days - 2))
            target = (folder if is_due else later) / file.parent.name / file.name
            if target != file:
                target.parent.mkdir(parents=True, exist_ok=True)
                file.rename(target)
        timed(night_command(config, days - 2))
        for tonight in (days - 1, days):
            for file in list(later.glob(f"*/{FIRST_DAY + timedelta(tonight - 1)}.parquet")):
                file.rename(folder / file.parent.name / file.name)
            nights[days] = timed(night_command(config, tonight))
        show(f"a night with {days} days in the store", nights[days], nights[182])
        if days == 365:
            show("  the same night again", timed(night_command(config, days)), nights[days])
            for command in (
                "metrics",
                "metrics --by day --format json",
                "incidents",
                "cutoff",
                "recalibrate",
            ):
                timing = timed([*CALIBRANT, *command.split(), "--config", config], 2)
                show(f"  calibrant {command}", timing, nights[days])


def commands(folder: Path) -> None:
    folder.mkdir()
    imports = timed([sys.executable, "-c", "import polars"], 5)
    show("importing polars", imports)
    show("  calibrant --help", timed([*CALIBRANT, "--help"], 5), imports)
    for rows, kind in product((1_000, 3_000_000), ("probability", "numeric")):
        table, file = draw(np.arange(rows), rows, 0), folder / "scored.parquet"
        noise = np.random.default_rng(1).lognormal(0, 0.3, rows)
        (table.with_columns(y=table["p"] * noise) if kind == "numeric" else table).write_parquet(file)
        scoring = [sys.executable, Path(__file__).with_name("scoring.py")]
        theirs, ours = (
            Timing(float(subprocess.check_output([*scoring, name, file, kind], stderr=subprocess.DEVNULL)), 0)
            for name in ("sklearn", "calibrant")
        )
        show(f"{rows:,} rows, {kind}: pandas and scikit-learn", theirs)
        show("  evaluate() on a frame", ours, theirs)
        options = f"--prediction p --outcome y --segment region --kind {kind}".split()
        whole = timed([*CALIBRANT, "evaluate", file, *options], 2)
        show("  calibrant evaluate; ratio to importing polars", whole, imports)


def shapes(folder: Path) -> None:
    usual = None
    for number, (words, write) in enumerate(SHAPES.items()):
        config, days = write(folder / str(number))
        timing = first_run(config, days, 1)
        show(words, timing, usual)
        usual = usual or timing


def prefect(folder: Path) -> None:
    write_files(folder, 30, 100_000)
    plain = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000 in process", plain)
    with prefect_server(folder / "home"):
        show("  as a flow on a running server", first_run(folder / "files.toml", 30, 3), plain)


PARTS = {part.__name__: part for part in (small, rivals, large, huge, night, commands, shapes, prefect)}

for name in sys.argv[1:] or [name for name in PARTS if name != "huge"]:
    with tempfile.TemporaryDirectory() as scratch:
        PARTS[name](Path(scratch, name))
