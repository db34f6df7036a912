"""Putting neat-GP into a toolbox."""

import functools
import warnings
from typing import Any

from deap import base

from deap_neat.evolution.selection import SELECTIONS
from deap_neat.evolution.settings import Settings
from deap_neat.kernels import helpers
from deap_neat.toolbox.experience import checked_behaviour
from deap_neat.toolbox.limits import Limit, Operator, is_deaps, peel, with_limits, wrapped_operators
from deap_neat.toolbox.local_searches import SEARCH_NAMES
from deap_neat.toolbox.operators import OPERATORS
from deap_neat.toolbox.run import Options, ToolboxRun
from deap_neat.toolbox.single_operators import MATES, cxNeat, mutSubtree
from deap_neat.trees.deap_types import Individual, Pset
from deap_neat.trees.vocabulary import vocabulary_of

DEFAULT_CROSSOVER = "mixed"


class RegisteredRun(ToolboxRun):
    """The run that `register` returns, and keeps as `toolbox.neat`."""

    #: The function that `register` left as `mate`, without its limits; and the `mate` it replaced.
    installed_mate: Operator | None = None
    displaced_mate: Operator | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The displaced `mate` stays behind: under a static limit it would not pickle."""
        return *super().__reduce__(), {"installed_mate": self.installed_mate}

    def on(self, toolbox: Any, options: Options) -> RegisteredRun:
        other = RegisteredRun(toolbox, options)
        other.installed_mate = self.installed_mate
        other.displaced_mate = self.displaced_mate
        other.experience = self.experience
        return other

    def mate_is_as_registered(self, toolbox: Any) -> bool:
        """Whether the user has not registered another `mate` since `register`."""
        return hasattr(toolbox, "mate") and peel(toolbox.mate).function is self.installed_mate

    def stays_packed(self, individual: Individual = None) -> bool:
        """Say whether `eaNeat` would make Python objects of the survivors alone.

        :param individual: Any individual of the run, so that its fitness class is judged too.
        :return: False if `explain` has a reason.

        >>> import deap_neat as dn
        >>> from deap import base
        >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
        >>> run = dn.register(toolbox, pset)
        >>> toolbox.register("evaluate", dn.NumericEvaluator(pset, [1, 2], [1, 4]))
        >>> toolbox.register("map", dn.batch_map)
        >>> run.stays_packed()
        True
        """
        return not self._reasons_to_unpack(individual)

    def explain(self, individual: Individual = None) -> str:
        """Say whether the run stays packed, with the toolbox as it is now, and if not, why.

        :param individual: Any individual of the run, so that its fitness class is judged too.
        :return: A line, and one more for each reason.

        >>> import deap_neat as dn
        >>> from deap import base
        >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
        >>> run = dn.register(toolbox, pset)
        >>> toolbox.register("evaluate", dn.NumericEvaluator(pset, [1, 2], [1, 4]))
        >>> print(run.explain())
        Offspring become Python objects, because:
        - `map` is not batch_map, pool_map or scoop_map
        """
        reasons = self._reasons_to_unpack(individual)
        if not reasons:
            return "The run stays packed: only survivors become Python objects."
        return "\n- ".join(["Offspring become Python objects, because:", *reasons])

    def _reasons_to_unpack(self, individual: Individual) -> list[str]:
        run = self.refreshed(self.toolbox, individual)
        reasons = [
            f"`{name}` is replaced or decorated" for name in replaced_operators(self.toolbox)
        ]
        if run.why_evaluated_as_objects:
            reasons.append(run.why_evaluated_as_objects)
        if run.breeder.crossover is None:
            reasons.append("`mate` is not one of deap_neat's, so it is called on clones")
        if run.breeder.grammar is None:
            reasons.append("`mutate` is not mutSubtree or a stock mutUniform, so it gets clones")
        n_trees = 1 if individual is None else run.n_trees
        if not all(limit.is_on_height or limit.is_on_size(n_trees) for limit in run.breeder.limits):
            reasons.append("a static limit is on something other than height or size")
        if "keep" in (run.settings.selection, run.settings.survival):
            reasons.append("the toolbox's own `select` chooses")
        return reasons + [
            f"`{name}` is registered" for name in SEARCH_NAMES if hasattr(run.toolbox, name)
        ]


class Toolbox(base.Toolbox):  # type: ignore[misc]
    """What a plain toolbox becomes under `register`, so that a copy's operators go by the copy."""

    def __copy__(self) -> Any:
        return copy_of(self)


