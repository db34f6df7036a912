"""Boolean individuals as Verilog or BLIF."""

import functools
import itertools
import re
import urllib.parse
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.evaluation.scorers.words import WordScorer
from deap_neat.export.graph import interpret, looked_up, names_of, shape_of
from deap_neat.trees.packing import trees_of
from deap_neat.trees.vocabulary import Individual, Pset
from deap_neat.truth_tables.truth_table import TruthTable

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
    n_trees, inputs = (
        len(trees_of(individual)),
        names_of(pset, table.input_names if table else None),
    )
    outputs = (
        table.output_names if table else [f"y{k}" for k in range(shape_of(individual, pset)[1])]
    )
    one_case = np.zeros((1, len(inputs)), int)
    scorer: Scorer
    if (n_lanes := len(outputs) if n_trees == 1 else 1) > 1:
        scorer = WordScorer(pset, one_case, [0], width=n_lanes, output_bits=[0])
    else:
        scorer = BitScorer(pset, one_case, [[0] * len(outputs)])
    ports = _distinct(list(map(_safe, (*inputs, *outputs))))
    netlist, taken = Netlist(ports[: len(inputs)], ports[len(inputs) :], []), set(ports)
    new_nets = (net for k in itertools.count() if (net := f"n{k}") not in taken)

    def gate(lane: int, kind: str, *sources: Any) -> str:
        if kind == "constant":
            kind, sources = ("zero", "one")[sources[0] >> lane & 1], ()
        looked_up(_GATES, kind, "a circuit of gates")
        netlist.gates.append((kind, next(new_nets), list(sources)))
        return netlist.gates[-1][1]

    results = [
        net
        for lane in range(n_lanes)
        for net in interpret(scorer, individual, netlist.inputs, functools.partial(gate, lane))
    ]
    netlist.gates.extend(
        ("wire", port, [net]) for port, net in zip(netlist.outputs, results, strict=True)
    )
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
