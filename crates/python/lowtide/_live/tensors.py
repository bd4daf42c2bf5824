"""Tensors that say they are on the GPU. Each is a CPU tensor whose storage is marked with its side."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .custom_ops import CustomOps
from .memory import ALLOCATIONS, View
from .patches import Function, Patches

__tracebackhide__ = True

Side = Literal["host", "pinned", "device"]
GPU = torch.device("cuda", 0)
_MARK = "_lowtide_side"
_INTERFACE = "__cuda_array_interface__"
# DLPack's numbers for the two kinds of GPU.
_DLPACK_CUDA, _DLPACK_ROCM = 2, 10
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Backward(threading.local):
    depth = 0


# Gradients are made in C++, where nothing marks them. So during a backward pass, the unmarked are on the GPU.
backward = _Backward()


def _storage(tensor: Tensor) -> Any:
    try:
        return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):
        return tensor


def _extent(storage: Any) -> tuple[int, int]:
    return storage.data_ptr(), storage.nbytes()


def _side(tensor: Tensor) -> Side | None:
    side: Side | None = getattr(_storage(tensor), _MARK, None)
    return side or ("device" if backward.depth and tensor.is_cpu else None)


def mark_storage(storage: object, side: Side) -> object:
    setattr(storage, _MARK, side)
    return storage


def mark(tensor: Tensor, side: Side) -> Tensor:
    with torch._C.DisableTorchFunction():
        if tensor.is_cpu:
            mark_storage(_storage(tensor), side)
    return tensor


def tensors_in(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def view_of(name: str, tensor: Tensor) -> View:
    with torch._C.DisableTorchFunction():
        if _side(tensor) == "host" and tensor.numel() or not tensor.is_cpu:
            raise ValueError(
                f"argument '{name}' is a tensor on the {tensor.device}, which no kernel can reach"
            )
        allocation = ALLOCATIONS.add(tensor.untyped_storage(), _extent)
        return View(name, tensor.data_ptr(), allocation, tensor.element_size(), tensor.shape, tensor.stride())


def side_named(device: Any) -> Side | None:
    """None for a device that is neither the GPU nor the CPU."""
    if isinstance(device, int):
        device = f"cuda:{device}"
    device = torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"invalid device ordinal: lowtide simulates one GPU, so there is no {device}")
    return "device" if device.type == "cuda" else "host" if device.type == "cpu" else None


def _move(tensor: Tensor, side: Side, *args: Any, **kwargs: Any) -> Tensor:
    """The arguments are those of `Tensor.to`, for the CPU."""
    moved = tensor.to(*args, **kwargs)
    if _storage(moved) is _storage(tensor):
        if side == (_side(tensor) or "host") or (side, _side(tensor)) == ("host", "pinned"):
            return moved
        moved = moved.clone()
    return mark(moved, side)


def _to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    where = kwargs.get("device", args[0] if args else None)
    if isinstance(where, Tensor) and where.is_cpu:
        return _move(tensor, "device" if _side(where) == "device" else "host", *args, **kwargs)
    if not isinstance(where, str | int | torch.device):
        return _move(tensor, "device" if _side(tensor) == "device" else "host", *args, **kwargs)
    if (side := side_named(where)) is None:
        return tensor.to(*args, **kwargs)
    if "device" in kwargs:
        return _move(tensor, side, *args, **{**kwargs, "device": "cpu"})
    return _move(tensor, side, "cpu", *args[1:], **kwargs)


def _cuda(tensor: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Tensor:
    return _to(tensor, GPU if device is None else device, **kwargs)


def _gradient(tensor: Tensor) -> Tensor | None:
    gradient = tensor.grad
    return None if gradient is None else mark(gradient, _side(tensor) or "host")


def _address(tensor: Tensor) -> int:
    if tensor.is_cpu and _side(tensor) != "host":
        ALLOCATIONS.add(tensor.untyped_storage(), _extent)
    return int(tensor.data_ptr())


def _array_interface(tensor: Tensor) -> dict[str, object]:
    empty = torch.empty(0, dtype=tensor.dtype)
    return {
        "typestr": "<V2" if tensor.dtype == torch.bfloat16 else empty.numpy().dtype.str,
        "shape": tuple(tensor.shape),
        "strides": None
        if tensor.is_contiguous()
        else tuple(n * tensor.element_size() for n in tensor.stride()),
        "data": (_address(tensor) if tensor.numel() else 0, False),
        "version": 2,
    }


def _adopt(array: Any) -> Tensor:
    """A tensor in the memory of another library's array on the GPU."""
    interface = {**getattr(array, _INTERFACE), "version": 3}
    return mark(
        torch.as_tensor(np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))), "device"
    )


