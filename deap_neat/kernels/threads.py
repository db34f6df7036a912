"""How many threads a process should use."""

import contextlib
import contextvars
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_are_cores_shared = contextvars.ContextVar("are_cores_shared", default=False)


@contextlib.contextmanager
def sharing_cores() -> Iterator[None]:
    """Meanwhile, this process is one worker among several."""
    with _are_cores_shared.set(True):
        yield


def available_threads() -> int:
    """The cores that this process may use, within its affinity mask and its container's CPU quota.

    :return: At least 1. It is 1 among workers, such as SCOOP's, since the other cores are theirs.

    >>> from deap_neat.kernels.threads import available_threads
    >>> available_threads() >= 1
    True
    """
    if _are_cores_shared.get() or getattr(sys.modules.get("scoop"), "IS_RUNNING", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


@functools.cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that Linux's control groups allow this process.

    :param root: The folder that holds `proc` and `sys`.
    :return: The tightest quota of the process's group and those above it; infinity if none is set.
    """
    return min(map(_quota_of, _control_groups(root)), default=math.inf)


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders that may hold a quota. A container often sees its own group as the top one."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):  # version 2 names no controllers
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / folder


def _quota_of(group: Path) -> float:
    try:
        if (group / "cpu.max").exists():
            quota, period = (group / "cpu.max").read_text().split()
        else:
            quota = (group / "cpu.cfs_quota_us").read_text()
            period = (group / "cpu.cfs_period_us").read_text()
        return int(quota) / int(period) if int(quota) > 0 else math.inf
    except OSError, ValueError:  # no such group, or a quota of "max"
        return math.inf
