"""What runs after every program, block by block: it reduces or stores the program's results."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.machine.instructions import INSTRUCTION, instruction, opcodes
from deap_neat.machine.recipe import Recipe, Ref, Step

Encode = Callable[[list[Any]], Array]  # constants, as the 64-bit values that instructions hold
FIRST_PARAMETER = -1  # the opcode that loads parameter 0; those of the others count down from it


class Reduction(Recipe):
    """Its slots count down from -1: extra columns, results, totals, stores, then temporaries."""

    def __init__(self, n_results: int, n_extras: int, is_float: bool, encode: Encode) -> None:
        super().__init__(n_extras + n_results)
        self.extras = self.args[:n_extras]
        self.results = self.args[n_extras:]
        self.totals: list[Ref] = []
        self.stores: list[Ref] = []
        self._is_float = is_float
        self._encode = encode

    def total(self, op: str, *operands: Ref) -> None:
        """Add a column to `Outcome.totals`: the sum of an operation over all lanes."""
        self.totals.append(self.emit(op, *operands, value=len(self.totals)))

    def store(self, ref: Ref) -> None:
        """Add a value to `Outcome.stores`."""
        self.stores.append(self.emit("store", ref, value=len(self.stores)))

    def parameter(self, index: int) -> Ref:
        """A number that `run` is given for each program."""
        return self.emit("parameter", value=index)

    @property
    def n_parameters(self) -> int:
        indices = (step.value for step in self.steps.values() if step.op == "parameter")
        return 1 + int(max(indices, default=-1))

    @functools.cached_property
    def code(self) -> Array:
        """The instructions. The reduction must not change once they have been read."""
        steps = self.needed(*self.totals, *self.stores)
        order = dict.fromkeys([*self.args, *self.totals, *self.stores, *steps])
        slots = {ref: -1 - position for position, ref in enumerate(order)}
        # Several results may be one slot, so none is known to be finished with before the end.
        needed_later = set(self.results) if len(self.results) > 1 else set()
        backwards: list[tuple[int, ...]] = []
        for ref, step in reversed(steps.items()):
            is_last = [not backwards or each not in needed_later for each in step.operands]
            last_uses = sum(last << k for k, last in enumerate(is_last))
            needed_later.update(step.operands)
            operands = [slots[each] for each in step.operands]
            bits = self._encode([step.value]).view(np.int64)[0] if step.op == "constant" else 0
            backwards.append(instruction(self._opcode(step), slots[ref], operands, bits, last_uses))
        return np.array(backwards[::-1], INSTRUCTION)

    def _opcode(self, step: Step) -> int:
        if step.op == "parameter":
            return FIRST_PARAMETER - int(step.value)
        return opcodes(self._is_float)[step.op]
