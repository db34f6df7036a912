"""The plain DEAP scripts of scripts/, as whole processes: with `accelerate`, and converted.

Usage: whole_scripts.py short|long [SCRIPT...]
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import heading, row

FOLDER = Path(__file__).with_name("scripts")
#: For each script: the generations that take about 2 and 20 seconds, and what it is converted to.
SCRIPTS = {
    "regression": (55, 250, "evaluator"),
    "multiplexer": (27, 110, "evaluator"),
    "classifier": (40, 150, "evaluator"),
    "adfs": (48, 160, "evaluator"),
    "front": (40, 600, "evaluator"),
    "lexicase": (4, 35, "lexicase"),
    "dispatching": (23, 110, "screening"),
    "ant": (13, 120, "`eaNeat`"),
    "control": (20, 200, "screening"),
    "backtest": (13, 150, "screening"),
    "features": (7, 80, "screening"),
    "image_filter": (13, 110, "`cache=`"),
}
#: The place among a script's numbers of generations, and the repeats.
LENGTHS = {"short": (0, 5), "long": (1, 1)}


def timed(name, ngen, way):
    """The seconds from start to exit, and what the script printed."""
    with tempfile.TemporaryDirectory() as empty:
        variables = {"NUMBA_CACHE_DIR": empty} if way == "cold" else {}
        command = [sys.executable, f"{name}.py", str(ngen), way.replace("cold", "accelerated")]
        options = {"cwd": FOLDER, "env": os.environ | variables, "text": True, "process_group": 0}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as script:
            output, _ = script.communicate()
        seconds = time.perf_counter() - start
        with contextlib.suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)  # a helper would go on filling the cache
    assert script.returncode == 0
    return seconds, output


def main(length, *names):
    place, n_repeats = LENGTHS[length]
    subprocess.run([sys.executable, "-m", "deap_neat.precompile"], check=True, stdout=sys.stderr)
    heading(
        "Script",
        "Plain, s",
        "`accelerate`",
        "On an empty cache",
        "Converted",
        "To",
        "Error: plain",
        "Converted",
    )
    for name in names or SCRIPTS:
        ngen = SCRIPTS[name][place]
        ways = "plain", "accelerated", "cold", "converted"
        timed(name, 1, "converted")  # it may need a kernel that is not among the usual ones
        runs = [[timed(name, ngen, way) for way in ways] for _ in range(n_repeats)]
        plain, *others = (min(run[k][0] for run in runs) for k in range(len(ways)))
        *the_same, converted = (output for _, output in runs[0])
        assert len(set(the_same)) == 1
        errors = the_same[0].split()[0], converted.split()[0]
        row(name, plain, *(f"{plain / each:.2f}x" for each in others), SCRIPTS[name][2], *errors)


if __name__ == "__main__":
    main(*sys.argv[1:])
