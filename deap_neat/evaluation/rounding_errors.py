"""How far each operation's result can be from Python's, once the machine has rounded an int.

A value's *error* bounds its distance from what Python computes with exact ints. A rule is a recipe
that gives the error of a result from those of the operands. It sets its failure flag, the *doubt*,
where an error may change a decision, or more than the last digits of a tree's result.
"""

import functools
import math
import operator
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.machine.graphs import RecipeTable
from deap_neat.machine.instructions import MAX_OPERANDS, opcodes
from deap_neat.machine.integer_bounds import exact_limit
from deap_neat.machine.operation import OnInts
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.forms import Form, Holder
from deap_neat.tracing.vector_symbols import Vector, VectorExplorer

# A rule's arguments, as references of its recipe: the operands, their errors, and the result.
FIRST_OPERAND = 1
FIRST_ERROR = FIRST_OPERAND + MAX_OPERANDS
RESULT = FIRST_ERROR + MAX_OPERANDS
# An operation has a rule for each *case*. Bit k of a case says that operand k has an error.
MAY_ROUND = 1 << MAX_OPERANDS  # this bit says that the result may be an int beyond the exact ones
N_CASES = 2 * MAY_ROUND
#: The rules for a tree's result take the place of those for a constant, which needs none.
#: The result is their operand, and MAY_ROUND says that it is an int.
FINISH = opcodes(is_float=True)["constant"]

#: The relative error that a tree's result may have, unless it is an int that a float can hold.
TOLERANCES = {np.dtype(np.float64): 1e-12, np.dtype(np.float32): 1e-4}


class _Operand(NamedTuple):
    value: Vector
    error: Vector | None  # None if it is exact


@functools.lru_cache(maxsize=64)
def rule_table(ops: frozenset[str], dtype: np.dtype[np.floating]) -> RecipeTable:
    """The rules of these operations, at N_CASES * opcode + case. A rule whose result is exact has
    its flag in the place of an error."""
    numbers = opcodes(is_float=True)
    recipes: list[Recipe | None] = [None] * (N_CASES * len(numbers))
    for op in ops & FLOAT_OPERATIONS.keys():
        for errors in range(1 << FLOAT_OPERATIONS[op].arity):
            for case in errors, errors | MAY_ROUND:
                recipes[N_CASES * numbers[op] + case] = _Rule(case, dtype).for_operation(op)
    for case in 1, 1 | MAY_ROUND:
        recipes[N_CASES * FINISH + case] = _Rule(case, dtype).for_result()
    return RecipeTable.of(recipes, True, functools.partial(np.array, dtype=float))


def _total(errors: Iterable[Vector | None]) -> Vector | None:
    known = [error for error in errors if error is not None]
    return functools.reduce(operator.add, known) if known else None


def _scaled(error: Vector | None, factor: Vector) -> Vector | None:
    return None if error is None else error * factor


def _or_zero(error: Vector | None) -> Vector | float:
    return 0.0 if error is None else error


class _Rule:
    """Writes one recipe."""

    def __init__(self, case: int, dtype: np.dtype[np.floating]) -> None:
        explorer = VectorExplorer([Form(float, Holder.COLUMN)] * RESULT)
        *arguments, self._result = explorer.arguments()
        self._operands = [
            _Operand(arguments[k], arguments[MAX_OPERANDS + k] if case >> k & 1 else None)
            for k in range(MAX_OPERANDS)
        ]
        self._may_round = bool(case & MAY_ROUND)
        self._dtype = dtype
        self._recipe = explorer.recipe

    def for_operation(self, op: str) -> Recipe:
        error = self._inherited_error(op)
        if self._may_round:
            size = abs(self._result)
            self._doubt(size == math.inf)
            is_exact = size < exact_limit(self._dtype)
            error = _total([error, is_exact.where(0, size * float(np.finfo(self._dtype).eps))])
        self._recipe.result = 0 if error is None else error.ref
        return self._recipe

    def for_result(self) -> Recipe:
        result = self._operands[0]
        size = abs(result.value)
        allowed = size * TOLERANCES[self._dtype]
        if self._may_round:
            allowed = (size < exact_limit(self._dtype)).where(0, allowed)
        self._doubt_beyond(result, allowed)
        return self._recipe

    def _doubt(self, where: Vector | None) -> None:
        if where is not None:
            self._recipe.failed = self._recipe.emit("fail_if", self._recipe.failed, where.ref)

    def _doubt_beyond(self, operand: _Operand, allowed: Vector) -> None:
        """An error of NaN counts as too large. A value that is not finite is not an int's fault."""
        if operand.error is not None:
            self._doubt(operand.value.is_finite().where((operand.error <= allowed) == 0, 0))

    def _doubt_signs(self, operands: Collection[_Operand]) -> None:
        """Doubt where an operand might be 0, or have the other sign."""
        for operand in operands:
            self._doubt_beyond(operand, abs(operand.value) * 0.5)

    def _inherited_error(self, op: str) -> Vector | None:
        """The error that the operands hand on to the result."""
        family = FLOAT_OPERATIONS[op].on_ints
        a, b, c = self._operands
        if family == OnInts.SUM:
            return _total([a.error, b.error])
        if family == OnInts.SAME:
            self._doubt_signs([b])
            return a.error
        if family == OnInts.PRODUCT:
            largest_b = abs(b.value) if b.error is None else abs(b.value) + b.error
            return _total([_scaled(a.error, largest_b), _scaled(b.error, abs(a.value))])
        if family == OnInts.PROTECTED or op == "div":
            return self._quotient_error(at_zero=c if op == "div_or" else a)
        if op in ("sin", "cos"):  # its slope is at most 1, and its values lie within 2
            return None if a.error is None else (a.error < 2).where(a.error, 2)
        if family == OnInts.CHOICE:
            self._doubt_signs([a])
            if b.error is None and c.error is None:
                return None
            return a.value.where(_or_zero(b.error), _or_zero(c.error))
        if op in ("lt", "le", "eq", "ne"):
            gap = _Operand(a.value - b.value, _total([a.error, b.error]))
            self._doubt_signs([gap])
        elif family == OnInts.TRUTH:
            self._doubt_signs([a, b])
        elif family in (OnInts.QUOTIENT, OnInts.REMAINDER, OnInts.BITS):  # the last digit counts
            self._doubt(_total([a.error, b.error]))
        else:
            if family == OnInts.POWER:  # the sign depends on the exponent's last digit
                self._doubt(b.error)
            return self._probed_error(op)
        return None

    def _quotient_error(self, at_zero: _Operand) -> Vector | None:
        a, b, _ = self._operands
        self._doubt_signs([b])
        least_b = abs(b.value) if b.error is None else abs(b.value) - b.error
        spread = _total([a.error, _scaled(b.error, abs(self._result))])
        if spread is None:
            return None if at_zero.error is None else b.value.where(0, at_zero.error)
        return b.value.where(spread / least_b, _or_zero(at_zero.error))

    def _probed_error(self, op: str) -> Vector | None:
        """For a function that is monotonic on each side of 0: try both ends of each error."""
        operands = self._operands[: FLOAT_OPERATIONS[op].arity]
        self._doubt_signs(operands)
        deviations = []
        for k, (value, error) in enumerate(operands):
            for end in () if error is None else (value - error, value + error):
                first, *others = [end if j == k else each.value for j, each in enumerate(operands)]
                probe = first.apply(op, *others)
                deviations.append((probe == self._result).where(0, abs(probe - self._result)))
        return _total(deviations)
