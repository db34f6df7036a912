"""Symbolic classification."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_neat.estimators import rows
from deap_neat.estimators.base import SHARED_PARAMETERS, FormulaEstimator
from deap_neat.estimators.fit import Fit, Result
from deap_neat.estimators.losses import LogLoss
from deap_neat.estimators.multinomial import linear_scores
from deap_neat.kernels.jit import Array

_LEAST_SHARE = 1e-12  # of a class, so that one without weight has finite log-odds


class NeatGPClassifier(ClassifierMixin, FormulaEstimator):  # type: ignore[misc]
    __doc__ = f"""Finds small formulas for the log-odds of classes, by their log loss.

    With two classes, one formula gives the log-odds of the second. With more, each class has a
    formula, and the probabilities are their softmax.

    Parameters
    ----------
    {SHARED_PARAMETERS}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    program_ : deap.gp.PrimitiveTree, or for more than two classes a list of them
        The chosen formula, on the raw columns.
    pset_ : deap.gp.PrimitiveSet
        Its primitive set.
    pareto_front_ : list of dict, or for more than two classes a list of such lists
        The best formula of each size, the smallest first: its "program", "formula" (as text),
        "size", log "loss", "rmse" (of the probabilities) and "description_length".
    prior_odds_ : ndarray
        For each formula, what stands in for it where it is not finite.
    n_evaluations_ : int
        The formulas that were scored.

    Examples
    --------
    >>> import numpy as np
    >>> from deap_neat.estimators import NeatGPClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = NeatGPClassifier(generations=10, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> model.predict([[1, 1], [1, -1]])
    array([ True, False])
    """

    # In a model that an earlier version pickled, each formula is of one class against the rest.
    _is_softmax = False

    classes_: Array

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for formulas. Ctrl-C ends the search, and keeps the best so far.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Raw values: the columns need no scaling.
        y : array-like of shape (n_rows,)
            Labels of any kind.
        sample_weight : array-like of shape (n_rows,), optional
            Weights count as repeated rows.

        Returns
        -------
        self
        """
        inputs, targets = validate_data(self, X, y, dtype=np.float64, reset=not self._goes_on)
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        if self._goes_on and not np.array_equal(classes, self.classes_):
            raise ValueError(f"a warm start needs the last fit's classes, {self.classes_.tolist()}")
        weights = rows.checked_weights(sample_weight, len(labels))
        data = rows.merged(rows.shuffled(inputs, labels, weights))
        if not np.ptp(data.y):
            raise ValueError("the data has only one class with any weight; at least two are needed")
        indicators = np.eye(len(classes))[data.y]
        shares = np.average(indicators, 0, data.weights).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        if len(classes) == 2:
            with self._new_fit(data.X, n_targets=1) as fit:
                loss = LogLoss(indicators[:, 1], data.weights, np.zeros(len(data.y)))
                self._keep(fit, [fit.search(loss)])
            self.prior_odds_ = special.logit(shares[1:])
        else:
            with self._new_fit(data.X, len(classes)) as fit:
                self._keep(fit, self._search_class_by_class(fit, data, indicators))
            self.prior_odds_ = np.log(shares)
        self.classes_ = classes
        self._is_softmax = True
        return self

    def _search_class_by_class(self, fit: Fit, data: rows.Rows, indicators: Array) -> list[Result]:
        """Each search lowers the log loss of the softmax, given the other classes' scores. Until
        a class has its formula, its scores are those of the last fit, or of a linear model."""
        if self._goes_on and self._is_softmax:
            scores = self._values(data.X, self.prior_odds_)
        else:
            scores = linear_scores(data.X, indicators, data.weights)
        results = []
        for k, indicator in enumerate(indicators.T):
            others = special.logsumexp(np.delete(scores, k, axis=1), axis=1)
            results.append(fit.search(LogLoss(indicator, data.weights, -others), scores[:, k]))
            scores[:, k] = results[-1].outputs
        return results

    def decision_function(self, X: ArrayLike) -> Array:
        """The formulas' values. Where one is not finite, its entry of `prior_odds_`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,), or for more than two classes (n_rows, n_classes)
        """
        check_is_fitted(self, "program_")
        scores = self._outputs(X, self.prior_odds_)
        return scores[:, 0] if self._has_one_formula else scores

    def _scores(self, X: ArrayLike) -> Array:
        """Rows x classes: the logarithms of the probabilities, up to a constant for each row."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.column_stack((np.zeros_like(scores), scores))
        return scores

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        scores = self._scores(X)
        if not (self._is_softmax or self._has_one_formula):
            scores = special.log_expit(scores)
        return np.asarray(special.softmax(scores, axis=1))

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def choose(
        self, index: int | None = None, *, max_size: int | None = None, label: object = None
    ) -> Self:
        """Predict with, and export, another entry of `pareto_front_`.

        Parameters
        ----------
        index : int, optional
            The entry's place in the front. The most accurate is -1.
        max_size : int, optional
            In place of an index: the most accurate formula with at most this many nodes.
        label : optional
            For more than two classes: the class whose formula is chosen.

        Returns
        -------
        self

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPClassifier
        >>> model = NeatGPClassifier(generations=1).fit([[1], [2], [4], [5]], [0, 0, 1, 1])
        >>> model.choose(0).predict_proba([[1]])
        array([[0.5, 0.5]])
        """
        if self._has_one_formula:
            return self._choose(0, index, max_size)
        labels = self.classes_.tolist()
        if label not in labels:
            raise ValueError(f"each class has a front of its own: label must be one of {labels}")
        return self._choose(labels.index(label), index, max_size)
