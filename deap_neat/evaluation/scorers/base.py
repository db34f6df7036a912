"""What all scorers have in common: from packed trees, through programs, to a metric."""

import abc
import copy
import functools
import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from deap_neat.kernels.allocator import expect_large_buffers
from deap_neat.kernels.jit import Array
from deap_neat.kernels.threads import available_threads
from deap_neat.machine import interpreter, lowering, stepwise
from deap_neat.machine.columns import Columns
from deap_neat.machine.interpreter import Outcome
from deap_neat.machine.metric_summary import Summary, metrics_of
from deap_neat.machine.programs import Programs
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.single import Plan, Runner
from deap_neat.tracing.bindings import Binding
from deap_neat.tracing.watch import Watch
from deap_neat.trees import packing
from deap_neat.trees.constants import Plain
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Individual, Kind, Pset, Vocabulary, vocabulary_of

#: A function that gives the metric of each individual of a forest.
Score = Callable[[Forest], Array]

_CALLS_WITHOUT_RUNNER = 12  # making a runner takes as long as so many batches of one
_MOST_RUNNER_BYTES = 2**20  # of a column; on more, the cost of a batch hardly shows


class Translation(NamedTuple):
    """How a primitive runs."""

    recipe: Recipe
    explanation: str
    bindings: Sequence[Binding] = ()  # the variables that the recipe depends on
    call: stepwise.PythonCall | None = None  # for a primitive that has to be called in Python


@dataclass
class Work:
    """Counts since an evaluator was made.

    `duplicates` are the individuals that were not run, because they equalled another in their
    batch. `operations` are the trees' instructions executed, per case: fewer than their function
    nodes where they share subtrees, fail early, or ignore inputs of a full truth table.
    """

    individuals: int = 0
    duplicates: int = 0
    nodes: int = 0
    operations: float = 0


class Compiled(NamedTuple):
    """A primitive set, made ready for the machine. The dicts are by code."""

    vocabulary: Vocabulary
    translations: dict[int, Translation]
    table: lowering.RecipeTable
    watch: Watch | None  # over the translations' variables, if they have any
    calls: dict[int, stepwise.PythonCall]


