"""Reproduce the experiments of the neat-GP paper (Trujillo et al. 2016).

    python -m deap_neat.launch paper_study.py

It writes runs.csv and tables.md into a folder. Run it again to finish an interrupted study.
"""

import argparse
import csv
import io
import os
import sys
from pathlib import Path

from tqdm import tqdm

import deap_neat as dn
from deap_neat import study

PROBLEMS = dn.problems.REGRESSION + dn.problems.CLASSIFICATION


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--problems", nargs="+", choices=PROBLEMS, metavar="NAME", help=", ".join(PROBLEMS)
    )
    parser.add_argument(
        "--methods", nargs="+", choices=study.METHODS, metavar="NAME", help=", ".join(study.METHODS)
    )
    parser.add_argument("--runs", type=int, help="of each method on each problem: 30")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument(
        "--uci", help="a folder with the UCI files; by default they come from OpenML"
    )
    parser.add_argument("--out", type=Path, default=Path("study"))
    parser.add_argument("--plots", action="store_true", help="also draw the paper's figures")
    parser.add_argument("--quick", action="store_true", help="5 runs of 3 methods on 3 problems")
    args = parser.parse_args()
    args.problems = args.problems or (("Koza-1", "Nguyen-5", "Pagie-1") if args.quick else PROBLEMS)
    args.methods = args.methods or (["GP", "neat-GP", "neat-GP-SC"] if args.quick else None)
    args.seeds = range(args.seed, args.seed + (args.runs or (5 if args.quick else 30)))
    return args


def finished_runs(path):
    """The runs in the file. A last line that an interruption cut short is removed."""
    data = path.read_bytes() if path.exists() else b""
    data = data[: data.rfind(b"\n") + 1]
    header, *rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig")))) or [
        study.Result._fields
    ]
    if tuple(header) != study.Result._fields:
        sys.exit(f"{path} does not hold a study's runs; choose another --out")
    types = study.Result.__annotations__.values()
    results = [
        study.Result(*(t(cell) for t, cell in zip(types, row, strict=True))) for row in rows if row
    ]
    if path.exists():
        os.truncate(path, len(data))
    return {result[:3]: result for result in results}


def draw(problem, results, args):
    from matplotlib import pyplot

    from deap_neat import plots

    methods = list(dict.fromkeys(result.method for result in results))
    figure, axes = pyplot.subplots(1, 3, figsize=(13, 4), layout="constrained")
    for ax, measure in zip(axes, ("test_error", "mean_size", "mean_depth"), strict=True):
        samples = {m: [getattr(r, measure) for r in results if r.method == m] for m in methods}
        plots.box_plots(samples, ax, measure.replace("_", " ").capitalize())
    figure.suptitle(problem)
    figure.savefig(args.out / f"{problem}-boxes.png")

    def history(method, seed):
        log = []
        study.run(
            problem,
            method,
            seed,
            folder=args.uci,
            watch=lambda p: log.append(plots.Recorder.of_packed(p)),
        )
        return log

    size = 4.5 * len(methods), 3.6
    figure, [axes] = pyplot.subplots(
        1, len(methods), figsize=size, squeeze=False, layout="constrained"
    )
    logs = [
        dn.scoop_runs(lambda seed, m=method: history(m, seed), args.seeds) for method in methods
    ]
    largest = int(2 * max(sum(log[-1]["mean_size"] for log in runs) / len(runs) for runs in logs))
    for ax, method, runs in zip(axes, methods, logs, strict=True):
        plots.size_distribution(runs, ax, largest).set_title(f"{method} on {problem}")
    figure.savefig(args.out / f"{problem}-sizes.png")
    pyplot.close("all")


def main():
    args = parse_arguments()
    for problem in args.problems:  # missing data should show now, and not half way
        try:
            dn.problems.load(problem, folder=args.uci)
        except (ImportError, OSError, ValueError) as error:
            sys.exit(f"Cannot load {problem}: {error}\nWith --uci, it is read from a folder.")
    wanted = [
        (problem, method, seed)
        for problem in args.problems
        for method in args.methods or study.methods_for(problem)
        for seed in args.seeds
    ]
    args.out.mkdir(parents=True, exist_ok=True)
    done = finished_runs(args.out / "runs.csv")
    todo, folder = [key for key in wanted if key not in done], args.uci

    bar = tqdm(total=len(wanted), initial=len(wanted) - len(todo), unit="run")
    with bar, open(args.out / "runs.csv", "a", encoding="utf-8", newline="", buffering=1) as file:
        writer = csv.writer(file)
        if not file.tell():
            writer.writerow(study.Result._fields)

        def keep(_, result):
            done[result[:3]] = result
            writer.writerow(result)
            bar.update()

        dn.scoop_runs(
            lambda k: study.run(*todo[k], folder=folder), range(len(todo)), keep, progress=False
        )

    text = study.tables(done[key] for key in wanted)
    (args.out / "tables.md").write_text(text, encoding="utf-8")
    print(text)
    for problem in args.problems if args.plots else ():
        draw(problem, [done[key] for key in wanted if key[0] == problem], args)


if __name__ == "__main__":
    main()
