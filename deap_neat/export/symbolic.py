"""Trees as SymPy expressions and as LaTeX. Needs the `sympy` extra."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.export.graph import interpret, looked_up, names_of, shape_of
from deap_neat.export.text import blank_scorer
from deap_neat.trees.vocabulary import Individual, Pset

_ESCAPES = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}


@functools.cache
def _numeric() -> dict[str, Callable[..., Any]]:
    import sympy as sp

    def indicator(condition: Any) -> Any:
        if not isinstance(condition, sp.Rel):  # an And or an Or
            parts = [indicator(part) for part in condition.args]
            return sp.Mul(*parts) if isinstance(condition, sp.And) else sp.sign(sum(parts))
        sign = sp.sign(condition.lhs - condition.rhs)
        above, below = (sign**2 + sign) / 2, (sign**2 - sign) / 2
        by_symbol = {">": above, "<": below, "!=": sign**2, "<=": 1 - above, ">=": 1 - below}
        return by_symbol.get(condition.rel_op, 1 - sign**2)

    def blend(*pieces: Any) -> Any:
        result = pieces[-1].expr
        for value, condition in reversed(pieces[:-1]):
            result += indicator(condition) * (value - result)
        return result

    def test(relation: Any, a: Any, b: Any) -> Any:
        """SymPy multiplies out cases that stand inside a condition, impossible ones included, so
        there they are written with `sign` instead."""
        return relation(*(sp.S(side).replace(sp.Piecewise, blend) for side in (a, b)))

    def holds(x: Any) -> Any:
        is_flag = isinstance(x, sp.Piecewise) and [piece.expr for piece in x.args] == [1, 0]
        return x.args[0].cond if is_flag else test(sp.Ne, x, 0)

    def where(condition: Any, yes: Any, no: Any) -> Any:
        return sp.Piecewise((yes, condition), (no, True))

    def nonzero(x: Any) -> Any:
        return x + sp.S.Zero ** abs(x)  # 1 at 0, with no case to multiply out

    def select(selector: Any, yes: Any, no: Any) -> Any:
        if (
            yes == 0
            and not no.is_number
            and holds(selector) == holds(where(test(sp.Le, no, 0), 1, 0))
        ):
            return sp.Max(0, no, evaluate=False)
        return where(holds(selector), yes, no)

    def trunc(x: Any) -> Any:
        return sp.sign(x) * sp.floor(abs(x))

    same = (
        "sqrt sin cos exp log tanh floor asin acos atan sinh cosh asinh acosh atanh erf erfc atan2"
    )
    tests = {"lt": sp.Lt, "le": sp.Le, "eq": sp.Eq, "ne": sp.Ne}
    return {
        **{name: getattr(sp, name) for name in same.split()},
        **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow")},
        **{
            name: lambda a, b, r=relation: where(test(r, a, b), 1, 0)
            for name, relation in tests.items()
        },
        # Reals do not overflow, and where Python raises, the expression is undefined by itself.
        **dict.fromkeys(
            ("fail_if", "fail_if_zero", "fail_if_inf", "poison"), lambda first, _: first
        ),
        **dict.fromkeys(("is_inf", "overflowed"), lambda *_: sp.S.Zero),
        "constant": lambda x: (
            sp.Integer(int(x)) if x.is_integer() and abs(x) < 2**53 else sp.Float(repr(x))
        ),
        "div": operator.truediv,
        "div_or": lambda a, b, c: where(test(sp.Eq, b, 0), c, a / nonzero(b)),
        "div_or_keep": lambda a, b: a / nonzero(b),
        "log_abs": lambda a: sp.log(abs(nonzero(a))),
        "select": select,
        "and": lambda a, b: where(holds(a) & holds(b), 1, 0),
        "or": lambda a, b: where(holds(a) | holds(b), 1, 0),
        "ceil": sp.ceiling,
        "trunc": trunc,
        "fmod": lambda a, b: a - b * trunc(a / b),
        "copysign": lambda a, b: where(test(sp.Lt, b, 0), -abs(a), abs(a)),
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
    Branches become `Piecewise`. Where our operators put 1 in the place of a 0, b is b + 0**|b|."""
    import sympy as sp

    labels, (n_inputs, n_outputs) = names_of(pset, names), shape_of(individual, pset)
    if len(set(labels)) < len(labels):
        raise ValueError("the arguments need distinct names")
    if boolean:
        scorer: Any = BitScorer(pset, [[0] * n_inputs], [[0] * n_outputs])
        table, symbols = _logical(), list(map(sp.Symbol, labels))
    else:
        scorer = blank_scorer(individual, pset)
        table, symbols = _numeric(), [sp.Symbol(label, real=True) for label in labels]

    def apply(op: str, *operands: Any) -> Any:
        return looked_up(table, op, "SymPy's algebra (for logic, pass boolean=True)")(*operands)

    outputs = interpret(scorer, individual, symbols, apply)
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
