"""Symbols that behave as Python's unbounded integers, on a machine with words of fixed size.

The machine holds a value modulo 2**bits, which is all that +, -, *, <<, ~ and the bitwise
operators need. Each symbol also carries bounds on its true value, and what needs the whole of it,
as >> and comparisons do, is refused unless the bounds show that it fits.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing.bindings import Binding
from deap_neat.tracing.explorer import Explorer, Symbol, binary
from deap_neat.tracing.sandbox import Sandbox

_HUGE = 2**200  # stands for any bound too large to be of use


def _ring(op: str, function: Callable[[int, int], int]) -> tuple[Any, Any]:
    def compute(a: Word, b: Word) -> Word:
        corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return a.apply(op, b, min(corners), max(corners))

    return binary(compute)


def _bitwise(op: str) -> tuple[Any, Any]:
    def compute(a: Word, b: Word) -> Word:
        natural = [word.high for word in (a, b) if word.low >= 0]
        if op == "and" and natural:
            return a.apply(op, b, 0, min(natural))
        limit = 1 << max(bound.bit_length() for bound in (a.low, a.high, b.low, b.high))
        return a.apply(op, b, 0 if len(natural) == 2 else -limit, limit - 1)

    return binary(compute)


def _shift_left(a: Word, n: Word) -> Word:
    most = min(n.whole().high, _HUGE.bit_length())
    return a.apply("shift_left", n, min(a.low << most, 0), max(a.high << most, 0))


def _shift_right(a: Word, n: Word) -> Word:
    if a.high < 0:
        return ~_shift_right(~a, n)
    return a.whole().apply("shift_right", n.whole(), 0, a.high >> n.low)


def _by_power_of_two(function: Callable[[Word, int], Any]) -> tuple[Any, Any]:
    def compute(a: Word, b: Word) -> Any:
        if b.low != b.high or b.low < 1 or b.low.bit_count() != 1:
            a.explorer.refuse("it divides by something other than a power of two")
        return function(a, b.low)

    return binary(compute)


def _less(a: Word, b: Word) -> Word:
    return a.whole().apply("lt", b.whole(), 0, 1)


def _equal(a: Word, b: Word) -> Word:
    return a.whole().apply("eq", b.whole(), 0, 1)


class Word(Symbol):
    __slots__ = ("high", "low", "ref")
    explorer: WordExplorer

    def __init__(self, explorer: WordExplorer, ref: Ref, low: int, high: int) -> None:
        self.explorer, self.ref, self.low, self.high = explorer, ref, low, high
        if max(-low, high) >= _HUGE:
            self.low, self.high = -_HUGE, _HUGE

    def apply(self, op: str, other: Word, low: int, high: int) -> Word:
        return Word(self.explorer, self.explorer.emit(op, self.ref, other.ref), low, high)

    def whole(self) -> Word:
        if self.low < 0 or self.high >> self.explorer.bits:
            self.explorer.refuse("it shifts or compares a value that may be negative or too wide")
        return self

    __add__, __radd__ = _ring("add", operator.add)
    __sub__, __rsub__ = _ring("sub", operator.sub)
    __mul__, __rmul__ = _ring("mul", operator.mul)
    __and__, __rand__ = _bitwise("and")
    __or__, __ror__ = _bitwise("or")
    __xor__, __rxor__ = _bitwise("xor")
    __lshift__, __rlshift__ = binary(_shift_left)
    __rshift__, __rrshift__ = binary(_shift_right)
    __mod__, __rmod__ = _by_power_of_two(lambda a, n: a & (n - 1))
    __floordiv__, __rfloordiv__ = _by_power_of_two(lambda a, n: a >> (n.bit_length() - 1))
    __lt__, __gt__ = binary(_less)
    __ge__, __le__ = binary(lambda a, b: _less(a, b) ^ 1)
    __eq__, __ne__ = binary(_equal)[0], binary(lambda a, b: _equal(a, b) ^ 1)[0]
    __hash__ = Symbol.__hash__

    def __invert__(self) -> Word:
        return Word(self.explorer, self.explorer.emit("not", self.ref), ~self.high, ~self.low)

    def __neg__(self) -> Any:
        return 0 - self

    def __bool__(self) -> bool:
        return self.explorer.decide(self.whole().ref)


class WordExplorer(Explorer):
    def __init__(self, arity: int, width: int, bits: int) -> None:
        super().__init__(arity)
        self.mask, self.bits = 2**width - 1, bits

    def arguments(self) -> list[Word]:
        return [Word(self, ref, 0, self.mask) for ref in self.recipe.args]

    def symbol(self, value: Any) -> Word:
        if type(value) is Word:
            return value
        if not issubclass(type(value), int | np.integer):
            self.refuse(f"it computes with a {type(value).__name__}")
        return Word(self, self.recipe.constant(int(value) % 2**self.bits), int(value), int(value))

    def select(self, condition: Ref, yes: Word, no: Word) -> Word:
        ref = self.emit("select", condition, yes.ref, no.ref)
        return Word(self, ref, min(yes.low, no.low), max(yes.high, no.high))


def trace(
    function: Callable[..., Any], arity: int, width: int, bits: int
) -> tuple[Recipe, list[Binding]]:
    """The recipe of a function whose result is cut to `width`, and the variables that it read."""
    explorer = WordExplorer(arity, width, bits)
    sandbox = Sandbox(explorer, {id(int): lambda _, real, x: x if type(x) is Word else real(x)})
    value, failures = explorer.explore(sandbox.function(function))
    if value is None or failures:
        explorer.refuse("it may raise an error")
    is_within = width == bits or 0 <= value.low <= value.high <= explorer.mask
    explorer.recipe.result = (value if is_within else value & explorer.mask).ref
    return explorer.recipe, sandbox.bindings
