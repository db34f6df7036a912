"""Levenberg-Marquardt on many trees at once, with Jacobians from the vector machine."""

import functools
from typing import Any

import numpy as np

from deap_neat.evaluation.machine import lowering
from deap_neat.evaluation.machine.columns import Columns
from deap_neat.evaluation.machine.derivatives import differentiate
from deap_neat.evaluation.machine.interpreter import BODY, START, Programs
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels.jit import Array, helper, kernel, summing_helper
from deap_neat.trees.forest import Forest

_BATCH_BYTES = 2**22  # of Jacobians
LOSS, DAMPING = range(2)


@functools.cache
def _storing(n_results: int) -> Tail:
    tail = Tail(n_results, 0, True, np.array)
    for result in tail.results:
        tail.store(result)
    return tail


def fit_constants(
    scorer: FloatScorer, forest: Forest, is_tunable: Array, iterations: int
) -> Forest:
    """A copy of the forest in which the tunable nodes lower each tree's weighted squared error."""
    fitted = forest.take(np.arange(len(forest)))
    if not is_tunable.any():
        return fitted
    graphs, positions = differentiate(scorer.expand(forest, traceable=True), is_tunable)
    programs, counts = lowering.allocate(graphs), (positions >= 0).sum(axis=1)
    values, columns = fitted.nodes["value"].view(float), scorer.columns
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    while len(order):
        most = counts[order[0]]
        size = max(_BATCH_BYTES // ((most + 1) * columns.padded_bytes), 1)
        batch, order = order[:size], order[size:]
        some = programs._replace(
            spans=programs.spans[batch], results=programs.results[batch, : most + 1]
        )
        places = positions[batch, :most]
        best = _minimise(scorer, some, columns, values[places], counts[batch], iterations)
        values[places[places >= 0]] = best[places >= 0]
    return fitted


def _minimise(
    scorer: FloatScorer,
    programs: Programs,
    columns: Columns,
    start: Array,
    counts: Array,
    iterations: int,
) -> Array:
    (n, most), dtype = start.shape, columns.dtype
    weights = scorer.weights
    roots = np.ones(columns.n_lanes, dtype) if weights is None else np.sqrt(weights)
    target = scorer.targets[0] - dtype.type(scorer.means[0] * scorer.linear_scaling)
    best, trial, states = start.copy(), start.copy(), np.tile([np.inf, 1e-2], (n, 1))
    systems, factor = np.zeros((n, most + 2, most + 2)), np.empty((most + 2, most + 2))
    for _ in range(iterations + 1):
        _set_parameters(programs.code, programs.spans, trial.view(np.int64))
        columns_of_trees = scorer.run(programs, _storing(most + 1), columns).padded_stores
        _step(
            *(
                columns_of_trees,
                target * roots,
                roots,
                weights is not None,
                scorer.linear_scaling,
            ),
            *(counts, trial, best, states, systems, factor, np.empty_like(roots)),
        )
    return best


@kernel
def _set_parameters(code: Any, spans: Array, parameters: Array) -> None:
    for program in range(len(spans)):
        for i in range(spans[program, START], spans[program, BODY]):
            if code[i].last_uses:
                code[i].bits = parameters[program, code[i].last_uses - 1]


@summing_helper
def _dot(a: Array, b: Array, n: int) -> float:
    total = a[0] * b[0]
    for i in range(1, n):
        total += a[i] * b[i]
    return float(total)


@helper
def _solve(system: Array, first: int, last: int, damping: float, lower: Array) -> None:
    """Solve the damped normal equations system[first:last, first:last] x = system[last] by
    Cholesky's method, leaving x in lower[last]. A direction with no curvature stays put."""
    for j in range(first, last):
        for i in range(j, last + 1):
            value = system[i, j] * (1 + damping) if i == j else system[i, j]
            for k in range(first, j):
                value -= lower[i, k] * lower[j, k]
            if i == j:
                lower[j, j] = np.sqrt(value) if value > 0 else np.inf
            else:
                lower[i, j] = value / lower[j, j]
    for j in range(last - 1, first - 1, -1):
        for i in range(j + 1, last):
            lower[last, j] -= lower[i, j] * lower[last, i]
        lower[last, j] /= lower[j, j]


@kernel
def _step(
    outputs: Array,
    target: Array,
    roots: Array,
    is_weighted: bool,
    is_scaled: bool,
    counts: Array,
    trial: Array,
    best: Array,
    states: Array,
    systems: Array,
    lower: Array,
    residual: Array,
) -> None:
    """Accept or reject each tree's trial, given its value and derivatives, and set the next one.

    Under linear scaling the offset is removed by centring, and the slope is solved for at every
    trial; it joins the step as the coefficient of column 0, the tree's value.
    """
    n, total_weight = len(target), _dot(roots, roots, len(target))
    for tree in range(len(counts)):
        size, state, system, slope = counts[tree] + 1, states[tree], systems[tree], 1.0
        for k in range(size):
            column = outputs[tree, k]
            for i in range(n * is_weighted):
                column[i] *= roots[i]
            if is_scaled:
                mean = residual.dtype.type(_dot(column, roots, n) / total_weight)
                for i in range(n):
                    column[i] -= mean * roots[i]
            if k == 0:
                slope = _dot(column, target, n) / _dot(column, column, n) if is_scaled else 1.0
                for i in range(n):
                    residual[i] = target[i] - residual.dtype.type(slope) * column[i]
                loss = _dot(residual, residual, n)
                if not loss < state[LOSS]:
                    state[DAMPING] *= 10
                    break
                state[LOSS], state[DAMPING] = loss, state[DAMPING] / 10
                for j in range(size - 1):
                    best[tree, j] = trial[tree, j]
            for j in range(k + 1):
                system[k, j] = _dot(column, outputs[tree, j], n)
            system[size, k] = _dot(column, residual, n) / slope
        _solve(system, 1 - is_scaled, size, state[DAMPING], lower)
        for j in range(size - 1):
            value = best[tree, j] + lower[size, j + 1]
            trial[tree, j] = value if np.isfinite(value) else best[tree, j]
