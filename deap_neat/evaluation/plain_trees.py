"""Packed individuals as Python functions, for the trees that the machine cannot run."""

import math
import types
from collections.abc import Callable, Mapping
from typing import Any

from deap_neat.compiling.changeover import changeover
from deap_neat.compiling.compiled_tree import CompiledTree
from deap_neat.compiling.linking import link
from deap_neat.kernels.jit import Array
from deap_neat.trees import packing
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Vocabulary

# How constants that are not finite are written.
_NOT_FINITE = {"inf": math.inf, "nan": math.nan}


class PlainTrees:
    """Compiles trees as `compile` does. By code, `meanings` has what stands in for some of the
    vocabulary's functions and named constants."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        meanings: Mapping[int, Any],
        decode: Callable[[Array], list[Any]],
    ) -> None:
        self._vocabulary = vocabulary
        self._decode = decode
        contexts = [_NOT_FINITE | pset.context for pset in vocabulary.psets]
        for code, meaning in meanings.items():
            entry = vocabulary.entries[code]
            contexts[entry.scope][entry.name] = meaning
        self._psets = [
            types.SimpleNamespace(name=pset.name, arguments=pset.arguments, context=contexts[scope])
            for pset, scope in zip(vocabulary.psets, vocabulary.scopes, strict=True)
        ]

    def functions(self, individual: Forest, n_outputs: int) -> list[Callable[..., Any]]:
        """A function for each output of a forest's only individual."""
        trees = packing.unpack(self._vocabulary, individual, self._decode)
        functions: list[Callable[..., Any]] = []
        for k in range(n_outputs):
            psets = self._psets[k:] if len(self._psets) > 1 else self._psets
            functions.append(
                CompiledTree.of(link(trees[k:], psets, changeover.scope_class()), psets, cache=0)
            )
        return functions
