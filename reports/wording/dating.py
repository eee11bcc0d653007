"""What a row's day is: the day on which it was predicted or, with leads, the day that it is for."""

from calibrant.monitor.config import Model


def made(*models: Model) -> str:
    """Between "predictions" and their days."""
    leads = [bool(model.predictions.lead_column) for model in models]
    return "for targets dated" if all(leads) else "dated" if any(leads) else "made"


def days_heading(model: Model) -> str:
    return "Target dates" if model.predictions.lead_column else "Predictions made"


def batch_dates(model: Model) -> str:
    return "target dates" if model.predictions.lead_column else "scoring dates"
