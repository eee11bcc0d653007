"""Sending through Apprise. A URL is a secret, and no part of one but its scheme leaves this module."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any
from urllib.error import HTTPError

from calibrant.monitor.errors import CalibrantError
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.policy import Notify, Route, channel_key
from calibrant.reports.delivery.messages import Message, split

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Chat services act on `@here` and `<!channel>`. A zero-width space leaves them as text.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!#]|https?:|mailto:)")
_VERBATIM = ("json", "xml", "form", "mailto")

# A service that answers after we stop waiting has the message, and would be sent it again every night.
REPLY_SECONDS = 60.0

_withheld: ContextVar[list[str]] = ContextVar("withheld_log")


class ChannelError(CalibrantError):
    """Its message never holds the URL."""


class Channel:
    def __init__(self, place: int, written: str, routes: Sequence[Route] = ()) -> None:
        hint = re.match(rf"\w+(?=://)|{_VARIABLE.pattern}", written)
        self.name = f"channel {place} ({hint[0]})" if hint else f"channel {place}"
        self.key, self._written = channel_key(written), written
        self._routes = routes

    def wants(self, kind: IncidentKind, model: str | None, owner: str = "") -> bool:
        """With no `model`, whether it does for any."""
        return any(
            route.takes(kind) and (model is None or route.covers(model, owner)) for route in self._routes
        )

    def url(self) -> str:
        for name in _VARIABLE.findall(self._written):
            if not os.environ.get(name, "").strip():
                raise ChannelError(f"the variable {name} is not set. Set it where Calibrant runs")
        return _VARIABLE.sub(lambda match: os.environ[match[1]], self._written).strip()

    @cached_property
    def client(self) -> Any:
        """Apprise, holding this one service. It contacts nothing until `send`."""
        import apprise  # costs half a second, and most nights have nothing to say

        # Without the logo, which readers' apps would fetch from another site.
        asset = apprise.AppriseAsset(
            app_id="Calibrant",
            app_desc="Calibrant",
            image_url_mask="",
            image_url_logo="",
            service_timeout=5 * REPLY_SECONDS,
        )
        client, url = apprise.Apprise(asset=asset), self.url()
        with _discreetly():
            valid = client.add(url)
        if not valid:
            raise ChannelError("Apprise cannot read its URL. Compare it with https://appriseit.com/services/")
        if len(client) > 1:
            raise ChannelError("it holds several URLs. Give each its own place in `notify.urls`")
        return client

    @property
    def is_pager(self) -> bool:
        return "map" in self.client[0].template_args.get("action", {}).get("values", ())

    def send(self, message: Message) -> None:
        """Raises unless the service accepts all of it, in as many parts as its length limit calls for."""
        from apprise import OverflowMode

        # Never cut off what still does not fit.
        self._default("overflow", "overflow_mode", OverflowMode.SPLIT)
        self._default("rto", "socket_read_timeout", REPLY_SECONDS)
        self._default("cto", "socket_connect_timeout", REPLY_SECONDS)  # which SMTP uses for replies too
        if self.is_pager:
            self._default("action", "action", "map")  # or PagerDuty pages again for a closing
            self._default("dedup", "dedup", message.title)  # or GoAlert cannot find the alert to close
            self._default("entity_id", "entity_id", message.title)  # or Splunk On-Call merges all alerts
        if self.client[0].protocol == "json":
            records = json.dumps([each.record for each in message.notices], default=str)
            self.client[0].payload_extras["incidents"] = json.loads(records)
        for body in split(
            message, lambda body: self._is_in_url("overflow") or self._fits(message.title, body)
        ):
            self._post(message, self._inert(body))

    def visit(self) -> None:
        """For a watchdog, which takes a plain GET."""
        from urllib.request import urlopen

        if not (url := self.url()).startswith(("https://", "http://")):
            raise ChannelError(
                "it is not a web address. Give the https:// address that the watchdog listens on"
            )
        try:
            urlopen(url, timeout=REPLY_SECONDS).close()
        except Exception as error:  # noqa: BLE001 (its text may quote the URL)
            cause = "did not answer"
            if isinstance(error, HTTPError):
                cause = f"answered with HTTP {error.code}"
                error.close()
            raise ChannelError(f"it {cause}. Check its URL") from None

    def _fits(self, title: str, body: str) -> bool:
        """Measured at its longest: with the title, in bytes, and escaped for the service's markup."""
        from apprise.conversion import convert_between

        service = self.client[0]
        text = f"# {title}\n\n{self._inert(body)}"
        text = convert_between("text", service.resolve_format("text"), text)  # type: ignore[no-untyped-call]
        is_short = not service.body_maxlen or len(text.encode(errors="replace")) <= service.body_maxlen
        return is_short and not 0 < service.body_max_line_count < len(text.splitlines())

    def _inert(self, body: str) -> str:
        return body if self.client[0].protocol in _VERBATIM else _MENTION.sub("\\g<0>\u200b", body)

    def _post(self, message: Message, body: str) -> None:
        with _discreetly() as log:
            if self.client.notify(body, message.title, message.level, body_format="text"):
                return
        status = re.search(r"error=([1-5]\d\d)\b", " ".join(log))
        cause = f"answered with HTTP {status[1]}" if status else "did not answer, or refused the message"
        raise ChannelError(f"it {cause}. Check its URL, then try `calibrant check --notify`")

    def _default(self, option: str, attribute: str, value: object) -> None:
        if hasattr(self.client[0], attribute) and not self._is_in_url(option):
            setattr(self.client[0], attribute, value)

    def _is_in_url(self, option: str) -> bool:
        return bool(re.search(f"[?&]{option}=", self.url()))


def channels(notify: Notify) -> list[Channel]:
    """A URL that is listed twice is one channel."""
    listed = [
        (secret.get_secret_value().strip(), route) for route in notify.every_route for secret in route.urls
    ]
    urls = [url for url, _ in listed]
    return [
        Channel(urls.index(url) + 1, url, [route for its, route in listed if its == url])
        for url in dict.fromkeys(urls)
    ]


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
