"""The evaluator for regression and classification."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from deap_neat.evaluation.evaluator import Evaluator
from deap_neat.evaluation.rows_or_columns import Calls
from deap_neat.evaluation.scorers.floats import FloatOptions, FloatScorer
from deap_neat.kernels.jit import Array
from deap_neat.trees.deap_types import Individual, Pset


class NumericEvaluator(Evaluator[FloatScorer]):
    """Scores trees on a table of numbers, as `gp.compile` would on its rows or its columns.

    Calling it on an individual gives the fitness. Where `gp.compile` would raise an arithmetic
    error or give something that is not finite, the fitness is infinitely bad. Under a metric of
    classification, `classes` holds the sorted labels.

    :param pset: The primitive set. With ADFs, the list that `gp.compileADF` takes.
    :param X: Rows x arguments: an array or a DataFrame.
    :param y: A value for each row, or rows x outputs. For classification, a label for each row.
        Two classes take one tree; more take a tree for each, and the greatest output wins.
        Without it, the evaluator only serves `predict` and `predict_many`.
    :param metric: "rmse", "mse", "mae" or "r2"; "error", "accuracy" or "log_loss" (of outputs as
        logits); or a function of `(y, predictions)`, which also gets any `sample_weight`.
    :param dtype: `numpy.float32` is about twice as fast, and overflows sooner.
    :param sample_weight: A weight for each row.
    :param linear_scaling: Score, and predict, the best `offset + slope * output`.
    :param threshold: For "error" and "accuracy", an output above this means the second class.
    :param calls: How to call a primitive that is not elementwise: "rows", "columns", or a dict of
        those by its name. Without this, one that works in both ways, differently, is refused.
    :param parsimony: How much each node worsens the metric.
    :param objectives: What the fitness tuple holds, from "metric", "size" and "depth".
    :param batch_size: How many cases `eaNeat` draws afresh in each generation. By default, all.
    :param threads: The most threads to use. By default, the cores available to the process.
    :param check_direction: Refuse individuals whose fitness weights contradict the objectives.

    >>> import deap_neat as dn
    >>> from deap import gp
    >>> pset = dn.primitives.koza_set(1)
    >>> square = gp.PrimitiveTree.from_string("mul(x0, x0)", pset)
    >>> dn.NumericEvaluator(pset, [1, 2], [1, 5], metric="mae")(square)
    (0.5,)
    """

    def __init__(
        self,
        pset: Pset,
        X: Any,
        y: Any = None,
        *,
        metric: str | Callable[..., float] = "rmse",
        dtype: npt.DTypeLike = np.float64,
        sample_weight: Any = None,
        linear_scaling: bool = False,
        threshold: float = 0.5,
        calls: Calls = None,
        parsimony: float = 0.0,
        objectives: Sequence[str] = ("metric",),
        batch_size: int | None = None,
        threads: int | None = None,
        check_direction: bool = True,
    ) -> None:
        options = FloatOptions(metric, dtype, linear_scaling, threshold, threads, calls)
        scorer = FloatScorer(pset, X, y, sample_weight, options)
        super().__init__(scorer, parsimony, objectives, batch_size, check_direction)
        self.classes = scorer.classes

    def with_cases(self, inputs: Any, targets: Any = None, *, sample_weight: Any = None) -> Self:
        """Make the same evaluator on other rows, such as a validation set.

        With `linear_scaling`, it fits its own offset and slope. To judge those of the training
        rows, use this evaluator's `predict`.

        :param inputs: Rows x arguments: an array or a DataFrame.
        :param targets: As `y`. Labels must be among this evaluator's `classes`.
        :param sample_weight: A weight for each of these rows.
        :return: A new evaluator, with this one's other settings.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> training = dn.NumericEvaluator(pset, [1, 2], [1, 2], metric="mae")
        >>> training.with_cases([3], [5])(gp.PrimitiveTree.from_string("x0", pset))
        (2.0,)
        """
        return self._with_scorer(self._scorer.with_cases(inputs, targets, sample_weight))

    def classify(self, individual: Individual, inputs: Any = None) -> Array:
        """Find the class that an individual gives each row, under a metric of classification.

        :param individual: A tree, or a list with a tree for each class.
        :param inputs: Rows x arguments. By default, the evaluator's own rows.
        :return: One of `classes` for each row. An output of NaN never wins.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> evaluator = dn.NumericEvaluator(pset, [0, 1], ["cold", "warm"], metric="accuracy")
        >>> evaluator.classify(gp.PrimitiveTree.from_string("x0", pset), [-3, 8]).tolist()
        ['cold', 'warm']
        """
        if self.classes is None:
            raise ValueError(f"the metric {self.metric!r} is not one of classification")
        outputs = self.predict(individual, inputs)
        if self._scorer.has_tree_for_each_class:
            winners = np.fmax(outputs, -np.inf).argmax(axis=1)
        else:
            threshold = 0 if self.metric == "log_loss" else self._scorer.options.threshold
            winners = (outputs > threshold).astype(int)
        labels: Array = self.classes[winners]
        return labels

    def scaling(self, individual: Individual) -> tuple[Any, Any]:
        """Fit the least-squares line from an individual's output to the target.

        :param individual: A tree, or a list of trees.
        :return: The offset and the slope; with several outputs, an array of each.

        >>> import deap_neat as dn
        >>> from deap import gp
        >>> pset = dn.primitives.koza_set(1)
        >>> evaluator = dn.NumericEvaluator(pset, [0, 1], [1, 4], linear_scaling=True)
        >>> evaluator.scaling(gp.PrimitiveTree.from_string("x0", pset))
        (1.0, 3.0)
        """
        scorer = self._scorer
        offsets, slopes = np.split(scorer.lines(scorer.pack([individual]))[0], 2)
        return (offsets.item(), slopes.item()) if self.n_outputs == 1 else (offsets, slopes)
