"""The run object behind a toolbox."""

# Cached properties stand in for attributes of the base class, which mypy does not allow.
# mypy: disable-error-code="override"

import dataclasses
import functools
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from deap import tools

from deap_neat.evaluation.evaluator import (
    Evaluator,
    ScoreMap,
    evaluator_behind,
    fitness_columns,
    known_weights,
    on_cases_of,
    overrides,
    perfect_scores,
    scorer_of,
)
from deap_neat.evaluation.own_texts import check_tree_texts
from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evolution import screening
from deap_neat.evolution.population import Pool, Population
from deap_neat.evolution.run import LocalSearch, Run
from deap_neat.evolution.selection import SELECTIONS
from deap_neat.evolution.settings import Settings
from deap_neat.kernels.jit import Array
from deap_neat.neat import lexicase
from deap_neat.neat.mating import Matings
from deap_neat.neat.surrogate import Appraisal, fingerprints_of
from deap_neat.toolbox import fitness, populations
from deap_neat.toolbox.experience import Behaviour, Experience
from deap_neat.toolbox.limits import peel
from deap_neat.toolbox.local_searches import SEARCH_NAMES, apply_search
from deap_neat.toolbox.maps import score_map_of
from deap_neat.toolbox.variation import Breeder
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary, vocabulary_of

#: Makes a context around an evaluation, given the individuals that `evaluate` gets as objects.
AroundEvaluation = Callable[[Sequence[Individual]], AbstractContextManager[Any]]

_WORTH_A_SEARCH = (
    1024  # bytes in a column. On less, scoring a tree is cheaper than finding its twin.
)
# DEAP's lexicase selectors, which run as our kernel, and whether each has an epsilon.
_DEAPS_LEXICASE = {tools.selLexicase: False, tools.selAutomaticEpsilonLexicase: True}


@dataclasses.dataclass(frozen=True)
class Options:
    """What `register` was given."""

    pset: Pset
    settings: Settings
    #: The settings that the user left to us. `settings` has their values for one objective.
    defaulted: frozenset[str]
    behaviour: Behaviour = None

    def with_settings(self, values: Mapping[str, Any]) -> Options:
        """The options, had the user given these values too."""
        settings = dataclasses.replace(self.settings, **values)
        return Options(self.pset, settings, self.defaulted - set(values), self.behaviour)


