"""Scoring for regression and classification: each lane of a vector is one row of the data."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import numpy.typing as npt

from deap_neat.evaluation.labels import indicators_of
from deap_neat.evaluation.metrics import METRICS, Metric
from deap_neat.evaluation.numeric_primitives import NumericPrimitives
from deap_neat.evaluation.python_calls import is_int_type
from deap_neat.evaluation.rows import Rows
from deap_neat.evaluation.rows_or_columns import Calls, checked_calls
from deap_neat.evaluation.scaling import Lines, Targets, add_moments, fit_lines, scaled
from deap_neat.evaluation.scorers.base import Batch, Scorer, check_metric
from deap_neat.evaluation.scorers.compiled_floats import CompiledFloats, check_constants, decoder
from deap_neat.evaluation.tables import ColumnNames, float_columns
from deap_neat.kernels.jit import Array
from deap_neat.machine import tagged_constants
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.metric_summary import Summary, metrics_of
from deap_neat.machine.recipe import Ref
from deap_neat.machine.reduction import Reduction
from deap_neat.trees.deap_types import Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Kind, Vocabulary, vocabulary_of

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
    columns: Rows

    def __init__(
        self,
        pset: Pset,
        X: Any,
        y: Any = None,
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
        self._input_names = ColumnNames.of(X, vocabulary.psets[0].arguments)
        self._target_names = ColumnNames.of(y)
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

    def _read_inputs(self, X: Any) -> Rows:
        dtype = self.options.dtype
        table = self._input_names.arranged(X, "X")
        inputs, n_rows, types = float_columns(table, "X", dtype, self.n_inputs)
        for entry in vocabulary_of(self.pset).entries:
            if entry.kind == Kind.ARGUMENT and entry.scope == 0 and is_int_type(entry.ret):
                k = entry.meaning
                types[k] = _as_declared(entry.ret, inputs[k].memory) or types[k]
        index = X.index if hasattr(X, "iloc") else None
        return Rows(Columns(inputs, [], n_rows, dtype), types, index)

    def columns_of(self, X: Any) -> Rows:
        """Other rows, laid out for the machine."""
        rows = self._read_inputs(X)
        self.compiled().check_ints(rows)
        return rows

    def _set_cases(self, X: Any, y: Any, sample_weight: Any) -> None:
        rows = self._read_inputs(X)
        self.n_cases = rows.n_lanes
        if not self.n_cases:
            raise ValueError("there are no cases")
        if y is None and (sample_weight is not None or self.linear_scaling):
            raise ValueError("sample_weight and linear_scaling need y")
        self.n_outputs = 1
        extras = [] if y is None else self._read_targets(y, sample_weight)
        columns = Columns(rows.inputs, extras, self.n_cases, rows.dtype)
        self.columns = Rows(columns, rows.types, rows.index)
        if self.weights is not None and (self.weights.min() < 0 or not self.weights.any()):
            raise ValueError("sample weights must not be negative, or all zero")
        self._summarise_targets()
        self._whole_variances = self.variances  # a subset's R2 goes by these: its own may be 0
        if self.metric == "r2" and not self.variances.all():
            raise ValueError("r2 is undefined for a constant y")
        if rows.has_integers and not self.has_integers:
            self.has_integers = True
            self._compiled = None
        self.compiled().check_ints(self.columns)

    def _read_targets(self, y: Any, sample_weight: Any) -> list[Column]:
        dtype = self.options.dtype
        y = self._target_names.arranged(y, "y")
        if self._definition.class_error:
            y, self.classes = indicators_of(y, self.classes)
        extras = float_columns(y, "y", dtype, n_rows=self.n_cases).columns
        if not extras:
            raise ValueError("there are no cases")
        self.n_outputs = len(extras)
        if sample_weight is not None:
            extras += float_columns(sample_weight, "sample_weight", dtype, 1, self.n_cases).columns
        return extras

    def _keep_cases(self, cases: Array) -> None:
        self.columns = self.columns.drawn(cases, self.compiled().routes.has_windows)
        self.n_cases = len(cases)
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
        self.means = np.empty(len(self.targets))
        self.variances = np.empty(len(self.targets))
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

    def _require_targets(self) -> None:
        if not self.columns.extras:
            raise ValueError("this evaluator was made without y, so it can only predict")

    # Primitives and constants

    def encode(self, constants: list[Any]) -> Array:
        encoded = tagged_constants.encode(constants)
        if self.has_integers:
            check_constants(constants, self.columns.dtype)
        return encoded

    def decode(self, values: Array) -> list[Any]:
        return decoder(self.has_integers)(values)

    def compiled(self) -> CompiledFloats:
        return cast(CompiledFloats, super().compiled())

    def _compile(self, vocabulary: Vocabulary) -> CompiledFloats:
        primitives = NumericPrimitives(vocabulary, self._calls, self.n_cases, self.has_integers)
        return CompiledFloats(primitives, self.has_integers)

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
        self._require_targets()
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
        self._require_targets()
        reduction = self.new_reduction(len(self.columns.extras))
        for error in self._case_errors_in(reduction):
            reduction.store(error)
        return reduction

    @functools.cached_property
    def _moment_reductions(self) -> tuple[Reduction, Reduction]:
        """For the moments of the outputs, and for those of the outputs less a pivot."""
        return self._moment_reduction(is_shifted=False), self._moment_reduction(is_shifted=True)

    def _moment_reduction(self, is_shifted: bool) -> Reduction:
        self._require_targets()
        reduction = self.new_reduction(len(self.columns.extras))
        for k, result in enumerate(reduction.results):
            output = reduction.emit("sub", result, reduction.parameter(k)) if is_shifted else result
            add_moments(reduction, output, reduction.extras[k], reduction.extras[self.n_outputs :])
        return reduction

    # Running programs

    def _averages(self, batch: Batch, reduction: Reduction, *parameters: Array) -> Array:
        return self.run(batch, reduction, *parameters).totals / self._total_weight

    def _lines(self, batch: Batch) -> Lines:
        def moments(some: Batch, *pivots: Array) -> Array:
            return self._averages(some, self._moment_reductions[len(pivots)], *pivots)

        eps = float(np.finfo(self.columns.dtype).eps)
        return fit_lines(batch, moments, Targets(self.means, self.variances, eps))

    def lines(self, forest: Forest) -> Array:
        """For each individual, the offsets and then the slopes of the least-squares lines from its
        outputs to their targets."""
        return self.apply(lambda batch: self._lines(batch).parameters, forest)

    def _scaled_stores(self, reduction: Reduction, batch: Batch) -> Array:
        parameters = [self._lines(batch).parameters] if self.linear_scaling else []
        return self.run(batch, reduction, *parameters).stores

    def _scaled_losses(self, batch: Batch) -> Array:
        """Programs x outputs of mean losses, after linear scaling."""
        lines = self._lines(batch)
        if not self._definition.is_squared:
            return self._averages(batch, self._loss_reduction, lines.parameters)
        inaccurate = np.flatnonzero(np.isnan(lines.mse).any(axis=1))
        if len(inaccurate):
            parameters = lines.parameters[inaccurate]
            some = batch.take(inaccurate)
            lines.mse[inaccurate] = self._averages(some, self._loss_reduction, parameters)
        return lines.mse

    def _score(self, batch: Batch) -> Array:
        if callable(self.metric):
            return self._score_with(self.metric, batch)
        if self.linear_scaling:
            return metrics_of(self._summary, self._scaled_losses(batch))
        return super()._score(batch)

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

    def _score_with(self, metric: Callable[..., float], batch: Batch) -> Array:
        """NaN stands for the worst fitness, since the metric's direction is unknown."""
        self._require_targets()
        y = self.targets[0] if self.n_outputs == 1 else np.column_stack(self.targets)
        y.flags.writeable = False
        keywords = {} if self.weights is None else {"sample_weight": self.weights}
        scores = np.full(len(batch.programs.spans), np.nan)
        batch_size = max(_BATCH_BYTES // y.nbytes, 1)
        for start in range(0, len(scores), batch_size):
            part = np.arange(start, min(start + batch_size, len(scores)))
            predictions = self._scaled_stores(self._scaling_reduction, batch.take(part))
            for i, outputs in zip(part, predictions, strict=True):
                if np.isfinite(outputs).all():
                    with np.errstate(all="ignore"):
                        scores[i] = metric(y, outputs.T.reshape(y.shape), **keywords)
        return scores

    def predict(self, forest: Forest, inputs: Any) -> Array:
        is_open = not (self.columns.extras or vocabulary_of(self.pset).has_adfs)
        if is_open and len(forest) and forest.n_trees != self.n_outputs:
            sibling = self._sibling()  # without y, an individual has an output for each tree
            sibling.n_outputs = forest.n_trees
            sibling.work = self.work
            sibling._check(vocabulary_of(self.pset))
            return sibling.predict(forest, inputs)
        if inputs is None:
            return self.apply(
                functools.partial(self._scaled_stores, self._scaling_reduction), forest
            )
        parameters = [self.lines(forest)] if self.linear_scaling else []
        columns = self.columns_of(inputs)
        return self.stores(self._scaling_reduction, forest, *parameters, columns=columns)

    def case_errors(self, forest: Forest) -> Array:
        stores = self.apply(functools.partial(self._scaled_stores, self._error_reduction), forest)
        with np.errstate(over="ignore"):
            errors: Array = stores[:, 0] if stores.shape[1] == 1 else stores.sum(axis=1)
        errors[np.isnan(errors)] = np.inf
        return errors

    def residuals(self, forest: Forest) -> Array:
        if self.classes is not None:  # the size of an output says little about the decision
            return self.case_errors(forest)
        with np.errstate(over="ignore"):
            differences: Array = self.predict(forest, None) - np.array(self.targets)
        return differences.reshape(len(differences), -1)


def _as_declared(declared: type, column: Array) -> type | None:
    """bool or int, for a column that a pset declares so, if it holds such numbers."""
    if declared is bool:
        return bool if np.isin(column, (0, 1)).all() else None
    return int if (column == np.trunc(column)).all() else None
