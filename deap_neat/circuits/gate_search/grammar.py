"""A Boolean primitive set, as the tables that the search's kernels read.

The search writes a tree as symbols. A symbol is twice a node's code, plus 1 for a constant that
holds the value 1.
"""

import itertools
from typing import NamedTuple

import numpy as np

from deap_neat.circuits.gate_search.templates import (
    N_ROWS,
    N_VARIABLES,
    Formula,
    Gate,
    smallest_formulas,
)
from deap_neat.kernels.jit import Array, Records
from deap_neat.tracing.gates import MAX_GATE_INPUTS, Table, learn_gate
from deap_neat.trees.forest import NODE, Forest, offsets_of
from deap_neat.trees.vocabulary import Entry, Kind, Vocabulary, kept_on_vocabulary

#: The columns of the cases are the constants 0 and 1, and then the inputs.
FIRST_INPUT = 2
#: In place of a column, for a node whose value comes from its children.
COMPUTED = -1
#: The most steps of a gate. A decision diagram of 8 variables has at most 77 nodes.
MAX_STEPS = 80
_MAX_TYPES = 63  # the bits of a mask

#: `commutes` is whether a gate's arguments may be put in any order.
SYMBOL = np.dtype(
    [(name, "i8") for name in ("arity", "column", "type", "first_step", "n_steps", "commutes")]
)
#: `high ^ flip_high` where `selector` is 1, and elsewhere `low ^ flip_low`. An operand is the
#: number of an argument, or MAX_GATE_INPUTS plus the number of an earlier step of the gate.
STEP = np.dtype(
    [("selector", "i8"), ("high", "i8"), ("flip_high", "i8"), ("low", "i8"), ("flip_low", "i8")]
)
#: A `Formula`. Its body is `bodies[start : start + size]`, and `outputs` is its table row by row.
TEMPLATE = np.dtype(
    [
        ("table", "i8"),
        ("outputs", "f8", N_ROWS),
        ("start", "i8"),
        ("size", "i8"),
        ("height", "i8"),
        ("type", "i8"),
        ("uses", "i8", N_VARIABLES),
        ("levels", "i8", N_VARIABLES),
        ("accepts", "i8", N_VARIABLES),
    ]
)
#: The groups of templates, by their variables: at most the first; the second, and perhaps the
#: first; the last two alone; all three.
ANCHOR_ONLY, SINGLES, PAIRS, TRIPLES = range(4)


class Grammar(NamedTuple):
    """One primitive set. Types are masks, as in `templates`."""

    symbols: Records
    accepts: Array  # symbols x arguments: the types that may stand there
    root_accepts: int
    steps: Records
    leaves: Array  # the symbols of the inputs and the fixed constants
    wide_gates: Array  # the symbols of the gates with more arguments than a template has variables
    templates: Records  # by group, and within a group by size
    groups: Array  # where each group of templates starts, and where the last one ends
    bodies: Array
    n_choices: int  # the gates and leaves that a node may be


def symbols_of(forest: Forest) -> list[Array]:
    """The symbols of each tree of a forest of constants."""
    symbols = 2 * forest.nodes["code"].astype(np.int64) + (forest.nodes["value"] != 0)
    return np.split(symbols, forest.tree_offsets()[1:-1])


def forest_of(vocabulary: Vocabulary, trees: list[Array], n_trees: int) -> Forest:
    """The reverse of `symbols_of`, for individuals of `n_trees` trees."""
    codes, bits = np.divmod(np.concatenate(trees), 2)
    nodes = np.zeros(len(codes), NODE)
    nodes["code"] = codes
    nodes["arity"] = vocabulary.arities[codes]
    nodes["value"] = -bits  # 1 is a word of all ones
    offsets = offsets_of(np.array([len(tree) for tree in trees]))
    return Forest.measured(nodes, offsets[::n_trees].copy(), n_trees)


def in_standard_order(grammar: Grammar, symbols: Array) -> Array:
    """A tree with the arguments of commuting gates sorted, so that more subtrees are equal."""
    arities = grammar.symbols["arity"].tolist()
    commutes = grammar.symbols["commutes"].tolist()
    subtrees: list[list[int]] = []
    for symbol in reversed(symbols.tolist()):
        arguments = [subtrees.pop() for _ in range(arities[symbol])]
        if commutes[symbol]:
            arguments.sort()
        subtrees.append([symbol, *itertools.chain.from_iterable(arguments)])
    return np.array(subtrees[0], np.int64)


def grammar_of(vocabulary: Vocabulary, scope: int) -> Grammar:
    """The grammar of one of a vocabulary's primitive sets, which has no ADFs."""
    tables = tuple(_table_of(entry) if entry.scope == scope else () for entry in vocabulary.entries)
    return _grammar(vocabulary, scope, tables)  # a gate that reads a global may have a new table


def _table_of(entry: Entry) -> Table:
    """A gate's or a fixed constant's truth table. Other entries have an empty one."""
    if entry.kind == Kind.FUNCTION:
        return learn_gate(entry.name, entry.meaning, len(entry.args))
    if entry.kind == Kind.NAMED:
        return (int(entry.meaning),)
    if entry.kind == Kind.LITERAL and entry.node is not None:
        return (int(entry.node.value),)
    return ()


