"""Saving a run of eaNeat or eaIslands, and taking it up again."""

import contextlib
import dataclasses
import logging
import os
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from deap import tools

from deap_neat.json_files import documents, migrations, values
from deap_neat.json_files.documents import Mismatch, StrPath
from deap_neat.json_files.trees import symbols_of
from deap_neat.kernels.allocator import collection_paused
from deap_neat.kernels.generators import Generators
from deap_neat.kernels.jit import Array
from deap_neat.toolbox import archives, fitness, snapshots, staleness
from deap_neat.toolbox.archives import Archive
from deap_neat.toolbox.evolving import Evolution
from deap_neat.toolbox.experience import Experience
from deap_neat.toolbox.interrupts import uninterrupted
from deap_neat.toolbox.run import ToolboxRun
from deap_neat.toolbox.run_lock import RunLock
from deap_neat.trees.deap_types import Individual

_OVERHEAD = 0.1  # the share of a run's time that saving may take
_BUFFER_LENGTHS = {"MT19937": 624, "Philox": 4}  # of the bit generators that have a buffer
_NAMES_SHOWN = 8  # of the primitives in which two sets differ

_logger = logging.getLogger("deap_neat")


class _Stored(NamedTuple):
    """What a file holds."""

    populations: list[list[Individual]]
    archive: list[Individual]
    logbooks: list[tools.Logbook]
    generators: Generators
    fingerprint: Any
    probe: Array | None
    experience: Experience


