"""The device, the context and the driver calls behind numba's own arrays, streams and events."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import time
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import Chip
from .memory import ALLOCATIONS, MEMORY_BYTES
from .patches import Function, Patches

# As the driver aligns an allocation.
_ALIGNMENT = 256


def _nothing(*_: object, **__: object) -> None:
    pass


def register(array: NDArray[Any]) -> int:
    return ALLOCATIONS.add(array, lambda array: (array.ctypes.data, array.nbytes)).address


def allocate(size: int) -> NDArray[np.uint8]:
    room = np.zeros(size + _ALIGNMENT, np.uint8)
    memory = room[-room.ctypes.data % _ALIGNMENT :][:size]
    register(memory)
    return memory


def install(patches: Patches, chip: Chip) -> None:
    module = patches.module("numba_cuda.cudadrv.driver")
    devices = patches.module("numba_cuda.cudadrv.devices")
    driver = patches.get(module, "driver")
    # The driver binds its functions on demand, so asking for one would start the real thing.
    patches.add(driver, "is_initialized", True)
    patches.add(driver, "initialization_error", None)
    patches.add(module, "_logger", patches.get(module, "make_logger")())
    patches.refuse(type(driver), "_cuda_python_wrap_fn", "this call of the CUDA driver")
    for name, function in _calls(module, chip).items():
        patches.add(driver, name, function)

    described = SimpleNamespace(
        device_id=0, compute_capability=chip.capability, name=f"NVIDIA {chip.name} (lowtide)", uuid="lowtide"
    )
    patches.set(module, "ExperimentalDevice", lambda number: described)
    device = patches.get(module, "Device")(0)
    context = device.primary_context = _context(module, device)
    device.reset = _nothing
    patches.add(driver, "devices", {0: device})
    managers = [patches.get(devices, "_DeviceContextManager")(device)]
    patches.add(type(devices.gpus), "lst", managers)
    patches.add(type(devices.gpus), "current", managers[0])

    def get_context(_: object, number: int | None) -> object:
        return context if number is None else managers[int(number)].get_primary_context()

    patches.replace(patches.get(devices, "_Runtime"), "get_or_create_context", get_context)


def _calls(module: Any, chip: Chip) -> dict[str, Function]:
    attributes = {
        "MAX_THREADS_PER_BLOCK": 1024,
        **dict(zip([f"MAX_BLOCK_DIM_{axis}" for axis in "XYZ"], (1024, 1024, 64), strict=True)),
        **dict(zip([f"MAX_GRID_DIM_{axis}" for axis in "XYZ"], (2**31 - 1, 65535, 65535), strict=True)),
        "MAX_SHARED_MEMORY_PER_BLOCK": chip.static_shared_bytes,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": chip.shared_bytes,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": chip.shared_bytes,
        "MAX_REGISTERS_PER_BLOCK": chip.registers,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": chip.registers,
        "MAX_THREADS_PER_MULTIPROCESSOR": chip.threads,
        "MULTIPROCESSOR_COUNT": chip.compute_units,
        "WARP_SIZE": chip.wave_size,
        "TOTAL_CONSTANT_MEMORY": 1 << 16,
        "COMPUTE_CAPABILITY_MAJOR": chip.capability[0],
        "COMPUTE_CAPABILITY_MINOR": chip.capability[1],
        **dict.fromkeys(["CAN_MAP_HOST_MEMORY", "UNIFIED_ADDRESSING", "MANAGED_MEMORY"], 1),
    }
    recorded: dict[int, float] = {}

    def copy(target: Any, source: Any, size: int, stream: object = None) -> None:
        if size:
            ctypes.memmove(int(target), int(source), size)

    def fill(target: Any, byte: int, size: int, stream: object = None) -> None:
        if size:
            ctypes.memset(int(target), byte, size)

    def extent(address: int) -> tuple[int, int]:
        found = ALLOCATIONS.find(address)
        return found[:2] if found else (address, 0)

    copies = [f"cuMemcpy{way}{how}" for way in ("HtoD", "DtoH", "DtoD") for how in ("", "Async")]
    waits = [
        "cuCtxSynchronize",
        "cuStreamSynchronize",
        "cuStreamWaitEvent",
        "cuEventSynchronize",
        "cuEventQuery",
    ]
    return {
        **dict.fromkeys(copies, copy),
        **dict.fromkeys(["cuMemsetD8", "cuMemsetD8Async"], fill),
        **dict.fromkeys([*waits, "cuProfilerStart", "cuProfilerStop"], _nothing),
        "cuCtxGetCurrent": lambda: 0,
        "cuDeviceGetCount": lambda: 1,
        "cuDriverGetVersion": lambda: 13000,
        "cuDeviceGetAttribute": lambda code, _: attributes.get(
            code.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0
        ),
        "cuMemGetAddressRange": extent,
        "cuMemHostGetDevicePointer": lambda address, _: module.binding.CUdeviceptr(address),
        "cuEventRecord": lambda event, _: recorded.__setitem__(event, time.perf_counter()),
        "cuEventElapsedTime": lambda start, end: 1000 * (recorded[end] - recorded[start]),
    }


def _context(module: Any, device: object) -> object:
    """Nothing of it has a finalizer, which would call the real driver once the simulation is over."""
    # The handles below these are those of the default streams.
    handles = itertools.count(3)

    class Stream(module.Stream):
        def add_callback(self, callback: Function, arg: object = None) -> None:
            callback(self, 0, arg)

    class MappedMemory(module.MappedMemory, module.mviewbuf.MemAlloc):
        pass

    class Context(module.Context):
        def memalloc(self, size: int) -> object:
            memory = allocate(size)
            return module.MemoryPointer(
                self, module.binding.CUdeviceptr(memory.ctypes.data), size, owner=memory
            )

        def memallocmanaged(self, size: int, attach_global: bool = True) -> object:
            return self.memhostalloc(size, mapped=True)

        def memhostalloc(
            self, size: int, mapped: bool = False, portable: bool = False, wc: bool = False
        ) -> object:
            memory = allocate(size)
            kind = MappedMemory if mapped else module.PinnedMemory
            return kind(self, memory.ctypes.data, size, owner=memory)

        def mempin(self, owner: object, pointer: int, size: int, mapped: bool = False) -> object:
            memory = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(pointer))
            register(memory)
            kind = MappedMemory if mapped else module.PinnedMemory
            return kind(self, pointer, size, owner=(owner, memory))

        def get_memory_info(self) -> object:
            return module.MemoryInfo(MEMORY_BYTES, MEMORY_BYTES)

        def create_stream(self) -> object:
            return Stream(module.binding.CUstream(next(handles)))

        def get_default_stream(self) -> object:
            return Stream(module.binding.CUstream(0))

        def create_event(self, timing: bool = True) -> object:
            return module.Event(module.binding.CUevent(next(handles)))

        def defer_cleanup(self) -> object:
            return contextlib.nullcontext()

        push = pop = reset = prepare_for_use = _nothing

    return Context(device, module.binding.CUcontext(1))
