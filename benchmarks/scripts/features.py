"""Three features for a nearest-neighbour model, whose fit takes most of the time."""

import numpy as np
import stock

X = stock.generator.normal(size=(8, 600))
y = X[0] * X[1] + np.abs(X[2] - X[3]) + stock.generator.normal(0, 0.2, 600)
N_NEIGHBOURS = 5
pset = stock.pset_of(8, *stock.ON_ARRAYS, has_constants=False)
psets = [pset] * 3
toolbox = stock.toolbox_of(psets)


def evaluate(individual):
    """The error on half the rows, from their neighbours among the others."""
    with np.errstate(all="ignore"):
        columns = [toolbox.compile(tree, pset=pset)(*X) for tree in individual]
    features = np.tanh(np.nan_to_num(columns) / 3)
    distances = sum((column[::2, None] - column[1::2]) ** 2 for column in features)
    nearest = distances.argpartition(N_NEIGHBOURS, axis=1)[:, :N_NEIGHBOURS]
    return (float(np.sqrt(np.mean((y[1::2][nearest].mean(axis=1) - y[::2]) ** 2))),)


toolbox.register("evaluate", evaluate)
stock.run(toolbox, psets, 100, stock.tree_by_tree, screening=True)
