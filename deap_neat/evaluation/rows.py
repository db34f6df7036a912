"""The rows of a numeric evaluator: columns of floats, and what they were before."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.kernels.jit import Array, Records
from deap_neat.machine.columns import Columns
from deap_neat.machine.integer_bounds import ALWAYS, BOUND, NEVER


class Origin(NamedTuple):
    """The rows from which some were drawn, and their numbers there."""

    rows: Rows
    chosen: Array


class Rows(Columns):
    """`types` has bool, int or float for each input, and `index` is a DataFrame's, or None."""

    def __init__(
        self, columns: Columns, types: Sequence[type], index: Any, origin: Origin | None = None
    ) -> None:
        super().__init__(columns.inputs, columns.extras, columns.n_lanes, columns.dtype)
        self.types = tuple(types)
        self.index = index
        self.origin = origin

    @property
    def has_integers(self) -> bool:
        return int in self.types

    @functools.cached_property
    def bounds(self) -> Records:
        """A BOUND for each input."""
        bounds = np.zeros(len(self.types), BOUND)
        for k, type_ in enumerate(self.types):
            size = 0 if type_ is float else abs(self.inputs[k].memory).max(initial=0)
            bounds[k] = size, NEVER if type_ is float else ALWAYS
        return bounds

    def typed(self, k: int) -> Array:
        """Input k as an array of its own type."""
        column = self.inputs[k].memory[: self.n_lanes]
        fits = self.types[k] is not int or self.bounds[k]["size"] < 2**63
        return column.astype(self.types[k] if fits else float, copy=False)

    def drawn(self, chosen: Array, keeps_origin: bool) -> Rows:
        """A copy of some rows. A lag or a window needs the origin, to find a row's neighbours."""
        origin = Origin(self.origin.rows, self.origin.chosen[chosen]) if self.origin else None
        if keeps_origin and origin is None:
            origin = Origin(self, chosen)
        index = None if self.index is None else self.index[chosen]
        return Rows(self.take(chosen), self.types, index, origin)

    def __reduce__(self) -> tuple[Any, ...]:
        columns = Columns(self.inputs, self.extras, self.n_lanes, self.dtype)
        return Rows, (columns, self.types, self.index, self.origin)