def _dlpack(tensor: Tensor, *, stream: object = None, **kwargs: Any) -> object:
    """Only a consumer on the GPU names a stream. Any other, such as torch itself, gets the CPU's memory."""
    _address(tensor)
    if stream is None:
        return tensor.__dlpack__(**kwargs)
    capsule = tensor.__dlpack__()
    # The tensor's data pointer comes first, and then the type of its device.
    device_type = ctypes.c_int32.from_address(_capsule_pointer(capsule, b"dltensor") + 8)
    device_type.value = _DLPACK_ROCM if torch.version.hip else _DLPACK_CUDA
    return capsule


def _widening(function: Function) -> Function:
    """Only the GPU has products whose result is wider than their factors."""

    def product(*args: Any, out_dtype: Any = None, **kwargs: Any) -> Any:
        if isinstance(args[-1], torch.dtype):
            args, out_dtype = args[:-1], args[-1]
        result = function(*(arg.to(out_dtype) if out_dtype else arg for arg in args), **kwargs)
        return mark(result, "device")

    return product


# What takes the place of these, whatever side the tensor is on.
_MOVES: dict[object, Function] = {
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda tensor, **kwargs: _to(tensor, "cpu", **kwargs),
    Tensor.type_as: lambda tensor, other: _to(tensor, other),
    Tensor.pin_memory: lambda tensor, *_: _move(tensor, "pinned"),
    Tensor.is_pinned: lambda tensor, *_: _side(tensor) == "pinned",
    Tensor.grad.__get__: _gradient,
    Tensor.data_ptr: _address,
}
# The same where the first argument is on the GPU.
_ON_GPU: dict[object, Function] = {
    Tensor.device.__get__: lambda _: GPU,
    Tensor.is_cuda.__get__: lambda _: True,
    Tensor.is_cpu.__get__: lambda _: False,
    Tensor.get_device: lambda _: 0,
    Tensor.record_stream: lambda *_: None,
    Tensor.__cuda_array_interface__.__get__: _array_interface,
    Tensor.__dlpack__: _dlpack,
    **{function: _widening(function) for function in (torch.mm, torch.bmm, torch.addmm, torch.baddbmm)},
}
# These only parse a device.
_UNTOUCHED = (torch.device, torch._C._nn._parse_to)
# These may share the memory of what they are given.
_SHARING = (torch.as_tensor, torch.asarray)


class DeviceMode(TorchFunctionMode):
    """Turns "cuda" into the CPU, and marks each new tensor with the side that it would be on."""

    def __init__(self, patches: Patches) -> None:
        super().__init__()
        self.is_on = True
        self.custom_ops = CustomOps(patches, self)
        self.defaults = patches.module("utils._device")
        self.factories = patches.get(self.defaults, "_device_constructors")()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not self.is_on or func in _UNTOUCHED:
            return func(*args, **kwargs)
        if move := _MOVES.get(func):
            return move(*args, **kwargs)
        if (answer := _ON_GPU.get(func)) and args and _side(args[0]) == "device":
            return answer(*args, **kwargs)

        if func in _SHARING and args and not isinstance(args[0], Tensor) and hasattr(args[0], _INTERFACE):
            args = (_adopt(args[0]), *args[1:])
        device = kwargs.get("device")
        if device is None and func in self.factories:
            device = self.defaults.CURRENT_DEVICE
        side = None if device is None else side_named(device)
        if side:
            kwargs = {**kwargs, "device": "cpu"}
        if kwargs.get("pin_memory"):
            side, kwargs = "pinned", {**kwargs, "pin_memory": False}
        if self.custom_ops.holds(func):
            result = self.custom_ops.call(
                func, types, args, kwargs, side_of([*args, *kwargs.values()]) == "device"
            )
        else:
            result = func(*args, **kwargs)
        if side and func in _SHARING and args:
            source = args[0] if isinstance(args[0], Tensor) else None
            return (
                _move(result, side)
                if source is None or _storage(source) is _storage(result)
                else mark(result, side)
            )
        if isinstance(result, Tensor | tuple | list):
            _mark_results(result, [*args, *kwargs.values()], side)
        return result


def side_of(inputs: list[object]) -> Side | None:
    sides = {_side(tensor) for tensor in tensors_in(inputs)}
    return "device" if "device" in sides else None if None in sides else "host"


def _mark_results(result: object, inputs: list[object], side: Side | None) -> None:
    """A view, or a tensor that was changed in place, stays where it is."""
    new = [tensor for tensor in tensors_in([result]) if not hasattr(_storage(tensor), _MARK)]
    if new and (side := side or side_of(inputs)):
        given = {id(_storage(tensor)) for tensor in tensors_in(inputs)}
        for tensor in new:
            if id(_storage(tensor)) not in given:
                mark(tensor, side)
