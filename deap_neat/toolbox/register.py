"""Putting neat-GP into a toolbox."""

from collections.abc import Sequence
from typing import Any

from deap import gp

from deap_neat.neat import generation
from deap_neat.neat.settings import Crossover, Mating, Selection, Settings
from deap_neat.toolbox import operators
from deap_neat.toolbox.genetic import cxNeat, cxSubtree, mutSubtree
from deap_neat.toolbox.limits import limits_to_keep
from deap_neat.toolbox.variation import vary
from deap_neat.trees.vocabulary import Individual, Pset, vocabulary_of

_COMPANIONS = "speciate", "share", "selectParents", "survive", "replaceWorst", "limitDepth"


def register(
    toolbox: Any,
    pset: Pset,
    *,
    crossover: Crossover = "neat",
    threshold: float = 0.15,
    beta: float = 0.5,
    p_worst: float = 0.5,
    max_depth: int = 20,
    dynamic_depth: bool = False,
    mating: Mating = "species",
    selection: Selection = "species",
    tournsize: int = 3,
    sharing: bool = True,
) -> None:
    """Add `speciate`, `share`, `selectParents`, `vary` and `survive` to a toolbox.

    `mate` is replaced and keeps its static limits; `mutate` is added only if there is none;
    `select`, `evaluate` and `map` are left alone.

    :param pset: The primitive set, or a list with one for each tree of an individual.
    :param crossover: "neat", "subtree", or "keep" for the toolbox's own `mate`.
    :param threshold: The greatest distance at which an individual joins another's species.
    :param beta: The weight of size, against depth, in the distance.
    :param p_worst: The share of each species that does not breed, and of the population that is
        replaced in a generation.
    :param max_depth: The most levels a child may have: DEAP's `height` + 1.
    :param dynamic_depth: Let trees deepen only when that gives the best individual so far.
    :param mating: "species" mates with the species' best; "any" with a random parent.
    :param selection: "species" is Algorithm 2; "tournament" uses tournaments of `tournsize`.
    :param sharing: Whether crowded species are penalised.
    """
    settings = Settings(
        *(crossover, threshold, beta, p_worst, max_depth, dynamic_depth),
        *(mating, selection, tournsize, sharing),
    )
    vocabulary_of(pset)
    if crossover != "keep":
        limits = limits_to_keep(toolbox.mate) if hasattr(toolbox, "mate") else []
        if crossover == "neat":
            toolbox.register("mate", cxNeat)
        else:
            toolbox.register("mate", cxSubtree, pset=pset)
        toolbox.decorate("mate", *(gp.staticLimit(*limit) for limit in reversed(limits)))
    elif not hasattr(toolbox, "mate"):
        raise ValueError("crossover='keep' needs a toolbox that has a `mate`")
    if not hasattr(toolbox, "mutate"):
        toolbox.register("mutate", mutSubtree, pset=pset)
    toolbox.register("speciate", operators.speciate, pset=pset, settings=settings)
    toolbox.register("share", operators.share, settings=settings)
    toolbox.register("selectParents", operators.selectParents, settings=settings)
    toolbox.register("vary", vary, toolbox=toolbox, pset=pset, settings=settings)
    toolbox.register("survive", survive, toolbox=toolbox)
    toolbox.register("replaceWorst", operators.replaceWorst, settings=settings)
    if dynamic_depth:
        toolbox.register("limitDepth", operators.limitDepth, pset=pset, clone=toolbox.clone)
    else:
        toolbox.register("limitDepth", operators.keepDepth)
    toolbox.vary.companions = {name: getattr(toolbox, name) for name in _COMPANIONS}


def has_stock_operators(toolbox: Any) -> bool:
    """Whether the neat-GP operators are still as one call of `register` left them."""
    return (
        getattr(toolbox.vary, "func", None) is vary
        and toolbox.vary.keywords["toolbox"] is toolbox
        and getattr(toolbox.vary, "companions", None)
        == {name: getattr(toolbox, name, None) for name in _COMPANIONS}
    )


def survive(
    population: Sequence[Individual], offspring: Sequence[Individual], *, toolbox: Any
) -> list[Individual]:
    """The next population, with species and shared fitness, given evaluated offspring."""
    children = offspring if isinstance(offspring, list) else list(offspring)
    return list(generation.survive(list(population), children, toolbox))
