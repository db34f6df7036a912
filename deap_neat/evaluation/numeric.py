"""Regression and classification: each lane of a vector is one row of the data."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from deap_neat.evaluation.data import column_order, float_columns
from deap_neat.evaluation.evaluator import Evaluator, Translation, check_metric
from deap_neat.evaluation.machine.columns import Column, Columns
from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.machine.recipe import Ref
from deap_neat.evaluation.machine.stepwise import call_recipe
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.evaluation.metrics import METRICS
from deap_neat.evaluation.python_calls import FloatCall
from deap_neat.evaluation.scaling import Lines, add_moments, fit_lines, scaled
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.float_library import trace
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Individual, Pset, vocabulary_of

_BATCH_BYTES = 2**24  # of predictions at a time, for a user's metric


class NumericEvaluator(Evaluator):
    """Scores trees on a table of numbers, as `gp.compile` would row by row. Where that would raise
    an arithmetic error or give something that is not finite, a tree gets an infinitely bad fitness.

    :param X: Rows x arguments: an array or a DataFrame.
    :param y: A value for each row, or rows x outputs. For classification, 0 and 1.
    :param metric: "rmse", "mse", "mae", "r2", "error", "accuracy", "log_loss" (of the output as a
        logit), or a function of `(y, predictions)`, which also gets any `sample_weight`.
    :param dtype: `numpy.float32` is about twice as fast, and overflows sooner.
    :param sample_weight: A weight for each row.
    :param linear_scaling: Score, and predict, the best `offset + slope * output`.
    :param threshold: For "error" and "accuracy", an output above this stands for class 1.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weight contradicts the metric.
    """

    is_float = True

    def __init__(
        self,
        pset: Pset,
        X: Any,
        y: Any,
        *,
        metric: str | Callable[..., float] = "rmse",
        dtype: npt.DTypeLike = np.float64,
        sample_weight: Any = None,
        linear_scaling: bool = False,
        threshold: float = 0.5,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        if not callable(metric):
            check_metric(metric, METRICS)
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        if linear_scaling and metric == "log_loss":
            raise ValueError("linear scaling fits least squares, which does not suit log_loss")
        maximised = None if callable(metric) else METRICS[metric].maximised
        super().__init__(pset, metric, maximised, threads, check_direction)
        self.linear_scaling, self.threshold = linear_scaling, float(threshold)
        self._metric_name = "mae" if callable(metric) else metric
        self._labels = column_order(X, vocabulary_of(pset).psets[0].arguments)
        inputs, self.n_cases = float_columns(X, "X", dtype, self.n_inputs, names=self._labels)
        extras, _ = float_columns(y, "y", dtype, n_rows=self.n_cases)
        if not self.n_cases or not extras:
            raise ValueError("there are no cases")
        self.n_outputs = len(extras)
        if sample_weight is not None:
            extras += float_columns(sample_weight, "sample_weight", dtype, 1, self.n_cases)[0]
        self.columns = Columns(inputs, extras, self.n_cases, dtype)
        self._summarise_targets()
        self.compiled()

    def _view(self, column: Column) -> Array:
        view = column.memory[: self.n_cases]
        view.flags.writeable = False
        return view

    @property
    def targets(self) -> list[Array]:
        return list(map(self._view, self.columns.extras[: self.n_outputs]))

    @property
    def weights(self) -> Array | None:
        return (
            self._view(self.columns.extras[-1]) if self.columns.extras[self.n_outputs :] else None
        )

    def _summarise_targets(self) -> None:
        weights = self.weights
        if weights is not None and (weights.min() < 0 or not weights.any()):
            raise ValueError("sample weights must not be negative, or all zero")
        self._total_weight = self.n_cases if weights is None else weights.sum(dtype=float)
        self.means, self.variances = np.empty((2, self.n_outputs))
        for k, target in enumerate(self.targets):
            if (
                METRICS[self._metric_name].is_binary
                and (odd := (target != 0) & (target != 1)).any()
            ):
                row = odd.argmax()
                raise ValueError(
                    f"{self.metric} needs y of 0 and 1, but row {row} holds {target[row]}"
                )
            with np.errstate(over="ignore"):
                self.means[k] = np.average(target.astype(float, copy=False), weights=weights)
                self.variances[k] = np.average((target - self.means[k]) ** 2, weights=weights)
        if self.metric == "r2" and not self.variances.all():
            raise ValueError("r2 is undefined for a constant y")

    def scaling(self, individual: Individual) -> tuple[Any, Any]:
        """The offset and the slope of linear scaling; with several outputs, an array of each."""
        offsets, slopes, _ = self.lines(self.lower(self.pack([individual])))
        return (offsets.item(), slopes.item()) if self.n_outputs == 1 else (offsets[0], slopes[0])

    def encode(self, constants: list[Any]) -> Array:
        for type_ in set(map(type, constants)) - {float, int}:
            if not issubclass(type_, numbers.Real | np.bool_):
                odd = next(constant for constant in constants if type(constant) is type_)
                raise ValueError(f"a numeric tree's constants must be real numbers, not {odd!r}")
        return np.array(constants, float)

    def _translate(self, code: int, entry: Entry) -> Translation:
        try:
            recipe, is_current = trace(entry.meaning, entry.args)
        except Untraceable as reason:
            call = FloatCall(entry.name, entry.meaning, entry.args)
            explanation = (
                f"slow, calls Python {'on whole columns' if call.on_columns else 'row by row'}, "
                f"because {reason}. To make it fast, use only arithmetic, comparisons, if, try, "
                "numbers, and elementwise functions of math and numpy"
            )
            return Translation(call_recipe(len(entry.args), code, True), explanation, call=call)
        return Translation(recipe, f"fast, compiled to {recipe}", is_current)

    def _tail(self, add: Callable[[Tail, Ref, Ref, list[Ref]], None]) -> Tail:
        """A tail that applies `add` to each scaled output, its target and the weight, if any."""
        tail = self.new_tail(len(self.columns.extras))
        for k, result in enumerate(tail.results):
            output = scaled(tail, k) if self.linear_scaling else result
            add(tail, output, tail.extras[k], tail.extras[self.n_outputs :])
        return tail

    @functools.cached_property
    def _loss(self) -> Tail:
        return self._tail(
            functools.partial(METRICS[self._metric_name].add_loss, threshold=self.threshold)
        )

    @functools.cached_property
    def _moment_tails(self) -> list[Tail]:
        tails = [self.new_tail(len(self.columns.extras)) for _ in range(2)]
        for is_shifted, tail in enumerate(tails):
            for k, result in enumerate(tail.results):
                output = tail.emit("sub", result, tail.parameter(k)) if is_shifted else result
                add_moments(tail, output, tail.extras[k], tail.extras[self.n_outputs :])
        return tails

    def _averages(self, programs: Programs, tail: Tail, *parameters: Array) -> Array:
        return self.run(programs, tail, self.columns, *parameters).totals / self._total_weight

    def lines(self, programs: Programs) -> Lines:
        def moments(some: Programs, *pivots: Array) -> Array:
            means = self._averages(some, self._moment_tails[len(pivots)], *pivots)
            return means.reshape(-1, self.n_outputs, 3).transpose(2, 0, 1)

        with np.errstate(all="ignore"):
            eps = float(np.finfo(self.columns.dtype).eps)
            return fit_lines(programs, moments, self.means, self.variances, eps)

    def _parameters(self, programs: Programs) -> list[Array]:
        return [self.lines(programs).parameters] if self.linear_scaling else []

    def _score(self, programs: Programs, forest: Forest) -> Array:
        if callable(self.metric):
            return self._score_with(self.metric, programs)
        metric = METRICS[self.metric]
        if self.linear_scaling and metric.is_squared:
            lines = self.lines(programs)
            losses, again = lines.mse, np.flatnonzero(np.isnan(lines.mse).any(axis=1))
            if len(again):
                losses[again] = self._averages(
                    programs.take(again), self._loss, lines.parameters[again]
                )
        else:
            losses = self._averages(programs, self._loss, *self._parameters(programs))
        with np.errstate(all="ignore"):
            scores = metric.finish(losses, self.variances)
        scores[~np.isfinite(scores)] = -np.inf if metric.maximised else np.inf
        return scores

    def _score_with(self, metric: Callable[..., float], programs: Programs) -> Array:
        """NaN stands for the worst fitness, since the metric's direction is unknown."""
        y = self.targets[0] if self.n_outputs == 1 else np.column_stack(self.targets)
        y.flags.writeable = False
        keywords = {} if self.weights is None else {"sample_weight": self.weights}
        scores = np.full(len(programs.spans), np.nan)
        n_batches = -(-len(scores) * y.nbytes // _BATCH_BYTES)
        for batch in np.array_split(np.arange(len(scores)), min(n_batches, len(scores))):
            for i, outputs in zip(
                batch, self.scaled_outputs(programs.take(batch), self.columns), strict=True
            ):
                if np.isfinite(outputs).all():
                    with np.errstate(all="ignore"):
                        scores[i] = metric(y, outputs.T.reshape(y.shape), **keywords)
        return scores

    def scaled_outputs(self, programs: Programs, columns: Columns) -> Array:
        if not self.linear_scaling:
            return self.outputs(programs, columns)
        tail = self.new_tail()
        for k in range(self.n_outputs):
            tail.store(scaled(tail, k))
        return self.run(programs, tail, columns, *self._parameters(programs)).stores

    def columns_of(self, X: Any) -> Columns:
        """Other rows, laid out for the machine."""
        inputs, n = float_columns(X, "X", self.columns.dtype, self.n_inputs, names=self._labels)
        return Columns(inputs, [], n, self.columns.dtype)

    def _predict(self, program: Programs, inputs: Any) -> Array:
        columns = self.columns if inputs is None else self.columns_of(inputs)
        return self.scaled_outputs(program, columns)[0]  # type: ignore[no-any-return]

    def _case_errors(self, programs: Programs) -> Array:
        error = METRICS[self._metric_name].case_error
        tail = self._tail(lambda t, p, y, _: t.store(error(t, p, y, self.threshold)))
        stores = self.run(programs, tail, self.columns, *self._parameters(programs)).stores
        with np.errstate(over="ignore"):
            errors: Array = stores[:, 0] if self.n_outputs == 1 else stores.sum(axis=1)
        errors[np.isnan(errors)] = np.inf
        return errors
