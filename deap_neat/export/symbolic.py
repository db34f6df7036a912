"""Trees as SymPy expressions and as LaTeX. Needs the `sympy` extra."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.export.graph import exported, exporting_scorer, interpret, names_of, shape_of
from deap_neat.export.text import check_digits
from deap_neat.machine.word_operations import WORD_OPERATIONS
from deap_neat.trees.deap_types import Individual, Pset

_LATEX_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}


def to_sympy(
    individual: Individual, pset: Pset, names: Sequence[str] | None = None, *, boolean: bool = False
) -> Any:
    """An individual as a SymPy expression in real symbols.

    Branches and protections become `Piecewise`; a divisor b whose 0 is replaced by 1 becomes
    b + 0**|b|. Where the tree raises an error, or does arithmetic on NaN or an infinity, the
    expression's value means nothing.

    :param individual: A tree; or a list of them, for several outputs or with ADFs.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param names: A name for each argument, in place of those of `pset`.
    :param boolean: Whether the functions are gates on 0 and 1, and the result a logical expression.
    :return: The expression; for several outputs, a list of them.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(2)
    >>> tree = gp.PrimitiveTree.from_string("add(mul(x0, x0), sin(x1))", pset)
    >>> dn.to_sympy(tree, pset, names=["r", "t"])
    r**2 + sin(t)
    """
    labels = names_of(pset, names)
    if len(set(labels)) < len(labels):
        raise ValueError("the arguments need distinct names")
    export = _logical_expressions if boolean else _real_expressions
    outputs = export(individual, pset, labels)
    return outputs[0] if len(outputs) == 1 else outputs


def _real_expressions(individual: Individual, pset: Pset, labels: list[str]) -> list[Any]:
    import sympy as sp

    from deap_neat.export.reals import Real, real

    def apply(op: str, operands: list[Real]) -> Real:
        return operands[0].apply(op, *operands[1:])

    inputs = [Real(sp.Symbol(label, real=True)) for label in labels]
    outputs = interpret(exporting_scorer(individual, pset), individual, inputs, real, apply)
    return [output.plain for output in outputs]


def _logical_expressions(individual: Individual, pset: Pset, labels: list[str]) -> list[Any]:
    import sympy as sp

    def constant(word: int) -> Any:
        return sp.true if word else sp.false

    def apply(op: str, operands: list[Any]) -> Any:
        return exported(WORD_OPERATIONS[op].sympy, op)(sp, *operands)

    shape = shape_of(individual, pset)
    scorer = BitScorer(pset, [[0] * shape.n_inputs], [[0] * shape.n_outputs])
    return interpret(scorer, individual, list(map(sp.Symbol, labels)), constant, apply)


def to_latex(
    individual: Individual,
    pset: Pset,
    names: Sequence[str] | None = None,
    digits: int | None = None,
    *,
    boolean: bool = False,
) -> str:
    r"""The expression of `to_sympy`, typeset.

    :param individual: A tree; or a list of them, for several outputs or with ADFs.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param names: A name for each argument. One that is more than a letter and digits is set as
        text.
    :param digits: How many significant digits to show of each constant that is no whole number.
    :param boolean: Whether the functions are gates on 0 and 1.
    :return: LaTeX for math mode.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.primitives.koza_set(1)
    >>> tree = gp.PrimitiveTree.from_string("mul(3.14159, sin(x0))", pset)
    >>> print(dn.to_latex(tree, pset, digits=3))
    3.14 \sin{\left(x_{0} \right)}
    """
    check_digits(digits)
    return latex_of(to_sympy(individual, pset, names, boolean=boolean), digits)


def latex_of(expression: Any, digits: int | None = None) -> str:
    """A SymPy expression, or a list of them, typeset as `to_latex` does."""
    import sympy as sp

    spellings = {
        symbol: _as_latex_text(symbol.name)
        for symbol in sp.Tuple(*sp.flatten([expression])).free_symbols
        if not re.fullmatch(r"[A-Za-z][0-9]*", symbol.name)
    }
    printer = _printer_class(digits)({"symbol_names": spellings, "ln_notation": True})
    return str(printer.doprint(expression))


@functools.cache
def _printer_class(digits: int | None) -> Any:
    """Rounding the expression itself would make SymPy evaluate it again, less exactly."""
    import sympy as sp
    from sympy.printing.latex import LatexPrinter

    class RoundingPrinter(LatexPrinter):  # type: ignore[misc]
        def _print_Float(self, number: Any) -> Any:
            return super()._print_Float(number if digits is None else sp.Float(number, digits))

    return RoundingPrinter


def _as_latex_text(name: str) -> str:
    on_one_line = " ".join(name.split())
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in on_one_line)
    return f"\\text{{{escaped}}}"
