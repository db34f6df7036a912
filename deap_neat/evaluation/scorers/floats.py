"""Scoring for regression and classification: each lane of a vector is one row of the data."""

import functools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from deap_neat.evaluation.labels import indicators_of
from deap_neat.evaluation.metrics import METRICS, Metric
from deap_neat.evaluation.python_calls import Primitive
from deap_neat.evaluation.rows_or_columns import Calls, checked_calls
from deap_neat.evaluation.scaling import Lines, Targets, add_moments, fit_lines, scaled
from deap_neat.evaluation.scorers.base import Scorer, Translation, check_metric
from deap_neat.evaluation.scorers.float_primitives import (
    ExactPrimitives,
    check_constants,
    translate,
)
from deap_neat.evaluation.tables import column_order, float_columns, has_integers
from deap_neat.kernels.jit import Array
from deap_neat.kernels.threads import available_threads
from deap_neat.machine import lowering, stepwise
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.interpreter import Outcome
from deap_neat.machine.metric_summary import Summary, metrics_of
from deap_neat.machine.passes import Scaling
from deap_neat.machine.programs import Programs
from deap_neat.machine.recipe import Ref
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.single import Plan
from deap_neat.trees.constants import Plain
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Kind, Pset, vocabulary_of

_EXACT_INT = 2**24 - 1  # ints up to this are exact in either precision
_BATCH_BYTES = 2**24  # of predictions at a time, for a user's metric


