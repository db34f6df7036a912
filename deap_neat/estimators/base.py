"""What the regressor and the classifier share."""

import inspect
import keyword
import math
import numbers
import operator
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from deap import gp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from deap_neat import primitives
from deap_neat.estimators import rows
from deap_neat.estimators.search import FormulaSearch, Options, primitive_set
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.export import symbolic, text
from deap_neat.export.simplify import simplify
from deap_neat.kernels.jit import Array

DEFAULT_FUNCTIONS = (*primitives.KOZA, "sqrt", "square", "tanh")
DEFAULT_GENERATIONS = 100
_R2_TOLERANCE = 0.002
Front = list[dict[str, Any]]


def _is_number(node: Any) -> bool:
    return isinstance(getattr(node, "value", None), float)


def _function(choice: Any, position: int) -> tuple[str, Callable[..., Any], int]:
    if isinstance(choice, str):
        if choice not in primitives.FUNCTIONS:
            raise ValueError(
                f"there is no function {choice!r}; choose from {', '.join(primitives.FUNCTIONS)}"
            )
        return choice, *primitives.FUNCTIONS[choice]
    function, arity = (
        choice if isinstance(choice, tuple | list) else (choice, getattr(choice, "nin", 0))
    )
    if not callable(function):
        raise ValueError(f"functions must be names, callables or (callable, arity), not {choice!r}")
    arity = arity or sum(
        p.default is p.empty for p in inspect.signature(function).parameters.values()
    )
    name = getattr(function, "__name__", "")
    is_taken = primitives.FUNCTIONS.get(name, [function])[0] is not function or name[1:].isdigit()
    is_usable = name.isidentifier() and not keyword.iskeyword(name)
    return (
        (name if is_usable and not is_taken else f"{name if is_usable else 'f'}_{position}"),
        function,
        arity,
    )


