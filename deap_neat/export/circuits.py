"""Boolean individuals as Verilog or BLIF."""

import itertools
import re
import urllib.parse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deap_neat.base.packing import trees_of
from deap_neat.base.vocabulary import Individual, Pset, vocabulary_of
from deap_neat.evaluation.bits import BitSlicedEvaluator
from deap_neat.evaluation.evaluator import Evaluator
from deap_neat.evaluation.machine.instructions import CONSTANT, UNUSED, opcodes
from deap_neat.evaluation.machine.interpreter import START, STOP
from deap_neat.evaluation.words import WordEvaluator
from deap_neat.tables.truth_table import TruthTable

# Each gate's Verilog expression, and the rows of its BLIF cover.
_GATES = {
    "zero": ("1'b0", []),
    "one": ("1'b1", [""]),
    "wire": ("{0}", ["1"]),
    "not": ("~{0}", ["0"]),
    "and": ("{0} & {1}", ["11"]),
    "or": ("{0} | {1}", ["1-", "-1"]),
    "xor": ("{0} ^ {1}", ["10", "01"]),
    "nand": ("~({0} & {1})", ["0-", "-0"]),
    "nor": ("~({0} | {1})", ["00"]),
    "xnor": ("~({0} ^ {1})", ["00", "11"]),
    "and_not": ("{0} & ~{1}", ["10"]),
    "or_not": ("{0} | ~{1}", ["1-", "-0"]),
    "mux": ("{0} ? {1} : {2}", ["11-", "0-1"]),
}


class Netlist(NamedTuple):
    """A gate is its kind, the net it drives, and the nets it reads."""

    inputs: list[str]
    outputs: list[str]
    gates: list[tuple[str, str, list[str]]]


def _safe(name: str) -> str:
    """Percent-encode white space, non-ASCII, and whatever starts a comment, a string or a macro."""
    return urllib.parse.quote(str(name), safe="[]<>:+$", errors="replace") or "_"


def _distinct(names: Sequence[str]) -> list[str]:
    taken, counter, seen, result = set(names), itertools.count(1), set(), []
    for name in names:
        if name in seen:
            name = next(new for k in counter if (new := f"{name}_{k}") not in taken)
            taken.add(name)
        seen.add(name)
        result.append(name)
    return result


def _netlist(individual: Individual, pset: Pset, table: TruthTable | None) -> Netlist:
    psets, n_trees = vocabulary_of(pset).psets, len(trees_of(individual))
    inputs = table.input_names if table else psets[0].arguments
    n_outputs = 1 if vocabulary_of(pset).has_adfs else n_trees
    outputs = table.output_names if table else [f"y{k}" for k in range(n_outputs)]
    one_case = np.zeros((1, len(inputs)), int)
    evaluator: Evaluator
    if (n_lanes := len(outputs) if n_trees == 1 else 1) > 1:
        evaluator = WordEvaluator(pset, one_case, [0], width=n_lanes, output_bits=[0])
    else:
        evaluator = BitSlicedEvaluator(pset, one_case, [[0] * len(outputs)])
    program = evaluator.lower(evaluator.pack([individual]))
    code = program.code[program.spans[0, START] : program.spans[0, STOP]].tolist()

    internal = [f"n{k}" for k in range(len(code) * n_lanes)]
    names = _distinct([*map(_safe, (*inputs, *outputs)), *internal])
    netlist = Netlist(names[: len(inputs)], names[len(inputs) :][: len(outputs)], [])
    new_nets, ports = iter(names[len(inputs) + len(outputs) :]), iter(netlist.outputs)
    operations = list(opcodes(False))
    for lane in range(n_lanes):
        nets = dict(enumerate(netlist.inputs))
        for op, target, *operands, _, bits in code:
            kind = ("zero", "one")[bits >> lane & 1] if op == CONSTANT else operations[op]
            if kind not in _GATES:
                raise ValueError(f"only bitwise functions make a circuit, and this needs {kind!r}")
            sources = [nets[slot] for slot in operands if slot != UNUSED]
            nets[target] = next(new_nets)
            netlist.gates.append((kind, nets[target], sources))
        netlist.gates.extend(("wire", next(ports), [nets[slot]]) for slot in program.results[0])
    return netlist


def to_blif(
    individual: Individual, pset: Pset, table: TruthTable | None = None, name: str = "circuit"
) -> str:
    """A BLIF model. `table` gives the signals their names; and if it has several outputs for one
    tree, they are the lanes of `WordEvaluator.from_table`."""
    inputs, outputs, gates = _netlist(individual, pset, table)
    lines = [
        f".model {_safe(name)}",
        " ".join([".inputs", *inputs]),
        " ".join([".outputs", *outputs]),
    ]
    for kind, net, sources in gates:
        lines.append(" ".join([".names", *sources, net]))
        lines += [f"{row} 1".strip() for row in _GATES[kind][1]]
    return "\n".join([*lines, ".end\n"])


def to_verilog(
    individual: Individual, pset: Pset, table: TruthTable | None = None, name: str = "circuit"
) -> str:
    """A Verilog module of continuous assignments. See `to_blif`."""

    def identifier(net: str) -> str:
        is_plain = re.fullmatch(r"[a-z]\d*|[A-Z]\w*|circuit", net)  # and so no keyword
        return net if is_plain else f"\\{net} "

    inputs, outputs, gates = _netlist(individual, pset, table)
    wires = [net for kind, net, _ in gates if kind != "wire"]
    lines = [f"module {identifier(_safe(name))}({', '.join(map(identifier, inputs + outputs))});"]
    for keyword, nets in ("input", inputs), ("output", outputs), ("wire", wires):
        lines += [f"  {keyword} {', '.join(map(identifier, nets))};"] * bool(nets)
    for kind, net, sources in gates:
        lines.append(
            f"  assign {identifier(net)} = {_GATES[kind][0].format(*map(identifier, sources))};"
        )
    return "\n".join([*lines, "endmodule\n"])
