"""`torch.cuda` and `torch.accelerator` for one GPU. Launches end before they return, so nothing waits."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from types import SimpleNamespace
from typing import Any

import torch

from .._native import Chip
from .memory import MEMORY_BYTES
from .patches import Function, Patches
from .tensors import GPU, side_named

# What libraries take for the runtime's version.
_CUDA_VERSION, _HIP_VERSION = "13.0", "7.0.0"


def _nothing(*_: object, **__: object) -> None:
    pass


class Event:
    def __init__(self, enable_timing: bool = False, *_: object, **__: object) -> None:
        self.time: float | None = None

    def record(self, stream: object = None) -> None:
        self.time = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        if self.time is None or end_event.time is None:
            raise ValueError("both events must be recorded before the time between them is asked for")
        return 1000 * (end_event.time - self.time)

    def query(self) -> bool:
        return True

    wait = synchronize = _nothing


class Stream:
    device, device_index = GPU, 0
    _handles = itertools.count()

    def __init__(self, device: object = None, priority: int = 0, **_: object) -> None:
        self.cuda_stream = self.stream_id = next(self._handles)
        self.priority = priority
        self._entered: list[Stream] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def __enter__(self) -> Stream:
        self._entered.append(_current.stream)
        _current.stream = self
        return self

    def __exit__(self, *_: object) -> None:
        _current.stream = self._entered.pop()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    wait_event = wait_stream = synchronize = _nothing


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: object = None, **_: object) -> None:
        super().__init__()
        self.cuda_stream = stream_ptr


_DEFAULT_STREAM = Stream()


class _Current(threading.local):
    stream = _DEFAULT_STREAM


_current = _Current()


def _select(device: object = None) -> None:
    if device is not None and device != -1:
        side_named(device)


def install(patches: Patches, chip: Chip) -> None:
    major, minor = chip.capability
    name = f"{'AMD' if chip.is_amd else 'NVIDIA'} {chip.name} (lowtide)"
    properties = SimpleNamespace(
        name=name,
        major=major,
        minor=minor,
        gcnArchName=chip.name if chip.is_amd else name,
        total_memory=MEMORY_BYTES,
        multi_processor_count=chip.compute_units,
        max_threads_per_multi_processor=chip.threads,
        max_threads_per_block=1024,
        regs_per_multiprocessor=chip.registers,
        warp_size=chip.wave_size,
        shared_memory_per_block=chip.static_shared_bytes,
        shared_memory_per_block_optin=chip.shared_bytes,
        shared_memory_per_multiprocessor=chip.shared_bytes,
        L2_cache_size=32 << 20,
        is_integrated=0,
        is_multi_gpu_board=0,
    )
    generator = torch.default_generator
    either: dict[str, Function] = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "synchronize": _select,
        "current_stream": lambda device=None: _current.stream,
        "set_stream": lambda stream: setattr(_current, "stream", stream),
    }
    cuda: dict[str, Function] = {
        **either,
        **dict.fromkeys(
            ["init", "empty_cache", "_sleep", "reset_peak_memory_stats", "ipc_collect"], _nothing
        ),
        **dict.fromkeys(["memory_allocated", "max_memory_allocated"], lambda device=None: 0),
        **dict.fromkeys(["memory_reserved", "max_memory_reserved"], lambda device=None: 0),
        **dict.fromkeys(
            ["manual_seed", "manual_seed_all"], lambda seed: _nothing(generator.manual_seed(int(seed)))
        ),
        "is_initialized": lambda: True,
        "current_device": lambda: 0,
        "set_device": _select,
        "default_stream": lambda device=None: _DEFAULT_STREAM,
        "stream": lambda stream: contextlib.nullcontext() if stream is None else stream,
        "is_current_stream_capturing": lambda: False,
        "get_device_name": lambda device=None: name,
        "get_device_capability": lambda device=None: chip.capability,
        "get_device_properties": lambda device=None: properties,
        "get_arch_list": lambda: [chip.name],
        "is_bf16_supported": lambda including_emulation=True: (
            chip.is_amd or major >= 8 or including_emulation
        ),
        "mem_get_info": lambda device=None: (MEMORY_BYTES, MEMORY_BYTES),
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "get_rng_state_all": lambda: [generator.get_state()],
        "set_rng_state": lambda state, device=None: generator.set_state(state),
        "set_rng_state_all": lambda states: generator.set_state(states[0]),
    }
    accelerator: dict[str, Function] = {
        **either,
        "current_accelerator": lambda check_available=False: torch.device("cuda"),
        "current_device_index": lambda: 0,
        "set_device_index": _select,
        "empty_cache": _nothing,
    }
    for owner, functions in (torch.cuda, cuda), (patches.get(torch, "accelerator"), accelerator):
        for attribute, function in functions.items():
            # One that a version lacks is one that no test of that version calls.
            if hasattr(owner, attribute):
                patches.replace(owner, attribute, function)
    classes: list[Any] = [Stream, ExternalStream, Event]
    for fake in classes:
        patches.set(torch.cuda, fake.__name__, fake)
    patches.replace(torch.cuda.device, "__init__", lambda self, device: _select(device))
    patches.replace(torch.cuda.device, "__enter__", _nothing)
    patches.replace(torch.cuda.device, "__exit__", _nothing)
    for mark in "range_push", "range_pop", "range_start", "range_end", "mark":
        patches.replace(torch.cuda.nvtx, mark, _nothing)
    patches.refuse(torch.cuda.CUDAGraph, "__new__", "a CUDA graph")
    patches.set(torch.version, "hip", _HIP_VERSION if chip.is_amd else None)
    patches.set(torch.version, "cuda", None if chip.is_amd else _CUDA_VERSION)
    patches.add(torch._C, "_cuda_getCurrentRawStream", lambda device: _current.stream.cuda_stream)
