"""The parameters of neat-GP."""

from dataclasses import dataclass
from typing import Literal, get_args

Crossover = Literal["neat", "subtree", "keep"]
Mating = Literal["species", "any"]
Selection = Literal["species", "tournament"]


@dataclass(frozen=True, slots=True)
class Settings:
    """See `deap_neat.register`. The defaults are the paper's, but for `dynamic_depth`."""

    crossover: Crossover = "neat"
    threshold: float = 0.15
    beta: float = 0.5
    p_worst: float = 0.5
    max_depth: int = 20
    dynamic_depth: bool = False
    mating: Mating = "species"
    selection: Selection = "species"
    tournsize: int = 3
    sharing: bool = True

    def __post_init__(self) -> None:
        for name, kind in ("crossover", Crossover), ("mating", Mating), ("selection", Selection):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        for name in "threshold", "beta", "p_worst":
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {value!r}")
        for name in "max_depth", "tournsize":
            if not (value := getattr(self, name)) >= 1:
                raise ValueError(f"{name} must be at least 1, not {value!r}")
