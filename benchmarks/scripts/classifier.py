"""Two classes from 400 rows of 10 features, row by row."""

import stock

X = stock.generator.normal(size=(400, 10))
LABELS = (X[:, 0] * X[:, 1] + X[:, 2] + stock.generator.normal(0, 0.5, len(X)) > 0).tolist()
ROWS = X.tolist()
pset = stock.pset_of(10, *stock.ARITHMETIC, (min, 2), (max, 2))
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    function = toolbox.compile(expr=individual)
    return (sum((function(*row) > 0.5) != y for row, y in zip(ROWS, LABELS, strict=True)) / len(X),)


toolbox.register("evaluate", evaluate)
stock.run(
    toolbox, pset, 200, evaluator=lambda dn: dn.NumericEvaluator(pset, X, LABELS, metric="error")
)
