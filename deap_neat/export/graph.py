"""An individual as a list of the machine's operations, which is what exports are written from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.evaluation.machine.interpreter import START, STOP
from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Individual, Pset, vocabulary_of


def shape_of(individual: Individual, pset: Pset) -> tuple[int, int]:
    """Its numbers of inputs and of outputs."""
    vocabulary = vocabulary_of(pset)
    return len(vocabulary.psets[0].arguments), 1 if vocabulary.has_adfs else len(
        trees_of(individual)
    )


def names_of(pset: Pset, names: Sequence[str] | None) -> list[str]:
    arguments = vocabulary_of(pset).psets[0].arguments
    if names is not None and len(names) != len(arguments):
        raise ValueError(f"there are {len(names)} names for {len(arguments)} arguments")
    return list(map(str, arguments if names is None else names))


def interpret(
    scorer: Scorer, individual: Individual, inputs: Sequence[Any], apply: Callable[..., Any]
) -> list[Any]:
    """The outputs, where `apply(op, *operands)` gives the value of each operation, and
    `apply("constant", number)` that of a constant."""
    program, names = (
        scorer.lower(scorer.pack([individual])),
        list(opcodes(scorer.is_float)),
    )
    code = program.code[program.spans[0, START] : program.spans[0, STOP]]
    if len(calls := code["bits"][code["op"] == names.index("python_call")]):
        vocabulary, translations, *_ = scorer.compiled()
        name = vocabulary.entries[calls[0]].name
        raise ValueError(f"{name!r} cannot be exported: {translations[calls[0]].explanation}")
    slots: dict[int, Any] = dict(enumerate(inputs))
    for op, target, *operands, _, bits in code.tolist():
        if op == CONSTANT:
            slots[target] = apply(
                "constant", np.int64(bits).view(float).item() if scorer.is_float else bits
            )
        else:
            slots[target] = apply(names[op], *(slots[slot] for slot in operands if slot != UNUSED))
    return [slots[slot] for slot in program.results[0].tolist()]


def looked_up(table: Mapping[str, Any], op: str, form: str) -> Any:
    if op not in table:
        raise ValueError(f"the tree needs the operation {op!r}, which {form} lacks")
    return table[op]
