"""Bringing a checkpoint of an earlier format up to the latest."""

from typing import Any

from deap_neat.json_files import values

# The defaults of `register` that have changed since version 1 was written.
_VERSION_1_DEFAULTS = {"crossover": "neat", "selection": "species", "survival": "species"}
# The settings that version 2 did not have, as its runs went.
_VERSION_2_RULES = {"reproduction": False, "limit_size": False, "screening": False}


def latest_checkpoint(document: dict[str, Any]) -> dict[str, Any]:
    if document["version"] == 1:
        document = _from_version_1(document)
    return _from_version_2(document) if document["version"] == 2 else document


def _from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    """Its runs varied every child, and had no size limit. Its probe covered too few individuals."""
    key, position, has_gauss, gauss = values.decode(document["numpy_random"])
    numpy_state = {
        "bit_generator": "MT19937",
        "state": {"key": key, "pos": position},
        "has_gauss": has_gauss,
        "gauss": gauss,
    }
    return document | {
        "version": 3,
        "settings": document["settings"] | _VERSION_2_RULES,
        "defaulted": [*document["defaulted"], *_VERSION_2_RULES],
        "numpy_random": values.encode(numpy_state),
        "probe": None,
        "experience": None,
    }


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """It had one population, and did not tell given settings from defaults."""
    settings = {"speciation": "shape", "survival": "species", "islands": None} | document[
        "settings"
    ]
    return document | {
        "version": 2,
        "settings": settings,
        "defaulted": [
            name for name, value in _VERSION_1_DEFAULTS.items() if settings[name] == value
        ],
        "populations": [document["population"] | {"next_species": 0}],
        "logbooks": [document["logbook"]],
        "halloffame": document["halloffame"] | {"next_species": 0},
        "evaluator": None,
        "probe": None,
    }
