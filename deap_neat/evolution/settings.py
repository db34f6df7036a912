"""The parameters of a run."""

from dataclasses import dataclass

from deap_neat.evolution.selection import SELECTIONS
from deap_neat.evolution.speciation import SPECIATIONS
from deap_neat.evolution.survival import SURVIVALS
from deap_neat.neat.variation import CROSSOVERS


@dataclass(frozen=True, slots=True)
class Settings:
    """See `deap_neat.register`. The defaults here are the paper's, but for `dynamic_depth`."""

    crossover: str = "neat"
    threshold: float = 0.15
    beta: float = 0.5
    p_worst: float = 0.5
    max_depth: int = 20
    dynamic_depth: bool = False
    mating: str = "species"
    selection: str = "species"
    tournsize: int = 3
    sharing: bool = True
    speciation: str = "shape"
    survival: str = "species"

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
