"""The functions of the C library that the interpreter calls.

LLVM links them by name when a kernel is loaded, and one that it cannot find crashes the process,
whether or not any tree uses it. So `link` looks them all up beforehand.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import llvmlite.binding as llvm
from llvmlite import ir

from deap_neat.machine.vector import Vec, call_function

#: What LLVM calls for its own intrinsics, on a CPU that has no instruction for them.
EMULATING = "fma", "floor", "ceil", "trunc", "rint"
_FLOAT32_SUFFIX = "f"


@dataclass(frozen=True)
class CFunction:
    """A vector formula that calls the C library, lane by lane."""

    name: str  # of the version for doubles
    arity: int

    def __call__(self, *operands: Vec) -> Vec:
        first = operands[0]
        symbol = self.name + _FLOAT32_SUFFIX if first.bits == 32 else self.name
        result = first.value
        for lane in map(ir.IntType(32), range(first.lanes)):
            scalars = [first.builder.extract_element(each.value, lane) for each in operands]
            scalar = call_function(first.builder, symbol, scalars)
            result = first.builder.insert_element(result, scalar, lane)
        return first.wrap(result)


def link(names: Iterable[str]) -> None:
    """Make sure that LLVM will find these functions in both precisions, or raise RuntimeError."""
    missing = []
    for name in (*names, *EMULATING):
        for symbol in name, name + _FLOAT32_SUFFIX:
            if llvm.address_of_symbol(symbol):
                continue
            address = llvm.address_of_symbol("_" + symbol)  # as Windows spells hypotf
            if address:
                llvm.add_symbol(symbol, address)
            else:
                missing.append(symbol)
    if missing:
        raise RuntimeError(
            f"numeric trees cannot be run here: this system's C library lacks {', '.join(missing)}"
        )
