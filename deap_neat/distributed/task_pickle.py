"""A task with all that it needs, packed for the workers.

A *task* is a function of one chunk of work. Its parcel is cut into pieces that are named by their
contents, so that only what has changed is sent again. Large arrays are read in place.
"""

import contextlib
import hashlib
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from deap_neat.distributed.ownership import SCRIPT_NAMES
from deap_neat.distributed.pickling import Pickler
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.resources import resources_in
from deap_neat.distributed.variables import ProcessSettings, Variable

Task = Callable[[Any], Any]

PIECE_BYTES = 1 << 20
_SMALLEST_SEPARATE_ARRAY = 1 << 16  # bytes; smaller ones are copied into the pickle


class Contents(NamedTuple):
    """What a worker finds in a parcel.

    Chunks and results refer to the `common` objects by position. So each side keeps its own
    classes and generators, and they are not sent again.
    """

    task: Task
    common: list[object]
    variables: list[Variable]
    settings: ProcessSettings

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Give this process the origin's variables."""
        variables = [*self.variables, *self._script_definitions()]
        with all_assigned(variables):
            yield

    def _script_definitions(self) -> Iterator[Variable]:
        """The script's functions and classes under their names, where plain pickle seeks them."""
        script = sys.modules["__main__"]
        for definition in self.common:
            name = getattr(definition, "__qualname__", "")
            if getattr(definition, "__module__", None) in SCRIPT_NAMES and name in vars(script):
                yield Variable(script, name, definition)


@contextlib.contextmanager
def all_assigned(variables: Sequence[Variable]) -> Iterator[None]:
    """`Variable.assigned`, for each."""
    with contextlib.ExitStack() as undo:
        for variable in variables:
            undo.enter_context(variable.assigned())
        yield


class Parcel:
    """A task, pickled. `survey` is of the task, or of what it wraps.

    :ivar blobs: The pickle and then its large arrays, each as the digests of its pieces.
    :ivar pieces: By digest. They are views of the arrays, valid until those change.
    """

    def __init__(self, task: Task, survey: Survey) -> None:
        self.common = [*survey.definitions, *survey.generators]
        contents = Contents(task, self.common, survey.variables, ProcessSettings.current())
        file = io.BytesIO()
        arrays: list[memoryview] = []

        def is_copied(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _SMALLEST_SEPARATE_ARRAY:
                return True
            arrays.append(buffer.raw())
            return False

        try:
            Pickler(file, resources=resources_in(survey), buffer_callback=is_copied).dump(contents)
        except Exception as error:
            raise TypeError(
                f"the function holds something that cannot be sent to a worker: {error}. Keep "
                "that in a global variable of a module of your own; each worker uses its own"
            ) from error
        self.pieces: dict[bytes, memoryview] = {}
        self.blobs = [self._cut(blob) for blob in (file.getbuffer(), *arrays)]

    def _cut(self, blob: memoryview) -> list[bytes]:
        digests = []
        for start in range(0, len(blob), PIECE_BYTES):
            piece = blob[start : start + PIECE_BYTES]
            digests.append(hashlib.sha256(piece).digest())
            self.pieces[digests[-1]] = piece
        return digests


def unpack(blobs: list[list[bytes]]) -> Contents:
    """A parcel's contents, from the pieces of each of its blobs."""
    pickled, *arrays = [bytearray().join(pieces) for pieces in blobs]
    contents: Contents = pickle.loads(pickled, buffers=arrays)
    return contents
