"""The launcher's limit on open files, which is often 1,024 and too low for a large run."""

import resource

from deap_neat.launch.hosts import LaunchError

_PER_WORKER = 2  # its connections for tasks and for broadcasts
_PER_HOST = 2  # its agent's pipe and connection
_SPARE = 128  # for Python, and for ZeroMQ's own sockets and threads


def reserve_descriptors(n_hosts: int, n_workers: int) -> None:
    """Raise this process's limit to what a run of this size needs, or raise a `LaunchError`."""
    needed = _SPARE + _PER_HOST * n_hosts + _PER_WORKER * n_workers
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (OSError, ValueError) as error:
        raise LaunchError(
            f"the launcher needs {needed} open files for {n_workers} workers, but may not have so "
            f"many (`ulimit -Hn` is {hard}). Have the limit raised, or use fewer workers"
        ) from error
