"""Five two-class data sets of the UCI Machine Learning Repository."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deap_neat.json_files.documents import StrPath
from deap_neat.kernels.jit import Array


class DataSet(NamedTuple):
    openml_id: int
    n_features: int
    file_stem: str


DATA_SETS = {
    "breast-cancer": DataSet(15, 9, "breast-cancer-wisconsin"),
    "ionosphere": DataSet(59, 34, "ionosphere"),
    "parkinsons": DataSet(1488, 22, "parkinsons"),
    "pima": DataSet(37, 8, "pima-indians-diabetes"),
    "sonar": DataSet(40, 60, "sonar"),
}


def load_uci(name: str, folder: StrPath | None = None) -> tuple[Array, Array]:
    """Features, and labels of 0 and 1 in the sorted order of the originals. Rows with a missing
    value are dropped. The data comes from OpenML through scikit-learn; or from UCI's file in
    `folder`, named like `sonar.csv`, `sonar.data` or `sonar.all-data`."""
    if name not in DATA_SETS:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(DATA_SETS)}")
    if folder is None:
        from sklearn.datasets import fetch_openml

        X, labels = fetch_openml(data_id=DATA_SETS[name].openml_id, return_X_y=True, as_frame=False)
    else:
        X, labels = _read(DATA_SETS[name], Path(folder))
    classes, y = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(
            f"{name} should have 2 classes, but has {len(classes)}: {classes[:5].tolist()}"
        )
    is_complete = ~np.isnan(X := np.asarray(X, float)).any(axis=1)
    return X[is_complete], y[is_complete]


def _read(data_set: DataSet, folder: Path) -> tuple[Array, list[str]]:
    """The label is last, or under the heading `status`. A column of identifiers is skipped."""
    paths = [folder / (data_set.file_stem + suffix) for suffix in (".csv", ".data", ".all-data")]
    if not (path := next(filter(Path.is_file, paths), None)):
        raise FileNotFoundError(f"{folder} has none of {', '.join(each.name for each in paths)}")
    n, label, features, labels = data_set.n_features, -1, list[list[float]](), []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for number, cells in enumerate(csv.reader(file), 1):
            if not any(row := [cell.strip() for cell in cells]):
                continue
            if len(row) not in (n + 1, n + 2):
                raise ValueError(f"{path}, line {number}: expected {n + 1} comma-separated values")
            if not features and all(cell[:1].isalpha() for cell in row):
                label = row.index("status") if "status" in row else -1
                continue
            labels.append(row.pop(label))
            try:
                features.append([np.nan if cell in ("?", "") else float(cell) for cell in row[-n:]])
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
    return np.array(features), labels
