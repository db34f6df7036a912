"""What the bit-sliced and the word evaluator share: counting the output bits that are wrong."""

import functools

from deap_neat.evaluation.evaluator import Evaluator, check_metric
from deap_neat.evaluation.machine.interpreter import Programs
from deap_neat.evaluation.machine.tail import Tail
from deap_neat.kernels.jit import Array
from deap_neat.trees.forest import Forest
from deap_neat.trees.vocabulary import Pset


class BitComparer(Evaluator):
    """The extra columns are each output's target and then, if there are any, their care masks."""

    #: The hits of a perfect program.
    max_hits: int

    def __init__(self, pset: Pset, metric: str, threads: int | None, check_direction: bool) -> None:
        check_metric(metric, ("errors", "hits"))
        super().__init__(pset, metric, metric == "hits", threads, check_direction)

    def _comparisons(self, tail: Tail) -> list[tuple[int, ...]]:
        return [
            (result, *tail.extras[k :: self.n_outputs]) for k, result in enumerate(tail.results)
        ]

    @functools.cached_property
    def _counting(self) -> Tail:
        tail = self.new_tail(len(self.columns.extras))
        for operands in self._comparisons(tail):
            tail.total("count_differing" if len(operands) == 2 else "count_differing_in", *operands)
        return tail

    def _score(self, programs: Programs, forest: Forest) -> Array:
        errors = self.run(programs, self._counting, self.columns).totals.sum(axis=1)
        return self.max_hits - errors if self.maximised else errors  # type: ignore[no-any-return]

    def _wrong_bits(self, programs: Programs) -> Array:
        """Programs x outputs x words."""
        tail = self.new_tail(len(self.columns.extras))
        for result, target, *care in self._comparisons(tail):
            wrong = tail.emit("xor", result, target)
            tail.store(tail.emit("and", wrong, *care) if care else wrong)
        return self.run(programs, tail, self.columns).stores
