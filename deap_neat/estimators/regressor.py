"""Symbolic regression."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_neat.estimators import rows
from deap_neat.estimators.base import SHARED_PARAMETERS, FormulaEstimator
from deap_neat.estimators.fit import Callback
from deap_neat.estimators.functions import DEFAULT_FUNCTIONS, Choice
from deap_neat.estimators.losses import LossFunction, regression_loss
from deap_neat.kernels.jit import Array


class NeatGPRegressor(RegressorMixin, FormulaEstimator):  # type: ignore[misc]
    __doc__ = f"""Finds a small formula for y.

    Parameters
    ----------
    loss : {{"squared", "absolute", "huber"}} or callable, default="squared"
        What the formula minimises. A function is called as `loss(y, predictions)`, and returns a
        loss for each row, or one number. The latter also gets `sample_weight=`, if `fit` does.
    {SHARED_PARAMETERS}

    Attributes
    ----------
    program_ : deap.gp.PrimitiveTree
        The chosen formula, on the raw columns.
    pset_ : deap.gp.PrimitiveSet
        Its primitive set.
    pareto_front_ : list of dict
        The best formula of each size, the smallest first: its "program", "formula" (as text),
        "size", "loss", "rmse" and "description_length".
    mean_ : float
        The mean of the training targets.
    n_evaluations_ : int
        The formulas that were scored.

    Examples
    --------
    >>> import numpy as np
    >>> from deap_neat.estimators import NeatGPRegressor
    >>> X = np.random.default_rng(0).uniform(1, 5, (100, 2))
    >>> model = NeatGPRegressor(random_state=0).fit(X, 3 * X[:, 0] / X[:, 1] ** 2)
    >>> model.to_infix()
    '3 * x0 / x1**2'
    """

    loss: str | LossFunction = "squared"  # for a model that an earlier version pickled

    def __init__(
        self,
        *,
        loss: str | LossFunction = "squared",
        population_size: int = 500,
        generations: int | None = None,
        functions: Sequence[Choice] = DEFAULT_FUNCTIONS,
        max_size: int | None = None,
        max_nesting: int | None = None,
        optimize_constants: bool | str = True,
        linear_scaling: bool = True,
        initial_formulas: str | Sequence[str] | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        dtype: DTypeLike = "float64",
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            population_size=population_size,
            generations=generations,
            functions=functions,
            max_size=max_size,
            max_nesting=max_nesting,
            optimize_constants=optimize_constants,
            linear_scaling=linear_scaling,
            initial_formulas=initial_formulas,
            warm_start=warm_start,
            callback=callback,
            dtype=dtype,
            time_limit=time_limit,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.loss = loss

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for a formula. Ctrl-C ends the search, and keeps the best so far.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Raw values: the columns need no scaling.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Weights count as repeated rows.

        Returns
        -------
        self
        """
        inputs, targets = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, reset=not self._goes_on
        )
        weights = rows.checked_weights(sample_weight, len(targets))
        data = rows.shuffled(inputs, targets.astype(float), weights)
        if not callable(self.loss):  # a user's function may not take weights
            data = rows.merged(data)
        loss = regression_loss(self.loss, data.y, data.weights)
        with self._new_fit(data.X, n_targets=1) as fit:
            self._keep(fit, [fit.search(loss)])
            self.mean_ = loss.shares @ data.y
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The formula's values. Where one is not finite, the mean of the training targets.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_is_fitted(self, "program_")
        return self._outputs(X, self.mean_)[:, 0]

    def choose(self, index: int | None = None, *, max_size: int | None = None) -> Self:
        """Predict with, and export, another entry of `pareto_front_`.

        Parameters
        ----------
        index : int, optional
            The entry's place in the front. The most accurate is -1.
        max_size : int, optional
            In place of an index: the most accurate formula with at most this many nodes.

        Returns
        -------
        self

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPRegressor
        >>> model = NeatGPRegressor(generations=1).fit([[1], [2], [4], [5]], [2, 4, 8, 10])
        >>> model.choose(0).to_infix()
        '6'
        """
        return self._choose(0, index, max_size)
