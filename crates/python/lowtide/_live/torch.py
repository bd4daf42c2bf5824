"""torch: the mode for its tensors, in every thread and in backward passes, and what else names a device."""

from __future__ import annotations

import threading
from typing import Any

import torch

from .._simulation import Simulation
from . import tensors, torch_cuda
from .patches import Function, Patches

__tracebackhide__ = True


def install(patches: Patches, simulation: Simulation) -> None:
    torch_cuda.install(patches, simulation.chip)
    _enter_mode(patches)
    _mirror_autocast(patches)

    class AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, torch._C.Generator)

    class Generator(torch._C.Generator, metaclass=AnyGenerator):
        def __new__(cls, device: Any = "cpu") -> Any:
            return torch._C.Generator("cpu" if tensors.side_named(device) else device)

    patches.set(torch, "Generator", Generator)

    @patches.around(torch, "from_numpy")
    def from_numpy(original: Function, array: object) -> object:
        return tensors.mark(original(array), "host")

    @patches.around(torch.serialization, "default_restore_location")
    def restore(original: Function, storage: Any, location: str) -> object:
        side = tensors.side_named(location)
        return tensors.mark_storage(original(storage, "cpu"), side) if side else original(storage, location)


def stop_compiling(patches: Patches, simulation: Simulation) -> None:
    """Inductor would see CPU tensors and compile for those. Eager code still launches the user's kernels."""
    patches.undoing.enter_context(patches.get(torch.compiler, "set_stance")("force_eager"))


def _enter_mode(patches: Patches) -> None:
    mode = tensors.DeviceMode(patches)
    overrides = patches.module("overrides")
    push, pop = patches.get(overrides, "_push_mode"), patches.get(overrides, "_pop_mode")

    def leave() -> None:
        mode.is_on = False
        # Modes that were entered later may still be above it.
        stack = [pop() for _ in range(torch._C._len_torch_function_stack())]
        for other in reversed(stack):
            if other is not mode:
                push(other)

    push(mode)
    patches.undoing.callback(leave)

    @patches.around(patches.module("autograd"), "_engine_run_backward")
    def run_backward(original: Function, outputs: Any, *args: object, **kwargs: object) -> object:
        is_on_gpu = tensors.side_of([outputs]) == "device"
        tensors.backward.depth += is_on_gpu
        try:
            with mode:
                return original(outputs, *args, **kwargs)
        finally:
            tensors.backward.depth -= is_on_gpu

    @patches.around(threading.Thread, "start")
    def start(original: Function, thread: Any) -> None:
        run = thread.run

        def run_in_mode() -> None:
            del thread.run
            with mode:
                run()

        thread.run = run_in_mode
        original(thread)


def _mirror_autocast(patches: Patches) -> None:
    """The CPU's autocast follows the GPU's, since it is the CPU's ops that run."""
    usual = torch.get_autocast_dtype("cpu")

    @patches.around(torch, "set_autocast_enabled")
    def enable(original: Function, *args: Any) -> None:
        original(*args)
        if args[0] == "cuda":
            original("cpu", args[1])

    @patches.around(torch, "set_autocast_dtype")
    def choose(original: Function, device: str, dtype: object) -> None:
        original(device, dtype)
        if device == "cuda":
            original("cpu", dtype if torch.is_autocast_enabled("cuda") else usual)
