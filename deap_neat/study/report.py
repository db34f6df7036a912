"""The paper's Tables 6 to 9 for a set of results, beside its own medians."""

from collections.abc import Iterable, Sequence

import numpy as np

from deap_neat import problems
from deap_neat.kernels.jit import Array
from deap_neat.study.methods import METHODS, Result
from deap_neat.study.published import MEASURES, PUBLISHED


def compare(samples: Array) -> tuple[float, Array]:
    """For runs x methods, with the control first: the p-value of the Friedman test, and each other
    method's against the control, by mean ranks with the Bonferroni-Dunn correction."""
    from scipy import stats

    ranks, (n, k) = stats.rankdata(samples, axis=1), samples.shape
    z = (ranks.mean(axis=0)[1:] - ranks[:, 0].mean()) / np.sqrt(k * (k + 1) / (6 * n))
    pairwise = np.minimum(2 * stats.norm.sf(abs(z)) * (k - 1), 1)
    if k < 3 or not np.ptp(ranks):  # for two methods the tests are one
        return float(pairwise.min(initial=1)), pairwise
    return float(stats.friedmanchisquare(*ranks.T).pvalue), pairwise


def _table(title: str, heading: Sequence[str], rows: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(row) + " |" for row in (heading, ["---"] * len(heading), *rows)]
    return [f"### {title}", "", *lines, ""] if rows else []


def _figure(value: float, measure: str) -> str:
    if measure != "test_error":
        return f"{value:.1f}"
    return f"{value:.4f}" if value < 1000 else f"{value:.2g}"


def _problem_tables(
    runs: dict[str, dict[str, dict[int, Result]]], titles: Sequence[str]
) -> list[str]:
    methods = [method for method in METHODS if any(method in each for each in runs.values())]
    medians, tests = [], []
    for problem, by_method in runs.items():
        present = [method for method in methods if method in by_method]
        seeds = sorted(set.intersection(*map(set, by_method.values())))
        for k, measure in enumerate(MEASURES if seeds else ()):
            samples = np.array(
                [[getattr(by_method[m][s], measure) for m in present] for s in seeds]
            )
            label, p_values = [problem if k == 0 else "", measure.replace("_", " ")], {}
            if present[0] == "GP" and len(present) > 1:
                friedman, pairwise = compare(samples)
                p_values = dict(zip(present[1:], pairwise, strict=True))
                row = [f"{p_values[m]:.4f}" if m in p_values else "" for m in methods[1:]]
                tests.append([*label, f"{friedman:.4f}", *row])
            cells = dict.fromkeys(methods, "")
            for method, median in zip(present, np.median(samples, axis=0), strict=True):
                cells[method] = _figure(median, measure) + "\\*" * bool(
                    p_values.get(method, 1) < 0.05
                )
                if method in PUBLISHED[problem]:
                    cells[method] += f" ({_figure(PUBLISHED[problem][method][k], measure)})"
            medians.append([*label, *cells.values()])
    return [
        *_table(titles[0], ["Problem", "Median", *methods], medians),
        *_table(titles[1], ["Problem", "Measure", "Friedman", *methods[1:]], tests),
    ]


def tables(results: Iterable[Result]) -> str:
    """Markdown: medians, with the paper's in brackets and a star where a method differs from GP at
    the 0.05 level; the p-values; and run times. Only seeds that every method has are used."""
    runs: dict[str, dict[str, dict[int, Result]]] = {}
    for result in results:
        runs.setdefault(result.problem, {}).setdefault(result.method, {})[result.seed] = result
    runs = {
        name: runs[name] for name in problems.REGRESSION + problems.CLASSIFICATION if name in runs
    }
    lines = []
    for kind, names, number in (
        ("regression", problems.REGRESSION, 6),
        ("classification", problems.CLASSIFICATION, 8),
    ):
        titles = (
            f"Table {number}: {kind}, medians",
            f"Table {number + 1}: {kind}, p-values against GP",
        )
        lines += _problem_tables({name: runs[name] for name in names if name in runs}, titles)

    timed, rows = ("GP", "neat-GP", "neat-GP-SC"), []
    for problem, by_method in runs.items():
        if all(method in by_method for method in timed):
            gp, *others = (np.median([r.seconds for r in by_method[m].values()]) for m in timed)
            rows.append([problem, f"{gp:.2f}", *(f"{t:.2f} ({gp / t:.1f}x)" for t in others)])
    return "\n".join(
        lines + _table("Median seconds for a run, and speed-up over GP", ["Problem", *timed], rows)
    )
