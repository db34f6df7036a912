"""The search for one target. neat-GP, the search among terms and stepwise regression take turns,
and trade their best formulas through one front."""

import random
from typing import NamedTuple

import numpy as np

from deap_neat.estimators import poles, rows
from deap_neat.estimators.additive import AdditiveSearch
from deap_neat.estimators.algebra import starts
from deap_neat.estimators.algebra.normal_form import UndefinedError
from deap_neat.estimators.algebra.prefix import Tokens, UnwritableError
from deap_neat.estimators.algebra.term_search import TermSearch
from deap_neat.estimators.algebra.terms import Sum, Term
from deap_neat.estimators.collector import Collector
from deap_neat.estimators.description import LEGIBLE_NODES
from deap_neat.estimators.evolution import Evolution, bred_functions
from deap_neat.estimators.front import Front
from deap_neat.estimators.losses import LeastSquares, Loss
from deap_neat.estimators.options import Options
from deap_neat.kernels.hashing import new_generator
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest

_TRADING_PERIOD = 10  # generations
_TRADED_TREES = 3
# Generations that look for a smaller formula, once one fits exactly. A long one is often a short
# one in disguise.
_PATIENCE = 5
_PATIENCE_WHEN_LONG = 30
_EVOLUTION_ALONE = 5  # generations; it finds the simplest formulas sooner
# See `_Pace.term_steps`.
_LEAST_TERM_STEPS = 0.002
_TERM_STEPS_PER_ROW = 4e-5
_MOST_TERM_STEPS = 0.035
_OPEN_ENDED_TERM_STEPS = 0.3
_LAWLIKE_ERROR = 0.03  # of a constant's error; below it, sums of simple terms have little to add
_START_ROWS = 4096
_MOST_POWER_LAW_COLUMNS = 20
_REWEIGHTED_STARTS = 2


class _Pace(NamedTuple):
    """How much the other searches do, beside the evolution."""

    #: Steps among terms, for each tree of a generation.
    term_steps: float
    #: Generations from one stepwise regression to the next.
    additive_period: int


def _pace_of(n_rows: int, is_open_ended: bool) -> _Pace:
    """Most laws come from the steps among terms, so they get most of an open-ended search.
    Otherwise they get about as long as the evolution, whose time grows with the rows."""
    if is_open_ended:
        return _Pace(_OPEN_ENDED_TERM_STEPS, additive_period=1)
    term_steps = min(_LEAST_TERM_STEPS + _TERM_STEPS_PER_ROW * n_rows, _MOST_TERM_STEPS)
    return _Pace(term_steps, additive_period=_TRADING_PERIOD)


class Memory(NamedTuple):
    """What a warm start goes on from."""

    #: On the raw columns.
    formulas: list[Tokens]
    population: Forest | None = None
    #: What the population's columns were divided by.
    units: Array | None = None


