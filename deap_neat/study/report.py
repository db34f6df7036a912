"""The paper's Tables 6 to 9 for a set of results, beside its own medians."""

from collections.abc import Iterable, Sequence

import numpy as np

from deap_neat import problems
from deap_neat.kernels.jit import Array
from deap_neat.study.methods import METHODS, Result
from deap_neat.study.published import MEASURES, PUBLISHED

_CONTROL = "GP"
_SIGNIFICANCE = 0.05
_TIMED = _CONTROL, "neat-GP", "neat-GP-SC"
_LARGE_ERROR = 1000  # from here on, an error is written with an exponent

ByMethod = dict[str, dict[int, Result]]  # one problem's results, by method and seed
Row = list[str]


def compare(samples: Array) -> tuple[float, Array]:
    """Test whether methods differ, as the paper does.

    :param samples: Runs x methods, with the control first.
    :return: The p-value of the Friedman test; and each other method's against the control, by mean
        ranks with the Bonferroni-Dunn correction.

    >>> import numpy as np
    >>> from deap_neat import study
    >>> friedman, pairwise = study.compare(np.tile([3.0, 1.0, 2.0], (10, 1)))
    >>> (pairwise < 0.01).tolist()
    [True, False]
    """
    from scipy import stats

    n_runs, n_methods = samples.shape
    ranks = stats.rankdata(samples, axis=1)
    mean_ranks = ranks.mean(axis=0)
    standard_error = np.sqrt(n_methods * (n_methods + 1) / (6 * n_runs))
    z = (mean_ranks[1:] - mean_ranks[0]) / standard_error
    pairwise = np.minimum(2 * stats.norm.sf(abs(z)) * (n_methods - 1), 1)
    if n_methods < 3 or not np.ptp(ranks):  # for two methods the tests are one
        return float(pairwise.min(initial=1)), pairwise
    return float(stats.friedmanchisquare(*ranks.T).pvalue), pairwise


def _table(title: str, heading: Sequence[str], rows: list[Row]) -> list[str]:
    lines = ["| " + " | ".join(row) + " |" for row in (heading, ["---"] * len(heading), *rows)]
    return [f"### {title}", "", *lines, ""] if rows else []


def _figure(value: float, measure: str) -> str:
    if measure != "test_error":
        return f"{value:.1f}"
    return f"{value:.4f}" if value < _LARGE_ERROR else f"{value:.2g}"


def _median_cell(problem: str, method: str, measure: str, median: float, p_value: float) -> str:
    cell = _figure(median, measure)
    if p_value < _SIGNIFICANCE:
        cell += "\\*"
    if method in PUBLISHED[problem]:
        published = PUBLISHED[problem][method][MEASURES.index(measure)]
        cell += f" ({_figure(published, measure)})"
    return cell


def _problem_rows(problem: str, runs: ByMethod, methods: list[str]) -> tuple[list[Row], list[Row]]:
    """A row of medians for each measure, and, if there is a control, one of p-values."""
    present = [method for method in methods if method in runs]
    seeds = sorted(set.intersection(*map(set, runs.values())))
    median_rows = []
    test_rows = []
    for measure in MEASURES if seeds else ():
        samples = np.array([[getattr(runs[m][seed], measure) for m in present] for seed in seeds])
        label = [problem if measure == MEASURES[0] else "", measure.replace("_", " ")]
        p_values = {}
        if present[0] == _CONTROL and len(present) > 1:
            friedman, pairwise = compare(samples)
            p_values = dict(zip(present[1:], pairwise, strict=True))
            tests = [f"{p_values[method]:.4f}" if method in runs else "" for method in methods[1:]]
            test_rows.append([*label, f"{friedman:.4f}", *tests])
        cells = dict.fromkeys(methods, "")
        for method, median in zip(present, np.median(samples, axis=0), strict=True):
            cells[method] = _median_cell(problem, method, measure, median, p_values.get(method, 1))
        median_rows.append([*label, *cells.values()])
    return median_rows, test_rows


def _pair_of_tables(runs: dict[str, ByMethod], kind: str, number: int) -> list[str]:
    """The paper's table of medians with this number, and the following one of p-values."""
    methods = [method for method in METHODS if any(method in each for each in runs.values())]
    medians = []
    tests = []
    for problem, by_method in runs.items():
        median_rows, test_rows = _problem_rows(problem, by_method, methods)
        medians += median_rows
        tests += test_rows
    lines = _table(f"Table {number}: {kind}, medians", ["Problem", "Median", *methods], medians)
    heading = ["Problem", "Measure", "Friedman", *methods[1:]]
    return lines + _table(f"Table {number + 1}: {kind}, p-values against GP", heading, tests)


def _table_of_times(runs: dict[str, ByMethod]) -> list[str]:
    rows = []
    for problem, by_method in runs.items():
        if all(method in by_method for method in _TIMED):
            control, *others = (
                np.median([result.seconds for result in by_method[method].values()])
                for method in _TIMED
            )
            cells = [f"{seconds:.2f} ({control / seconds:.1f}x)" for seconds in others]
            rows.append([problem, f"{control:.2f}", *cells])
    return _table("Median seconds for a run, and speed-up over GP", ["Problem", *_TIMED], rows)


def tables(results: Iterable[Result]) -> str:
    """Write the paper's tables for some results. Only seeds that every method has are used.

    :param results: From `run`.
    :return: Markdown: medians, with the paper's in brackets and a star where a method differs from
        GP at the 0.05 level; the p-values; and run times.

    >>> from deap_neat import study
    >>> result = study.run("Koza-1", "GP", seed=0, population=50, generations=2)
    >>> study.tables([result]).splitlines()[0]
    '### Table 6: regression, medians'
    """
    runs: dict[str, ByMethod] = {}
    for result in results:
        runs.setdefault(result.problem, {}).setdefault(result.method, {})[result.seed] = result
    regression = {name: runs[name] for name in problems.REGRESSION if name in runs}
    classification = {name: runs[name] for name in problems.CLASSIFICATION if name in runs}
    lines = [
        *_pair_of_tables(regression, "regression", 6),
        *_pair_of_tables(classification, "classification", 8),
        *_table_of_times(regression | classification),
    ]
    return "\n".join(lines)
