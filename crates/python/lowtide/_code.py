"""What a compile gives."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from . import _native


@dataclass(frozen=True)
class KernelArgument:
    """One value that a launch passes, such as `arg0.aligned` or `arg2`. Offset and size are in bytes."""

    name: str
    offset: int
    size: int
    is_pointer: bool


@dataclass(frozen=True)
class Registers:
    """The 32-bit registers of a kernel, and what did not fit in them."""

    vector: int
    accumulator: int
    scalar: int
    spill_bytes: int
    scalar_spills: int
    stack_bytes: int


@dataclass(frozen=True)
class Occupancy:
    """How many `blocks` of `threads` fit on one compute unit, and the `limit` that keeps out the next."""

    threads: int
    blocks: int
    waves: int
    max_waves: int
    limit: str


@dataclass(frozen=True)
class KernelReport:
    """The figures of one kernel. On NVIDIA, `registers` and `occupancy` are None without ptxas."""

    name: str
    backend: str
    arguments: list[KernelArgument]
    max_threads: int
    required_block: tuple[int, int, int] | None
    workgroup_bytes: int
    registers: Registers | None
    occupancy: Occupancy | None
    warnings: list[str]


class Kernel:
    """An entry point of some `Code`."""

    def __init__(self, code: _native.Code, number: int, name: str) -> None:
        self._code, self._number = code, number
        self.name = name
        """The name to ask the driver for."""

    def report(self) -> KernelReport:
        """Its arguments, limits, registers and occupancy. For NVIDIA, the first call runs ptxas."""
        fields = json.loads(self._code.report(self._number))
        fields["arguments"] = [KernelArgument(**argument) for argument in fields["arguments"]]
        fields["required_block"] = fields["required_block"] and tuple(fields["required_block"])
        fields["registers"] = fields["registers"] and Registers(**fields["registers"])
        fields["occupancy"] = fields["occupancy"] and Occupancy(**fields["occupancy"])
        report = KernelReport(**fields)
        given = {warning.message for warning in self._code.warnings()}
        for warning in report.warnings:
            if warning not in given:
                warnings.warn(warning, stacklevel=2)
        return report

    def __repr__(self) -> str:
        return f"<lowtide.Kernel {self.name!r}>"


class Code:
    """The output of `compile`."""

    def __init__(self, emit: Callable[[str], _native.Code]) -> None:
        self._emit, code = emit, emit("binary")
        self.binary = code.bytes()
        """What a driver loads: a code object for AMD, and PTX for NVIDIA."""
        self.kernels = [Kernel(code, number, name) for number, name in enumerate(code.names())]
        """In the order of the source."""
        self.backend = code.backend()
        """The generator that made it: "native" or "llvm"."""
        self.warnings = code.warnings()

    @cached_property
    def assembly(self) -> str:
        """AMD assembly, which takes another compile, or PTX."""
        is_code_object = self.binary.startswith(b"\x7fELF")
        return (self._emit("assembly").bytes() if is_code_object else self.binary).decode()

    @cached_property
    def llvm_ir(self) -> str:
        """LLVM IR, linked and optimised. It takes another compile."""
        return self._emit("llvm_ir").bytes().decode()

    def __repr__(self) -> str:
        return f"<lowtide.Code of {len(self.binary)} bytes, with {[kernel.name for kernel in self.kernels]}>"