class Checkpoint:
    """A run's file. As a context, it keeps other runs from using the same one.

    `call` has the settings of the call; those of the toolbox and the populations are added to them.
    """

    def __init__(
        self,
        path: StrPath,
        evolutions: Sequence[Evolution],
        archive: Archive,
        call: Mapping[str, Any],
    ) -> None:
        self._path = path
        self._evolutions = evolutions
        self._archive = archive
        self._lock = RunLock(path)
        self._due = 0.0
        # A callback may change the toolbox; the same call again starts with it as it is now.
        first = evolutions[0]
        run = self._run
        self._defaulted = run.options.defaulted
        self._fingerprint = staleness.fingerprint(run.toolbox.evaluate)
        self._settings = {
            "islands": None,
            **call,
            **dataclasses.asdict(run.settings),
            "population": sum(len(evolution.members) for evolution in evolutions),
            "weights": fitness.declared_weights(first.members[0].fitness),
            "static_limits": [limit.max_value for limit in run.breeder.limits],
            "halloffame": None if archive is None else [type(archive).__name__, archive.maxsize],
        }
        #: Whether `evaluate` may not repeat a fitness. Islands evaluate out of this object's sight.
        self._needs_probe = self._settings["islands"] is not None and not run.is_pure
        for evolution in evolutions:
            evolution.around_evaluation = self._watching

    @property
    def _run(self) -> ToolboxRun:
        """The run, with the toolbox as it is now."""
        first = self._evolutions[0]
        return first.run_of(first.toolbox)

    def __enter__(self) -> Self:
        self._lock.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.__exit__()

    @contextlib.contextmanager
    def _watching(self, members: Sequence[Individual]) -> Iterator[None]:
        """Note whether an evaluation draws random numbers, or edits the members."""
        if self._needs_probe:
            yield
            return
        generators = Generators.now()
        contents = staleness.contents_of(members)
        yield
        self._needs_probe = generators.have_advanced() or staleness.is_edited(contents, members)

    # Saving

    def save_if_due(self, logbooks: Sequence[tools.Logbook]) -> None:
        if time.monotonic() >= self._due:
            self.save(logbooks)

    def save(self, logbooks: Sequence[tools.Logbook]) -> None:
        started = time.monotonic()
        first = self._evolutions[0]
        probe = None
        if self._needs_probe and not first.has_batches:
            groups = [*(evolution.members for evolution in self._evolutions), self._archive or []]
            probe = staleness.probe(_joined(groups), first.toolbox)
        with collection_paused():
            documents.write(
                self._path, "checkpoint", self._content(logbooks, probe), is_only_writer=True
            )
        self._due = started + (time.monotonic() - started) / _OVERHEAD

    def _content(self, logbooks: Sequence[tools.Logbook], probe: Array | None) -> dict[str, Any]:
        vocabulary = self._run.vocabulary
        python_state, numpy_state = Generators.now()
        return {
            "settings": {name: values.encode(value) for name, value in self._settings.items()},
            "defaulted": sorted(self._defaulted),
            "evaluator": self._fingerprint,
            "probe": values.encode(probe),
            "experience": self._evolutions[0].experience.encode(),
            "random": values.encode(python_state),
            "numpy_random": values.encode(numpy_state),
            "populations": [
                snapshots.encode_individuals(vocabulary, evolution.members)
                for evolution in self._evolutions
            ],
            "halloffame": snapshots.encode_individuals(vocabulary, list(self._archive or [])),
            "logbooks": list(map(snapshots.encode_logbook, logbooks)),
        }

    # Resuming

    def resume(self) -> list[tools.Logbook] | None:
        """The logbooks, with all else put back; or None if there is no file.

        If the file is refused, nothing is changed.
        """
        if not os.path.lexists(self._path):
            return None
        with collection_paused(), documents.opened(self._path, "checkpoint") as document:
            document = migrations.latest_checkpoint(document)
            self._check_primitives(document)
            resumed_settings = self._check_settings(document)
            stored = self._decode(document)
        stored, is_stale = self._with_current_fitness(stored)
        self._settings |= resumed_settings
        self._needs_probe |= stored.probe is not None
        with uninterrupted:
            for evolution, members in zip(self._evolutions, stored.populations, strict=True):
                evolution.members[:] = members
                evolution.resumed_settings = resumed_settings
            if not is_stale:  # islands have none between epochs
                self._evolutions[0].experience = stored.experience
            if self._archive is not None:
                archives.refill(self._archive, [] if is_stale else stored.archive)
                for members in (stored.archive, *stored.populations) if is_stale else ():
                    archives.update(self._archive, members)
        for evolution in self._evolutions:
            evolution.settle()
        stored.generators.restore()
        message = (
            f"Resuming the run in {self._path} after generation {len(stored.logbooks[0]) - 1}."
        )
        if is_stale:
            message += " evaluate no longer gives the stored fitnesses, so they were found again."
        _logger.warning(message)
        return stored.logbooks

    def _check_primitives(self, document: dict[str, Any]) -> None:
        """A symbol that is never generated may be missing from the file."""
        vocabulary = self._run.vocabulary
        symbols = symbols_of(vocabulary)
        generated = {symbols[code] for codes in vocabulary.choices for code in codes}
        stored = set(map(tuple, document["populations"][0]["symbols"]))
        if odd := (stored - set(symbols)) | (generated - stored):
            names = sorted({repr(name) for _scope, _kind, name, *_types in odd if name})
            shown = ", ".join(names[:_NAMES_SHOWN])
            raise Mismatch(f"it is from another primitive set, which differs in {shown}")

    def _check_settings(self, document: dict[str, Any]) -> dict[str, Any]:
        """Returns the stored settings that differ only because a default has changed since."""
        resumed = {}
        for name, value in self._settings.items():
            stored = values.decode(document["settings"][name])
            if stored == value:
                continue
            if name not in self._defaulted or name not in document["defaulted"]:
                raise Mismatch(
                    f"it is from a run with {name}={stored!r}, and this one has {value!r}"
                )
            resumed[name] = stored
        if resumed:  # the one scheme may follow from the other, so they are taken together
            resumed = {name: document["settings"][name] for name in self._defaulted}
            self._evolutions[0].toolbox.neat.options.with_settings(resumed)  # refuses odd values
        return resumed

    def _decode(self, document: dict[str, Any]) -> _Stored:
        vocabulary = self._run.vocabulary
        model = self._evolutions[0].members[0]
        *populations, archive = (
            snapshots.decode_individuals(vocabulary, snapshot, model)
            for snapshot in (*document["populations"], document["halloffame"])
        )
        logbooks = list(map(snapshots.decode_logbook, document["logbooks"]))
        if not len(populations) == len(logbooks) == len(self._evolutions) or not all(populations):
            raise ValueError("a population or a logbook is missing")
        if any(logbook[-1]["gen"] != len(logbook) - 1 for logbook in logbooks):
            raise ValueError("a logbook is incomplete")
        if not all(type(record["nevals"]) is int for logbook in logbooks for record in logbook):
            raise ValueError("a logbook's nevals is no count")
        for members in *populations, archive:
            fitness.costs_of(members)  # refuses a fitness that is missing, or is not numbers
        probe = values.decode(document["probe"])
        probe = None if probe is None else np.array(probe, float, ndmin=2)
        generators = _generators_of(document)
        experience = Experience.decode(document["experience"])
        fingerprint = document["evaluator"]
        return _Stored(populations, archive, logbooks, generators, fingerprint, probe, experience)

    def _with_current_fitness(self, stored: _Stored) -> tuple[_Stored, bool]:
        """The file's content with fitnesses that `evaluate` stands by, and whether they are new."""
        first = self._evolutions[0]
        toolbox = first.toolbox
        groups = [*stored.populations, stored.archive]
        if stored.probe is not None and not first.has_batches:
            probe = staleness.probe(_joined(groups), toolbox)
            if staleness.are_equal(stored.probe, probe):
                return stored, False
            self._check_data(stored, stored.probe, probe)
        again = [staleness.evaluated_again(members, toolbox) for members in groups]
        # After a batch, only the archive has its fitness on all the cases.
        compared = slice(-1, None) if first.has_batches else slice(None)
        before = fitness.costs_of(_joined(groups[compared]))
        now = fitness.costs_of(_joined(again[compared]))
        if stored.probe is None or first.has_batches:
            self._check_data(stored, before, now)
        is_stale = not staleness.are_equal(before, now)
        if is_stale or first.has_batches:
            for clones, members in zip(again, groups, strict=True):
                staleness.take_over(clones, members)
            stored = stored._replace(populations=again[:-1], archive=again[-1])
        return stored, is_stale

    def _check_data(self, stored: _Stored, before: Array, now: Array) -> None:
        """Refuse a run of one of our evaluators on other data, or with another metric."""
        if self._fingerprint is None or self._fingerprint == stored.fingerprint:
            return
        scorer = self._run.scorer
        if stored.fingerprint is None and not (scorer and scorer.is_pure):
            return  # the difference may be chance
        if not len(before) or staleness.differ_beyond_rounding(before, now):
            reason = "its fitnesses are not this evaluator's: the data or the metric differ"
            raise documents.refusal(self._path, reason)


def _joined(groups: Sequence[Sequence[Individual]]) -> list[Individual]:
    return [member for group in groups for member in group]


def _generators_of(document: dict[str, Any]) -> Generators:
    """A state that either generator would refuse, or crash on, raises an error here."""
    python_state = values.decode(document["random"])
    numpy_state = values.decode(document["numpy_random"])
    bits = type(np.random.get_bit_generator())
    name = numpy_state["bit_generator"]
    if name != bits.__name__:
        raise Mismatch(
            f"numpy's global generator was a {name!r}, and now is a {bits.__name__!r}: see "
            "numpy.random.set_bit_generator"
        )
    position = numpy_state["state"].get("pos", numpy_state.get("buffer_pos", 0))
    if not 0 <= position <= _BUFFER_LENGTHS.get(name, 0):
        raise ValueError("the position of numpy's generator is out of range")
    random.Random(0).setstate(python_state)
    np.random.RandomState(bits(0)).set_state(numpy_state)
    return Generators(python_state, numpy_state)
