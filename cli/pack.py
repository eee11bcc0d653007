"""`calibrant pack`"""

from datetime import date
from typing import Annotated, Literal

from cyclopts import Parameter

from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile
from calibrant.cli.output import print_json, stderr, stdout
from calibrant.monitor.config_file import load_config, select_models
from calibrant.monitor.errors import DataError
from calibrant.monitor.metrics import with_design
from calibrant.monitor.metrics.stored import check_days
from calibrant.monitor.pack import Scope, gather_packs
from calibrant.monitor.store import read_history
from calibrant.monitor.text import printable
from calibrant.reports.pack import pack_record, write_document, write_workbook


def pack(
    *,
    first: Annotated[date, Parameter(name="--from", help="The first day of predictions.")],
    last: Annotated[date, Parameter(name="--to", help="The last.")],
    config: ConfigFile = DEFAULT_CONFIG,
    model: Annotated[
        list[str] | None, Parameter(help="Only this model. Repeat for more.", negative=())
    ] = None,
    format: Annotated[Literal["files", "json"], Parameter(help="json also prints the figures.")] = "files",
) -> None:
    """Write a period's back-tests for a risk committee, as a document and a workbook."""
    check_days(first, last)
    settings = load_config(config)
    names = select_models(settings, model)
    scopes = [
        Scope(with_design(read_history(settings, name)), settings.store_folder(name), first, last)
        for name in names
    ]
    if all(scope.days.is_empty() for scope in scopes):
        days = [day for scope in scopes for day in scope.history.days["day"]]
        raise DataError(
            f"No predictions are stored from {first} to {last}. Choose days from {min(days)} to {max(days)}."
        )
    packs = [each for scope in scopes for each in gather_packs(scope)]
    # A pack of some models must not replace that of all.
    chosen = "" if len(names) == len(settings.models) else "_" + "+".join(names)[:150]
    stem, folder = f"{first}_{last}{chosen}", settings.output / "packs"
    for path in (
        write_document(folder / f"{stem}.html", packs),
        write_workbook(folder / f"{stem}.xlsx", packs),
    ):
        (stderr if format == "json" else stdout).print(f"Wrote {printable(str(path))}", soft_wrap=True)
    if format == "json":
        print_json([pack_record(each) for each in packs])
