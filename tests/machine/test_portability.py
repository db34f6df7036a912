"""The machine on other CPUs and other systems."""

import json
import os
import platform
import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from numba.core import codegen
from support import ROOT, make_pset, parse, python

import deap_neat as dn
from deap_neat.machine import c_library, inner_loop
from deap_neat.machine.c_library import CFunction
from deap_neat.machine.float_operations import FLOAT_OPERATIONS

SCRIPT = ROOT / "tests/scripts/other_cpu.py"
NARROW = "+avx2,+fma,+bmi2,+popcnt,-avx512f"
WIDE = "+avx512f,-avx512f,+avx2,+fma,+bmi2,+popcnt"  # AVX-512's layout, in AVX2's instructions
#: What Windows' C runtime exports of C99's maths, as far as the machine could use it. macOS and
#: Linux export all of C99. Each name stands for the version with an f too.
WINDOWS_EXPORTS = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|cbrt|ceil|erfc?|exp(2|m1)?|floor|fma|fmod|log(2|10|1p)?|pow|rint"
    r"|round|sqrt|[lt]gamma|trunc|_hypot)f?|hypot"
)


@pytest.mark.processes
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it sets x86's features")
def test_pickles_travel_between_block_sizes(tmp_path):
    if "+avx2" not in codegen.get_host_cpu_features():
        pytest.skip("it needs AVX2")
    is_wide = inner_loop.BLOCK_BYTES == 512
    elsewhere = os.environ | {"NUMBA_CPU_FEATURES": NARROW if is_wide else WIDE}
    here = tmp_path / "here"
    there = tmp_path / "there"
    first = json.loads(python(SCRIPT, here).stdout)
    second = json.loads(python(SCRIPT, there, here, env=elsewhere).stdout)
    third = json.loads(python(SCRIPT, here, there).stdout)
    assert {first["block"], second["block"]} == {256, 512}
    assert first["own"]["full table"][0] == 2**14  # the tree is odd parity
    assert first["own"] == second["own"] == second["loaded"] == third["loaded"]
    assert here.read_bytes() == there.read_bytes()


def test_every_c_function_is_found_on_windows(monkeypatch):
    added = {}
    monkeypatch.setattr(llvm, "address_of_symbol", lambda s: WINDOWS_EXPORTS.fullmatch(s) and s)
    monkeypatch.setattr(llvm, "add_symbol", added.__setitem__)
    formulas = [row.formula for row in FLOAT_OPERATIONS.values()]
    c_library.link(each.name for each in formulas if isinstance(each, CFunction))
    assert added == {"hypotf": "_hypotf"}


@pytest.mark.processes
def test_c_functions_are_found_before_any_kernel_has_run():
    imports = "import numpy; from deap_neat.machine import inner_loop"
    result = python("-c", f"{imports}; print(inner_loop.address(numpy.dtype(float)))")
    assert int(result.stdout) > 0


def test_a_missing_c_function_is_an_error_before_anything_runs(monkeypatch):
    look_up = llvm.address_of_symbol
    monkeypatch.setattr(llvm, "address_of_symbol", lambda s: None if "hypotf" in s else look_up(s))
    monkeypatch.setattr(inner_loop, "address", inner_loop.address.__wrapped__)
    pset = make_pset(1, (np.negative, 1))
    with pytest.raises(RuntimeError, match="C library lacks hypotf"):
        dn.NumericEvaluator(pset, [1, 2], [1, 2], dtype=np.float32)(parse("ARG0", pset))
