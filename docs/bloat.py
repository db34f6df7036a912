"""Draws bloat.png, the README's picture: long runs on the benchmarks' noisy sum, over 5 seeds."""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from defaults import Search

STEP, GENERATIONS, SEEDS = 25, 1000, 5


def history(options, seed):
    search = Search("noisy sum", seed, options)
    return [search.go_on(STEP)[0] for _ in range(GENERATIONS // STEP)]


figure, (sizes, errors) = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
generations = np.arange(STEP, GENERATIONS + 1, STEP)
for label, options in ("eaSimple", None), ("eaNeat", {}):
    error, size = np.median([history(options, seed) for seed in range(SEEDS)], axis=0).T
    sizes.plot(generations, size, label=label)
    errors.plot(generations, error)
sizes.set(xlabel="Generation", title="Mean size", ylim=(0, None))
errors.set(xlabel="Generation", title="Test error of the fittest")
sizes.legend()
figure.savefig(Path(__file__).with_suffix(".png"))
