"""From NumPy arrays and numbers to what the executor takes, and its results back into the arrays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import failure
from ._tensor_map import TensorMap


def spelling(dtype: np.dtype[Any]) -> str | None:
    """MLIR's name for a type of ml_dtypes: f8E4M3FN for float8_e4m3fn, and i4 for uint4."""
    if not dtype.type.__module__.startswith("ml_dtypes"):
        return None
    name, _, variant = dtype.name.partition("_")
    return re.sub("^u?int", "i", name).replace("float", "f") + variant.upper()


class Array:
    """A packed copy of an array, in the order that it is stored."""

    def __init__(self, number: int, array: NDArray[Any]) -> None:
        if array.dtype.kind not in "biufcV" or array.dtype.hasobject:
            raise TypeError(f"argument {number} holds {array.dtype}, which no kernel takes")
        self.number, self.array = number, array
        steps = [abs(step) for step, size in zip(array.strides, array.shape, strict=True) if size > 1]
        order: Literal["C", "F"] = "F" if len(steps) > 1 and 0 < steps[0] < steps[-1] else "C"
        name = spelling(array.dtype)
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        self.data = bytearray(array.nbytes)
        self.packed: NDArray[Any] = np.ndarray(array.shape, dtype, self.data, order=order)
        self.packed[...] = array
        # Only a copy that has the array's own bytes can stand for its memory.
        is_packed = array.flags.f_contiguous if order == "F" else array.flags.c_contiguous
        self.address = array.ctypes.data if is_packed and array.dtype.isnative and array.size else None
        self.layout = SimpleNamespace(
            kind="V" if name else dtype.kind,
            item_bytes=dtype.itemsize,
            spelling=name,
            shape=array.shape,
            is_column_major=order == "F",
            address=self.address,
        )
        self.before = bytes(self.data)


def scalar(number: int, value: object) -> int | float | SimpleNamespace | None:
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, complex):
        return SimpleNamespace(real=plain.real, imag=plain.imag)
    if plain is None or isinstance(plain, int | float):
        return plain
    wanted = "a NumPy array, a number, a structured scalar, a TensorMap or None"
    raise TypeError(f"argument {number} must be {wanted}, not {type(value).__name__}")


def pack(values: Sequence[object], reachable: Sequence[object]) -> list[object]:
    packed: list[object] = []
    first_use: dict[object, int] = {}
    for number, given in enumerate(values):
        value = given.tensor if isinstance(given, TensorMap) else given
        if isinstance(value, np.void):
            packed.append(Array(number, np.array(value)))
            continue
        if not isinstance(value, np.ndarray):
            packed.append(scalar(number, value))
            continue
        earlier = first_use.setdefault((value.ctypes.data, value.shape, value.strides, value.dtype), number)
        packed.append(Array(number, value) if earlier == number else SimpleNamespace(same_as=earlier))
    for number, value in enumerate(reachable):
        if not isinstance(value, np.ndarray) or not value.flags.forc or not value.dtype.isnative:
            raise TypeError(f"reachable[{number}] must be a contiguous NumPy array in native byte order")
        if value.size:
            packed.append(Array(len(packed), value))
    return packed


def is_changed_through_others(one: Array, changed: Sequence[Array]) -> bool:
    """Whether each byte that changed is also in an array that can be written."""
    if one.address is None:
        return False
    differs = np.frombuffer(one.data, np.uint8) != np.frombuffer(one.before, np.uint8)
    for other in changed:
        if other.address is not None and other.array.flags.writeable:
            start = other.address - one.address
            differs[max(start, 0) : max(start + len(other.data), 0)] = False
    return not differs.any()


def unpack(packed: Sequence[object]) -> None:
    """Changes every array that the kernel changed, or none."""
    arrays = [argument for argument in packed if isinstance(argument, Array)]
    changed = [array for array in arrays if array.data != array.before]
    for one in changed:
        if not one.array.flags.writeable and not is_changed_through_others(one, changed):
            raise failure(f"the kernel changes argument {one.number}, which is read-only", "fault")
        for other in arrays:
            # The kernel had a copy of each, so it did not see through one what it wrote through the other.
            are_copies = one.address is None or other.address is None
            if are_copies and other is not one and np.shares_memory(one.array, other.array):
                overlap = f"which partly overlaps argument {other.number}"
                raise failure(f"the kernel changes argument {one.number}, {overlap}", "fault")
    for one in changed:
        if one.array.flags.writeable:
            one.array[...] = one.packed
