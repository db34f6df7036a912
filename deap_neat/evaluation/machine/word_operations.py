"""The machine's instructions on unsigned words. A word is one case, or 64 bit-sliced ones."""

from llvmlite import ir

from deap_neat.evaluation.machine.vector import Effect, Operation, Vec, where


def _count(bits: Vec) -> Vec:
    return bits.convert("bitcast", ir.IntType(64), bits.lanes * bits.bits // 64).call("ctpop")


def _flag(mask: Vec, model: Vec) -> Vec:
    return where(mask, model.like(1), 0)


WORD_OPERATIONS = {
    "store": Operation(lambda a: a, effect=Effect.STORE),
    "not": Operation(lambda a: ~a),
    "and": Operation(lambda a, b: a & b),
    "or": Operation(lambda a, b: a | b),
    "xor": Operation(lambda a, b: a ^ b),
    "nand": Operation(lambda a, b: ~(a & b)),
    "nor": Operation(lambda a, b: ~(a | b)),
    "xnor": Operation(lambda a, b: ~(a ^ b)),
    "and_not": Operation(lambda a, b: a & ~b),
    "or_not": Operation(lambda a, b: a | ~b),
    "mux": Operation(lambda s, a, b: ((a ^ b) & s) ^ b),
    "add": Operation(lambda a, b: a + b),
    "sub": Operation(lambda a, b: a - b),
    "mul": Operation(lambda a, b: a * b, 64),
    "shift_left": Operation(lambda a, n: where(n < a.bits, a << n, 0), 64),
    "shift_right": Operation(lambda a, n: where(n < a.bits, a >> n, 0), 64),
    "lt": Operation(lambda a, b: _flag(a < b, a), 64),
    "eq": Operation(lambda a, b: _flag(a.equals(b), a), 64),
    "select": Operation(lambda s, a, b: where(s.equals(0), b, a), 64),
    "count_differing": Operation(lambda a, b: _count(a ^ b), effect=Effect.TOTAL),
    "count_differing_in": Operation(lambda a, b, care: _count((a ^ b) & care), effect=Effect.TOTAL),
}
