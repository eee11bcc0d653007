"""What a numeric model's metrics say, in plain words."""

from collections.abc import Mapping
from typing import Any

from calibrant.monitor.text import number

HEAVY_TAILS = 1.5  # RMSE ÷ MAE is 1.25 for normal errors and 1.41 for exponential ones
STRONG, WEAK = 0.7, 0.3  # correlations
SMALL_ERROR = 0.2  # RMSE as a share of the mean outcome


def reading(record: Mapping[str, Any], quantile: float | None = None) -> tuple[str, ...]:
    """Sentences on one row of `metrics`; none when nothing stands out.

    A model that forecasts a `quantile` is meant to be biased, and is not faulted for it.
    """
    level, bias, mae, rmse, r, r2 = (
        record[name] for name in ("mean_outcome", "bias", "mae", "rmse", "pearson", "r2")
    )
    sentences = []
    if mae and rmse > HEAVY_TAILS * mae:
        sentences.append(f"RMSE is {rmse / mae:.1f} times MAE: a few large misses make up much of the error.")
    if r is None or r2 is None:
        return tuple(sentences)
    # 1 − r² is the error that would remain after the best straight-line correction.
    if r >= STRONG and 1 - r2 > 1.5 * (1 - r**2) + 1e-9 and quantile is None:
        fault = f"runs {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average"
        if bias**2 < 0.5 * rmse**2 * (r**2 - r2) / (1 - r2):
            fault = "is on the wrong scale"
        sentences.append(f"The direction is right (r = {r:.2f}), but the model is biased: it {fault}.")
    if r < WEAK and rmse <= SMALL_ERROR * abs(level):
        sentences.append(
            f"The range is right, but the model does not track the outcomes (r = {number(r, 2)})."
        )
    if r2 < 0 and quantile is None:
        sentences.append("Always predicting the mean outcome would have had a smaller error.")
    return tuple(sentences)
