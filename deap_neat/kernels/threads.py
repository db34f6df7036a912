"""How many threads a process should use."""

import os
import sys


def available_threads() -> int:
    """The cores this process may use; under SCOOP the other cores belong to other workers."""
    if getattr(sys.modules.get("scoop"), "IS_RUNNING", False):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
