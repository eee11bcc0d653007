"""Tell each channel what it has not heard. One channel's failure never stops another, or the run."""

import hashlib
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import SecretStr

from calibrant.monitor.errors import CalibrantError
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.policy import Notify
from calibrant.monitor.text import counted, printable
from calibrant.reports.delivery.channels import Channel, ChannelError, channels
from calibrant.reports.delivery.messages import Announcement, Message, Outbox, compose, compose_pages
from calibrant.reports.delivery.news import Ledgers, Wants, is_live

_EVENTS = "Prefect events"


@dataclass(frozen=True)
class Receipt:
    """`sent` counts the messages that got through, before the `failure` if there was one."""

    channel: str
    sent: int = 0
    failure: str | None = None

    def __str__(self) -> str:
        if self.failure:
            return f"Could not notify {self.channel}: {self.failure}."
        if not self.sent:
            return f"The URL of {self.channel} is valid."
        return f"Sent {counted(self.sent, 'message')} to {self.channel}."


def deliver(
    outboxes: Sequence[Outbox],
    notify: Notify,
    *,
    events: Callable[[Announcement], object] | None = None,
    others: Sequence[Path] = (),
) -> tuple[Receipt, ...]:
    """Announce what `record` has opened and closed. A channel that is sound and up to date gives no receipt.

    `events` is one more channel, which hears of incidents one by one and fails by raising.
    `others` are the folders of models that did not run, with which a pager's alert may be shared.
    """

    def send(channel: Channel) -> Iterator[None]:
        channel.url()  # an unset variable is named on a quiet night, not first on the night that matters
        if news := ledgers.unheard(channel.key, channel.wants):
            if channel.is_pager:
                messages = compose_pages(news, channel.key, _tag, partial(is_live, folders, channel.key))
            else:
                messages = compose(news)
            for message in messages:
                channel.send(message)
                ledgers.heard(channel.key, channel.name, message.title, message.notices)
                yield

    def emit(events: Callable[[Announcement], object]) -> Iterator[None]:
        for notice in ledgers.unheard(_EVENTS, wanted[_EVENTS]):
            try:
                events(Announcement(notice.incident, "closed" if notice.incident.closed else "opened"))
            except Exception as error:  # its text may hold the address of the server
                raise ChannelError(f"sending raised {type(error).__name__}. Check the server") from error
            ledgers.heard(_EVENTS, _EVENTS, "", [notice])
            yield

    listeners, ledgers, receipts = channels(notify), Ledgers(), []
    folders = [*(outbox.folder for outbox in outboxes), *others]
    wanted: dict[str, Wants] = {channel.key: channel.wants for channel in listeners}
    wanted |= {_EVENTS: lambda *_: True} if events else {}
    with ExitStack() as locks:
        for outbox in sorted(outboxes, key=lambda each: each.model):  # two runs take the locks in one order
            try:
                ledgers.open(outbox, wanted, locks)
            except CalibrantError as error:
                receipts.append(Receipt(f"anyone of {outbox.model}", failure=str(error).removesuffix(".")))
        sendings = {channel.name: send(channel) for channel in listeners}
        sendings |= {_EVENTS: emit(events)} if events else {}
        receipts += [_attempt(name, each, ". The next run will try again") for name, each in sendings.items()]
    return tuple(receipt for receipt in receipts if receipt.sent or receipt.failure)


def notify_failure(
    notify: Notify,
    failures: Mapping[str, str],
    deployment: Path | None = None,
    owners: Mapping[str, str] | None = None,
) -> tuple[Receipt, ...]:
    """One message for a failed run. `failures` gives the error of each model, or of the run as a whole.

    `deployment` is the config file or the output folder, which tells this monitor from others on the channel.
    With `owners`, each model's, the failures are routed as broken data would be. Without, they concern every model.
    """
    footer = printable(f"Deployment: {deployment}") if deployment else ""
    receipts: list[Receipt] = []
    for channel in channels(notify):
        subjects = {name: (name, owners[name]) if owners else (None, "") for name in failures}
        if names := [name for name in failures if channel.wants(IncidentKind.DATA, *subjects[name])]:
            lines = (printable(line) for name in names for line in f"{name}: {failures[name]}".splitlines())
            message = Message("Calibrant: the run failed", "\n".join(lines), "failure", footer=footer)
            receipts += _broadcast([channel], message, _tag(deployment, *sorted(names)))
    return tuple(receipts)


def beat(heartbeat: SecretStr | None) -> tuple[Receipt, ...]:
    """Tell the watchdog that a run went well. Only a failure gives a receipt."""
    try:
        if heartbeat:
            Channel(0, heartbeat.get_secret_value()).visit()
    except ChannelError as error:
        return (Receipt("the heartbeat", failure=str(error)),)
    return ()


def send_test(notify: Notify) -> tuple[Receipt, ...]:
    # A warning, as openings are: some pagers drop anything milder.
    body = "This is a test. Incidents and failed runs will be announced here."
    return _broadcast(channels(notify), Message("Calibrant: test message", body, "warning"), _tag(Path.cwd()))


def check_channels(notify: Notify) -> tuple[Receipt, ...]:
    """Whether each URL is set and well formed. Nothing is sent."""
    return _broadcast(channels(notify))


def _tag(*origin: object) -> str:
    """Pagers merge alerts of one title, so theirs carry a mark of the machine and deployment that raised them."""
    return f"[{hashlib.sha256(ascii([socket.gethostname(), *map(str, origin)]).encode()).hexdigest()[:6]}]"


def _broadcast(
    listeners: Sequence[Channel], message: Message | None = None, tag: str = ""
) -> tuple[Receipt, ...]:
    def send(channel: Channel) -> Iterator[None]:
        if channel.client and message:  # the first refuses a URL that is unset or malformed
            channel.send(replace(message, title=f"{message.title} {tag}") if channel.is_pager else message)
            yield

    return tuple(_attempt(channel.name, send(channel)) for channel in listeners)


def _attempt(channel: str, sending: Iterator[None], then: str = "") -> Receipt:
    """`sending` yields once for each message that got through."""
    sent = 0
    try:
        for _ in sending:
            sent += 1
    except CalibrantError as error:  # the channel's, or the store's as it notes what was heard
        return Receipt(channel, sent, f"{str(error).removesuffix('.')}{then}")
    return Receipt(channel, sent)
