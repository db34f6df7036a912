"""How often the examples solve the problems of Poli and Langdon's chapter, with their defaults."""

import subprocess
import sys
from pathlib import Path

from common import heading, row

EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS = range(1, 11)
PROBLEMS = {
    "1-bit adder": ["adder.py", "--problem=1-bit"],
    "2-bit adder": ["adder.py", "--problem=2-bit"],
    "2-bit adder with carry (the chapter: 2 of 10)": ["adder.py", "--problem=2-bit-carry"],
    "Character recognition": ["character_recognition.py"],
}


def is_solved(arguments, seed):
    command = [sys.executable, *arguments, f"--seed={seed}"]
    output = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, check=True)
    return "\nSolved" in output.stdout


if __name__ == "__main__":
    heading("Problem", "Solved")
    for name, arguments in PROBLEMS.items():
        row(name, f"{sum(is_solved(arguments, seed) for seed in SEEDS)} of {len(SEEDS)}")
