"""Making a tree smaller without changing its values."""

import functools
import itertools
import math
import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.machine.recipe import Recipe
from deap_neat.tracing.forms import Holder
from deap_neat.tracing.gates import MAX_GATE_INPUTS, is_bit, learn_gate
from deap_neat.tracing.vector_traces import Trace, traces_of
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Node, Pset
from deap_neat.trees.vocabulary import Entry, Kind, vocabulary_of

_TESTS = {"lt": operator.lt, "le": operator.le, "eq": operator.eq, "ne": operator.ne}
_PROTECTED_DIVISIONS = "div_or", "div_or_keep"
#: The second operand with which an operation gives its first.
_RIGHT_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "div": 1, "div_or": 1, "div_or_keep": 1}
_LEFT_IDENTITIES = {"add": 0, "mul": 1}


def simplify(
    tree: gp.PrimitiveTree, pset: Pset, *, boolean: bool = False, merge_constants: bool = False
) -> gp.PrimitiveTree:
    """Fold a tree's constants and remove its dead branches. A branch that may raise an error or
    have a side effect stays. New constants are plain Python numbers, and integers where the tree
    computes with integers.

    :param tree: One tree, which is not changed.
    :param pset: Its primitive set.
    :param boolean: The inputs are all 0 or 1, and the functions gates: simplify by truth tables.
    :param merge_constants: Also turn 2 * (3 * x) into 6 * x, and likewise sums, which may change
        the last digits of the values.
    :return: A new tree with the same values, and no more nodes.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> tree = gp.PrimitiveTree.from_string("add(mul(x0, sub(3.0, 2.0)), sub(x1, x1))", pset)
    >>> print(dn.simplify(tree, pset))
    x0
    """
    if boolean:
        return _BooleanSimplifier(tree, pset).run()
    return _NumericSimplifier(tree, pset, merge_constants).run()


@dataclass(slots=True)
class _Term:
    """A subtree. Equal subtrees are one term, and terms refer to their arguments by number."""

    node: Node
    args: tuple[int, ...]
    size: int
    constant: Any  # its value; None unless it is a terminal that is a number
    is_safe: bool  # it neither raises nor has side effects


