"""The slow path: a program that calls Python runs an instruction at a time, on whole columns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, kernel
from deap_neat.machine import inner_loop, interpreter
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.inner_loop import (
    END,
    FROM_MEMORY,
    LABEL,
    SPILL,
    STEP_WORDS,
    TARGET,
    A,
    B,
    C,
)
from deap_neat.machine.instructions import CONSTANT, INSTRUCTION, UNUSED, opcodes
from deap_neat.machine.interpreter import Outcome
from deap_neat.machine.programs import BODY, START, STOP, Programs
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Reduction

#: Takes which cases have failed already, and a column for each argument, which it must leave alone.
#: Returns its values, and where it raised. A column whose stride is 0 stands for a single number,
#: such as a constant. Values of dtype object reach the next call as they are.
PythonCall = Callable[[Array, list[Array]], tuple[Array, Array]]


def call_recipe(arity: int, key: int, may_fail: bool) -> Recipe:
    """A recipe that has the `PythonCall` with this key do the work."""
    recipe = Recipe(arity)
    chain = recipe.failed if may_fail else recipe.constant(0)
    for argument in recipe.args:
        chain = recipe.emit("python_pair", chain, argument)
    call = recipe.emit("python_call", chain, value=key)
    recipe.result = recipe.emit("python_value", call)
    if may_fail:
        recipe.failed = recipe.emit("python_raised", call)
    return recipe


def run(
    programs: Programs,
    calls: Mapping[int, PythonCall],
    reduction: Reduction,
    columns: Columns,
    threads: int,
    *parameters: Array,
) -> Outcome:
    """Like `interpreter.run`, for programs of which some may call Python."""
    is_slow = _calls_python(programs, columns)
    if not is_slow.any():
        return interpreter.run(programs, reduction, columns, threads, *parameters)
    fast_parameters = [each[~is_slow] for each in parameters]
    fast = interpreter.run(programs.take(~is_slow), reduction, columns, threads, *fast_parameters)
    totals = np.empty((len(is_slow), *fast.totals.shape[1:]), fast.totals.dtype)
    stores = np.empty((len(is_slow), *fast.padded_stores.shape[1:]), columns.dtype)
    totals[~is_slow] = fast.totals
    stores[~is_slow] = fast.padded_stores
    n_executed = fast.n_executed
    identity = _identity(programs.results.shape[1])
    for i in np.flatnonzero(is_slow).tolist():
        span = programs.spans[i]
        slots = _Stepper(calls, columns).run(programs.code[span[START] : span[STOP]])
        results = [Column(slots[slot].memory) for slot in programs.results[i].tolist()]
        done = Columns(results, columns.extras, columns.n_lanes, columns.dtype)
        part = interpreter.run(
            identity, reduction, done, 1, *(each[i : i + 1] for each in parameters)
        )
        totals[i] = part.totals[0]
        stores[i] = part.padded_stores[0]
        n_executed += span[STOP] - span[BODY]
    return Outcome(totals, stores, columns.n_lanes, n_executed)


def _calls_python(programs: Programs, columns: Columns) -> Array:
    call = opcodes(columns.dtype.kind == "f")["python_call"]
    positions = np.flatnonzero(programs.code["op"] == call)
    n_before = np.searchsorted(positions, programs.spans)
    is_slow: Array = n_before[:, STOP] > n_before[:, START]
    return is_slow


def _identity(n_results: int) -> Programs:
    """One program without instructions, whose results are its inputs."""
    spans = np.zeros((1, 3), np.int64)
    return Programs(np.empty(0, INSTRUCTION), spans, np.arange(n_results)[None], n_results, 0, 0)


class _Value(NamedTuple):
    """A column, in whole blocks for the machine, and as a `PythonCall` gets it."""

    memory: Array
    for_python: Array


class _Stepper:
    """Runs one program. A slot holds a `_Value`, a call's list of them, or a call's results."""

    def __init__(self, calls: Mapping[int, PythonCall], columns: Columns) -> None:
        self._calls = calls
        self._dtype = columns.dtype
        self._is_float = columns.dtype.kind == "f"
        self._n = columns.n_lanes
        self._n_padded = columns.padded_bytes // columns.dtype.itemsize
        self._steps = np.zeros((3, STEP_WORDS), np.int64)
        self._spill = np.empty(self._n_padded, self._dtype)
        self._slots: dict[int, Any] = {UNUSED: self._value(self._spill, is_single=True)}
        for slot, column in enumerate(columns.inputs):
            self._slots[slot] = self._value(column.memory, is_single=False)

    def run(self, code: Array) -> dict[int, Any]:
        """The slots at the end."""
        slots = self._slots
        names = list(opcodes(self._is_float))
        for op, target, a, b, c, _, bits in code.tolist():
            if op == CONSTANT:
                word = np.array(bits)
                slots[target] = self._column(
                    word.view(float) if self._is_float else word.astype(self._dtype)
                )
            elif names[op] == "python_pair":
                earlier = slots[a] if isinstance(slots[a], list) else [slots[a]]
                slots[target] = [*earlier, slots[b]]
            elif names[op] == "python_call":
                failed, *arguments = slots[a] if isinstance(slots[a], list) else [slots[a]]
                columns = [argument.for_python for argument in arguments]
                slots[target] = self._calls[bits](failed.for_python != 0, columns)
            elif names[op] in ("python_value", "python_raised"):
                slots[target] = self._column(slots[a][names[op] == "python_raised"])
            else:
                slots[target] = self._compute(op, slots[a], slots[b], slots[c])
        return slots

    def _value(self, memory: Array, is_single: bool) -> _Value:
        single = np.ndarray(self._n, self._dtype, memory, strides=(0,))
        return _Value(memory, single if is_single else memory[: self._n])

    def _column(self, values: Array) -> _Value:
        memory = np.zeros(self._n_padded, self._dtype)
        is_exact = values.dtype == object
        with np.errstate(over="ignore"):
            memory[: self._n] = as_floats(values) if is_exact and self._is_float else values
        return _Value(memory, values) if is_exact else self._value(memory, values.ndim == 0)

    def _compute(self, op: int, *operands: _Value) -> _Value:
        variants = inner_loop.variants(self._is_float)[:, FROM_MEMORY]
        store_accumulator = variants[opcodes(self._is_float)["store"]] + 1
        steps = self._steps
        steps[:, LABEL] = variants[op], store_accumulator, END
        result = np.empty(self._n_padded, self._dtype)
        memories = [operand.memory for operand in operands]
        _apply(inner_loop.address(self._dtype), steps, self._spill, result, *memories)
        return self._value(result, all(each.for_python.strides == (0,) for each in operands))


def as_floats(numbers: Array) -> Array:
    """Python's numbers as doubles. An int beyond their range becomes an infinity."""
    try:
        return numbers.astype(float)
    except OverflowError:
        with np.errstate(invalid="ignore"):
            is_huge = np.abs(numbers) > float(np.finfo(float).max)
            return np.where(is_huge, np.where(numbers > 0, np.inf, -np.inf), numbers).astype(float)


@kernel
def _apply(
    loop: int, steps: Array, spill: Array, target: Array, a: Array, b: Array, c: Array
) -> None:
    """Run an operation and then a store, whose labels `steps` has, on whole columns."""
    steps[0, A] = a.ctypes.data
    steps[0, B] = b.ctypes.data
    steps[0, C] = c.ctypes.data
    steps[0, SPILL] = spill.ctypes.data
    steps[1, TARGET] = target.ctypes.data
    steps[0, A + 1] = steps[0, B + 1] = steps[0, C + 1] = steps[1, TARGET + 1] = -1
    inner_loop.execute(loop, steps.ctypes.data, 3, len(target) * target.itemsize, 0)
