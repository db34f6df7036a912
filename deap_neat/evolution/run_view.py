"""What the schemes of speciation, selection and survival see of a run."""

from dataclasses import dataclass
from typing import Protocol

from deap_neat.evaluation.scorers.base import Scorer
from deap_neat.evolution.population import Population
from deap_neat.kernels.hashing import Rng
from deap_neat.kernels.jit import Array
from deap_neat.neat.ranking import Ranking
from deap_neat.neat.size_limit import SizeLimit
from deap_neat.trees.forest import Forest


@dataclass(frozen=True, slots=True)
class Parameters:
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
    #: Whether the offspring that `cxpb` and `mutpb` leave over are copies. If not, all are varied.
    reproduction: bool = False
    limit_size: bool = False
    screening: bool = False


class RunView(Protocol):
    """`run.Run` describes each member."""

    @property
    def rng(self) -> Rng: ...

    @property
    def scorer(self) -> Scorer | None: ...

    @property
    def weights(self) -> Array: ...

    @property
    def settings(self) -> Parameters: ...

    def rank(self, population: Population) -> Ranking: ...

    def size_limit(self, population: Population) -> SizeLimit | None: ...

    def behaviours(self, population: Population) -> Array: ...

    def with_constants(self, population: Population) -> Forest: ...

    def users_selection(self, population: Population, candidates: Array, k: int) -> Array: ...
