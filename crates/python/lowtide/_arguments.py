"""From NumPy arrays and numbers to what the executor takes, and its results back into the arrays."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._errors import fault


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
        self.layout = SimpleNamespace(
            kind="V" if name else dtype.kind,
            item_bytes=dtype.itemsize,
            spelling=name,
            shape=array.shape,
            is_column_major=order == "F",
        )
        self.before = bytes(self.data)


def scalar(number: int, value: object) -> int | float | SimpleNamespace:
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, complex):
        return SimpleNamespace(real=plain.real, imag=plain.imag)
    if isinstance(plain, int | float):
        return plain
    raise TypeError(f"argument {number} must be a NumPy array or a number, not {type(value).__name__}")


def pack(values: Sequence[object]) -> list[object]:
    packed: list[object] = []
    first_use: dict[object, int] = {}
    for number, value in enumerate(values):
        if not isinstance(value, np.ndarray):
            packed.append(scalar(number, value))
            continue
        earlier = first_use.setdefault((value.ctypes.data, value.shape, value.strides, value.dtype), number)
        packed.append(Array(number, value) if earlier == number else SimpleNamespace(same_as=earlier))
    return packed


def unpack(packed: Sequence[object]) -> None:
    """Changes every array that the kernel changed, or none."""
    arrays = [argument for argument in packed if isinstance(argument, Array)]
    changed = [array for array in arrays if array.data != array.before]
    for one in changed:
        if not one.array.flags.writeable:
            raise fault(f"the kernel changes argument {one.number}, which is read-only")
        for other in arrays:
            # The kernel had a copy of each, so it did not see through one what it wrote through the other.
            if other is not one and np.shares_memory(one.array, other.array):
                raise fault(
                    f"the kernel changes argument {one.number}, which partly overlaps argument {other.number}"
                )
    for one in changed:
        one.array[...] = one.packed
