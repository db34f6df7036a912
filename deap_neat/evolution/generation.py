"""One generation (Figure 3), for a packed population and a run, or for a list and a toolbox."""

from collections.abc import Callable
from typing import Any, Protocol, Self


class Joinable(Protocol):
    """A `Population`, or a list of individuals."""

    def __len__(self) -> int: ...

    def __add__(self, other: Self, /) -> Self: ...


class Operators[P: Joinable](Protocol):
    """The steps of neat-GP, under the names that they have in a toolbox."""

    def speciate(self, population: P, /) -> None: ...

    def share(self, population: P, /) -> None: ...

    def selectParents(self, population: P, /) -> Any: ...

    def vary(self, parents: Any, n: int, cxpb: float, mutpb: float, /) -> P: ...

    def limitDepth(self, population: P, offspring: P, /) -> None: ...

    def replaceWorst(self, everyone: P, n: int, /) -> P: ...

    def survive(self, population: P, offspring: P, /) -> P: ...


def prepare[P: Joinable](population: P, operators: Operators[P]) -> None:
    """Give an evaluated population its species and shared fitness."""
    operators.speciate(population)
    operators.share(population)


def next_generation[P: Joinable](
    population: P,
    operators: Operators[P],
    cxpb: float,
    mutpb: float,
    evaluate: Callable[[P, P], None],
    n_offspring: int | None = None,
) -> tuple[P, P]:
    """The next population, and the offspring that competed for a place in it.

    `evaluate` is given the population and its offspring. By default there are as many of those.
    """
    parents = operators.selectParents(population)
    offspring = operators.vary(parents, n_offspring or len(population), cxpb, mutpb)
    evaluate(population, offspring)
    return operators.survive(population, offspring), offspring


def survive[P: Joinable](population: P, offspring: P, operators: Operators[P]) -> P:
    """The next population: share over parents and offspring, keep some, and share again."""
    operators.limitDepth(population, offspring)
    everyone = population + offspring
    prepare(everyone, operators)
    survivors = operators.replaceWorst(everyone, len(population))
    operators.share(survivors)
    return survivors
