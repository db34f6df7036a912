"""What users call on every evaluator, and how the rest of the package gets behind it."""

import contextvars
import copy
import dataclasses
import functools
import numbers
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from deap_neat.evaluation.objectives import Objectives
from deap_neat.evaluation.scorers.base import Scorer, Work
from deap_neat.kernels.hashing import Rng, new_generator
from deap_neat.kernels.jit import Array
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.forest import Forest

#: Scores a forest with a scorer, here or on other workers.
ScoreMap = Callable[[Scorer, Forest], Array]
#: How `evaluate_many` scores. A map sets it around a call, so a subclass's override is distributed.
score_map: contextvars.ContextVar[ScoreMap] = contextvars.ContextVar(
    "score_map", default=Scorer.score
)


class Evaluator[ScorerT: Scorer]:
    """A fitness function that owns a copy of its cases. It may be called from several threads.

    With several outputs, an individual is a list with a tree for each. With a list of psets, the
    trees after the outputs are ADFs, as in `gp.compileADF`.

    Its attributes `pset`, `metric`, `objectives`, `batch_size`, `n_inputs`, `n_outputs` and
    `n_cases` are for reading.
    """

    def __init__(
        self,
        scorer: ScorerT,
        parsimony: float,
        objectives: Sequence[str],
        batch_size: int | None,
        check_direction: bool,
    ) -> None:
        if batch_size is not None and not (
            isinstance(batch_size, numbers.Integral) and int(batch_size) >= 1
        ):
            raise ValueError(f"batch_size must be a positive integer or None, not {batch_size!r}")
        self.objectives = (objectives,) if isinstance(objectives, str) else tuple(objectives)
        self.batch_size = batch_size
        self._objectives = Objectives(self.objectives, parsimony, check_direction)
        self._adopt(scorer)

    def _adopt(self, scorer: ScorerT) -> None:
        # Plain attributes, because those are what `toolbox.register` copies to its partial.
        self._scorer = scorer
        self.pset = scorer.pset
        self.metric = scorer.metric
        self.n_inputs = scorer.n_inputs
        self.n_outputs = scorer.n_outputs
        self.n_cases = scorer.n_cases

    def _with_scorer(self, scorer: ScorerT) -> Self:
        other = copy.copy(self)
        other._objectives = dataclasses.replace(self._objectives, scale=1.0)
        other._adopt(scorer)
        return other

    @property
    def work(self) -> Work:
        """Counts of `individuals`, `duplicates`, `nodes` and executed `operations`."""
        return self._scorer.work

    @property
    def threads(self) -> int | None:
        """The most threads to use, or None for the cores available to the process."""
        return self._scorer.threads

    @threads.setter
    def threads(self, threads: int | None) -> None:
        self._scorer.threads = threads

    @property
    def parsimony(self) -> float:
        """How much each node worsens the metric."""
        return self._objectives.parsimony

    @parsimony.setter
    def parsimony(self, parsimony: float) -> None:
        self._objectives = dataclasses.replace(self._objectives, parsimony=parsimony)

    def __call__(self, individual: Individual) -> tuple[float, ...]:
        """Evaluate one individual.

        :param individual: A tree, or a list of trees.
        :return: Its fitness, with a value for each of `objectives`.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> double = gp.PrimitiveTree.from_string("add(x0, x0)", pset)
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4], objectives=("metric", "size"))(double)
        (0.0, 3.0)
        """
        return self.evaluate_many([individual])[0]

    def evaluate_many(self, individuals: Iterable[Individual]) -> list[tuple[float, ...]]:
        """Evaluate individuals together, which is much faster than one by one.

        A subclass may override this. Single calls, the maps and `eaNeat` all go through it then.

        :param individuals: Trees, or lists of trees.
        :return: The fitness of each.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> trees = [gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "add(x0, x0)")]
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4], metric="mae").evaluate_many(trees)
        [(1.5,), (0.0,)]
        """
        individuals = list(individuals)
        weights = known_weights(individuals[0]) if individuals else ()
        columns = fitness_columns(self, self._scorer.pack(individuals), weights, score_map.get())
        return list(zip(*[column.tolist() for column in columns], strict=True))

    def predict(self, individual: Individual, inputs: Any = None) -> Array:
        """Run one individual.

        :param individual: A tree, or a list of trees.
        :param inputs: Cases x arguments. By default, the evaluator's own cases.
        :return: The output for each case; with several outputs, cases x outputs.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> square = gp.PrimitiveTree.from_string("mul(x0, x0)", pset)
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4]).predict(square, [3, 4]).tolist()
        [9.0, 16.0]
        """
        outputs: Array = self.predict_many([individual], inputs)[0]
        return outputs

    def predict_many(self, individuals: Iterable[Individual], inputs: Any = None) -> Array:
        """Run individuals together.

        :param individuals: Trees, or lists of trees.
        :param inputs: Cases x arguments. By default, the evaluator's own cases.
        :return: Individuals x cases; with several outputs, individuals x cases x outputs.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> trees = [gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "add(x0, x0)")]
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4]).predict_many(trees).tolist()
        [[1.0, 2.0], [2.0, 4.0]]
        """
        outputs = self._scorer.predict(self._scorer.pack(individuals), inputs)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs.transpose(0, 2, 1)

    def case_errors(self, individuals: Iterable[Individual]) -> Array:
        """Find each individual's error in each case.

        :param individuals: Trees, or lists of trees.
        :return: Individuals x cases, in which lower is better.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> tree = gp.PrimitiveTree.from_string("x0", pset)
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4]).case_errors([tree]).tolist()
        [[1.0, 2.0]]
        """
        scorer = self._scorer
        return scorer.case_errors(scorer.pack(individuals))

    def draw_batch(self) -> Self:
        """Draw `batch_size` different cases, seeded by `random`, as `eaNeat` does each generation.

        :return: The same evaluator on those cases. Counts of errors or hits are scaled up to all
            the cases. Without a `batch_size` below the number of cases, the evaluator itself.

        >>> import deap_neat as dn
        >>> pset = dn.primitives.koza_set(1)
        >>> dn.NumericEvaluator(pset, range(100), range(100), batch_size=10).draw_batch().n_cases
        10
        """
        return batch_of(self, random)

    def explain(self) -> str:
        """Say how each primitive runs.

        :return: A line for each, with the reason if it is called in Python.

        >>> import deap_neat as dn
        >>> pset = dn.primitives.function_set(1, ["add"])
        >>> dn.NumericEvaluator(pset, [1, 2], [2, 4]).explain()
        'add: fast, compiled to add'
        """
        return self._scorer.explain()


