"""What the maps need of an engine, which carries bytes to workers and back."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

#: A chunk's ticket, and what `transport.serve` gave. With None, the chunk is still to be run.
Letter = tuple[int, bytes | None]


class Mailbox(Protocol):
    """An engine, as the origin sees it."""

    @property
    def can_recall(self) -> bool:
        """Whether every chunk that no worker has begun can be had back."""

    @property
    def origin_works(self) -> bool:
        """Whether the origin runs items while the workers do."""

    @property
    def seconds_to_start(self) -> float:
        """About how long it would be until a worker begins a chunk."""

    def n_helpers(self) -> int:
        """The workers other than the origin."""

    def open(self) -> None:
        """Get ready to send."""

    def send(self, ticket: int, *arguments: object) -> None:
        """Have the first free worker run `transport.serve` with its board and these arguments."""

    def recall(self, tickets: Iterable[int], most: int) -> None:
        """Ask for up to `most` of these chunks back."""

    def abort(self) -> None:
        """The map has raised. Stop the chunks that are still running, if that can be done."""

    def receive(self, seconds: float = 0) -> Sequence[Letter]:
        """The letters that have come, after waiting up to this long for one."""

    def broadcast(self, name: str, value: object) -> None:
        """Set a variable on every worker's board."""

    def drop_echoes(self, prefix: str) -> None:
        """Free any needless copies, on the origin, of the variables whose names begin so."""


class Board(Protocol):
    """The variables that the origin has broadcast, as a worker sees them."""

    def shared_variable(self, name: str) -> Any:
        """The latest value that has come, or None."""

    def read_broadcasts(self, seconds: float = 0) -> bool:
        """Wait up to this long for more. Whether any came."""
