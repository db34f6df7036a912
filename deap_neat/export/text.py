"""Trees as infix text, and as the source of a numpy function."""

import keyword
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_neat import primitives
from deap_neat.evaluation.machine.float_operations import LIBM_BINARY, LIBM_UNARY
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.export.graph import interpret, names_of, shape_of
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Kind, Pset, vocabulary_of

_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(4, 9)
# By identity: the form, its precedence, and the least that each argument needs to go unbracketed.
_INFIX: dict[int, tuple[str, int, tuple[int, ...]]] = {
    id(function): form
    for functions, form in [
        ((operator.lt,), ("{} < {}", 0, (1, 1))),
        ((operator.le,), ("{} <= {}", 0, (1, 1))),
        ((operator.gt,), ("{} > {}", 0, (1, 1))),
        ((operator.ge,), ("{} >= {}", 0, (1, 1))),
        ((operator.eq,), ("{} == {}", 0, (1, 1))),
        ((operator.ne,), ("{} != {}", 0, (1, 1))),
        ((operator.or_,), ("{} | {}", 1, (1, 2))),
        ((operator.xor,), ("{} ^ {}", 2, (2, 3))),
        ((operator.and_,), ("{} & {}", 3, (3, 4))),
        ((operator.not_,), ("not {}", -1, (_ATOM,))),
        ((operator.add, np.add), ("{} + {}", _SUM, (_SUM, _PRODUCT))),
        ((operator.sub, np.subtract), ("{} - {}", _SUM, (_SUM, _PRODUCT))),
        ((operator.mul, np.multiply), ("{} * {}", _PRODUCT, (_PRODUCT, _SIGN))),
        ((operator.truediv,), ("{} / {}", _PRODUCT, (_PRODUCT, _SIGN))),
        ((operator.neg, np.negative), ("-{}", _SIGN, (_POWER,))),
        ((operator.pow,), ("{}**{}", _POWER, (_ATOM, _SIGN))),
        ((primitives.square,), ("{}**2", _POWER, (_ATOM,))),
        ((primitives.cube,), ("{}**3", _POWER, (_ATOM,))),
    ]
    for function in functions
}


def to_infix(
    tree: Any, pset: Pset, names: Sequence[str] | None = None, digits: int | None = None
) -> str:
    """A Python expression. Plain operators are written as such, and all else, protected operators
    too, as calls by name. A name that is no identifier stands in backticks. Constants are exact
    unless they are rounded to `digits`."""
    vocabulary, stack = vocabulary_of(pset), list[tuple[str, int]]()
    labels = [
        name
        if name.isidentifier() and not keyword.iskeyword(name)
        else f"`{repr(name)[1:-1].replace('`', '``')}`"
        for name in names_of(pset, names)
    ]
    codes = packing.read(vocabulary, [tree]).nodes["code"].tolist()
    for node, code in zip(reversed(tree), reversed(codes), strict=True):
        entry, args = vocabulary.entries[code], [stack.pop() for _ in range(node.arity)]
        if entry.kind == Kind.ARGUMENT:
            stack.append((labels[entry.meaning], _ATOM))
        elif not args:
            text = (
                f"{node.value:.{digits}g}"
                if digits and isinstance(node.value, float)
                else node.format()
            )
            stack.append((text, _SIGN if text.startswith("-") else _ATOM))
        elif len((form := _INFIX.get(id(entry.meaning), ("", 0, ())))[2]) == len(args):
            texts = [
                t if own >= least else f"({t})"
                for (t, own), least in zip(args, form[2], strict=True)
            ]
            if form[0] == "{} + {}" and texts[1].startswith("-"):
                form, texts[1] = ("{} - {}", *form[1:]), texts[1][1:]
            stack.append((form[0].format(*texts), form[1]))
        else:
            stack.append((f"{node.name}({', '.join(text for text, _ in args)})", _ATOM))
    return stack[0][0]


_NUMPY = {
    **{
        name: f"np.{name}({{0}})"
        for name in (*LIBM_UNARY, "abs", "sqrt", "sin", "cos", "exp", "log")
    },
    **{name: f"np.{name}({{0}})" for name in ("tanh", "floor", "ceil", "trunc", "rint")},
    **{name: f"np.{name}({{0}}, {{1}})" for name in (*LIBM_BINARY, "copysign")},
    **{name: f"np.vectorize(math.{name}, [float])({{0}})" for name in ("erf", "erfc")},
    **{
        name: f"{{0}} {sign} {{1}}" for name, sign in zip(("add", "sub", "mul"), "+-*", strict=True)
    },
    **{
        n: f"1.0 * ({{0}} {s} {{1}})"
        for n, s in {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}.items()
    },
    **{n: f"1.0 * np.logical_{n}({{0}}, {{1}})" for n in ("and", "or")},
    **{
        f"bit_{n}": f"1.0 * np.bitwise_{n}(np.int64({{0}}), np.int64({{1}}))"
        for n in ("and", "or", "xor")
    },
    "neg": "-{0}",
    "div": "np.divide({0}, {1})",
    "div_or": "np.where({1} == 0, {2}, np.divide({0}, {1}))",
    "div_or_keep": "{0} / np.where({1} == 0, 1.0, {1})",
    "log_abs": "np.log(np.where({0} == 0, 1.0, np.abs({0})))",
    "select": "np.where({0} != 0, {1}, {2})",
    "fail_if": "np.where({1} != 0, 1.0, {0})",
    "fail_if_zero": "np.where({1} == 0, 1.0, {0})",
    "fail_if_inf": "np.where(np.isinf({1}), 1.0, {0})",
    "poison": "np.where({1} != 0, np.nan, {0})",
    "is_inf": "1.0 * np.isinf({0})",
    "overflowed": "1.0 * (np.isinf({0}) & np.isfinite({1}))",
}


def blank_scorer(individual: Individual, pset: Pset) -> FloatScorer:
    n_inputs, n_outputs = shape_of(individual, pset)
    return FloatScorer(pset, np.zeros((1, n_inputs)), np.zeros((1, n_outputs)))


def to_numpy(individual: Individual, pset: Pset, names: Sequence[str] | None = None) -> str:
    """The source of a module that needs only numpy, and whose `formula(X)` takes rows x arguments.
    It gives NaN where the tree would raise an arithmetic error."""
    lines: list[str] = []

    def apply(op: str, *operands: Any) -> str:
        if op == "constant":
            return repr(operands[0]) if math.isfinite(operands[0]) else f"float('{operands[0]}')"
        lines.append(f"        t{len(lines)} = {_NUMPY[op].format(*operands)}")
        return f"t{len(lines) - 1}"

    labels = names_of(pset, names)
    outputs = interpret(
        blank_scorer(individual, pset), individual, [f"x{k}" for k in range(len(labels))], apply
    )
    columns = ", ".join(f"np.full(len(X), {output})" for output in outputs)
    head = ["import math", ""] * any("math." in line for line in lines) + [
        "import numpy as np",
        "",
        "",
    ]
    head += ["def formula(X):", "    X = np.asarray(X, dtype=float)"]
    head += [f"    x{k} = X[:, {k}]  # {label!a}" for k, label in enumerate(labels)]
    result = columns if len(outputs) == 1 else f"np.column_stack([{columns}])"
    return "\n".join(
        [*head, '    with np.errstate(all="ignore"):', *lines, f"        return {result}\n"]
    )
