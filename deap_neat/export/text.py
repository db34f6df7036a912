"""Trees as infix text, and as the source of a numpy function."""

import enum
import keyword
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat import primitives
from deap_neat.export.graph import exporting_scorer, interpret, names_of, shape_of
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Node, Pset
from deap_neat.trees.vocabulary import Entry, Kind, vocabulary_of

#: ADFs that call each other multiply their lengths.
MAX_CHARACTERS = 10_000_000


class _Level(enum.IntEnum):
    """Python's levels of precedence, from the loosest."""

    NOT = enum.auto()
    COMPARISON = enum.auto()
    OR = enum.auto()
    XOR = enum.auto()
    AND = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    SIGN = enum.auto()
    POWER = enum.auto()
    ATOM = enum.auto()


class _Text(NamedTuple):
    text: str
    level: _Level


class _Notation(NamedTuple):
    """How an operator is written."""

    template: str
    level: _Level
    argument_levels: tuple[_Level, ...]  # the least that each argument needs to go unbracketed

    def applied(self, arguments: list[_Text]) -> _Text:
        texts = [
            argument.text if argument.level >= least else f"({argument.text})"
            for argument, least in zip(arguments, self.argument_levels, strict=True)
        ]
        if self.template == "{} + {}" and texts[1].startswith("-"):
            return _Text(f"{texts[0]} - {texts[1][1:]}", self.level)
        return _Text(self.template.format(*texts), self.level)


def _comparison(sign: str) -> _Notation:
    return _Notation(f"{{}} {sign} {{}}", _Level.COMPARISON, (_Level.OR, _Level.OR))


def _left_to_right(sign: str, level: _Level) -> _Notation:
    return _Notation(f"{{}} {sign} {{}}", level, (level, _Level(level + 1)))


_NOTATIONS = {
    (operator.lt,): _comparison("<"),
    (operator.le,): _comparison("<="),
    (operator.gt,): _comparison(">"),
    (operator.ge,): _comparison(">="),
    (operator.eq,): _comparison("=="),
    (operator.ne,): _comparison("!="),
    (operator.or_,): _left_to_right("|", _Level.OR),
    (operator.xor,): _left_to_right("^", _Level.XOR),
    (operator.and_,): _left_to_right("&", _Level.AND),
    (operator.not_,): _Notation("not {}", _Level.NOT, (_Level.ATOM,)),
    (operator.add, np.add): _left_to_right("+", _Level.SUM),
    (operator.sub, np.subtract): _left_to_right("-", _Level.SUM),
    (operator.mul, np.multiply): _left_to_right("*", _Level.PRODUCT),
    (operator.truediv,): _left_to_right("/", _Level.PRODUCT),
    (operator.neg, np.negative): _Notation("-{}", _Level.SIGN, (_Level.POWER,)),
    (operator.pow,): _Notation("{}**{}", _Level.POWER, (_Level.ATOM, _Level.SIGN)),
    (primitives.square,): _Notation("{}**2", _Level.POWER, (_Level.ATOM,)),
    (primitives.cube,): _Notation("{}**3", _Level.POWER, (_Level.ATOM,)),
}
# By identity, because a user's primitive need not be hashable.
_NOTATION_BY_ID = {
    id(function): notation for functions, notation in _NOTATIONS.items() for function in functions
}


def check_digits(digits: int | None) -> None:
    if digits is not None and not (isinstance(digits, numbers.Integral) and digits >= 1):
        raise ValueError(f"digits must be a positive integer or None, not {digits!r}")


def to_infix(
    tree: Individual,
    pset: Pset,
    names: Sequence[str] | None = None,
    digits: int | None = None,
) -> Any:
    """A tree as a Python expression. Plain operators are written as such; all other functions,
    protected operators too, as calls by name.

    :param tree: A tree; or a list of them, for several outputs or with ADFs, which are written out.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param names: A name for each argument. One that is no identifier stands in backticks.
    :param digits: How many significant digits to show of each float. By default they are exact.
    :return: The expression; for several outputs, a list of them.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> tree = gp.PrimitiveTree.from_string("mul(add(x0, -1.2345), div(x0, x1))", pset)
    >>> dn.to_infix(tree, pset, names=["a", "b"], digits=3)
    '(a - 1.23) * div(a, b)'
    """
    check_digits(digits)
    labels = tuple(_Text(_quoted(name), _Level.ATOM) for name in names_of(pset, names))
    writer = _InfixWriter(tree, pset, digits)
    texts = [writer.write(k, labels).text for k in range(shape_of(tree, pset).n_outputs)]
    return texts[0] if len(texts) == 1 else texts


