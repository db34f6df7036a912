"""The ways to group a population into species. A new one is a function and a row of SPECIATIONS."""

from collections.abc import Callable

import numpy as np

from deap_neat.evolution.population import Population
from deap_neat.evolution.run_view import RunView
from deap_neat.kernels.jit import Array
from deap_neat.neat import behaviour, speciation

#: Gives a population's `species` with every NO_SPECIES replaced, given the first unused id.
Speciation = Callable[[RunView, Population, int], Array]

BEHAVIOUR_CASES = 128  # enough to tell a distance of 0.15 from one of 0.25
_BEHAVIOUR_SEED = 0  # the same cases in every generation


def by_shape(run: RunView, population: Population, next_species: int) -> Array:
    """The paper's: by the structure that two trees share."""
    settings = run.settings
    return speciation.speciate(
        population.forest, population.species, next_species, settings.threshold, settings.beta
    )


def by_behaviour(run: RunView, population: Population, next_species: int) -> Array:
    """By the trees' residuals on some of the evaluator's cases."""
    scorer = run.scorer
    if scorer is None:
        raise ValueError(
            "speciation='behaviour' compares outputs on an evaluator's cases, so toolbox.evaluate "
            "must be one of deap_neat's evaluators, undecorated"
        )
    if scorer.n_cases > BEHAVIOUR_CASES:
        generator = np.random.default_rng(_BEHAVIOUR_SEED)
        scorer = scorer.subset(scorer.draw_cases(BEHAVIOUR_CASES, generator))
    distinct, places = run.with_constants(population).distinct()
    residuals = scorer.residuals(distinct)[places]
    return behaviour.speciate(residuals, population.species, next_species, run.settings.threshold)


SPECIATIONS: dict[str, Speciation] = {"shape": by_shape, "behaviour": by_behaviour}
