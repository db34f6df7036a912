"""From a pure tree and the types of its arguments to a plan for the vector machine."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.kernel import pack_plan
from deap_neat.compiling.arrays.variants import Extent, Operand, Variant, Variants
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars import kinds
from deap_neat.evaluation.machine import lowering
from deap_neat.trees.forest import NODE, Forest

_TYPES = {kinds.BOOL: bool, kinds.INT: int, kinds.FLOAT: float}
_NUMBERS = {
    class_: Operand(_TYPES[kind & kinds.FLOAT], bool(kind & kinds.NUMPY), Extent.NUMBER)
    for kind, class_ in kinds.CLASSES.items()
}
_KINDS = {_NUMBERS[class_]: kind for kind, class_ in kinds.CLASSES.items()}
_FAST_EXPONENTS = -1, 0, 0.5, 1, 2  # numpy does not call pow for these, and the machine would
_VARIES = object()  # the value of a subtree that depends on the arguments


class Plan(NamedTuple):
    """A tree for `kernel.run_plan`."""

    code: bytes
    dtype: np.dtype[Any]  # of the result
    model: int  # the number of an argument that has the result's shape


def operand_of(value: Any, shape: tuple[int, ...] | None) -> Operand | None:
    """What a value is to a result of this shape. None if the machine cannot read it."""
    if type(value) is not np.ndarray:
        return _NUMBERS[type(value)] if kinds.packed(value) else None
    if value.dtype != float and value.dtype != bool:
        return None
    extent = Extent.FULL if value.shape == shape else Extent.PART
    return Operand(float if value.dtype == float else bool, True, extent)


def plan(
    tree: Sequence[Node], operands: Mapping[int, Operand | None], variants: Variants
) -> Plan | list[int]:
    """The plan; or else the positions of the calls that cannot be fused. `operands` describes the
    arguments that the tree uses, by number."""
    planner = _Planner(variants, operands)
    for position in reversed(range(len(tree))):
        planner.take(tree[position], position)
    if planner.unfusable or len(operands) > variants.max_inputs:
        return planner.unfusable
    root = planner.stack[0][0]
    if root is None or root.extent != Extent.FULL:
        return []
    packed = np.array(planner.rows[::-1], _ROW).view(NODE)
    forest = Forest.measured(packed, np.array([0, len(packed)]))
    programs = lowering.allocate(lowering.expand(variants.table, forest, len(operands), 1))
    inputs = [(number, _kind(operand)) for number, operand in operands.items() if operand]
    model = next(k for k, each in operands.items() if each and each.extent == Extent.FULL)
    return Plan(pack_plan(programs, inputs), np.dtype(root.type), model)


# The fields of a NODE that a tree decides, with a constant's bits as the double that they are.
_ROW = np.dtype(  # type: ignore[call-overload]
    {
        "names": ["code", "arity", "value"],
        "formats": [NODE["code"], NODE["arity"], np.float64],
        "offsets": [NODE.fields[name][1] for name in ("code", "arity", "value")],  # type: ignore[index]
        "itemsize": NODE.itemsize,
    }
)


def _kind(operand: Operand) -> int:
    if operand.extent == Extent.NUMBER:
        return _KINDS[operand]
    return (kinds.FLOAT if operand.type is float else kinds.BOOL) | kinds.ARRAY


class _Planner:
    """Takes a tree's nodes backwards, so that a call finds its operands on the stack."""

    def __init__(self, variants: Variants, operands: Mapping[int, Operand | None]) -> None:
        self._variants = variants
        self._inputs = {number: (k, each) for k, (number, each) in enumerate(operands.items())}
        self.stack: list[tuple[Operand | None, Any]] = []  # with the value, if that is constant
        self.rows: list[tuple[int, int, float]] = []  # the tree for the machine, backwards
        self.unfusable: list[int] = []

    def take(self, node: Node, position: int) -> None:
        if node.action == nodes.ARGUMENT:
            slot, operand = self._inputs[node.target]
            self.stack.append((operand, _VARIES))
            self.rows.append((slot, 0, 0.0))
        elif node.leaf:
            self._push_constant(_NUMBERS[type(node.value)], node.value)
        elif node.arity:
            operands, values = zip(*self.stack[: -node.arity - 1 : -1], strict=True)
            del self.stack[-node.arity :]
            if not (self._fuse(node, operands, values) or self._fold(node, values)):
                self.unfusable.append(position)
                self.stack.append((_likely_result(operands), _VARIES))
        elif not self._fold(node, ()):
            self.unfusable.append(position)
            self.stack.append((None, _VARIES))

    def _push_constant(self, operand: Operand, value: Any) -> None:
        self.stack.append((operand, value))
        self.rows.append((self._variants.constant_code, 0, float(value)))

    def _fuse(self, node: Node, operands: tuple[Any, ...], values: tuple[Any, ...]) -> bool:
        if node.action != nodes.CALL_NAME or None in operands:
            return False
        variant = self._variants.find(node.value, operands)
        if variant is None or _is_faster_in_numpy(variant, operands, values):
            return False
        self.stack.append((variant.result, _VARIES))
        self.rows.append((variant.code, node.arity, 0.0))
        return True

    def _fold(self, node: Node, values: tuple[Any, ...]) -> bool:
        """Call a primitive on constants now, so that the result has the very type that it would."""
        if node.action != nodes.CALL_NAME or any(value is _VARIES for value in values):
            return False
        try:
            with np.errstate(all="ignore"):
                result = node.value(*values)
        except Exception:  # it will be raised in its turn
            return False
        is_array = type(result) is np.ndarray and result.ndim == 0
        operand = operand_of(result[()] if is_array else result, None)
        if operand is None or operand.extent != Extent.NUMBER:
            return False
        del self.rows[len(self.rows) - node.arity :]
        self._push_constant(operand._replace(extent=Extent(is_array)), result)
        return True


def _is_faster_in_numpy(variant: Variant, operands: Sequence[Any], values: Sequence[Any]) -> bool:
    if not variant.has_power or operands[-1].extent > Extent.NO_DIMENSIONS:
        return False
    return values[-1] is _VARIES or values[-1] in _FAST_EXPONENTS


def _likely_result(operands: Sequence[Operand | None]) -> Operand | None:
    """What a call that is not fused will probably give. The region above it checks that."""
    extents = [operand.extent for operand in operands if operand]
    if len(extents) < len(operands):
        return None
    return Operand(float, True, Extent.FULL if extents.count(Extent.PART) > 1 else max(extents))
