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
    "multiplexer.py": ("--address-bits 2 --population 50", "Solved"),
    "parity.py": ("--inputs 7 --population 500 --staged", "Solved"),
    "job_shop.py": ("--jobs 20 --population 30 --generations 3", "Test tardiness"),
    "factors.py": ("--dates 60 --assets 20 --population 30 --generations 3", "Test correlation"),
    "feature_construction.py": ("--rows 300 --population 20 --generations 2", "Test R2"),
    "error_size_front.py": ("--population 500 --generations 60 --plot front.png", "error: "),
    "down_sampled_lexicase.py": ("--address-bits 3", "Solved at generation"),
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
