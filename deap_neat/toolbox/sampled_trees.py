"""Running trees on a sample of calls, to see how they behave."""

import contextlib
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.compiling.function import compile
from deap_neat.compiling.recording import Call
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels import generators
from deap_neat.kernels.jit import Array
from deap_neat.neat.surrogate import RUN_LENGTH
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import vocabulary_of

#: A tree's behaviour is about so many of its outputs.
N_OUTPUTS = 128


class SampledTrees:
    """Gives the outputs of individuals on some calls.

    An individual has a *function* for each of its trees; or, with ADFs, only one. `samples` has
    the calls of each function.
    """

    def __init__(self, pset: Pset, samples: Sequence[Sequence[Call]]) -> None:
        vocabulary = vocabulary_of(pset)
        self._has_adfs = vocabulary.has_adfs
        psets = [pset] if self._has_adfs else vocabulary.psets
        self._functions = [
            _Function(psets[min(k, len(psets) - 1)], calls) for k, calls in enumerate(samples)
        ]

    def __call__(self, forest: Forest) -> Array:
        """Individuals x outputs, for a forest of addresses. A call that fails gives NaN."""
        n_trees = forest.n_trees
        trees = [gp.PrimitiveTree(()) for _ in range(len(forest) * n_trees)]
        packing.write(forest, trees)
        if self._has_adfs:
            [function] = self._functions
            return function([trees[i : i + n_trees] for i in range(0, len(trees), n_trees)])
        return np.hstack([each(trees[k::n_trees]) for k, each in enumerate(self._functions)])


class _Function:
    """One tree of each individual, or one with its ADFs, on some calls."""

    def __init__(self, pset: Pset, calls: Sequence[Call]) -> None:
        self._pset = pset
        self._calls = calls
        has_arrays = any(isinstance(each, np.ndarray) for call in calls for each in call)
        n_runs = max(N_OUTPUTS // RUN_LENGTH // len(calls), 1)
        #: How many of its outputs each call contributes.
        self._width = n_runs * RUN_LENGTH if has_arrays else 1
        self._scorer = None
        with contextlib.suppress(TypeError, ValueError), generators.restored():
            scorer = FloatScorer(pset, np.vstack(list(map(self._rows_of, calls))))
            if not scorer.compiled().calls:  # so every primitive is elementwise
                self._scorer = scorer

    def _rows_of(self, call: Call) -> Array:
        """Rows x arguments, as objects, so that each argument keeps its type."""
        columns = map(self._some_of, np.broadcast_arrays(*call))
        return np.array([column.tolist() for column in columns], object).T

    def _some_of(self, values: Array) -> Array:
        """Runs of consecutive elements, spread evenly. Too few elements are repeated."""
        runs, places = np.divmod(np.arange(self._width), RUN_LENGTH)
        starts = (2 * runs + 1) * values.size // (2 * (runs[-1] + 1))
        chosen: Array = values.take(starts + places, mode="wrap")
        return chosen

    def __call__(self, trees: list[Any]) -> Array:
        if self._scorer:
            outputs: Array = self._scorer.predict(self._scorer.pack(trees), None)[:, 0]
            return outputs
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return np.array(list(map(self._outputs_in_python, trees)))

    def _outputs_in_python(self, tree: Any) -> list[float]:
        function = compile(tree, self._pset)
        outputs: list[float] = []
        for call in self._calls:
            try:
                result = function(*map(_own_copy, call))
                if isinstance(result, float) and self._width == 1:
                    outputs.append(result)
                else:
                    outputs += self._some_of(np.asarray(result, float)).tolist()
            except Exception:  # whether that is a fault is for `evaluate` to say
                outputs += [math.nan] * self._width
        return outputs


def _own_copy(argument: Any) -> Any:
    """Some primitives overwrite their arguments."""
    return argument.copy() if isinstance(argument, np.ndarray) else argument
