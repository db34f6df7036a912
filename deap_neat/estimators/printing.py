"""Formulas that need no protection, written as plain mathematics."""

import math
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from deap import gp

from deap_neat.estimators.functions import Primitive, functions_of, primitive_set, unprotected
from deap_neat.export import symbolic, text
from deap_neat.trees.vocabulary import Pset

Expression = Any  # SymPy has no types for mypy

_LARGEST_PRINTED_INTEGER = 1e6
_LARGEST_DENOMINATOR = 4


class PlainPrinter:
    """For the trees of a primitive set, whose columns have these names."""

    def __init__(self, pset: Pset, names: Sequence[str] | None) -> None:
        self._names = names
        self._n_inputs = len(pset.arguments)
        self._functions = unprotected(functions_of(pset))
        with_operators = {
            name: Primitive(operator.pow if function is math.pow else function, arity)
            for name, (function, arity) in self._functions.items()
        }
        with_operators["neg"] = Primitive(operator.neg, 1)
        self._text_pset = primitive_set(self._n_inputs, with_operators)

    def to_infix(self, tree: gp.PrimitiveTree, digits: int | None = None) -> str:
        nodes: list[gp.Primitive | gp.Terminal] = []
        for node in map(_without_decimal_point, tree):
            if nodes and nodes[-1].name == "mul" and getattr(node, "value", None) == -1:
                nodes[-1] = self._text_pset.mapping["neg"]  # -x, for -1 * x
            else:
                nodes.append(node)
        return text.to_infix(gp.PrimitiveTree(nodes), self._text_pset, self._names, digits)

    def to_sympy(self, tree: gp.PrimitiveTree) -> Expression:
        """Exponents that are simple fractions, and thirds anywhere, become rational."""
        import sympy as sp

        def rational(number: Expression) -> Expression:
            fraction = Fraction(float(number)).limit_denominator(_LARGEST_DENOMINATOR)
            return sp.Rational(fraction) if float(fraction) == float(number) else number

        pset = primitive_set(self._n_inputs, self._functions)
        expression = symbolic.to_sympy(tree, pset, self._names)
        expression = expression.replace(
            lambda part: part.is_Pow and part.exp.is_Float,
            lambda part: part.base ** rational(part.exp),
        )
        fractions = {number: rational(number) for number in expression.atoms(sp.Float)}
        thirds = {old: new for old, new in fractions.items() if new.is_Rational and new.q == 3}
        return expression.xreplace(thirds)


def _without_decimal_point(node: gp.Primitive | gp.Terminal) -> gp.Primitive | gp.Terminal:
    value = getattr(node, "value", None)
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_PRINTED_INTEGER:
        return gp.Terminal(int(value), False, object)
    return node
