"""What the symbols of both machines for real numbers have in common: Python's operators."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

from deap_neat.machine.recipe import Ref
from deap_neat.tracing.explorer import Symbol, binary

#: Python's binary operators, by the name of their operation on the machines.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "pow": operator.pow,
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "lshift": operator.lshift,
    "rshift": operator.rshift,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
}


def _arithmetic(op: str) -> tuple[Any, Any, Any]:
    """An operator, its reflection, and its augmented assignment."""
    method, reflection = _comparison(op)
    return method, reflection, lambda self, other: self.updated(method(self, other))


def _comparison(op: str) -> tuple[Any, Any]:
    return binary(lambda a, b: a.operate(op, b))


class Number(Symbol):
    """A value in a recipe. A subclass says what the operations are on its machine."""

    __slots__ = ("ref",)

    def __init__(self, explorer: Any, ref: Ref) -> None:
        self.explorer = explorer
        self.ref = ref

    @property
    def constant(self) -> Any:
        """The value, if it does not depend on the arguments; else None."""
        return self.explorer.recipe.step(self.ref).value

    def operate(self, op: str, other: Any) -> Any:
        """One of `OPERATORS`, with the errors that it raises."""
        raise NotImplementedError

    def updated(self, result: Any) -> Any:
        """What an augmented assignment gives: it changes an array, and replaces a number."""
        raise NotImplementedError

    def where(self, yes: Any, no: Any) -> Self:
        """`yes` where this is non-zero, and `no` elsewhere, without a path for each."""
        raise NotImplementedError

    def as_float(self) -> Any:
        """`float(self)`."""
        raise NotImplementedError

    def rounded(self, rounding: Callable[..., int]) -> Any:
        """What `int`, `round`, `math.floor`, `math.ceil` or `math.trunc` gives."""
        raise NotImplementedError

    def is_instance(self, classes: Any) -> bool:
        """`isinstance(self, classes)`."""
        raise NotImplementedError

    def is_sum_of_floats(self, others: Sequence[Any]) -> bool:
        """Whether `sum(others, self)` adds Python's own floats."""
        raise NotImplementedError

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("sub")
    __mul__, __rmul__, __imul__ = _arithmetic("mul")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floordiv")
    __mod__, __rmod__, __imod__ = _arithmetic("mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __and__, __rand__, __iand__ = _arithmetic("bit_and")
    __or__, __ror__, __ior__ = _arithmetic("bit_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bit_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("lshift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("rshift")
    __divmod__, __rdivmod__ = binary(lambda a, b: (a // b, a % b))
    __lt__, __gt__ = _comparison("lt")
    __le__, __ge__ = _comparison("le")
    __ne__ = _comparison("ne")[0]
    __hash__ = Symbol.__hash__

    def __eq__(self, other: object) -> Any:
        number = self.explorer.symbol(other)
        constants = [each.constant for each in (self, number) if each.constant is not None]
        has_no_nan = any(constant == constant for constant in constants)
        if self.explorer.may_compare_items and not has_no_nan:
            self.explorer.refuse("it may look for a NaN among items, which goes by identity")
        return self.operate("eq", number)

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is not None:
            self.explorer.refuse("it rounds to digits")
        return self.rounded(round)
