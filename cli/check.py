"""`calibrant check`"""

import os
from datetime import date

from rich.text import Text

from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile, Flag, ModelName
from calibrant.cli.output import stderr, stdout
from calibrant.flows.night import checked_as_of
from calibrant.monitor.alerts import check_channels, send_test
from calibrant.monitor.config import Config
from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import UsageError
from calibrant.monitor.locations import is_remote
from calibrant.monitor.onboarding.joins import Remark
from calibrant.monitor.onboarding.rehearsal import Rehearsal, rehearse
from calibrant.monitor.text import printable


def check(
    *,
    config: ConfigFile = DEFAULT_CONFIG,
    model: ModelName = None,
    as_of: date | None = None,
    notify: Flag = False,
) -> int:
    """Find mistakes in the config, the sources and the channels. Nothing is stored.

    Parameters
    ----------
    as_of
        The last day the check may know about, as YYYY-MM-DD. The default is yesterday.
    notify
        Send a test message to each channel.
    """
    settings = load_config(config)
    names, as_of = select_models(settings, model), checked_as_of(settings, as_of)
    _refuse_if_unusable(settings)
    passed = []
    for name in names:
        with stderr.status(f"{name}: reading the sources"):
            rehearsal = rehearse(settings, name, as_of)
        passed.append(_print(name, rehearsal))
    if settings.notify.urls or notify:
        passed.append(_print("Channels", _try_channels(settings, notify)))
    else:
        stdout.print("No channel is set under [notify], so incidents will show only in the reports.")
    stdout.print("Ready for `calibrant run`." if all(passed) else "Mend the faults, then check again.")
    return 0 if all(passed) else 1


def _refuse_if_unusable(settings: Config) -> None:
    if not is_remote(settings.output):  # a bucket can be tried only by writing to it
        nearest = next(folder for folder in (settings.output, *settings.output.parents) if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise UsageError(
                f"{nearest} is not a folder that can be written to. Set `output` to one that is."
            )
    if "schedule" in settings.model_fields_set:  # Prefect takes a second to import
        from calibrant.flows.schedule import refuse_if_not_cron

        refuse_if_not_cron(settings)


def _try_channels(settings: Config, send: bool) -> Rehearsal:
    if not settings.notify.urls:
        return Rehearsal((), (Remark("There is no channel to send to. Add `urls` under [notify]."),))
    receipts = (send_test if send else check_channels)(settings.notify)
    sound = tuple(str(receipt) for receipt in receipts if not receipt.failure)
    return Rehearsal(sound, tuple(Remark(str(receipt)) for receipt in receipts if receipt.failure))


def _print(name: str, found: Rehearsal) -> bool:
    passed = not any(remark.is_fault for remark in found.remarks)
    stdout.print(
        Text.assemble((name, "bold"), ": ", ("passed", "bold green") if passed else ("failed", "bold red"))
    )
    for fact in found.facts:
        stdout.print(f"  {printable(fact)}", soft_wrap=True)
    for remark in found.remarks:
        label = ("Fault", "red") if remark.is_fault else ("Warning", "yellow")
        stderr.print(Text.assemble("  ", label, ": ", printable(remark.message)), soft_wrap=True)
    return passed
