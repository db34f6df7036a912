"""What the operators keep on individuals, and how they make new ones."""

import array
import collections
import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.kernels.jit import Array
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Individual

MARKS = ("species", "shared_fitness", "depth_limit", "_parent")
_PLAIN = {"fitness", *MARKS}


class Species(int):
    """A species id. A clone gets None in its place, so offspring never inherit one."""

    __slots__ = ()

    def __deepcopy__(self, memo: object) -> None:
        return None


class Parent:
    """A child's link to its first parent, which neither clones nor pickles take along."""

    def __init__(self, individual: Individual) -> None:
        self.individual = individual

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __deepcopy__(self, memo: object) -> None:
        return None


def costs_of(individuals: Sequence[Individual]) -> Array:
    """The weighted fitness values, negated: a row for each individual."""
    rows = [individual.fitness.wvalues for individual in individuals]
    if not all(rows):
        raise ValueError(f"individual {rows.index(())} has no fitness; evaluate it first")
    costs = -np.fromiter(itertools.chain.from_iterable(rows), float)
    return costs.reshape(len(rows), len(rows[0]) if rows else 1)


def sizes_of(individuals: Sequence[Individual]) -> Array:
    if individuals and trees_of(individuals[0]) is individuals[0]:
        return np.array([sum(map(len, individual)) for individual in individuals])
    return np.fromiter(map(len, individuals), np.int64, len(individuals))


def ranking_of(individuals: Sequence[Individual]) -> Ranking:
    return Ranking(costs_of(individuals), sizes_of(individuals))


def known_species(individuals: Sequence[Individual]) -> Array:
    ids = [getattr(individual, "species", NO_SPECIES) for individual in individuals]
    try:
        return np.frombuffer(array.array("q", ids), np.int64)
    except TypeError:  # clones hold None
        return np.array([NO_SPECIES if id_ is None else id_ for id_ in ids], np.int64)


def species_of(individuals: Sequence[Individual]) -> Array:
    species = known_species(individuals)
    if len(species) and species.min() < 0:
        raise ValueError(f"individual {species.argmin()} has no species; call speciate first")
    return species


def shared_of(individuals: Sequence[Individual]) -> Array:
    try:
        return np.array([individual.shared_fitness for individual in individuals], float)
    except AttributeError:
        raise ValueError("an individual has no shared fitness; call share first") from None


def depth_limit_of(individuals: Sequence[Individual]) -> int:
    return max((getattr(individual, "depth_limit", 0) for individual in individuals), default=0)


def set_all(individuals: Iterable[Individual], name: str, values: Iterable[Any]) -> None:
    collections.deque(map(setattr, individuals, itertools.repeat(name), values), 0)


def set_species(individuals: Iterable[Individual], species: Array) -> None:
    set_all(individuals, "species", map(Species, species.tolist()))


def forget(individual: Individual) -> None:
    """Make an individual a newborn: no fitness, no species."""
    del individual.fitness.values
    for mark in MARKS:
        individual.__dict__.pop(mark, None)


@functools.lru_cache(maxsize=64)
def _is_bare(fitness_class: Any) -> bool:
    """Whether new instances have no state, so that the slow __init__ can be passed over."""
    return not vars(fitness_class())


def is_bare(fitness: Any) -> bool:
    return _is_bare(fitness.__class__)


def blanks(parents: Sequence[Individual], clone: Callable[..., Any]) -> list[Individual]:
    """A newborn with empty trees for each parent, in every other way its clone."""
    is_deepcopy = getattr(clone, "func", clone) is copy.deepcopy
    plain = {
        key
        for key, parent in dict(zip(map(id, parents), parents, strict=True)).items()
        if is_deepcopy
        and isinstance(parent, gp.PrimitiveTree)
        and parent.__dict__.keys() <= _PLAIN
        and is_bare(parent.fitness)
    }
    children, new_list, new_object = [], list.__new__, object.__new__
    for parent in parents:
        if id(parent) in plain:
            child: Any = new_list(type(parent))
            child.fitness = new_object(type(parent.fitness))
        else:
            child = clone(parent)
            forget(child)
            for tree in trees_of(child):
                tree.clear()
        children.append(child)
    return children


def trees_like(blank_ones: Sequence[Individual], model: Individual) -> list[Any]:
    """All the trees of some blanks; `model` tells whether individuals are lists of trees."""
    if trees_of(model) is model:
        return [tree for individual in blank_ones for tree in individual]
    return list(blank_ones)


def newborns(parents: Sequence[Individual], clone: Callable[..., Any]) -> list[Individual]:
    """A newborn copy of each parent, sharing its nodes as DEAP's clones do."""
    children = blanks(parents, clone)
    for tree, source in zip(
        *(trees_like(each, parents[0]) for each in (children, parents) if each), strict=True
    ):
        tree.extend(source)
    return children


def inherit_fitness(child: Individual, parent: Individual) -> None:
    if is_bare(parent.fitness):
        child.fitness.wvalues = parent.fitness.wvalues
    else:
        child.fitness = copy.deepcopy(parent.fitness)
