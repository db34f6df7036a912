"""The parameters of a run, checked against the schemes that there are."""

from dataclasses import dataclass

from deap_neat.evolution.run_view import Parameters
from deap_neat.evolution.selection import SELECTIONS
from deap_neat.evolution.speciation import SPECIATIONS
from deap_neat.evolution.survival import SURVIVALS
from deap_neat.neat.variation import CROSSOVERS


@dataclass(frozen=True, slots=True)
class Settings(Parameters):
    """Parameters that have been checked."""

    def __post_init__(self) -> None:
        choices = {
            "crossover": (*CROSSOVERS, "keep"),
            "mating": ("species", "any"),
            "selection": tuple(SELECTIONS),
            "speciation": tuple(SPECIATIONS),
            "survival": tuple(SURVIVALS),
        }
        for name, known in choices.items():
            if (value := getattr(self, name)) not in known:
                raise ValueError(f"{name} must be one of {known}, not {value!r}")
        for name in "threshold", "beta", "p_worst":
            check_share(name, getattr(self, name))
        for name in "max_depth", "tournsize":
            if not (value := getattr(self, name)) >= 1:
                raise ValueError(f"{name} must be at least 1, not {value!r}")


def check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
