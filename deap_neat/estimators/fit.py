"""One call of `fit`: a search for each target, under one clock, callback and progress bar."""

import contextlib
import itertools
import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from deap import gp, tools
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from tqdm import tqdm

from deap_neat.estimators.evolution import bred_functions
from deap_neat.estimators.front import Front, FrontEntry
from deap_neat.estimators.functions import primitive_set, tokens_of, tree_of
from deap_neat.estimators.interrupts import deferred_interrupt
from deap_neat.estimators.losses import Loss
from deap_neat.estimators.options import options_of
from deap_neat.estimators.parsing import parse
from deap_neat.estimators.printing import PlainPrinter
from deap_neat.estimators.search import FormulaSearch, Memory
from deap_neat.kernels.jit import Array

#: Given the front so far, and a record of every generation. A true result ends the search.
Callback = Callable[[list[FrontEntry], tools.Logbook], object]

_LOGGER = logging.getLogger("deap_neat")


class Result(NamedTuple):
    """Of the search for one target."""

    program: gp.PrimitiveTree
    front: list[FrontEntry]
    #: The program's values on the training rows.
    outputs: Array


class WarmState(NamedTuple):
    """What a fitted model keeps for a warm start."""

    #: The names of the functions that the populations' codes stand for.
    functions: list[str]
    memories: list[Memory]
    #: How many fits have built on each other. It sets their random numbers apart.
    n_fits: int


class Fit:
    """A context in which `search` is called once for each target.

    :param X: The rows, in a random order.
    :param earlier: The fronts to go on from, one for each target; or none.
    """

    def __init__(
        self,
        model: BaseEstimator,
        X: Array,
        n_targets: int,
        earlier: Sequence[list[FrontEntry]],
    ) -> None:
        self._started = time.monotonic()
        self._X = X
        self._n_targets = n_targets
        self._options = options_of(model)
        self._callback = model.callback
        self._is_verbose = model.verbose
        self._seeds = check_random_state(model.random_state).randint(2**31 - 1, size=n_targets)
        self.pset = primitive_set(X.shape[1], self._options.functions.all)
        self.n_evaluations = 0

        names = getattr(model, "feature_names_in_", None)
        self._printer = PlainPrinter(self.pset, names)
        labels = self.pset.arguments if names is None else list(names)
        texts = () if model.initial_formulas is None else model.initial_formulas
        self._initial_formulas = [
            (text, parse(text, labels, self._options.functions))
            for text in ([texts] if isinstance(texts, str) else texts)
        ]

        functions = list(bred_functions(self._options))
        state: WarmState | None = getattr(model, "_warm_state", None) if earlier else None
        self._memories = [Memory([])] * n_targets
        if state is not None and state.functions == functions:
            self._memories = state.memories
        elif earlier:
            self._memories = [self._memory_of(front) for front in earlier]
        n_fits = state.n_fits if state else int(bool(earlier))
        self.state = WarmState(functions, [], n_fits + 1)

    def _memory_of(self, front: list[FrontEntry]) -> Memory:
        trees = [tokens_of(entry["program"]) for entry in front]
        names = self._options.functions.names
        return Memory([t for t in trees if all(n in names for n in t if isinstance(n, str))])

    def __enter__(self) -> Self:
        generations = self._options.generations
        total = None if generations is None else self._n_targets * (generations + 1)
        with contextlib.ExitStack() as stack:
            self._interrupted = stack.enter_context(deferred_interrupt())
            self._bar = stack.enter_context(
                tqdm(total=total, unit="gen", disable=not self._is_verbose)
            )
            stack.enter_context(np.errstate(all="ignore"))  # most formulas overflow somewhere
            self._stack = stack.pop_all()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._stack.close()
        if self._interrupted.is_set() and error_type is None:
            _LOGGER.warning("Interrupted: the model has the best formulas found so far.")

    def search(self, loss: Loss, guess: Array | None = None) -> Result:
        """For the next target, within its share of the time. A guess is of the predictions."""
        target = len(self.state.memories)
        seed = int(self._seeds[target]) + self.state.n_fits - 1
        search = FormulaSearch(self._X, loss, self._options, seed, self._memories[target])
        if guess is not None:
            search.add_linear_guess(guess)
        for text, tokens in self._initial_formulas:
            search.add_initial_formula(text, tokens)
        try:
            self._run(search, target)
        except KeyboardInterrupt:  # from a callback, or from a handler of the user's
            if self._interrupted.is_set():
                raise
            self._interrupted.set()
        search.finish()
        self.n_evaluations += search.n_evaluations
        self.state.memories.append(search.memory())
        front = self._entries(search.front)
        chosen = search.front.chosen()
        [program] = [entry["program"] for entry in front if entry["size"] == chosen.size]
        return Result(program, front, search.front.outputs([chosen.tokens])[0])

    def _run(self, search: FormulaSearch, target: int) -> None:
        generations = self._options.generations
        deadline = self._started + self._options.seconds * (target + 1) / self._n_targets
        logbook = tools.Logbook()
        logbook.header = "gen", "nevals", "size", "loss", "formula"
        for gen in itertools.count() if generations is None else range(generations + 1):
            if self._interrupted.is_set():
                break
            n_before = search.n_evaluations
            search.advance()
            if self._callback is not None:
                front = search.front_so_far()
                entries = self._entries(front)
                [best] = [entry for entry in entries if entry["size"] == front.chosen().size]
                logbook.record(
                    gen=gen,
                    nevals=search.n_evaluations - n_before,
                    size=best["size"],
                    loss=best["loss"],
                    formula=best["formula"],
                    target=target,
                )
                if self._callback(entries, logbook):
                    break
            if search.is_over or time.monotonic() >= deadline:
                break
            self._bar.update()

    def _entries(self, front: Front) -> list[FrontEntry]:
        members = front.members()
        entries = []
        for judged, outputs in zip(members, front.outputs(m.tokens for m in members), strict=True):
            program = tree_of(judged.tokens, self.pset)
            entries.append(
                FrontEntry(
                    program=program,
                    formula=self._printer.to_infix(program),
                    size=judged.size,
                    loss=front.loss.mean(outputs),
                    rmse=front.loss.rmse(outputs),
                    description_length=judged.description_length,
                )
            )
        return entries
