"""Saving a run of eaNeat, and taking it up again."""

import dataclasses
import os
import random
import time
from typing import Any

import numpy as np

from deap_neat.evaluation.evaluator import evaluator_behind
from deap_neat.json_files import documents, values
from deap_neat.json_files.documents import Mismatch, StrPath
from deap_neat.json_files.trees import symbols_of
from deap_neat.toolbox import individuals as marks
from deap_neat.toolbox import snapshots
from deap_neat.toolbox.limits import peel
from deap_neat.trees.vocabulary import Individual, vocabulary_of

_OVERHEAD = 0.1  # the share of a run's time that saving may take


class Checkpoint:
    """`settings` are those of the call; the toolbox's and the population's are added to them."""

    def __init__(
        self,
        path: StrPath,
        population: list[Individual],
        toolbox: Any,
        archive: Any,
        **settings: Any,
    ) -> None:
        self.path, self.population, self.toolbox, self.archive = path, population, toolbox, archive
        registered = toolbox.vary.keywords
        self.vocabulary = vocabulary_of(registered["pset"])
        limits = [limit for name in ("mate", "mutate") for limit in peel(getattr(toolbox, name))[1]]
        self.settings = (
            settings
            | dataclasses.asdict(registered["settings"])
            | {
                "population": len(population),
                "weights": list(population[0].fitness.weights),
                "static_limits": [limit.max_value for limit in limits],
                "halloffame": None
                if archive is None
                else [type(archive).__name__, archive.maxsize],
            }
        )
        self._due = 0.0

    def save_if_due(self, logbook: Any) -> None:
        if time.monotonic() >= self._due:
            self.save(logbook)

    def save(self, logbook: Any) -> None:
        started = time.monotonic()
        _, keys, *numpy_rest = np.random.get_state()
        content = {
            "settings": {name: values.encode(value) for name, value in self.settings.items()},
            "random": values.encode(random.getstate()),
            "numpy_random": values.encode([keys, *numpy_rest]),
            "population": snapshots.encode_individuals(self.vocabulary, self.population),
            "halloffame": snapshots.encode_individuals(self.vocabulary, list(self.archive or [])),
            "logbook": snapshots.encode_logbook(logbook),
        }
        documents.write(self.path, "checkpoint", content)
        self._due = started + (time.monotonic() - started) / _OVERHEAD

    def restore(self) -> Any:
        """The logbook, with all else put back; or None if there is no file. If the file is
        refused, nothing is changed."""
        if not os.path.lexists(self.path):
            return None
        with documents.opened(self.path, "checkpoint") as document:
            self._check_settings(document)
            population, famous = (
                snapshots.decode_individuals(self.vocabulary, document[key], self.population[0])
                for key in ("population", "halloffame")
            )
            logbook = snapshots.decode_logbook(document["logbook"])
            if len(population) != len(self.population) or logbook[-1]["gen"] != len(logbook) - 1:
                raise ValueError("the population or the logbook is incomplete")
            marks.costs_of(population + famous)
            python_state = values.decode(document["random"])
            numpy_state: Any = "MT19937", *values.decode(document["numpy_random"])
            random.Random().setstate(python_state)
            np.random.RandomState().set_state(numpy_state)
            if not 0 <= numpy_state[2] <= 624 or marks.depth_limit_of(population) not in range(
                2**31
            ):
                raise ValueError("a counter is out of range")
            self._check_fitness(population)
        self.population[:] = population
        if self.archive is not None:
            self.archive.items[:] = famous
            self.archive.keys[:] = [each.fitness for each in reversed(famous)]
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        return logbook

    def _check_settings(self, document: dict[str, Any]) -> None:
        stored = set(map(tuple, document["population"]["symbols"]))
        if odd := stored ^ set(map(tuple, symbols_of(self.vocabulary))):
            names = sorted({repr(symbol[2]) for symbol in odd if symbol[2]})
            raise Mismatch(
                f"it is from another primitive set, which differs in {', '.join(names[:8])}"
            )
        for name, value in self.settings.items():
            if (was := values.decode(document["settings"][name])) != value:
                raise Mismatch(f"it is from a run with {name}={was!r}, and this one has {value!r}")

    def _check_fitness(self, population: list[Individual]) -> None:
        """Our evaluators are deterministic, so other data or another metric shows. A few trees
        may differ all the same, when another CPU rounds otherwise."""
        if evaluator := evaluator_behind(self.toolbox.evaluate):
            stored, now = (
                [each.fitness.values for each in population],
                evaluator.evaluate_many(population),
            )
            if np.isclose(stored, now, rtol=1e-4, atol=1e-7).mean() < 0.8:
                raise Mismatch(
                    "its fitnesses are not this evaluator's: the data or the metric differ"
                )
