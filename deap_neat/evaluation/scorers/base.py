"""What all scorers have in common: from packed trees, through programs, to a metric."""

import abc
import copy
import functools
import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from deap_neat.evaluation.own_texts import check_node_text, check_tree_texts
from deap_neat.kernels.allocator import expect_large_buffers
from deap_neat.kernels.jit import Array
from deap_neat.machine import interpreter, lowering
from deap_neat.machine.columns import Column, Columns
from deap_neat.machine.interpreter import Outcome
from deap_neat.machine.metric_summary import Summary, metrics_of
from deap_neat.machine.programs import Programs
from deap_neat.machine.recipe import Recipe
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.variants import Expansion, Variant, VariantTable
from deap_neat.tracing.bindings import Binding, all_hold, distinct
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Entry, Kind, Vocabulary, vocabulary_of

#: A function that gives the metric of each individual of a forest.
Score = Callable[[Forest], Array]

# The outputs of individuals that run in Python wait for the machine in groups of at most this size.
_GROUP_BYTES = 2**22
_GROUP_SIZE = 128


class Translation(NamedTuple):
    """How a primitive runs, on arguments of its declared types."""

    recipe: Recipe | None  # None if it has to be called in Python
    explanation: str
    bindings: Sequence[Binding] = ()  # the variables that the recipe depends on


class Batch(NamedTuple):
    """Programs, and the columns that they run on."""

    programs: Programs
    columns: Columns

    def take(self, chosen: Array) -> Batch:
        return Batch(self.programs.take(chosen), self.columns)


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


