"""A kernel that is loaded once, its launches, and their reports."""

from __future__ import annotations

import dataclasses
import linecache
import os
import sys
from collections.abc import Sequence

from .. import _compiler, _native
from .._errors import Diagnostic, Error, Location
from .._simulation import Simulation, current, is_profiled
from .memory import ALLOCATIONS, View, loans

__tracebackhide__ = True

Sizes = tuple[int, int, int]
# What diagnostics call the front end's IR, which the user has never seen.
_IR = "<IR>"
_MOST_LINES_PRINTED = 5


class Kernel:
    """`text` is MLIR, `symbol` the kernel in it, and `name` what the user calls that."""

    def __init__(self, text: str, symbol: str, name: str, chip: _native.Chip) -> None:
        self.name, self.chip = name, chip.name
        self._source = ((_IR, text), symbol, chip.target)
        # By process, since a forked child has none of the threads that its parent's copy runs on, and by
        # whether it counts for a profile.
        self._loaded = {_variant(): self._load()}

    def _load(self) -> _native.Kernel:
        try:
            return _compiler(None).load(*self._source, is_profiled())
        except Error as error:
            raise _reworded(error, [f"in the kernel '{self.name}', compiled for {self.chip}"]) from None

    @property
    def loaded(self) -> _native.Kernel:
        variant = _variant()
        return self._loaded.get(variant) or self._loaded.setdefault(variant, self._load())

    def launch(
        self,
        grid: Sizes,
        block: Sizes,
        shared_bytes: int,
        arguments: Sequence[object],
        views: Sequence[View],
        cluster: Sizes | None = None,
    ) -> None:
        """`arguments` are numbers, bytes and tensor maps. A pointer is an address in one of `views`."""
        simulation: Simulation = current()
        # This list keeps their memory alive until the launch is over.
        others = ALLOCATIONS.all() if self.loaded.follows_addresses else []
        sizes = (grid, block, cluster, shared_bytes)
        profile = simulation.profile and simulation.profile._native
        checks = (True, list(simulation.skip_checks), simulation.max_steps, profile)
        output, errors, error = self.loaded.launch(sizes, arguments, loans(views, others), checks)
        simulation.launches += 1
        if output:
            sys.stdout.write(output)
        if error is None:
            if errors:
                sys.stderr.write(errors)
            return
        simulation.faults += error.kind() == "fault"
        # On AMD, a failed assertion is a message and then a bare trap.
        printed = list(dict.fromkeys(errors.splitlines()))[:_MOST_LINES_PRINTED]
        if any("fails this assertion" in diagnostic.message for diagnostic in error.diagnostics):
            printed = []
        notes = [f"the kernel printed: {line}" for line in printed]
        notes.append(
            f"in a launch of '{self.name}' on {self.chip}, with the grid {grid} and the block {block}"
        )
        raise _reworded(error, notes)


def _variant() -> tuple[int, bool]:
    return os.getpid(), is_profiled()


def _reworded(error: Error, last_notes: list[str]) -> Error:
    """Shows Python's lines, which may be a notebook's, and leaves out those of the IR."""
    # One line of Python is many ops, and each has a report of its own.
    firsts: dict[object, Diagnostic] = {}
    for diagnostic in error.diagnostics:
        places = [_place(part) for part in (diagnostic, *diagnostic.notes)]
        lines = frozenset((place.file, place.line) for place in places if place)
        firsts.setdefault(
            (diagnostic.message.partition(":")[0] if lines else diagnostic.message, lines), diagnostic
        )
    diagnostics = list(firsts.values())
    added = [Diagnostic("note", note, None, [], "") for note in last_notes]
    diagnostics[-1] = dataclasses.replace(diagnostics[-1], notes=diagnostics[-1].notes + added)
    return Error([_in_python(diagnostic) for diagnostic in diagnostics], error.kind())


def _place(diagnostic: Diagnostic) -> Location | None:
    # Text that MLIR parsed from a string is in the file "-".
    return diagnostic.location if diagnostic.location and diagnostic.location.file not in (_IR, "-") else None


def _in_python(diagnostic: Diagnostic) -> Diagnostic:
    place = _place(diagnostic)
    message = diagnostic.message.replace("--max-steps", "--lowtide-max-steps, or max_steps")
    notes = [_in_python(note) for note in diagnostic.notes if not note.message.startswith("in the input,")]
    lines = [f"{diagnostic.severity}: {message}"]
    if place:
        lines[0] = f"{place.file}:{place.line}: {lines[0]}"
        if source := linecache.getline(place.file, place.line).strip():
            lines.append(f"    {source}")
    return Diagnostic(diagnostic.severity, message, place, notes, "\n".join([*lines, *map(str, notes)]))