def scorer_of[ScorerT: Scorer](evaluator: Evaluator[ScorerT]) -> ScorerT:
    """The packed side of an evaluator."""
    return evaluator._scorer


def known_weights(individual: Individual) -> Sequence[float]:
    """The weights of an individual's fitness; none if it has no fitness, or they have no length."""
    weights: Any = getattr(getattr(individual, "fitness", None), "weights", None)
    return weights if hasattr(weights, "__len__") else ()


def fitness_columns(
    evaluator: Evaluator[Any], forest: Forest, weights: Sequence[float], score: ScoreMap
) -> list[Array]:
    """The values of each objective, for packed individuals whose fitness has these weights."""
    scorer = evaluator._scorer
    return evaluator._objectives.columns(scorer, score(scorer, forest), forest, weights)


def perfect_scores(evaluator: Evaluator[Any]) -> list[float]:
    """For each objective, a perfect tree's value if it is to be maximised, and 0 if not."""
    perfect = evaluator._scorer.perfect_score * evaluator._objectives.scale
    return [perfect if name == "metric" else 0.0 for name in evaluator.objectives]


def has_batches(evaluator: Evaluator[Any]) -> bool:
    return evaluator.batch_size is not None and evaluator.batch_size < evaluator.n_cases


def batch_of[EvaluatorT: Evaluator[Any]](evaluator: EvaluatorT, rng: Rng) -> EvaluatorT:
    """See `Evaluator.draw_batch`."""
    if not has_batches(evaluator):
        return evaluator
    scorer = evaluator._scorer
    cases = scorer.draw_cases(evaluator.batch_size, new_generator(rng))
    return on_cases_of(evaluator, scorer.subset(cases))


def on_cases_of[EvaluatorT: Evaluator[Any]](evaluator: EvaluatorT, subset: Scorer) -> EvaluatorT:
    """The evaluator on a subset of its scorer's cases. Counts are scaled up to all of those."""
    batch = evaluator._with_scorer(subset)
    if subset.is_count:
        scale = evaluator._objectives.scale * evaluator.n_cases / subset.n_cases
        batch._objectives = dataclasses.replace(batch._objectives, scale=scale)
    return batch


def evaluator_behind(function: object) -> Evaluator[Any] | None:
    """The evaluator that `function` is, or merely forwards to."""
    while type(function) is functools.partial and not function.args and not function.keywords:
        function = function.func
    return function if isinstance(function, Evaluator) else None


def overrides(evaluator: Evaluator[Any], method: str) -> bool:
    """Whether a subclass, or an assignment to the instance, has replaced one of our methods."""
    replaced = getattr(type(evaluator), method) is not getattr(Evaluator, method)
    return replaced or method in vars(evaluator)
