"""Trees as infix text, and as the source of a numpy function."""

import enum
import keyword
import math
import numbers
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from deap import gp

from deap_neat import primitives
from deap_neat.export.graph import blank_scorer, interpret, names_of
from deap_neat.machine.float_operations import FLOAT_OPERATIONS
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Kind, Node, Pset, vocabulary_of

__all__ = ["blank_scorer", "check_digits", "to_infix", "to_numpy"]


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


@dataclass(slots=True)
class _Text:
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
    tree: gp.PrimitiveTree,
    pset: Pset,
    names: Sequence[str] | None = None,
    digits: int | None = None,
) -> str:
    """A tree as a Python expression. Plain operators are written as such; all other functions,
    protected operators too, as calls by name.

    :param tree: One tree.
    :param pset: Its primitive set.
    :param names: A name for each argument. One that is no identifier stands in backticks.
    :param digits: How many significant digits to show of each float. By default they are exact.
    :return: The expression.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> tree = gp.PrimitiveTree.from_string("mul(add(x0, -1.2345), div(x0, x1))", pset)
    >>> dn.to_infix(tree, pset, names=["a", "b"], digits=3)
    '(a - 1.23) * div(a, b)'
    """
    check_digits(digits)
    vocabulary = vocabulary_of(pset)
    labels = [_Text(_quoted(name), _Level.ATOM) for name in names_of(pset, names)]
    codes = packing.read(vocabulary, [tree]).nodes["code"].tolist()
    stack: list[_Text] = []
    for node, code in zip(reversed(tree), reversed(codes), strict=True):
        entry = vocabulary.entries[code]
        if entry.kind == Kind.ARGUMENT:
            stack.append(labels[entry.meaning])
            continue
        if not node.arity:
            stack.append(_terminal(node, digits))
            continue
        arguments = [stack.pop() for _ in range(node.arity)]
        notation = _NOTATION_BY_ID.get(id(entry.meaning))
        if notation and len(notation.argument_levels) == node.arity:
            stack.append(notation.applied(arguments))
        else:
            listed = ", ".join([argument.text for argument in arguments])
            stack.append(_Text(f"{node.name}({listed})", _Level.ATOM))
    return stack[0].text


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
    outputs = interpret(blank_scorer(individual, pset), individual, inputs, _float_source, apply)
    columns = ", ".join(f"np.full(len(X), {output})" for output in outputs)
    result = columns if len(outputs) == 1 else f"np.column_stack([{columns}])"

    lines = ["import math", ""] if any("math." in each for each in statements) else []
    lines += ["import numpy as np", "", "", "def formula(X):", "    X = np.asarray(X, dtype=float)"]
    lines += [f"    x{k} = X[:, {k}]  # {label!a}" for k, label in enumerate(labels)]
    lines.append('    with np.errstate(all="ignore"):')
    lines += [f"        {statement}" for statement in statements]
    lines.append(f"        return {result}")
    return "\n".join(lines) + "\n"
