"""A Boolean function that is too large for a table: random cases of it, and proofs against it."""

import numbers
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deap_neat.circuits.netlists import WIRE, Cell, Netlist, blif_of, to_blif
from deap_neat.export.graph import exported, shape_of
from deap_neat.kernels.hashing import new_generator
from deap_neat.kernels.jit import Array
from deap_neat.machine.bitvectors import n_words, unpack_bits
from deap_neat.machine.word_operations import WORD_OPERATIONS
from deap_neat.trees.deap_types import Individual, Pset

_ABC_PROGRAMS = ("berkeley-abc", "yosys-abc", "abc")
# What `cec` does, and then the whole counterexample: `cec` prints only a part of it.
_ABC_SCRIPT = "miter -n first.blif second.blif; iprove; write_cex -n case.txt"
_UFUNCS: dict[str, np.ufunc] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
}
_ONLY_BITWISE = (
    "a specification combines its inputs with &, |, ^ and ~ alone; "
    "for constants, write x & ~x and x | ~x"
)


class Specification:
    """A Boolean function of any number of inputs, given as a formula.

    Evolve on its `random_cases`, and then prove the result with `counterexample`.

    :param function: Takes a value for each input, and combines them with `&`, `|`, `^` and `~`
        alone, as for `TruthTable.from_bitwise`. It returns a value, or a sequence with one for each
        output. It is called once, here.
    :param n_inputs: The number of its arguments.

    >>> import deap_neat as dn
    >>> dn.Specification(lambda a, b: (a ^ b, a & b), 2).n_outputs
    2
    """

    def __init__(self, function: Callable[..., Any], n_inputs: int) -> None:
        _check_positive("n_inputs", n_inputs)
        self.n_inputs = n_inputs
        # The nets are numbered: first the inputs, and then the outputs of the gates.
        self._gates: list[tuple[str, tuple[int, ...]]] = []
        result = function(*(_Net(self, k) for k in range(n_inputs)))
        outputs = result if isinstance(result, Sequence) else [result]
        if not outputs:
            raise ValueError("a specification needs at least one output")
        self._outputs = [_number_of(output, self) for output in outputs]
        self.n_outputs = len(outputs)

    def random_cases(self, n_cases: int) -> tuple[Array, Array]:
        """Draw cases uniformly and independently, seeded by `random`.

        :param n_cases: How many.
        :return: The inputs and the targets, as a `BitSlicedEvaluator` takes them: cases x inputs
            and cases x outputs, a byte each.

        >>> import deap_neat as dn
        >>> inputs, targets = dn.Specification(lambda a, b: a & ~b, 2).random_cases(100)
        >>> bool((targets[:, 0] == (inputs[:, 0] > inputs[:, 1])).all())
        True
        """
        _check_positive("n_cases", n_cases)
        shape = self.n_inputs, n_words(n_cases)
        inputs = new_generator(random).integers(2**64, size=shape, dtype=np.uint64)
        nets = list(inputs)
        for operation, sources in self._gates:
            nets.append(_UFUNCS[operation](*(nets[source] for source in sources)))
        targets = np.array([nets[output] for output in self._outputs])
        return unpack_bits(inputs, n_cases).T, unpack_bits(targets, n_cases).T

    def to_blif(self) -> str:
        """Write the function as a circuit, for a logic synthesis or verification tool.

        :return: The text of a .blif file, with the inputs x0, x1, ... and the outputs y0, y1, ...

        >>> import deap_neat as dn
        >>> print(dn.Specification(lambda a, b: a & b, 2).to_blif(), end="")
        .model specification
        .inputs x0 x1
        .outputs y0
        .names x0 x1 n0
        11 1
        .names n0 y0
        1 1
        .end
        """
        inputs = [f"x{k}" for k in range(self.n_inputs)]
        nets = inputs + [f"n{k}" for k in range(len(self._gates))]
        outputs = [f"y{k}" for k in range(self.n_outputs)]
        cells = []
        for net, (operation, sources) in zip(nets[self.n_inputs :], self._gates, strict=True):
            gate = exported(WORD_OPERATIONS[operation].circuit, operation)
            cells.append(Cell(gate, net, [nets[source] for source in sources]))
        for port, output in zip(outputs, self._outputs, strict=True):
            cells.append(Cell(WIRE, port, [nets[output]]))
        return blif_of(Netlist(inputs, outputs, cells), "specification")

    def counterexample(
        self, individual: Individual, pset: Pset, time_limit: float | None = 60
    ) -> list[int] | None:
        """Prove that an individual computes this function on every case, or find one where not.

        This runs Berkeley's ABC, which must be on the path as `berkeley-abc`,
        `yosys-abc` or `abc`. Otherwise it raises `FileNotFoundError`.

        :param individual: A tree; or a list of them, for several outputs or with ADFs.
        :param pset: Its primitive set, or with ADFs the list of sets.
        :param time_limit: The seconds after which to raise `TimeoutError`; None for no limit.
        :return: None if the individual is proved right. Otherwise the inputs of a case that it
            gets wrong.

        >>> import shutil
        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.lanes.word_set(2, width=1)
        >>> tree = gp.PrimitiveTree.from_string("or_(x0, x1)", pset)
        >>> either = dn.Specification(lambda a, b: a ^ b, 2)
        >>> not shutil.which("berkeley-abc") or either.counterexample(tree, pset) == [1, 1]
        True
        """
        n_inputs, n_outputs = shape_of(individual, pset)
        if (n_inputs, n_outputs) != (self.n_inputs, self.n_outputs):
            raise ValueError(
                f"the individual has {n_inputs} inputs and {n_outputs} outputs, but the "
                f"specification has {self.n_inputs} and {self.n_outputs}"
            )
        return _differing_case(self.to_blif(), to_blif(individual, pset), time_limit)


