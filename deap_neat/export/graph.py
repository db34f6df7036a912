"""An individual as a list of the machine's operations, which is what exports are written from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.machine.operation import Lacking
from deap_neat.machine.programs import START, STOP
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Individual, Pset, vocabulary_of

Value = TypeVar("Value")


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


def blank_scorer(individual: Individual, pset: Pset) -> FloatScorer:
    """A scorer on one row of zeros: enough to turn the individual into a program."""
    shape = shape_of(individual, pset)
    inputs = np.zeros((1, shape.n_inputs))
    options = FloatOptions(calls="rows")  # a tree with such a primitive cannot be exported anyway
    return FloatScorer(pset, inputs, np.zeros((1, shape.n_outputs)), options=options)


def interpret(
    scorer: Scorer,
    individual: Individual,
    inputs: Sequence[Value],
    constant: Callable[..., Value],
    apply: Callable[[str, list[Value]], Value],
) -> list[Value]:
    """Run an individual on values of any kind, and return its outputs. `constant` gives the value
    for a float or a word, and `apply` that for an operation's name and its operands."""
    program = scorer.lower(scorer.pack([individual]))
    code = program.code[program.spans[0, START] : program.spans[0, STOP]]
    python_calls = code["bits"][code["op"] == opcodes(scorer.is_float)["python_call"]]
    if len(python_calls):
        compiled = scorer.compiled()
        name = compiled.vocabulary.entries[python_calls[0]].name
        reason = compiled.translations[python_calls[0]].explanation
        raise ValueError(f"{name!r} cannot be exported: {reason}")
    names = list(opcodes(scorer.is_float))
    slots = dict(enumerate(inputs))
    for op, target, *operands, _, bits in code.tolist():
        if op == CONSTANT:
            slots[target] = constant(np.int64(bits).view(float).item() if scorer.is_float else bits)
        else:
            slots[target] = apply(names[op], [slots[slot] for slot in operands if slot != UNUSED])
    return [slots[slot] for slot in program.results[0].tolist()]


def exported(form: Value | Lacking, op: str) -> Value:
    """An export from the operation's row of the table; ValueError if the row says it has none."""
    if isinstance(form, Lacking):
        raise ValueError(f"the tree needs the operation {op!r}, but {form.reason}")
    return form
