"""Taking a list of individuals through generations, with whatever the toolbox holds."""

import contextlib
import itertools
import math
import operator
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from deap_neat.evaluation.evaluator import batch_of, evaluator_behind, has_batches
from deap_neat.evolution import generation, screening
from deap_neat.evolution.population import Population, is_first_occurrence
from deap_neat.kernels.allocator import collection_paused, expect_large_buffers
from deap_neat.neat import pareto
from deap_neat.toolbox import archives, fitness, individuals, populations
from deap_neat.toolbox.archives import Archive
from deap_neat.toolbox.experience import N_RECORDED, Experience
from deap_neat.toolbox.individuals import Species
from deap_neat.toolbox.interrupts import uninterrupted
from deap_neat.toolbox.memo import map_past_memo
from deap_neat.toolbox.populations import ListedPopulation
from deap_neat.toolbox.register import copy_of, install_crossover, replaced_operators
from deap_neat.toolbox.run import AroundEvaluation, ToolboxRun
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual

# Under batches, a generation's best are scored on all the cases: as many as this share of the
# batch's own work pays for, and at least so many.
_FINALISTS_SHARE = 0.25
_MIN_FINALISTS = 2


def check_toolbox(toolbox: Any) -> None:
    if not isinstance(getattr(toolbox, "neat", None), ToolboxRun):
        raise ValueError("the toolbox has no neat-GP operators; call deap_neat.register first")


def working_toolbox(toolbox: Any, settings: Mapping[str, Any], experience: Experience) -> Any:
    """The toolbox; or a copy, if it is to have other settings or an experience of its own, or if
    its operators are another's."""
    if not (settings or _uses_behaviour(toolbox)) and toolbox.neat.toolbox is toolbox:
        return toolbox
    copy = copy_of(toolbox)
    registered = copy.neat.options
    copy.neat = copy.neat.on(copy, registered.with_settings(settings))
    copy.neat.experience = experience
    crossover = settings.get("crossover", "keep")
    if crossover != "keep" and toolbox.neat.mate_is_as_registered(toolbox):
        install_crossover(copy, crossover)
    return copy


def _uses_behaviour(toolbox: Any) -> bool:
    settings = toolbox.neat.options.settings
    return bool(settings.screening or settings.speciation == "behaviour")


class _Breeding(NamedTuple):
    """What one generation is to make."""

    cxpb: float
    mutpb: float
    n_offspring: int

    def next_generation(self, population: Any, operators: Any, evaluate: Any) -> tuple[Any, Any]:
        cxpb, mutpb, n = self
        return generation.next_generation(population, operators, cxpb, mutpb, evaluate, n)