class _Net:
    """What a specification's function computes with. Each operator adds a gate."""

    def __init__(self, specification: Specification, number: int) -> None:
        self.specification = specification
        self.number = number

    def _gate(self, operation: str, *others: object) -> _Net:
        specification = self.specification
        sources = tuple(_number_of(net, specification) for net in (self, *others))
        specification._gates.append((operation, sources))
        return _Net(specification, specification.n_inputs + len(specification._gates) - 1)

    def __and__(self, other: object) -> _Net:
        return self._gate("and", other)

    def __or__(self, other: object) -> _Net:
        return self._gate("or", other)

    def __xor__(self, other: object) -> _Net:
        return self._gate("xor", other)

    def __invert__(self) -> _Net:
        return self._gate("not")

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def __bool__(self) -> bool:
        raise TypeError(f"{_ONLY_BITWISE}; `if`, `and`, `or` and `not` cannot be followed")

    def __eq__(self, other: object) -> bool:
        raise TypeError(f"{_ONLY_BITWISE}; for a == b, write ~(a ^ b)")


def _number_of(net: object, specification: Specification) -> int:
    if not isinstance(net, _Net) or net.specification is not specification:
        raise TypeError(f"{net!r} does not come from the inputs: {_ONLY_BITWISE}")
    return net.number


def _check_positive(name: str, count: int) -> None:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise ValueError(f"{name} must be a positive integer, not {count!r}")


def _differing_case(first: str, second: str, time_limit: float | None) -> list[int] | None:
    """Inputs on which two BLIF models differ, if any. Their signals correspond by their order."""
    program = next(filter(None, map(shutil.which, _ABC_PROGRAMS)), None)
    if program is None:
        raise FileNotFoundError(
            f"a proof needs Berkeley's ABC, as one of the programs {', '.join(_ABC_PROGRAMS)}; "
            "Debian's and Ubuntu's package is berkeley-abc"
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "first.blif").write_text(first, encoding="ascii")
        Path(folder, "second.blif").write_text(second, encoding="ascii")
        try:
            done = subprocess.run(
                [program, "-s", "-c", _ABC_SCRIPT],
                cwd=folder,
                capture_output=True,
                text=True,
                timeout=time_limit,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"ABC did not decide within {time_limit} seconds") from None
        if re.search(r"(?m)^UNSATISFIABLE", done.stdout):
            return None
        case = Path(folder, "case.txt")
        if not case.exists():
            raise RuntimeError(
                f"ABC gave neither a proof nor a counterexample:\n{done.stdout}{done.stderr}"
            )
        return [int(bit) for bit in re.findall(r"(?m)^pi\d+\S*=([01])", case.read_text())]
