"""The functions that formulas are made of, and the primitive sets for them."""

import functools
import inspect
import keyword
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from deap import gp

from deap_neat import primitives
from deap_neat.estimators.algebra.prefix import Tokens
from deap_neat.trees.deap_types import Pset

Function = Callable[..., float]
#: What a user lists: a name in `primitives.FUNCTIONS`, a callable, or a callable and its arity.
Choice = str | Function | tuple[Function, int]

DEFAULT_FUNCTIONS = (*primitives.KOZA, "sqrt", "square", "tanh", "power")
_ARITHMETIC = frozenset(("add", "sub", "mul", "div", "neg"))  # these do not count as nesting
_UNWRITABLE_EXPONENT_WORTH = 50.0


class Primitive(NamedTuple):
    function: Function
    arity: int


def _reciprocal(x: float) -> float:
    return 1 / x


#: For each protected function, the one of plain mathematics. Where that has a value, they agree.
_UNPROTECTED: dict[Function, Function] = {
    primitives.div: operator.truediv,
    primitives.inv: _reciprocal,
    primitives.log: math.log,
    primitives.sqrt: math.sqrt,
    primitives.power: math.pow,
}


def _named(choice: Choice, position: int) -> tuple[str, Primitive]:
    if isinstance(choice, str):
        if choice not in primitives.FUNCTIONS:
            raise ValueError(
                f"there is no function {choice!r}; choose from {', '.join(primitives.FUNCTIONS)}"
            )
        return choice, Primitive(*primitives.FUNCTIONS[choice])
    if isinstance(choice, tuple | list):
        function, arity = choice
    else:
        function = choice
        arity = getattr(choice, "nin", 0)  # a ufunc's
    if not callable(function):
        raise ValueError(f"functions must be names, callables or (callable, arity), not {choice!r}")
    if not arity:
        parameters = inspect.signature(function).parameters.values()
        arity = sum(parameter.default is parameter.empty for parameter in parameters)
    return _name_for(function, position), Primitive(function, arity)


def _name_for(function: Function, position: int) -> str:
    """Its own name, unless that is no identifier, or could be a column's or one of ours."""
    name: str = getattr(function, "__name__", "")
    if not name.isidentifier() or keyword.iskeyword(name):
        return f"f_{position}"
    is_ours = name in primitives.FUNCTIONS and primitives.FUNCTIONS[name][0] is not function
    return f"{name}_{position}" if is_ours or name[1:].isdigit() else name


def primitive_set(n_inputs: int, functions: Mapping[str, Primitive]) -> Pset:
    pset = gp.PrimitiveSet("MAIN", n_inputs, prefix="x")
    for name, (function, arity) in functions.items():
        pset.addPrimitive(function, arity, name=name)
    return pset


def functions_of(pset: Pset) -> dict[str, Primitive]:
    nodes = pset.primitives[object]
    return {node.name: Primitive(pset.context[node.name], node.arity) for node in nodes}


def unprotected(functions: Mapping[str, Primitive]) -> dict[str, Primitive]:
    """The same names, for functions that fail where ours are protected."""
    plain = {id(protected): function for protected, function in _UNPROTECTED.items()}
    return {
        name: Primitive(plain.get(id(function), function), arity)
        for name, (function, arity) in functions.items()
    }


class FunctionSet:
    """The user's choice of functions. A formula may also have add and mul, for its line."""

    def __init__(self, choices: str | Sequence[Choice]) -> None:
        listed = choices.split(",") if isinstance(choices, str) else list(choices)
        self.chosen = dict(_named(choice, position) for position, choice in enumerate(listed))
        if not listed or len(self.chosen) < len(listed):
            raise ValueError("functions must list at least one function, and no name twice")
        for_lines = {name: Primitive(*primitives.FUNCTIONS[name]) for name in ("add", "mul")}
        self.all = for_lines | self.chosen
        self.names = frozenset(self.all)

    @functools.cached_property
    def arities(self) -> dict[str, int]:
        """Also of those of our functions that were not chosen."""
        ours = {name: arity for name, (_, arity) in primitives.FUNCTIONS.items()}
        return ours | {name: arity for name, (_, arity) in self.all.items()}

    @property
    def has_arithmetic(self) -> bool:
        """Whether the user has asked for sums and products."""
        return "mul" in self.chosen and not {"add", "sub"}.isdisjoint(self.chosen)

    @property
    def has_any_power(self) -> bool:
        return "power" in self.names or {"exp", "log"} <= self.names

    @property
    def exponent_worth(self) -> float:
        """See `Prices`."""
        return 1.0 if self.has_any_power else _UNWRITABLE_EXPONENT_WORTH

    def nesting(self, tokens: Tokens) -> int:
        """The most functions within one another, arithmetic apart."""
        depths: list[int] = []
        for token in reversed(tokens):
            if isinstance(token, str):
                deepest = max(depths.pop() for _ in range(self.arities[token]))
                depths.append(deepest + counts_as_nesting(token))
            else:
                depths.append(0)
        return depths[0]


def counts_as_nesting(name: str) -> bool:
    return name not in _ARITHMETIC


def tree_of(tokens: Iterable[str | int | float], pset: Pset) -> gp.PrimitiveTree:
    return gp.PrimitiveTree(
        gp.Terminal(float(token), False, object)
        if isinstance(token, float)
        else pset.mapping[token if isinstance(token, str) else f"x{token}"]
        for token in tokens
    )


def tokens_of(tree: gp.PrimitiveTree) -> Tokens:
    tokens: Tokens = []
    for node in tree:
        if node.arity:
            tokens.append(node.name)
        else:
            tokens.append(int(node.name[1:]) if isinstance(node.value, str) else float(node.value))
    return tokens
