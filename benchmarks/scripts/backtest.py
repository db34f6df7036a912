"""A trading signal from windows over series, with most of the time in a day-by-day backtest."""

import numpy as np
import stock

N_DAYS = 5000
noise, volume, news = stock.generator.normal(size=(3, N_DAYS))


def lag(series):
    return np.concatenate([series[:1], series[:-1]])


def smooth(series):
    return np.convolve(series, np.full(5, 0.2))[: len(series)]


returns = noise + lag(0.4 * smooth(news) - 0.2 * noise * np.tanh(volume + 0.5))
pset = stock.pset_of(3, *stock.ON_ARRAYS, (lag, 1), (smooth, 1), has_constants=False)
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    """The mean loss of a day, with costs, and a day's pause after a large loss."""
    with np.errstate(all="ignore"):
        signals = np.nan_to_num(toolbox.compile(expr=individual)(returns, volume, news))
    position = total = 0.0
    for signal, change in zip(signals.tolist(), returns.tolist(), strict=True):
        gain = position * change
        wanted = 0.0 if gain < -2 else min(max(signal, -1), 1)
        total += 0.05 * abs(wanted - position) - gain
        position = wanted
    return (total / N_DAYS,)


toolbox.register("evaluate", evaluate)
stock.run(toolbox, pset, 100, screening=True)
