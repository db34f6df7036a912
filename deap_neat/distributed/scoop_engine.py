"""SCOOP as an engine. Importing this file imports SCOOP."""

from deap_neat.distributed import scoop_internals, transport
from deap_neat.distributed.worker_cache import Handle


class ScoopMailbox(scoop_internals.Mailbox):
    """The workers of the launch that this process is the origin of."""

    origin_works = True
    seconds_to_start = 0.0

    def __init__(self) -> None:
        super().__init__(_serve)

    def abort(self) -> None:
        """A chunk that has begun runs to its end, or to that of the script."""


def _serve(handle: Handle, is_reusable: bool, payload: bytes) -> bytes:
    return transport.serve(scoop_internals, handle, is_reusable, payload)
