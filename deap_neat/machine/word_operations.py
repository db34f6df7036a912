"""The table of operations on unsigned words. A word is one case, or 64 bit-sliced ones.

`operation.WordOperation` describes the fields of a row.
"""

from collections.abc import Callable

from llvmlite import ir

from deap_neat.machine.operation import (
    SMALL_PIECES,
    Effect,
    Gate,
    Lacking,
    Operation,
    WordOperation,
)
from deap_neat.machine.vector import Vec, flag, where


def _across_bits(formula: Callable[..., Vec], piece_bytes: int | None = None) -> WordOperation:
    """The row of an operation in which a bit of the result depends on bits at other places."""
    lacking = Lacking("it is no gate: it mixes the bits of a word")
    return WordOperation(formula, piece_bytes=piece_bytes, circuit=lacking, sympy=lacking)


WORD_OPERATIONS = {
    "not": WordOperation(
        lambda a: ~a,
        circuit=Gate("~{0}", ("0",)),
        sympy=lambda sp, a: sp.Not(a),
    ),
    "and": WordOperation(
        lambda a, b: a & b,
        circuit=Gate("{0} & {1}", ("11",)),
        sympy=lambda sp, a, b: sp.And(a, b),
    ),
    "or": WordOperation(
        lambda a, b: a | b,
        circuit=Gate("{0} | {1}", ("1-", "-1")),
        sympy=lambda sp, a, b: sp.Or(a, b),
    ),
    "xor": WordOperation(
        lambda a, b: a ^ b,
        circuit=Gate("{0} ^ {1}", ("10", "01")),
        sympy=lambda sp, a, b: sp.Xor(a, b),
    ),
    "nand": WordOperation(
        lambda a, b: ~(a & b),
        circuit=Gate("~({0} & {1})", ("0-", "-0")),
        sympy=lambda sp, a, b: sp.Nand(a, b),
    ),
    "nor": WordOperation(
        lambda a, b: ~(a | b),
        circuit=Gate("~({0} | {1})", ("00",)),
        sympy=lambda sp, a, b: sp.Nor(a, b),
    ),
    "xnor": WordOperation(
        lambda a, b: ~(a ^ b),
        circuit=Gate("~({0} ^ {1})", ("00", "11")),
        sympy=lambda sp, a, b: sp.Equivalent(a, b),
    ),
    "and_not": WordOperation(
        lambda a, b: a & ~b,
        circuit=Gate("{0} & ~{1}", ("10",)),
        sympy=lambda sp, a, b: a & ~b,
    ),
    "or_not": WordOperation(
        lambda a, b: a | ~b,
        circuit=Gate("{0} | ~{1}", ("1-", "-0")),
        sympy=lambda sp, a, b: a | ~b,
    ),
    "mux": WordOperation(
        lambda selector, a, b: ((a ^ b) & selector) ^ b,
        circuit=Gate("{0} ? {1} : {2}", ("11-", "0-1")),
        sympy=lambda sp, selector, a, b: sp.ITE(selector, a, b),
    ),
    "add": _across_bits(lambda a, b: a + b),
    "sub": _across_bits(lambda a, b: a - b),
    "mul": _across_bits(lambda a, b: a * b, SMALL_PIECES),
    "shift_left": _across_bits(lambda a, n: where(n < a.bits, a << n, 0), SMALL_PIECES),
    "shift_right": _across_bits(lambda a, n: where(n < a.bits, a >> n, 0), SMALL_PIECES),
    "lt": _across_bits(lambda a, b: flag(a < b, a), SMALL_PIECES),
    "eq": _across_bits(lambda a, b: flag(a.equals(b), a), SMALL_PIECES),
    "select": _across_bits(lambda selector, a, b: where(selector.equals(0), b, a), SMALL_PIECES),
}


def _count_ones(bits: Vec) -> Vec:
    return bits.convert("bitcast", ir.IntType(64), bits.lanes * bits.bits // 64).call("ctpop")


#: Operations that only the interpreter and reductions use. No tree contains them.
WORD_INTERNALS = {
    "store": Operation(lambda a: a, effect=Effect.STORE),
    "count_differing": Operation(lambda a, b: _count_ones(a ^ b), effect=Effect.TOTAL),
    "count_differing_in": Operation(
        lambda a, b, care: _count_ones((a ^ b) & care), effect=Effect.TOTAL
    ),
}
