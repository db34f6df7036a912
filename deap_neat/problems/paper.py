"""The 14 problems of the neat-GP paper (its Tables 2 and 3)."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat import primitives
from deap_neat.json_files.documents import StrPath
from deap_neat.kernels.jit import Array
from deap_neat.problems.uci import DATA_SETS, load_uci
from deap_neat.trees.deap_types import Pset

Sampler = Callable[[np.random.Generator], Array]
_TEST_SHARE = 0.3  # of a data set, as in the paper


class Problem(NamedTuple):
    """What `load` returns.

    :param name: The paper's name for the problem.
    :param pset: Its primitive set.
    :param metric: "rmse", or for classification "error".
    :param X: The training inputs, rows x arguments.
    :param y: Their targets.
    :param X_test: The test inputs.
    :param y_test: Their targets.

    >>> import deap_neat as dn
    >>> problem = dn.problems.load("Koza-1")
    >>> evaluator = dn.NumericEvaluator(problem.pset, problem.X, problem.y, metric=problem.metric)
    >>> problem.y_test.shape
    (20,)
    """

    name: str
    pset: Pset
    metric: str
    X: Array
    y: Array
    X_test: Array
    y_test: Array


def _uniform(low: float, high: float, rows: int, columns: int = 1) -> Sampler:
    return lambda rng: rng.uniform(low, high, (rows, columns))


def _grid(low: float, high: float, step: float, columns: int = 1) -> Sampler:
    axis = low + step * np.arange(round((high - low) / step) + 1)
    return lambda _: np.stack(np.meshgrid(*[axis] * columns), axis=-1).reshape(-1, columns)


def _koza(n_inputs: int) -> Pset:
    return primitives.koza_set(n_inputs, [1] if n_inputs == 1 else [])


def _harmonic(x: Array) -> Array:
    return np.cumsum(1 / np.arange(1, x.max() + 1))[x.astype(int) - 1]  # type: ignore[no-any-return]


class _Regression(NamedTuple):
    target: Callable[..., Array]  # takes a column for each input
    make_pset: Callable[[int], Pset]
    training_points: Sampler
    test_points: Sampler | None = None  # None if they are drawn as the training points are


_REGRESSION = {
    "Koza-1": _Regression(lambda x: x**4 + x**3 + x**2 + x, _koza, _uniform(-1, 1, 20)),
    "Nguyen-3": _Regression(lambda x: x**5 + x**4 + x**3 + x**2 + x, _koza, _uniform(-1, 1, 20)),
    "Nguyen-5": _Regression(lambda x: np.sin(x**2) * np.cos(x) - 1, _koza, _uniform(-1, 1, 20)),
    "Nguyen-7": _Regression(lambda x: np.log(x + 1) + np.log(x**2 + 1), _koza, _uniform(0, 2, 20)),
    "Nguyen-10": _Regression(
        lambda x, y: 2 * np.sin(x) * np.cos(y), _koza, _uniform(-1, 1, 100, 2)
    ),
    "Keijzer-6": _Regression(_harmonic, primitives.keijzer_set, _grid(1, 50, 1), _grid(1, 120, 1)),
    "Korns-12": _Regression(
        lambda *x: 2 - 2.1 * np.cos(9.8 * x[0]) * np.sin(1.3 * x[4]),
        primitives.korns_set,
        _uniform(-50, 50, 10_000, 5),
    ),
    "Vladislavleva-1": _Regression(
        lambda x, y: np.exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2),
        primitives.vladislavleva_set,
        _uniform(0.3, 4, 100, 2),
        _grid(-0.2, 4.2, 0.1, 2),
    ),
    "Pagie-1": _Regression(
        lambda x, y: 1 / (1 + x**-4) + 1 / (1 + y**-4), _koza, _grid(-5, 5, 0.4, 2)
    ),
}
#: The names that `load` takes.
REGRESSION = tuple(_REGRESSION)
CLASSIFICATION = tuple(DATA_SETS)


def load(name: str, seed: int = 0, folder: StrPath | None = None) -> Problem:
    """One of the problems of the neat-GP paper.

    :param name: From `REGRESSION` or `CLASSIFICATION`.
    :param seed: Draws the points, or the 70/30 split of a data set.
    :param folder: Where the files of the data sets are; see `load_uci`.
    :return: The problem. Pagie-1 is tested on its training points.

    >>> from deap_neat import problems
    >>> problem = problems.load("Nguyen-10", seed=1)
    >>> problem.X.shape, problem.metric
    ((100, 2), 'rmse')
    """
    rng = np.random.default_rng(seed)
    if name in DATA_SETS:
        X, y = _cached_uci(name, None if folder is None else str(folder))
        test, train = np.split(rng.permutation(len(y)), [int(_TEST_SHARE * len(y))])
        pset = primitives.classification_set(X.shape[1])
        return Problem(name, pset, "error", X[train], y[train], X[test], y[test])
    if name not in _REGRESSION:
        raise ValueError(
            f"there is no problem {name!r}; choose from {', '.join(REGRESSION + CLASSIFICATION)}"
        )
    regression = _REGRESSION[name]
    X = regression.training_points(rng)
    X_test = (regression.test_points or regression.training_points)(rng)
    y = regression.target(*X.T)
    y_test = regression.target(*X_test.T)
    return Problem(name, regression.make_pset(X.shape[1]), "rmse", X, y, X_test, y_test)


_cached_uci = functools.lru_cache(maxsize=8)(load_uci)
