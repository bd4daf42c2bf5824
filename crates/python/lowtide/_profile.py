"""Where kernels waste the machine, by line."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from . import _native


@dataclass(frozen=True)
class Counts:
    """What a profile counts, summed over all waves. docs/profile.md says what each is."""

    transactions: int
    extra_transactions: int
    moved_bytes: int
    requested_bytes: int
    bank_passes: int
    bank_conflicts: int
    atomics: int
    atomic_conflicts: int
    lanes: int
    active_lanes: int
    matrix_ops: int
    other_ops: int


@dataclass(frozen=True)
class ProfileLine:
    """The counts of one line, in the file that the ops' locations name, or else in the input."""

    file: str
    line: int
    counts: Counts


class Profile:
    """Sums the counts of each `run` and `simulate` that is given it. `str` shows it as a table."""

    def __init__(self) -> None:
        self._native = _native.Profile()

    @property
    def lines(self) -> list[ProfileLine]:
        """Those that access memory or compute, worst first."""
        lines = json.loads(self.json())["lines"]
        return [ProfileLine(line["file"], line["line"], Counts(**line["counts"])) for line in lines]

    @property
    def total(self) -> Counts:
        """The sum over all lines."""
        return Counts(**json.loads(self.json())["total"])

    def json(self) -> str:
        """The lines, and the worst access to workgroup memory of each."""
        return self._native.json()

    def html(self) -> str:
        """One page that colours the source, and needs no other file."""
        return self._native.html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a .html file, the JSON to a .json file, and the table to any other."""
        Path(path).write_text(self._native.in_format_of(path), encoding="utf-8")

    def __str__(self) -> str:
        return self._native.table(sys.maxsize)
