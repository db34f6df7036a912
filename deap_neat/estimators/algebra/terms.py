"""A formula as a sum of terms, each a coefficient times powers of columns, brackets and calls.

The functions here build formulas just as they are asked to. `NormalForm` cancels and collects.
"""

from collections.abc import Iterator
from typing import NamedTuple

#: The names of the two bases that are not calls. Columns sort before brackets, and those before
#: calls.
COLUMN = ""
BRACKET = "()"


class Base(NamedTuple):
    """What is raised to a power: a column, a sum in brackets, or a function of sums."""

    name: str
    arguments: tuple[Sum, ...] = ()
    column: int = -1


class Factor(NamedTuple):
    base: Base
    exponent: float = 1.0


Factors = tuple[Factor, ...]


class Term(NamedTuple):
    coefficient: float
    factors: Factors = ()

    def times(self, number: float, *factors: Factor) -> Term:
        return Term(self.coefficient * number, self.factors + factors)


#: The empty sum is 0.
Sum = tuple[Term, ...]
#: The way down to a sum within a formula: at each level, the number of a term and of its factor.
Path = tuple[tuple[int, int], ...]


def column(index: int, exponent: float = 1.0) -> Factor:
    return Factor(Base(COLUMN, (), index), exponent)


def bracket(inner: Sum, exponent: float = 1.0) -> Factor:
    return Factor(Base(BRACKET, (inner,)), exponent)


def call(name: str, *arguments: Sum) -> Factor:
    return Factor(Base(name, arguments))


def product(*factors: Factor) -> Sum:
    return (Term(1.0, factors),)


def scaled(formula: Sum, number: float) -> Sum:
    return tuple(term.times(number) for term in formula)


def inner_sums(formula: Sum, path: Path = ()) -> Iterator[tuple[Path, Sum]]:
    """The formula itself, and the first argument of every bracket and call within it."""
    yield path, formula
    for i, term in enumerate(formula):
        for j, (base, _) in enumerate(term.factors):
            if base.arguments:
                yield from inner_sums(base.arguments[0], (*path, (i, j)))


def columns_of(formula: Sum) -> set[int]:
    """The numbers of the columns in its `inner_sums`."""
    factors = (f for _, inner in inner_sums(formula) for term in inner for f in term.factors)
    return {base.column for base, _ in factors if base.name == COLUMN}


def with_sum(formula: Sum, path: Path, new: Sum) -> Sum:
    """The formula, with another sum at the end of a path."""
    if not path:
        return new
    i, j = path[0]
    coefficient, factors = formula[i]
    base, exponent = factors[j]
    inner = with_sum(base.arguments[0], path[1:], new)
    factor = Factor(Base(base.name, (inner, *base.arguments[1:])), exponent)
    term = Term(coefficient, (*factors[:j], factor, *factors[j + 1 :]))
    return (*formula[:i], term, *formula[i + 1 :])


def substituted(formula: Sum, columns: list[Sum]) -> Sum:
    """The formula, with a sum in the place of each column."""

    def replaced(base: Base) -> Base:
        if base.name == COLUMN:
            return Base(BRACKET, (columns[base.column],))
        return Base(base.name, tuple(substituted(each, columns) for each in base.arguments))

    return tuple(
        Term(coefficient, tuple(Factor(replaced(base), exponent) for base, exponent in factors))
        for coefficient, factors in formula
    )


def power_size(exponent: float) -> int:
    """About how many nodes a column with this exponent adds to a product. An exponent that had to
    be fitted counts as two more."""
    size = abs(exponent)
    if size in (0, 1):
        return 2 * int(size)
    if size in (0.5, 2):
        return 3
    return 4 if (2 * size).is_integer() else 6


def size_of(formula: Sum) -> int:
    """About how many nodes the formula has as a tree."""
    size = -1
    for coefficient, factors in formula:
        if abs(coefficient) != 1 or all(exponent < 0 for _, exponent in factors):
            size += 2
        for base, exponent in factors:
            size += power_size(exponent)
            if base.arguments:
                size += sum(map(size_of, base.arguments)) - (base.name == BRACKET)
    return max(size, 1)


def shape_of(formula: Sum) -> tuple[object, ...]:
    """Equal for formulas that differ only in coefficients, or in exponents that were fitted."""
    return tuple(
        tuple(
            (
                base.name,
                base.column,
                exponent if (2 * exponent).is_integer() else None,
                *map(shape_of, base.arguments),
            )
            for base, exponent in term.factors
        )
        for term in formula
    )
