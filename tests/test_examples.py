"""Every example runs from another folder, at a small size, and what it prints is true or good."""

import itertools
import math
import operator
import re

import numpy as np
import pytest
from support import ROOT, if_then_else, python

pytestmark = pytest.mark.processes
FUNCTIONS = {
    **vars(operator),
    "if_then_else": if_then_else,
    "sin": math.sin,
    "cos": math.cos,
    "div": lambda a, b: a / b if b else 1,
}
#: The arguments of each example, and the function that checks its output.
RUNS = {}


def checks(name, arguments):
    def register(check):
        RUNS[name] = arguments, check
        return check

    return register


def line_before(text, pattern):
    """The line before the last one that matches."""
    return re.findall(rf"(?m)^(.+)\n.*{pattern}", text)[-1]


def number(text, pattern):
    return float(re.findall(pattern.replace("#", r"(-?\d[\d.e+-]*)"), text)[-1])


def outputs_of(tree, names, rows):
    function = eval(f"lambda {', '.join(names)}: {tree}", dict(FUNCTIONS))
    return np.array([function(*row) for row in rows])


def count_errors(tree, names, specification):
    cases = list(itertools.product((0, 1), repeat=len(names)))
    return np.count_nonzero(outputs_of(tree, names, cases) != list(map(specification, cases)))


def numbered(prefix, n):
    return [f"{prefix}{k}" for k in range(n)]


def multiplexer(n_address_bits):
    def specification(case):
        return case[n_address_bits + sum(case[k] << k for k in range(n_address_bits))]

    return specification


def even_parity(case):
    return sum(case) % 2 == 0


@checks("multiplexer.py", "")
def check_multiplexer(text):
    names = numbered("a", 3) + numbered("d", 8)
    assert count_errors(line_before(text, "Solved"), names, multiplexer(3)) == 0


@checks("down_sampled_lexicase.py", "--address-bits 3")
def check_down_sampled_lexicase(text):
    assert count_errors(line_before(text, "Solved"), numbered("x", 11), multiplexer(3)) == 0


@checks("stock_keeping.py", "--generations 12 --runs 3")
def check_stock_keeping(text):
    for pattern in "{}.*cost of #", "{}.*after #":
        assert number(text, pattern.format("screening")) < number(text, pattern.format("eaSimple"))


@checks("parity.py", "--inputs 7 --population 500 --staged")
def check_parity(text):
    assert count_errors(line_before(text, "Solved"), numbered("x", 7), even_parity) == 0


@checks("scoop_islands.py", "--population 200 --generations 30")
def check_islands(text):
    n_errors = count_errors(line_before(text, "errors in"), numbered("x", 8), even_parity)
    assert n_errors == number(text, "# errors in 256") < 128


@checks("existing_toolbox.py", "--population 200 --generations 10")
def check_existing_toolbox(text):
    tree = line_before(text, "cases right")
    n_errors = count_errors(tree, numbered("vote", 5), lambda case: sum(case) > 2)
    assert 32 - n_errors == number(text, "# of 32") > 22  # one vote alone has 22


@checks("adder.py", "--problem 1-bit 2-bit")
def check_adder(text):
    assert re.findall(r"Solved the (.)-bit.* (\d+) of (\d+)", text) == [
        ("1", "8", "8"),
        ("2", "32", "32"),
    ]


@checks("character_recognition.py", "--generations 20")
def check_character_recognition(text):
    assert re.findall(r"(\w) gives (\d+)", text) == [("A", "100"), ("B", "010"), ("C", "001")]


@checks("circuit_from_file.py", "and.truth --population 50")
def check_circuit(text):
    assert re.search(r"assign n0 = (x0 & x1|x1 & x0);\s+assign y0 = n0;", text)


@checks("symbolic_regression.py", "--population 500 --generations 30")
def check_symbolic_regression(text):
    x, y = np.random.default_rng(0).uniform(-3, 3, (2, 2000))
    law = 2.5 * np.sin(x) * y + 2.5 * x**2 - 1
    outputs = outputs_of(line_before(text, "Test RMSE"), ["x", "y"], zip(x, y, strict=True))
    error = np.sqrt(np.mean((outputs - law) ** 2))
    assert error == pytest.approx(number(text, "Test RMSE #"), rel=0.2, abs=1e-3)
    assert error < law.std() / 2


@checks("classification.py", "--population 500 --generations 30")
def check_classification(text):
    X = np.random.default_rng(0).normal(size=(4000, 6))
    classes = (X[:, 0] * X[:, 1] > 0) & (X[:, 2] < X[:, 3] + 1)
    outputs = outputs_of(line_before(text, "Test accuracy"), numbered("x", 6), X.tolist())
    accuracy = np.mean(outputs == classes)
    assert accuracy == pytest.approx(number(text, "Test accuracy #"), abs=0.05)
    assert accuracy > 0.75  # the commoner class has 0.62


@checks("scoop_regression.py", "--population 500 --generations 30 --rows 1000")
def check_scoop_regression(text):
    assert number(text, "RMSE #") < 0.8  # the targets' standard deviation is 1.4


@checks("fit_formula.py", "--population 200 --generations 30")
def check_fit_formula(text):
    assert number(text, "Test R2 #") > 0.99
    assert "temperature" not in line_before(text, "Test R2")


@checks("error_size_front.py", "--population 500 --generations 60 --plot front.png")
def check_front(text):
    sizes, errors = np.array(re.findall(r"(?m)^ +(\d+) +([\d.]+) ", text), float).T
    assert len(sizes) > 3
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(errors) <= 0).all()


@checks("job_shop.py", "--jobs 20 --population 30 --generations 3")
def check_job_shop(text):
    assert number(text, "Test tardiness: #") < number(text, "due date first: #")


@checks("factors.py", "--dates 60 --assets 20 --population 30 --generations 3")
def check_factors(text):
    assert 0.02 < number(text, "Test correlation: #") < 1


@checks("feature_construction.py", "--rows 1000 --population 50 --generations 10")
def check_feature_construction(text):
    assert number(text, "Test R2: #") > number(text, "plain columns: #")


@checks("paper_study.py", "--quick --runs 2 --problems Koza-1 --plots")
def check_study(text):
    [cells] = re.findall(r"mean size \| ([\d.]+)\S* \(104.1\) \| ([\d.]+)\S* \(21.2\)", text)
    standard_gp, neat_gp = map(float, cells)
    assert 1 < neat_gp < standard_gp


def test_no_example_is_left_out():
    assert {path.name for path in (ROOT / "examples").glob("*.py")} == set(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_example(name, tmp_path):
    arguments, check = RUNS[name]
    (tmp_path / "and.truth").write_text("1000\n")
    check(python(ROOT / "examples" / name, "--seed", 2, *arguments.split(), cwd=tmp_path).stdout)


def test_the_20_multiplexer_by_tuning_gates(tmp_path):
    text = python(ROOT / "examples/multiplexer.py", "--address-bits", 4, cwd=tmp_path).stdout
    cases = np.random.default_rng(0).integers(2, size=(2000, 20)).tolist()
    outputs = outputs_of(line_before(text, "Solved"), numbered("a", 4) + numbered("d", 16), cases)
    assert outputs.tolist() == list(map(multiplexer(4), cases))
