"""Making a tree smaller without changing its values."""

import contextlib
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.evaluation.gates import MAX_GATE_INPUTS, is_bit, learn_gate
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.tracing.explorer import Untraceable
from deap_neat.evaluation.tracing.float_library import trace
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Entry, Kind, Node, Pset, vocabulary_of

_TESTS = {"lt": operator.lt, "le": operator.le, "eq": operator.eq, "ne": operator.ne}


class Term(NamedTuple):
    """Equal subtrees are one term, and refer to their arguments by number."""

    node: Node
    args: tuple[int, ...]
    size: int
    constant: Any = None
    is_safe: bool = True  # it neither raises nor has side effects


class _Simplifier:
    def __init__(self, pset: Pset, merge_constants: bool) -> None:
        self.vocabulary, self.merge_constants = vocabulary_of(pset), merge_constants
        self.terms: list[Term] = []
        self._numbers: dict[Any, int] = {}
        self._recipes: dict[Any, Recipe | None] = {}

    def add(
        self, node: Node, args: tuple[int, ...] = (), constant: Any = None, is_safe: bool = True
    ) -> int:
        key = node.name, node.ret, args, repr(constant), id(node) * (not is_safe and not node.arity)
        if key not in self._numbers:
            self._numbers[key], below = len(self.terms), [self.terms[arg] for arg in args]
            is_safe = is_safe and all(term.is_safe for term in below)
            self.terms.append(
                Term(node, args, 1 + sum(term.size for term in below), constant, is_safe)
            )
        return self._numbers[key]

    def literal(self, value: Any, type_: type) -> int:
        value = value.item() if isinstance(value, np.generic) else value
        return self.add(gp.Terminal(value, False, type_), constant=value)

    def run(self, tree: Any) -> Any:
        stack: list[int] = []
        codes = packing.read(self.vocabulary, [tree]).nodes["code"].tolist()
        for node, code in zip(reversed(tree), reversed(codes), strict=True):
            entry = self.vocabulary.entries[code]
            if node.arity:
                stack.append(
                    self.function(entry, node, tuple(stack.pop() for _ in range(node.arity)))
                )
                continue
            value = entry.meaning if entry.kind == Kind.NAMED else node.value
            is_number = entry.kind != Kind.ARGUMENT and isinstance(value, int | float)
            stack.append(
                self.add(
                    node, (), value if is_number else None, is_number or entry.kind == Kind.ARGUMENT
                )
            )
        nodes = []
        while stack:
            nodes.append((term := self.terms[stack.pop()]).node)
            stack.extend(reversed(term.args))
        return gp.PrimitiveTree(nodes)

    def recipe(self, entry: Entry) -> Recipe | None:
        """None for a function that may not be pure."""
        if id(entry) not in self._recipes:
            self._recipes[id(entry)] = None
            with contextlib.suppress(Untraceable):
                self._recipes[id(entry)] = (
                    trace(entry.meaning, entry.args)[0] if entry.meaning else None
                )
        return self._recipes[id(entry)]

    def function(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        if (recipe := self.recipe(entry)) is None:
            return self.add(node, args, is_safe=False)
        constants = [self.terms[arg].constant for arg in args]
        if None not in constants:
            with (
                contextlib.suppress(ArithmeticError, ValueError, TypeError),
                np.errstate(all="ignore"),
            ):
                if math.isfinite(value := entry.meaning(*constants)):
                    return self.literal(value, node.ret)
        if not recipe.failed and (kept := self.reduced(recipe, args, node.ret)) is not None:
            is_harmless = all(self.terms[arg].is_safe for arg in args if arg != kept)
            if is_harmless and issubclass(self.terms[kept].node.ret, node.ret):
                return kept
        if self.merge_constants and recipe.sole_op in ("add", "mul"):
            for outer, inner in args, args[::-1]:
                below, own = self.terms[inner], self.terms[outer].constant
                for first, rest in (below.args, below.args[::-1]) if below.node == node else ():
                    other = self.terms[first].constant
                    if None not in (own, other) and math.isfinite(
                        value := entry.meaning(own, other)
                    ):
                        return self.function(entry, node, (self.literal(value, node.ret), rest))
        return self.add(node, args, is_safe=not recipe.failed)

    def reduced(self, recipe: Recipe, args: tuple[int, ...], type_: type) -> int | None:
        """The argument or constant that a recipe comes to for these arguments, if it does."""
        known: dict[int, int | None] = dict(zip(recipe.args, args, strict=True))
        for ref, (op, refs, value) in recipe.needed(recipe.result).items():
            operands = [known[each] for each in refs]
            known[ref] = (
                self.literal(value, type_) if op == "constant" else self.step(op, operands, type_)
            )
        return known[recipe.result]

    def step(self, op: str, operands: list[Any], type_: type) -> int | None:
        a, b, c = [*operands, None, None][:3]
        x, y = (None if each is None else self.terms[each].constant for each in (a, b))
        if op == "select":
            return (b if b == c else None) if x is None else b if x else c
        if op in _TESTS and x is not None and y is not None:
            return self.literal(_TESTS[op](x, y), type_)
        if (op in ("add", "sub") and y == 0) or (
            op in ("mul", "div", "div_or", "div_or_keep") and y == 1
        ):
            return a
        if op in ("div_or", "div_or_keep") and y == 0:
            return c if op == "div_or" else a
        if (op == "add" and x == 0) or (op == "mul" and x == 1):
            return b
        # Only an input is sure to be finite, and inf - inf is not 0.
        if all(each is not None and self.terms[each].size == 1 for each in operands) and (
            (op == "sub" and a == b) or (op == "mul" and 0 in (x, y))
        ):
            return self.literal(0.0, type_)
        if op in ("and", "or"):
            for constant, other in (x, b), (y, a):
                if constant is not None:
                    return (
                        other
                        if bool(constant) == (op == "and") and type_ is bool
                        else (
                            self.literal(bool(constant), type_)
                            if bool(constant) != (op == "and")
                            else None
                        )
                    )
        return None


class _BooleanSimplifier(_Simplifier):
    """Each term has a truth table over a few other terms, its atoms: the inputs while they are few
    enough, and else its own arguments. Of terms with equal tables, the smallest is kept."""

    def __init__(self, pset: Pset) -> None:
        super().__init__(pset, False)
        self._gates: dict[int, Any] = {}
        self._tables: dict[int, tuple[tuple[int, ...], Any]] = {}
        self._smallest: dict[Any, int] = {}

    def table(self, number: int, as_atom: bool) -> tuple[tuple[int, ...], Any]:
        if (constant := self.terms[number].constant) is not None:
            if not is_bit(constant):
                raise ValueError(f"a Boolean tree's constants must be 0 or 1, not {constant!r}")
            return (), np.array(int(constant))
        itself = (number,), np.arange(2)
        return itself if as_atom else self._tables.get(number, itself)

    def function(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        if entry.kind == Kind.ADF:
            return self.add(node, args)
        if id(entry) not in self._gates:
            self._gates[id(entry)] = np.array(learn_gate(entry.name, entry.meaning, len(args)))
        for as_atoms in False, True:
            tables = [self.table(arg, as_atoms) for arg in args]
            if len(atoms := sorted({atom for own, _ in tables for atom in own})) <= MAX_GATE_INPUTS:
                break
        rows = sum(
            t.reshape([1 + (atom in own) for atom in atoms]) << k
            for k, (own, t) in enumerate(tables)
        )
        table = self._gates[id(entry)][rows]
        for axis in reversed(range(len(atoms))):
            if (table.take(0, axis) == table.take(1, axis)).all():
                table, _ = table.take(0, axis), atoms.pop(axis)
        if not atoms:
            return self.literal(bool(table) if node.ret is bool else int(table), node.ret)
        if len(atoms) == 1 and table[1] and issubclass(self.terms[atoms[0]].node.ret, node.ret):
            return atoms[0]
        number, key = self.add(node, args), (*atoms, table.tobytes(), node.ret)
        self._tables[number] = tuple(atoms), table
        self._smallest[key] = min(
            self._smallest.get(key, number), number, key=lambda n: self.terms[n].size
        )
        return self._smallest[key]


def simplify(tree: Any, pset: Pset, *, boolean: bool = False, merge_constants: bool = False) -> Any:
    """A new `PrimitiveTree` with constants folded and dead branches removed. A branch that may
    raise an error or have a side effect stays.

    :param boolean: The inputs are all 0 or 1, and the functions gates: simplify by truth tables.
    :param merge_constants: Also turn 2 * (3 * x) into 6 * x, and likewise sums, which may change
        the last digits of the values.
    """
    return (_BooleanSimplifier(pset) if boolean else _Simplifier(pset, merge_constants)).run(tree)