@dataclass(frozen=True)
class FloatOptions:
    """See `NumericEvaluator`."""

    metric: str | Callable[..., float] = "rmse"
    dtype: npt.DTypeLike = np.float64
    linear_scaling: bool = False
    threshold: float = 0.5
    threads: int | None = None
    calls: Calls = None

    def __post_init__(self) -> None:
        if not callable(self.metric):
            check_metric(self.metric, METRICS)
        if np.dtype(self.dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {np.dtype(self.dtype)}")
        if self.linear_scaling and self.metric == "log_loss":
            raise ValueError("linear scaling fits least squares, which does not suit log_loss")


_DEFAULTS = FloatOptions()


class FloatScorer(Scorer):
    """See `NumericEvaluator`. The extra columns are the targets, and then any weights."""

    is_float = True
    _exact: ExactPrimitives | None = None  # as a class attribute, it is left out of pickles
    _other_columns: tuple[Columns, ...] = ()  # see `also_for`

    def __init__(
        self,
        pset: Pset,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        options: FloatOptions = _DEFAULTS,
    ) -> None:
        metric = options.metric
        maximised = None if callable(metric) else METRICS[metric].maximised
        super().__init__(pset, metric, maximised, options.threads)
        self.options = options
        self.linear_scaling = options.linear_scaling
        self.classes: Array | None = None  # the labels, under a metric of classification
        vocabulary = vocabulary_of(pset)
        self._column_names = column_order(X, vocabulary.psets[0].arguments)
        names = dict.fromkeys(
            each.name for each in vocabulary.entries if each.kind == Kind.FUNCTION
        )
        self._calls = checked_calls(options.calls, names)
        self.has_integers = False
        self._set_cases(X, y, sample_weight)

    # Cases

    def with_cases(self, X: Any, y: Any, sample_weight: Any) -> Self:
        sibling = self._sibling()
        sibling._set_cases(X, y, sample_weight)
        return sibling

    def _read_inputs(self, X: Any) -> tuple[list[Column], int]:
        return float_columns(X, "X", self.options.dtype, self.n_inputs, names=self._column_names)

    def _check_ints(self, X: Any, columns: list[Column]) -> None:
        """Refuse ints that the columns cannot hold, if a primitive would notice."""
        exact = self._exact_primitives()
        if exact and has_integers(X):
            exact.check_data([column.memory for column in columns])

    def also_for(self, X: Any) -> Self:
        if not (self.has_integers or has_integers(X)):
            return self
        sibling = self._sibling()
        sibling._exact = self._exact
        sibling._notice_integers(X)
        sibling._other_columns = (sibling.columns_of(X),)
        return sibling

    def _notice_integers(self, X: Any) -> None:
        if not self.has_integers and has_integers(X):
            self.has_integers = True
            self._compiled = None

    def _set_cases(self, X: Any, y: Any, sample_weight: Any) -> None:
        dtype = self.options.dtype
        inputs, self.n_cases = self._read_inputs(X)
        if self._definition.class_error:
            y, self.classes = indicators_of(y, self.classes)
        extras, _ = float_columns(y, "y", dtype, n_rows=self.n_cases)
        if not self.n_cases or not extras:
            raise ValueError("there are no cases")
        self.n_outputs = len(extras)
        if sample_weight is not None:
            extras += float_columns(sample_weight, "sample_weight", dtype, 1, self.n_cases)[0]
        self.columns = Columns(inputs, extras, self.n_cases, dtype)
        if self.weights is not None and (self.weights.min() < 0 or not self.weights.any()):
            raise ValueError("sample weights must not be negative, or all zero")
        self._summarise_targets()
        self._whole_variances = self.variances  # a subset's R2 goes by these: its own may be 0
        if self.metric == "r2" and not self.variances.all():
            raise ValueError("r2 is undefined for a constant y")
        self._notice_integers(X)
        self.compiled()
        self._check_ints(X, inputs)

    def _keep_cases(self, cases: Array) -> None:
        super()._keep_cases(cases)
        self._summarise_targets()

    def draw_cases(self, n: int, generator: np.random.Generator) -> Array:
        """Rows without weight are never drawn, so there may be fewer than n."""
        if self.weights is None:
            return super().draw_cases(n, generator)
        rows = self._rows_with_weight
        return np.sort(generator.choice(rows, min(n, len(rows)), replace=False, shuffle=False))

    @functools.cached_property
    def _rows_with_weight(self) -> Array:
        return np.flatnonzero(self.columns.extras[-1].memory)

    def _summarise_targets(self) -> None:
        vars(self).pop("_rows_with_weight", None)
        weights = self.weights
        self._total_weight = self.n_cases if weights is None else weights.sum(dtype=float)
        self.means = np.empty(self.n_outputs)
        self.variances = np.empty(self.n_outputs)
        with np.errstate(over="ignore"):
            for k, target in enumerate(self.targets):
                self.means[k] = np.average(target.astype(float, copy=False), weights=weights)
                self.variances[k] = np.average((target - self.means[k]) ** 2, weights=weights)

    def _view(self, column: Column) -> Array:
        view = column.memory[: self.n_cases]
        view.flags.writeable = False
        return view

    @property
    def targets(self) -> list[Array]:
        return list(map(self._view, self.columns.extras[: self.n_outputs]))

    @property
    def weights(self) -> Array | None:
        is_weighted = len(self.columns.extras) > self.n_outputs
        return self._view(self.columns.extras[-1]) if is_weighted else None

    @property
    def has_tree_for_each_class(self) -> bool:
        return self.classes is not None and len(self.classes) > 2

    def _describe_outputs(self) -> str:
        return f"{self.n_outputs} {'classes' if self.has_tree_for_each_class else 'outputs'}"

    def columns_of(self, X: Any) -> Columns:
        """Other rows, laid out for the machine."""
        inputs, n_rows = self._read_inputs(X)
        self._check_ints(X, inputs)
        return Columns(inputs, [], n_rows, self.columns.dtype)

    # Primitives and constants

    def encode(self, constants: list[Any]) -> Array:
        for type_ in set(map(type, constants)) - {float, int}:
            if not issubclass(type_, numbers.Real | np.bool_):
                odd = next(constant for constant in constants if type(constant) is type_)
                raise ValueError(f"a numeric tree's constants must be real numbers, not {odd!r}")
        if self.has_integers:
            check_constants(constants, self.columns.dtype)
        return np.array(constants, float)

    def _plain_constants(self) -> Plain:
        return Plain(as_doubles=True, largest_int=np.uint64(_EXACT_INT))

    def _translate(self, code: int, entry: Entry) -> Translation:
        primitive = Primitive(entry.name, entry.meaning, entry.args, self.has_integers)
        return translate(primitive, code, self._calls, self.n_cases)

    def _exact_primitives(self) -> ExactPrimitives | None:
        """The primitives on Python's ints, if the data has ints and some tree may need them."""
        if not self.has_integers:
            return None
        compiled = self.compiled()
        if self._exact is None or self._exact.compiled is not compiled:
            self._exact = ExactPrimitives(compiled, self.columns.dtype)
        return self._exact if self._exact.sensitive_names else None

    def expand(self, forest: Forest, traceable: bool = False) -> lowering.Graphs:
        graphs = super().expand(forest, traceable)
        exact = self._exact_primitives()
        if exact is None:
            return graphs
        data = self.columns, *self._other_columns
        return exact.expand(graphs, forest, data, self.threads or available_threads(), traceable)

    def run(
        self, programs: Programs, reduction: Reduction, columns: Columns, *parameters: Array
    ) -> Outcome:
        exact = self._exact_primitives()
        if exact is None:
            return super().run(programs, reduction, columns, *parameters)
        threads = self.threads or available_threads()
        outcome = stepwise.run(programs, exact.calls, reduction, columns, threads, *parameters)
        self.work.operations += outcome.n_executed
        return outcome

    # Reductions

    @property
    def _definition(self) -> Metric:
        """The metric's row. Under a user's metric, the cases' errors are the absolute ones."""
        return METRICS["mae" if callable(self.metric) else self.metric]

    def _scaled_results(self, reduction: Reduction) -> list[Ref]:
        if self.linear_scaling:
            return [scaled(reduction, k) for k in range(self.n_outputs)]
        return reduction.results

    def _case_errors_in(self, reduction: Reduction) -> list[Ref]:
        """An error for each output; or, with a tree for each class, one for all."""
        outputs = self._scaled_results(reduction)
        targets = reduction.extras[: self.n_outputs]
        definition = self._definition
        if definition.class_error and self.has_tree_for_each_class:
            return [definition.class_error(reduction, outputs, targets)]
        return [
            definition.case_error(reduction, output, target, float(self.options.threshold))
            for output, target in zip(outputs, targets, strict=True)
        ]

    @functools.cached_property
    def _loss_reduction(self) -> Reduction:
        reduction = self.new_reduction(len(self.columns.extras))
        weight = reduction.extras[self.n_outputs :]
        if not self._definition.is_squared:
            for error in self._case_errors_in(reduction):
                reduction.total("sum_product" if weight else "sum", error, *weight)
            return reduction
        for output, target in zip(self._scaled_results(reduction), reduction.extras, strict=False):
            if weight:
                error = reduction.emit("sub", output, target)
                reduction.total("sum_weighted_product", error, error, *weight)
            else:
                reduction.total("sum_squared_error", output, target)
        return reduction

    @functools.cached_property
    def _scaling_reduction(self) -> Reduction:
        reduction = self.new_reduction()
        for output in self._scaled_results(reduction):
            reduction.store(output)
        return reduction

    @functools.cached_property
    def _error_reduction(self) -> Reduction:
        reduction = self.new_reduction(len(self.columns.extras))
        for error in self._case_errors_in(reduction):
            reduction.store(error)
        return reduction

    @functools.cached_property
    def _moment_reductions(self) -> tuple[Reduction, Reduction]:
        """For the moments of the outputs, and for those of the outputs less a pivot."""
        return self._moment_reduction(is_shifted=False), self._moment_reduction(is_shifted=True)

    def _moment_reduction(self, is_shifted: bool) -> Reduction:
        reduction = self.new_reduction(len(self.columns.extras))
        for k, result in enumerate(reduction.results):
            output = reduction.emit("sub", result, reduction.parameter(k)) if is_shifted else result
            add_moments(reduction, output, reduction.extras[k], reduction.extras[self.n_outputs :])
        return reduction

    # Running programs

    def _averages(self, programs: Programs, reduction: Reduction, *parameters: Array) -> Array:
        return self.run(programs, reduction, self.columns, *parameters).totals / self._total_weight

    def lines(self, programs: Programs) -> Lines:
        """The least-squares line from each output of each program to its target."""

        def moments(some: Programs, *pivots: Array) -> Array:
            return self._averages(some, self._moment_reductions[len(pivots)], *pivots)

        return fit_lines(programs, moments, self._targets())

    def _targets(self) -> Targets:
        return Targets(self.means, self.variances, float(np.finfo(self.columns.dtype).eps))

    def _scaling_parameters(self, programs: Programs) -> list[Array]:
        return [self.lines(programs).parameters] if self.linear_scaling else []

    def _scaled_losses(self, programs: Programs) -> Array:
        """Programs x outputs of mean losses, after linear scaling."""
        if not self._definition.is_squared:
            return self._averages(
                programs, self._loss_reduction, *self._scaling_parameters(programs)
            )
        lines = self.lines(programs)
        inaccurate = np.flatnonzero(np.isnan(lines.mse).any(axis=1))
        if len(inaccurate):
            parameters = lines.parameters[inaccurate]
            some = programs.take(inaccurate)
            lines.mse[inaccurate] = self._averages(some, self._loss_reduction, parameters)
        return lines.mse

    def _score(self, programs: Programs) -> Array:
        if callable(self.metric):
            return self._score_with(self.metric, programs)
        if self.linear_scaling:
            return metrics_of(self._summary, self._scaled_losses(programs))
        return super()._score(programs)

    @functools.cached_property
    def _summary(self) -> Summary:
        definition = self._definition
        n_losses = len(self._loss_reduction.totals)
        return Summary(
            weight=float(self._total_weight),
            scales=self._whole_variances if definition.is_relative else np.ones(n_losses),
            n_averaged=n_losses,
            is_rooted=definition.is_rooted,
            maximised=definition.maximised,
        )

    def _plan(self, predicts: bool) -> Plan | None:
        if self._exact_primitives() is not None:
            return None
        if not self.linear_scaling:
            return super()._plan(predicts)
        gives_losses = self._definition.is_squared and not predicts
        scaling = Scaling(self._targets(), *self._moment_reductions, gives_losses)
        reduction = self._scaling_reduction if predicts else self._loss_reduction
        return Plan(self._plain_constants(), reduction, self._summary, scaling)

    def _as_predictions(self, outputs: Array) -> Array:
        return outputs.copy()

    def _score_with(self, metric: Callable[..., float], programs: Programs) -> Array:
        """NaN stands for the worst fitness, since the metric's direction is unknown."""
        y = self.targets[0] if self.n_outputs == 1 else np.column_stack(self.targets)
        y.flags.writeable = False
        keywords = {} if self.weights is None else {"sample_weight": self.weights}
        scores = np.full(len(programs.spans), np.nan)
        batch_size = max(_BATCH_BYTES // y.nbytes, 1)
        for start in range(0, len(scores), batch_size):
            batch = np.arange(start, min(start + batch_size, len(scores)))
            predictions = self.scaled_outputs(programs.take(batch), self.columns)
            for i, outputs in zip(batch, predictions, strict=True):
                if np.isfinite(outputs).all():
                    with np.errstate(all="ignore"):
                        scores[i] = metric(y, outputs.T.reshape(y.shape), **keywords)
        return scores

    def scaled_outputs(self, programs: Programs, columns: Columns) -> Array:
        """Programs x outputs x rows, after any linear scaling."""
        parameters = self._scaling_parameters(programs)
        return self.run(programs, self._scaling_reduction, columns, *parameters).stores

    def predict(self, programs: Programs, inputs: Any) -> Array:
        columns = self.columns if inputs is None else self.columns_of(inputs)
        return self.scaled_outputs(programs, columns)

    def case_errors(self, programs: Programs) -> Array:
        parameters = self._scaling_parameters(programs)
        stores = self.run(programs, self._error_reduction, self.columns, *parameters).stores
        with np.errstate(over="ignore"):
            errors: Array = stores[:, 0] if stores.shape[1] == 1 else stores.sum(axis=1)
        errors[np.isnan(errors)] = np.inf
        return errors

    def residuals(self, programs: Programs) -> Array:
        if self.classes is not None:  # the size of an output says little about the decision
            return self.case_errors(programs)
        with np.errstate(over="ignore"):
            differences: Array = self.predict(programs, None) - np.array(self.targets)
        return differences.reshape(len(differences), -1)