class _InfixWriter:
    """Writes the trees of one individual."""

    def __init__(self, individual: Individual, pset: Pset, digits: int | None) -> None:
        vocabulary = vocabulary_of(pset)
        if not packing.has_several_trees(individual):  # any ADFs stay calls by name
            vocabulary = vocabulary_of(vocabulary.psets[0])
        codes = iter(packing.read(vocabulary, [individual]).nodes["code"].tolist())
        self._trees = [
            [(node, vocabulary.entries[next(codes)]) for node in tree]
            for tree in packing.trees_of(individual)
        ]
        self._digits = digits
        self._written: dict[tuple[int, tuple[_Text, ...]], _Text] = {}

    def write(self, position: int, arguments: tuple[_Text, ...]) -> _Text:
        """One of the trees, with these texts for its arguments."""
        key = position, arguments
        if key not in self._written:
            stack: list[_Text] = []
            for node, entry in reversed(self._trees[position]):
                operands = [stack.pop() for _ in range(node.arity)]
                if entry.kind == Kind.ARGUMENT:
                    stack.append(arguments[entry.meaning])
                else:
                    stack.append(self._node(node, entry, operands))
            self._written[key] = stack[0]
        return self._written[key]

    def _node(self, node: Node, entry: Entry, operands: list[_Text]) -> _Text:
        if sum(len(operand.text) for operand in operands) > MAX_CHARACTERS:
            raise ValueError(f"the expression has more than {MAX_CHARACTERS:,} characters")
        if entry.kind == Kind.ADF and entry.meaning is not None:
            return self.write(entry.meaning, tuple(operands))
        if not node.arity:
            return _terminal(node, self._digits)
        notation = _NOTATION_BY_ID.get(id(entry.meaning))
        if notation and len(notation.argument_levels) == node.arity:
            return notation.applied(operands)
        listed = ", ".join([operand.text for operand in operands])
        return _Text(f"{node.name}({listed})", _Level.ATOM)


def _quoted(name: str) -> str:
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    escaped = repr(name)[1:-1].replace("`", "``")
    return f"`{escaped}`"


def _terminal(node: Node, digits: int | None) -> _Text:
    value = getattr(node, "value", None)
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        value = value.item()  # numpy would write its type around the number
        text = repr(value)
    else:
        text = node.format()
    if isinstance(value, float) and not math.isfinite(value):
        text = _float_source(value)
    elif isinstance(value, float) and digits:
        text = f"{value:.{digits}g}"
    return _Text(text, _Level.SIGN if text.startswith("-") else _Level.ATOM)


def _float_source(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"float('{value}')"


def to_numpy(individual: Individual, pset: Pset, names: Sequence[str] | None = None) -> str:
    """An individual as the source of a module that needs only numpy.

    :param individual: A tree; or a list of them, for several outputs or with ADFs.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param names: A name for each argument, for the comments.
    :return: Source that defines `formula(X)`, which takes rows x arguments. It gives a value for
        each row (a column for each output, if there are several), and NaN where the tree would
        raise an arithmetic error.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> tree = gp.PrimitiveTree.from_string("div(x0, x1)", pset)
    >>> module = {}
    >>> exec(dn.to_numpy(tree, pset), module)
    >>> module["formula"]([[6, 2], [5, 0]])
    array([3., 5.])
    """
    statements: list[str] = []

    def apply(op: str, operands: list[str]) -> str:
        variable = f"t{len(statements)}"
        statements.append(f"{variable} = {FLOAT_OPERATIONS[op].numpy.format(*operands)}")
        return variable

    labels = names_of(pset, names)
    inputs = [f"x{k}" for k in range(len(labels))]
    outputs = interpret(
        exporting_scorer(individual, pset), individual, inputs, _float_source, apply
    )
    columns = ", ".join(f"np.full(len(X), {output})" for output in outputs)
    result = columns if len(outputs) == 1 else f"np.column_stack([{columns}])"

    lines = ["import math", ""] if any("math." in each for each in statements) else []
    lines += ["import numpy as np", "", "", "def formula(X):", "    X = np.asarray(X, dtype=float)"]
    lines += [f"    x{k} = X[:, {k}]  # {label!a}" for k, label in enumerate(labels)]
    lines.append('    with np.errstate(all="ignore"):')
    lines += [f"        {statement}" for statement in statements]
    lines.append(f"        return {result}")
    return "\n".join(lines) + "\n"
