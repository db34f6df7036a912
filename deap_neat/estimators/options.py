"""An estimator's parameters, checked."""

import math
import numbers
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np
from sklearn.base import BaseEstimator

from deap_neat.estimators.functions import FunctionSet
from deap_neat.kernels.threads import available_threads
from deap_neat.local_search.constants import Policy

DEFAULT_GENERATIONS = 100
DEFAULT_MAX_SIZE = 40
_MOST_LINEAR_TERMS = 100
_DEFAULT_TUNED_SHARE = 0.2  # tuning a tree takes ten times as long as breeding and scoring it


@dataclass(frozen=True)
class Options:
    """See `FormulaEstimator`."""

    functions: FunctionSet
    population_size: int
    #: None for as many as fit the time.
    generations: int | None
    seconds: float
    max_size: int
    #: Whether a linear formula may be larger, as it may unless the user has set `max_size`.
    allows_long_lines: bool
    max_nesting: float
    #: Which trees have their constants tuned; None for none.
    policy: Policy | None
    #: The share of those trees, from the best, that is tuned.
    tuned_share: float
    linear_scaling: bool
    dtype: np.dtype[np.generic]
    threads: int

    @property
    def max_linear_terms(self) -> int:
        """Each is an add, a mul, a constant and a column."""
        return _MOST_LINEAR_TERMS if self.allows_long_lines else (self.max_size + 3) // 4

    @property
    def searches_terms(self) -> bool:
        return self.policy is not None and self.functions.has_arithmetic


def _whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least}, not {value!r}")
    return int(value)


def _threads(n_jobs: object) -> int:
    """As in scikit-learn: -1 is all cores, and -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if int(n_jobs) > 0 else max(available_threads() + 1 + int(n_jobs), 1)


def _policy(choice: object) -> Policy | None:
    if choice in (True, False, None):
        return "all" if choice else None
    if choice in get_args(Policy):
        return cast(Policy, choice)
    raise ValueError(
        f"optimize_constants must be True, False or a policy of {get_args(Policy)}, not {choice!r}"
    )


def _seconds(time_limit: object) -> float:
    if time_limit is None:
        return math.inf
    if not isinstance(time_limit, numbers.Real) or not 0 <= float(time_limit) < math.inf:
        raise ValueError(f"time_limit must be a number of seconds, not {time_limit!r}")
    return float(time_limit)


def options_of(model: BaseEstimator) -> Options:
    if model.callback is not None and not callable(model.callback):
        raise ValueError(f"callback must be a function or None, not {model.callback!r}")
    if np.dtype(model.dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(model.dtype)}")
    generations = DEFAULT_GENERATIONS if model.time_limit is None else None
    if model.generations is not None:
        generations = _whole("generations", model.generations, 0)
    max_size = DEFAULT_MAX_SIZE
    if model.max_size is not None:
        max_size = _whole("max_size", model.max_size, 1)
    max_nesting = math.inf
    if model.max_nesting is not None:
        max_nesting = _whole("max_nesting", model.max_nesting, 0)
    return Options(
        functions=FunctionSet(model.functions),
        population_size=_whole("population_size", model.population_size, 1),
        generations=generations,
        seconds=_seconds(model.time_limit),
        max_size=max_size,
        allows_long_lines=model.max_size is None,
        max_nesting=max_nesting,
        policy=_policy(model.optimize_constants),
        tuned_share=1.0 if isinstance(model.optimize_constants, str) else _DEFAULT_TUNED_SHARE,
        linear_scaling=bool(model.linear_scaling),
        dtype=np.dtype(model.dtype),
        threads=_threads(model.n_jobs),
    )
