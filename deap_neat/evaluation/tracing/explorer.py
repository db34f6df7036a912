"""Following every path through a function, and merging the paths into one branch-free recipe.

When the function tests a symbol, or does something that can raise, the run takes one way and is
later repeated for the other. So `if`, `and`, `min` and `try` need no special treatment.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from deap_neat.evaluation.machine.recipe import Recipe, Ref

MAX_PATHS = 200
MAX_STEPS = 2000


class Untraceable(BaseException):
    """The function cannot be compiled. It is no Exception, which the function might catch."""


class Condition(NamedTuple):
    ref: Ref
    holds_if_nonzero: bool


class Outcome(NamedTuple):
    value: Any  # a symbol; None if the function always raises
    failures: tuple[Condition, ...] = ()  # it raises where one of these holds


class Explorer:
    """Subclasses say what symbols are, in `arguments`, `symbol` and `select`."""

    def __init__(self, arity: int) -> None:
        self.recipe = Recipe(arity)
        self._forced: list[bool] = []
        self._path: dict[Ref, bool] = {}
        self._n_paths = 0
        self._refusal: str | None = None

    def arguments(self) -> list[Any]:
        raise NotImplementedError

    def symbol(self, value: Any) -> Any:
        """A symbol for a number or a symbol."""
        raise NotImplementedError

    def select(self, condition: Ref, yes: Any, no: Any) -> Any:
        raise NotImplementedError

    def refuse(self, why: str) -> NoReturn:
        self._refusal = self._refusal or why  # remembered, in case of a bare `except`
        raise Untraceable(self._refusal)

    def emit(self, op: str, *operands: Ref) -> Ref:
        if len(self.recipe.steps) > MAX_STEPS:
            self.refuse(f"it takes more than {MAX_STEPS} steps")
        return self.recipe.emit(op, *operands)

    def condition(self, ref: Ref) -> Condition:
        """`ref` as a test, without any comparison with 0 around it."""
        op, operands, _ = self.recipe.step(ref)
        if op in ("eq", "ne") and self.recipe.step(operands[1])[::2] == ("constant", 0):
            inner = self.condition(operands[0])
            return Condition(inner.ref, inner.holds_if_nonzero == (op == "ne"))
        return Condition(ref, True)

    def decide(self, ref: Ref) -> bool:
        """Whether the value is non-zero on the present path."""
        ref, if_nonzero = self.condition(ref)
        if (step := self.recipe.step(ref)).op == "constant":
            return bool(step.value) == if_nonzero
        if ref not in self._path:
            if (depth := len(self._path)) > MAX_PATHS:
                self.refuse("it loops on its arguments")
            self._path[ref] = depth < len(self._forced) and self._forced[depth]
        return self._path[ref] == if_nonzero

    def explore(self, function: Callable[..., Any], forced: tuple[bool, ...] = ()) -> Outcome:
        """What the function does on all the paths that start with these decisions."""
        self._n_paths += 1
        if self._n_paths > MAX_PATHS:
            self.refuse(f"it has more than {MAX_PATHS} paths, or loops on its arguments")
        self._forced, self._path = list(forced), {}
        try:
            outcome = Outcome(self.returned(function(*self.arguments())))
        except (ArithmeticError, ValueError):
            outcome = Outcome(None)
        except Exception as error:
            self.refuse(f"it raises {error!r}")
        if self._refusal:
            self.refuse(self._refusal)
        refs, decisions = list(self._path), tuple(self._path.values())
        for i in reversed(range(len(forced), len(refs))):
            outcome = self._merge(refs[i], self.explore(function, (*decisions[:i], True)), outcome)
        return outcome

    def returned(self, value: Any) -> Any:
        return self.symbol(value)

    def _merge(self, test: Ref, yes: Outcome, no: Outcome) -> Outcome:
        if yes.value is None or no.value is None:
            other = no if yes.value is None else yes
            return Outcome(other.value, (Condition(test, yes.value is None), *other.failures))
        failures = yes.failures
        if yes.failures != no.failures:
            either = self.emit("select", test, self._any(yes.failures), self._any(no.failures))
            failures = (Condition(either, True),)
        return Outcome(self.select(test, yes.value, no.value), failures)

    def _any(self, conditions: tuple[Condition, ...]) -> Ref:
        result, one = self.recipe.constant(0), self.recipe.constant(1)
        for ref, if_nonzero in conditions:
            result = self.emit("select", ref, *((one, result) if if_nonzero else (result, one)))
        return result


def binary(compute: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """A symbol's operator and its reflection, which also take plain numbers."""
    return (
        lambda self, other: compute(self, self.explorer.symbol(other)),
        lambda self, other: compute(self.explorer.symbol(other), self),
    )


def _refusing(what: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self.explorer.refuse(f"it applies {what} to a value")


class Symbol:
    """A value that depends on the arguments. Whatever a subclass does not define is refused."""

    __slots__ = ("explorer",)
    explorer: Any
    __array_ufunc__ = None  # so that numpy's scalars defer to the reflected operators

    def __getattr__(self, name: str) -> Any:
        self.explorer.refuse(f"it uses the attribute .{name} of a value")


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHER = (
    "lt le gt ge eq ne neg pos abs invert round trunc floor ceil int float complex index bool hash "
    "len iter contains getitem setitem delitem call str repr format"
)
for _name in (*_BINARY.split(), *(f"r{name}" for name in _BINARY.split()), *_OTHER.split()):
    setattr(Symbol, f"__{_name}__", _refusing(f"__{_name}__"))
