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
    """One of the paper's data sets for classification. Rows with a missing value are dropped.

    :param name: From `CLASSIFICATION`.
    :param folder: Where UCI's file is, named like `sonar.csv`, `sonar.data` or `sonar.all-data`.
        By default the data is downloaded from OpenML, which needs scikit-learn.
    :return: The features as rows x columns; and the labels as 0 and 1, in the sorted order of
        the originals.

    >>> import pathlib, tempfile
    >>> from deap_neat import problems
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rows = "6,148,72,35,0,33.6,0.627,50,1\\n1,85,66,29,0,26.6,0.351,31,0"
    ...     _ = pathlib.Path(folder, "pima-indians-diabetes.csv").write_text(rows)
    ...     X, y = problems.load_uci("pima", folder)
    >>> X.shape, y.tolist()
    ((2, 8), [1, 0])
    """
    if name not in DATA_SETS:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(DATA_SETS)}")
    if folder is None:
        X, labels = _download(DATA_SETS[name])
    else:
        X, labels = _read(DATA_SETS[name], Path(folder))
    classes, y = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(
            f"{name} should have 2 classes, but has {len(classes)}: {classes[:5].tolist()}"
        )
    X = np.asarray(X, float)
    is_complete = ~np.isnan(X).any(axis=1)
    return X[is_complete], y[is_complete]


def _download(data_set: DataSet) -> tuple[Array, list[str]]:
    try:
        from sklearn.datasets import fetch_openml
    except ImportError as error:
        raise ImportError(
            "downloading a data set needs scikit-learn: install deap_neat[study], or pass `folder`"
        ) from error
    # scikit-learn's default parser needs pandas.
    X, labels = fetch_openml(
        data_id=data_set.openml_id, return_X_y=True, as_frame=False, parser="liac-arff"
    )
    return X, list(labels)


def _read(data_set: DataSet, folder: Path) -> tuple[Array, list[str]]:
    """The label is last, or under the heading `status`. A column of identifiers is skipped."""
    paths = [folder / (data_set.file_stem + suffix) for suffix in (".csv", ".data", ".all-data")]
    path = next(filter(Path.is_file, paths), None)
    if path is None:
        raise FileNotFoundError(f"{folder} has none of {', '.join(each.name for each in paths)}")
    n = data_set.n_features
    label_column = -1
    features: list[list[float]] = []
    labels = []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for number, cells in enumerate(csv.reader(file), 1):
            row = [cell.strip() for cell in cells]
            if not any(row):
                continue
            if len(row) not in (n + 1, n + 2):
                raise ValueError(f"{path}, line {number}: expected {n + 1} comma-separated values")
            if not features and all(cell[:1].isalpha() for cell in row):
                label_column = row.index("status") if "status" in row else -1
                continue
            labels.append(row.pop(label_column))
            try:
                features.append([np.nan if cell in ("?", "") else float(cell) for cell in row[-n:]])
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
    return np.array(features), labels
