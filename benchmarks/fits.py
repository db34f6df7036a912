"""Running many fits: side by side, and so that a benchmark can be stopped and taken up again."""

import functools
import json
import math
import multiprocessing
import sys
import time
from pathlib import Path


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=1, help="how many fits run side by side")
    parser.add_argument("--results", type=Path, help="a file to add to; what it has is not rerun")
    parser.add_argument(
        "--stop-after", type=float, default=math.inf, help="seconds after which no fit starts"
    )


def results_of(fit, cases, args):
    """Each case, which is a dict of `fit`'s arguments, joined with the dict that `fit` returns."""
    is_kept = args.results and args.results.exists()
    kept = list(map(json.loads, args.results.read_text().splitlines())) if is_kept else []
    results = [result for case in cases for result in kept if _is_of(result, case)]
    left = [case for case in cases if not any(_is_of(result, case) for result in results)]
    run = functools.partial(_run, fit, time.monotonic() + args.stop_after)
    # Forked workers have the kernels that this process has loaded.
    with multiprocessing.get_context("fork").Pool(args.jobs) as pool:
        for result in filter(None, pool.imap_unordered(run, left)):
            results.append(result)
            print(json.dumps(result), file=sys.stderr)
            if args.results:
                with args.results.open("a") as file:
                    print(json.dumps(result), file=file)
    if len(results) < len(cases):
        sys.exit(f"{len(cases) - len(results)} of {len(cases)} fits are left: run this again")
    return results


def _is_of(result, case):
    return case.items() <= result.items()


def _run(fit, deadline, case):
    return case | fit(**case) if time.monotonic() < deadline else None


def select(results, **wanted):
    return [result for result in results if _is_of(result, wanted)]
