"""Faults a user can mend. Each message names the cause and the remedy."""


class CalibrantError(Exception):
    """Shown as a message, never as a traceback."""

    exit_status = 1


class UsageError(CalibrantError):
    """The config or the command line is wrong."""

    exit_status = 2


class DataError(CalibrantError):
    """The data or the store cannot give a trustworthy figure."""


class NothingDueError(DataError):
    """Forecasts have been issued, but all are for days to come. It is no fault in a model that is new."""


class SourceBusyError(DataError):
    """A source cannot be read just now, and may be readable in a moment."""


class SourceChangedError(DataError):
    """A source changed while it was being read, so all that was read of it must be read again."""
