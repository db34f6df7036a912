"""Following every path through a function, and merging the paths into one branch-free recipe.

When the function tests a symbol, or does something that can raise, the run takes one way and is
later repeated for the other. So `if`, `and`, `min` and `try` need no special treatment.
"""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from deap_neat.machine.recipe import Recipe, Ref

# A recipe runs the steps of all its paths, so beyond these sizes Python is as fast.
MAX_PATHS = 200
MAX_STEPS = 2000


class Untraceable(BaseException):
    """The function cannot be compiled. It is no Exception, which the function might catch."""


class Condition(NamedTuple):
    """A test of whether a value is zero."""

    ref: Ref
    holds_if_nonzero: bool


class Outcome(NamedTuple):
    """What a function does on some of its paths."""

    value: Any  # a symbol; None if the function always raises
    failures: tuple[Condition, ...] = ()  # it raises where one of these holds


class Explorer(abc.ABC):
    """Runs a function on symbols, and records in `recipe` what it computes."""

    def __init__(self, arity: int) -> None:
        self.recipe = Recipe(arity)
        self.decisions: dict[Ref, bool] = {}  # on the present path: is each tested value non-zero?
        self.may_compare_items = False  # see `opcodes.may_compare_items`
        self._forced: tuple[bool, ...] = ()
        self._n_paths = 0
        self._refusal: str | None = None

    @abc.abstractmethod
    def arguments(self) -> list[Any]:
        """New symbols for the function's arguments. This starts a path."""

    @abc.abstractmethod
    def symbol(self, value: Any) -> Any:
        """A symbol for a number or a symbol."""

    @abc.abstractmethod
    def select(self, condition: Ref, yes: Any, no: Any) -> Any:
        """A symbol for `yes` where the condition is non-zero, and for `no` elsewhere."""

    def returned(self, value: Any) -> Any:
        """A symbol for what the function returned. This ends a path."""
        return self.symbol(value)

    def refuse(self, why: str) -> NoReturn:
        """Give up. The reason is remembered, in case a bare `except` swallows the exception."""
        self._refusal = self._refusal or why
        raise Untraceable(self._refusal)

    def emit(self, op: str, *operands: Ref) -> Ref:
        """Add a step to the recipe."""
        if len(self.recipe.steps) > MAX_STEPS:
            self.refuse(f"it takes more than {MAX_STEPS} steps")
        return self.recipe.emit(op, *operands)

    def condition(self, ref: Ref) -> Condition:
        """`ref` as a test, without any comparison with 0 around it."""
        step = self.recipe.step(ref)
        if step.op in ("eq", "ne"):
            right = self.recipe.step(step.operands[1])
            if right.op == "constant" and right.value == 0:
                inner = self.condition(step.operands[0])
                return Condition(inner.ref, inner.holds_if_nonzero == (step.op == "ne"))
        return Condition(ref, True)

    def decide(self, ref: Ref) -> bool:
        """Whether the value is non-zero on the present path."""
        ref, if_nonzero = self.condition(ref)
        step = self.recipe.step(ref)
        if step.op == "constant":
            return bool(step.value) == if_nonzero
        if ref not in self.decisions:
            depth = len(self.decisions)
            if depth > MAX_PATHS:
                self.refuse("it loops on its arguments")
            self.decisions[ref] = depth < len(self._forced) and self._forced[depth]
        return self.decisions[ref] == if_nonzero

    def explore(self, function: Callable[..., Any], forced: tuple[bool, ...] = ()) -> Outcome:
        """What the function does on all the paths that start with these decisions."""
        outcome = self._run(function, forced)
        tests = list(self.decisions)
        answers = tuple(self.decisions.values())
        for depth in reversed(range(len(forced), len(tests))):
            other_way = self.explore(function, (*answers[:depth], True))
            outcome = self.merge(tests[depth], other_way, outcome)
        return outcome

    def _run(self, function: Callable[..., Any], forced: tuple[bool, ...]) -> Outcome:
        """Follow one path: the forced decisions, and after them always the way for zero."""
        self._n_paths += 1
        if self._n_paths > MAX_PATHS:
            self.refuse(f"it has more than {MAX_PATHS} paths, or loops on its arguments")
        self._forced = forced
        self.decisions = {}
        try:
            outcome = Outcome(self.returned(function(*self.arguments())))
        except ArithmeticError, ValueError:
            outcome = Outcome(None)
        except Exception as error:
            self.refuse(f"it raises {error!r}")
        if self._refusal:
            self.refuse(self._refusal)
        return outcome

    def merge(self, test: Ref, yes: Outcome, no: Outcome) -> Outcome:
        """Join the paths on which `test` is non-zero with those on which it is zero."""
        if yes.value is None or no.value is None:
            other = no if yes.value is None else yes
            return Outcome(other.value, (Condition(test, yes.value is None), *other.failures))
        failures = yes.failures
        if yes.failures != no.failures:
            either = self.emit("select", test, self._any(yes.failures), self._any(no.failures))
            failures = (Condition(either, True),)
        return Outcome(self.select(test, yes.value, no.value), failures)

    def _any(self, conditions: tuple[Condition, ...]) -> Ref:
        """1 where one of the conditions holds, and 0 elsewhere."""
        result = self.recipe.constant(0)
        one = self.recipe.constant(1)
        for ref, if_nonzero in conditions:
            if if_nonzero:
                result = self.emit("select", ref, one, result)
            else:
                result = self.emit("select", ref, result, one)
        return result


def binary(compute: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """A symbol's operator and its reflection, which also take plain numbers."""

    def method(self: Symbol, other: Any, modulus: Any = None) -> Any:
        if modulus is not None:
            self.explorer.refuse("it calls pow with a modulus")
        return compute(self, self.explorer.symbol(other))

    def reflection(self: Symbol, other: Any, modulus: Any = None) -> Any:
        return method(self.explorer.symbol(other), self, modulus)

    return method, reflection


class Symbol:
    """A value that depends on the arguments. Whatever a subclass does not define is refused."""

    __slots__ = ("explorer",)
    explorer: Any
    __array_ufunc__ = None  # so that numpy's scalars defer to the reflected operators

    def __getattr__(self, name: str) -> Any:
        self.explorer.refuse(f"it uses the attribute .{name} of a value")


def _refusing(what: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self.explorer.refuse(f"it applies {what} to a value")


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHER = (
    "lt le gt ge eq ne neg pos abs invert round trunc floor ceil int float complex index bool hash "
    "len iter contains getitem setitem delitem call str repr format"
)
for _name in (*_BINARY.split(), *(f"r{name}" for name in _BINARY.split()), *_OTHER.split()):
    setattr(Symbol, f"__{_name}__", _refusing(f"__{_name}__"))
