"""A sum of terms as a list of steps, with kernels for its values and its derivatives.

The trees' vector machine takes a power lane by lane, and is made for large batches. Here a term
costs one exponential however many exponents it has, and one formula is fitted in microseconds.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.estimators.algebra import terms
from deap_neat.estimators.algebra.terms import BRACKET, COLUMN, Base, Factor, Sum, Term
from deap_neat.kernels.jit import Array, helper
from deap_neat.machine import elementary
from deap_neat.machine.vector import Vec

BLOCK = 128  # rows that are worked on at a time
_LANES = 16
_LARGEST_MULTIPLIED_POWER = 16

#: The kinds of steps. A term is a COEFFICIENT, then its powers, then an ADD into its sum.
ZERO, COEFFICIENT, COLUMN_POWER, POWER, ADD, EXP, LOG, SIN, COS, TANH = range(10)
_FUNCTION_KINDS = {"exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH}
_FUNCTION_NAMES = {kind: name for name, kind in _FUNCTION_KINDS.items()}
#: The fields of a step. TARGET is a slot; so is SOURCE, or for COLUMN_POWER a column.
KIND, TARGET, SOURCE = range(3)
RESULT = 0  # the slot of the whole formula


class Program(NamedTuple):
    """The arrays have a row for each step."""

    steps: Array
    #: The coefficient or the exponent, for a step that has one.
    numbers: Array
    #: Whether fitting may change the number.
    is_free: Array
    #: For a power, the mean logarithm of its base. Fitting sets it.
    centres: Array
    n_slots: int

    def copy(self) -> Program:
        return self._replace(numbers=self.numbers.copy(), is_free=self.is_free.copy())

    @property
    def is_exponent(self) -> Array:
        kinds = self.steps[:, KIND]
        return np.asarray((kinds == COLUMN_POWER) | (kinds == POWER))

    @property
    def is_fitted_exponent(self) -> Array:
        """A mask of the exponents that are neither whole nor halves."""
        return np.asarray(self.is_exponent & (self.numbers % 0.5 != 0))

    @property
    def is_bracket_exponent(self) -> Array:
        """A mask of the exponents whose base is a sum."""
        is_sum = np.zeros(self.n_slots, bool)
        is_sum[self.steps[self.steps[:, KIND] == ZERO, TARGET]] = True
        is_power = self.steps[:, KIND] == POWER
        return np.asarray(is_power & is_sum[self.steps[:, SOURCE] * is_power])


def can_encode(formula: Sum) -> bool:
    """Whether the kernels have all of the formula's functions."""
    return all(
        base.name in (COLUMN, BRACKET, *_FUNCTION_KINDS)
        for _, inner in terms.inner_sums(formula)
        for term in inner
        for base, _ in term.factors
    )


class _Encoder:
    def __init__(self, open_columns: Sequence[int]) -> None:
        self.open_columns = open_columns
        self.rows: list[float] = []  # for each step: its fields, its number, and whether it is free
        self.n_slots = 0

    def new_slot(self) -> int:
        self.n_slots += 1
        return self.n_slots - 1

    def add_sum(self, formula: Sum, is_bracket: bool) -> int:
        """The first term of a bracket is fixed: the term around the bracket can stand in for it."""
        slot = self.new_slot()
        self.rows += ZERO, slot, 0, 0, False
        for k, term in enumerate(formula):
            source = self.add_term(term, is_free=k > 0 or not is_bracket)
            self.rows += ADD, slot, source, 0, False
        return slot

    def add_term(self, term: Term, is_free: bool) -> int:
        slot = self.new_slot()
        powers: list[float] = []
        absent = list(self.open_columns) if is_free else []
        for base, exponent in term.factors:
            if base.name == COLUMN:
                powers += COLUMN_POWER, slot, base.column, exponent, is_free
                if base.column in absent:
                    absent.remove(base.column)
            else:
                powers += POWER, slot, self.add_base(base), exponent, base.name == BRACKET
        for column in absent:
            powers += COLUMN_POWER, slot, column, 0, True
        self.rows += COEFFICIENT, slot, 0, term.coefficient, is_free
        self.rows += powers
        return slot

    def add_base(self, base: Base) -> int:
        argument = self.add_sum(base.arguments[0], base.name == BRACKET)
        if base.name == BRACKET:
            return argument
        slot = self.new_slot()
        self.rows += _FUNCTION_KINDS[base.name], slot, argument, 0, False
        return slot


def encode(formula: Sum, open_columns: Sequence[int] = ()) -> Program:
    """A term that lacks one of the `open_columns` gets it, with a free exponent of 0."""
    encoder = _Encoder(open_columns)
    encoder.add_sum(formula, is_bracket=False)
    table = np.array(encoder.rows, float).reshape(-1, 5)
    return Program(
        steps=table[:, :3].astype(np.int64),
        numbers=table[:, 3].copy(),
        is_free=table[:, 4] != 0,
        centres=np.zeros(len(table)),
        n_slots=encoder.n_slots,
    )


def decode(program: Program) -> Sum:
    sums: dict[int, Sum] = {}
    calls: dict[int, Base] = {}
    term = Term(0.0)
    rows = zip(program.steps.tolist(), program.numbers.tolist(), strict=True)
    for (kind, target, source), number in rows:
        if kind == ZERO:
            sums[target] = ()
        elif kind == COEFFICIENT:
            term = Term(number)
        elif kind == ADD:
            sums[target] += (term,)
        elif kind in _FUNCTION_NAMES:
            calls[target] = Base(_FUNCTION_NAMES[kind], (sums[source],))
        elif number and kind == COLUMN_POWER:
            term = term.times(1.0, terms.column(source, number))
        elif number:
            base = calls.get(source) or Base(BRACKET, (sums[source],))
            term = term.times(1.0, Factor(base, number))
    return sums[RESULT]


