"""Calling a numeric primitive that could not be compiled."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_neat.evaluation.tracing.sandbox import seems_written_for_arrays
from deap_neat.kernels.jit import Array


class FloatCall:
    """Calls the function on each row's Python floats or, if it is written for arrays, on copies
    of whole columns. Arguments that the pset declares as bool or int are given as such."""

    def __init__(self, name: str, function: Callable[..., Any], types: Sequence[type]) -> None:
        self.name, self.function = name, function
        self.types = [type_ if type_ in (bool, int) else float for type_ in types]
        needs_arrays = seems_written_for_arrays(function) or not self._accepts(np.ones(1), True)
        self.on_columns = needs_arrays and self._accepts(np.arange(1.0, 4.0), False)

    def _accepts(self, sample: Array, as_scalars: bool) -> bool:
        """This settles how to call the function, and nothing about what it computes."""
        arguments = [sample.astype(type_) for type_ in self.types]
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            if not as_scalars:
                return np.shape(self.function(*arguments)) in (sample.shape, ())
            with contextlib.suppress(ArithmeticError, ValueError):
                self.function(*(argument.item() for argument in arguments))
            return True
        return False

    def __call__(self, failed: Array, columns: list[Array]) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            copies = [
                column.astype(type_) for column, type_ in zip(columns, self.types, strict=True)
            ]
            raised = failed.copy()
            results = np.asarray(
                (self._on_columns if self.on_columns else self._on_rows)(copies, raised)
            )
        if results.dtype.kind == "c":
            raised |= results.imag != 0
            results = results.real
        if results.dtype.kind not in "biuf" or results.shape not in ((), failed.shape):
            raise TypeError(f"primitive {self.name!r} must return one real number for each case")
        return results, raised

    def _on_columns(self, columns: list[Array], raised: Array) -> Any:
        try:
            return self.function(*columns)
        except ArithmeticError:
            raised[:] = True
            return np.nan

    def _on_rows(self, columns: list[Array], raised: Array) -> Any:
        function, results = self.function, []
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for i, (row, skip) in enumerate(zip(rows, raised.tolist(), strict=True)):
            try:
                result = np.nan if skip else function(*row)
                results.append(float(result) if type(result) is int else result)
            except (ArithmeticError, ValueError):
                raised[i] = True
                results.append(np.nan)
        return results
