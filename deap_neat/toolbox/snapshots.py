"""Individuals and logbooks as JSON values, for checkpoints and for travel between islands."""

import copy
from collections.abc import Sequence
from typing import Any

from deap import tools

from deap_neat.json_files import values
from deap_neat.json_files.trees import decode_trees, encode_trees
from deap_neat.toolbox import individuals as marks
from deap_neat.trees import packing
from deap_neat.trees.vocabulary import Individual, Vocabulary

_STORED_APART = {"fitness", "species", "shared_fitness", "_parent"}


def encode_individuals(vocabulary: Vocabulary, individuals: Sequence[Individual]) -> dict[str, Any]:
    def others(thing: Any, apart: set[str]) -> Any:
        rest = {name: value for name, value in thing.__dict__.items() if name not in apart}
        return values.encode(rest) if rest else None

    return encode_trees(vocabulary, individuals) | {
        "wvalues": [values.encode(list(each.fitness.wvalues)) for each in individuals],
        "species": marks.known_species(individuals).tolist(),
        "attributes": [others(each, _STORED_APART) for each in individuals],
        "fitness_attributes": [others(each.fitness, {"wvalues"}) for each in individuals],
    }


def decode_individuals(
    vocabulary: Vocabulary, data: dict[str, Any], model: Individual
) -> list[Individual]:
    """New individuals of `model`'s class."""
    trees = decode_trees(vocabulary, data)
    individuals = marks.blanks([model] * len(data["species"]), copy.deepcopy)
    for tree, nodes in zip(marks.trees_like(individuals, model), trees, strict=True):
        tree.extend(nodes)
    packing.read(vocabulary, individuals)
    columns = (data[key] for key in ("wvalues", "species", "attributes", "fitness_attributes"))
    for each, wvalues, species, own, of_fitness in zip(individuals, *columns, strict=True):
        each.__dict__.update(values.decode(own) or {})
        each.fitness.__dict__.update(values.decode(of_fitness) or {})
        each.fitness.wvalues = tuple(values.decode(wvalues))
        if len(wvalues) not in (0, len(each.fitness.weights)) or not -1 <= species < 2**62:
            raise ValueError("an individual has a wrong fitness or species")
        if species >= 0:
            each.species = marks.Species(species)
    return individuals


def encode_logbook(logbook: Any) -> dict[str, Any]:
    chapters = {name: encode_logbook(chapter) for name, chapter in logbook.chapters.items()}
    return {"records": values.encode(list(logbook)), "chapters": chapters}


def decode_logbook(data: dict[str, Any]) -> Any:
    logbook = tools.Logbook()
    logbook.extend(map(dict, values.decode(data["records"])))
    logbook.chapters.update({name: decode_logbook(each) for name, each in data["chapters"].items()})
    return logbook
