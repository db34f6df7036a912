"""Levenberg-Marquardt on many trees at once, with Jacobians from the vector machine."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.scorers.base import Batch
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels.jit import Array, Records, helper, kernel, summing_helper
from deap_neat.local_search.derivatives import MAX_PARAMETERS, differentiate
from deap_neat.machine import lowering, tagged_constants
from deap_neat.machine.graphs import NO_NODE
from deap_neat.machine.programs import START, Programs
from deap_neat.machine.reduction import Reduction
from deap_neat.trees.forest import Forest

_BATCH_BYTES = 2**22  # of Jacobians at a time, so that they stay in a cache
# Marquardt's own choices: the damping falls by the factor after a good step, and else rises by it.
_FIRST_DAMPING = 1e-2
_DAMPING_FACTOR = 10


class _Data(NamedTuple):
    root_weights: Array  # the square root of each row's weight
    target: Array  # times the root weights; under linear scaling, less its mean
    is_weighted: bool
    is_scaled: bool


class _Fits(NamedTuple):
    """The state of the search, with an item for each tree."""

    n_parameters: Array
    trial: Array  # the parameters that are tried next
    best: Array
    losses: Array  # at the best parameters
    dampings: Array
    systems: Array  # the normal equations at the best parameters, as `solve` takes them


@functools.cache
def _storing(n_results: int) -> Reduction:
    reduction = Reduction(n_results, 0, True, np.array)
    for result in reduction.results:
        reduction.store(result)
    return reduction


def fit_constants(
    scorer: FloatScorer, forest: Forest, is_tunable: Array, iterations: int
) -> Forest:
    """A copy of the forest in which the tunable nodes lower each tree's weighted squared error."""
    fitted = forest.take(np.arange(len(forest)))
    if not is_tunable.any():
        return fitted
    graphs, findings = scorer.expand(forest, traceable=True)
    graphs, positions = differentiate(graphs, is_tunable)
    programs = lowering.allocate(graphs)
    counts = (positions != NO_NODE).sum(axis=1)
    starts = tagged_constants.as_floats(forest.nodes["value"])
    values = fitted.nodes["value"].view(float)
    # A batch computes as many derivatives for every tree as its first one needs.
    waiting = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    while len(waiting):
        most = counts[waiting[0]]
        size = max(_BATCH_BYTES // ((most + 1) * scorer.columns.padded_bytes), 1)
        batch = waiting[:size]
        waiting = waiting[size:]
        some = programs._replace(
            spans=programs.spans[batch], results=programs.results[batch, : most + 1]
        )
        places = positions[batch, :most]
        evaluate = functools.partial(_on_machine, scorer, some, counts[batch])
        best = _minimise(scorer, evaluate, starts[places], counts[batch], iterations)
        is_parameter = places != NO_NODE
        values[places[is_parameter]] = best[is_parameter]
    for i in np.flatnonzero(findings & lowering.NO_RECIPE):
        tree = forest.take(np.array([i]))
        first = forest.offsets[i]
        places = _free_places(scorer, tree, is_tunable[first : forest.offsets[i + 1]])
        if len(places):
            evaluate = functools.partial(_by_differences, scorer, tree, places)
            start = starts[None, first + places]
            best = _minimise(scorer, evaluate, start, np.array([len(places)]), iterations)
            values[first + places] = best[0]
    return fitted


def _on_machine(scorer: FloatScorer, programs: Programs, counts: Array, trial: Array) -> Array:
    """Trees x the value and each derivative x rows, at the trial's parameters."""
    _set_parameters(programs.code, programs.spans, counts, trial.view(np.int64))
    reduction = _storing(programs.results.shape[1])
    return scorer.run(Batch(programs, scorer.columns), reduction).padded_stores


def _free_places(scorer: FloatScorer, tree: Forest, is_tunable: Array) -> Array:
    """Those of the tunable nodes that no call into Python gets: there they may be windows."""
    is_free = is_tunable.copy()
    for call in np.flatnonzero(np.isin(tree.nodes["code"], scorer.compiled().calls)):
        is_free[call : call + tree.nodes["span"][call]] = False
    return np.flatnonzero(is_free)[:MAX_PARAMETERS]


def _by_differences(scorer: FloatScorer, tree: Forest, places: Array, trial: Array) -> Array:
    """Like `_on_machine`, for one tree that runs in Python."""
    [parameters] = trial
    steps = np.sqrt(np.finfo(scorer.columns.dtype).eps) * np.maximum(abs(parameters), 1)
    copies = tree.take(np.zeros(1 + len(places), int))
    values = copies.nodes["value"].view(float)
    values[copies.offsets[:-1, None] + places] = np.vstack(
        [parameters, parameters + np.diag(steps)]
    )
    outputs = scorer.outputs(copies)[:, 0].copy()
    with np.errstate(all="ignore"):
        outputs[1:] = (outputs[1:] - outputs[0]) / steps[:, None]
    return outputs[None]


def _data_of(scorer: FloatScorer) -> _Data:
    dtype = scorer.columns.dtype
    weights = scorer.weights
    roots = np.ones(scorer.columns.n_lanes, dtype) if weights is None else np.sqrt(weights)
    centre = scorer.means[0] if scorer.linear_scaling else 0
    target = scorer.targets[0] - dtype.type(centre)
    return _Data(roots, target * roots, weights is not None, bool(scorer.linear_scaling))


def _minimise(
    scorer: FloatScorer,
    evaluate: Callable[[Array], Array],
    start: Array,
    counts: Array,
    iterations: int,
) -> Array:
    """The best parameters found from `start`, which is trees x parameters with `counts` in use."""
    n_trees, most = start.shape
    system_shape = most + 2, most + 2  # the tree's value, the parameters, and the right-hand side
    data = _data_of(scorer)
    fits = _Fits(
        n_parameters=counts,
        trial=start.copy(),
        best=start.copy(),
        losses=np.full(n_trees, np.inf),
        dampings=np.full(n_trees, _FIRST_DAMPING),
        systems=np.zeros((n_trees, *system_shape)),
    )
    lower = np.empty(system_shape)
    residual = np.empty_like(data.target)
    for _ in range(iterations + 1):
        outputs = evaluate(fits.trial)
        _step(outputs, data, fits, lower, residual)
        del outputs  # so that the next ones get the same memory, and not fresh pages
    return fits.best


@kernel
def _set_parameters(code: Records, spans: Array, counts: Array, bits: Array) -> None:
    """A program's parameters are its first instructions."""
    for program in range(len(spans)):
        for k in range(counts[program]):
            code[spans[program, START] + k].bits = bits[program, k]


@summing_helper
def dot(a: Array, b: Array, n: int) -> float:
    total = a[0] * b[0]
    for i in range(1, n):
        total += a[i] * b[i]
    return float(total)


@helper
def solve(system: Array, first: int, last: int, damping: float, lower: Array) -> None:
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


@helper
def _weigh_and_centre(column: Array, data: _Data, total_weight: float) -> None:
    """Do to a column what has been done to the target."""
    roots = data.root_weights
    if data.is_weighted:
        for i in range(len(roots)):
            column[i] *= roots[i]
    if data.is_scaled:
        mean = roots.dtype.type(dot(column, roots, len(roots)) / total_weight)
        for i in range(len(roots)):
            column[i] -= mean * roots[i]


@kernel
def _step(outputs: Array, data: _Data, fits: _Fits, lower: Array, residual: Array) -> None:
    """Accept or reject each tree's trial, and set the next one. `outputs` has, for each tree, a
    column of its values and one for each derivative. `lower` and `residual` are scratch space.

    Under linear scaling the offset is removed by centring, and the slope is solved for at every
    trial; it joins the step as the coefficient of column 0, the tree's value.
    """
    n_rows = len(data.target)
    total_weight = dot(data.root_weights, data.root_weights, n_rows)
    for tree in range(len(outputs)):
        n_parameters = fits.n_parameters[tree]
        n_columns = 1 + n_parameters
        system = fits.systems[tree]

        values = outputs[tree, 0]
        _weigh_and_centre(values, data, total_weight)
        slope = 1.0
        if data.is_scaled:
            slope = dot(values, data.target, n_rows) / dot(values, values, n_rows)
        for i in range(n_rows):
            residual[i] = data.target[i] - residual.dtype.type(slope) * values[i]
        loss = dot(residual, residual, n_rows)

        if loss < fits.losses[tree]:
            fits.losses[tree] = loss
            fits.dampings[tree] /= _DAMPING_FACTOR
            for k in range(n_parameters):
                fits.best[tree, k] = fits.trial[tree, k]
            for k in range(n_columns):
                column = outputs[tree, k]
                if k:
                    _weigh_and_centre(column, data, total_weight)
                for j in range(k + 1):
                    system[k, j] = dot(column, outputs[tree, j], n_rows)
                system[n_columns, k] = dot(column, residual, n_rows) / slope
        else:
            fits.dampings[tree] *= _DAMPING_FACTOR

        solve(system, 0 if data.is_scaled else 1, n_columns, fits.dampings[tree], lower)
        for k in range(n_parameters):
            best = fits.best[tree, k]
            moved = best + lower[n_columns, 1 + k]
            fits.trial[tree, k] = moved if np.isfinite(moved) else best
