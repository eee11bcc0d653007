"""Sending through Apprise. A URL is a secret, and no part of one but its scheme leaves this module."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, cast

from calibrant.monitor.alerts.messages import Message
from calibrant.monitor.config import Notify
from calibrant.monitor.errors import CalibrantError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Chat services act on `@here` and `<!channel>`. A zero-width space leaves them as text.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!#]|https?:|mailto:)")
_VERBATIM = ("json", "xml", "form", "mailto")

_withheld: ContextVar[list[str]] = ContextVar("withheld_log")


class ChannelError(CalibrantError):
    """Its message never holds the URL."""


@dataclass(frozen=True)
class Channel:
    """`key` is from the URL as written, so the secret in a variable can change without repeats."""

    name: str
    key: str
    written: str = field(repr=False)

    def url(self) -> str:
        for name in _VARIABLE.findall(self.written):
            if not os.environ.get(name, "").strip():
                raise ChannelError(f"the variable {name} is not set. Set it where Calibrant runs")
        return _VARIABLE.sub(lambda match: os.environ[match[1]], self.written).strip()


def channels(notify: Notify) -> list[Channel]:
    found: dict[str, Channel] = {}
    for place, secret in enumerate(notify.urls, 1):
        written = secret.get_secret_value().strip()
        hint = re.match(rf"\w+(?=://)|{_VARIABLE.pattern}", written)
        name = f"channel {place} ({hint[0]})" if hint else f"channel {place}"
        found.setdefault(written, Channel(name, hashlib.sha256(written.encode()).hexdigest()[:8], written))
    return list(found.values())


class Sender:
    """A channel made ready, which contacts nothing until `send`."""

    def __init__(self, channel: Channel) -> None:
        url = channel.url()
        import apprise  # costs half a second, and most nights have nothing to say

        # Without the logo, which readers' apps would fetch from another site.
        asset = apprise.AppriseAsset(
            app_id="Calibrant", app_desc="Calibrant", image_url_mask="", image_url_logo=""
        )
        self._apprise = apprise.Apprise(asset=asset)
        with _discreetly():
            valid = self._apprise.add(url)
        if not valid:
            raise ChannelError("Apprise cannot read its URL. Compare it with https://appriseit.com/services/")
        if len(self._apprise) > 1:
            raise ChannelError("it holds several URLs. Give each its own place in `notify.urls`")
        self._service = cast(Any, self._apprise[0])
        self.pager = "map" in self._service.template_args.get("action", {}).get("values", ())
        if self.pager and not re.search(r"[?&]action=", url):
            self._service.action = "map"  # or PagerDuty pages again for a closing
        if not re.search(r"[?&]overflow=", url):
            self._service.overflow_mode = apprise.OverflowMode.TRUNCATE  # or a long message fails for ever

    def send(self, message: Message) -> None:
        verbatim = self._service.protocol in _VERBATIM
        body = message.body if verbatim else _MENTION.sub("\\g<0>\u200b", message.body)
        if hasattr(self._service, "entity_id"):  # Splunk On-Call would file all alerts as one
            self._service.entity_id = message.title
        with _discreetly() as log:
            if self._apprise.notify(body, message.title, message.level, body_format="text"):
                return
        status = re.search(r"error=([1-5]\d\d)\b", " ".join(log))
        cause = (
            f"it answered with HTTP {status[1]}" if status else "it did not answer, or refused the message"
        )
        raise ChannelError(f"{cause}. Check its URL, then try `calibrant check --notify`")


@contextmanager
def _discreetly() -> Iterator[list[str]]:
    """Apprise and its HTTP libraries log URLs. Hold back what this work logs, and no other thread's."""
    for logger in list(logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            logger.addFilter(_unless_withheld)
    token = _withheld.set([])
    try:
        yield _withheld.get()
    except Exception as error:  # noqa: BLE001 (its text may quote the URL)
        raise ChannelError(f"Apprise raised {type(error).__name__}. Check its URL") from None
    finally:
        _withheld.reset(token)


def _unless_withheld(record: logging.LogRecord) -> bool:
    if (log := _withheld.get(None)) is not None:
        log.append(record.getMessage())
    return log is None
