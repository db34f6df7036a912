"""Which trees have their constants tuned, and where they gain scale factors (after neat-GP-LS)."""

from typing import Literal, Protocol, get_args

import numpy as np

from deap_neat.evaluation.scorers.base import Score
from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels.hashing import Rng, new_generator
from deap_neat.kernels.jit import Array
from deap_neat.local_search.marquardt import fit_constants
from deap_neat.neat.fitness_sharing import species_standing
from deap_neat.neat.ranking import Ranking
from deap_neat.trees.forest import NODE, Forest, offsets_of
from deap_neat.trees.vocabulary import Kind

Policy = Literal["size", "species", "all"]
_MIN_GAIN = 1e-3  # of its cost, for a tree to keep new scale factors
_SIZE_POLICY_OFFSET = 1.5  # neat-GP-LS's: a tree of the mean size is tuned half of the time
_NO_CODE = -1


class Candidates(Protocol):
    """A population whose forest holds constants."""

    forest: Forest
    costs: Array
    species: Array

    @property
    def ranking(self) -> Ranking: ...

    def replace(self, indices: Array, forest: Forest, costs: Array) -> None: ...


class ConstantSearch:
    """Levenberg-Marquardt on the rows of a scorer, which may be a sample. See `tuneConstants`."""

    def __init__(
        self, scorer: FloatScorer, policy: Policy, iterations: int, p_factors: float
    ) -> None:
        if scorer.n_outputs != 1:
            raise ValueError("constants are tuned with a NumericEvaluator that has one output")
        if policy not in get_args(Policy):
            raise ValueError(f"the policy must be one of {get_args(Policy)}, not {policy!r}")
        self.policy = policy
        self._scorer = scorer
        self._iterations = iterations
        self._p_factors = p_factors

        compiled = scorer.compiled()
        entries = compiled.vocabulary.entries
        self._returns = compiled.vocabulary.returns
        is_real = np.array([not issubclass(e.ret, int | np.integer | np.bool_) for e in entries])
        self._is_tunable = compiled.vocabulary.holds_value & is_real
        operations = np.full(len(entries), "", object)
        for code, translation in compiled.translations.items():
            operations[code] = translation.recipe.sole_op if translation.recipe else ""
        self._is_sum = (operations == "add") | (operations == "sub")
        self._is_product = operations == "mul"
        # By type: the codes of a product and of a constant that can scale a node of that type.
        self._product_codes = np.full(self._returns.max() + 1, _NO_CODE)
        self._constant_codes = np.full(self._returns.max() + 1, _NO_CODE)
        for code, entry in enumerate(entries):
            if self._is_product[code] and is_real[code] and entry.args == (entry.ret, entry.ret):
                self._product_codes[self._returns[code]] = code
            if entry.kind == Kind.LITERAL and entry.node is None:
                self._constant_codes[self._returns[code]] = code

    def choose(self, population: Candidates, rng: Rng) -> Array:
        """A mask of the trees to tune."""
        is_chosen: Array = np.isfinite(population.costs[:, 0])
        if self.policy == "species":
            places, _ = species_standing(population.species, population.ranking.order)
            is_chosen &= places == 0
            return is_chosen
        sizes = population.forest.sizes
        chances = _SIZE_POLICY_OFFSET - sizes / sizes.mean() if self.policy == "size" else 1
        return is_chosen & (new_generator(rng).random(len(sizes)) < chances)

    def tune(self, population: Candidates, chosen: Array, costs_of: Score) -> None:
        """Tune the chosen trees in place. A change is kept only if it lowers `costs_of`."""
        self._keep_better(population, chosen, population.forest.take(chosen), costs_of, min_gain=0)

    def improve(self, population: Candidates, chosen: Array, costs_of: Score, rng: Rng) -> None:
        """`tune`, and then try new scale factors."""
        self.tune(population, chosen, costs_of)
        generator = new_generator(rng)
        chosen = chosen[generator.random(len(chosen)) < self._p_factors]
        forest = population.forest.take(chosen)
        grown = self._with_factors(forest, generator)
        changed = np.flatnonzero(grown.sizes > forest.sizes)
        self._keep_better(population, chosen[changed], grown.take(changed), costs_of, _MIN_GAIN)

    def _keep_better(
        self,
        population: Candidates,
        chosen: Array,
        forest: Forest,
        costs_of: Score,
        min_gain: float,
    ) -> None:
        """Fit a forest, each tree of which replaces its chosen one if it gains that share."""
        is_tunable = self._is_tunable[forest.nodes["code"]]
        if not is_tunable.any():
            return
        with_constants = np.flatnonzero(np.logical_or.reduceat(is_tunable, forest.offsets[:-1]))
        chosen = chosen[with_constants]
        forest = forest.take(with_constants)
        is_tunable = self._is_tunable[forest.nodes["code"]]
        fitted = fit_constants(self._scorer, forest, is_tunable, self._iterations)
        costs = costs_of(fitted)
        before = population.costs[chosen, 0]
        better = np.flatnonzero(costs < before - min_gain * abs(before))
        population.replace(chosen[better], fitted.take(better), costs[better, None])

    def _places_for_factors(self, nodes: Array) -> Array:
        """The terms of sums and the arguments of unary functions that have no constant factor."""
        codes = nodes["code"]

        def second_arguments(functions: Array) -> Array:
            return np.asarray(functions + 1 + nodes["span"][functions + 1])

        is_constant = self._is_tunable[codes]
        products = np.flatnonzero(self._is_product[codes])
        has_factor = is_constant.copy()
        has_factor[products] = is_constant[products + 1] | is_constant[second_arguments(products)]
        sums = np.flatnonzero(self._is_sum[codes])
        unary = np.flatnonzero(nodes["arity"] == 1)
        places = np.sort(np.concatenate((sums + 1, second_arguments(sums), unary + 1)))
        can_be_scaled = self._product_codes[self._returns[codes[places]]] != _NO_CODE
        return np.asarray(places[can_be_scaled & ~has_factor[places]])

    def _with_factors(self, forest: Forest, generator: np.random.Generator) -> Forest:
        """Multiply some of the places for factors by 1: one in each tree, and perhaps more."""
        places = self._places_for_factors(forest.nodes)
        trees = np.searchsorted(forest.offsets, places, "right") - 1
        draws = generator.random(len(places))
        least_draws = np.ones(len(forest))
        np.minimum.at(least_draws, trees, draws)
        shares = generator.random(len(forest)) ** 2  # mostly small
        is_taken = draws <= np.maximum(least_draws, shares)[trees]
        places = places[is_taken]

        types = self._returns[forest.nodes["code"][places]]
        factors = np.zeros((len(places), 2), NODE)  # a product, and its first argument
        factors["code"][:, 0] = self._product_codes[types]
        factors["arity"][:, 0] = 2
        factors["code"][:, 1] = self._constant_codes[types]
        factors["value"][:, 1] = np.float64(1).view(np.int64)
        sizes = forest.sizes + 2 * np.bincount(trees[is_taken], minlength=len(forest))
        grown = np.insert(forest.nodes, np.repeat(places, 2), factors.ravel())
        return Forest.measured(grown, offsets_of(sizes), forest.n_trees)
