"""An edge detector for a noisy image, from filters that take most of the time."""

import numpy as np
import stock

rows, columns = np.indices((128, 128))
clean = (np.sin(rows / 7) * np.cos(columns / 11) > 0.2).astype(float)
image = clean + stock.generator.normal(0, 0.2, clean.shape)


def neighbours(picture):
    return [np.roll(picture, shift, axis) for shift in (-1, 1) for axis in (0, 1)]


def blur(picture):
    return sum(neighbours(picture), picture) / 5


def dilate(picture):
    return np.max([picture, *neighbours(picture)], axis=0)


def erode(picture):
    return np.min([picture, *neighbours(picture)], axis=0)


edges = dilate(clean) - erode(clean)
FILTERS = (blur, 1), (dilate, 1), (erode, 1)
pset = stock.pset_of(1, *stock.ON_ARRAYS[:3], *FILTERS, has_constants=False)
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    with np.errstate(all="ignore"):
        error = np.abs(toolbox.compile(expr=individual)(image) - edges).mean()
    return (float(np.nan_to_num(error, nan=np.inf)),)


toolbox.register("evaluate", evaluate)
stock.run(toolbox, pset, 100, cache=2**30)
