"""Formulas that need no protection, written as plain mathematics."""

import math
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from deap import gp

from deap_neat.estimators.algebra.rounding import is_round
from deap_neat.estimators.functions import Primitive, functions_of, primitive_set, unprotected
from deap_neat.export import symbolic, text
from deap_neat.trees.deap_types import Pset

Expression = Any  # SymPy has no types for mypy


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
        with_operators["div"] = Primitive(operator.truediv, 2)
        self._text_pset = primitive_set(self._n_inputs, with_operators)

    def to_infix(self, tree: gp.PrimitiveTree, digits: int | None = None) -> str:
        nodes: list[gp.Primitive | gp.Terminal] = []
        for node in tree:
            value = getattr(node, "value", None)
            fraction = _simple_fraction(value) if isinstance(value, float) else None
            if fraction == -1 and nodes and nodes[-1].name == "mul":
                nodes[-1] = self._text_pset.mapping["neg"]  # -x, for -1 * x
            elif fraction is not None and fraction.denominator == 1:
                nodes.append(_integer(fraction.numerator))
            elif fraction is not None and fraction.denominator == 3:  # it has no short decimal
                nodes += self._text_pset.mapping["div"], _integer(fraction.numerator), _integer(3)
            else:
                nodes.append(node)
        return str(text.to_infix(gp.PrimitiveTree(nodes), self._text_pset, self._names, digits))

    def to_sympy(self, tree: gp.PrimitiveTree) -> Expression:
        """Exponents that are simple fractions, and thirds anywhere, become rational."""
        import sympy as sp

        def rational(number: Expression) -> Expression:
            fraction = _simple_fraction(float(number))
            return number if fraction is None else sp.Rational(fraction)

        pset = primitive_set(self._n_inputs, self._functions)
        expression = symbolic.to_sympy(tree, pset, self._names)
        expression = expression.replace(
            lambda part: part.is_Pow and part.exp.is_Float,
            lambda part: part.base ** rational(part.exp),
        )
        fractions = {number: rational(number) for number in expression.atoms(sp.Float)}
        thirds = {old: new for old, new in fractions.items() if new.is_Rational and new.q == 3}
        return expression.xreplace(thirds)


def _simple_fraction(number: float) -> Fraction | None:
    """The number, if it is whole, or in halves, thirds or quarters, and not huge."""
    if not is_round(np.array(number)):
        return None
    return Fraction(round(12 * number), 12)


def _integer(number: int) -> gp.Terminal:
    return gp.Terminal(number, False, object)