class Scorer(abc.ABC):
    """A primitive set, a metric, and a copy of some cases. Several threads may use one scorer.

    With several outputs, an individual is a list with a tree for each. With a list of psets, the
    trees after the outputs are ADFs, as in `gp.compileADF`.
    """

    columns: Columns
    n_cases: int
    n_outputs: int
    is_float = False
    #: Whether the metric is a sum over the cases, and not a mean.
    is_count = False
    _n_single_calls = 0

    def __init__(
        self, pset: Pset, metric: Any, maximised: bool | None, threads: int | None
    ) -> None:
        """`maximised` is None for a user's metric, whose direction is unknown."""
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
        expect_large_buffers()
        self.pset = pset
        self.metric = metric
        self.maximised = maximised
        self.threads = threads
        self.n_inputs = len(vocabulary_of(pset).psets[0].arguments)
        self.work = Work()
        self._compiled: Compiled | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached or counted, so that a scorer always pickles alike."""
        state = {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}
        return state | {"_compiled": None, "work": Work()}

    def _sibling(self) -> Self:
        """A copy to give other cases to. It shares the compiled primitives."""
        sibling = copy.copy(self)
        sibling._compiled = self._compiled
        return sibling

    # Scoring

    def pack(self, individuals: Iterable[Individual]) -> Forest:
        return packing.pack(vocabulary_of(self.pset), list(individuals), self.encode)

    def score(self, forest: Forest, score_distinct: Score | None = None) -> Array:
        """The metric of each packed individual. Equal ones are run once, by `score_distinct`."""
        n = len(forest)
        if not n:
            return np.empty(0)
        distinct, copies = forest.distinct() if n > 1 else (forest, None)
        self.work.individuals += n
        self.work.duplicates += n - len(distinct)
        self.work.nodes += len(forest.nodes)
        scores = (score_distinct or self.score_distinct)(distinct)
        return scores if distinct is forest else scores[copies]

    def score_distinct(self, forest: Forest) -> Array:
        """The metric of each packed individual, with no search for duplicates."""
        return self._score(self.lower(forest))

    @property
    def is_pure(self) -> bool:
        """Whether no code of the user's runs, so that a tree always gets the same score."""
        return not (self.compiled().calls or callable(self.metric))

    def explain(self) -> str:
        """A line on how each primitive runs."""
        compiled = self.compiled()
        lines = []
        for code, entry in enumerate(compiled.vocabulary.entries):
            if entry.kind == Kind.ADF:
                lines.append(f"{entry.name}: ADF, inlined")
            elif entry.kind == Kind.FUNCTION:
                lines.append(f"{entry.name}: {compiled.translations[code].explanation}")
        return "\n".join(dict.fromkeys(lines))

    # Cases

    def subset(self, cases: Array) -> Self:
        """The same scorer on some of its cases. Its work is counted with this one's."""
        subset = copy.copy(self)
        vars(subset).update(vars(self))  # with the counts of work, and the cached reductions
        for name in "_summary", "_idle_runners", "_n_single_calls":
            vars(subset).pop(name, None)
        subset._keep_cases(cases)
        return subset

    def also_for(self, inputs: Any) -> Self:
        """The same scorer, whose programs are right also on these other inputs. That takes more
        only where they hold ints that are too long for a float."""
        return self

    def draw_cases(self, n: int, generator: np.random.Generator) -> Array:
        """The numbers of n different random cases, in ascending order."""
        return np.sort(generator.choice(self.n_cases, n, replace=False, shuffle=False))

    def digest(self) -> str:
        """A checksum of the cases, which is the same on every machine."""
        checksum = hashlib.sha256()
        for array in self._case_arrays():
            checksum.update(np.ascontiguousarray(array).data)
        return checksum.hexdigest()

    def _case_arrays(self) -> list[Array]:
        columns = self.columns.inputs + self.columns.extras
        return [column.memory[: self.n_cases] for column in columns]

    def _keep_cases(self, cases: Array) -> None:
        self.columns = self.columns.take(cases)
        self.n_cases = len(cases)

    # From trees to programs

    def compiled(self) -> Compiled:
        """The recipes, made again if the pset or a global that a primitive reads has changed."""
        vocabulary = vocabulary_of(self.pset)
        compiled = self._compiled
        if (
            compiled is None
            or compiled.vocabulary is not vocabulary
            or (compiled.watch and not compiled.watch.holds())
        ):
            compiled = self._compiled = self._compile(vocabulary)
        return compiled

    def _compile(self, vocabulary: Vocabulary) -> Compiled:
        if any(len(pset.arguments) != self.n_inputs for pset in vocabulary.psets[: self.n_outputs]):
            raise ValueError(f"the primitive set of every output needs {self.n_inputs} arguments")
        translations = {}
        for code, entry in enumerate(vocabulary.entries):
            if entry.kind == Kind.ADF:
                _check_adf(vocabulary, entry)
            elif entry.kind == Kind.FUNCTION:
                translations[code] = self._translate(code, entry)
            elif entry.kind == Kind.NAMED:
                translations[code] = self._translate_named_constant(entry)
            elif entry.kind == Kind.LITERAL and entry.node is not None:
                self.encode([entry.node.value])  # refuses a constant that is out of place
        recipes: list[Recipe | None] = [None] * len(vocabulary.entries)
        for code, translation in translations.items():
            recipes[code] = translation.recipe
        table = lowering.RecipeTable.of(recipes, self.is_float, self._encode_step)
        bindings = [binding for each in translations.values() for binding in each.bindings]
        return Compiled(
            vocabulary,
            translations,
            table.with_terminals(vocabulary),
            watch=Watch(bindings) if bindings else None,
            calls={code: each.call for code, each in translations.items() if each.call},
        )

    def _translate_named_constant(self, entry: Entry) -> Translation:
        try:
            encoded = self.encode([entry.meaning])
        except ValueError as error:
            raise ValueError(f"terminal {entry.name!r}: {error}") from None
        return Translation(Recipe.of_constant(encoded.item()), "constant")

    def expand(self, forest: Forest, traceable: bool = False) -> lowering.Graphs:
        """See `lowering.expand`."""
        compiled = self.compiled()
        n_psets = len(compiled.vocabulary.psets)
        expected = max(n_psets, self.n_outputs)
        if len(forest) and (forest.n_trees != expected or 1 < n_psets < expected):
            raise ValueError(
                f"with {self._describe_outputs()} and {n_psets} primitive sets, an individual "
                f"needs {expected} trees, not {forest.n_trees}"
            )
        return lowering.expand(compiled.table, forest, self.n_inputs, self.n_outputs, traceable)

    def _describe_outputs(self) -> str:
        return f"{self.n_outputs} outputs"

    def lower(self, forest: Forest) -> Programs:
        return lowering.allocate(self.expand(forest))

    # Running programs

    def run(
        self, programs: Programs, reduction: Reduction, columns: Columns, *parameters: Array
    ) -> Outcome:
        """Run each program and then the reduction. See `interpreter.run`."""
        threads = self.threads or available_threads()
        if calls := (self._compiled or self.compiled()).calls:
            outcome = stepwise.run(programs, calls, reduction, columns, threads, *parameters)
        else:
            outcome = interpreter.run(programs, reduction, columns, threads, *parameters)
        self.work.operations += outcome.n_executed
        return outcome

    def new_reduction(self, n_extras: int = 0) -> Reduction:
        return Reduction(self.n_outputs, n_extras, self.is_float, self._encode_step)

    def outputs(self, programs: Programs, columns: Columns) -> Array:
        """Programs x outputs x lanes."""
        return self.run(programs, self._storing_reduction, columns).stores

    @functools.cached_property
    def _storing_reduction(self) -> Reduction:
        reduction = self.new_reduction()
        for result in reduction.results:
            reduction.store(result)
        return reduction

    def _score(self, programs: Programs) -> Array:
        totals = self.run(programs, self._loss_reduction, self.columns).totals
        return metrics_of(self._summary, totals / self._summary.weight)

    # One individual at a time

    def score_one(self, individual: Individual) -> tuple[float, int, int] | None:
        """An individual's metric, size and depth, at far less cost than a batch of one. None if it
        needs a batch."""
        runner = self._take_runner(predicts=False)
        if runner is None:
            return None
        outcome = runner.run(individual, self.encode)
        self._idle_runners[False] = runner
        if outcome is None:
            return None
        metric, size, depth, n_executed = outcome
        work = self.work
        work.individuals += 1
        work.nodes += size
        work.operations += n_executed
        return metric, size, depth

    def predict_one(self, individual: Individual) -> Array | None:
        """Likewise for `predict` on the scorer's own cases."""
        runner = self._take_runner(predicts=True)
        if runner is None:
            return None
        outcome = runner.run(individual, self.encode)
        predictions = self._as_predictions(runner.stores) if outcome else None
        self._idle_runners[True] = runner
        self.work.operations += outcome[-1] if outcome else 0
        return predictions

    @functools.cached_property
    def _idle_runners(self) -> dict[bool, Runner]:
        """By whether they predict. A thread takes a runner out of here while it uses it."""
        return {}

    def _take_runner(self, predicts: bool) -> Runner | None:
        compiled = self.compiled()
        runner = self._idle_runners.pop(predicts, None)
        if runner is not None and runner.table is compiled.table:
            return runner
        self._n_single_calls += 1
        n_psets = len(compiled.vocabulary.psets)
        if (
            self._n_single_calls <= _CALLS_WITHOUT_RUNNER
            or self.columns.n_bytes > _MOST_RUNNER_BYTES
            or 1 < n_psets < self.n_outputs
            or not self.is_pure
        ):
            return None
        plan = self._plan(predicts)
        n_trees = max(n_psets, self.n_outputs)
        return plan and Runner(compiled.vocabulary, compiled.table, n_trees, self.columns, plan)

    def _plan(self, predicts: bool) -> Plan | None:
        """How a runner scores or predicts; None if every individual needs a batch."""
        reduction = self._storing_reduction if predicts else self._loss_reduction
        return Plan(self._plain_constants(), reduction, self._summary)

    # Constants

    @property
    def _encode_step(self) -> Callable[[list[Any]], Array]:
        """`encode` for the constants of recipes, which are the machine's own numbers."""
        return _as_doubles if self.is_float else _as_words

    def decode(self, values: Array) -> list[Any]:
        """The reverse of `encode`."""
        return list(values.view(np.float64 if self.is_float else np.uint64).tolist())

    @abc.abstractmethod
    def encode(self, constants: list[Any]) -> Array:
        """A tree's constants as 64-bit numbers; ValueError for one that is out of place."""

    @abc.abstractmethod
    def _plain_constants(self) -> Plain:
        """Those that a kernel can encode by itself, as `encode` would."""

    @abc.abstractmethod
    def predict(self, programs: Programs, inputs: Any) -> Array:
        """Programs x outputs x cases, on the scorer's own cases if `inputs` is None."""

    @abc.abstractmethod
    def case_errors(self, programs: Programs) -> Array:
        """Programs x cases, lower being better."""

    @abc.abstractmethod
    def residuals(self, programs: Programs) -> Array:
        """A row for each program, of how far each of its outputs is from its target."""

    @abc.abstractmethod
    def _translate(self, code: int, entry: Entry) -> Translation: ...

    @functools.cached_property
    @abc.abstractmethod
    def _loss_reduction(self) -> Reduction:
        """The reduction whose totals give the metric."""

    @functools.cached_property
    @abc.abstractmethod
    def _summary(self) -> Summary:
        """How they give it."""

    @abc.abstractmethod
    def _as_predictions(self, outputs: Array) -> Array:
        """A new array with a value for each of the scorer's cases in the place of its lanes."""


def _check_adf(vocabulary: Vocabulary, entry: Entry) -> None:
    if entry.meaning is None or len(vocabulary.psets[entry.meaning].arguments) != len(entry.args):
        raise ValueError(
            f"{entry.name!r} is an ADF: pass the list of psets that gp.compileADF takes, with each "
            "ADF after the sets that call it"
        )


def _as_doubles(values: list[Any]) -> Array:
    return np.array(values, np.float64)


def _as_words(values: list[Any]) -> Array:
    return np.array([value % 2**64 for value in values], np.uint64)


def check_metric(metric: Any, known: Collection[str]) -> None:
    if not isinstance(metric, str) or metric not in known:
        raise ValueError(f"metric must be one of {', '.join(known)}, not {metric!r}")
