"""Helpers, the command that fills the cache, and the line that says what is being compiled."""

import io
import os
import subprocess
import sys

import numba
import psutil
import pytest
from launching import eventually
from support import ROOT, python

from deap_neat.kernels import disk_cache, helpers


def double(x):
    return 2 * x


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_only_a_terminal_is_told_and_only_while_it_waits(stream, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    texts = []
    for _ in range(2):
        monkeypatch.setattr(sys, "stderr", stream())
        compiled = numba.njit(double)
        disk_cache.enable(compiled, double)
        assert compiled(2) == 4
        texts.append(sys.stderr.getvalue())
    assert ("deap_neat: compiling" in texts[0]) == (stream is Terminal)
    assert not texts[0].rstrip("\r").rpartition("\r")[2].strip()
    assert texts[1] == ""


def test_a_receipt_holds_for_as_long_as_its_entries_are_there(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "new"))
    entry = tmp_path / "entry"
    entry.touch()
    assert not helpers.has_filled("compile")
    helpers.write_receipt("compile", [])
    assert not helpers.has_filled("compile")
    helpers.write_receipt("compile", [entry])
    assert helpers.has_filled("compile") and not helpers.has_filled("runs")
    entry.unlink()
    assert not helpers.has_filled("compile")


@pytest.mark.processes
def test_after_the_command_the_examples_compile_nothing():
    assert "formulas: " in python("-m", "deap_neat.precompile", timeout=900).stdout
    script = """
import runpy, sys
from deap_neat.kernels import helpers
helpers.note_miss = lambda: sys.exit("compiling")
assert helpers.has_filled("compile")
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
    for name in "multiplexer.py", "symbolic_regression.py", "job_shop.py":
        assert python("-c", script, ROOT / "examples" / name, "--generations", 3).stdout


@pytest.mark.processes
def test_a_helper_compiles_beside_the_run_and_ends_with_it(tmp_path):
    script = """
import sys
from deap_neat.kernels import helpers
helpers.start("runs")
helpers.start("runs")
print(flush=True)
sys.stdin.read()
print("numba" in sys.modules)
"""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), helpers.DISABLING_VARIABLE: ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=variables, **pipes) as run:
        run.stdout.readline()
        [helper] = psutil.Process(run.pid).children()
        assert eventually(lambda: any(tmp_path.rglob("*.nbc")), seconds=120)
        assert run.communicate()[0] == b"False\n"
    assert not helper.is_running()
