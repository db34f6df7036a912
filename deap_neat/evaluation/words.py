"""The evaluator of programs on words."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from deap import gp

from deap_neat.evaluation.evaluator import Evaluator
from deap_neat.evaluation.scorers.words import MAX_WIDTH, WordScorer
from deap_neat.trees.deap_types import Individual, Pset


class WordEvaluator(Evaluator[WordScorer]):
    """Counts the wrong or right output bits of a program on words (Poli and Langdon 1999, sections
    13.3 and 13.4).

    Calling it on an individual gives the fitness. `max_hits` is the hits of a perfect program.

    :param pset: Its functions take Python ints, and each result is cut to `width` bits. With ADFs,
        the list that `gp.compileADF` takes.
    :param inputs: Cases x arguments, of integers below 2**width.
    :param targets: An integer for each case, or cases x outputs.
    :param width: The bits in a word, from 1 to 64.
    :param output_bits: The positions that are compared; 0 is the least significant.
    :param metric: "errors", to minimise, or "hits", to maximise.
    :param care: Like `targets`, with a 0 bit where that output does not matter in that case.
    :param parsimony: How much each node worsens the metric.
    :param objectives: What the fitness tuple holds, from "metric", "size" and "depth".
    :param batch_size: How many cases `eaNeat` draws afresh in each generation. By default, all.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weights contradict the objectives.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.lanes.word_set(1, width=4)
    >>> tree = gp.PrimitiveTree.from_string("not_(x0)", pset)
    >>> dn.WordEvaluator(pset, [0b0011], [0b1101], width=4, output_bits=range(4))(tree)
    (1.0,)
    """

    def __init__(
        self,
        pset: Pset,
        inputs: Any,
        targets: Any,
        *,
        width: int,
        output_bits: Iterable[int],
        metric: str = "errors",
        care: Any = None,
        parsimony: float = 0.0,
        objectives: Sequence[str] = ("metric",),
        batch_size: int | None = None,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        scorer = WordScorer(
            pset,
            inputs,
            targets,
            care,
            width=width,
            output_bits=output_bits,
            metric=metric,
            threads=threads,
        )
        super().__init__(scorer, parsimony, objectives, batch_size, check_direction)
        self.width = scorer.width

    def _adopt(self, scorer: WordScorer) -> None:
        super()._adopt(scorer)
        self.max_hits = scorer.max_hits

    @classmethod
    def from_table(cls, pset: Pset, table: Any, **options: Any) -> Self:
        """Make an evaluator of one tree for all of a table's outputs.

        Every lane gets the same inputs, and lane k is to give output k. Only constants can make
        the lanes differ.

        :param pset: Functions on words as wide as the table has outputs.
        :param table: A `TruthTable` of at most 64 outputs.
        :param options: `metric`, `parsimony` and the other options of the constructor.
        :return: The evaluator.

        >>> import deap_neat as dn
        >>> half_adder = dn.TruthTable.from_function(lambda a, b: (a ^ b, a & b), 2)
        >>> dn.WordEvaluator.from_table(dn.lanes.word_set(2, width=2), half_adder).max_hits
        8
        """
        width = table.n_outputs
        if width > MAX_WIDTH:
            raise ValueError(
                f"a word has at most {MAX_WIDTH} lanes, but the table has {width} outputs"
            )
        all_ones = np.min_scalar_type(2**width - 1).type(2**width - 1)
        lane_bits = np.ones(width, all_ones.dtype) << np.arange(width, dtype=all_ones.dtype)
        return cls(
            pset,
            table.inputs * all_ones,
            table.outputs @ lane_bits,
            width=width,
            output_bits=range(width),
            care=table.care @ lane_bits,
            **options,
        )

    def with_cases(self, inputs: Any, targets: Any, *, care: Any = None) -> Self:
        """Make the same evaluator on other cases.

        :param inputs: Cases x arguments, of integers below 2**width.
        :param targets: An integer for each case, or cases x outputs.
        :param care: Like `targets`, with a 0 bit where that output does not matter in that case.
        :return: A new evaluator, with this one's other settings.

        >>> import deap_neat as dn
        >>> pset = dn.lanes.word_set(1, width=4)
        >>> evaluator = dn.WordEvaluator(pset, [3], [12], width=4, output_bits=range(4))
        >>> evaluator.with_cases([1, 2], [14, 13]).max_hits
        8
        """
        return self._with_scorer(self._scorer.with_cases(inputs, targets, care))

    def lane_view(self, tree: Individual, lane: int) -> gp.PrimitiveTree:
        """Show a tree as one lane sees it (the chapter's Figure 13.3).

        :param tree: A tree whose functions all treat the lanes alike, and apart from each other.
        :param lane: The lane's position; 0 is the least significant.
        :return: The tree with every constant replaced by its bit in that lane. On inputs of 0 and
            1, the lowest bit of its result is the lane's output.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.lanes.word_set(1, width=2, constants=[0b10])
        >>> evaluator = dn.WordEvaluator(pset, [0], [2], width=2, output_bits=[0, 1])
        >>> print(evaluator.lane_view(gp.PrimitiveTree.from_string("xor(x0, 2)", pset), 1))
        xor(x0, 1)
        """
        return self._scorer.lane_view(tree, lane)
