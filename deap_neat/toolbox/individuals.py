"""What the operators keep on individuals, and how they make new ones."""

import array
import collections
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from deap import gp

from deap_neat.accelerating.replacing import original_of
from deap_neat.kernels.allocator import collection_paused
from deap_neat.kernels.jit import Array
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.toolbox.fitness import is_stateless
from deap_neat.trees.deap_types import Individual, Node
from deap_neat.trees.packing import has_several_trees, set_nodes

Clone = Callable[[Individual], Individual]

#: The attributes that the operators set on individuals.
RUN_ATTRIBUTES = ("species", "shared_fitness", "depth_limit", "next_species", "_parent")
_KNOWN_ATTRIBUTES = {"fitness", *RUN_ATTRIBUTES}


class Species(int):
    """A species id. A clone gets None in its place, so offspring never inherit one.

    Users' pickled populations name this class, so it stays in this module.
    """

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


def sizes_of(individuals: Sequence[Individual]) -> Array:
    if individuals and has_several_trees(individuals[0]):
        return np.array([sum(map(len, individual)) for individual in individuals])
    return np.fromiter(map(len, individuals), np.int64, len(individuals))


def _each(individuals: Iterable[Individual], name: str, default: Any) -> Iterator[Any]:
    return map(getattr, individuals, itertools.repeat(name), itertools.repeat(default))


def species_of(individuals: Sequence[Individual]) -> Array:
    """Each individual's species, or NO_SPECIES."""
    ids = list(_each(individuals, "species", NO_SPECIES))
    try:
        return np.frombuffer(array.array("q", ids), np.int64)
    except TypeError:  # clones hold None
        return np.array([NO_SPECIES if id_ is None else id_ for id_ in ids], np.int64)


def check_speciated(species: Array) -> None:
    if len(species) and species.min() < 0:
        raise ValueError(f"individual {species.argmin()} has no species; call speciate first")


def shared_fitness_of(individuals: Sequence[Individual]) -> Array:
    try:
        return np.array([individual.shared_fitness for individual in individuals], float)
    except AttributeError:
        raise ValueError("an individual has no shared fitness; call share first") from None


def greatest(individuals: Iterable[Individual], name: str) -> int:
    """The greatest value of a counter that individuals carry, or 0 if none has it."""
    return int(max(_each(individuals, name, 0), default=0))


def set_each(individuals: Iterable[Individual], name: str, values: Iterable[Any]) -> None:
    collections.deque(map(setattr, individuals, itertools.repeat(name), values), maxlen=0)


def set_species(individuals: Iterable[Individual], species: Array) -> None:
    set_each(individuals, "species", map(Species, species.tolist()))


def reset(individual: Individual) -> None:
    """Take away an individual's fitness, its species, and all else that a run gave it."""
    del individual.fitness.values
    for name in RUN_ATTRIBUTES:
        individual.__dict__.pop(name, None)


@collection_paused()
def empty_clones(parents: Sequence[Individual], clone: Clone) -> list[Individual]:
    """For each parent, a clone that is reset and has empty trees."""
    plain_ids = set()  # of parents with nothing to clone, whose children can be made directly
    if original_of(getattr(clone, "func", clone)) is copy.deepcopy:
        distinct = dict(zip(map(id, parents), parents, strict=True))
        plain_ids = {key for key, parent in distinct.items() if _is_plain(parent)}
    children = []
    new_list = list.__new__
    new_object = object.__new__
    for parent in parents:
        if id(parent) in plain_ids:
            child: Any = new_list(type(parent))
            child.fitness = new_object(type(parent.fitness))
        else:
            child = _emptied(clone(parent), parent)
        children.append(child)
    return children


def _is_plain(individual: Individual) -> bool:
    return (
        isinstance(individual, gp.PrimitiveTree)
        and vars(individual).keys() <= _KNOWN_ATTRIBUTES
        and is_stateless(individual.fitness.__class__)
    )


def _emptied(clone: Individual, parent: Individual) -> Individual:
    """Empty a clone, and never its parent, with which a shallow one shares trees and fitness."""
    if clone is parent:
        raise ValueError("toolbox.clone must return a new individual, not its argument")
    if clone.fitness is parent.fitness:
        clone.fitness = copy.deepcopy(parent.fitness)
    reset(clone)
    if not has_several_trees(parent):
        clone.clear()
        return clone
    for k, tree in enumerate(parent):
        if clone[k] is tree:
            clone[k] = copy.copy(tree)
        clone[k].clear()
    return clone


def all_trees(individuals: Sequence[Individual], model: Individual) -> list[Any]:
    """The trees of individuals that may be empty; `model` tells whether each is a list of them."""
    if has_several_trees(model):
        return [tree for individual in individuals for tree in individual]
    return list(individuals)


def fresh_clones(parents: Sequence[Individual], clone: Clone) -> list[Individual]:
    """For each parent, a clone that is reset. It shares the nodes, as DEAP's clones do."""
    if not parents:
        return []
    children = empty_clones(parents, clone)
    sources = all_trees(parents, parents[0])
    for tree, source in zip(all_trees(children, parents[0]), sources, strict=True):
        tree.extend(source)
    return children


def give_own_constants(clones: Sequence[Individual]) -> None:
    """Clones share their nodes, so editing a constant in place would change the original too."""
    for tree in all_trees(clones, clones[0]):
        set_nodes(tree, [copy.copy(node) if _holds_value(node) else node for node in tree])


def _holds_value(node: Node) -> bool:
    return isinstance(node, gp.Terminal) and node.conv_fct is not str
