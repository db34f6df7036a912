"""Bit mixing, for the kernels' hash tables and random numbers (SplitMix64)."""

from typing import Any, Protocol

import numpy as np
from numba.extending import intrinsic

from deap_neat.kernels.jit import Array, helper

GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2**64 over the golden ratio, as a signed word
SEED_BITS = 63
_DOUBLE_BITS = 53


class Rng(Protocol):
    """Python's `random` module, or an instance of `random.Random`."""

    def getrandbits(self, k: int, /) -> int: ...


def new_stream(rng: Rng) -> Array:
    """The state of a kernel's random stream, seeded by one draw from `rng`."""
    return np.array([rng.getrandbits(SEED_BITS)], np.int64)


def new_generator(rng: Rng) -> np.random.Generator:
    """A generator of numpy's, seeded by one draw from `rng`."""
    return np.random.default_rng(new_stream(rng))


def table_size(n_keys: int) -> int:
    """A power of two that leaves a hash table at least half empty."""
    return 2 << int(n_keys).bit_length()


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, word: Any) -> Any:
    """The number of 1 bits in a word. Only kernels call it."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@helper
def lowest_bit(word: int) -> int:
    """The position of a word's lowest 1."""
    return int(count_bits(~word & (word - 1)))


@helper
def mix(key: Any) -> int:
    """A well-spread function of a 64-bit key, in 63 bits."""
    z = np.uint64(key)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1)))


@helper
def combine(seed: Any, key: Any) -> int:
    """One cheap step of a running hash; finish it with `mix`."""
    z = (np.uint64(seed) ^ np.uint64(key)) * np.uint64(GOLDEN)
    return int(np.int64(z ^ (z >> np.uint64(32))))


@helper
def uniform(stream: Array) -> float:
    """The stream's next number in [0, 1)."""
    stream[0] = np.int64(np.uint64(stream[0]) + np.uint64(GOLDEN))
    return float((mix(stream[0]) >> (63 - _DOUBLE_BITS)) * 2.0**-_DOUBLE_BITS)


@helper
def below(stream: Array, n: int) -> int:
    """The stream's next integer in [0, n)."""
    return int(uniform(stream) * n)
