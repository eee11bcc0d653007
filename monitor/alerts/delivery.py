"""Tell each channel what it has not heard. One channel's failure never stops another, or the run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from calibrant.monitor.alerts.channels import Channel, ChannelError, Sender, channels
from calibrant.monitor.alerts.ledger import Entry, read_ledger, write_ledger
from calibrant.monitor.alerts.messages import Announcement, Message, compose, unheard
from calibrant.monitor.config import Notify
from calibrant.monitor.incident import Incident
from calibrant.monitor.text import printable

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
        return f"Sent {self.sent:,} {'message' if self.sent == 1 else 'messages'} to {self.channel}."


def deliver(
    store_folder: Path,
    notify: Notify,
    *,
    events: Callable[[Announcement], object] | None = None,
    report: Path | None = None,
) -> tuple[Receipt, ...]:
    """Announce what `record` has opened and closed. A channel that is sound and up to date gives no receipt.

    `events` is one more channel, which hears of incidents one by one and fails by raising.
    """
    outbox = _Outbox(store_folder, read_ledger(store_folder) or [])
    footer = f"\n\nReport: {report}" if report else ""
    then = ". The next run will try again"
    receipts = [_attempt(channel.name, outbox.send(channel, footer), then) for channel in channels(notify)]
    if events:
        receipts.append(_attempt(_EVENTS, outbox.emit(events), then))
    return tuple(receipt for receipt in receipts if receipt.sent or receipt.failure)


def notify_failure(notify: Notify, failures: Mapping[str, str]) -> tuple[Receipt, ...]:
    """One message for a failed run. `failures` gives the error of each model, or of the run as a whole."""
    lines = [printable(line) for name, error in failures.items() for line in f"{name}: {error}".splitlines()]
    return (
        _broadcast(notify, Message("Calibrant: the run failed", "\n".join(lines), "failure")) if lines else ()
    )


def send_test(notify: Notify) -> tuple[Receipt, ...]:
    # A warning, as openings are: some pagers drop anything milder.
    body = "This is a test. Incidents and failed runs will be announced here."
    return _broadcast(notify, Message("Calibrant: test message", body, "warning"))


def check_channels(notify: Notify) -> tuple[Receipt, ...]:
    """Whether each URL is set and well formed. Nothing is sent."""
    return _broadcast(notify)


def _broadcast(notify: Notify, *messages: Message) -> tuple[Receipt, ...]:
    def send(channel: Channel) -> Iterator[Message]:
        sender = Sender(channel)
        for message in messages:
            sender.send(message)
            yield message

    return tuple(_attempt(channel.name, send(channel)) for channel in channels(notify))


def _attempt(channel: str, sending: Iterator[object], then: str = "") -> Receipt:
    sent = 0
    try:
        for _ in sending:
            sent += 1
    except ChannelError as error:
        return Receipt(channel, sent, f"{error}{then}")
    return Receipt(channel, sent)


@dataclass
class _Outbox:
    store_folder: Path
    entries: list[Entry]

    def send(self, channel: Channel, footer: str) -> Iterator[Message]:
        channel.url()  # an unset variable is named on a quiet night, not first on the night that matters
        if unheard(self.entries, channel.key):
            sender = Sender(channel)
            for message in compose(self.entries, channel.key, pager=sender.pager):
                sender.send(replace(message, body=message.body + footer))
                self._heard(channel.key, message.title, *message.incidents)
                yield message

    def emit(self, events: Callable[[Announcement], object]) -> Iterator[Incident]:
        for incident in (entry.incident for entry in unheard(self.entries, _EVENTS)):
            try:
                events(Announcement(incident, "closed" if incident.closed else "opened"))
            except Exception as error:  # its text may hold the address of the server
                raise ChannelError(f"sending raised {type(error).__name__}. Check the server") from error
            self._heard(_EVENTS, "", incident)
            yield incident

    def _heard(self, channel: str, title: str, *incidents: Incident) -> None:
        """Saved after each message, so that a crash can repeat that one at most, and lose none."""
        ids = {incident.id for incident in incidents}
        for index, entry in enumerate(self.entries):
            if entry.incident.id in ids:
                told = {**entry.told, channel: title}
                if entry.incident.closed:
                    del told[channel]
                self.entries[index] = replace(entry, told=told)
        write_ledger(self.store_folder, self.entries)