def copy_of(toolbox: Any) -> Any:
    """A shallow copy of a registered toolbox, whose operators are bound to the copy."""
    copy = object.__new__(type(toolbox))
    vars(copy).update(vars(toolbox))
    for name in OPERATORS:
        registered = getattr(toolbox, name, None)
        if isinstance(registered, functools.partial) and "toolbox" in registered.keywords:
            keywords = registered.keywords | {"toolbox": copy}
            copy.register(name, registered.func, *registered.args, **keywords)
    copy.neat = toolbox.neat.on(copy, toolbox.neat.options)
    return copy


def replaced_operators(toolbox: Any) -> list[str]:
    """The names of the neat-GP operators that are no longer as `register` left them."""

    def is_stock(name: str) -> bool:
        registered = getattr(toolbox, name, None)
        return getattr(registered, "func", None) is OPERATORS[name]

    return [name for name in OPERATORS if not is_stock(name)]


def register(
    toolbox: Any,
    pset: Pset,
    *,
    crossover: str | None = None,
    threshold: float = 0.15,
    beta: float = 0.5,
    p_worst: float = 0.5,
    max_depth: int = 20,
    dynamic_depth: bool = False,
    mating: str = "species",
    selection: str | None = None,
    survival: str | None = None,
    speciation: str = "shape",
    tournsize: int = 3,
    sharing: bool = True,
    limit_size: bool | None = None,
    screening: bool = False,
    behaviour: Any = None,
) -> RegisteredRun:
    """Add `speciate`, `share`, `selectParents`, `vary` and `survive` to a toolbox.

    `mutate` is added only if there is none. `select`, `evaluate` and `map` are left alone.

    :param toolbox: A DEAP toolbox.
    :param pset: The primitive set, or a list with one for each tree of an individual.
    :param crossover: "mixed", "neat" or "subtree" replaces `mate`, and keeps its static limits;
        "keep" is the toolbox's own. By default, "mixed" in the place of one of DEAP's crossovers,
        and "keep" for any other.
    :param threshold: The greatest distance at which an individual joins another's species.
    :param beta: The weight of size, against depth, in the distance.
    :param p_worst: The share of each species that does not breed, and of the population that is
        replaced in a generation.
    :param max_depth: The most levels a child may have: DEAP's `height` + 1.
    :param dynamic_depth: Let trees deepen only when that gives the best individual so far.
    :param mating: "species" mates with the species' best; "any" with a random parent.
    :param selection: "species" (Algorithm 2), "tournament", "lexicase", "pareto", or "keep" for the
        toolbox's own `select`. By default, "species" for one objective. For several, "keep"; or
        "pareto" if `select` is missing or is `selNSGA2`.
    :param survival: "species" (the paper's), "generational", "pareto", or "keep" for the toolbox's
        own `select`. By default, the one that goes with the selection.
    :param speciation: "shape" is the paper's; "behaviour" groups trees by their outputs.
    :param tournsize: The size of tournaments, under selection="tournament".
    :param sharing: Whether crowded species are penalised.
    :param limit_size: Penalise trees that are larger than their fitness pays for. By default, on
        unless `dynamic_depth` is, as it is in the paper's methods.
    :param screening: Breed many candidates, and evaluate only those that are new and promising.
        A generation of `eaNeat` then has a fifth as many offspring as the population has members.
    :param behaviour: What screening and speciation by behaviour compare trees on: rows of
        arguments, or a function from an individual to numbers. By default, an evaluator's cases,
        or else the calls that `evaluate` makes to trees from `deap_neat.compile`.
    :return: The run object, which is also `toolbox.neat`. See its `explain`.

    >>> import deap_neat as dn
    >>> from deap import base, gp
    >>> toolbox, pset = base.Toolbox(), dn.primitives.koza_set(1)
    >>> run = dn.register(toolbox, pset)
    >>> trees = [gp.PrimitiveTree.from_string(t, pset) for t in ("sin(x0)", "cos(x0)", "x0")]
    >>> toolbox.speciate(trees)
    >>> [tree.species for tree in trees]
    [0, 0, 1]
    """
    helpers.expect("runs")
    vocabulary = vocabulary_of(pset)
    if behaviour is not None and not screening and speciation != "behaviour":
        raise ValueError("behaviour= is of use only with screening=True or speciation='behaviour'")
    called_psets = vocabulary.psets[: 1 if vocabulary.has_adfs else None]
    behaviour = checked_behaviour(behaviour, {len(each.arguments) for each in called_psets})
    previous = getattr(toolbox, "neat", None)
    users_mate = _users_mate(toolbox, previous)
    given = {
        "crossover": crossover,
        "selection": selection,
        "survival": survival,
        "limit_size": limit_size,
    }
    if crossover is None:
        is_hand_written = users_mate is not None and not is_deaps(peel(users_mate).function)
        crossover = "keep" if is_hand_written else DEFAULT_CROSSOVER
    if selection is None:
        selection = "species"
    if survival is None:
        survival = SELECTIONS.get(selection, SELECTIONS["species"]).survival
    settings = Settings(
        crossover=crossover,
        threshold=threshold,
        beta=beta,
        p_worst=p_worst,
        max_depth=max_depth,
        dynamic_depth=dynamic_depth,
        mating=mating,
        selection=selection,
        tournsize=tournsize,
        sharing=sharing,
        speciation=speciation,
        survival=survival,
        reproduction=True,
        limit_size=not dynamic_depth if limit_size is None else limit_size,
        screening=bool(screening),
    )
    if crossover == "keep" and users_mate is None:
        raise ValueError("crossover='keep' needs a toolbox that has a `mate` of its own")
    defaulted = frozenset(name for name, value in given.items() if value is None) | {"reproduction"}

    run = toolbox.neat = RegisteredRun(toolbox, Options(pset, settings, defaulted, behaviour))
    if type(toolbox) is base.Toolbox:
        toolbox.__class__ = Toolbox
    if crossover == "keep":
        toolbox.mate = users_mate
        run.installed_mate = peel(toolbox.mate).function
    else:
        if len(wrapped_operators(getattr(toolbox, "mate", cxNeat))) > 1:
            warnings.warn(
                "toolbox.mate is replaced. Its static limits are kept, but not its other "
                "decorators: apply those after deap_neat.register, or pass crossover='keep'",
                stacklevel=2,
            )
        install_crossover(toolbox, crossover)
        run.displaced_mate = users_mate
    if not hasattr(toolbox, "mutate"):
        toolbox.register("mutate", mutSubtree, pset=pset)
    for name, operator in OPERATORS.items():
        toolbox.register(name, operator, toolbox=toolbox)
    return run


