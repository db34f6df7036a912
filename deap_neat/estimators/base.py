"""What the regressor and the classifier share: parameters, warm starts and exports."""

import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from deap import gp
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_neat.estimators.fit import Callback, Fit, Result
from deap_neat.estimators.front import FrontEntry
from deap_neat.estimators.functions import DEFAULT_FUNCTIONS, Choice
from deap_neat.estimators.printing import Expression, PlainPrinter
from deap_neat.export import symbolic, text
from deap_neat.export.graph import blank_scorer
from deap_neat.kernels import helpers
from deap_neat.kernels.jit import Array

#: For the estimators' docstrings.
SHARED_PARAMETERS = """population_size : int, default=500
        The trees in a generation.
    generations : int, optional
        By default 100; or, given a `time_limit`, as many as fit. An exact fit ends the search.
    functions : sequence, default=add, sub, mul, div, sin, cos, exp, log, sqrt, square, tanh, power
        Names from `deap_neat.primitives.FUNCTIONS`, callables, or (callable, arity).
    max_size : int, optional
        The most nodes in a formula, before its offset, slope and units are put in. By default 40,
        and a formula that is linear in the columns may have more.
    max_nesting : int, optional
        The most functions within one another, apart from + - * /. With 1, sin(x) * exp(x) is
        allowed and sin(exp(x)) is not.
    optimize_constants : bool or {"all", "size", "species"}, default=True
        Which new trees have their constants tuned; by default the best fifth. False also turns off
        the search for exponents, and the stepwise regression.
    linear_scaling : bool, default=True
        Fit an offset and a slope to every tree.
    initial_formulas : str or sequence of str, optional
        Formulas to start from, such as "2 * x0 / sqrt(x1)", over the columns' names. Their
        constants are fitted.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit, for as many generations or seconds again.
    callback : callable, optional
        Called as `callback(front, logbook)` after each generation, with the `pareto_front_` so
        far and a DEAP logbook. A true result ends the search.
    dtype : {"float64", "float32"}, default="float64"
        The precision in which trees are scored. Results and predictions are always float64.
    time_limit : float, optional
        Seconds after which no generation is started.
    n_jobs : int, optional
        Threads; -1 is all cores, and -2 all but one. The result does not depend on it.
    random_state : int or RandomState, optional
        The seed.
    verbose : bool, default=False
        Show a progress bar."""


class FormulaEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of `NeatGPRegressor` and `NeatGPClassifier`, which describe its parameters."""

    # A model that an earlier version pickled lacks these attributes.
    max_nesting: int | None = None
    initial_formulas: str | Sequence[str] | None = None
    warm_start = False
    callback: Callback | None = None
    #: Whether the entries of the front are known to need no protection on the training rows.
    _is_front_plain = False

    #: A tree; or for more than two classes, a list with one for each.
    program_: Any
    pareto_front_: Any

    def __init__(
        self,
        *,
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
        self.population_size = population_size
        self.generations = generations
        self.functions = functions
        self.max_size = max_size
        self.max_nesting = max_nesting
        self.optimize_constants = optimize_constants
        self.linear_scaling = linear_scaling
        self.initial_formulas = initial_formulas
        self.warm_start = warm_start
        self.callback = callback
        self.dtype = dtype
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    # Fitting

    @property
    def _goes_on(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "program_")

    def _new_fit(self, X: Array, n_targets: int) -> Fit:
        helpers.expect("formulas")
        return Fit(self, X, n_targets, self._fronts if self._goes_on else [])

    def _keep(self, fit: Fit, results: list[Result]) -> None:
        programs = [result.program for result in results]
        fronts = [result.front for result in results]
        self.program_ = programs if len(results) > 1 else programs[0]
        self.pareto_front_ = fronts if len(results) > 1 else fronts[0]
        self.pset_ = fit.pset
        self.n_evaluations_ = fit.n_evaluations
        self._is_front_plain = True
        self._warm_state = fit.state if self.warm_start else None  # populations are large

    # Fitted formulas

    @property
    def _has_one_formula(self) -> bool:
        if not hasattr(self, "program_"):  # scikit-learn's check alone would slow `predict`
            check_is_fitted(self, "program_")
        return isinstance(self.program_, gp.PrimitiveTree)

    @property
    def _programs(self) -> list[gp.PrimitiveTree]:
        return [self.program_] if self._has_one_formula else list(self.program_)

    @property
    def _fronts(self) -> list[list[FrontEntry]]:
        return [self.pareto_front_] if self._has_one_formula else list(self.pareto_front_)

    @property
    def _names(self) -> Sequence[str] | None:
        return getattr(self, "feature_names_in_", None)

    def _outputs(self, X: ArrayLike, fallbacks: ArrayLike) -> Array:
        return self._values(validate_data(self, X, reset=False, dtype=np.float64), fallbacks)

    def _values(self, X: Array, fallbacks: ArrayLike) -> Array:
        """Rows x formulas, with a fallback wherever a formula is not finite."""
        programs = self._programs
        scorer = blank_scorer(programs, self.pset_)
        outputs = scorer.predict(scorer.pack([programs]), X)[0].T
        return np.where(np.isfinite(outputs), outputs, fallbacks)

    def _choose(self, target: int, index: int | None, max_size: int | None) -> Self:
        front = self._fronts[target]
        if (index is None) == (max_size is None):
            raise ValueError("give either the index of an entry of pareto_front_, or max_size")
        if max_size is not None:
            if max_size < front[0]["size"]:
                raise ValueError(f"no formula has at most {max_size} nodes")
            index = sum(entry["size"] <= max_size for entry in front) - 1
        if not isinstance(index, numbers.Integral) or not -len(front) <= int(index) < len(front):
            raise ValueError(f"the front has {len(front)} entries, and no entry {index!r}")
        programs = self._programs
        programs[target] = front[int(index)]["program"]
        self.program_ = programs[0] if self._has_one_formula else programs
        return self

    def _is_plain(self, program: gp.PrimitiveTree) -> bool:
        entries = (entry for front in self._fronts for entry in front)
        return self._is_front_plain and any(program == entry["program"] for entry in entries)

    def to_infix(self, digits: int | None = None) -> str | list[str]:
        """The formula as a Python expression over the columns' names.

        Parameters
        ----------
        digits : int, optional
            How many significant digits to show. By default the constants are exact.

        Returns
        -------
        str, or for more than two classes a list of str

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPRegressor
        >>> X = [[1, 2], [2, 7], [3, 5], [4, 3], [6, 1], [7, 4]]
        >>> model = NeatGPRegressor(generations=1).fit(X, [a / b for a, b in X])
        >>> model.to_infix()
        'x0 / x1'
        """
        programs = self._programs
        printer = PlainPrinter(self.pset_, self._names)
        texts = [
            printer.to_infix(program, digits)
            if self._is_plain(program)
            else text.to_infix(program, self.pset_, self._names, digits)
            for program in programs
        ]
        return texts[0] if self._has_one_formula else texts

    def to_sympy(self) -> Expression:
        """The formula as a SymPy expression in real symbols, without protections.

        Returns
        -------
        sympy.Expr, or for more than two classes a list of them

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPRegressor
        >>> X = [[1, 2], [2, 7], [3, 5], [4, 3], [6, 1], [7, 4]]
        >>> model = NeatGPRegressor(generations=1).fit(X, [a / b**0.5 for a, b in X])
        >>> model.to_sympy()
        x0/sqrt(x1)
        """
        programs = self._programs
        printer = PlainPrinter(self.pset_, self._names)
        expressions = [
            printer.to_sympy(program)
            if self._is_plain(program)
            else symbolic.to_sympy(program, self.pset_, self._names)
            for program in programs
        ]
        return expressions[0] if self._has_one_formula else expressions

    def to_latex(self, digits: int | None = None) -> str:
        r"""The expression of `to_sympy`, typeset.

        Parameters
        ----------
        digits : int, optional
            How many significant digits to show of each constant that is no whole number.

        Returns
        -------
        str
            LaTeX for math mode.

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPRegressor
        >>> X = [[1, 2], [2, 7], [3, 5], [4, 3], [6, 1], [7, 4]]
        >>> model = NeatGPRegressor(generations=1).fit(X, [3.14159 * a / b for a, b in X])
        >>> print(model.to_latex(digits=3))
        \frac{3.14 x_{0}}{x_{1}}
        """
        text.check_digits(digits)
        return symbolic.latex_of(self.to_sympy(), digits)

    def to_numpy(self) -> str:
        """The source of a module that needs only numpy, and defines `formula(X)`.

        Returns
        -------
        str

        Examples
        --------
        >>> from deap_neat.estimators import NeatGPRegressor
        >>> X = [[1, 2], [2, 7], [3, 5], [4, 3], [6, 1], [7, 4]]
        >>> model = NeatGPRegressor(generations=1).fit(X, [a / b for a, b in X])
        >>> module = {}
        >>> exec(model.to_numpy(), module)
        >>> module["formula"]([[9, 2]])
        array([4.5])
        """
        check_is_fitted(self, "program_")
        return text.to_numpy(self.program_, self.pset_, self._names)
