"""A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.

Each function takes MLIR text or bytecode, releases the GIL while it works, and raises `Error` for bad input.
`name` is what diagnostics call the text. `threads` is the most to use; the default is one for each core.
"""

from __future__ import annotations

import operator
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Literal

from . import _native
from ._code import Code, Kernel, KernelArgument, KernelReport, Occupancy, Registers
from ._errors import Diagnostic, Error, Location
from ._profile import Counts, Profile, ProfileLine
from ._simulation import Simulation, simulate
from ._tensor_map import TensorMap

__all__ = [
    "Code",
    "Counts",
    "Diagnostic",
    "Error",
    "Kernel",
    "KernelArgument",
    "KernelReport",
    "Location",
    "Occupancy",
    "Profile",
    "ProfileLine",
    "Registers",
    "Simulation",
    "TensorMap",
    "compile",
    "opt",
    "run",
    "simulate",
    "translate",
]
__version__: str = _native.VERSION

_Settings = tuple[int | None, tuple[str, ...]]
_compilers: list[dict[_Settings, _native.Compiler]] = [{}]
if sys.platform != "win32":
    # A forked child has none of the compilers' threads, so it can neither use those nor drop them.
    os.register_at_fork(after_in_child=lambda: _compilers.append({}))


def _compiler(threads: int | None, device_libs: tuple[str, ...] = ()) -> _native.Compiler:
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    return _compilers[-1].setdefault((threads, device_libs), _native.Compiler(threads, device_libs))


def _three_sizes(what: str, sizes: int | Sequence[int]) -> list[int]:
    given = [operator.index(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]
    if not 1 <= len(given) <= 3 or not all(0 <= size < 2**32 for size in given):
        raise ValueError(f"{what} must be one to three sizes of 32 bits, not {sizes}")
    return [*given, 1, 1][:3]


def compile(
    text: str | bytes,
    *,
    target: str,
    backend: Literal["auto", "native", "llvm"] = "auto",
    opt_level: int = 3,
    block: int | Sequence[int] | None = None,
    bare_pointers: bool = False,
    module: str | None = None,
    device_libs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    threads: int | None = None,
    name: str = "<string>",
) -> Code:
    """Compiles each `gpu.module` and `gpu.launch` for a chip such as "gfx942" or "sm_90".

    `text` may also be LLVM IR.

    `backend` is the code generator.
    `block` promises the size of every block. `bare_pointers` passes each memref as one pointer.
    `module` picks one `gpu.module`. `device_libs` are folders to search first for ocml, ockl, libdevice and
    ptxas.
    """
    given = [device_libs] if isinstance(device_libs, str | os.PathLike) else device_libs
    folders = tuple(os.path.abspath(folder) for folder in given)
    choices = SimpleNamespace(
        target=target,
        backend=backend,
        opt_level=opt_level,
        block=None if block is None else _three_sizes("block", block),
        bare_pointers=bare_pointers,
        module=module,
    )
    code = Code(lambda emit: _compiler(threads, folders).compile((name, text), choices, emit))
    for warning in code.warnings:
        warnings.warn(warning.message, stacklevel=2)
    return code


def run(
    text: str | bytes,
    *,
    kernel: str | None = None,
    target: str | None = None,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] = 1,
    cluster: int | Sequence[int] | None = None,
    args: Sequence[object] = (),
    reachable: Sequence[object] = (),
    shared_bytes: int = 0,
    checks: bool = True,
    skip_checks: str | Iterable[str] = (),
    max_steps: int | None = None,
    profile: Profile | None = None,
    threads: int | None = None,
    name: str = "<string>",
) -> str:
    """Runs `kernel`, or else `@main`, on the CPU, and returns what it prints.

    `args` are NumPy arrays, numbers, structured scalars for structs, tensor maps, and None for null.
    `cluster` is the blocks in a cluster; the default is what the kernel states, or else one.
    `reachable` are further arrays, whose addresses the arguments hold.
    The arrays are changed in place, and only if there is no fault.
    Each fault, such as a race or a stray index, is one of the diagnostics of an `Error`.
    `skip_checks` names kinds of fault not to look for, such as "race".
    `profile` gets the counts of each launch added to it.
    """
    # Importing NumPy takes longer than most compiles.
    from . import _arguments

    packed = _arguments.pack(args, reachable)
    skipped = [skip_checks] if isinstance(skip_checks, str) else list(skip_checks)
    choices = SimpleNamespace(
        kernel=kernel,
        target=target,
        grid=_three_sizes("grid", grid),
        block=_three_sizes("block", block),
        cluster=None if cluster is None else _three_sizes("cluster", cluster),
        shared_bytes=shared_bytes,
        checks=(checks, skipped, max_steps, profile and profile._native),
        maps={number: value for number, value in enumerate(args) if isinstance(value, TensorMap)},
    )
    if kernel is None and (packed or shared_bytes or cluster or choices.grid + choices.block != [1] * 6):
        raise TypeError("args, grid, block, cluster and shared_bytes need a kernel")
    printed = _compiler(threads).run((name, text), choices, packed)
    _arguments.unpack(packed)
    return printed


def opt(
    text: str | bytes,
    pipeline: str = "",
    *,
    allow_unregistered_dialects: bool = False,
    print_generic: bool = False,
    print_locations: bool = False,
    threads: int | None = None,
    name: str = "<string>",
) -> str:
    """Verifies the text, runs a pipeline such as "builtin.module(canonicalize)", and returns the result."""
    flags = (allow_unregistered_dialects, print_generic, print_locations)
    return _compiler(threads).opt((name, text), pipeline, flags)


def translate(
    text: str | bytes,
    *,
    to: Literal["llvm-ir", "mlir"] = "llvm-ir",
    threads: int | None = None,
    name: str = "<string>",
) -> str:
    """Turns the llvm, rocdl and nvvm dialects into LLVM IR, or the LLVM IR of device code into them."""
    if to not in ("llvm-ir", "mlir"):
        raise ValueError(f"to must be 'llvm-ir' or 'mlir', not {to!r}")
    return _compiler(threads).translate((name, text), to == "mlir")
