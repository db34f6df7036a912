"""The slow path: a program that calls Python runs an instruction at a time, on whole columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from deap_neat.evaluation.machine import inner_loop, interpreter
from deap_neat.evaluation.machine.columns import Column, Columns
from deap_neat.evaluation.machine.inner_loop import (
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
from deap_neat.evaluation.machine.instructions import CONSTANT, INSTRUCTION, UNUSED, opcodes
from deap_neat.evaluation.machine.interpreter import BODY, START, STOP, Outcome, Programs
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array, kernel

# Given which cases have failed already, and a column for each argument, which it must leave
# alone: its values, and where it raised.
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
    tail: Tail,
    columns: Columns,
    threads: int,
    *parameters: Array,
) -> Outcome:
    """Like `interpreter.run`, for programs of which some call Python."""
    ops, call = programs.code["op"], opcodes(columns.dtype.kind == "f")["python_call"]
    is_slow = np.array(
        [call in ops[start:stop] for start, _, stop in programs.spans.tolist()], bool
    )
    fast = interpreter.run(
        programs.take(~is_slow), tail, columns, threads, *(p[~is_slow] for p in parameters)
    )
    totals, stores = (np.empty((len(is_slow), *part.shape[1:]), part.dtype) for part in fast[:2])
    totals[~is_slow], stores[~is_slow], _, n_executed = fast
    n_results = programs.results.shape[1]
    no_code = np.empty(0, INSTRUCTION), np.zeros((1, 3), np.int64)
    identity = Programs(*no_code, np.arange(n_results)[None], n_results, 0, 0)
    for i in np.flatnonzero(is_slow).tolist():
        slots = _evaluate(
            programs.code[programs.spans[i, START] : programs.spans[i, STOP]], calls, columns
        )
        results = [Column(slots[slot]) for slot in programs.results[i].tolist()]
        done = Columns(results, columns.extras, columns.n_lanes, columns.dtype)
        part = interpreter.run(identity, tail, done, 1, *(p[i : i + 1] for p in parameters))
        totals[i : i + 1], stores[i : i + 1] = part[:2]
        n_executed += programs.spans[i, STOP] - programs.spans[i, BODY]
    return Outcome(totals, stores, columns.n_lanes, n_executed)


def _evaluate(code: Array, calls: Mapping[int, PythonCall], columns: Columns) -> dict[int, Any]:
    dtype, n = columns.dtype, columns.n_lanes
    is_float, padded = dtype.kind == "f", columns.padded_bytes // dtype.itemsize
    numbers = opcodes(is_float)
    names, variants = list(numbers), inner_loop.variants(is_float)[:, FROM_MEMORY].tolist()
    steps, spill = np.zeros((3, STEP_WORDS), np.int64), np.empty(padded, dtype)
    slots: dict[int, Any] = {UNUSED: spill, **dict(enumerate(c.memory for c in columns.inputs))}

    def column(values: Any) -> Array:
        result = np.zeros(padded, dtype)
        with np.errstate(over="ignore"):
            result[:n] = values
        return result

    for op, target, a, b, c, _, bits in code.tolist():
        value: Any
        if op == CONSTANT:
            value = column(np.array(bits).view(float) if is_float else np.array(bits).astype(dtype))
        elif names[op] == "python_pair":
            value = *(slots[a] if isinstance(slots[a], tuple) else [slots[a]]), slots[b]
        elif names[op] == "python_call":
            failed, *arguments = (each[:n] for each in slots[a])
            value = calls[bits](failed != 0, arguments)
        elif names[op] in ("python_value", "python_raised"):
            value = column(slots[a][names[op] == "python_raised"])
        else:
            value = np.empty(padded, dtype)
            labels = variants[op], variants[numbers["store"]] + 1
            _apply(*labels, steps, spill, value, slots[a], slots[b], slots[c])
        slots[target] = value
    return slots


@kernel
def _apply(
    variant: int,
    store: int,
    steps: Array,
    spill: Array,
    target: Array,
    a: Array,
    b: Array,
    c: Array,
) -> None:
    steps[0, LABEL], steps[1, LABEL], steps[2, LABEL] = variant, store, END
    steps[0, A], steps[0, B], steps[0, C] = a.ctypes.data, b.ctypes.data, c.ctypes.data
    steps[0, SPILL], steps[1, TARGET] = spill.ctypes.data, target.ctypes.data
    steps[0, A + 1] = steps[0, B + 1] = steps[0, C + 1] = steps[1, TARGET + 1] = -1
    inner_loop.execute(target, steps.ctypes.data, 3, len(target) * target.itemsize)
