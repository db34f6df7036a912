"""Which trees are tuned, and where they gain scale factors (after neat-GP-LS)."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from deap_neat.evaluation.scorers.floats import FloatScorer
from deap_neat.kernels.hashing import Rng, new_stream
from deap_neat.kernels.jit import Array
from deap_neat.local_search.marquardt import fit_constants
from deap_neat.neat.packed import Population
from deap_neat.neat.sharing import species_standing
from deap_neat.trees.forest import NODE, Forest, offsets_of
from deap_neat.trees.vocabulary import Kind

Policy = Literal["size", "species", "all"]
_MIN_GAIN = 1e-3  # of its cost, for a tree to keep new scale factors


class LocalSearch:
    """`scorer` has the rows to fit on, which may be a sample.

    :param policy: "size" tunes a tree with probability clip(1.5 - size / mean size, 0, 1),
        "species" tunes each species' best, and "all" every tree.
    :param p_factors: The probability that a tuned tree also tries new scale factors.
    """

    def __init__(
        self, scorer: FloatScorer, policy: Policy, iterations: int, p_factors: float
    ) -> None:
        if not isinstance(scorer, FloatScorer) or scorer.n_outputs != 1:
            raise ValueError("constants are tuned with a NumericEvaluator that has one output")
        if policy not in get_args(Policy):
            raise ValueError(f"the policy must be one of {get_args(Policy)}, not {policy!r}")
        self.scorer, self.policy, self.iterations, self.p_factors = (
            scorer,
            policy,
            iterations,
            p_factors,
        )
        vocabulary, translations, *_ = scorer.compiled()
        entries, self._returns = vocabulary.entries, vocabulary.returns
        is_real = np.array(
            [not issubclass(entry.ret, int | np.integer | np.bool_) for entry in entries]
        )
        self._is_tunable = vocabulary.holds_value & is_real
        steps = np.array(
            [
                translations[c].recipe.sole_op if c in translations else ""
                for c in range(len(entries))
            ]
        )
        self._is_sum, self._is_product = np.isin(steps, ("add", "sub")), steps == "mul"
        # By type: the codes of a product and of a constant that can scale a node of that type.
        self._scalers = np.full((self._returns.max() + 1, 2), -1)
        for code, entry in enumerate(entries):
            if self._is_product[code] and is_real[code] and entry.args == (entry.ret,) * 2:
                self._scalers[self._returns[code], 0] = code
            if entry.kind == Kind.LITERAL and entry.node is None:
                self._scalers[self._returns[code], 1] = code

    def choose(self, population: Population, rng: Rng) -> Array:
        """A mask of the trees to tune."""
        is_sound = np.isfinite(population.costs[:, 0])
        if self.policy == "species":
            return is_sound & (  # type: ignore[no-any-return]
                species_standing(population.species, population.ranking.order)[0] == 0
            )
        sizes = population.forest.sizes
        chances = 1.5 - sizes / sizes.mean() if self.policy == "size" else 1
        return is_sound & (_generator(rng).random(len(sizes)) < chances)

    def tune(
        self, population: Population, chosen: Array, costs_of: Callable[[Forest], Array]
    ) -> None:
        """Tune the chosen trees in place. A change is kept only if it lowers `costs_of`."""
        self._keep_better(population, chosen, population.forest.take(chosen), costs_of, 0)

    def improve(
        self, population: Population, chosen: Array, costs_of: Callable[[Forest], Array], rng: Rng
    ) -> None:
        """`tune`, and then try new scale factors."""
        self.tune(population, chosen, costs_of)
        generator = _generator(rng)
        chosen = chosen[generator.random(len(chosen)) < self.p_factors]
        forest = population.forest.take(chosen)
        grown = self._with_factors(forest, generator)
        changed = np.flatnonzero(grown.sizes > forest.sizes)
        self._keep_better(population, chosen[changed], grown.take(changed), costs_of, _MIN_GAIN)

    def _keep_better(
        self,
        population: Population,
        chosen: Array,
        forest: Forest,
        costs_of: Callable[[Forest], Array],
        gain: float,
    ) -> None:
        is_tunable = self._is_tunable[forest.nodes["code"]]
        if not is_tunable.any():
            return
        has_some = np.flatnonzero(np.logical_or.reduceat(is_tunable, forest.offsets[:-1]))
        chosen, forest = chosen[has_some], forest.take(has_some)
        fitted = fit_constants(
            self.scorer, forest, self._is_tunable[forest.nodes["code"]], self.iterations
        )
        costs, before = costs_of(fitted), population.costs[chosen, 0]
        better = np.flatnonzero(costs < before - gain * abs(before))
        population.replace(chosen[better], fitted.take(better), costs[better, None])

    def _with_factors(self, forest: Forest, generator: np.random.Generator) -> Forest:
        """Multiply by 1 some of the terms of sums and arguments of unary functions that have no
        constant factor yet: one in each tree, or more."""
        nodes, codes = forest.nodes, forest.nodes["code"]
        is_constant = self._is_tunable[codes]

        def arguments(parents: Array) -> tuple[Array, Array]:
            return parents + 1, parents + 1 + nodes["span"][parents + 1]

        products = np.flatnonzero(self._is_product[codes])
        has_factor = is_constant.copy()
        has_factor[products] = np.logical_or(*(is_constant[side] for side in arguments(products)))
        sums, unary = np.flatnonzero(self._is_sum[codes]), np.flatnonzero(nodes["arity"] == 1)
        places = np.sort(np.concatenate((*arguments(sums), unary + 1)))
        places = places[~has_factor[places] & (self._scalers[self._returns[codes[places]], 0] >= 0)]
        owners = np.searchsorted(forest.offsets, places, "right") - 1
        draws, least = generator.random(len(places)), np.ones(len(forest))
        np.minimum.at(least, owners, draws)
        is_taken = draws <= np.maximum(least, generator.random(len(forest)) ** 2)[owners]
        places, owners = places[is_taken], owners[is_taken]

        new = np.zeros((len(places), 2), NODE)
        new["code"], new["arity"] = self._scalers[self._returns[codes[places]]], (2, 0)
        new["value"][:, 1] = np.float64(1).view(np.int64)
        sizes = forest.sizes + 2 * np.bincount(owners, minlength=len(forest))
        grown = np.insert(nodes, np.repeat(places, 2), new.ravel())
        return Forest.measured(grown, offsets_of(sizes), forest.n_trees)


def _generator(rng: Rng) -> np.random.Generator:
    return np.random.default_rng(new_stream(rng))
