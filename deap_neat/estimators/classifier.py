"""Symbolic classification."""

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from deap_neat.estimators import rows
from deap_neat.estimators.base import FormulaEstimator
from deap_neat.kernels.jit import Array

_WIDENING = 10  # makes the default penalty on the slope slight, but enough for separable classes


class NeatGPClassifier(ClassifierMixin, FormulaEstimator):  # type: ignore[misc]
    __doc__ = f"""Finds a small formula for the log-odds of a class, by neat-GP.

    The search fits a formula to the class's indicator by least squares, and a logistic regression
    then sets its offset and slope. With two classes, `program_` gives the log-odds of the second.
    With more, `program_` and `pareto_front_` are lists, of each class against the rest.
    {FormulaEstimator.__doc__}"""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NeatGPClassifier":
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        X, labels, weights = rows.canonical(X, labels, rows.checked_weights(sample_weight, len(y)))
        if not np.ptp(labels):
            raise ValueError("the data has only one class with any weight; at least two are needed")
        n_classes = len(self.classes_)
        targets = [1.0 * (labels == k) for k in ([1] if n_classes == 2 else range(n_classes))]
        fronts = list(self._fronts(X, targets, weights))
        self.prior_odds_ = special.logit(np.average(targets, 1, weights).clip(1e-12, 1 - 1e-12))
        programs = list(map(self._chosen, fronts))
        for k, outputs in enumerate(self._outputs(programs, X, 0).T):
            offset, slope = self.prior_odds_[k], 0.0
            if np.ptp(outputs) and np.ptp(targets[k]):
                feature = _WIDENING * outputs[:, None]
                model = LogisticRegression().fit(feature, targets[k], weights / weights.mean())
                offset, slope = model.intercept_.item(), _WIDENING * model.coef_.item()
            programs[k] = self._scaled(programs[k], offset, slope)
        self.program_, self.pareto_front_ = (
            each[0] if n_classes == 2 else each for each in (programs, fronts)
        )
        return self

    def decision_function(self, X: Any) -> Array:
        """The formulas' values. Where one is not finite, the log-odds in the training data."""
        X = self._checked(X)
        if len(self.classes_) == 2:
            return self._outputs([self.program_], X, self.prior_odds_)[:, 0]
        return self._outputs(self.program_, X, self.prior_odds_)

    def _odds(self, X: Any) -> Array:
        odds = self.decision_function(X)
        return np.column_stack((-odds, odds)) if odds.ndim == 1 else odds

    def predict_proba(self, X: Any) -> Array:
        return special.softmax(special.log_expit(self._odds(X)), axis=1)  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        best = self._odds(X).argmax(axis=1)
        return self.classes_[best]  # type: ignore[no-any-return]
