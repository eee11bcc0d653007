"""`calibrant serve`"""

import hashlib
import os
import re
import signal
from contextlib import ExitStack, suppress

from filelock import FileLock, Timeout

from calibrant.cli.options import DEFAULT_CONFIG, ConfigFile
from calibrant.cli.output import stdout
from calibrant.flows.discovery import is_api_configured
from calibrant.flows.local_server import local_server
from calibrant.flows.schedule import refuse_if_not_cron, serve_schedule
from calibrant.flows.server import refuse_if_unreachable
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError


def serve(*, config: ConfigFile = DEFAULT_CONFIG, port: int = 4200, name: str | None = None) -> None:
    """Run the night's job on the config's `schedule`, until Ctrl-C.

    Parameters
    ----------
    port
        The port of the local server, which starts when no Prefect API is configured. 0 takes a free one.
    name
        The deployment's name in Prefect. The default is made from the config's path and its models.
    """
    settings, path = load_config(config), config.absolute()
    refuse_if_not_cron(settings)
    # Two configs under one name would replace each other's schedule on a shared server.
    digest = hashlib.sha256(os.fsencode(path) + repr(sorted(settings.models)).encode()).hexdigest()[:6]
    name = re.sub(r"[^\w-]+", "-", name or f"{path.parent.name}-{digest}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        settings.output.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(settings.output / ".serve.lock", timeout=0))
        except Timeout:
            raise UsageError(
                f"Another `calibrant serve` writes to {settings.output}. Stop it first."
            ) from None
        if is_api_configured():
            refuse_if_unreachable()
            server = "Using the configured Prefect API."
        else:
            stdout.print("No Prefect API is configured. Starting a local server.")
            server = f"Prefect UI: {stack.enter_context(local_server(port))}"
        ready = f"{server}\nServing calibrant/{name} at {settings.schedule!r}, {settings.timezone}. Ctrl-C stops it."
        serve_schedule(path, settings, name, lambda: stdout.print(ready, soft_wrap=True))
