"""Least squares for the coefficients and the exponents of one formula."""

from typing import NamedTuple

import numpy as np

from deap_neat.estimators.algebra.program import (
    BLOCK,
    COEFFICIENT,
    COLUMN_POWER,
    KIND,
    POWER,
    RESULT,
    SOURCE,
    Block,
    Program,
    Slots,
    backward,
    encode,
    forward,
    log_of_block,
)
from deap_neat.estimators.algebra.terms import Sum
from deap_neat.kernels.jit import Array, helper, kernel
from deap_neat.local_search.marquardt import dot, solve

_FIRST_DAMPING = 0.1
_DAMPING_FALL = 5.0
_DAMPING_RISE = 6.0
_MOST_DAMPING = 1e5
_MOST_UPHILL_STEPS = 2
_HIGHEST_UPHILL = 1e4  # times the loss
_MARQUARDT_SHARE = 1e-5  # of the damping, in proportion to each number's own curvature
_RIDGE = 1e-14  # keeps Cholesky's method going where two numbers do the same
_TRIAL_PERIOD = 6  # iterations, before a fit must be on its way to its goal
_HORIZON = 8  # iterations at the present pace, within which it must reach that goal
_EXACT_SHARE = 1e-8  # of the floor: a fit goes on to rounding, so that short constants show


class Effort(NamedTuple):
    """When a fit ends."""

    iterations: int
    #: The share of the loss that a step must promise to remove.
    tolerance: float
    #: A loss that the fit must be on its way to.
    goal: float = np.inf


class Blocks(NamedTuple):
    """The rows in blocks: blocks x columns x BLOCK, and blocks x BLOCK. Rows that fill up the last
    block have no weight."""

    columns: Array
    logs: Array
    target: Array
    #: The roots of the weights.
    roots: Array


class _Work(NamedTuple):
    """A system of n normal equations is a lower triangle, with the right side as row n."""

    jacobian: Array
    system: Array
    trial_system: Array
    lower: Array
    trial: Array


def _in_blocks(values: Array) -> Array:
    padded = values[np.arange(-(-len(values) // BLOCK) * BLOCK) % len(values)]
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, BLOCK, *values.shape[1:]), 1, -1))


class Fitter:
    """Fits formulas to some rows. A loss is a weighted mean squared error, in units of the
    target's largest weighted value, so that it neither overflows nor underflows."""

    def __init__(self, X: Array, target: Array, weights: Array, precision: float) -> None:
        """An error below `precision`, in the target's units, counts as none."""
        self.n_rows = len(X)
        self._precision = precision
        self._columns = _in_blocks(X)
        with np.errstate(all="ignore"):
            self._logs = np.log(self._columns)
        self.aim_at(target, weights)

    def aim_at(self, target: Array, weights: Array) -> None:
        roots = np.sqrt(weights / weights.sum())
        unit = max(float(np.abs(target * roots).max()), self._precision)
        self.target = target
        self.roots = roots / unit
        #: The loss of an exact fit.
        self.floor = (self._precision / unit) ** 2
        padded_roots = _in_blocks(self.roots)
        padded_roots.reshape(-1)[self.n_rows :] = 0
        self._blocks = Blocks(self._columns, self._logs, _in_blocks(target), padded_roots)

    def values(self, formula: Sum) -> Array:
        return self.outputs(encode(formula))

    def outputs(self, program: Program) -> Array:
        out = np.empty_like(self._blocks.target)
        _outputs(program, self._blocks, _slots_for(program), out)
        return out.reshape(-1)[: self.n_rows]

    def fit(self, program: Program, effort: Effort) -> tuple[float, Array]:
        """Lower the loss by changing the free numbers in place. An exponent is no longer free if
        its base is negative somewhere. Returns the loss, which is inf for a formula that is
        undefined on some row, and the lower triangle of its curvature by the free numbers."""
        size = np.count_nonzero(program.is_free) + 1
        work = _Work(
            jacobian=np.empty((size, BLOCK)),
            system=np.zeros((size, size)),
            trial_system=np.empty((size, size)),
            lower=np.zeros((size, size)),
            trial=program.numbers.copy(),
        )
        floor = _EXACT_SHARE * self.floor
        loss = _minimise(program, self._blocks, _slots_for(program), work, effort, floor)
        n_free = np.count_nonzero(program.is_free)
        return max(loss, self.floor), work.system[:n_free, :n_free]


def _slots_for(program: Program) -> Slots:
    memory = np.empty((2 * program.n_slots + 2, BLOCK))
    return Slots(memory[: program.n_slots], memory[program.n_slots : -2], memory[-2:])


@kernel
def _forward(steps: Array, numbers: Array, blocks: Blocks, b: int, slots: Slots) -> None:
    """A kernel of its own, so that it is compiled once for all its callers."""
    forward(steps, numbers, Block(blocks.columns[b], blocks.logs[b]), slots)


@kernel
def _outputs(program: Program, blocks: Blocks, slots: Slots, out: Array) -> None:
    for b in range(len(out)):
        _forward(program.steps, program.numbers, blocks, b, slots)
        for i in range(BLOCK):
            out[b, i] = slots.values[RESULT, i]