class FormulaEstimator(BaseEstimator):  # type: ignore[misc]
    """
    :param population_size: The trees in a generation.
    :param generations: By default 100; or, given a `time_limit`, as many as fit.
    :param functions: Names from `deap_neat.primitives.FUNCTIONS`, callables, or (callable, arity).
    :param max_size: The most nodes in a formula, before its offset, slope and units are put in.
    :param optimize_constants: True, False, or which trees to tune: "all", "size" or "species".
    :param linear_scaling: Fit an offset and a slope to every formula.
    :param dtype: The precision of the search. Predictions are always float64.
    :param time_limit: Seconds after which no generation is started.
    :param n_jobs: Threads, or -1 for all. The result does not depend on it.
    :param verbose: Show a progress bar.
    """

    def __init__(
        self,
        *,
        population_size: int = 500,
        generations: int | None = None,
        functions: Sequence[Any] = DEFAULT_FUNCTIONS,
        max_size: int = 40,
        optimize_constants: bool | str = True,
        linear_scaling: bool = True,
        dtype: Any = "float64",
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.population_size = population_size
        self.generations = generations
        self.functions = functions
        self.max_size = max_size
        self.optimize_constants = optimize_constants
        self.linear_scaling = linear_scaling
        self.dtype = dtype
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _options(self) -> Options:
        generations = self.generations
        if generations is None and self.time_limit is None:
            generations = DEFAULT_GENERATIONS
        for name, value, least in [
            ("population_size", self.population_size, 1),
            ("max_size", self.max_size, 1),
            ("generations", generations or 0, 0),
        ]:
            if not isinstance(value, numbers.Integral) or value < least:
                raise ValueError(f"{name} must be a whole number from {least}, not {value!r}")
        if self.time_limit is not None and not 0 <= self.time_limit < math.inf:
            raise ValueError(f"time_limit must be a number of seconds, not {self.time_limit!r}")
        choices = self.functions.split(",") if isinstance(self.functions, str) else self.functions
        functions = [_function(choice, k) for k, choice in enumerate(choices)]
        if not functions or len({name for name, _, _ in functions}) < len(functions):
            raise ValueError("functions must list at least one function, and no name twice")
        policies: dict[Any, Any] = {True: "all", False: None}
        return Options(
            functions,
            int(self.population_size),
            generations,
            int(self.max_size),
            policies.get(self.optimize_constants, self.optimize_constants),
            bool(self.linear_scaling),
            np.dtype(self.dtype),
            None if (self.n_jobs or 1) < 0 else self.n_jobs or 1,
        )

    def _fronts(self, X: Array, targets: Sequence[Array], weights: Array) -> Iterator[Front]:
        """A search for each target. They share the time limit."""
        options, started = self._options(), time.monotonic()
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=len(targets))
        scalers = {name: (name, getattr(operator, name), 2) for name in ("add", "mul")}
        self.pset_ = primitive_set(
            X.shape[1], list((scalers | {f[0]: f for f in options.functions}).values())
        )
        self.n_evaluations_, x_units = 0, rows.units(X)
        n_rows = max(len(X), weights.sum())
        shares = None if np.ptp(weights) == 0 else weights / weights.mean()
        total = None if options.generations is None else len(targets) * (options.generations + 1)
        seconds = math.inf if self.time_limit is None else self.time_limit
        with tqdm(total=total, unit="gen", disable=not self.verbose) as bar:
            for k, (y, seed) in enumerate(zip(targets, seeds.tolist(), strict=True)):
                y_unit = rows.units(y).item() if options.linear_scaling else 1.0
                search = FormulaSearch(X / x_units, y / y_unit, shares, n_rows, options, seed)
                search.run(started + seconds * (k + 1) / len(targets), bar.update)
                self.n_evaluations_ += search.n_scored
                trees = [
                    self._on_raw_inputs(search.trees(forest)[0], x_units)
                    for forest in search.best.values()
                ]
                yield self._front(trees, X, y, shares, search.node_cost, search.floor * y_unit)

    def _applied(self, name: str, constant: float, nodes: list[Any]) -> list[Any]:
        return [self.pset_.mapping[name], gp.Terminal(float(constant), False, object), *nodes]

    def _on_raw_inputs(self, tree: Any, x_units: Array) -> Any:
        nodes = []
        for node in tree:
            if _is_number(node):
                nodes.append(gp.Terminal(node.value, False, object))
                continue
            own = [self.pset_.mapping[node.name]]
            unit = 1 if node.arity else x_units[int(node.name[1:])]
            nodes += own if unit == 1 else self._applied("mul", 1 / unit, own)
        return gp.PrimitiveTree(nodes)

    def _scaled(self, tree: Any, offset: float, slope: float) -> Any:
        """offset + slope * tree, into which the tree's own offset and slope are merged."""
        nodes = list(tree)
        while nodes[2:] and nodes[0].name in ("add", "mul") and _is_number(nodes[1]):
            (function, constant), nodes = nodes[:2], nodes[2:]
            if function.name == "add":
                offset += slope * constant.value
            else:
                slope *= constant.value
        nodes = self._applied("add", offset, self._applied("mul", slope, nodes))
        nodes = nodes if slope else nodes[1:2]
        return simplify(gp.PrimitiveTree(nodes), self.pset_, merge_constants=True)

    def _front(
        self,
        trees: list[Any],
        X: Array,
        y: Array,
        weights: Array | None,
        node_cost: float,
        floor: float,
    ) -> Front:
        """The finished formulas that no other beats in both size and error, smallest first."""
        judge = FloatScorer(self.pset_, X, y, weights, FloatOptions(threads=1))
        if self.linear_scaling and trees:
            offsets, slopes, _ = judge.lines(judge.lower(judge.pack(trees)))
            # An offset or a slope that rounding alone keeps from 0 or 1 is not worth its nodes.
            offsets[abs(offsets) < floor], slopes[abs(slopes - 1) * abs(y).max() < floor] = 0, 1
            lines = zip(trees, offsets[:, 0], slopes[:, 0], strict=True)
            trees = [self._scaled(*line) for line in lines if np.isfinite(line[1:]).all()]
        else:
            trees = [self._scaled(tree, 0, 1) for tree in trees]
        trees.append(self._scaled([], judge.means[0], 0))
        front: Front = []
        for size, error, k in sorted(
            zip(
                map(len, trees),
                judge.score(judge.pack(trees)).tolist(),
                range(len(trees)),
                strict=True,
            )
        ):
            if not front or max(error, floor) < max(front[-1]["rmse"], floor):
                length = math.log(max(error, floor, 1e-300)) + node_cost * size
                front.append(
                    {"program": trees[k], "size": size, "rmse": error, "description_length": length}
                )
        for entry in front:
            entry["formula"] = text.to_infix(entry["program"], self.pset_, self._names(), digits=6)
        return front

    @staticmethod
    def _chosen(front: Front) -> Any:
        """The shortest description guards against overfitting. Among the formulas that explain
        nearly as much, a further node must then cut the error by a fifth."""
        best = min(front, key=operator.itemgetter("description_length"))
        good_enough = math.hypot(best["rmse"], math.sqrt(_R2_TOLERANCE) * front[0]["rmse"])
        close = [e for e in front if e["size"] <= best["size"] and e["rmse"] <= good_enough]
        return min(close, key=lambda entry: entry["rmse"] * 1.25 ** entry["size"])["program"]

    def _names(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _outputs(self, programs: list[Any], X: Any, fallbacks: Any) -> Array:
        """Rows x programs, with a fallback wherever a formula is not finite."""
        scorer = text.blank_scorer(programs, self.pset_)
        outputs: Array = scorer.predict(scorer.lower(scorer.pack([programs])), X)[0].T
        return np.where(np.isfinite(outputs), outputs, fallbacks)

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)  # type: ignore[no-any-return]

    def _export(self, export: Callable[..., Any], **options: Any) -> Any:
        check_is_fitted(self)
        return export(self.program_, self.pset_, self._names(), **options)

    def to_infix(self, digits: int | None = None) -> Any:
        """`program_` as text, with the columns' names; for several classes, a list."""
        check_is_fitted(self)
        if isinstance(self.program_, gp.PrimitiveTree):
            return self._export(text.to_infix, digits=digits)
        return [text.to_infix(tree, self.pset_, self._names(), digits) for tree in self.program_]

    def to_sympy(self) -> Any:
        return self._export(symbolic.to_sympy)

    def to_latex(self) -> Any:
        return self._export(symbolic.to_latex)

    def to_numpy(self) -> Any:
        """The source of a standalone function `formula(X)`."""
        return self._export(text.to_numpy)
