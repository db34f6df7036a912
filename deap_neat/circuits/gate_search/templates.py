"""The smallest formulas of three variables that can be made from a primitive set's gates.

A set of types is a mask, with a bit for each type. A function of the three variables is a table of
8 bits, in which variable k is bit k of the row's number.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deap_neat.tracing.gates import Table

N_VARIABLES = 3
N_ROWS = 2**N_VARIABLES
ALL_ROWS = 2**N_ROWS - 1
VARIABLE_TABLES = 0b10101010, 0b11001100, 0b11110000
ANY_TYPE = -1

# These end the enumeration for sets that reach some functions late, or never.
_MAX_COMBINATIONS = 60_000  # about a quarter of a second
_MAX_NODES = 64


class Gate(NamedTuple):
    """A primitive, or without arguments a constant."""

    symbol: int
    table: Table
    type: int
    accepts: tuple[int, ...]  # the types that each argument may have


class Formula(NamedTuple):
    """A tree whose leaves are variables and constants."""

    table: int
    body: tuple[int, ...]  # symbols in prefix order, with ~k for variable k
    type: int  # ANY_TYPE for a bare variable
    accepts: tuple[int, ...]  # the types that each variable may have
    levels: tuple[int, ...]  # the level of each variable's deepest use; 0 if it has none
    height: int

    @property
    def uses(self) -> tuple[int, ...]:
        """How often each variable occurs."""
        return tuple(self.body.count(~k) for k in range(N_VARIABLES))


class _Wiring(NamedTuple):
    """A gate that is fed from at most three operands, so a wide gate gets some of them twice."""

    gate: Gate
    sources: tuple[int, ...]  # the operand of each argument
    true_rows: tuple[int, ...]  # the operands' values for which the gate gives 1


@functools.lru_cache(maxsize=32)
def smallest_formulas(gates: tuple[Gate, ...], is_typed: bool) -> list[Formula]:
    """For each function and typing that is in reach, its formulas of the least size.

    Formulas of equal size are all kept if they repeat different variables, since a variable may
    stand for a large subtree. The result is in order of size.
    """
    by_size: dict[int, list[Formula]] = defaultdict(list)
    by_size[1] = [*map(_variable, range(N_VARIABLES))]
    by_size[1] += [_constant(gate) for gate in gates if not gate.accepts]
    least_size = {(each.table, each.type, each.accepts): 1 for each in by_size[1]}
    tables = {formula.table for formula in by_size[1]}
    wirings = [wiring for gate in gates if gate.accepts for wiring in _wirings(gate)]
    n_combinations = 0
    for size in range(2, _MAX_NODES + 1):
        found: dict[object, Formula] = {}
        combinations = _combinations(wirings, by_size, size)
        for wiring, operands in itertools.islice(combinations, _MAX_COMBINATIONS):
            n_combinations += 1
            table = _apply(wiring.true_rows, [operand.table for operand in operands])
            if table in tables and not is_typed:
                continue
            if (formula := _compose(wiring, operands, table)) is None:
                continue
            kind = table, formula.type, formula.accepts
            if least_size.setdefault(kind, size) == size:
                key = kind, formula.uses
                found[key] = min(found.get(key, formula), formula, key=lambda each: each.height)
        by_size[size] = list(found.values())
        tables.update(formula.table for formula in by_size[size])
        if n_combinations >= _MAX_COMBINATIONS or (len(tables) > ALL_ROWS and not is_typed):
            break
    return [formula for size in sorted(by_size) for formula in by_size[size]]


def _variable(k: int) -> Formula:
    levels = tuple(int(other == k) for other in range(N_VARIABLES))
    return Formula(VARIABLE_TABLES[k], (~k,), ANY_TYPE, (ANY_TYPE,) * N_VARIABLES, levels, 1)


def _constant(gate: Gate) -> Formula:
    table = ALL_ROWS * gate.table[0]
    unused = (0,) * N_VARIABLES
    return Formula(table, (gate.symbol,), gate.type, (ANY_TYPE,) * N_VARIABLES, unused, 1)


def _wirings(gate: Gate) -> list[_Wiring]:
    """The ways to feed a gate that give different functions, or that repeat different operands."""
    arity = len(gate.accepts)
    if arity <= N_VARIABLES:
        return [_wiring(gate, tuple(range(arity)))]
    distinct: dict[object, _Wiring] = {}
    for sources in itertools.product(range(N_VARIABLES), repeat=arity):
        order = list(dict.fromkeys(sources))
        if order == list(range(len(order))):  # the other orders only rename the operands
            wiring = _wiring(gate, sources)
            types = frozenset(zip(sources, gate.accepts, strict=True))
            distinct.setdefault((wiring.true_rows, types, tuple(sorted(sources))), wiring)
    return sorted(distinct.values(), key=lambda wiring: max(wiring.sources))


def _wiring(gate: Gate, sources: tuple[int, ...]) -> _Wiring:
    def output(row: int) -> int:
        return gate.table[sum((row >> source & 1) << k for k, source in enumerate(sources))]

    return _Wiring(gate, sources, tuple(filter(output, range(2 << max(sources)))))


def _combinations(
    wirings: list[_Wiring], by_size: dict[int, list[Formula]], size: int
) -> Iterator[tuple[_Wiring, tuple[Formula, ...]]]:
    """Every gate over smaller formulas that has `size` nodes in all."""
    known_sizes = [known for known, formulas in by_size.items() if formulas]
    for wiring in wirings:
        *repeats, last_repeats = map(wiring.sources.count, range(max(wiring.sources) + 1))
        for sizes in itertools.product(known_sizes, repeat=len(repeats)):
            rest = size - 1 - sum(n * each for n, each in zip(repeats, sizes, strict=True))
            last_size, remainder = divmod(rest, last_repeats)
            if not remainder and last_size in by_size:
                for operands in itertools.product(*(by_size[n] for n in (*sizes, last_size))):
                    yield wiring, operands


def _apply(true_rows: Sequence[int], tables: Sequence[int]) -> int:
    result = 0
    for row in true_rows:
        term = ALL_ROWS
        for k, table in enumerate(tables):
            term &= table if row >> k & 1 else ~table
        result |= term
    return result


def _compose(wiring: _Wiring, operands: Sequence[Formula], table: int) -> Formula | None:
    """The gate over these operands, or None if their types forbid it."""
    gate = wiring.gate
    arguments = [operands[source] for source in wiring.sources]
    body = [gate.symbol]
    accepts = [ANY_TYPE] * N_VARIABLES
    levels = [0] * N_VARIABLES
    for argument, accepted in zip(arguments, gate.accepts, strict=True):
        if not argument.type & accepted:
            return None
        if argument.type == ANY_TYPE:
            accepts[~argument.body[0]] &= accepted
        body += argument.body
        for k, level in enumerate(argument.levels):
            if level:
                accepts[k] &= argument.accepts[k]
                levels[k] = max(levels[k], level + 1)
    if not all(accepts):
        return None
    height = 1 + max(argument.height for argument in arguments)
    return Formula(table, tuple(body), gate.type, tuple(accepts), tuple(levels), height)
