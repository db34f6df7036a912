"""Batches of programs, as the interpreter takes them."""

from typing import NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array
from deap_neat.machine.instructions import INSTRUCTION

START, BODY, STOP = range(3)  # the columns of `Programs.spans`


class Programs(NamedTuple):
    """A batch of programs. Slots from 0 are the inputs, then constants and temporaries."""

    code: Array  # of INSTRUCTION
    spans: Array  # a program is code[START:STOP], and its constants come before BODY
    results: Array  # programs x outputs: their slots
    n_slots: int  # the most that one program uses
    longest: int  # no program has more instructions
    n_operations: int  # in all programs, without their constants

    @classmethod
    def reading(cls, n_programs: int, n_outputs: int) -> Programs:
        """Programs without instructions, whose results are the inputs, one after another."""
        results = np.arange(n_programs * n_outputs).reshape(n_programs, n_outputs)
        spans = np.zeros((n_programs, 3), np.int64)
        return cls(np.empty(0, INSTRUCTION), spans, results, results.size, 0, 0)

    def take(self, chosen: Array | slice) -> Programs:
        return self._replace(spans=self.spans[chosen], results=self.results[chosen])


class Schedule(NamedTuple):
    """Programs that run in order on each tile, and what becomes of their results.

    A *stage* is a program that computes a value for later ones, and leaves it in a *place* of the
    cache. Places are read like inputs: their slots follow those of the inputs.
    """

    programs: Programs
    #: For a stage, ~place. For any other program, the row that it fills in the outcome.
    destinations: Array
    n_places: int = 0  # the most that are in use at once
