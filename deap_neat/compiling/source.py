"""The function that pickles of compiled trees from version 0.2 name."""

import types
from collections.abc import Sequence
from typing import Any

from deap_neat.compiling.compiled_tree import function_or_value
from deap_neat.trees.deap_types import Pset


def compile_program(exprs: Sequence[Any], psets: Sequence[Pset], cache: int) -> Any:
    """An object whose attribute `compiled_tree` is the function."""
    return types.SimpleNamespace(compiled_tree=function_or_value(exprs, psets, cache))