class Evolution:
    """A population that is updated in place, and its archive.

    The toolbox is read anew in each generation, so a callback may change it. Between generations,
    every individual has a fitness, a species and a shared fitness.
    """

    def __init__(self, members: list[Individual], toolbox: Any, archive: Archive) -> None:
        expect_large_buffers()
        self.members = members
        self.archive = archive
        #: Values for settings that the user left to their defaults, from the checkpoint resumed.
        self.resumed_settings: Mapping[str, Any] = {}
        #: Whether a `target` needs to know the best fitness on all the cases.
        self.has_target = False
        self.experience = Experience()
        self.around_evaluation: AroundEvaluation = contextlib.nullcontext
        self._toolbox = toolbox
        self._evaluate = toolbox.evaluate
        self._packed: Population | None = None  # the members, until a callback may change them
        self._finalists: list[Individual] = []  # if the members have only a batch's fitness

    @property
    def toolbox(self) -> Any:
        return working_toolbox(self._toolbox, self.resumed_settings, self.experience)

    @property
    def _evaluator(self) -> Any:
        return evaluator_behind(self._toolbox.evaluate)

    @property
    def has_batches(self) -> bool:
        return self._evaluator is not None and has_batches(self._evaluator)

    def _on_a_new_batch(self) -> Any:
        """A toolbox whose `evaluate` has a new batch of the cases."""
        toolbox = copy_of(self.toolbox)
        toolbox.evaluate = batch_of(self._evaluator, random)
        return toolbox

    def run_of(self, toolbox: Any) -> ToolboxRun:
        run: ToolboxRun = toolbox.neat.refreshed(toolbox, self.members[0])
        run.around_evaluation = self.around_evaluation
        return run

    def start(self) -> int:
        """Evaluate, speciate and share the first generation. Returns the number of evaluations."""
        if not self.has_batches:
            n_evaluations = self.settle()
            with uninterrupted:
                archives.update(self.archive, self.members)
            return n_evaluations
        toolbox = self._on_a_new_batch()
        self._evaluate_all(toolbox)
        generation.prepare(self.members, toolbox)
        run = self.run_of(toolbox)
        n_finalists = self._judge_finalists(run, ListedPopulation(self.members, run))
        return len(self.members) + n_finalists + self.experience.take_count()

    def settle(self) -> int:
        """Give every member a fitness, a species and a shared fitness, and count evaluations."""
        toolbox = self.toolbox
        self._packed = None
        n_evaluations = 0
        if not all(member.fitness.valid for member in self.members):
            with self.around_evaluation(self.members):
                n_evaluations = fitness.evaluate_invalid(self.members, toolbox)
        generation.prepare(self.members, toolbox)
        return n_evaluations + self.experience.take_count()

    def _evaluate_all(self, toolbox: Any) -> None:
        """No member has its new fitness until all have been found."""
        with self.around_evaluation(self.members):
            results = list(map_past_memo(toolbox.map, toolbox.evaluate, self.members))
        self._packed = None
        with uninterrupted:
            fitness.assign(self.members, results)

    def offspring_within(self, n_evaluations: float) -> int:
        """How many offspring the next generation may have, if it is to take no more evaluations."""
        n = len(self.members)
        if self.has_batches:  # the parents are evaluated again, and the finalists
            n_evaluations -= n + max(_FINALISTS_SHARE * n, _MIN_FINALISTS)
        options = self._toolbox.neat.options
        if options.settings.screening:
            n = math.ceil(screening.OFFSPRING_SHARE * n)
        if _uses_behaviour(self._toolbox) and options.behaviour is None and not self._evaluator:
            n_evaluations -= N_RECORDED  # calls may be recorded in this generation
        return int(max(min(n_evaluations, n), 0))

    def step(self, cxpb: float, mutpb: float, n_offspring: int) -> int:
        """Replace the population by its next generation. Returns the number of evaluations."""
        is_batched = self.has_batches
        toolbox = self._on_a_new_batch() if is_batched else self.toolbox
        run = self.run_of(toolbox)
        # An evaluation or a search of the user's may leave much cyclic garbage.
        is_tidy = run.is_pure and not run.local_searches
        with collection_paused() if is_tidy else contextlib.nullcontext():
            self._breed_and_replace(run, _Breeding(cxpb, mutpb, n_offspring), is_batched)
        return run.n_evaluations + self.experience.take_count()

    def _breed_and_replace(self, run: ToolboxRun, breeding: _Breeding, is_batched: bool) -> None:
        toolbox = run.toolbox
        if is_batched:  # parents and offspring are compared on the same cases
            self._evaluate_all(toolbox)
            run.n_evaluations += len(self.members)
            toolbox.share(self.members)
        is_packed = not replaced_operators(toolbox)
        if not is_packed:
            survivors, offspring = self._step_through_the_toolbox(run, breeding)
        else:
            parents = self._as_population(run)
            survivors, offspring = breeding.next_generation(parents, run, run.evaluate)
        members = populations.all_individuals(survivors, toolbox.clone)
        entrants: list[Individual] = []
        self._finalists = []
        if is_batched:
            run.n_evaluations += self._judge_finalists(run, survivors)
        elif self.archive is not None:
            chosen = archives.may_enter(self.archive, offspring, type(members[0].fitness))
            entrants = run.individuals(offspring, chosen)
        with uninterrupted:
            if is_packed:
                _store_standing(members, survivors)
            self._packed = survivors if is_packed else None
            self.members[:] = members
            archives.update(self.archive, entrants)

    def _as_population(self, run: ToolboxRun) -> Population:
        if self._packed is None or not _are_the_same(self.members, self._packed.objects):
            return ListedPopulation(self.members, run)
        # Read anew, the forest lets go of the nodes of the dead, and follows an edited pset.
        self._packed.forest = packing.read(run.vocabulary, self.members)
        return self._packed

    def _step_through_the_toolbox(
        self, run: ToolboxRun, breeding: _Breeding
    ) -> tuple[Population, Population]:
        """A generation by the toolbox's operators on lists, for when the user has replaced one."""

        def evaluate(parents: list[Individual], children: list[Individual]) -> None:
            population = ListedPopulation(parents, run)
            offspring = populations.listed_offspring(children, run)
            links = [vars(child).get("_parent") for child in children]
            run.evaluate(population, offspring)
            children[:] = populations.all_individuals(offspring, run.toolbox.clone)
            if any(links):  # a local search resets the children that it changes
                individuals.set_each(children, "_parent", links)

        survivors, offspring = breeding.next_generation(self.members, run.toolbox, evaluate)
        return ListedPopulation(survivors, run), ListedPopulation(offspring, run)

    def _judge_finalists(self, run: ToolboxRun, population: Population) -> int:
        """Score the best on a batch on all the cases, for the archive and the target."""
        if self.archive is None and not self.has_target:
            return 0
        toolbox = self.toolbox
        assert run.evaluator is not None
        batch_share = run.evaluator.n_cases / self._evaluator.n_cases
        n_finalists = max(int(_FINALISTS_SHARE * batch_share * len(population)), _MIN_FINALISTS)
        order = run.rank(population).order
        is_repeat = pareto.is_repeat(population.costs, population.sizes)
        chosen = order[~is_repeat[order]][:n_finalists]
        self._finalists = individuals.fresh_clones(
            run.individuals(population, chosen), toolbox.clone
        )
        fitness.evaluate(self._finalists, toolbox.evaluate, toolbox.map)
        with uninterrupted:
            archives.update(self.archive, self._finalists)
        return len(chosen)

    def count_species(self) -> int:
        if self._packed is None:
            return len({member.species for member in self.members})
        return len(set(self._packed.species.tolist()))

    def reaches(self, target: float | Sequence[float]) -> bool:
        """Whether an individual's fitness, on all the cases, is at least this good."""
        judged = self._finalists or self.members
        return fitness.reaches(
            fitness.costs_of(judged), fitness.weights_of(judged[0].fitness), target
        )

    def take_up_changes(self) -> int:
        """Catch up with what a callback did, and count the evaluations that this takes.

        If it registered another `evaluate`, or deleted every fitness, no earlier fitness can be
        compared with a new one, so the archive's members are evaluated again too.
        """
        if not self.members:
            raise ValueError("the callback emptied the population")
        toolbox = self.toolbox
        is_new_function = _unwrapped(toolbox.evaluate) is not _unwrapped(self._evaluate)
        self._evaluate = toolbox.evaluate
        if is_new_function:
            for member in self.members:
                del member.fitness.values
        invalid = [member for member in self.members if not member.fitness.valid]
        if len(invalid) == len(self.members):
            self.experience.forget()
        n_evaluations = self.settle()
        with uninterrupted:
            if len(invalid) == len(self.members):
                self._finalists = []
                n_evaluations += archives.evaluate_again(self.archive, toolbox)
            archives.update(self.archive, invalid)
        return n_evaluations

    def finish(self) -> None:
        """After batches, give the population its fitness on all the cases."""
        if self.has_batches:
            toolbox = self.toolbox
            self._evaluate_all(toolbox)
            toolbox.share(self.members)
            with uninterrupted:
                archives.update(self.archive, self.members)


def _are_the_same(members: list[Individual], objects: Any) -> bool:
    """False once code of the user's, such as a statistic, has sorted or edited the list."""
    return len(members) == len(objects) and all(map(operator.is_, members, objects.tolist()))


def _unwrapped(function: Any) -> Any:
    """What was registered, where that was without arguments."""
    is_bare = hasattr(function, "keywords") and not function.args and not function.keywords
    return function.func if is_bare else function


def _store_standing(members: list[Individual], population: Population) -> None:
    """Put what the toolbox's operators would have on the members of a packed population.

    One pass does it all, since a large population's objects do not stay in the CPU's caches.
    """
    is_parent = (population.origins < len(members)) & is_first_occurrence(population.origins)
    columns = is_parent.tolist(), population.species.tolist(), population.shared.tolist()
    for member, has_species, species, shared in zip(members, *columns, strict=True):
        if not has_species:
            member.species = Species(species)
        member.next_species = population.next_species
        member.shared_fitness = shared
    if population.depth_limit:
        individuals.set_each(members, "depth_limit", itertools.repeat(population.depth_limit))
