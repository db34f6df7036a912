"""Mapping an evaluator, or any function, over the workers."""

import functools
import random
import weakref
from collections.abc import Callable, Hashable, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from deap_neat.distributed import transport
from deap_neat.distributed.pickling import dumps
from deap_neat.distributed.scheduling import Costs, spread
from deap_neat.distributed.seeding import Chunk, Results, call_seeded
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest


class Compiled(Protocol):
    """A scorer's primitives, ready to run. It is replaced whenever they change."""

    @property
    def calls(self) -> Sized:
        """The primitives that run as Python."""


class Scorer(Protocol):
    """What scores packed trees. It can be pickled, hashed and weakly referenced."""

    @property
    def pset(self) -> object:
        """The primitive set, or a list of them."""

    @property
    def metric(self) -> object:
        """The name of a metric, or the user's function."""

    def compiled(self) -> Compiled:
        """The primitives as they are now."""

    def score(self, forest: Forest, score_distinct: Callable[[Forest], Array], /) -> Array:
        """A row for each individual. Equal ones are run once, by `score_distinct`."""

    def score_distinct(self, forest: Forest, /) -> Array:
        """A row for each individual."""


@dataclass
class _Known(Costs):
    is_quiet: bool = False
    handle: transport.Handle | None = None
    version: tuple[Any, Any] = None, None  # of the evaluator that was published


_evaluators: weakref.WeakKeyDictionary[Scorer, _Known] = weakref.WeakKeyDictionary()


def score_on_workers(evaluator: Scorer, forest: Forest) -> Array:
    """`evaluator.score`. The data is sent once; after that, packed trees and their scores."""
    known = _evaluators.setdefault(evaluator, _Known())

    def publish() -> transport.Handle:
        compiled = evaluator.compiled()
        calls_python = compiled.calls or callable(evaluator.metric)  # whose globals may change
        state = dumps((evaluator.pset, evaluator.metric)) if calls_python else None
        is_same = known.version[0] is compiled and known.version[1] == state
        if not (is_same and known.handle and known.handle.is_live):
            known.handle, known.version = (
                transport.publish(evaluator.score_distinct),
                (compiled, state),
            )
        return known.handle

    def share_out(distinct: Forest) -> Array:
        def chunk_of(start: int, stop: int) -> Forest:
            return (
                distinct if stop - start == len(distinct) else distinct.take(np.arange(start, stop))
            )

        return np.concatenate(
            spread(evaluator.score_distinct, publish, chunk_of, len(distinct), known)
        )

    return evaluator.score(forest, share_out)


@functools.lru_cache(maxsize=256)
def _known_function(identity: Hashable) -> _Known:
    return _Known(is_steady=False)


def _identity(function: Any) -> Any:
    """What costs are remembered by. Partials and closures are often made anew for each map."""
    if isinstance(function, functools.partial):
        return tuple(_identity(part) for part in (function.func, *function.args) if callable(part))
    return getattr(function, "__code__", None) or (
        type(function),
        getattr(function, "__name__", ""),
    )


def map_on_workers(
    function: Callable[..., Any],
    calls: list[tuple[Any, ...]],
    are_long: bool = False,
    on_result: Callable[[int, Any], object] | None = None,
) -> list[Any]:
    """`are_long` says to share the calls out one by one. `on_result` then gets each one's
    position and value as it comes."""
    known = _Known(one_by_one=True) if are_long else _known_function(_identity(function))
    task, first_seed = functools.partial(call_seeded, function), hash(random.getstate()[1]) % 2**63

    def chunk_of(start: int, stop: int) -> Chunk:
        return Chunk(calls[start:stop], first_seed + start, known.is_quiet)

    def here(chunk: Chunk) -> Results:
        results = task(chunk)
        known.is_quiet = results.is_quiet
        return results

    def report(start: int, results: Results) -> None:
        if on_result:
            on_result(start, results.values[0])

    parts = spread(
        here, functools.partial(transport.publish, task), chunk_of, len(calls), known, report
    )
    if any(part.drew for part in parts):
        random.getrandbits(64)  # so that the next map gets other seeds
    return [value for part in parts for value in part.values]
