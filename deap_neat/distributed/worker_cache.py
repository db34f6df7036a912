"""The parcels that every worker has at hand, kept in the variables of its board.

Under SCOOP, those can be replaced but not deleted, so the names of those that are emptied are used
again. A parcel's *label* lists the variables that hold its pieces.
"""

import collections
import heapq
import itertools
import uuid
from collections.abc import Hashable
from typing import NamedTuple

from deap_neat.distributed.engine import Board, Mailbox
from deap_neat.distributed.task_pickle import Parcel

_PREFIX = "deap_neat shelf "
_MOST_PARCELS = 16
_MOST_BYTES_IN_LABEL = 1 << 15  # a smaller piece is not worth a broadcast of its own
#: What older parcels may hold beyond the newest one's pieces: a second large data set, say.
_MOST_SPARE_BYTES = 512 << 20
_SILENCE_SECONDS = 300.0  # without any broadcast, while a worker waits for a parcel


class Handle(NamedTuple):
    """How a worker finds a parcel."""

    place: str  # the variable that holds its label
    serial: int  # later parcels have higher ones


class _Label(NamedTuple):
    serial: int
    blobs: list[list[str | bytes]] | None  # names, or small pieces themselves; None once taken off


class _Entry(NamedTuple):
    handle: Handle
    blobs: list[list[bytes]]
    sizes: dict[bytes, int]  # by digest, of the pieces that have variables


class _Names:
    def __init__(self, kind: str) -> None:
        shelf = uuid.uuid4().hex  # a cluster's workers may serve several scripts
        self._new = (f"{_PREFIX}{shelf} {kind} {number}" for number in itertools.count())
        self._free: list[str] = []

    def take(self) -> str:
        return heapq.heappop(self._free) if self._free else next(self._new)

    def free(self, name: str) -> None:
        heapq.heappush(self._free, name)


class Shelf:
    """The origin's record of what the workers hold."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._entries: collections.OrderedDict[Hashable, _Entry] = collections.OrderedDict()
        self._pieces: dict[bytes, str] = {}  # by digest, the variable that holds it
        self._label_names = _Names("label")
        self._piece_names = _Names("piece")
        self._serials = itertools.count()

    def find(self, owner: Hashable) -> Handle | None:
        """The parcel that was last put for this owner, if it is still there."""
        if owner not in self._entries:
            return None
        self._entries.move_to_end(owner)
        return self._entries[owner].handle

    def put(self, owner: Hashable, parcel: Parcel) -> Handle:
        """Send the pieces that the workers lack. The parcel replaces its owner's previous one."""
        if self.find(owner) and self._entries[owner].blobs == parcel.blobs:
            return self._entries[owner].handle
        self._make_room(owner, parcel)
        blobs = [[self._send(digest, parcel) for digest in blob] for blob in parcel.blobs]
        handle = Handle(self._label_names.take(), next(self._serials))
        self._mailbox.broadcast(handle.place, _Label(handle.serial, blobs))
        sizes = {key: len(piece) for key, piece in parcel.pieces.items() if key in self._pieces}
        self._entries[owner] = _Entry(handle, parcel.blobs, sizes)
        return handle

    def tidy(self) -> None:
        """Free the copies of the pieces that have come back to the origin."""
        self._mailbox.drop_echoes(_PREFIX)

    def _send(self, digest: bytes, parcel: Parcel) -> str | bytes:
        """What the label is to say of a piece."""
        piece = parcel.pieces[digest]
        if len(piece) <= _MOST_BYTES_IN_LABEL:
            return bytes(piece)
        if digest not in self._pieces:
            self._pieces[digest] = self._piece_names.take()
            self._mailbox.broadcast(self._pieces[digest], bytes(piece))
            self.tidy()
        return self._pieces[digest]

    def _make_room(self, owner: Hashable, parcel: Parcel) -> None:
        if owner in self._entries:
            self._take_off(owner)
        while len(self._entries) >= _MOST_PARCELS or self._spare_bytes(parcel) > _MOST_SPARE_BYTES:
            self._take_off(next(iter(self._entries)))
        needed = set(parcel.pieces).union(*(entry.sizes for entry in self._entries.values()))
        for digest in self._pieces.keys() - needed:
            name = self._pieces.pop(digest)
            self._mailbox.broadcast(name, None)
            self._piece_names.free(name)

    def _spare_bytes(self, parcel: Parcel) -> int:
        sizes = collections.ChainMap(*(entry.sizes for entry in self._entries.values()))
        return sum(size for digest, size in dict(sizes).items() if digest not in parcel.pieces)

    def _take_off(self, owner: Hashable) -> None:
        handle, _, sizes = self._entries.pop(owner)
        if sizes:  # so that no worker reads its pieces while they are being replaced
            self._mailbox.broadcast(handle.place, _Label(handle.serial, None))
        self._label_names.free(handle.place)


def is_on_shelf(board: Board, handle: Handle) -> bool:
    """On a worker: whether a parcel has come, and has not been taken off."""
    label = board.shared_variable(handle.place)
    return label is not None and label.serial == handle.serial and label.blobs is not None


def wait_for(board: Board, handle: Handle) -> None:
    """On a worker: read broadcasts until this parcel has come."""
    while (board.shared_variable(handle.place) or _Label(-1, None)).serial < handle.serial:
        if not board.read_broadcasts(_SILENCE_SECONDS):
            raise TimeoutError("the function and its data did not reach this worker")
    if not is_on_shelf(board, handle):
        raise LookupError("the map that this chunk belongs to has ended")


def pieces_of(board: Board, handle: Handle) -> list[list[bytes]]:
    """On a worker: the pieces of each blob of a parcel that is on the shelf."""
    label = board.shared_variable(handle.place)
    return [
        [each if isinstance(each, bytes) else board.shared_variable(each) for each in blob]
        for blob in label.blobs
    ]
