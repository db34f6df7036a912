"""Boolean individuals as Verilog or BLIF."""

import functools
import itertools
import re
import urllib.parse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deap_neat.circuits.tables.truth_table import TruthTable
from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.evaluation.scorers.words import WordScorer
from deap_neat.export.graph import exported, interpret, names_of, shape_of
from deap_neat.machine.operation import Gate
from deap_neat.machine.word_operations import WORD_OPERATIONS
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.packing import trees_of

_ZERO = Gate("1'b0", ())
_ONE = Gate("1'b1", ("",))
WIRE = Gate("{0}", ("1",))
#: Names of this form are no keywords of Verilog, and so need no escape.
_PLAIN_IDENTIFIER = re.compile(r"[a-z]\d*|[A-Z]\w*|circuit")


class Cell(NamedTuple):
    """A gate in its place."""

    gate: Gate
    output: str
    inputs: list[str]


class Netlist(NamedTuple):
    """A circuit, with its nets by name."""

    inputs: list[str]
    outputs: list[str]
    cells: list[Cell]


def _safe(name: str) -> str:
    """Percent-encode white space, non-ASCII, and whatever starts a comment, a string or a macro."""
    return urllib.parse.quote(str(name), safe="[]<>:+$", errors="replace") or "_"


def _distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number added to each that has occurred before."""
    taken = set(names)
    counter = itertools.count(1)
    result: dict[str, None] = {}
    for name in names:
        if name in result:
            candidates = (f"{name}_{k}" for k in counter)
            name = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(name)
        result[name] = None
    return list(result)


def _netlist(individual: Individual, pset: Pset, table: TruthTable | None) -> Netlist:
    inputs = names_of(pset, table.input_names if table else None)
    if table:
        outputs = list(table.output_names)
    else:
        outputs = [f"y{k}" for k in range(shape_of(individual, pset).n_outputs)]
    n_lanes = len(outputs) if len(trees_of(individual)) == 1 else 1
    one_case = np.zeros((1, len(inputs)), int)
    scorer: Scorer
    if n_lanes > 1:
        scorer = WordScorer(pset, one_case, [0], width=n_lanes, output_bits=[0])
    else:
        scorer = BitScorer(pset, one_case, [[0] * len(outputs)])

    ports = _distinct([_safe(name) for name in inputs + outputs])
    netlist = Netlist(inputs=ports[: len(inputs)], outputs=ports[len(inputs) :], cells=[])
    new_nets = itertools.filterfalse(set(ports).__contains__, map("n{}".format, itertools.count()))

    def place(gate: Gate, sources: list[str]) -> str:
        cell = Cell(gate, next(new_nets), sources)
        netlist.cells.append(cell)
        return cell.output

    def constant(lane: int, word: int) -> str:
        return place(_ONE if word >> lane & 1 else _ZERO, [])

    def apply(op: str, sources: list[str]) -> str:
        return place(exported(WORD_OPERATIONS[op].circuit, op), sources)

    results = []
    for lane in range(n_lanes):
        in_lane = functools.partial(constant, lane)
        results += interpret(scorer, individual, netlist.inputs, in_lane, apply)
    for port, net in zip(netlist.outputs, results, strict=True):
        netlist.cells.append(Cell(WIRE, port, [net]))
    return netlist


def to_blif(
    individual: Individual, pset: Pset, table: TruthTable | None = None, name: str = "circuit"
) -> str:
    """A Boolean individual as a model in the Berkeley Logic Interchange Format.

    :param individual: A tree; or a list of them, for several outputs or with ADFs.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param table: Gives the signals their names. If it has several outputs for one tree, they are
        the lanes of `WordEvaluator.from_table`.
    :param name: The model's name.
    :return: The text of a .blif file.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.lanes.word_set(2, width=1)
    >>> print(dn.to_blif(gp.PrimitiveTree.from_string("and_(x0, x1)", pset), pset), end="")
    .model circuit
    .inputs x0 x1
    .outputs y0
    .names x0 x1 n0
    11 1
    .names n0 y0
    1 1
    .end
    """
    return blif_of(_netlist(individual, pset, table), name)


def blif_of(netlist: Netlist, name: str) -> str:
    """The text of a .blif file for a netlist, whose nets have safe names."""
    lines = [
        f".model {_safe(name)}",
        " ".join([".inputs", *netlist.inputs]),
        " ".join([".outputs", *netlist.outputs]),
    ]
    for cell in netlist.cells:
        lines.append(" ".join([".names", *cell.inputs, cell.output]))
        lines += [f"{row} 1".strip() for row in cell.gate.cover]
    return "\n".join([*lines, ".end\n"])


def to_verilog(
    individual: Individual, pset: Pset, table: TruthTable | None = None, name: str = "circuit"
) -> str:
    """A Boolean individual as a Verilog module of continuous assignments.

    :param individual: A tree; or a list of them, for several outputs or with ADFs.
    :param pset: Its primitive set, or with ADFs the list of sets.
    :param table: Gives the signals their names. If it has several outputs for one tree, they are
        the lanes of `WordEvaluator.from_table`.
    :param name: The module's name.
    :return: The text of a .v file.

    >>> from deap import gp
    >>> import deap_neat as dn
    >>> pset = dn.lanes.word_set(2, width=1)
    >>> print(dn.to_verilog(gp.PrimitiveTree.from_string("xor(x0, x1)", pset), pset), end="")
    module circuit(x0, x1, y0);
      input x0, x1;
      output y0;
      wire n0;
      assign n0 = x0 ^ x1;
      assign y0 = n0;
    endmodule
    """
    netlist = _netlist(individual, pset, table)
    wires = [cell.output for cell in netlist.cells if cell.gate is not WIRE]
    lines = [f"module {_identifier(_safe(name))}({_listed(netlist.inputs + netlist.outputs)});"]
    for keyword, nets in ("input", netlist.inputs), ("output", netlist.outputs), ("wire", wires):
        if nets:
            lines.append(f"  {keyword} {_listed(nets)};")
    for cell in netlist.cells:
        expression = cell.gate.verilog.format(*map(_identifier, cell.inputs))
        lines.append(f"  assign {_identifier(cell.output)} = {expression};")
    return "\n".join([*lines, "endmodule\n"])


def _identifier(net: str) -> str:
    return net if _PLAIN_IDENTIFIER.fullmatch(net) else f"\\{net} "


def _listed(nets: list[str]) -> str:
    return ", ".join(map(_identifier, nets))
