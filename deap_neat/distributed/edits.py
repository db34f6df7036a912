"""What a function does to its individuals on a worker, done again to the origin's."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from deap import gp

from deap_neat.distributed.pickling import Pickler
from deap_neat.distributed.seeding import Chunk

#: Among the names of an individual's attributes, this stands for its nodes, trees or genes.
_CONTENTS = None
Part = str | None


def individuals_in(chunk: object) -> list[Any]:
    """The arguments of a chunk's calls that are trees, or have a fitness."""
    calls = chunk.calls if isinstance(chunk, Chunk) else ()
    return [
        argument
        for call in calls
        for argument in call
        if isinstance(argument, gp.PrimitiveTree) or "fitness" in getattr(argument, "__dict__", ())
    ]


class Edit(NamedTuple):
    """How one individual has changed."""

    changed: dict[Part, Any]
    deleted: list[Part]

    def apply(self, individual: Any) -> None:
        """Make the same change in place."""
        attributes = vars(individual)
        for name in self.deleted:
            attributes.pop(name, None)
        for name, value in self.changed.items():
            if name is not _CONTENTS:
                attributes[name] = value
            elif isinstance(individual, list):  # a tree's own method takes only whole subtrees
                list.__setitem__(individual, slice(None), value)
            else:
                individual[:] = value


class Watch:
    """Individuals, and how they were when it was made. `common` is as for a `Pickler`."""

    def __init__(self, individuals: list[Any], common: Mapping[int, int]) -> None:
        self._individuals = individuals
        self._file = io.BytesIO()
        self._pickler = Pickler(self._file, common)
        self._before = [self._pickled_parts(each) for each in individuals]

    def edits(self) -> dict[int, Edit]:
        """By position, those of the individuals that have changed since."""
        edits = {}
        for position, individual in enumerate(self._individuals):
            before = self._before[position]
            after = self._pickled_parts(individual)
            if after != before:
                parts = _parts_of(individual)
                changed = {name: parts[name] for name in after if after[name] != before.get(name)}
                edits[position] = Edit(changed, [name for name in before if name not in after])
        return edits

    def _pickled_parts(self, individual: Any) -> dict[Part, bytes]:
        pickles = {}
        for name, value in _parts_of(individual).items():
            self._file.seek(0)
            self._file.truncate()
            self._pickler.clear_memo()
            try:
                self._pickler.dump(value)
            except Exception as error:
                raise TypeError(
                    f"an individual's `{name or 'contents'}` cannot be sent back from a worker: "
                    f"{error}"
                ) from error
            pickles[name] = self._file.getvalue()
        return pickles


def _parts_of(individual: Any) -> dict[Part, Any]:
    parts: dict[Part, Any] = dict(vars(individual))
    if isinstance(individual, list | np.ndarray):
        parts[_CONTENTS] = list(individual)
    return parts