class FormulaSearch:
    """Make it, give it any initial formulas, and `advance` it as often as there is time for.

    :param X: The rows, in a random order.
    """

    def __init__(self, X: Array, loss: Loss, options: Options, seed: int, memory: Memory) -> None:
        self._X = X
        self._loss = loss
        self._options = options
        self._memory = memory
        self._rng = random.Random(seed)
        self._pace = _pace_of(len(X), options.generations is None and loss.is_regression)
        self._n_rows = max(len(X), float(loss.weights.sum()))
        self._units = rows.units(X) if memory.units is None else memory.units
        self._probes = poles.probe_points(X, new_generator(self._rng))
        self.front = Front(X, loss, self._n_rows, self._probes, options)
        self._collector = Collector(X, self.front, self._n_rows, self._units, options)
        self._additive = AdditiveSearch(X, options.functions.names, self.front.costs, self._rng)
        self._evolution: Evolution | None = None
        self._term_search: TermSearch | None = None
        self._initial_formulas: list[Sum] = []
        self._aimed_at: Tokens = []
        self._n_generations = 0
        self._n_exact_generations = 0
        self._add_starts()

    # Before the first generation

    def _add_starts(self) -> None:
        """A constant, what an earlier fit has found, and what linear least squares gives."""
        constant = (Term(self._loss.first_guess()),)
        self._collector.add_as_they_are([constant])
        if not len(self.front):
            raise ValueError("the loss is not finite for a constant prediction")
        if not self._loss.is_quadratic:
            self._collector.add_sums([constant])
        self._add_known(self._memory.formulas)
        if not self._options.searches_terms:
            return
        X = self._X[:_START_ROWS]
        positive = np.flatnonzero((X.min(axis=0) > 0) & (np.ptp(X, axis=0) > 0)).tolist()
        if self._loss.is_regression and 0 < len(positive) <= _MOST_POWER_LAW_COLUMNS:
            self._collector.add_sums([starts.power_law(X, self._loss.y[:_START_ROWS], positive)])
        least_gain = self.front.costs.of_linear_term
        for _ in range(1 if self._loss.is_quadratic else _REWEIGHTED_STARTS):
            target, weights = self._problem(is_final=not self._loss.is_regression)
            most = self._options.max_linear_terms
            linear = starts.linear_formula(X, target[: len(X)], weights[: len(X)], least_gain, most)
            self._collector.add_sums([linear])

    def _add_known(self, trees: list[Tokens]) -> None:
        """Both as they are and fitted again, so that the result is never worse than they were."""
        self._collector.add_unfitted(trees, self.front)
        self._collector.add_trees(trees)

    def add_linear_guess(self, predictions: Array) -> None:
        """Start also from the linear formula that is nearest to some predictions."""
        if self._options.searches_terms:
            most = self._options.max_linear_terms
            linear = starts.linear_formula(self._X, predictions, self._loss.weights, 0, most)
            self._collector.add_sums([linear])

    def add_initial_formula(self, text: str, tokens: Tokens) -> None:
        try:
            formula = self._collector.read(tokens)
            tokens = self._collector.write(formula)
            if not np.isfinite(self.front.outputs([tokens])).all():
                raise UndefinedError
        except UndefinedError:
            raise ValueError(f"the initial formula {text!r} is not defined on every row") from None
        except UnwritableError as reason:
            raise ValueError(f"the initial formula {text!r} is not allowed: {reason}") from None
        self._initial_formulas.append(formula)
        self._add_known([tokens, *self._with_line(tokens)])

    def _with_line(self, tokens: Tokens) -> list[Tokens]:
        """The tree with its least-squares line, if the options ask for lines."""
        if not self._options.linear_scaling:
            return []
        values = self.front.outputs([tokens]).T
        line = starts.linear_formula(values, *self._problem(), least_gain=0, most=1)
        if len(line) < 2:
            return []
        return [["add", line[0].coefficient, "mul", line[1].coefficient, *tokens]]

    def _problem(self, is_final: bool = False) -> LeastSquares:
        """The loss around the chosen formula."""
        if self._loss.is_quadratic:
            return self._loss.least_squares(self._loss.y, is_final)
        [predictions] = self.front.outputs([self.front.chosen().tokens])
        return self._loss.least_squares(predictions, is_final)

    def _start(self) -> Evolution:
        options = self._options
        problem = self._problem()
        self._aimed_at = self.front.chosen().tokens
        probes = self._probes.within / self._units
        evolution = Evolution(
            self._X / self._units, problem, self._n_rows, probes, options, self._rng
        )
        evolution.start(self._memory.population)
        if options.searches_terms:
            self._term_search = TermSearch(
                self._X,
                problem,
                self._loss.precision,
                options.functions,
                options.max_size,
                self._rng,
            )
        self._share(evolution)
        return evolution

    # Generations

    def advance(self) -> None:
        """One generation. The first makes the population."""
        if self._evolution is None:
            self._evolution = self._start()
            return
        self._n_generations += 1
        self._evolution.advance()
        if self._term_search and self._n_generations > _EVOLUTION_ALONE:
            n_steps = 1 + int(self._pace.term_steps * self._options.population_size)
            self._collector.add_sums(self._term_search.advance(n_steps))
            if self._n_generations % self._pace.additive_period == 0:
                self._add_additive()
        has_partner = self._term_search is not None or not self._loss.is_quadratic
        if has_partner and self._n_generations % _TRADING_PERIOD == 0:
            self._collector.add_trees(self._records()[-_TRADED_TREES:])
            self._share(self._evolution)
        self._n_exact_generations += self._evolution.is_exact or self.front.is_exact

    def _add_additive(self) -> None:
        if self.front.relative_error > _LAWLIKE_ERROR:
            # For classes, either of the two approximations may show what the other hides.
            is_final = not self._loss.is_regression and self._rng.random() < 0.5
            formula = self._additive.propose(self.front.chosen().formula, self._problem(is_final))
            self._collector.add_sums([formula])

    @property
    def is_over(self) -> bool:
        is_long = self.front.chosen().size > LEGIBLE_NODES
        return self._n_exact_generations > (_PATIENCE_WHEN_LONG if is_long else _PATIENCE)

    @property
    def n_evaluations(self) -> int:
        n_trees = self._evolution.n_scored if self._evolution else 0
        return n_trees + (self._term_search.n_steps if self._term_search else 0)

    def _records(self) -> list[Tokens]:
        records = self._evolution.records() if self._evolution else []
        return list(map(self._collector.on_raw_columns, records))

    def _share(self, evolution: Evolution) -> None:
        """Hand the front to both searches."""
        chosen = self.front.chosen()
        if not self._loss.is_quadratic and chosen.tokens != self._aimed_at:
            self._aimed_at = chosen.tokens
            problem = self._problem()
            evolution.aim_at(problem)
            if self._term_search:
                self._term_search.problem = problem
        members = [judged.formula for judged in self.front.members() if judged.size <= chosen.size]
        seeds = self._initial_formulas + members[1:]
        functions = frozenset(bred_functions(self._options))
        evolution.admit(self._collector.for_evolution(seeds, functions))
        if self._term_search:
            self._term_search.seeds = [] if self.front.is_exact else seeds
            self._term_search.error = chosen.error if self._n_generations else 0.0

    # Results

    def front_so_far(self) -> Front:
        """With the evolution's latest trees, unfinished. The search is not affected."""
        front = self.front.copy()
        self._collector.add_unfitted(self._records(), front)
        return front

    def finish(self) -> None:
        if self._term_search:
            self._collector.add_sums(self._term_search.end_episode())
        if self._evolution and self._options.policy and not self._options.searches_terms:
            self._evolution.prune()
        self._collector.add_trees(self._records())
        self._collector.refit_on_all_rows()

    def memory(self) -> Memory:
        formulas = [judged.tokens for judged in self.front.members()]
        population = self._evolution.population.forest if self._evolution else None
        return Memory(formulas, population, self._units)
