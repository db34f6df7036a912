"""From a DataFrame to a formula, and a plot of size against error. Needs scikit-learn, pandas and
matplotlib."""

import argparse

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import train_test_split

from deap_neat.estimators import NeatGPRegressor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--csv", help="a table with a header, whose last column is the target")
parser.add_argument("--rows", type=int, default=1000, help="of the generated table, without --csv")
parser.add_argument("--population", type=int, default=500)
parser.add_argument("--generations", type=int, default=100)
parser.add_argument("--plot", default="formula.png")
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()

if args.csv:
    table = pd.read_csv(args.csv)
else:  # the range of a thrown ball, measured with an error; the temperature has no part in it
    rng = np.random.default_rng(args.seed)
    columns = {"speed (m/s)": (5, 30), "angle": (0.1, 1.5), "temperature": (270, 310)}
    table = pd.DataFrame({name: rng.uniform(*span, args.rows) for name, span in columns.items()})
    distance = table["speed (m/s)"] ** 2 * np.sin(2 * table["angle"]) / 9.81
    table["range"] = distance + rng.normal(0, 0.5, args.rows)

X, X_test, y, y_test = train_test_split(
    table.iloc[:, :-1], table.iloc[:, -1], random_state=args.seed
)
model = NeatGPRegressor(
    population_size=args.population,
    generations=args.generations,
    random_state=args.seed,
    verbose=True,
).fit(X, y)

front = pd.DataFrame(model.pareto_front_)
for size, rmse, formula in front[["size", "rmse", "formula"]].to_numpy():
    print(f"{size:3} nodes, RMSE {rmse:<9.4g} {formula}")
print(f"\n{y.name} = {model.to_infix()}")
print(f"Test R2 {model.score(X_test, y_test):.4f}")

figure, ax = pyplot.subplots(layout="constrained")
ax.step(front["size"], front["rmse"], "o-", where="post", label="best of its size")
chosen = front[front["size"] == len(model.program_)]
ax.plot(chosen["size"], chosen["rmse"], "*", markersize=18, label="chosen")
ax.set(xlabel="Nodes", ylabel="Training RMSE", yscale="log")
ax.legend()
figure.savefig(args.plot)
