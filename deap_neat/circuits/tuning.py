"""Local search on Boolean trees, as a toolbox operator."""

import numbers
import random
from collections.abc import Sequence

from deap_neat.circuits.gate_search.search import GateSearch
from deap_neat.evaluation.bits import BitSlicedEvaluator
from deap_neat.evaluation.evaluator import evaluator_behind, scorer_of
from deap_neat.kernels import helpers
from deap_neat.local_search.rewriting import rewrite
from deap_neat.trees.deap_types import Individual

helpers.expect("gates")  # a script imports this as it sets up, and calls it after a generation


def tuneGates(
    individuals: Sequence[Individual],
    evaluator: BitSlicedEvaluator,
    *,
    n_best: int | None = 2,
    effort: float = 1.0,
    max_depth: int = 20,
    max_size: int | None = None,
) -> list[Individual]:
    """Rewire the best Boolean individuals, in place, to have fewer errors and then fewer nodes.

    Registered in a toolbox as `tuneGates`, it is applied by `eaNeat` to new offspring, within the
    run's limits on depth and size. It is seeded by `random`, and uses the evaluator's threads.

    Unless the cases are a whole truth table, they are taken for a sample: a tree grows only for a
    gain that chance cannot explain.

    :param individuals: Trees, or lists with a tree for each output. ADFs are refused.
    :param evaluator: A `BitSlicedEvaluator`. New nodes come from its primitive set.
    :param n_best: How many of the best distinct individuals to search from; None for every one.
    :param effort: Scales the search on a tree, which by default ends once it stops finding
        improvements, or after a few seconds' worth of work.
    :param max_depth: The most levels to which a tree may grow: DEAP's `height` + 1.
    :param max_size: The most nodes to which an individual may grow. No tree grows past 4,096.
    :return: Those that have a better fitness now, or the same with fewer nodes. Their fitness is
        deleted.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.lanes.word_set(6, width=1)
    >>> evaluator = dn.BitSlicedEvaluator(pset, dn.problems.multiplexer(2))
    >>> [tuned] = dn.tuneGates([gp.PrimitiveTree.from_string("x0", pset)], evaluator)
    >>> evaluator(tuned)
    (0.0,)
    """
    ours = evaluator_behind(evaluator)
    if not isinstance(ours, BitSlicedEvaluator):
        raise ValueError(f"gates are tuned with a BitSlicedEvaluator, not with {evaluator!r}")
    _check_count("max_depth", max_depth)
    for name, count in ("n_best", n_best), ("max_size", max_size):
        if count is not None:
            _check_count(name, count)
    scorer = scorer_of(ours)
    search = GateSearch(scorer, ours.objectives, ours.parsimony, effort, max_depth, max_size)
    if not len(individuals):
        return []
    places, improved = search.improve(scorer.pack(individuals), n_best, random)
    changed = [individuals[i] for i in places.tolist()]
    rewrite(changed, improved, scorer)
    return changed


def _check_count(name: str, count: object) -> None:
    if not (isinstance(count, numbers.Integral) and int(count) >= 1):
        raise ValueError(f"{name} must be a positive integer, not {count!r}")
