"""Trees as SymPy expressions and as LaTeX. Needs the `sympy` extra."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from deap_neat.base.vocabulary import Individual, Pset
from deap_neat.evaluation.bits import BitSlicedEvaluator
from deap_neat.export.graph import interpret, looked_up, names_of, shape_of
from deap_neat.export.text import blank_evaluator

_ESCAPES = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}


@functools.cache
def _numeric() -> dict[str, Callable[..., Any]]:
    import sympy as sp

    def holds(x: Any) -> Any:
        is_flag = isinstance(x, sp.Piecewise) and [piece.expr for piece in x.args] == [1, 0]
        return x.args[0].cond if is_flag else sp.Ne(x, 0)

    def where(condition: Any, yes: Any, no: Any) -> Any:
        return sp.Piecewise((yes, condition), (no, True))

    def nonzero(x: Any) -> Any:
        return where(sp.Eq(x, 0), 1, x)

    def trunc(x: Any) -> Any:
        return sp.sign(x) * sp.floor(abs(x))

    same = (
        "sqrt sin cos exp log tanh floor asin acos atan sinh cosh asinh acosh atanh erf erfc atan2"
    )
    tests = {"lt": sp.Lt, "le": sp.Le, "eq": sp.Eq, "ne": sp.Ne}
    return {
        **{name: getattr(sp, name) for name in same.split()},
        **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow")},
        **{name: lambda a, b, test=test: where(test(a, b), 1, 0) for name, test in tests.items()},
        # Reals do not overflow, and where Python raises, the expression is undefined by itself.
        **dict.fromkeys(
            ("fail_if", "fail_if_zero", "fail_if_inf", "poison"), lambda first, _: first
        ),
        **dict.fromkeys(("is_inf", "overflowed"), lambda *_: sp.S.Zero),
        "constant": lambda x: (
            sp.Integer(int(x)) if x.is_integer() and abs(x) < 2**53 else sp.Float(repr(x))
        ),
        "div": operator.truediv,
        "div_or": lambda a, b, c: where(sp.Eq(b, 0), c, a / nonzero(b)),
        "div_or_keep": lambda a, b: a / nonzero(b),
        "log_abs": lambda a: sp.log(abs(nonzero(a))),
        "select": lambda s, a, b: where(holds(s), a, b),
        "and": lambda a, b: where(holds(a) & holds(b), 1, 0),
        "or": lambda a, b: where(holds(a) | holds(b), 1, 0),
        "ceil": sp.ceiling,
        "trunc": trunc,
        "fmod": lambda a, b: a - b * trunc(a / b),
        "copysign": lambda a, b: where(b < 0, -abs(a), abs(a)),
        "hypot": lambda a, b: sp.sqrt(a**2 + b**2),
        "cbrt": lambda a: sp.sign(a) * sp.cbrt(abs(a)),
        "exp2": lambda a: 2**a,
        "expm1": lambda a: sp.exp(a) - 1,
        "log1p": lambda a: sp.log(1 + a),
        "log2": lambda a: sp.log(a, 2),
        "log10": lambda a: sp.log(a, 10),
    }


@functools.cache
def _logical() -> dict[str, Callable[..., Any]]:
    import sympy as sp

    return {
        **{
            name: getattr(sp, name.capitalize())
            for name in ("not", "and", "or", "xor", "nand", "nor")
        },
        "constant": lambda bits: sp.true if bits else sp.false,
        "xnor": sp.Equivalent,
        "and_not": lambda a, b: a & ~b,
        "or_not": lambda a, b: a | ~b,
        "mux": sp.ITE,
    }


def to_sympy(
    individual: Individual, pset: Pset, names: Sequence[str] | None = None, *, boolean: bool = False
) -> Any:
    """An expression in real symbols, or with `boolean` a logical one; for several outputs, a list.
    Protected operators and branches become `Piecewise`."""
    import sympy as sp

    labels, (n_inputs, n_outputs) = names_of(pset, names), shape_of(individual, pset)
    if len(set(labels)) < len(labels):
        raise ValueError("the arguments need distinct names")
    if boolean:
        evaluator: Any = BitSlicedEvaluator(pset, [[0] * n_inputs], [[0] * n_outputs])
        table, symbols = _logical(), list(map(sp.Symbol, labels))
    else:
        evaluator = blank_evaluator(individual, pset)
        table, symbols = _numeric(), [sp.Symbol(label, real=True) for label in labels]

    def apply(op: str, *operands: Any) -> Any:
        return looked_up(table, op, "SymPy's algebra (for logic, pass boolean=True)")(*operands)

    outputs = interpret(evaluator, individual, symbols, apply)
    return outputs[0] if n_outputs == 1 else outputs


def to_latex(
    individual: Individual, pset: Pset, names: Sequence[str] | None = None, *, boolean: bool = False
) -> str:
    """`to_sympy`, typeset. A name that is more than a letter and digits is set as text."""
    import sympy as sp

    expression = to_sympy(individual, pset, names, boolean=boolean)
    spellings = {
        symbol: "\\text{" + "".join(_ESCAPES.get(c, c) for c in " ".join(symbol.name.split())) + "}"
        for symbol in sp.Tuple(*sp.flatten([expression])).free_symbols
        if not re.fullmatch(r"[A-Za-z][0-9]*", symbol.name)
    }
    return str(sp.latex(expression, symbol_names=spellings, ln_notation=True))