class ToolboxRun(Run):
    """A run on a user's individuals, with the functions of their toolbox.

    Its forests hold addresses. A child becomes a Python object only when code of the user's is to
    see it, or when it survives. A part is read from the toolbox when it is first needed, and then
    kept; so each operator call and each generation has a new run, from `refreshed`.
    """

    rng = random

    def __init__(self, toolbox: Any, options: Options, model: Individual = None) -> None:
        """`model` is any individual of the population, for the class of its fitness."""
        self.toolbox = toolbox
        self.options = options
        self._model = model
        self.around_evaluation: AroundEvaluation = nullcontext
        self.experience = Experience()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.toolbox, self.options)

    def refreshed(self, toolbox: Any, model: Individual) -> ToolboxRun:
        """This run, on a toolbox and its pset as they are now."""
        run = ToolboxRun(toolbox, self.options, model)
        run.experience = self.experience
        return run

    # The parts

    @property
    def pset(self) -> Pset:
        return self.options.pset

    @property
    def behaviour(self) -> Behaviour:
        return self.options.behaviour

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.options.pset)

    @functools.cached_property
    def weights(self) -> Array:
        return fitness.weights_of(self._model.fitness)

    @property
    def n_trees(self) -> int:
        return len(packing.trees_of(self._model))

    @functools.cached_property
    def settings(self) -> Settings:
        """The registered settings, with the schemes that suit the fitness where none was named."""
        settings = self.options.settings
        defaulted = self.options.defaulted
        own_fitness = getattr(self._model, "fitness", None)
        if own_fitness is None or fitness.n_objectives(own_fitness) == 1:
            return settings
        selection = (
            self._selection_for_several() if "selection" in defaulted else settings.selection
        )
        survival = settings.survival
        if "survival" in defaulted:
            survival = "keep" if selection == "keep" else SELECTIONS[selection].survival
        return dataclasses.replace(settings, selection=selection, survival=survival)

    def _selection_for_several(self) -> str:
        """The toolbox's own; but ours for NSGA-II, which goes by the same fronts and crowding."""
        select = getattr(self.toolbox, "select", None)
        return "pareto" if select is None or peel(select).function is tools.selNSGA2 else "keep"

    @functools.cached_property
    def breeder(self) -> Breeder:
        return Breeder(self.toolbox, self.options.pset, self.vocabulary)

    @functools.cached_property
    def evaluator(self) -> Evaluator[Any] | None:
        """`toolbox.evaluate`, if that is one of our evaluators."""
        return evaluator_behind(getattr(self.toolbox, "evaluate", None))

    @functools.cached_property
    def scorer(self) -> Scorer | None:
        return None if self.evaluator is None else scorer_of(self.evaluator)

    @functools.cached_property
    def perfect_costs(self) -> Array | float:
        if self.evaluator is None or len(self.evaluator.objectives) != len(self.weights):
            return 0.0
        return -np.maximum(self.weights, 0) * perfect_scores(self.evaluator)

    @functools.cached_property
    def local_searches(self) -> Sequence[LocalSearch]:
        names = [name for name in SEARCH_NAMES if hasattr(self.toolbox, name)]
        return [functools.partial(apply_search, self, name) for name in names]

    @functools.cached_property
    def why_evaluated_as_objects(self) -> str | None:
        """Why each child has to become an object to be evaluated; None if it does not."""
        evaluator = self.evaluator
        if evaluator is None:
            return "`evaluate` is not one of deap_neat's evaluators, or is decorated"
        for method in "__call__", "evaluate_many":
            if overrides(evaluator, method):
                return f"the evaluator has its own `{method}`"
        if self._score_map is None:
            return "`map` is not batch_map, pool_map or scoop_map"
        if vocabulary_of(evaluator.pset) is not self.vocabulary:
            return "the evaluator has another primitive set than `register` was given"
        if self._model is not None and not fitness.is_standard(type(self._model.fitness)):
            return "the fitness class keeps more than its values"
        return None

    @functools.cached_property
    def _score_map(self) -> ScoreMap | None:
        return score_map_of(self.toolbox.map)

    @functools.cached_property
    def is_pure(self) -> bool:
        """Whether no code of the user's runs in an evaluation."""
        return self.scorer is not None and not self.why_evaluated_as_objects and self.scorer.is_pure

    @functools.cached_property
    def reuses_costs(self) -> bool:
        is_costly = self.scorer is not None and self.scorer.columns.n_bytes >= _WORTH_A_SEARCH
        return is_costly and self.is_pure

    # What `Run` leaves to its subclasses

    def individuals(self, population: Population, chosen: Array) -> list[Individual]:
        return populations.individuals_of(population, chosen, self.toolbox.clone)

    def breed(self, parents: Population, matings: Matings) -> Population:
        return self.breeder.breed(parents, matings)

    def breaks_limits(self, children: Population, matings: Matings) -> Array:
        broken = super().breaks_limits(children, matings)
        if self.breeder.limits:
            broken |= self.breeder.breaks_limits(children, matings)
        return broken

    def _shares_codes_with(self, scorer: Scorer) -> bool:
        """Asked at each use, since a user's operator may have edited the pset in the meantime."""
        return vocabulary_of(scorer.pset) is self.vocabulary

    def with_constants(self, population: Population) -> Forest:
        return self._with_constants(population, np.arange(len(population)))

    def _with_constants(self, population: Population, chosen: Array) -> Forest:
        scorer = self.scorer
        assert scorer is not None
        if not self._shares_codes_with(scorer):
            return scorer.pack(self.individuals(population, chosen))
        if self._model is not None:
            check_tree_texts([self._model])
        return packing.with_constants(self.vocabulary, population.forest, chosen, scorer.encode)

    def score(self, population: Population, chosen: Array) -> None:
        if not len(chosen):
            return
        if self.why_evaluated_as_objects:
            self._score_objects(population, chosen)
        else:
            with self.around_evaluation([]):
                self._score_packed(population, chosen)

    def _score_packed(self, population: Population, chosen: Array) -> None:
        assert self.evaluator is not None and self._score_map is not None
        fitness.check_length(len(self.evaluator.objectives), self._model.fitness)
        forest = self._with_constants(population, chosen)
        weights = known_weights(self._model)
        columns = fitness_columns(self.evaluator, forest, weights, self._score_map)
        self.assign(population, chosen, -np.array(columns).T * self.weights)

    def _score_objects(self, population: Population, chosen: Array) -> None:
        members = self.individuals(population, chosen)
        with self.around_evaluation(members):
            fitness.evaluate(members, self.toolbox.evaluate, self.toolbox.map)
        population.set_costs(chosen, fitness.costs_of(members))
        edited = packing.read(self.vocabulary, members)  # `evaluate` may change its argument
        if not edited.equals(population.forest, chosen).all():
            population.forest = population.forest.with_replaced(chosen, edited)

    def assign(self, population: Population, chosen: Array, costs: Array) -> None:
        """Set costs, and the fitness of those among the individuals that are objects already."""
        super().assign(population, chosen, costs)
        is_made = population.is_made[chosen]
        if is_made.any():
            fitness.set_costs(self.individuals(population, chosen[is_made]), costs[is_made])

    def users_selection(self, population: Population, candidates: Array, k: int) -> Array:
        if not hasattr(self.toolbox, "select"):
            return super().users_selection(population, candidates, k)
        select = peel(self.toolbox.select).function
        for deaps, has_epsilon in _DEAPS_LEXICASE.items():
            if select is deaps:
                costs = population.costs[candidates]
                return candidates[lexicase.select_by_errors(costs, k, has_epsilon, None, random)]
        members = self.individuals(population, candidates)
        places = dict(zip(map(id, members), candidates.tolist(), strict=True))
        chosen = [places.get(id(individual)) for individual in self.toolbox.select(members, k)]
        if None in chosen or len(chosen) != k:
            raise ValueError(
                f"toolbox.select must return {k} of the individuals that it is given, not copies"
            )
        return np.array(chosen)

    # Behaviour

    @property
    def goes_by_cases(self) -> bool:
        """Whether trees are compared on an evaluator's cases, and not by `experience`."""
        return self.evaluator is not None and self.behaviour is None

    def behaviours(self, population: Population) -> Array:
        if self.goes_by_cases:
            return super().behaviours(population)
        surrogate = self.experience.surrogate(self, population)
        return surrogate.centred(self.experience.outputs(self, population))

    def selectParents(self, population: Population) -> Pool:
        if self.settings.screening and not self.goes_by_cases:
            self.experience.surrogate(self, population)  # a list's `vary` sees only the parents
        return super().selectParents(population)

    def vary(self, pool: Pool, n: int, cxpb: float, mutpb: float) -> Population:
        offspring = super().vary(pool, n, cxpb, mutpb)
        self.experience.count_births(n)
        return offspring

    def appraise(self, candidates: Population, parents: Population) -> Appraisal:
        if self.goes_by_cases:
            return self._appraise_on_a_sample(candidates, parents)
        surrogate = self.experience.surrogate(self, parents)
        standings = self._standings(surrogate.costs)
        return surrogate.appraise(self.experience.outputs(self, candidates), standings)

    def _appraise_on_a_sample(self, candidates: Population, parents: Population) -> Appraisal:
        assert self.evaluator is not None and self.scorer is not None
        sample = screening.sample_of(self.scorer, self.rng)
        forest = self.with_constants(candidates)
        evaluator = on_cases_of(self.evaluator, sample)
        columns = fitness_columns(evaluator, forest, known_weights(self._model), Scorer.score)
        promise = self._standings(-np.array(columns).T * self.weights)
        known = fingerprints_of(sample.outputs(self.with_constants(parents)))
        fingerprints = fingerprints_of(sample.outputs(forest))
        return Appraisal(promise, np.isin(fingerprints, known), fingerprints)

    def _standings(self, costs: Array) -> Array:
        return screening.standings(SELECTIONS[self.settings.selection].objectives(self, costs))

    def survivors(self, everyone: Population, n: int) -> Array:
        if self.settings.screening and not self.goes_by_cases:
            self.experience.learn(self, everyone.take(np.arange(n, len(everyone))))
        return super().survivors(everyone, n)
