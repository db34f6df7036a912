"""`copy.deepcopy` and `gp.staticLimit`, for individuals that hold only trees and a fitness."""

import copy
import functools
import operator
import random
from collections.abc import Callable
from typing import Any

from deap import base, creator, gp

from deap_neat.trees.deap_types import Individual

Operator = Callable[..., Any]

_IMMUTABLE = frozenset({bool, int, float, complex, str, bytes, type(None)})
_HEIGHT = repr(operator.attrgetter("height"))


def _made_attributes(class_: type, parent: type) -> dict[str, type] | None:
    """The attributes that a new instance gets, with their classes; or None unless `creator` made
    the class straight from the parent, and it is copied as that is."""
    if not (type(class_) is creator.MetaCreator and class_.__bases__ == (parent,)):
        return None
    own = vars(class_)
    is_creators = own["__init__"].__module__ == creator.__name__
    if not is_creators or own.keys() & {"__deepcopy__", "__reduce__", "__reduce_ex__", "__new__"}:
        return None
    given = own["reduce_args"][2]
    return {name: value for name, value in given.items() if isinstance(value, type)}


@functools.lru_cache(maxsize=256)
def _is_plain_fitness(class_: type) -> bool:
    return _made_attributes(class_, base.Fitness) == {}


@functools.lru_cache(maxsize=256)
def _is_plain(class_: type, parent: type) -> bool:
    """Whether making an instance does no more than to give it an empty fitness."""
    made = _made_attributes(class_, parent)
    return class_ is parent or (made is not None and all(map(_is_plain_fitness, made.values())))


def clone(individual: Individual, *memo: Any) -> Individual:
    """What `copy.deepcopy` gives."""
    copied = None if memo else _plain_copy(individual)
    return copy.deepcopy(individual, *memo) if copied is None else copied


def _plain_copy(individual: Individual) -> Individual:
    """None if it takes more than that."""
    class_: Any = type(individual)
    if _is_plain(class_, gp.PrimitiveTree):
        items = individual
    elif class_ is not list and _is_plain(class_, list):
        items = list(map(_plain_copy, individual))
        if not all(items) or len(set(map(id, individual))) < len(items):
            return None
    else:
        return None
    copied: Any = list.__new__(class_)
    list.extend(copied, items)
    attributes = vars(copied)
    n_fitnesses = 0
    for name, value in vars(individual).items():
        if type(value) not in _IMMUTABLE:
            n_fitnesses += 1
            fitness_class: Any = type(value)
            if n_fitnesses > 1 or not _is_plain_fitness(fitness_class):
                return None
            fitness = object.__new__(fitness_class)
            fitness.wvalues = value.wvalues
            value = fitness
        attributes[name] = value
    return copied if n_fitnesses or class_ is gp.PrimitiveTree else None


def _is_higher(tree: Any, most: Any) -> bool:
    """Whether `tree.height > most`."""
    if getattr(type(tree), "height", None) is not gp.PrimitiveTree.height:
        return bool(tree.height > most)
    if 0 < len(tree) <= most + 1:
        return False
    depths = [0]
    for node in tree:
        depth = depths.pop()
        if depth > most:
            return True
        if type(node) is gp.Primitive or not isinstance(node, gp.Terminal):
            depths += [depth + 1] * node.arity
    return False


def is_height(key: object) -> bool:
    """Whether the key of a `gp.staticLimit` is the usual `attrgetter("height")`."""
    return repr(key) == _HEIGHT


def limited(function: Operator, key: Callable[[Any], Any], most: Any) -> Operator:
    """What `gp.staticLimit(key, most)(function)` does."""
    is_on_height = is_height(key)

    def within_the_limit(*parents: Any, **keywords: Any) -> list[Individual]:
        kept = list(map(clone, parents))
        children = list(function(*parents, **keywords))
        for k, child in enumerate(children):
            if _is_higher(child, most) if is_on_height else key(child) > most:
                children[k] = random.choice(kept)
        return children

    return within_the_limit