def _on_a_block(formula: Callable[[Vec], Vec]) -> Any:
    """A vector formula as a function for kernels, from one block of values into another."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.VectorType(ir.DoubleType(), _LANES).as_pointer()
        source, target = (
            builder.bitcast(context.make_array(type_)(context, builder, array).data, pointer)
            for type_, array in zip(signature.args, args, strict=True)
        )
        with cgutils.for_range(builder, ir.IntType(64)(BLOCK // _LANES)) as loop:
            values = Vec(builder, builder.load(builder.gep(source, [loop.index]), align=8))
            builder.store(formula(values).value, builder.gep(target, [loop.index]), align=8)

    return intrinsic(lambda _, source, target: (types.void(source, target), generate))


_exp = _on_a_block(elementary.EXTREME_EXP.formula)
_sin = _on_a_block(elementary.sin)
_cos = _on_a_block(elementary.cos)
_tanh = _on_a_block(elementary.tanh)
log_of_block = _on_a_block(elementary.ABNORMAL_LOG.formula)


class Block(NamedTuple):
    """Columns x BLOCK: some rows of the data, and their logarithms."""

    columns: Array
    logs: Array


class Slots(NamedTuple):
    """Slots x BLOCK: each slot's value, and the derivative of the result by it. For a term's slot,
    that derivative is multiplied by the term. `spare` has two rows."""

    values: Array
    adjoints: Array
    spare: Array


@helper
def _multiply_by_power(values: Array, base: Array, exponent: int) -> None:
    for _ in range(exponent):
        for i in range(BLOCK):
            values[i] *= base[i]
    for _ in range(-exponent):
        for i in range(BLOCK):
            values[i] /= base[i]


@helper
def forward(steps: Array, numbers: Array, block: Block, slots: Slots) -> None:
    """Fill in the values."""
    values = slots.values
    log_of_term = slots.spare[0]  # of its powers that are not whole
    has_logs = False
    for k in range(len(steps)):
        kind = steps[k, KIND]
        source = steps[k, SOURCE]
        target = values[steps[k, TARGET]]
        number = numbers[k]
        if kind in (ZERO, COEFFICIENT):
            for i in range(BLOCK):
                target[i] = number
                log_of_term[i] = 0
            has_logs = False
        elif kind in (COLUMN_POWER, POWER):
            base = block.columns[source] if kind == COLUMN_POWER else values[source]
            if number == np.floor(number) and abs(number) <= _LARGEST_MULTIPLIED_POWER:
                _multiply_by_power(target, base, int(number))
                continue
            logs = block.logs[source] if kind == COLUMN_POWER else slots.spare[1]
            if kind == POWER:
                log_of_block(base, logs)
            for i in range(BLOCK):
                log_of_term[i] += number * logs[i]
            has_logs = True
        elif kind == ADD:
            term = values[source]
            if has_logs:
                _exp(log_of_term, log_of_term)
                _multiply_by_power(term, log_of_term, 1)
            for i in range(BLOCK):
                target[i] += term[i]
        elif kind == EXP:
            _exp(values[source], target)
        elif kind == LOG:
            log_of_block(values[source], target)
        elif kind == SIN:
            _sin(values[source], target)
        elif kind == COS:
            _cos(values[source], target)
        else:
            _tanh(values[source], target)


@helper
def _slope(kind: int, argument: Array, value: Array, out: Array) -> None:
    """The derivative of a function."""
    if kind == SIN:
        _cos(argument, out)
    elif kind == COS:
        _sin(argument, out)
        for i in range(BLOCK):
            out[i] = -out[i]
    elif kind == LOG:
        for i in range(BLOCK):
            out[i] = 1 / argument[i]
    else:
        for i in range(BLOCK):
            out[i] = value[i] if kind == EXP else 1 - value[i] * value[i]


@helper
def backward(program: Program, numbers: Array, block: Block, slots: Slots, jacobian: Array) -> None:
    """Given the values and the result's adjoint, fill in a row of `jacobian` for each free number.

    A coefficient's row is for a relative change. An exponent's is for a change that leaves the
    term's geometric mean as it is. So no row depends on the units of the data.
    """
    steps = program.steps
    row = program.is_free.sum()
    for k in range(len(steps) - 1, -1, -1):
        kind = steps[k, KIND]
        source = steps[k, SOURCE]
        adjoint = slots.adjoints[steps[k, TARGET]]
        if kind == ADD or kind >= EXP:
            factor = slots.values[source] if kind == ADD else slots.spare[0]
            if kind != ADD:
                _slope(kind, slots.values[source], slots.values[steps[k, TARGET]], factor)
            below = slots.adjoints[source]
            for i in range(BLOCK):
                below[i] = adjoint[i] * factor[i]
        elif kind == POWER:
            base = slots.values[source]
            below = slots.adjoints[source]
            exponent = numbers[k]
            for i in range(BLOCK):
                below[i] = adjoint[i] * exponent / base[i] if base[i] else 0.0
        if not program.is_free[k]:
            continue
        row -= 1
        out = jacobian[row]
        if kind == COEFFICIENT:
            for i in range(BLOCK):
                out[i] = adjoint[i]
            continue
        logs = block.logs[source] if kind == COLUMN_POWER else slots.spare[1]
        if kind == POWER:
            log_of_block(slots.values[source], logs)
        centre = program.centres[k]
        for i in range(BLOCK):
            out[i] = adjoint[i] * (logs[i] - centre) if adjoint[i] else 0.0
