"""The .truth files of the IWLS programming contests."""

import re

import numpy as np

from deap_neat.circuits.tables.files import Parsed, Source
from deap_neat.machine.bitvectors import pack_bits


def read_truth(source: Source) -> Parsed:
    """A line for each output, with the last case first."""
    outputs: list[str] = []
    n_cases = 0
    for line in source:
        line = "".join(line.split())
        if odd := re.search("[^01]", line):
            raise source.error(f"{odd[0]!r} is not 0 or 1")
        n_cases = n_cases or len(line)
        if len(line) != n_cases or n_cases.bit_count() != 1:
            raise source.error(
                f"the line has {len(line)} digits, but every line needs the same power of two"
            )
        source.check_size(n_cases.bit_length() - 1, len(outputs) + 1)
        outputs.append(line)
    if not outputs:
        raise source.error("the file has no outputs")
    digits = np.frombuffer("".join(outputs).encode(), np.uint8).reshape(len(outputs), -1)
    ones = np.equal(digits[:, ::-1].T, ord("1"))
    return Parsed(n_cases.bit_length() - 1, pack_bits(ones, "outputs"))