def _limits_on(mate: Operator) -> list[Limit]:
    """Every static limit on an operator, however deeply it is wrapped."""
    return [limit for layer in wrapped_operators(mate) for limit in layer.limits]


def _users_mate(toolbox: Any, previous: RegisteredRun | None) -> Operator | None:
    """The `mate` that the user registered, though an earlier `register` may have replaced it."""
    mate: Operator | None = getattr(toolbox, "mate", None)
    if mate is None or previous is None or previous.options.settings.crossover == "keep":
        return mate
    if not previous.mate_is_as_registered(toolbox):
        return mate
    displaced = previous.displaced_mate
    if displaced is None:
        return None
    later_limits = [limit for limit in peel(mate).limits if limit not in _limits_on(displaced)]
    return functools.partial(with_limits(displaced, later_limits)) if later_limits else displaced


def install_crossover(toolbox: Any, crossover: str) -> None:
    """Make one of our crossovers the toolbox's `mate`, under the static limits of the old one."""
    limits = _limits_on(toolbox.mate) if hasattr(toolbox, "mate") else []
    function = MATES[crossover]
    keywords = {} if function is cxNeat else {"pset": toolbox.neat.options.pset}
    toolbox.register("mate", with_limits(function, limits), **keywords)
    toolbox.neat.installed_mate = function
