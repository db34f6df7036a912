"""The other workers, as the origin sees them. Importing this file imports SCOOP."""

import itertools
from collections.abc import Hashable

from deap_neat.distributed import scoop_internals, transport
from deap_neat.distributed.task_pickle import Parcel
from deap_neat.distributed.transport import Delivery, Shipment
from deap_neat.distributed.worker_cache import Shelf


class Pool:
    """Sends tasks and chunks. There is one, on the origin; only one thread uses it at a time."""

    def __init__(self) -> None:
        self.mailbox = scoop_internals.Mailbox(transport.serve)
        self.shelf = Shelf(self.mailbox)
        self._tickets = itertools.count(1)

    def deliver(self, owner: Hashable, parcel: Parcel, is_reusable: bool) -> Delivery:
        """Give the workers a task, in place of its owner's previous one."""
        return Delivery(self.shelf.put(owner, parcel), parcel.common, is_reusable)

    def ship(self, delivery: Delivery, chunk: object) -> tuple[int, Shipment]:
        """Queue a chunk for the first worker that is free. Its letter will bear the ticket."""
        shipment = Shipment(delivery, chunk)
        ticket = next(self._tickets)
        self.mailbox.send(ticket, *shipment.arguments)
        return ticket, shipment
