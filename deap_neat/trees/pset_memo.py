"""Keeping what has been worked out from a primitive set for just as long as the set lives.

A table in a module could not do that. What is kept refers to the set's primitives, and a primitive
that is a bound method often refers back to the set.
"""

from collections.abc import Hashable
from typing import Any

_ATTRIBUTE = "_deap_neat_memo"


class _Memo(dict[Hashable, Any]):
    """It belongs to one set. A pickle or a deep copy of the set has None in its place."""

    owner: object

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def memo_of(pset: object) -> dict[Any, Any]:
    """A dict that is kept on the set. For a set that takes no attributes, it is always new."""
    attributes = getattr(pset, "__dict__", {})
    memo = attributes.get(_ATTRIBUTE)
    if memo is None or memo.owner is not pset:  # a shallow copy starts with the original's
        memo = attributes[_ATTRIBUTE] = _Memo()
        memo.owner = pset
    return memo