class _Simplifier:
    """Rebuilds a tree from its leaves up. A subclass says what becomes of a function node."""

    def __init__(self, tree: gp.PrimitiveTree, pset: Pset) -> None:
        self.vocabulary = vocabulary = vocabulary_of(pset)
        codes = packing.read(vocabulary, [tree]).nodes["code"].tolist()
        self.nodes = list(zip(tree, [vocabulary.entries[code] for code in codes], strict=True))
        self.terms: list[_Term] = []
        self._numbers: dict[Hashable, int] = {}

    def run(self) -> gp.PrimitiveTree:
        stack: list[int] = []
        for node, entry in reversed(self.nodes):
            if node.arity:
                args = tuple([stack.pop() for _ in range(node.arity)])
                stack.append(self.function(entry, node, args))
            else:
                constant = _number_of(node, entry)
                is_safe = constant is not None or entry.kind == Kind.ARGUMENT
                stack.append(self.add(node, constant=constant, is_safe=is_safe))
        nodes = []
        while stack:
            term = self.terms[stack.pop()]
            nodes.append(term.node)
            stack.extend(reversed(term.args))
        return gp.PrimitiveTree(nodes)

    def function(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        """The simplest term for a function node on these terms."""
        raise NotImplementedError

    def add(
        self, node: Node, args: tuple[int, ...] = (), constant: Any = None, is_safe: bool = True
    ) -> int:
        """The number of a term, which is made if it is new."""
        # Two terminals of one name may hold different objects, such as strings.
        identity = None if is_safe or node.arity else id(node)
        key = node.name, node.ret, args, repr(constant), identity
        if key not in self._numbers:
            self._numbers[key] = len(self.terms)
            size = 1
            for arg in args:
                size += self.terms[arg].size
                is_safe = is_safe and self.terms[arg].is_safe
            self.terms.append(_Term(node, args, size, constant, is_safe))
        return self._numbers[key]

    def literal(self, value: float, type_: type) -> int:
        return self.add(gp.Terminal(value, False, type_), constant=value)


def _number_of(terminal: Node, entry: Entry) -> float | None:
    if entry.kind == Kind.ARGUMENT:
        return None
    value = entry.meaning if entry.kind == Kind.NAMED else getattr(terminal, "value", None)
    return value if isinstance(value, int | float) else None


def _result_of(entry: Entry, arguments: list[Any]) -> float | None:
    """A primitive's result as a plain number; None if it raises, or gives no finite number."""
    try:
        with np.errstate(all="ignore"):
            value = entry.meaning(*arguments)
        if isinstance(value, np.generic | np.ndarray):
            value = value.item()
        return value if math.isfinite(value) else None
    except ArithmeticError, ValueError, TypeError:
        return None


class _NumericSimplifier(_Simplifier):
    """Follows each primitive's recipe, with what is known of its arguments."""

    def __init__(self, tree: gp.PrimitiveTree, pset: Pset, merge_constants: bool) -> None:
        super().__init__(tree, pset)
        self._merges_constants = merge_constants
        self._recipes: dict[int, Recipe | None] = {}

    def recipe(self, entry: Entry) -> Recipe | None:
        """None for a function that may not be pure, or that tests the types of its arguments."""
        if id(entry) not in self._recipes:
            traces = traces_of(self.vocabulary, entry.meaning)
            trace = traces.on_declared(entry.args, Holder.PYTHON)
            is_usable = isinstance(trace, Trace) and not trace.tests_types
            self._recipes[id(entry)] = trace.recipe if is_usable else None  # type: ignore[union-attr]
        return self._recipes[id(entry)]

    def function(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        recipe = self.recipe(entry)
        if recipe is None:
            return self.add(node, args, is_safe=False)
        constants = [self.terms[arg].constant for arg in args]
        if None not in constants and (value := _result_of(entry, constants)) is not None:
            return self.literal(value, node.ret)
        if not recipe.failed and (kept := self.reduced(recipe, args, node.ret)) is not None:
            is_harmless = all(self.terms[arg].is_safe for arg in args if arg != kept)
            if is_harmless and issubclass(self.terms[kept].node.ret, node.ret):
                return kept if kept in args else self.retyped(kept, entry, node, args)
        may_merge = self._merges_constants and recipe.sole_op in ("add", "mul")
        if may_merge and (merged := self.merged(entry, node, args)) is not None:
            return merged
        return self.add(node, args, is_safe=not recipe.failed)

    def retyped(self, constant: int, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        """A recipe has only floats. The primitive itself shows which type its constant result has,
        when it is called with a 1 for each argument that is not known."""
        samples = []
        for term in (self.terms[arg] for arg in args):
            samples.append(self.one(term.node.ret) if term.constant is None else term.constant)
        value = _result_of(entry, samples)
        if value is None or value != self.terms[constant].constant:
            return self.add(node, args)
        return self.literal(value, node.ret)

    def one(self, type_: type) -> float:
        if type_ in (bool, int, float):
            return type_(1)
        return 1.0 if self.is_on_floats else 1

    @functools.cached_property
    def is_on_floats(self) -> bool:
        """Whether a constant or a function brings a float into the tree, and no function may insist
        on integers. In any other untyped tree an integer is the safe constant."""
        functions = {id(entry): entry for node, entry in self.nodes if node.arity}.values()
        for recipe in map(self.recipe, functions):
            if not recipe or any(step.op.startswith("bit_") for step in recipe.steps.values()):
                return False
        constants = (_number_of(node, entry) for node, entry in self.nodes if not node.arity)
        results = (_result_of(entry, [1] * len(entry.args)) for entry in functions)
        return any(isinstance(value, float) for value in itertools.chain(constants, results))

    def merged(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int | None:
        """f(f(c, d), x) for f(c, f(d, x)), in any order of the arguments."""
        for outer, inner in args, args[::-1]:
            below = self.terms[inner]
            if self.terms[outer].constant is None or below.node != node:
                continue
            for first, rest in below.args, below.args[::-1]:
                constants = [self.terms[outer].constant, self.terms[first].constant]
                if None not in constants and (value := _result_of(entry, constants)) is not None:
                    return self.function(entry, node, (self.literal(value, node.ret), rest))
        return None

    def reduced(self, recipe: Recipe, args: tuple[int, ...], type_: type) -> int | None:
        """The argument or constant that a recipe comes to for these arguments, if it does."""
        known: dict[int, int | None] = dict(zip(recipe.args, args, strict=True))
        for ref, step in recipe.needed(recipe.result).items():
            if step.op == "constant":
                known[ref] = self.literal(step.value, type_)
            else:
                known[ref] = self.step(step.op, [known[each] for each in step.operands], type_)
        return known[recipe.result]

    def step(self, op: str, operands: list[int | None], type_: type) -> int | None:
        """The term that an operation comes to. None stands for a value that is no term."""
        if len(operands) < 2:
            return None
        a, b = operands[:2]
        value_a = None if a is None else self.terms[a].constant
        value_b = None if b is None else self.terms[b].constant
        if op == "select":
            if value_a is None:
                return b if b == operands[2] else None
            return b if value_a else operands[2]
        if value_a is None and value_b is None:
            is_cancelled = op == "sub" and a == b and self.are_leaves(operands)
            return self.literal(0.0, type_) if is_cancelled else None
        if op in _TESTS and value_a is not None and value_b is not None:
            return self.literal(_TESTS[op](value_a, value_b), type_)
        if op in _RIGHT_IDENTITIES and value_b == _RIGHT_IDENTITIES[op]:
            return a
        if op in _LEFT_IDENTITIES and value_a == _LEFT_IDENTITIES[op]:
            return b
        if op in _PROTECTED_DIVISIONS and value_b == 0:
            return operands[2] if op == "div_or" else a
        is_zero = (op == "sub" and a == b) or (op == "mul" and 0 in (value_a, value_b))
        if is_zero and self.are_leaves(operands):
            return self.literal(0.0, type_)
        if op in ("and", "or"):
            constant, other = (value_b, a) if value_a is None else (value_a, b)
            if bool(constant) == (op == "or"):  # it decides alone
                return self.literal(bool(constant), type_)
            return other if type_ is bool else None
        return None

    def are_leaves(self, operands: list[int | None]) -> bool:
        """Only a leaf is sure to be finite, and neither inf - inf nor 0 * inf is 0."""
        return all(each is not None and self.terms[each].size == 1 for each in operands)


class _Table(NamedTuple):
    """A term's values as a function of some other terms, its atoms."""

    atoms: tuple[int, ...]  # in ascending order
    values: Array  # an axis of 2 for each atom


class _BooleanSimplifier(_Simplifier):
    """Each term has a truth table: over the inputs while they are few enough, and else over its own
    arguments. Of terms with equal tables, the smallest is kept."""

    def __init__(self, tree: gp.PrimitiveTree, pset: Pset) -> None:
        super().__init__(tree, pset)
        self._gates: dict[int, Array] = {}
        self._tables: dict[int, _Table] = {}
        self._smallest: dict[Hashable, int] = {}

    def table(self, number: int, as_atom: bool) -> _Table:
        constant = self.terms[number].constant
        if constant is not None:
            if not is_bit(constant):
                raise ValueError(f"a Boolean tree's constants must be 0 or 1, not {constant!r}")
            return _Table((), np.array(int(constant)))
        if as_atom or number not in self._tables:
            return _Table((number,), np.arange(2))
        return self._tables[number]

    def table_of_gate(self, entry: Entry, args: tuple[int, ...]) -> _Table:
        """Without the atoms on which it does not depend."""
        if id(entry) not in self._gates:
            self._gates[id(entry)] = np.array(learn_gate(entry.name, entry.meaning, len(args)))
        for as_atoms in False, True:
            tables = [self.table(arg, as_atoms) for arg in args]
            atoms = sorted({atom for table in tables for atom in table.atoms})
            if len(atoms) <= MAX_GATE_INPUTS:
                break
        rows = sum(
            table.values.reshape([2 if atom in table.atoms else 1 for atom in atoms]) << k
            for k, table in enumerate(tables)
        )
        values = self._gates[id(entry)][rows]
        for axis in reversed(range(len(atoms))):
            if (values.take(0, axis) == values.take(1, axis)).all():
                values = values.take(0, axis)
                del atoms[axis]
        return _Table(tuple(atoms), values)

    def function(self, entry: Entry, node: Node, args: tuple[int, ...]) -> int:
        if entry.kind == Kind.ADF:
            return self.add(node, args)
        table = self.table_of_gate(entry, args)
        if not table.atoms:
            value = bool(table.values) if node.ret is bool else int(table.values)
            return self.literal(value, node.ret)
        is_wire = len(table.atoms) == 1 and table.values[1]
        if is_wire and issubclass(self.terms[table.atoms[0]].node.ret, node.ret):
            return table.atoms[0]
        number = self.add(node, args)
        self._tables[number] = table
        key = table.atoms, table.values.tobytes(), node.ret
        rival = self._smallest.setdefault(key, number)
        if self.terms[number].size < self.terms[rival].size:
            self._smallest[key] = number
        return self._smallest[key]
