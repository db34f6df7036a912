"""The states of `random` and of numpy's global generator."""

import contextlib
import pickle
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


class Generators(NamedTuple):
    """As their `getstate` and `get_state` give them. numpy's is a dict, for any bit generator."""

    python: Any
    numpy: Any

    @classmethod
    def now(cls) -> Generators:
        return cls(random.getstate(), np.random.get_state(legacy=False))

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)

    def have_advanced(self) -> bool:
        """Whether a number has been drawn since these states were taken."""
        now = Generators.now()
        return self.python != now.python or pickle.dumps(self.numpy) != pickle.dumps(now.numpy)


@contextlib.contextmanager
def restored() -> Iterator[Generators]:
    """Whatever the block draws, the generators are as before it."""
    before = Generators.now()
    bits: Any = np.random.get_bit_generator()
    seed_sequence = bits.seed_seq
    try:
        yield before
    finally:
        # Seeding drops the seed sequence, and maps read from that whether the user seeded numpy.
        if bits.seed_seq is not seed_sequence:
            bits.__setstate__((bits.state, seed_sequence))
        before.restore()


def seed_all(seed: int) -> None:
    """Seed both generators."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
