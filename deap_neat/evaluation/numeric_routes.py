"""Choosing how a numeric tree runs in Python, where the machine cannot run it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from deap_neat.evaluation.numeric_by_columns import ByColumns, NeedsRows
from deap_neat.evaluation.numeric_by_rows import ByRows
from deap_neat.evaluation.numeric_primitives import NumericPrimitives
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest


class NumericRoutes:
    """A tree goes by rows, unless it has a primitive that needs columns or is faster on them."""

    def __init__(self, primitives: NumericPrimitives, decode: Callable[[Array], list[Any]]) -> None:
        self._primitives = primitives
        self._decode = decode
        choices = primitives.choices
        self._called = {code for code in choices if isinstance(primitives.trace(code), str)}
        self._on_columns = set(filter(primitives.goes_by_columns, choices))
        self._only_on_columns = {code for code in choices if choices[code].needs_columns}

    @property
    def has_windows(self) -> bool:
        """Whether a result for one row may depend on other rows."""
        return bool(self._called & self._only_on_columns)

    @functools.cached_property
    def _by_rows(self) -> ByRows:
        return ByRows(self._primitives, self._decode)

    @functools.cached_property
    def _by_columns(self) -> ByColumns:
        return ByColumns(self._primitives, self._decode)

    def outputs(self, individual: Forest, rows: Any, n_outputs: int) -> Array:
        """Outputs x rows, for a forest's only individual on some `Rows`."""
        codes = set(individual.nodes["code"].tolist())
        called = codes & self._called
        if rows.origin and called & self._only_on_columns:
            return self.outputs(individual, rows.origin.rows, n_outputs)[:, rows.origin.chosen]
        if self._primitives.reads_columns or codes & self._only_on_columns:
            return self._by_columns.outputs(individual, rows, n_outputs, is_strict=False)
        if called and called <= self._on_columns:
            with contextlib.suppress(NeedsRows):
                return self._by_columns.outputs(individual, rows, n_outputs, is_strict=True)
        return self._by_rows.outputs(individual, rows, n_outputs)