@kept_on_vocabulary
def _grammar(vocabulary: Vocabulary, scope: int, tables: tuple[Table, ...]) -> Grammar:
    entries = {code: each for code, each in enumerate(vocabulary.entries) if each.scope == scope}
    types = list(dict.fromkeys(entry.ret for entry in entries.values()))
    if len(types) > _MAX_TYPES:
        raise ValueError(f"the primitive set has {len(types)} types; the limit is {_MAX_TYPES}")

    def subtypes(expected: type) -> int:
        return sum(1 << k for k, type_ in enumerate(types) if issubclass(type_, expected))

    on_offer = {code for codes in vocabulary.choices for code in codes}
    symbols = np.zeros(2 * len(vocabulary.entries), SYMBOL)
    accepts = np.zeros((len(symbols), MAX_GATE_INPUTS), np.int64)
    steps: list[tuple[int, ...]] = []
    gates = []
    leaves = []
    for code, entry in entries.items():
        symbol = 2 * code
        table = tables[code]
        type_ = 1 << types.index(entry.ret)
        accepted = tuple(map(subtypes, entry.args))
        row = symbols[symbol : symbol + 2]
        row["type"] = type_
        row["arity"] = len(accepted)
        if entry.args:
            own_steps = _steps_of(table)
            row["column"] = COMPUTED
            row["first_step"] = len(steps)
            row["n_steps"] = len(own_steps)
            row["commutes"] = len(set(accepted)) == 1 and _is_symmetric(table)
            accepts[symbol, : len(accepted)] = accepted
            steps += own_steps
        elif vocabulary.holds_value[code]:
            row["column"] = 0, 1
            symbol += table[0] if table else 0
        else:
            row["column"] = table[0] if table else FIRST_INPUT + entry.meaning
        if code in on_offer and table:
            gates.append(Gate(symbol, table, type_, accepted))
        if code in on_offer and not entry.args and entry.kind != Kind.EPHEMERAL:
            leaves.append(symbol)
    templates, groups, bodies = _tabulate(smallest_formulas(tuple(gates), len(types) > 1))
    wide_gates = [gate.symbol for gate in gates if len(gate.accepts) > N_VARIABLES]
    return Grammar(
        symbols=symbols,
        accepts=accepts,
        root_accepts=subtypes(vocabulary.psets[scope].ret),
        steps=np.array(steps, STEP),
        leaves=np.array(leaves, np.int64),
        wide_gates=np.array(wide_gates, np.int64),
        templates=templates,
        groups=groups,
        bodies=bodies,
        n_choices=len(on_offer & entries.keys()),
    )


def _is_symmetric(table: Table) -> bool:
    """Whether the output depends only on how many arguments are 1."""
    return all(output == table[2 ** row.bit_count() - 1] for row, output in enumerate(table))


def _tabulate(formulas: list[Formula]) -> tuple[Records, Array, Array]:
    """The fields `templates`, `groups` and `bodies` of a grammar."""
    groups: list[list[Formula]] = [[], [], [], []]
    for formula in formulas:
        has_first, has_second, has_third = formula.uses
        if not has_third:
            groups[SINGLES if has_second else ANCHOR_ONLY].append(formula)
        elif has_second:  # otherwise it is one of the singles, with a variable renamed
            groups[TRIPLES if has_first else PAIRS].append(formula)
    rows = []
    bodies: list[int] = []
    for formula in (formula for group in groups for formula in group):
        outputs = [formula.table >> row & 1 for row in range(N_ROWS)]
        shape = len(bodies), len(formula.body), formula.height, formula.type
        rows.append((formula.table, outputs, *shape, formula.uses, formula.levels, formula.accepts))
        bodies += formula.body
    offsets = np.cumsum([0, *map(len, groups)])
    return np.array(rows, TEMPLATE), offsets, np.array(bodies, np.int64)


def _steps_of(table: Table) -> list[tuple[int, ...]]:
    """A gate as STEP rows, by its decision diagram from whichever end makes that smaller."""
    arguments = range(len(table).bit_length() - 1)
    return min(_diagram(table, arguments), _diagram(table, arguments[::-1]), key=len)


def _diagram(table: Table, order: range) -> list[tuple[int, ...]]:
    rows = np.arange(len(table))
    steps: list[tuple[int, ...]] = []
    known: dict[bytes, tuple[int, int]] = {}  # a function's operand, and its flip

    def remember(function: Array, operand: int) -> None:
        known[function.tobytes()] = operand, 0
        known[(~function).tobytes()] = operand, -1

    def branch(function: Array, selector: int, selected: bool) -> tuple[int, int]:
        if function.all() or not function.any():  # the selector is constant in its own branch
            return selector, 0 if function[0] == selected else -1
        if function.tobytes() not in known:
            add_step(function)
        return known[function.tobytes()]

    def add_step(function: Array) -> None:
        splits = [(k, function[rows | 1 << k], function[rows & ~(1 << k)]) for k in order]
        k, high, low = next((s for s in splits if (s[1] != s[2]).any()), splits[0])
        steps.append((k, *branch(high, k, True), *branch(low, k, False)))
        remember(function, MAX_GATE_INPUTS + len(steps) - 1)

    for k in order:
        remember((rows >> k & 1).astype(bool), k)
    add_step(np.array(table, bool))
    return steps
