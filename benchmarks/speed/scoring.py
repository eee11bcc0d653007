"""Score one table by one segment. Run as: scoring.py calibrant|sklearn FILE KIND

It prints the seconds that a call takes on a frame in memory, once the imports are done.
"""

import sys
from timeit import repeat


def calibrant(file: str, kind: str):
    import polars as pl

    from calibrant.monitor import evaluate

    rows = pl.read_parquet(file)
    return lambda: evaluate(rows, "p", "y", kind=kind, segments=["region"]).metrics


def sklearn(file: str, kind: str):
    """The chief figures only, with no intervals and no checks of the input."""
    import pandas as pd
    from scipy.stats import ks_2samp, pearsonr, spearmanr
    from sklearn import metrics
    from sklearn.isotonic import IsotonicRegression

    def figures(p, y) -> list:
        found = [
            score(y, p)
            for score in (metrics.mean_absolute_error, metrics.mean_squared_error, metrics.r2_score)
        ]
        found += [pearsonr(p, y), spearmanr(p, y)]
        if kind == "numeric":
            return [*found, metrics.median_absolute_error(y, p), metrics.mean_absolute_percentage_error(y, p)]
        found += [
            metrics.log_loss(y, p, labels=[0, 1]),
            metrics.roc_auc_score(y, p),
            ks_2samp(p[y == 1], p[y == 0]),
        ]
        return [*found, metrics.mean_squared_error(y, IsotonicRegression().fit_transform(p, y))]

    rows = pd.read_parquet(file)
    return lambda: [
        figures(part["p"].to_numpy(), part["y"].to_numpy())
        for _, part in (("all", rows), *rows.groupby("region"))
    ]


if __name__ == "__main__":
    print(min(repeat(globals()[sys.argv[1]](*sys.argv[2:]), number=1, repeat=2)))
