"""The 14 problems of the neat-GP paper (its Tables 2 and 3)."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deap_neat import primitives
from deap_neat.json_files.documents import StrPath
from deap_neat.kernels.jit import Array
from deap_neat.problems.uci import DATA_SETS, load_uci
from deap_neat.trees.vocabulary import Pset

Sampler = Callable[[np.random.Generator], Array]


class Problem(NamedTuple):
    name: str
    pset: Pset
    metric: str  # "rmse", or for classification "error"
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


# The target, the function set, the training points, and the test points if they differ in kind.
_REGRESSION: dict[str, tuple[Any, ...]] = {
    "Koza-1": (lambda x: x**4 + x**3 + x**2 + x, _koza, _uniform(-1, 1, 20)),
    "Nguyen-3": (lambda x: x**5 + x**4 + x**3 + x**2 + x, _koza, _uniform(-1, 1, 20)),
    "Nguyen-5": (lambda x: np.sin(x**2) * np.cos(x) - 1, _koza, _uniform(-1, 1, 20)),
    "Nguyen-7": (lambda x: np.log(x + 1) + np.log(x**2 + 1), _koza, _uniform(0, 2, 20)),
    "Nguyen-10": (lambda x, y: 2 * np.sin(x) * np.cos(y), _koza, _uniform(-1, 1, 100, 2)),
    "Keijzer-6": (_harmonic, primitives.keijzer_set, _grid(1, 50, 1), _grid(1, 120, 1)),
    "Korns-12": (
        lambda *x: 2 - 2.1 * np.cos(9.8 * x[0]) * np.sin(1.3 * x[4]),
        primitives.korns_set,
        _uniform(-50, 50, 10_000, 5),
    ),
    "Vladislavleva-1": (
        lambda x, y: np.exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2),
        primitives.vladislavleva_set,
        _uniform(0.3, 4, 100, 2),
        _grid(-0.2, 4.2, 0.1, 2),
    ),
    "Pagie-1": (lambda x, y: 1 / (1 + x**-4) + 1 / (1 + y**-4), _koza, _grid(-5, 5, 0.4, 2)),
}
REGRESSION, CLASSIFICATION = tuple(_REGRESSION), tuple(DATA_SETS)


def load(name: str, seed: int = 0, folder: StrPath | None = None) -> Problem:
    """A problem of `REGRESSION` or `CLASSIFICATION`, with its points or its 70/30 split drawn by
    `seed`. Pagie-1 is tested on its training points. See `load_uci` for `folder`."""
    rng = np.random.default_rng(seed)
    if name in DATA_SETS:
        X, y = _cached_uci(name, None if folder is None else str(folder))
        test, train = np.split(rng.permutation(len(y)), [int(0.3 * len(y))])
        pset = primitives.classification_set(X.shape[1])
        return Problem(name, pset, "error", X[train], y[train], X[test], y[test])
    if name not in _REGRESSION:
        raise ValueError(
            f"there is no problem {name!r}; choose from {', '.join(REGRESSION + CLASSIFICATION)}"
        )
    target, make_pset, *samplers = _REGRESSION[name]
    X, X_test = samplers[0](rng), samplers[-1](rng)
    return Problem(name, make_pset(X.shape[1]), "rmse", X, target(*X.T), X_test, target(*X_test.T))


_cached_uci = functools.lru_cache(maxsize=8)(load_uci)
