"""What a run has learnt of how trees behave: a sample of calls, and a surrogate that rests on it.

Both are renewed each time the run has doubled in length, since better trees meet other inputs.
"""

import copy
import functools
import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from deap_neat.compiling.recording import Call, calls_during
from deap_neat.evolution.population import Population
from deap_neat.json_files import values
from deap_neat.kernels.jit import Array
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.surrogate import RUN_LENGTH, Surrogate
from deap_neat.toolbox import individuals
from deap_neat.toolbox.sampled_trees import N_OUTPUTS, SampledTrees
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Vocabulary

#: Rows of arguments, or a function from an individual to numbers; None if calls are to be recorded.
Behaviour = Sequence[Call] | Callable[[Individual], Any] | None

#: So many of the best individuals are evaluated again, to record their calls.
N_RECORDED = 3
_MOST_ELEMENTS = 2**14  # in the arrays of a sample, unless one call has more
_MOST_ARRAY_CALLS = 32  # since each gives a whole run of outputs


class Host(Protocol):
    """What is needed of a `ToolboxRun`."""

    toolbox: Any

    @property
    def pset(self) -> Pset: ...

    @property
    def behaviour(self) -> Behaviour: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    def rank(self, population: Population) -> Ranking: ...

    def individuals(self, population: Population, chosen: Array) -> list[Individual]: ...


class Experience:
    """It belongs to one population, and one `evaluate`."""

    def __init__(self) -> None:
        self._n_evaluations = 0
        self.forget()

    def forget(self) -> None:
        self._surrogate: Surrogate | None = None
        self._samples: list[list[Call]] = []  # the recorded calls of each tree
        self._sampled_trees: SampledTrees | None = None
        self._n_born = 0
        self._renewal = 0  # when so many individuals have been born

    def take_count(self) -> int:
        """The evaluations that were made to record calls, since this was last called."""
        count = self._n_evaluations
        self._n_evaluations = 0
        return count

    def count_births(self, n: int) -> None:
        self._n_born += n

    def surrogate(self, run: Host, population: Population) -> Surrogate:
        """It is made anew from the evaluated population, if that is due."""
        if self._surrogate is not None and self._n_born < self._renewal:
            return self._surrogate
        if run.behaviour is None:
            self._record(run, population)
        outputs = self.outputs(run, population)
        if np.isnan(outputs).all():
            raise ValueError(
                "no tree gives a number on the sample of calls. Pass `behaviour=` to "
                "deap_neat.register: rows of arguments, or a function from an individual to numbers"
            )
        self._surrogate = Surrogate.of(outputs, population.costs)
        self._n_born = max(self._n_born, len(population))
        self._renewal = 2 * self._n_born
        return self._surrogate

    def learn(self, run: Host, offspring: Population) -> None:
        if self._surrogate is not None and len(offspring):
            self._surrogate = self._surrogate.with_more(
                self.outputs(run, offspring), offspring.costs
            )

    def outputs(self, run: Host, population: Population) -> Array:
        """Individuals x the numbers that are their behaviour."""
        behaviour = run.behaviour
        if callable(behaviour):
            members = run.individuals(population, np.arange(len(population)))
            return _as_rows(list(map(behaviour, members)))
        if self._sampled_trees is None:
            n_functions = 1 if run.vocabulary.has_adfs else population.forest.n_trees
            samples = self._samples if behaviour is None else [behaviour] * n_functions
            self._sampled_trees = SampledTrees(run.pset, samples)
        return self._sampled_trees(population.forest)

    def _record(self, run: Host, population: Population) -> None:
        toolbox = run.toolbox
        best = run.individuals(population, run.rank(population).order[:N_RECORDED])
        clones = individuals.fresh_clones(best, copy.deepcopy)
        individuals.give_own_constants(clones)
        record = functools.partial(_calls_of, toolbox.evaluate)
        recorded = list(toolbox.map(record, clones))
        self._n_evaluations += len(clones)
        by_tree = list(zip(*recorded, strict=True))[: 1 if run.vocabulary.has_adfs else None]
        samples = [_thinned(_distinct(itertools.chain(*each))) for each in by_tree]
        if all(samples):
            self._samples = samples
            self._sampled_trees = None
        elif not self._samples:
            raise ValueError(
                "no behaviour could be recorded: `evaluate` did not call each of an individual's "
                "trees, from deap_neat.compile, on numbers or numpy arrays. Pass `behaviour=` to "
                "deap_neat.register: rows of arguments, or a function from an individual to numbers"
            )

    # Checkpoints

    def encode(self) -> Any:
        """As JSON; None if nothing has been learnt."""
        if self._surrogate is None:
            return None
        return values.encode([list(self._surrogate), self._samples, self._n_born, self._renewal])

    @classmethod
    def decode(cls, data: Any) -> Experience:
        experience = cls()
        if data is not None:
            arrays, experience._samples, n_born, renewal = values.decode(data)
            experience._surrogate = Surrogate(*arrays).checked()
            experience._n_born = int(n_born)
            experience._renewal = int(renewal)
        return experience


def checked_behaviour(behaviour: Any, n_arguments: set[int]) -> Behaviour:
    """A function as it is, and rows as a list of calls. `n_arguments` has those of each tree."""
    if behaviour is None or callable(behaviour):
        return behaviour  # type: ignore[no-any-return]
    rows = behaviour.to_numpy(object) if hasattr(behaviour, "to_numpy") else behaviour
    rows = rows.tolist() if isinstance(rows, np.ndarray) and rows.ndim <= 2 else rows
    rows = rows if isinstance(rows, Iterable) else []
    calls = [tuple(row) if isinstance(row, tuple | list | np.ndarray) else (row,) for row in rows]
    if not calls or len({*map(len, calls), *n_arguments}) > 1:
        raise ValueError(
            "behaviour must be a function from an individual to numbers, or rows with a value for "
            f"each argument of the trees, which take {' or '.join(map(str, sorted(n_arguments)))}"
        )
    return _thinned([calls[k : k + RUN_LENGTH] for k in range(0, len(calls), RUN_LENGTH)])


def _calls_of(evaluate: Callable[[Individual], Any], individual: Individual) -> list[Any]:
    return calls_during(functools.partial(evaluate, individual), trees_of(individual), RUN_LENGTH)


def _distinct(runs: Iterable[list[Call]]) -> list[list[Call]]:
    """On a table, every tree gets the same calls."""
    return list({pickle.dumps(run): run for run in runs}.values())


def _thinned(runs: list[list[Call]]) -> list[Call]:
    """The calls of some of the runs, spread evenly: enough for N_OUTPUTS, if they are small."""
    n_runs = min(len(runs), N_OUTPUTS // RUN_LENGTH)
    chosen = [runs[k * len(runs) // n_runs] for k in range(n_runs)]
    calls = [call for run in sorted(chosen, key=len, reverse=True) for call in run]
    arrays = (each for call in calls for each in call if isinstance(each, np.ndarray))
    n_elements = sum(array.size for array in arrays)
    if not n_elements:
        return calls
    return calls[:: math.ceil(max(n_elements / _MOST_ELEMENTS, len(calls) / _MOST_ARRAY_CALLS))]


def _as_rows(behaviours: list[Any]) -> Array:
    try:
        return np.array(behaviours, float).reshape(len(behaviours), -1)
    except (TypeError, ValueError) as error:
        raise ValueError("behaviour must give as many numbers for every individual") from error
