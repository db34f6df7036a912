"""Our regressor and its peers, with the same functions, on one thread. Each is fitted as
`method(X, y, seconds, seed)`, and gives the model and its number of nodes.

Each imports its library itself, so that a benchmark needs only those that it runs.
"""

import time

import numpy as np


def ours(X, y, seconds, seed):
    from deap_neat.estimators import NeatGPRegressor

    model = NeatGPRegressor(time_limit=seconds, random_state=seed).fit(X, y)
    return model, len(model.program_)


def load_our_kernels():
    from deap_neat.estimators import NeatGPRegressor

    table = np.random.default_rng(0).uniform(1, 2, (1000, 3))
    NeatGPRegressor(generations=7).fit(table[:, :2], table[:, 2])


def operon(X, y, seconds, seed, **options):
    """Its defaults, with 5 iterations of Levenberg-Marquardt. Its complexity counts a weighted
    variable as three nodes."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,tanh,constant,variable",
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=int(seconds),
        random_state=seed,
        **options,
    )
    return model.fit(X, y), model.stats_["model_complexity"]


def gplearn(X, y, seconds, seed):
    from gplearn.functions import make_function
    from gplearn.genetic import SymbolicRegressor

    extra = {"exp": lambda x: np.exp(np.minimum(x, 100)), "square": np.square, "tanh": np.tanh}
    functions = [
        make_function(function=f, name=name, arity=1, wrap=False) for name, f in extra.items()
    ]
    functions += ["add", "sub", "mul", "div", "sin", "cos", "log", "sqrt"]
    model = SymbolicRegressor(
        function_set=functions, metric="rmse", generations=0, warm_start=True, random_state=seed
    )
    started = time.monotonic()
    while time.monotonic() - started < seconds:
        model.set_params(generations=model.generations + 1).fit(X, y)
    return model, model._program.length_
