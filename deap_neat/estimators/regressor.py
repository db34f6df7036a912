"""Symbolic regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from deap_neat.estimators import rows
from deap_neat.estimators.base import FormulaEstimator
from deap_neat.kernels.jit import Array


class NeatGPRegressor(RegressorMixin, FormulaEstimator):  # type: ignore[misc]
    __doc__ = f"""Finds a small formula for y, by neat-GP with tuned constants.

    After `fit`, `program_` is the chosen formula, a `PrimitiveTree` of `pset_`. `pareto_front_` has
    a dict for the best formula at each size, and `n_evaluations_` counts the trees scored.
    {FormulaEstimator.__doc__}"""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NeatGPRegressor":
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        X, y, weights = rows.canonical(
            X, y.astype(float), rows.checked_weights(sample_weight, len(y))
        )
        [self.pareto_front_] = self._fronts(X, [y], weights)
        self.program_, self.mean_ = self._chosen(self.pareto_front_), np.average(y, weights=weights)
        return self

    def predict(self, X: Any) -> Array:
        """The formula's values. Where one is not finite, the mean of the training targets."""
        X = self._checked(X)
        return self._outputs([self.program_], X, self.mean_)[:, 0]
