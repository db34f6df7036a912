"""Draws bloat.png, the README's picture: sizes on Nguyen-7, over 30 runs of each method."""

from pathlib import Path

from matplotlib import pyplot

from deap_neat import plots, study


def history(method, seed):
    log = []
    study.run("Nguyen-7", method, seed, watch=lambda p: log.append(plots.Recorder.of_packed(p)))
    return log


figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, method, title in zip(axes, ("GP", "neat-GP"), ("Standard GP", "neat-GP"), strict=True):
    plots.size_distribution([history(method, seed) for seed in range(30)], ax, 160).set_title(title)
figure.savefig(Path(__file__).with_suffix(".png"))
