"""Every example runs from another folder, at a small size, and prints what it found."""

import pytest
from support import ROOT, python

pytestmark = pytest.mark.processes
SMALL = "--population 200 --generations 5"
RUNS = {
    "fit_formula.py": (SMALL, "Test R2"),
    "paper_study.py": ("--quick --runs 2 --problems Koza-1 --plots", "Table 7"),
    "scoop_regression.py": (SMALL + " --rows 1000", "RMSE"),
    "scoop_islands.py": (SMALL, "errors in"),
    "adder.py": ("--problem 1-bit 2-bit", "Solved the 2-bit"),
    "character_recognition.py": ("--generations 20", "Solved"),
    "circuit_from_file.py": ("and.truth --population 50", "assign y0"),
    "symbolic_regression.py": (SMALL, "Test RMSE"),
    "classification.py": (SMALL, "Test accuracy"),
    "multiplexer.py": ("--address-bits 2 --population 500", "Solved"),
    "parity.py": ("--inputs 7 --population 500 --staged", "Solved"),
    "existing_toolbox.py": (SMALL, "of 32 cases right"),
}


def test_no_example_is_left_out():
    assert {path.name for path in (ROOT / "examples").glob("*.py")} == set(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_example(name, tmp_path):
    arguments, expected = RUNS[name]
    (tmp_path / "and.truth").write_text("1000\n")
    done = python(ROOT / "examples" / name, "--seed", 2, *arguments.split(), cwd=tmp_path)
    assert expected in done.stdout
