"""From a pure tree and the types of its arguments to a plan for the vector machine."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.compiling import nodes
from deap_neat.compiling.arrays.kernel import pack_plan
from deap_neat.compiling.arrays.variants import Extent, Operand, Variants, operand, pack_node
from deap_neat.compiling.nodes import Node
from deap_neat.compiling.scalars import kinds
from deap_neat.evaluation.machine import lowering
from deap_neat.trees.forest import NODE, Forest

_TYPES = {kinds.BOOL: bool, kinds.INT: int, kinds.FLOAT: float}
_NUMBERS = {
    class_: operand(_TYPES[kind & kinds.FLOAT], bool(kind & kinds.NUMPY), Extent.NUMBER)
    for kind, class_ in kinds.CLASSES.items()
}
_KINDS = {_NUMBERS[class_]: kind for kind, class_ in kinds.CLASSES.items()}
_KINDS |= {
    operand(_TYPES[kind], True, extent): kind | kinds.ARRAY
    for kind in (kinds.BOOL, kinds.FLOAT)
    for extent in (Extent.PART, Extent.FULL)
}
_ARRAY_TYPES = {np.dtype(float): float, np.dtype(bool): bool}
_FAST_EXPONENTS = -1, 0, 0.5, 1, 2  # numpy does not call pow for these, and the machine would
_VARIES = object()  # the value of a subtree that depends on the arguments
_NO_DEPTHS = np.zeros(1, np.int64)


class Plan(NamedTuple):
    """A tree for `kernel.run_plan`."""

    code: bytes
    dtype: np.dtype[Any]  # of the result
    model: int  # the number of an argument that has the result's shape


def operand_of(value: Any, shape: tuple[int, ...] | None) -> Operand | None:
    """What a value is to a result of this shape. None if the machine cannot read it."""
    if type(value) is not np.ndarray:
        return None if kinds.kind_of(value) is None else _NUMBERS[type(value)]
    type_ = _ARRAY_TYPES.get(value.dtype)
    return type_ and operand(type_, True, Extent.FULL if value.shape == shape else Extent.PART)


def plan(
    tree: Sequence[Node], arguments: Mapping[int, Operand | None], variants: Variants
) -> Plan | list[int]:
    """The plan; or else the positions of the calls that cannot be fused. `arguments` describes
    those that the tree uses, by number."""
    if len(arguments) > variants.max_inputs:
        return []
    root, rows, unfusable = _choose_variants(tree, arguments, variants)
    if unfusable or root is None or root.extent != Extent.FULL:
        return unfusable
    packed = np.frombuffer(bytearray().join(reversed(rows)), NODE)
    forest = Forest(packed, np.array([0, len(rows)]), _NO_DEPTHS)
    programs = lowering.allocate(lowering.expand(variants.table, forest, len(arguments), 1))
    inputs = [(number, _KINDS[each]) for number, each in arguments.items() if each]
    model = next(k for k, each in arguments.items() if each and each.extent == Extent.FULL)
    return Plan(pack_plan(programs, inputs), np.dtype(root.type), model)


def _choose_variants(
    tree: Sequence[Node], arguments: Mapping[int, Operand | None], variants: Variants
) -> tuple[Operand | None, list[bytes], list[int]]:
    """The result, the machine's nodes from the last to the first, and the unfusable positions.
    The tree is read backwards, so that a call finds its operands on the stacks."""
    input_rows = {number: pack_node(slot, 0, 0) for slot, number in enumerate(arguments)}
    known = variants.known
    constant_code = variants.constant_code
    operands: list[Operand | None] = []
    values: list[Any] = []
    rows = []
    unfusable = []
    for position in reversed(range(len(tree))):
        node = tree[position]
        if node.action == nodes.ARGUMENT:
            operands.append(arguments[node.target])
            values.append(_VARIES)
            rows.append(input_rows[node.target])
            continue
        if node.action < nodes.CALL_NAME:
            operands.append(_NUMBERS[type(node.value)])
            values.append(node.value)
            rows.append(pack_node(constant_code, 0, node.value))
            continue
        first = len(operands) - node.arity
        key = node, *operands[first:]
        variant = known[key] if key in known else variants.add(key)
        if variant and not (variant.has_power and _is_faster_in_numpy(key[1], values[first])):
            result, value = variant.result, _VARIES
            rows.append(variant.row)
        elif folded := _folded(node, values[first:]):
            result, value = folded
            rows[len(rows) - node.arity :] = [pack_node(constant_code, 0, value)]
        else:
            result, value = _likely_result(operands[first:]), _VARIES  # type: ignore[assignment]
            unfusable.append(position)
        operands[first:] = (result,)
        values[first:] = (value,)
    return operands[0], rows, unfusable


def _folded(node: Node, values: list[Any]) -> tuple[Operand, Any] | None:
    """Call a primitive on constants now, so that the result has the very type that it would."""
    if node.action != nodes.CALL_NAME or id(_VARIES) in map(id, values):
        return None
    with contextlib.suppress(Exception):  # it will be raised in its turn
        result = node.value(*reversed(values))
        is_array = type(result) is np.ndarray
        found = operand_of(result[()] if is_array else result, None)
        if found and found.extent == Extent.NUMBER:
            return operand(found.type, True, Extent.NO_DIMENSIONS) if is_array else found, result
    return None


def _is_faster_in_numpy(exponent: Any, value: Any) -> bool:
    return exponent.extent < Extent.PART and (value is _VARIES or value in _FAST_EXPONENTS)


def _likely_result(operands: Sequence[Operand | None]) -> Operand | None:
    """What a call that is not fused will probably give. The region above it checks that."""
    extents = [each.extent for each in operands if each]
    if len(extents) < len(operands) or not extents:
        return None
    return operand(float, True, Extent.FULL if extents.count(Extent.PART) > 1 else max(extents))
