"""Getting chunks of work to a worker, and their results or exceptions back."""

import contextlib
import io
import os
import socket
import sys
import time
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

from deap_neat.distributed import seeding, task_pickle, worker_cache
from deap_neat.distributed.edits import Edit, Watch, individuals_in
from deap_neat.distributed.engine import Board
from deap_neat.distributed.pickling import Pickler, Unpickler, dumps
from deap_neat.distributed.reachable_state import Survey
from deap_neat.distributed.resources import resources_in


class Delivery:
    """A task that the workers have, as the origin knows it.

    :param handle: Where the workers find it.
    :param common: The objects that chunks and results refer to by position.
    :param is_reusable: Whether it is unaffected by other tasks, so that a worker may keep it.
    """

    def __init__(
        self, handle: worker_cache.Handle, common: list[object], is_reusable: bool
    ) -> None:
        self.handle = handle
        self.common = common
        self.positions = _positions(common)
        self.is_reusable = is_reusable


class Shipment:
    """One chunk, pickled for a worker.

    Its items may hold generators, classes and functions that the task does not reach. These
    *extras* go along, with the variables that they read. A generator's new state comes back, as
    does every change to an individual.
    """

    def __init__(self, delivery: Delivery, chunk: object) -> None:
        self._delivery = delivery
        self._individuals = individuals_in(chunk)
        file = io.BytesIO()
        pickler = Pickler(file, delivery.positions)
        try:
            pickler.dump(chunk)
            self._extras: list[object] = []
            variables = []
            if pickler.met:
                survey = Survey(*pickler.met)
                self._extras = [*survey.definitions, *survey.generators]
                variables = survey.variables
                pickler.resources = resources_in(survey)
            pickler.dump((self._extras, variables))
        except Exception as error:
            raise TypeError(f"an item cannot be sent to a worker: {error}") from error
        self._fingerprints = _fingerprints(self._own_generators())
        self.arguments = delivery.handle, delivery.is_reusable, file.getvalue()
        self.n_bytes = file.tell()

    def result(self, payload: bytes) -> tuple[Any, float]:
        """The task's result and the seconds that it took, from what `serve` gave. Raises the
        worker's exception, if there was one."""
        answer: _Answer = Unpickler(payload, self._delivery.common + self._extras).load()
        if answer.traceback:
            answer.result.add_note(answer.traceback)
            raise answer.result
        generators = self._own_generators()
        for position, state in answer.generator_states.items():
            stream = seeding.stream_of(generators[position])
            if seeding.fingerprint(stream.state()) != self._fingerprints[position]:
                raise ValueError(
                    f"several items draw from one generator, {generators[position]!r}, so workers "
                    "would draw the same numbers. Give each item its own (`rng.spawn(n)`), or "
                    "bind the generator to the function with functools.partial"
                )
            stream.restore(state)
        for position, edit in answer.edits.items():
            edit.apply(self._individuals[position])
        return answer.result, answer.seconds

    def _own_generators(self) -> list[seeding.Generator]:
        return _generators_among(self._extras, self._delivery.positions)


class _Answer(NamedTuple):
    result: Any  # or an exception
    traceback: str
    seconds: float
    generator_states: dict[int, object]  # of the chunk's own generators that were drawn from
    edits: dict[int, Edit]


def _positions(objects: Sequence[object]) -> dict[int, int]:
    return {id(each): position for position, each in enumerate(objects)}


def _generators_among(extras: list[object], common: dict[int, int]) -> list[seeding.Generator]:
    return [
        each for each in extras if isinstance(each, seeding.Generator) and id(each) not in common
    ]


def _fingerprints(generators: list[seeding.Generator]) -> list[int]:
    return [seeding.fingerprint(seeding.stream_of(each).state()) for each in generators]


class _Loaded(NamedTuple):
    contents: task_pickle.Contents
    positions: dict[int, int]
    is_reusable: bool


class _Workbench:
    """A worker's unpacked tasks. The variables of the one that it last ran stay assigned."""

    def __init__(self) -> None:
        self._tasks: dict[worker_cache.Handle, _Loaded] = {}
        self._current: worker_cache.Handle | None = None
        self._undo = contextlib.ExitStack()

    def select(self, board: Board, handle: worker_cache.Handle, is_reusable: bool) -> _Loaded:
        if handle != self._current:
            self._current = None
            self._undo.close()
            worker_cache.wait_for(board, handle)
            # Unpacking redefines the script's classes, which an older task may rely on.
            self._tasks = {
                other: task
                for other, task in self._tasks.items()
                if task.is_reusable and worker_cache.is_on_shelf(board, other)
            }
            if handle not in self._tasks:
                contents = task_pickle.unpack(worker_cache.pieces_of(board, handle))
                self._tasks[handle] = _Loaded(contents, _positions(contents.common), is_reusable)
            self._undo.enter_context(self._tasks[handle].contents.assigned())
            self._current = handle
        return self._tasks[handle]


_workbench = _Workbench()


def serve(board: Board, handle: worker_cache.Handle, is_reusable: bool, payload: bytes) -> bytes:
    """On a worker: run a `Shipment`. The engine sees only bytes, because some lose tracebacks, or
    go down when something does not pickle."""
    common: list[object] = []
    try:
        task = _workbench.select(board, handle, is_reusable)
        common = task.contents.common
        unpickler = Unpickler(payload, common)
        chunk = unpickler.load()
        extras, variables = unpickler.load()
        positions = task.positions
        if extras:
            common = common + extras
            positions = _positions(common)
        generators = _generators_among(extras, task.positions)
        before = _fingerprints(generators)
        watch = Watch(individuals_in(chunk), positions)
        # Each chunk has its own context, in which numpy and `decimal` keep their settings.
        with task.contents.settings.assigned(), task_pickle.all_assigned(variables):
            started = time.perf_counter()
            result = task.contents.task(chunk)
            seconds = time.perf_counter() - started
        states = {
            position: seeding.stream_of(generators[position]).state()
            for position, after in enumerate(_fingerprints(generators))
            if after != before[position]
        }
        edits = watch.edits()
        try:
            return dumps(_Answer(result, "", seconds, states, edits), positions)
        except Exception as error:
            raise TypeError(f"a result cannot be sent back from a worker: {error}") from error
    except BaseException as error:
        return _answer_with(error, common)
    finally:
        sys.stdout.flush()


def _answer_with(error: BaseException, common: list[object]) -> bytes:
    where = f"Raised on {socket.gethostname()}, in process {os.getpid()}:\n"
    where += traceback.format_exc().rstrip()
    stand_ins = (
        error,
        _Rebuilt(type(error), error.args, vars(error)),
        _Rebuilt(type(error), (str(error),), {}),
    )
    for stand_in in stand_ins:
        with contextlib.suppress(Exception):
            payload = dumps(_Answer(stand_in, where, 0.0, {}, {}), _positions(common))
            arrived = Unpickler(payload, common).load().result
            if stand_in is not error or str(arrived) == str(error):
                return payload
    return dumps(_Answer(RuntimeError(repr(error)), where, 0.0, {}, {}))


class _Rebuilt(NamedTuple):
    """Unpickles as an exception. Pickle's own way gives the message to the user's `__init__`."""

    kind: type[BaseException]
    args: tuple[object, ...]
    attributes: dict[str, object]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.kind, self.args), self.attributes


def _rebuild(kind: type[BaseException], args: tuple[object, ...]) -> BaseException:
    built_in: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: BaseException = built_in.__new__(kind, *args)
    built_in.__init__(error, *args)
    return error
