"""scikit-learn estimators that find a formula. Needs the `sklearn` extra."""

from deap_neat.estimators.classifier import NeatGPClassifier
from deap_neat.estimators.regressor import NeatGPRegressor

__all__ = ["NeatGPClassifier", "NeatGPRegressor"]
