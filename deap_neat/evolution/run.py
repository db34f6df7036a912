"""The run object: every step of neat-GP, written once, on packed populations."""

import abc
import math
from collections.abc import Callable, Sequence

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evolution import generation, screening
from deap_neat.evolution.population import Pool, Population
from deap_neat.evolution.selection import SELECTIONS
from deap_neat.evolution.settings import Settings
from deap_neat.evolution.speciation import SPECIATIONS
from deap_neat.evolution.survival import SURVIVALS
from deap_neat.kernels.hashing import Rng, new_generator
from deap_neat.kernels.jit import Array
from deap_neat.neat import fitness_sharing, mating, survival
from deap_neat.neat.mating import Matings
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.size_limit import SizeLimit
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.neat.surrogate import Appraisal
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary

#: Given a population, its evaluated offspring, and the indices of those that are new: improves some
#: of those in place, and leaves them evaluated.
LocalSearch = Callable[[Population, Population, Array], None]

_BEHAVIOUR_CASES = 128  # enough to tell a distance of 0.15 from one of 0.25
_BEHAVIOUR_SEED = 0  # the same cases in every generation


class Run(abc.ABC):
    """A primitive set's table, the settings, and the parts that they choose.

    The schemes of speciation, selection and survival come from their tables. How trees are bred
    and scored is a subclass's to say: `ScorerRun` has only arrays, and `ToolboxRun` has the user's
    individuals and functions. The same seed gives the same run under both.
    """

    vocabulary: Vocabulary
    settings: Settings
    rng: Rng
    #: The evaluator's packed side; None if the fitness comes from a function of the user's.
    scorer: Scorer | None
    #: The fitness's weights.
    weights: Array
    #: For each objective that is a score with a known ideal, the cost of that; 0 for the others.
    perfect_costs: Array | float = 0.0
    local_searches: Sequence[LocalSearch] = ()
    #: Whether a child that equals a parent or an earlier child takes its costs, without scoring.
    reuses_costs: bool
    #: Individuals that were given a fitness, other than as copies of their first parents.
    n_evaluations = 0

    @abc.abstractmethod
    def breed(self, parents: Population, matings: Matings) -> Population:
        """A child for each mating, whatever its size."""

    @abc.abstractmethod
    def score(self, population: Population, chosen: Array) -> None:
        """Find and set the costs of some individuals."""

    @abc.abstractmethod
    def with_constants(self, population: Population) -> Forest:
        """The population as a forest of constants, for `scorer`."""

    def breaks_limits(self, children: Population, matings: Matings) -> Array:
        """A mask of the children that are too large to keep."""
        return children.forest.depths > self.settings.max_depth

    def users_selection(self, population: Population, candidates: Array, k: int) -> Array:
        """The indices of the k candidates that the user's own `select` chooses."""
        raise ValueError("'keep' needs a toolbox that has a `select`")

    def appraise(self, candidates: Population, parents: Population) -> Appraisal:
        """What is to be expected of candidates, under screening."""
        raise ValueError("screening needs a toolbox")

    def behaviours(self, population: Population) -> Array:
        """A row for each individual, for speciation: its residuals on some of the cases."""
        scorer = self.scorer
        assert scorer is not None
        if scorer.n_cases > _BEHAVIOUR_CASES:
            generator = np.random.default_rng(_BEHAVIOUR_SEED)
            scorer = scorer.subset(scorer.draw_cases(_BEHAVIOUR_CASES, generator))
        distinct, places = self.with_constants(population).distinct()
        residuals: Array = scorer.residuals(distinct)[places]
        return residuals

    def rank(self, population: Population) -> Ranking:
        return SELECTIONS[self.settings.selection].rank(self, population)

    def size_limit(self, population: Population) -> SizeLimit | None:
        """None if the settings have none."""
        if not (self.settings.limit_size and len(population)):
            return None
        objectives = SELECTIONS[self.settings.selection].objectives(self, population.costs)
        return SizeLimit(objectives - self.perfect_costs, population.sizes)

    # The operators, under the names that they have in a toolbox

    def speciate(self, population: Population) -> None:
        """Algorithm 1."""
        if population.species.min(initial=0) == NO_SPECIES:
            first_unused = max(population.next_species, int(population.species.max()) + 1)
            scheme = SPECIATIONS[self.settings.speciation]
            population.species = scheme(self, population, first_unused)
            population.next_species = max(first_unused, int(population.species.max()) + 1)

    def share(self, population: Population) -> None:
        """Equation 3, and the penalty for a size beyond the limit."""
        ranking = self.rank(population)
        if self.settings.sharing:
            population.shared = fitness_sharing.share(ranking, population.species)
        else:
            population.shared = ranking.errors
        if limit := self.size_limit(population):
            with np.errstate(over="ignore"):
                population.shared = population.shared * limit.penalties

    def selectParents(self, population: Population) -> Pool:
        return SELECTIONS[self.settings.selection].select(self, population)

    def vary(self, pool: Pool, n: int, cxpb: float, mutpb: float) -> Population:
        """Algorithm 3: n offspring. Those that are not varied are copies of their first parents."""
        p_mutation = mating.mutation_rate(cxpb, mutpb)
        if self.settings.screening:
            return self._screened(pool, n, p_mutation)
        matings = self._matings(pool, n, p_mutation)
        n_varied = n
        if self.settings.reproduction:
            n_varied = mating.draw_n_varied(n, cxpb, mutpb, self.rng)
        parents = pool.population
        if n_varied == n:
            return self.offspring(parents, matings)
        order = new_generator(self.rng).permutation(n)
        copied = matings.first[order[n_varied:]]
        copies = parents.children(parents.forest.take(copied), copied)
        if not n_varied:
            return copies
        return self.offspring(parents, matings.take(order[:n_varied])).with_siblings(copies)

    def _matings(self, pool: Pool, n: int, p_mutation: float) -> Matings:
        n_parents = len(pool.members)
        if not n_parents:
            raise ValueError("there are no parents to breed from")
        if pool.budgets is None:
            matings = mating.random_matings(n_parents, n, p_mutation, self.rng)
        else:
            species = pool.population.species[pool.members]
            if self.settings.mating == "any":
                species = np.arange(n_parents)  # alone in its species, a parent gets a random mate
            matings = mating.plan_matings(species, pool.budgets, n, p_mutation, self.rng)
        return matings.among(pool.members)

    def _screened(self, pool: Pool, n: int, p_mutation: float) -> Population:
        """The n most promising of many candidates."""
        parents = pool.population
        matings = self._matings(pool, n * screening.N_CANDIDATES, p_mutation)
        candidates = self.offspring(parents, matings)
        appraisal = self.appraise(candidates, parents)
        limit = self.size_limit(parents)
        most_nodes = limit.most_nodes if limit else math.inf
        chosen = screening.most_promising(candidates, appraisal, most_nodes, n)
        return candidates.of_siblings(chosen)

    def offspring(self, parents: Population, matings: Matings) -> Population:
        """A child for each mating. One that breaks a limit becomes a copy of its first parent."""
        children = self.breed(parents, matings)
        children.revert(np.flatnonzero(self.breaks_limits(children, matings)), parents)
        return children

    def evaluate(self, population: Population, offspring: Population) -> None:
        """Give the offspring their costs, and then let the local searches improve the new ones.

        A child is new unless it equals a member of the population or an earlier child.
        """
        n = len(population)
        pending = np.flatnonzero(~offspring.is_evaluated)
        self.n_evaluations += len(pending)
        if not (self.reuses_costs or self.local_searches):
            self.score(offspring, pending)
            return
        firsts = population.forest.first_copies(offspring.forest)[n + pending]
        new = pending[firsts == n + pending]
        if self.reuses_costs:
            self.score(offspring, new)
            self.assign(
                offspring, pending, np.concatenate((population.costs, offspring.costs))[firsts]
            )
        else:
            self.score(offspring, pending)
        for search in self.local_searches if len(new) else ():
            search(population, offspring, new)

    def assign(self, population: Population, chosen: Array, costs: Array) -> None:
        """Set the costs of some individuals."""
        population.set_costs(chosen, costs)

    def limitDepth(self, population: Population, offspring: Population) -> None:
        """The dynamic depth limit, if the settings have one."""
        if self.settings.dynamic_depth:
            rejected, offspring.depth_limit = survival.dynamic_depth(
                np.concatenate((population.forest.depths, offspring.forest.depths)),
                np.concatenate((population.costs, offspring.costs)),
                len(population),
                population.depth_limit,
            )
            offspring.revert(rejected, population)

    def survivors(self, everyone: Population, n: int) -> Array:
        """The indices of the n survivors among n parents and their offspring."""
        return SURVIVALS[self.settings.survival](self, everyone, n)

    def replaceWorst(self, everyone: Population, n: int) -> Population:
        return everyone.take(self.survivors(everyone, n))

    def survive(self, population: Population, offspring: Population) -> Population:
        return generation.survive(population, offspring, self)
