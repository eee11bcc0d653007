"""`calibrant demo`"""

import shutil
from pathlib import Path

from calibrant.cli.demo_data import write_demo_data
from calibrant.cli.output import stderr
from calibrant.cli.run import run
from calibrant.flows.night import checked_as_of
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError


def demo(folder: Path = Path("calibrant-demo"), /, *, prefect: bool = True) -> int:
    """Write simulated data and a config for four models, and run the monitor on them.

    Parameters
    ----------
    folder
        Where to put the data, the config and the reports.
    prefect
        Run as a Prefect flow. Without it the same steps run in process, and sooner.
    """
    config, text = folder / "calibrant.toml", Path(__file__).with_name("demo.toml").read_bytes()
    is_earlier_demo = config.is_file() and config.read_bytes() == text
    if folder.exists() and not is_earlier_demo and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds files that are not an unedited demo. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    config.write_bytes(text)
    settings = load_config(config)
    for made in (folder / "data", settings.output):
        shutil.rmtree(made, ignore_errors=True)
    stderr.print(
        f"Writing simulated data for a loan, a fraud, a demand and a ticket model to {folder}", soft_wrap=True
    )
    last_day = checked_as_of(settings, None)
    write_demo_data(folder / "data", last_day)
    return run(config=config, as_of=last_day, prefect=prefect)
