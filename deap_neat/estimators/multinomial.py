"""The linear model that a search for more than two classes starts from."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from deap_neat.estimators import rows
from deap_neat.kernels.jit import Array

_ABSENT = -30.0  # the score of a class that has no weight


def linear_scores(X: Array, indicators: Array, weights: Array) -> Array:
    """Rows x classes, by multinomial logistic regression. They are relative to the first class,
    whose formula is therefore a constant if the linear model is true."""
    features = StandardScaler().fit_transform(X / rows.units(X), sample_weight=weights)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is only a start
        model = LogisticRegression().fit(features, indicators.argmax(axis=1), weights)
    decisions = model.decision_function(features)
    if decisions.ndim == 1:
        decisions = np.column_stack((np.zeros_like(decisions), decisions))
    scores = np.full(indicators.shape, _ABSENT)
    scores[:, model.classes_] = decisions - decisions[:, :1]
    return scores
