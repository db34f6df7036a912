"""The evaluator of Boolean trees."""

from collections.abc import Sequence
from typing import Any, Self

from deap_neat.evaluation.evaluator import Evaluator
from deap_neat.evaluation.scorers.bits import BitScorer
from deap_neat.trees.deap_types import Pset


class BitSlicedEvaluator(Evaluator[BitScorer]):
    """Counts a Boolean program's wrong or right outputs (Poli and Langdon 1999, section 13.5).

    Calling it on an individual gives the fitness. `max_hits` is the hits of a perfect program.

    :param pset: Its functions may be any pure Boolean functions of up to 8 inputs. With ADFs, the
        list that `gp.compileADF` takes.
    :param inputs: Cases x arguments of 0 and 1; or a `TruthTable`, without `targets`.
    :param targets: 0 or 1 for each case, or cases x outputs.
    :param metric: "errors", to minimise, or "hits", to maximise.
    :param care: Like `targets`, with 0 where the output does not matter. Those count neither as
        errors nor as hits.
    :param parsimony: How much each node worsens the metric.
    :param objectives: What the fitness tuple holds, from "metric", "size" and "depth".
    :param batch_size: How many cases `eaNeat` draws afresh in each generation. By default, all.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weights contradict the objectives.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.lanes.word_set(2, width=1)
    >>> tree = gp.PrimitiveTree.from_string("and_(x0, x1)", pset)
    >>> dn.BitSlicedEvaluator(pset, dn.problems.even_parity(2))(tree)
    (1.0,)
    """

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any = None,
        *,
        metric: str = "errors",
        care: Any = None,
        parsimony: float = 0.0,
        objectives: Sequence[str] = ("metric",),
        batch_size: int | None = None,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        scorer = BitScorer(pset, inputs, targets, care, metric, threads)
        super().__init__(scorer, parsimony, objectives, batch_size, check_direction)

    def _adopt(self, scorer: BitScorer) -> None:
        super()._adopt(scorer)
        self.max_hits = scorer.max_hits

    def with_cases(self, inputs: Any, targets: Any = None, *, care: Any = None) -> Self:
        """Make the same evaluator on other cases.

        :param inputs: Cases x arguments of 0 and 1; or a `TruthTable`, without `targets`.
        :param targets: 0 or 1 for each case, or cases x outputs.
        :param care: Like `targets`, with 0 where the output does not matter.
        :return: A new evaluator, with this one's other settings.

        >>> import deap_neat as dn
        >>> evaluator = dn.BitSlicedEvaluator(dn.lanes.word_set(2, 1), dn.problems.even_parity(2))
        >>> evaluator.with_cases([[0, 1], [1, 1]], [1, 0]).max_hits
        2
        """
        return self._with_scorer(self._scorer.with_cases(inputs, targets, care))
