"""Running a numeric tree in Python, row by row, just as `gp.compile`'s function would be."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.evaluation.numeric_primitives import NumericPrimitives
from deap_neat.evaluation.plain_trees import PlainTrees
from deap_neat.evaluation.python_calls import as_floats, call_by_rows
from deap_neat.evaluation.rows import Rows
from deap_neat.kernels.jit import Array
from deap_neat.machine.recipe import Recipe, Ref
from deap_neat.tracing.vector_traces import Trace
from deap_neat.trees.forest import Forest

Function = Callable[..., Any]

# Any int from 2 overflows a float under a larger exponent. Python would go on to compute all its
# digits, which takes for ever in a tower of powers.
_MAX_EXPONENT = sys.float_info.max_exp


class ByRows:
    """The primitives are called as often, and in the same order, as under `gp.compile`."""

    def __init__(self, primitives: NumericPrimitives, decode: Callable[[Array], list[Any]]) -> None:
        self._primitives = primitives
        meanings = {
            code: without_towers(choice.primitive.function, primitives.trace(code))
            for code, choice in primitives.choices.items()
        }
        self._trees = PlainTrees(primitives.vocabulary, meanings, decode)

    def outputs(self, individual: Forest, rows: Rows, n_outputs: int) -> Array:
        """Outputs x rows, with NaN in the rows where the individual fails."""
        primitives = self._primitives
        codes = individual.nodes["code"]
        used = sorted(primitives.choices.keys() & set(codes.tolist()))
        is_traced = all(isinstance(primitives.trace(code), Trace) for code in used)
        float_errors: Any = {"all": "ignore"}
        for code in used:
            settings = primitives.choices[code].primitive.float_errors
            float_errors |= {
                kind: action for kind, action in settings.items() if action != "ignore"
            }
        arguments = list(map(rows.typed, range(len(rows.types))))
        roots = codes[individual.tree_offsets()[:n_outputs]]
        outputs = np.empty((n_outputs, rows.n_lanes))
        failed = np.zeros(rows.n_lanes, bool)
        for k, function in enumerate(self._trees.functions(individual, n_outputs)):
            name = primitives.vocabulary.entries[roots[k]].name
            with np.errstate(**float_errors):
                results, failed = call_by_rows(function, arguments, failed, name, is_traced)
            outputs[k] = as_floats(results)
        outputs[:, failed] = np.nan
        return outputs


def without_towers(function: Function, trace: Trace | str) -> Function:
    """The function; but where its trace shows a power of ints that is too large for a float, it
    gets floats, so that it overflows at once."""
    if isinstance(trace, Trace):
        for step in trace.recipe.needed(trace.recipe.result).values():
            if step.op == "pow" and trace.recipe.step(step.operands[1]).op != "constant":
                function = _with_power_guarded(function, trace.recipe, *step.operands)
    return function


def _with_power_guarded(function: Function, recipe: Recipe, base: Ref, exponent: Ref) -> Function:
    sources = {ref for step in recipe.needed(exponent).values() for ref in step.operands}
    positions = [k for k, ref in enumerate(recipe.args) if ref in sources or ref == exponent]

    def call(*row: Any) -> Any:
        is_huge = any(type(row[k]) is int and abs(row[k]) > _MAX_EXPONENT for k in positions)
        may_grow = base not in recipe.args or abs(row[recipe.args.index(base)]) > 1
        return function(*(map(float, row) if is_huge and may_grow else row))

    return call
