"""An individual as a list of the machine's operations, which is what exports are written from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.kernels.jit import Array
from deap_neat.machine import lowering
from deap_neat.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.machine.operation import Lacking
from deap_neat.machine.programs import START, STOP
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.forest import Forest
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import vocabulary_of


class Shape(NamedTuple):
    n_inputs: int
    n_outputs: int


def shape_of(individual: Individual, pset: Pset) -> Shape:
    vocabulary = vocabulary_of(pset)
    n_outputs = 1 if vocabulary.has_adfs else len(trees_of(individual))
    return Shape(len(vocabulary.psets[0].arguments), n_outputs)


def names_of(pset: Pset, names: Sequence[str] | None) -> list[str]:
    """The given names for the arguments, or else the primitive set's own."""
    arguments = vocabulary_of(pset).psets[0].arguments
    if names is not None and len(names) != len(arguments):
        raise ValueError(f"there are {len(names)} names for {len(arguments)} arguments")
    return list(map(str, arguments if names is None else names))


def blank_scorer(individual: Individual, pset: Pset, type_: type = float) -> FloatScorer:
    """A scorer on one row of zeros: enough to turn the individual into a program."""
    shape = shape_of(individual, pset)
    inputs: Array = np.zeros((1, shape.n_inputs), type_)
    options = FloatOptions(calls="rows")  # a tree with such a primitive cannot be exported anyway
    return FloatScorer(pset, inputs, np.zeros((1, shape.n_outputs)), options=options)


def exporting_scorer(individual: Individual, pset: Pset) -> FloatScorer:
    """A blank scorer on floats; or on ints, for a tree that takes none, as a bitwise one."""
    scorer = blank_scorer(individual, pset)
    findings = scorer.expand(scorer.pack([individual])).findings
    return blank_scorer(individual, pset, int) if findings[0] & lowering.NO_RECIPE else scorer


def interpret[Value](
    scorer: Scorer,
    individual: Individual,
    inputs: Sequence[Value],
    constant: Callable[..., Value],
    apply: Callable[[str, list[Value]], Value],
) -> list[Value]:
    """Run an individual on values of any kind, and return its outputs. `constant` gives the value
    for a float or a word, and `apply` that for an operation's name and its operands."""
    forest = scorer.pack([individual])
    graphs, findings = scorer.expand(forest)
    if findings[0] & lowering.NO_RECIPE:
        raise _not_exportable(scorer, forest)
    program = lowering.allocate(graphs)
    code = program.code[program.spans[0, START] : program.spans[0, STOP]]
    names = list(opcodes(scorer.is_float))
    slots = dict(enumerate(inputs))
    for op, target, *operands, _, bits in code.tolist():
        if op == CONSTANT:
            slots[target] = constant(np.int64(bits).view(float).item() if scorer.is_float else bits)
        else:
            slots[target] = apply(names[op], [slots[slot] for slot in operands if slot != UNUSED])
    return [slots[slot] for slot in program.results[0].tolist()]


def _not_exportable(scorer: Scorer, forest: Forest) -> ValueError:
    compiled = scorer.compiled()
    for code in forest.nodes["code"].tolist():
        if code in compiled.calls:
            name = compiled.vocabulary.entries[code].name
            reason = compiled.translations[code].explanation
            return ValueError(f"{name!r} cannot be exported: {reason}")
    return ValueError(
        "the tree cannot be exported: a primitive gets a type that it does not take, or computes "
        "in one that is not bool, int64 or float64, as numpy.sin of a bool does"
    )


def exported[Value](form: Value | Lacking, op: str) -> Value:
    """An export from the operation's row of the table; ValueError if the row says it has none."""
    if isinstance(form, Lacking):
        raise ValueError(f"the tree needs the operation {op!r}, but {form.reason}")
    return form
