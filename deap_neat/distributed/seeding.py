"""Calling a function that may draw random numbers, so that it does not matter where it runs.

Before each call, every generator that the function can reach is seeded from two things: the state
that the generator had when the map began, and the call's place in the list. When the map ends, the
generator gets that state back, and moves on a step if any call drew from it.
"""

import abc
import contextlib
import enum
import hashlib
import importlib
import pickle
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from deap_neat.distributed import stand_ins


class NumbaGenerator(enum.Enum):
    """What `random` and `numpy.random` draw from in code that numba has compiled.

    Each value is added to the seeds, so that the numbers are not those of the namesake.
    """

    PYTHON = 0x3C6EF372
    NUMPY = 0x9E3779B9


Generator = random.Random | np.random.RandomState | np.random.BitGenerator | NumbaGenerator
Call = tuple[Any, ...]  # the arguments

PYTHON_GLOBAL: random.Random = random.random.__self__  # type: ignore[attr-defined]
NUMPY_GLOBAL: np.random.RandomState = np.random.random_sample.__self__  # type: ignore[attr-defined]

#: Seeding takes microseconds. In a longer list than this, neighbours share one seeding.
MOST_SEEDINGS = 1024
_NUMPY_SEEDS = 2**32
# The positions of the global generators in a list of streams.
_PYTHON = 0
_NUMPY = 1


def is_users_generator(generator: Generator) -> bool:
    """Whether a generator has a state, and is not one of the two global ones."""
    is_global = generator is PYTHON_GLOBAL or generator is NUMPY_GLOBAL
    return not is_global and not isinstance(generator, random.SystemRandom)


class Stream(abc.ABC):
    """A random generator of any kind."""

    @abc.abstractmethod
    def state(self) -> Any:
        """A copy of the state, for `restore`."""

    @abc.abstractmethod
    def restore(self, state: Any) -> None:
        """Go back to a state."""

    @abc.abstractmethod
    def seed(self, seed: int) -> None:
        """Start again from a seed of 64 bits."""

    @abc.abstractmethod
    def advance(self) -> None:
        """Draw a number."""

    def seed_for(self, state: Any) -> int:
        """The seed of a map that begins in this state."""
        return fingerprint(state)

    def mark(self) -> object:
        """A value that is quick to get, and that depends on the state. It may change the state."""
        return fingerprint(self.state())

    def has_left(self, seed: int) -> bool:
        """Whether anything was drawn since `seed` was called with this. It spoils the state."""
        now = self.mark()
        self.seed(seed)
        return now != self.mark()


def fingerprint(state: object) -> int:
    """63 bits that depend on the whole of a generator's state."""
    return int.from_bytes(hashlib.sha256(pickle.dumps(state)).digest()[:8]) >> 1


class _PythonStream(Stream):
    def __init__(self, generator: random.Random) -> None:
        self._generator = generator

    def state(self) -> Any:
        return self._generator.getstate()

    def restore(self, state: Any) -> None:
        self._generator.setstate(state)

    def seed(self, seed: int) -> None:
        self._generator.seed(seed)

    def advance(self) -> None:
        self._generator.getrandbits(64)

    def mark(self) -> object:
        return (
            self._generator.random() if type(self._generator) is random.Random else super().mark()
        )


class _BitStream(Stream):
    """What lies behind a `numpy.random.Generator`. Its seed sequence serves `spawn`."""

    def __init__(self, bits: np.random.BitGenerator) -> None:
        self._bits: Any = bits

    def state(self) -> Any:
        return self._bits.__getstate__()

    def restore(self, state: Any) -> None:
        self._bits.__setstate__(state)

    def seed(self, seed: int) -> None:
        self.restore(type(self._bits)(seed).__getstate__())

    def advance(self) -> None:
        self._bits.random_raw()

    def seed_for(self, state: Any) -> int:
        numbers, _seed_sequence = state  # which a generator that was restored does not have back
        return fingerprint(numbers)

    def mark(self) -> object:
        return pickle.dumps(self._bits.state), self._bits.seed_seq.n_children_spawned


class _LegacyStream(Stream):
    """A `numpy.random.RandomState`, which holds a spare normal variate beside its bits."""

    def __init__(self, generator: np.random.RandomState) -> None:
        self._generator: Any = generator
        self._bits: Any = self._generator._bit_generator
        self._is_twister = isinstance(self._bits, np.random.MT19937)

    def state(self) -> Any:
        return self._generator.get_state(legacy=False), self._bits.seed_seq

    def restore(self, state: Any) -> None:
        numbers, seed_sequence = state
        if seed_sequence is not None:
            self._bits.__setstate__((numbers, seed_sequence))
        self._generator.set_state(numbers)

    def seed(self, seed: int) -> None:
        if self._is_twister:
            self._generator.seed(seed % _NUMPY_SEEDS)
        else:
            self._generator.set_state(type(self._bits)(seed).state)

    def advance(self) -> None:
        self._generator.random_sample()

    def seed_for(self, state: Any) -> int:
        numbers, _seed_sequence = state
        return fingerprint(numbers)

    def mark(self) -> object:
        return self._generator.random_sample()


