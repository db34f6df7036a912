"""Exported circuits and tables that were read, checked by ABC and Icarus Verilog."""

import operator
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from deap import gp
from support import ROOT, gate_pset, make_pset, parse, python, trees

import deap_neat as dn

pytestmark = pytest.mark.processes
needs_abc = pytest.mark.skipif(
    not shutil.which("berkeley-abc"), reason="berkeley-abc is not installed"
)
NAMES = ["module", "a b", "x[0]", "n0", "é#\\", "`define /*", "a b", "", ");\n.end", "1", "A", "//"]


def write_pla(path, inputs, outputs):
    """The plainest form: a row for each case."""
    rows = np.hstack(
        [inputs, np.full((len(inputs), 1), -16), outputs, np.full((len(inputs), 1), -38)]
    )
    header = f".i {np.shape(inputs)[1]}\n.o {np.shape(outputs)[1]}\n"
    path.write_bytes(header.encode() + (rows + 48).astype(np.uint8).tobytes() + b".e\n")
    return path


def assert_equivalent(first, second):
    command = ["berkeley-abc", "-c", f"cec -n {first} {second}"]
    report = subprocess.run(command, capture_output=True, text=True, cwd=second.parent).stdout
    assert "Networks are equivalent" in report, report


def check_exports(folder, individual, pset, table, outputs):
    specification = write_pla(folder / "spec.pla", table.inputs, outputs)
    for suffix, export in ("blif", dn.to_blif), ("v", dn.to_verilog):
        (path := folder / f"circuit.{suffix}").write_text(export(individual, pset, table, "my top"))
        assert_equivalent(specification, path)
    if shutil.which("iverilog"):
        subprocess.run(["iverilog", "-g2012", "-t", "null", path], check=True)


@needs_abc
@pytest.mark.parametrize("seed", range(5))
def test_a_tree_for_each_output_with_awkward_names(seed, tmp_path):
    random.seed(seed)
    gates = operator.eq, operator.lt, operator.le, lambda a, b: not (a or b), lambda a, b: not a & b
    pset = gate_pset(4)
    for k, gate in enumerate(gates):
        pset.addPrimitive(gate, 2, name=f"g{k}")
    pset.addTerminal(0)
    pset.addTerminal(1)
    individual = [*trees(pset, 6, 2, 4), parse("ARG1", pset), parse("xor(ARG0, ARG0)", pset)]
    names = random.sample(NAMES, len(NAMES))
    table = dn.TruthTable(4, np.zeros((8, 1), np.uint64), None, names[:4], names[4:])
    outputs = [[gp.compile(t, pset)(*row) for t in individual] for row in table.inputs.tolist()]
    check_exports(tmp_path, individual, pset, table, outputs)


@needs_abc
def test_one_tree_of_lanes(tmp_path):
    pset = dn.lanes.word_set(3, 3, [*dn.lanes.BITWISE], range(8))
    tree = parse("xor(and_(not_(x0), 5), or_(and_(x1, 3), and_(x2, 6)))", pset)
    table = dn.TruthTable(3, np.zeros((3, 1), np.uint64))
    words = [gp.compile(tree, pset)(*row) for row in (table.inputs * 7).tolist()]
    check_exports(tmp_path, tree, pset, table, np.array(words)[:, None] >> np.arange(3) & 1)


def test_names_default_to_the_psets():
    pset = make_pset(2, (operator.and_, 2))
    pset.renameArguments(ARG0="a", ARG1="wire")
    assert dn.to_verilog(parse("and_(a, wire)", pset), pset) == (
        "module circuit(a, \\wire , y0);\n  input a, \\wire ;\n  output y0;\n  wire n0;\n"
        "  assign n0 = a & \\wire ;\n  assign y0 = n0;\nendmodule\n"
    )


@needs_abc
def test_public_plas_read_as_abc_reads_them(public_data, tmp_path):
    n_checked = 0
    for path in (public_data / "boolean").rglob("*.pla"):
        if (table := dn.TruthTable.read(path)).care_words is None:
            # ABC cannot read wrapped names or cubes, so those lines are joined for it.
            text = re.sub(r"(?m)^([-01]{17})\n|\n +(?=[a-z])", r"\1 ", path.read_text())
            (original := tmp_path / "original.pla").write_text(text)
            is_on = table.outputs.any(axis=1)
            ours = write_pla(tmp_path / "ours.pla", table.inputs[is_on], table.outputs[is_on])
            assert_equivalent(original, ours)
            n_checked += 1
    assert n_checked >= 10


@needs_abc
@pytest.mark.parametrize(("name", "suffix"), [("xor5", "v"), ("rd53", "blif"), ("con1", "v")])
def test_evolved_circuits_equal_their_specifications(name, suffix, public_data, tmp_path):
    specification, circuit = (
        public_data / f"boolean/espresso/{name}.pla",
        tmp_path / f"out.{suffix}",
    )
    python(ROOT / "examples/circuit_from_file.py", specification, "--output", circuit)
    assert_equivalent(specification, circuit)
