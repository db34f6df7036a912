"""A bounded memo of what `evaluate` gave for each tree."""

import collections
import functools
import hashlib
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from deap import gp

from deap_neat.compiling.recording import recorders
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.packing import has_several_trees, trees_of

Function = Callable[..., Any]

#: The most results that are kept. The one that was used longest ago gives way.
CAPACITY = 100_000
_DIGEST_BYTES = 16


class Memo:
    """Results by the text of their trees. A copy, such as one in another process, starts empty."""

    def __init__(self) -> None:
        #: How many results were recalled, and how many had to be found.
        self.hits = 0
        self.misses = 0
        self._results: collections.OrderedDict[bytes, Any] = collections.OrderedDict()
        self._context: Sequence[Any] = ()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def __len__(self) -> int:
        return len(self._results)

    def clear(self) -> None:
        """Forget all results."""
        self._results = collections.OrderedDict()

    @staticmethod
    def before(map_: Function) -> Function:
        """Decorate a map, so that it gets only the individuals that are not in the memo."""
        return functools.partial(map_past_memo, map_)

    def results_for(
        self,
        individuals: Sequence[Individual],
        context: Sequence[Any],
        find: Callable[[list[Individual]], Iterable[Any]],
    ) -> list[Any]:
        """`find` gets one individual for each text that is not known.

        `context` has the function's other arguments. Under other objects, all is forgotten.
        """
        keys = list(map(_key_of, individuals))
        with self._lock:
            is_same = len(context) == len(self._context)
            if not (is_same and all(map(operator.is_, context, self._context))):
                self.clear()
                self._context = context
            kept = self._results
            results = {key: kept[key] for key in keys if key in kept}
        pairs = zip(keys, individuals, strict=True)
        unknown = {key: individual for key, individual in pairs if key not in results}
        if unknown:
            results.update(zip(unknown, find(list(unknown.values())), strict=True))
        with self._lock:
            self.misses += len(unknown)
            self.hits += len(keys) - len(unknown)
            for key, result in results.items():
                kept[key] = result
                kept.move_to_end(key)
            while len(kept) > CAPACITY:
                kept.popitem(last=False)
        return [results[key] for key in keys]


def _key_of(individual: Individual) -> bytes:
    text = "\n".join(map(str, trees_of(individual)))
    return hashlib.blake2b(text.encode(), digest_size=_DIGEST_BYTES).digest()


class _Memoized:
    """See `memoize`. `toolbox.register` copies its attributes, so `memo` is also the partial's."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.memo = Memo()

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        individual = next(filter(_is_individual, args), None)
        if individual is None:
            raise TypeError("a memoized function takes a tree, or a list of trees, by position")
        if recorders.get():  # the calls that it makes are wanted, and not its result
            return self._function(*args, **keywords)
        others = [each for each in args if each is not individual]
        context = [*others, *keywords, *keywords.values()]
        [result] = self.memo.results_for(
            [individual], context, lambda _: [self._function(*args, **keywords)]
        )
        return result


def _is_individual(thing: object) -> bool:
    first_tree = thing[0] if has_several_trees(thing) else thing  # type: ignore[index]
    return isinstance(first_tree, gp.PrimitiveTree)


def memoize(function: Function) -> Function:
    """Decorate `evaluate`, so that no tree is evaluated twice while it is among the last 100,000.

    This declares that it is a function of the trees alone, without noise or effects. `eaNeat` and
    this package's maps look in the memo before they hand out any work. For another map
    of processes in another loop, add `toolbox.decorate("map", toolbox.evaluate.memo.before)`.

    :param function: It takes a tree, or a list of trees.
    :return: The function with a `memo`, which has `hits`, `misses` and `clear()`.

    >>> import deap_neat as dn
    >>> from deap import base, gp
    >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
    >>> toolbox.register("evaluate", lambda tree: (len(tree),))
    >>> toolbox.decorate("evaluate", dn.memoize)
    >>> trees = [gp.PrimitiveTree.from_string(text, pset) for text in ("x0", "sin(x0)", "x0")]
    >>> list(map(toolbox.evaluate, trees)), toolbox.evaluate.memo.hits
    ([(1,), (2,), (1,)], 1)
    """
    return _Memoized(function)


def is_memoized(function: object) -> bool:
    """Whether it comes from `memoize`, or is a toolbox's partial of such a function."""
    return isinstance(function.func if type(function) is functools.partial else function, _Memoized)


def map_past_memo(
    map_: Function, function: Function, /, *iterables: Iterable[Any], **options: Any
) -> Any:
    """Call the map; but for a memoized function, only on the items that are not known."""
    map_ = functools.partial(map_, **options)
    if len(iterables) != 1 or not is_memoized(function):
        return map_(function, *iterables)
    bound: Any = function if type(function) is functools.partial else functools.partial(function)
    plain = functools.partial(bound.func._function, *bound.args, **bound.keywords)
    context = [*bound.args, *bound.keywords, *bound.keywords.values()]
    memo: Memo = bound.func.memo
    return memo.results_for(list(iterables[0]), context, functools.partial(map_, plain))
