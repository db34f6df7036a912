"""Individuals and logbooks as plain values, for checkpoints and for travel between islands."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

from deap import tools

from deap_neat.evaluation.evaluator import known_weights
from deap_neat.json_files import values
from deap_neat.json_files.trees import decode_trees, encode_trees
from deap_neat.json_files.values import JSON, Codec
from deap_neat.neat.speciation import NO_SPECIES
from deap_neat.toolbox import individuals
from deap_neat.trees import packing
from deap_neat.trees.deap_types import Individual
from deap_neat.trees.vocabulary import Vocabulary

Snapshot = dict[str, Any]
#: For a snapshot that is pickled, and so may hold any objects.
AS_OBJECTS = Codec(copy.deepcopy, copy.deepcopy)

_STORED_APART = {"fitness", "species", "next_species", "shared_fitness", "_parent"}
_MAX_COUNTER = 2**62  # so that a counter and its successors fit in the kernels' integers


def _attributes(thing: object, but: set[str], codec: Codec) -> Any:
    if but.issuperset(vars(thing)):
        return None
    return codec.encode({name: value for name, value in vars(thing).items() if name not in but})


def encode_individuals(
    vocabulary: Vocabulary, members: Sequence[Individual], codec: Codec = JSON
) -> Snapshot:
    return encode_trees(vocabulary, members, codec) | {
        "wvalues": [codec.encode(list(member.fitness.wvalues)) for member in members],
        "species": individuals.species_of(members).tolist(),
        "next_species": individuals.greatest(members, "next_species"),
        "attributes": [_attributes(member, _STORED_APART, codec) for member in members],
        "fitness_attributes": [
            _attributes(member.fitness, {"wvalues"}, codec) for member in members
        ],
    }


def decode_individuals(
    vocabulary: Vocabulary, data: Snapshot, model: Individual, codec: Codec = JSON
) -> list[Individual]:
    """New individuals of `model`'s class. A snapshot that makes no sense raises ValueError."""
    trees = decode_trees(vocabulary, data, codec)
    members = individuals.empty_clones([model] * len(data["species"]), copy.deepcopy)
    for tree, nodes in zip(individuals.all_trees(members, model), trees, strict=True):
        tree.extend(nodes)
    packing.read(vocabulary, members)  # refuses malformed trees
    n_weights = len(known_weights(model))
    columns = [data[key] for key in ("wvalues", "species", "attributes", "fitness_attributes")]
    for member, wvalues, species, own, of_fitness in zip(members, *columns, strict=True):
        if own:
            vars(member).update(codec.decode(own))
            _counter(getattr(member, "depth_limit", 0))
        if of_fitness:
            vars(member.fitness).update(codec.decode(of_fitness))
        member.fitness.wvalues = tuple(codec.decode(wvalues))
        if n_weights and len(wvalues) not in (0, n_weights):
            raise ValueError("an individual's fitness does not fit the weights")
        if species != NO_SPECIES:
            member.species = individuals.Species(_counter(species))
    if next_species := _counter(data["next_species"]):
        individuals.set_each(members, "next_species", itertools.repeat(next_species))
    return members


def _counter(value: Any) -> int:
    if type(value) is not int or not 0 <= value < _MAX_COUNTER:
        raise ValueError(f"a species id or a depth limit is {value!r}")
    return value


def encode_logbook(logbook: tools.Logbook) -> Snapshot:
    chapters = {name: encode_logbook(chapter) for name, chapter in logbook.chapters.items()}
    return {"records": values.encode(list(logbook)), "chapters": chapters}


def decode_logbook(data: Snapshot) -> tools.Logbook:
    logbook = tools.Logbook()
    logbook.extend(map(dict, values.decode(data["records"])))
    logbook.chapters.update({name: decode_logbook(each) for name, each in data["chapters"].items()})
    return logbook