class _NumbaStream(Stream):
    """One of numba's generators. Each thread has its own, and this is the calling thread's."""

    def __init__(self, generator: NumbaGenerator) -> None:
        self.generator = generator
        self._numba: Any = importlib.import_module("numba._helperlib")

    def _address(self) -> Any:
        if self.generator is NumbaGenerator.PYTHON:
            return self._numba.rnd_get_py_state_ptr()
        return self._numba.rnd_get_np_state_ptr()

    def state(self) -> Any:
        return self._numba.rnd_get_state(self._address())

    def restore(self, state: Any) -> None:
        self._numba.rnd_set_state(self._address(), state)

    def seed(self, seed: int) -> None:
        self._numba.rnd_seed(self._address(), (seed + self.generator.value) % _NUMPY_SEEDS)

    def advance(self) -> None:
        self.seed(fingerprint(self.state()))

    def mark(self) -> object:
        return self.state()


def stream_of(generator: Generator) -> Stream:
    """The generator, behind the methods that all kinds share."""
    if isinstance(generator, random.Random):
        return _PythonStream(generator)
    if isinstance(generator, np.random.RandomState):
        return _LegacyStream(generator)
    if isinstance(generator, NumbaGenerator):
        return _NumbaStream(generator)
    return _BitStream(generator)


def streams_of(generators: Iterable[Generator]) -> list[Stream]:
    """The two global generators, and then these."""
    return [stream_of(each) for each in (PYTHON_GLOBAL, NUMPY_GLOBAL, *generators)]


class Chunk(NamedTuple):
    """Consecutive calls of a map. Each run of `calls_per_key` of them is seeded by one key."""

    calls: list[Call]
    keys: Sequence[int]
    calls_per_key: int
    map_seeds: list[int]  # one for each stream


class Results(NamedTuple):
    """What the calls of a chunk gave."""

    values: list[Any]
    drawn_from: set[int]  # positions in the list of streams


class SeededFunction:
    """A function of one call, made into a function of a chunk."""

    def __init__(self, function: Callable[..., Any], generators: list[Generator]) -> None:
        self._function = function
        self._generators = generators
        self.streams = streams_of(generators)

    def __reduce__(self) -> tuple[Any, ...]:
        return SeededFunction, (self._function, self._generators)

    def __call__(self, chunk: Chunk) -> Results:
        with stand_ins.uses_refused():
            return self._results_of(chunk)

    def _results_of(self, chunk: Chunk) -> Results:
        function = self._function
        seeded = list(zip(self.streams, chunk.map_seeds, strict=True))
        drawn_from: set[int] = set()
        values = []
        start = 0
        for key in chunk.keys:
            for stream, map_seed in seeded:
                stream.seed(map_seed + key)
            for arguments in chunk.calls[start : start + chunk.calls_per_key]:
                values.append(function(*arguments))
            for position, (stream, map_seed) in enumerate(seeded):
                if position not in drawn_from and stream.has_left(map_seed + key):
                    drawn_from.add(position)
            start += chunk.calls_per_key
        return Results(values, drawn_from)


class StartingStates:
    """The states that the streams had when a map began, and the seeds that follow from them."""

    def __init__(self, streams: list[Stream]) -> None:
        self._streams = streams
        self._states = [stream.state() for stream in streams]
        # Until `numpy.random.seed` is called, which drops the seed sequence, numpy's global
        # generator follows `random`: so one seed is enough for a script that uses both.
        self._sources = list(range(len(streams)))
        if np.random.get_bit_generator().seed_seq is not None:
            self._sources[_NUMPY] = _PYTHON
        # numba's follow their namesakes, since only compiled code can seed them.
        namesakes = {NumbaGenerator.PYTHON: _PYTHON, NumbaGenerator.NUMPY: self._sources[_NUMPY]}
        for position, stream in enumerate(streams):
            if isinstance(stream, _NumbaStream):
                self._sources[position] = namesakes[stream.generator]
        self.map_seeds = [streams[k].seed_for(self._states[k]) for k in self._sources]

    def restore(self) -> None:
        """Put the states back."""
        for stream, state in zip(self._streams, self._states, strict=True):
            stream.restore(state)

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        """Put the states back for code that runs between the calls, and keep what it draws."""
        self.restore()
        try:
            yield
        finally:
            self._states = [stream.state() for stream in self._streams]

    def advance(self, drawn_from: set[int]) -> None:
        """Move on the generators that were drawn from, so that the next map gets other seeds.
        `random` moves with any of them: that is how a checkpoint learns that evaluation draws."""
        sources = {self._sources[position] for position in drawn_from}
        for source in sources | {_PYTHON} if sources else ():
            self._streams[source].advance()
