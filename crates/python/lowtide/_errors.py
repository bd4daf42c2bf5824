"""Failures, and the messages that make them up."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["input", "fault", "not_installed", "bug"]


@dataclass(frozen=True)
class Location:
    """A place in a file. Both numbers count from 1, and columns count bytes."""

    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Diagnostic:
    """One message about the input. `str` shows it as the command does, with its source line and notes."""

    severity: Literal["error", "warning", "note"]
    message: str
    location: Location | None
    notes: list[Diagnostic]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


class Error(Exception):
    """Why a call failed."""

    __module__ = "lowtide"

    def __init__(self, diagnostics: list[Diagnostic], kind: Kind = "input") -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics
        self._kind = kind

    def kind(self) -> Kind:
        """Bad input, a fault in a run, something that is not installed, or a bug in lowtide."""
        return self._kind

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def failure(message: str, kind: Kind = "input") -> Error:
    return Error([Diagnostic("error", message, None, [], f"error: {message}")], kind)
