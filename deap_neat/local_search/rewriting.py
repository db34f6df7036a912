"""Writing the result of a local search back into DEAP's individuals."""

from collections.abc import Sequence

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Node
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import vocabulary_of


def rewrite(individuals: Sequence[Individual], forest: Forest, scorer: Scorer) -> None:
    """Give individuals the trees of a forest of constants, in place, and delete their fitness."""
    old_trees = [tree for individual in individuals for tree in packing.trees_of(individual)]
    new_trees = packing.unpack(vocabulary_of(scorer.pset), forest, scorer.decode)
    for old, new in zip(old_trees, new_trees, strict=True):
        packing.set_nodes(old, _with_old_terminals(new, old))
    for individual in individuals:
        if hasattr(individual, "fitness"):
            del individual.fitness.values


def _with_old_terminals(new: list[Node], old: list[Node]) -> list[Node]:
    """The new nodes, with the old object for each constant that has not changed: 2 stays an int."""
    terminals = {(node.ret, node.value): node for node in old if not node.arity}
    return [node if node.arity else terminals.get((node.ret, node.value), node) for node in new]
