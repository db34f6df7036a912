"""What all evaluators have in common."""

import abc
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.machine import interpreter, lowering, stepwise
from deap_neat.evaluation.machine.columns import Columns
from deap_neat.evaluation.machine.interpreter import Outcome, Programs
from deap_neat.evaluation.machine.recipe import Recipe
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array
from deap_neat.kernels.threads import available_threads
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Individual, Kind, Pset, Vocabulary, vocabulary_of


class Translation(NamedTuple):
    """How a primitive runs. `is_current` tells whether the globals it read are unchanged."""

    recipe: Recipe
    explanation: str
    is_current: Callable[[], bool] | None = None
    call: stepwise.PythonCall | None = None


@dataclass
class Work:
    """Counts since the evaluator was made. `operations` are the trees' instructions executed, per
    case: fewer than their function nodes where they repeat each other, or fail early."""

    individuals: int = 0
    duplicates: int = 0
    nodes: int = 0
    operations: float = 0


class Compiled(NamedTuple):
    vocabulary: Vocabulary
    translations: dict[int, Translation]  # by code
    table: lowering.RecipeTable
    checks: list[Callable[[], bool]]
    calls: dict[int, stepwise.PythonCall]


class Evaluator(abc.ABC):
    """A fitness function that owns a copy of its cases. It may be called from several threads.

    With several outputs, an individual is a list with a tree for each. With a list of psets, the
    trees after the outputs are ADFs, as in `gp.compileADF`.
    """

    __slots__ = ("__dict__", "__weakref__", "_compiled", "work")  # DEAP copies only __dict__
    _compiled: Compiled | None
    columns: Columns
    n_cases: int
    n_outputs: int
    is_float = False

    def __init__(
        self,
        pset: Pset,
        metric: Any,
        maximised: bool | None,
        threads: int | None,
        check_direction: bool,
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
        self.pset, self.metric, self.maximised = pset, metric, maximised
        self.threads, self.check_direction = threads, check_direction
        self.n_inputs = len(vocabulary_of(pset).psets[0].arguments)
        self.work = Work()
        self._compiled = None

    def __getstate__(self) -> Any:
        """Without what is cached or counted, so that an evaluator always pickles alike."""
        own = {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}
        return own, {"_compiled": None, "work": Work()}

    def __call__(self, individual: Individual) -> tuple[float]:
        """The individual's fitness."""
        return self.evaluate_many([individual])[0]

    def evaluate_many(self, individuals: Iterable[Individual]) -> list[tuple[float]]:
        """The fitness of each individual."""
        return self.fitnesses(list(individuals), self.score)

    def predict(self, individual: Individual, inputs: Any = None) -> Array:
        """The individual's output for each case, or for each row of `inputs`. With several
        outputs, there is a column for each."""
        outputs = self._predict(self.lower(self.pack([individual])), inputs)
        return outputs[0] if self.n_outputs == 1 else outputs.T

    def case_errors(self, individuals: Iterable[Individual]) -> Array:
        """A matrix of individuals x cases in which lower is better, for lexicase selection."""
        return self._case_errors(self.lower(self.pack(individuals)))

    def explain(self) -> str:
        """A line on how each primitive runs."""
        vocabulary, translations, *_ = self.compiled()
        lines = [
            f"{entry.name}: "
            + ("ADF, inlined" if entry.kind == Kind.ADF else translations[code].explanation)
            for code, entry in enumerate(vocabulary.entries)
            if entry.kind in (Kind.FUNCTION, Kind.ADF)
        ]
        return "\n".join(dict.fromkeys(lines))

    def pack(self, individuals: Iterable[Individual]) -> Forest:
        """The individuals as flat arrays, for `score`."""
        return packing.pack(vocabulary_of(self.pset), list(individuals), self.encode)

    def fitnesses(
        self, individuals: list[Individual], score: Callable[[Forest], Array]
    ) -> list[tuple[float]]:
        """`evaluate_many`, with `score` standing in for this evaluator's own."""
        fitness = getattr(individuals[0], "fitness", None) if individuals else None
        weights = getattr(fitness, "weights", None) or (0,)
        scores = self.oriented(score(self.pack(individuals)), weights)
        return list(zip(scores.tolist(), strict=True))

    def oriented(self, scores: Array, weights: Sequence[float]) -> Array:
        """Scores for a fitness with these weights, of which the first is 0 if it is unknown."""
        is_checked = self.check_direction and self.maximised is not None and len(weights) == 1
        if is_checked and weights[0] and (weights[0] > 0) != self.maximised:
            raise ValueError(
                f"the metric {self.metric!r} is to be "
                f"{'maximised' if self.maximised else 'minimised'}, but the fitness weights are "
                f"{weights}. Change one of the two; or, if your own function transforms the "
                "result, pass check_direction=False"
            )
        if self.maximised is None:
            scores[~np.isfinite(scores)] = -np.inf if weights[0] > 0 else np.inf
        return scores

    def score(
        self, forest: Forest, score_distinct: Callable[[Forest], Array] | None = None
    ) -> Array:
        """The metric for each packed individual. Equal ones are run once, by `score_distinct`."""
        if not len(forest):
            return np.empty(0)
        distinct, copies = forest, None
        if len(forest) > 1:
            firsts = forest.first_copies()
            is_first = firsts == np.arange(len(forest))
            if not is_first.all():
                distinct = forest.take(np.flatnonzero(is_first))
                copies = (np.cumsum(is_first) - 1)[firsts]
        self.work.individuals += len(forest)
        self.work.duplicates += len(forest) - len(distinct)
        self.work.nodes += len(forest.nodes)
        scores = (score_distinct or self.score_distinct)(distinct)
        return scores if copies is None else scores[copies]

    def score_distinct(self, forest: Forest) -> Array:
        return self._score(self.lower(forest), forest)

    def compiled(self) -> Compiled:
        """The recipes, made again if the pset or a global that a primitive reads has changed."""
        vocabulary, compiled = vocabulary_of(self.pset), self._compiled
        if (
            not compiled
            or compiled.vocabulary is not vocabulary
            or not all(c() for c in compiled.checks)
        ):
            compiled = self._compiled = self._compile(vocabulary)
        return compiled

    def _compile(self, vocabulary: Vocabulary) -> Compiled:
        if any(len(pset.arguments) != self.n_inputs for pset in vocabulary.psets[: self.n_outputs]):
            raise ValueError(f"the primitive set of every output needs {self.n_inputs} arguments")
        translations = {}
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind == Kind.ADF:
                if entry.meaning is None or len(vocabulary.psets[entry.meaning].arguments) != len(
                    entry.args
                ):
                    raise ValueError(
                        f"{entry.name!r} is an ADF: pass the list of psets that gp.compileADF "
                        "takes, with each ADF after the sets that call it"
                    )
            elif entry.kind in (Kind.FUNCTION, Kind.NAMED):
                translations[code] = self._translation(vocabulary, code, entry)
            elif entry.kind == Kind.LITERAL and entry.node is not None:
                self.encode([entry.node.value])
        recipes = [
            translations[c].recipe if c in translations else None
            for c in range(len(vocabulary.entries))
        ]
        table = lowering.RecipeTable.of(recipes, self.is_float, self.encode_step).with_terminals(
            vocabulary
        )
        checks = [t.is_current for t in translations.values() if t.is_current]
        calls = {code: t.call for code, t in translations.items() if t.call}
        return Compiled(vocabulary, translations, table, checks, calls)

    def _translation(self, vocabulary: Vocabulary, code: int, entry: Entry) -> Translation:
        if entry.kind == Kind.FUNCTION:
            return self._translate(code, entry)
        context = vocabulary.psets[entry.scope].context
        value = context[entry.name]
        try:
            encoded = self.encode([value])
        except ValueError as error:
            raise ValueError(f"terminal {entry.name!r}: {error}") from None
        return Translation(
            Recipe.of_constant(encoded.item()), "constant", lambda: context[entry.name] is value
        )

    def expand(self, forest: Forest, traceable: bool = False) -> lowering.Graphs:
        compiled = self.compiled()
        n_psets = len(compiled.vocabulary.psets)
        expected = max(n_psets, self.n_outputs)
        if len(forest) and (forest.n_trees != expected or 1 < n_psets < expected):
            raise ValueError(
                f"with {self.n_outputs} outputs and {n_psets} primitive sets, an individual needs "
                f"{expected} trees, not {forest.n_trees}"
            )
        return lowering.expand(compiled.table, forest, self.n_inputs, self.n_outputs, traceable)

    def lower(self, forest: Forest) -> Programs:
        return lowering.allocate(self.expand(forest))

    def run(self, programs: Programs, tail: Tail, columns: Columns, *parameters: Array) -> Outcome:
        threads = self.threads or available_threads()
        if calls := (self._compiled or self.compiled()).calls:
            outcome = stepwise.run(programs, calls, tail, columns, threads, *parameters)
        else:
            outcome = interpreter.run(programs, tail, columns, threads, *parameters)
        self.work.operations += outcome.n_executed
        return outcome

    def new_tail(self, n_extras: int = 0) -> Tail:
        return Tail(self.n_outputs, n_extras, self.is_float, self.encode_step)

    def outputs(self, programs: Programs, columns: Columns) -> Array:
        """Programs x outputs x lanes."""
        tail = self.new_tail()
        for result in tail.results:
            tail.store(result)
        return self.run(programs, tail, columns).stores

    @property
    def encode_step(self) -> Callable[[list[Any]], Array]:
        """`encode` for the constants of recipes, which are the machine's own numbers."""
        return _as_doubles if self.is_float else _as_words

    def decode(self, values: Array) -> list[Any]:
        """The reverse of `encode`."""
        return values.view(np.float64 if self.is_float else np.uint64).tolist()  # type: ignore[no-any-return]

    @abc.abstractmethod
    def encode(self, constants: list[Any]) -> Array:
        """A tree's constants as 64-bit numbers; ValueError for one that is out of place."""

    @abc.abstractmethod
    def _translate(self, code: int, entry: Entry) -> Translation: ...

    @abc.abstractmethod
    def _score(self, programs: Programs, forest: Forest) -> Array: ...

    @abc.abstractmethod
    def _predict(self, program: Programs, inputs: Any) -> Array:
        """Outputs x cases."""

    @abc.abstractmethod
    def _case_errors(self, programs: Programs) -> Array: ...


def _as_doubles(values: list[Any]) -> Array:
    return np.array(values, np.float64)


def _as_words(values: list[Any]) -> Array:
    return np.array([value % 2**64 for value in values], np.uint64)


def check_metric(metric: Any, known: Collection[str]) -> None:
    if not isinstance(metric, str) or metric not in known:
        raise ValueError(f"metric must be one of {', '.join(known)}, not {metric!r}")
