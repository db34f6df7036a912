"""The ways to group a population into species. A new one is a function and a row of SPECIATIONS."""

from collections.abc import Callable

from deap_neat.evolution.population import Population
from deap_neat.evolution.run_view import RunView
from deap_neat.kernels.jit import Array
from deap_neat.neat import behaviour, speciation

#: Gives a population's `species` with every NO_SPECIES replaced, given the first unused id.
Speciation = Callable[[RunView, Population, int], Array]


def by_shape(run: RunView, population: Population, next_species: int) -> Array:
    """The paper's: by the structure that two trees share."""
    settings = run.settings
    return speciation.speciate(
        population.forest, population.species, next_species, settings.threshold, settings.beta
    )


def by_behaviour(run: RunView, population: Population, next_species: int) -> Array:
    """By what the trees compute."""
    behaviours = run.behaviours(population)
    return behaviour.speciate(behaviours, population.species, next_species, run.settings.threshold)


SPECIATIONS: dict[str, Speciation] = {"shape": by_shape, "behaviour": by_behaviour}
