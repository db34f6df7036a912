"""Bringing a checkpoint of an earlier format up to the latest."""

from typing import Any

# The defaults of `register` that have changed since version 1 was written.
_VERSION_1_DEFAULTS = {"crossover": "neat", "selection": "species", "survival": "species"}


def latest_checkpoint(document: dict[str, Any]) -> dict[str, Any]:
    return _from_version_1(document) if document["version"] == 1 else document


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