class Compiled:
    """A primitive set, made ready for the machine. As it stands, all values have one type."""

    def __init__(self, vocabulary: Vocabulary, translations: dict[int, Translation]) -> None:
        self.vocabulary = vocabulary
        #: By code, for each function and each named constant.
        self.translations = translations
        #: The codes of the primitives that are called in Python.
        self.calls = [code for code, each in translations.items() if each.recipe is None]
        bindings = [binding for each in translations.values() for binding in each.bindings]
        functions = (entry.node for entry in vocabulary.entries if entry.kind == Kind.FUNCTION)
        self.bindings = distinct([*bindings, *(Binding.of(node, "seq") for node in functions)])

    @functools.cached_property
    def _table(self) -> VariantTable:
        def variant_of(code: int, types: object) -> Variant:
            return Variant(self.translations[code].recipe)

        return VariantTable(self.vocabulary, variant_of, [None], _as_words)

    def expand(
        self, forest: Forest, columns: Any, n_outputs: int, traceable: bool = False
    ) -> Expansion:
        """See `lowering.expand`."""
        return self._table.expand(forest, [None] * len(columns.inputs), n_outputs, traceable)

    def needs_python(self, expansion: Expansion, columns: Any) -> Array:
        """The mask of the individuals whose graphs may not give their outputs on these columns."""
        return expansion.findings >= lowering.INEXACT

    def outputs_in_python(self, individual: Forest, columns: Any, n_outputs: int) -> Array:
        """Outputs x lanes, for a forest's only individual, which needs Python."""
        raise NotImplementedError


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
        individuals = list(individuals)
        check_tree_texts(individuals)
        return packing.pack(vocabulary_of(self.pset), individuals, self.encode)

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
        return self.apply(self._score, forest)

    @property
    def is_pure(self) -> bool:
        """Whether no code of the user's runs, so that a tree always gets the same score."""
        return not (self.compiled().calls or callable(self.metric))

    @property
    def perfect_score(self) -> float:
        """The greatest value of a metric that is maximised; 0 for any other."""
        return self._summary.best if self.maximised else 0.0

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
        vars(subset).pop("_summary", None)
        subset._keep_cases(cases)
        return subset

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
        """The recipes, made again if the pset or a variable that a primitive reads has changed."""
        vocabulary = vocabulary_of(self.pset)
        compiled = self._compiled
        if (
            compiled is None
            or compiled.vocabulary is not vocabulary
            or not all_hold(compiled.bindings)
        ):
            self._check(vocabulary)
            compiled = self._compiled = self._compile(vocabulary)
        return compiled

    def _check(self, vocabulary: Vocabulary) -> None:
        """Refuse psets that do not fit the cases, or whose nodes mean more than they seem to."""
        if any(len(pset.arguments) != self.n_inputs for pset in vocabulary.psets[: self.n_outputs]):
            raise ValueError(f"the primitive set of every output needs {self.n_inputs} arguments")
        for entry in vocabulary.entries:
            check_node_text(entry)
            if entry.kind == Kind.ADF:
                _check_adf(vocabulary, entry)
            elif entry.kind == Kind.NAMED:
                self._check_named_constant(entry)
            elif entry.kind == Kind.LITERAL and entry.node is not None:
                self.encode([entry.node.value])

    def _check_named_constant(self, entry: Entry) -> None:
        try:
            self.encode([entry.meaning])
        except ValueError as error:
            raise ValueError(f"terminal {entry.name!r}: {error}") from None

    def expand(
        self, forest: Forest, columns: Columns | None = None, traceable: bool = False
    ) -> Expansion:
        """The individuals' graphs, for the scorer's own columns or others."""
        compiled = self.compiled()
        n_psets = len(compiled.vocabulary.psets)
        expected = max(n_psets, self.n_outputs)
        if len(forest) and (forest.n_trees != expected or 1 < n_psets < expected):
            raise ValueError(
                f"with {self._describe_outputs()} and {n_psets} primitive sets, an individual "
                f"needs {expected} trees, not {forest.n_trees}"
            )
        return compiled.expand(forest, columns or self.columns, self.n_outputs, traceable)

    def _describe_outputs(self) -> str:
        return f"{self.n_outputs} outputs"

    # Running individuals

    def apply(
        self,
        compute: Callable[..., Array],
        forest: Forest,
        *parameters: Array,
        columns: Columns | None = None,
    ) -> Array:
        """A row for each individual, from `compute(batch, *parameters)` on parts of the forest.

        Each of the parameters has a row for each individual. Those that need Python are run first,
        and get programs that only read their outputs.
        """
        columns = columns or self.columns
        expansion = self.expand(forest, columns)
        compiled = self._compiled or self.compiled()
        batch = Batch(lowering.allocate(expansion.graphs), columns)
        is_slow = compiled.needs_python(expansion, columns)
        if not np.count_nonzero(is_slow):
            return compute(batch, *parameters)
        fast = np.flatnonzero(~is_slow)
        part = compute(batch.take(fast), *(each[fast] for each in parameters))
        results = np.empty((len(forest), *part.shape[1:]), part.dtype)
        results[fast] = part
        slow = np.flatnonzero(is_slow)
        size = min(max(_GROUP_BYTES // (columns.n_bytes * self.n_outputs or 1), 1), _GROUP_SIZE)
        for group in np.split(slow, range(size, len(slow), size)):
            batch = self._run_in_python(compiled, forest, group, columns)
            results[group] = compute(batch, *(each[group] for each in parameters))
        return results

    def _run_in_python(
        self, compiled: Compiled, forest: Forest, chosen: Array, columns: Columns
    ) -> Batch:
        outputs = []
        for i in range(len(chosen)):
            individual = forest.take(chosen[i : i + 1])
            values = compiled.outputs_in_python(individual, columns, self.n_outputs)
            with np.errstate(over="ignore"):
                outputs += [Column.of(output, columns.dtype) for output in values]
            self.work.operations += np.count_nonzero(individual.nodes["arity"])
        done = Columns(outputs, columns.extras, columns.n_lanes, columns.dtype)
        return Batch(Programs.reading(len(chosen), self.n_outputs), done)

    def run(self, batch: Batch, reduction: Reduction, *parameters: Array) -> Outcome:
        """Run each program and then the reduction. See `interpreter.run`."""
        programs, columns = batch
        outcome = interpreter.run(programs, reduction, columns, self.threads, *parameters)
        self.work.operations += outcome.n_executed
        return outcome

    def stores(
        self,
        reduction: Reduction,
        forest: Forest,
        *parameters: Array,
        columns: Columns | None = None,
    ) -> Array:
        """Individuals x the reduction's stores x lanes."""

        def compute(batch: Batch, *some: Array) -> Array:
            return self.run(batch, reduction, *some).stores

        return self.apply(compute, forest, *parameters, columns=columns)

    def new_reduction(self, n_extras: int = 0) -> Reduction:
        encode = as_doubles if self.is_float else _as_words
        return Reduction(self.n_outputs, n_extras, self.is_float, encode)

    def outputs(self, forest: Forest, columns: Columns | None = None) -> Array:
        """Individuals x outputs x lanes."""
        return self.stores(self._storing_reduction, forest, columns=columns)

    @functools.cached_property
    def _storing_reduction(self) -> Reduction:
        reduction = self.new_reduction()
        for result in reduction.results:
            reduction.store(result)
        return reduction

    def _score(self, batch: Batch) -> Array:
        totals = self.run(batch, self._loss_reduction).totals
        return metrics_of(self._summary, totals / self._summary.weight)

    # What a subclass defines

    @abc.abstractmethod
    def encode(self, constants: list[Any]) -> Array:
        """A tree's constants as 64-bit numbers; ValueError for one that is out of place."""

    @abc.abstractmethod
    def decode(self, values: Array) -> list[Any]:
        """The reverse of `encode`."""

    @abc.abstractmethod
    def predict(self, forest: Forest, inputs: Any) -> Array:
        """Individuals x outputs x cases, on the scorer's own cases if `inputs` is None."""

    @abc.abstractmethod
    def case_errors(self, forest: Forest) -> Array:
        """Individuals x cases, lower being better."""

    @abc.abstractmethod
    def residuals(self, forest: Forest) -> Array:
        """A row for each individual, of how far each of its outputs is from its target."""

    @abc.abstractmethod
    def _compile(self, vocabulary: Vocabulary) -> Compiled: ...

    @functools.cached_property
    @abc.abstractmethod
    def _loss_reduction(self) -> Reduction:
        """The reduction whose totals give the metric."""

    @functools.cached_property
    @abc.abstractmethod
    def _summary(self) -> Summary:
        """How they give it."""


def _check_adf(vocabulary: Vocabulary, entry: Entry) -> None:
    if entry.meaning is None or len(vocabulary.psets[entry.meaning].arguments) != len(entry.args):
        raise ValueError(
            f"{entry.name!r} is an ADF: pass the list of psets that gp.compileADF takes, with each "
            "ADF after the sets that call it"
        )


def as_doubles(values: list[Any]) -> Array:
    return np.array(values, np.float64)


def _as_words(values: list[Any]) -> Array:
    return np.array([value % 2**64 for value in values], np.uint64)


def check_metric(metric: Any, known: Collection[str]) -> None:
    if not isinstance(metric, str) or metric not in known:
        raise ValueError(f"metric must be one of {', '.join(known)}, not {metric!r}")
