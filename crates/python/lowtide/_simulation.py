"""`simulate`: the front ends' own compilers, with lowtide's executor in place of the GPU."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Literal

from . import _native
from ._errors import failure
from ._profile import Profile

# A module to wait for, the function here that then patches it, and the version that is tested.
_ADAPTERS = [
    ("torch", "torch.install", "2.13"),
    ("torch._dynamo", "torch.stop_compiling", "2.13"),
    ("triton", "triton.install", "3.9"),
    ("numba_cuda_mlir", "numba.install", "0.6"),
    ("flydsl", "flydsl.install", "0.5"),
]

# Only the last has its patches in place.
_entered: list[Simulation] = []


class Simulation:
    """What `simulate` gives. `launches` counts the launches so far, and `faults` those that had a fault."""

    def __init__(
        self,
        chip: str,
        skip_checks: Iterable[str],
        autotune: str,
        max_steps: int | None,
        profile: Profile | None,
    ) -> None:
        if autotune not in ("first", "all"):
            raise ValueError(f"autotune must be 'first' or 'all', not {autotune!r}")
        if max_steps is not None and not 0 < max_steps < 2**64:
            raise ValueError(f"max_steps must be 1 or more, and fit in 64 bits, not {max_steps}")
        self.chip = _native.Chip(chip)
        self.skip_checks = checks_named(skip_checks)
        self.autotune, self.max_steps = autotune, max_steps
        self.profile = profile
        self.launches = self.faults = 0
        self._undoing = ExitStack()

    def __enter__(self) -> Simulation:
        if _entered:
            _entered[-1]._undoing.close()
        _entered.append(self)
        try:
            self._patch()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._undoing.close()
        _entered.remove(self)
        if _entered:
            _entered[-1]._patch()

    def _patch(self) -> None:
        from ._live.imports import ImportWatcher

        # Without NumPy's libstdc++, numba would load the system's, which can be too old for torch.
        importlib.import_module("numpy")
        self._undoing.close()
        watcher = ImportWatcher({row[0]: functools.partial(self._adapt, *row) for row in _ADAPTERS})
        self._undoing.callback(watcher.stop)
        watcher.start()

    def _adapt(self, imported: str, function: str, tested: str) -> None:
        from ._live.patches import Patches

        patches = Patches(imported.partition(".")[0], tested)
        self._undoing.enter_context(patches.undoing)
        module, _, name = function.partition(".")
        getattr(importlib.import_module(f"._live.{module}", __package__), name)(patches, self)


def checks_named(names: str | Iterable[str]) -> frozenset[str]:
    checks = frozenset([names] if isinstance(names, str) else names)
    for name in checks:
        if name not in _native.CHECKS:
            raise ValueError(f"there is no check {name!r}; there are: {', '.join(_native.CHECKS)}")
    return checks


def current() -> Simulation:
    if not _entered:
        raise failure("this kernel was compiled in a simulation, which has ended")
    return _entered[-1]


def is_profiled() -> bool:
    return bool(_entered and _entered[-1].profile)


def simulate(
    chip: str,
    *,
    skip_checks: str | Iterable[str] = (),
    autotune: Literal["first", "all"] = "first",
    max_steps: int | None = None,
    profile: Profile | None = None,
) -> Simulation:
    """In `with simulate("sm_90a"):`, kernels of Triton, numba and FlyDSL run on the CPU, with checks.

    torch's "cuda" is the host's memory. A fault raises `Error` at its launch. Leaving undoes every patch.
    `skip_checks` names kinds of fault not to look for, such as "race".
    `autotune` says whether to run only the first configuration that fits the chip, or all.
    `max_steps` is the most instructions that the threads of one block may execute between them.
    `profile` gets the counts of each launch added to it.
    """
    return Simulation(chip, skip_checks, autotune, max_steps, profile)
