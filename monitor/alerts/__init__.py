"""The ledger of incidents, and their announcement."""

from calibrant.monitor.alerts.delivery import Receipt, check_channels, deliver, notify_failure, send_test
from calibrant.monitor.alerts.identity import identify, record
from calibrant.monitor.alerts.ledger import read_incidents
from calibrant.monitor.alerts.messages import Announcement

__all__ = [
    "Announcement",
    "Receipt",
    "check_channels",
    "deliver",
    "identify",
    "notify_failure",
    "read_incidents",
    "record",
    "send_test",
]
