"""Other monitors on the same rows. Run as: rivals.py nannyml|evidently FOLDER DAYS

Each computes fewer metrics than Calibrant, per day and slice, and writes its AUC to FOLDER/NAME.csv.
"""

import os
import sys
from pathlib import Path

os.environ.update(NML_DISABLE_USAGE_LOGGING="1", DO_NOT_TRACK="1")  # both report usage by default

import pandas as pd

SEGMENTS = ("channel", "region", "product")


def slices(folder: Path, days: int):
    sides = (pd.read_parquet(folder / f"{side}.parquet") for side in ("predictions", "outcomes"))
    rows = next(sides).merge(next(sides), on="id").assign(everything="all")
    rows["day"] = pd.to_datetime(rows["day"])
    rows = rows[rows["day"] < rows["day"].min() + pd.Timedelta(days=days)]
    rows = rows.assign(flagged=(rows["p"] >= 0.1).astype(int))
    for column in ("everything", *SEGMENTS):
        yield from rows.groupby(column)


def nannyml(folder: Path, days: int):
    from nannyml import PerformanceCalculator

    for value, rows in slices(folder, days):
        calculator = PerformanceCalculator(
            metrics=["roc_auc", "business_value"],
            business_value_matrix=[[0, -1], [-10, 0]],
            problem_type="classification_binary",
            y_true="y",
            y_pred="flagged",
            y_pred_proba="p",
            timestamp_column_name="day",
            chunk_period="D",
        )
        is_reference = rows["day"] < rows["day"].min() + pd.Timedelta(days=days // 3)
        table = calculator.fit(rows[is_reference]).calculate(rows[~is_reference]).to_df()
        for day, auc in zip(table["chunk", "key"], table["roc_auc", "value"], strict=True):
            yield day, value, auc


def evidently(folder: Path, days: int):
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.metrics import LogLoss, RocAuc

    columns = DataDefinition(classification=[BinaryClassification(target="y", prediction_probas="p")])
    for value, rows in slices(folder, days):
        for day, of_day in rows.groupby("day"):
            data = Dataset.from_pandas(of_day[["y", "p"]].reset_index(drop=True), data_definition=columns)
            yield day.date(), value, Report([RocAuc(), LogLoss()]).run(data).dict()["metrics"][0]["value"]


if __name__ == "__main__":
    name, folder, days = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    found = {"nannyml": nannyml, "evidently": evidently}[name](folder, days)
    pd.DataFrame(found, columns=["day", "value", "auc"]).to_csv(folder / f"{name}.csv", index=False)
