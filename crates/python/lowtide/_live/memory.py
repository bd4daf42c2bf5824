"""The memory that stands for the device's. It is the host's, and a device address is a host address."""

from __future__ import annotations

import bisect
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

# What the device says that it has.
MEMORY_BYTES = 64 << 30
_WORD_BYTES = 4


class Allocation(NamedTuple):
    address: int
    size: int
    # It keeps the memory alive.
    owner: object


class View(NamedTuple):
    """An argument that points into an allocation. Its shape, if it has one, lets reports name elements."""

    name: str
    address: int
    allocation: Allocation
    item_bytes: int = 0
    shape: Sequence[int] = ()
    strides: Sequence[int] = ()


# The address and the size, what reports call it, and the item size, shape and strides of its elements.
Loan = tuple[int, int, str, int, Sequence[int], Sequence[int]]
# Gives the address and the size that an owner has now. A tensor's storage can move.
Extent = Callable[[Any], tuple[int, int]]


class Allocations:
    """Those whose addresses the program has seen. They are held weakly."""

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.owners: dict[int, tuple[weakref.ref[Any], Extent]] = {}
        self.sweep_at = 64
        self.lock = threading.RLock()

    def add(self, owner: object, extent: Extent) -> Allocation:
        address, size = extent(owner)
        with self.lock:
            if size and address not in self.owners:
                if len(self.starts) >= self.sweep_at:
                    self.sweep_at = 64 + 2 * len(self.all())
                bisect.insort(self.starts, address)
            if size:
                self.owners[address] = weakref.ref(owner), extent
        return Allocation(address, size, owner)

    def _live(self, start: int) -> Allocation | None:
        reference, extent = self.owners[start]
        owner = reference()
        address, size = (0, 0) if owner is None else extent(owner)
        if address == start and size:
            return Allocation(address, size, owner)
        del self.owners[start]
        return None

    def find(self, address: int) -> Allocation | None:
        """An allocation's end counts as in it."""
        with self.lock:
            for index in reversed(range(bisect.bisect_right(self.starts, address))):
                if found := self._live(self.starts[index]):
                    return found if address <= found.address + found.size else None
                del self.starts[index]
        return None

    def all(self) -> list[Allocation]:
        with self.lock:
            live = [found for start in self.starts if (found := self._live(start))]
            self.starts = [found.address for found in live]
        return live


ALLOCATIONS = Allocations()


def is_tensor(value: object) -> bool:
    return hasattr(value, "untyped_storage")


def view_of(name: str, tensor: Any) -> View:
    # Only a program that has tensors has torch.
    from . import tensors

    return tensors.view_of(name, tensor)


def loans(views: Iterable[View], others: Iterable[Allocation]) -> list[Loan]:
    """Allocations that overlap become one, so that a race through two of them is seen."""
    entries: list[tuple[int, int, View | None]] = [(*view.allocation[:2], view) for view in views]
    entries += [(other.address, other.size, None) for other in others]
    spans: list[tuple[int, int, list[View]]] = []
    for address, size, view in sorted(entries, key=lambda entry: entry[0]):
        start, end = address - address % _WORD_BYTES, address + size
        members: list[View] = []
        if spans and address < spans[-1][1]:
            start, earlier_end, members = spans.pop()
            end = max(end, earlier_end)
        if view is not None:
            members.append(view)
        if size:
            spans.append((start, end, members))
    # AMD's buffer descriptors reach only the executor's first allocations, so the arguments go first.
    return [_loan(*span) for span in sorted(spans, key=lambda span: not span[2])]


def _loan(start: int, end: int, views: list[View]) -> Loan:
    names = list(dict.fromkeys(f"'{view.name}'" for view in views))
    if not names:
        return start, end - start, f"the array at {start:#x}", 0, (), ()
    first = views[0]
    name = f"argument {names[0]}" if len(names) == 1 else f"arguments {', '.join(names[:-1])} and {names[-1]}"
    if any(view.address != start for view in views):
        name = f"the storage of {name}"
    # Indices would mislead if they were those of one view among several, or counted from a storage's middle.
    if any(view[3:] != first[3:] or view.address != start for view in views):
        return start, end - start, name, 0, (), ()
    return start, end - start, name, first.item_bytes, first.shape, first.strides
