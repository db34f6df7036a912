"""What a kind of map costs, and whether sharing it between workers pays."""

from dataclasses import dataclass

#: Seconds: a generous figure for a message to a worker and back.
ROUND_TRIP = 0.002
#: Pickling, encrypting and relaying, at 200 MB a second.
SECONDS_PER_BYTE = 5e-9
#: Sharing must save this many times what it costs, since both are estimates.
_MARGIN = 2
#: A cost may be paid only once, or have fallen. This share of the time goes to finding out.
_TRIAL_SHARE = 0.02
#: A measured cost is kept while the size stays within this factor.
_ALIKE = 8


@dataclass
class Costs:
    """Seconds, as last measured or estimated. None means that nothing is known yet."""

    computing: float | None = None  # for an item
    shipping: float | None = None  # for an item and its result, to a worker and back
    delivering: float | None = None  # for the function and its data, in one map
    unevenness: float = 2.0  # the slowest large chunk's time for an item, over the average
    task_bytes: int = 0  # the size for which `delivering` holds
    item_bytes: int = 0  # the size for which `shipping` holds
    time_alone: float = 0.0  # spent on the origin since work was last shared

    def saving(self, n_items: int, n_workers: int) -> float:
        """What sharing would save if it were free."""
        return _n_moved(n_items, n_workers) * (self.computing or 0)

    def could_pay(self, n_items: int, n_workers: int) -> bool:
        """Whether the items take long enough to be worth a message."""
        return self.saving(n_items, n_workers) > _MARGIN * ROUND_TRIP

    def pays(self, n_items: int, n_workers: int) -> bool:
        """Whether to share the items out."""
        shipping = _n_moved(n_items, n_workers) * (self.shipping or 0)
        cost = ROUND_TRIP + shipping + (self.delivering or 0)
        is_time_for_trial = cost < _TRIAL_SHARE * self.time_alone
        return self.saving(n_items, n_workers) > _MARGIN * cost or is_time_for_trial

    def note_task_size(self, n_bytes: int) -> None:
        """Estimate the delivery of a task that is new, or has quite another size."""
        if self.delivering is None or not _are_alike(n_bytes, self.task_bytes):
            self.delivering = n_bytes * SECONDS_PER_BYTE
            self.task_bytes = n_bytes

    def note_item_size(self, n_bytes: int) -> None:
        """Forget the cost of shipping if it was measured on items of quite another size."""
        if not _are_alike(n_bytes, self.item_bytes):
            self.shipping = None
            self.item_bytes = n_bytes


def _are_alike(size: int, other: int) -> bool:
    return size <= _ALIKE * other and other <= _ALIKE * size


def _n_moved(n_items: int, n_workers: int) -> float:
    return n_items * (1 - 1 / max(min(n_workers, n_items), 1))
