"""What runs after every program, block by block: it reduces or stores the program's results."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.evaluation.machine.instructions import INSTRUCTION, instruction, opcodes
from deap_neat.evaluation.machine.recipe import Recipe, Ref
from deap_neat.kernels.jit import Array

Encode = Callable[[list[Any]], Array]  # constants, as the 64-bit values that instructions hold


class Tail(Recipe):
    """Its slots count down from -1: extra columns, results, totals, stores, then temporaries."""

    def __init__(self, n_results: int, n_extras: int, is_float: bool, encode: Encode) -> None:
        super().__init__(n_extras + n_results)
        self.extras, self.results = self.args[:n_extras], self.args[n_extras:]
        self.totals: list[Ref] = []
        self.stores: list[Ref] = []
        self._is_float, self._encode = is_float, encode

    def total(self, reduction: str, *operands: Ref) -> None:
        self.totals.append(self.emit(reduction, *operands, value=len(self.totals)))

    def store(self, ref: Ref) -> None:
        self.stores.append(self.emit("store", ref, value=len(self.stores)))

    def parameter(self, index: int) -> Ref:
        """A number that `run` is given for each program."""
        return self.emit("parameter", value=index)

    @functools.cached_property
    def code(self) -> Array:
        """The instructions. Parameter k has the operation -1 - k."""
        steps = self.needed(*self.totals, *self.stores)
        order = dict.fromkeys([*self.args, *self.totals, *self.stores, *steps])
        slots = {ref: -1 - position for position, ref in enumerate(order)}
        code = np.zeros(len(steps), INSTRUCTION)
        for i, (ref, (name, operands, value)) in enumerate(steps.items()):
            op = -1 - value if name == "parameter" else opcodes(self._is_float)[name]
            bits = self._encode([value]).view(np.int64)[0] if name == "constant" else 0
            code[i] = instruction(op, slots[ref], [slots[o] for o in operands], bits)
        # Several results may be one slot, so none is known to be finished with before the end.
        needed_later = set(self.results) if len(self.results) > 1 else set()
        for i, (_, operands, _) in reversed(list(enumerate(steps.values()))):
            is_last = [ref not in needed_later or i == len(code) - 1 for ref in operands]
            code["last_uses"][i] = sum(last << k for k, last in enumerate(is_last))
            needed_later.update(operands)
        return code
