"""Short straight-line programs: how to compute a primitive, or a metric, with the machine."""

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

Ref = int  # a recipe's failure flag (0), one of its arguments (from 1), or one of its steps


class Step(NamedTuple):
    op: str
    operands: tuple[Ref, ...] = ()
    value: Any = None  # of a "constant"


class Recipe:
    """Built by `emit`, which never repeats a step. `result` is the value; `failed` is non-zero
    where Python would have raised, here or earlier in the tree."""

    def __init__(self, n_args: int) -> None:
        self.args = list(range(1, n_args + 1))
        self.steps: dict[Ref, Step] = {}
        self.result: Ref = 0
        self.failed: Ref = 0
        self._refs: dict[Any, Ref] = {}

    def emit(self, op: str, *operands: Ref, value: Any = None) -> Ref:
        key = op, operands, repr(value)  # repr tells 0.0 from -0.0, and equates NaNs
        if key not in self._refs:
            self._refs[key] = 1 + len(self.args) + len(self.steps)
            self.steps[self._refs[key]] = Step(op, operands, value)
        return self._refs[key]

    def constant(self, value: Any) -> Ref:
        return self.emit("constant", value=value)

    def step(self, ref: Ref) -> Step:
        return self.steps.get(ref, Step("argument"))

    def needed(self, *roots: Ref) -> dict[Ref, Step]:
        """The steps that the roots depend on, in order."""
        live = set(roots)
        for ref in reversed(self.steps):
            if ref in live:
                live.update(self.steps[ref].operands)
        return {ref: step for ref, step in self.steps.items() if ref in live}

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for recipes with the same steps. The recipe must not change once this is read."""
        steps = self.needed(self.result, self.failed)
        numbers = {ref: k for k, ref in enumerate([0, *self.args, *steps])}
        rows = [(op, *map(numbers.get, refs), repr(value)) for op, refs, value in steps.values()]
        return len(self.args), numbers[self.result], numbers[self.failed], *rows

    @property
    def sole_op(self) -> str:
        """The operation, if the recipe is just that on its arguments in order; else nothing."""
        op, operands, _ = self.step(self.result)
        return op if list(operands) == self.args and self.args and not self.failed else ""

    def __str__(self) -> str:
        steps = self.needed(self.result, self.failed).values()
        return ", ".join(step.op for step in steps if step.op != "constant") or "no instruction"

    @classmethod
    def of_constant(cls, value: Any) -> Recipe:
        recipe = cls(0)
        recipe.result = recipe.constant(value)
        return recipe