@helper
def _centre_exponents(program: Program, blocks: Blocks, slots: Slots) -> None:
    """Set the centres of the free exponents, and fix those whose base is ever negative."""
    for b in range(len(blocks.target)):
        _forward(program.steps, program.numbers, blocks, b, slots)
        for k in range(len(program.steps)):
            kind = program.steps[k, KIND]
            source = program.steps[k, SOURCE]
            if kind == COEFFICIENT or not program.is_free[k]:
                continue
            logs = blocks.logs[b, source] if kind == COLUMN_POWER else slots.spare[1]
            if kind == POWER:
                log_of_block(slots.values[source], logs)
            total = 0.0
            n_zeros = 0
            for i in range(BLOCK):
                n_zeros += logs[i] == -np.inf
                total += 0.0 if logs[i] == -np.inf else logs[i]
            if np.isnan(total) or (n_zeros and program.numbers[k] <= 0):
                program.is_free[k] = False
            elif b == 0:
                program.centres[k] = total / max(BLOCK - n_zeros, 1)


@kernel
def _try(program: Program, blocks: Blocks, slots: Slots, work: _Work, bar: float) -> float:
    """The trial's loss, or inf unless that is below `bar`. It fills in its normal equations."""
    n_free = program.is_free.sum()
    residuals = work.jacobian[n_free]
    work.trial_system[:] = 0
    loss = 0.0
    for b in range(len(blocks.target)):
        _forward(program.steps, work.trial, blocks, b, slots)
        for i in range(BLOCK):
            residuals[i] = (blocks.target[b, i] - slots.values[RESULT, i]) * blocks.roots[b, i]
            slots.adjoints[RESULT, i] = blocks.roots[b, i]
        loss += dot(residuals, residuals, BLOCK)
        if not loss < bar:
            return np.inf
        backward(
            program, work.trial, Block(blocks.columns[b], blocks.logs[b]), slots, work.jacobian
        )
        for j in range(n_free + 1):
            for k in range(j + 1):
                work.trial_system[j, k] += dot(work.jacobian[j], work.jacobian[k], BLOCK)
    return loss


@kernel
def move(program: Program, step: Array, numbers: Array) -> None:
    """Change numbers by a step, which has an entry for each free one. See `backward`."""
    row = 0
    coefficient = 0  # of the term in hand
    for k in range(len(numbers)):
        is_coefficient = program.steps[k, KIND] == COEFFICIENT
        if is_coefficient:
            coefficient = k
        if not program.is_free[k]:
            continue
        if is_coefficient:
            numbers[k] *= 1 + step[row]
        else:
            numbers[k] += step[row]
            numbers[coefficient] *= np.exp(-step[row] * program.centres[k])
        row += 1


@helper
def _uncentre_under_fixed_coefficients(program: Program) -> None:
    is_fixed = False
    for k in range(len(program.steps)):
        if program.steps[k, KIND] == COEFFICIENT:
            is_fixed = not program.is_free[k]
        elif is_fixed:
            program.centres[k] = 0


@helper
def _copy_system(system: Array, out: Array, n_free: int) -> None:
    for j in range(n_free + 1):
        for k in range(j + 1):
            out[j, k] = system[j, k]


@kernel
def _step_on(program: Program, work: _Work, loss: float, damping: float) -> float:
    """Move the trial by a damped step of its own system. Returns the gain that this promises.

    Steps have no units, so the damping can be Levenberg's: the same for all. That keeps the
    exponents of a small term from flying off.
    """
    n_free = program.is_free.sum()
    for j in range(n_free):
        work.trial_system[j, j] += damping * loss
    share = _RIDGE + _MARQUARDT_SHARE * damping * min(loss, 1.0)
    solve(work.trial_system, 0, n_free, share, work.lower)
    move(program, work.lower[n_free], work.trial)
    return dot(work.lower[n_free], work.trial_system[n_free], n_free)


@kernel
def _minimise(
    program: Program, blocks: Blocks, slots: Slots, work: _Work, effort: Effort, floor: float
) -> float:
    """Levenberg-Marquardt, in which a step that goes uphill gets further steps to come down again.
    The valleys of these losses are narrow and curved, and that follows them far faster."""
    _centre_exponents(program, blocks, slots)
    _uncentre_under_fixed_coefficients(program)
    n_free = program.is_free.sum()
    loss = np.inf
    bar = np.inf
    damping = _FIRST_DAMPING
    n_uphill = 0
    for iteration in range(effort.iterations + 1):
        trial_loss = _try(program, blocks, slots, work, bar)
        if loss <= trial_loss < bar and n_uphill < _MOST_UPHILL_STEPS:
            n_uphill += 1
            bar = trial_loss if n_uphill < _MOST_UPHILL_STEPS else loss
            _step_on(program, work, trial_loss, damping)
            continue
        if trial_loss < loss:
            pace = trial_loss / loss
            loss = trial_loss
            damping /= 1 if n_uphill else _DAMPING_FALL
            for k in range(len(work.trial)):
                program.numbers[k] = work.trial[k]
            _copy_system(work.trial_system, work.system, n_free)
            if iteration >= _TRIAL_PERIOD and loss * pace**_HORIZON > effort.goal:
                break
        else:
            damping *= _DAMPING_RISE
            for k in range(len(work.trial)):
                work.trial[k] = program.numbers[k]
            _copy_system(work.system, work.trial_system, n_free)
        if not n_free or not floor < loss < np.inf or damping > _MOST_DAMPING:
            break
        n_uphill = 0
        bar = _HIGHEST_UPHILL * loss
        if not _step_on(program, work, loss, damping) > effort.tolerance * loss:
            break
    return loss
