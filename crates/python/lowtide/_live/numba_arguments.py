"""From the values of a call in numba to the arguments of the lowered kernel."""

from __future__ import annotations

import enum
import importlib
import inspect
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import failure
from .._tensor_map import ELEMENTS, SWIZZLES, TensorMap
from .memory import ALLOCATIONS, View, is_tensor, view_of
from .numba_driver import allocate
from .patches import Patches

__tracebackhide__ = True

# The driver numbers three of a tensor map's types otherwise than PTX does.
_PTX_ELEMENTS = {8: 9, 9: 10, 10: 8}


class Packer:
    def __init__(self, patches: Patches) -> None:
        self.types = patches.module("numba_cuda.types")
        self.layout = patches.get(patches.module("array_storage"), "ArrayStorageLayout")
        self.views: list[View] = []
        # Each record of the host's, with the copy that the kernel gets.
        self.records: list[tuple[Any, Any]] = []

    def pack(self, function: Any, kinds: Sequence[object], values: Sequence[object]) -> list[object]:
        count, names = function.__code__.co_argcount, function.__code__.co_varnames
        if function.__code__.co_flags & inspect.CO_VARARGS:
            values = [*values[:count], values[count:]]
        return [word for given in zip(names, kinds, values, strict=False) for word in self._words(*given)]

    def copy_records_back(self) -> None:
        for record, copy in self.records:
            for field, value in zip(record.dtype.names, copy.view(record.dtype)[0], strict=True):
                record[field] = value

    def _words(self, name: str, kind: Any, value: Any) -> Iterator[object]:
        if isinstance(kind, self.types.Omitted | self.types.NoneType):
            return
        if isinstance(value, tuple | list):
            for index, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
                yield from self._words(f"{name}[{index}]", part_kind, part)
        elif isinstance(kind, self.types.Array):
            yield from self._array(name, value, self.layout(kind))
        else:
            yield self._word(name, kind, value.value if isinstance(value, enum.Enum) else value)

    def _word(self, name: str, kind: Any, value: Any) -> object:
        if isinstance(value, np.void):
            copy = allocate(value.itemsize)
            copy[:] = np.frombuffer(value.tobytes(), np.uint8)
            self.records.append((value, copy))
            return self._address(name, copy.ctypes.data)
        if hasattr(value, "__cuda_array_interface__"):
            return self._address(name, value.__cuda_array_interface__["data"][0])
        if tensor_map := getattr(value, "_lowtide_map", None):
            self._address(name, tensor_map.tensor)
            return tensor_map
        if isinstance(value, np.datetime64 | np.timedelta64):
            return int(value.view(np.int64))
        if isinstance(kind, self.types.Complex):
            return np.array(value, f"complex{kind.bitwidth}").tobytes()
        if isinstance(kind, self.types.Float) and kind.bitwidth == 16:
            return np.array(value, np.float16).tobytes()
        if isinstance(kind, self.types.CPointer):
            return self._address(name, value)
        return value.item() if isinstance(value, np.generic) else value

    def _array(self, name: str, array: Any, layout: Any) -> Iterator[object]:
        item_bytes = layout.packed_itemsize
        if is_tensor(array):
            self.views.append(view_of(name, array))
            address, shape = array.data_ptr(), array.shape
            strides = [stride * item_bytes for stride in array.stride()]
        else:
            interface = array.__cuda_array_interface__
            shape = interface["shape"]
            dense = [math.prod(shape[dimension + 1 :]) * item_bytes for dimension in range(len(shape))]
            strides = getattr(array, "strides", None) or interface.get("strides") or dense
            elements = [stride // item_bytes for stride in strides]
            address = self._address(name, interface["data"][0], item_bytes, shape, elements)
        yield from (address, address, 0, *shape, *(stride // layout.unit_bytes for stride in strides))

    def _address(self, name: str, address: Any, *layout: Any) -> int:
        if allocation := ALLOCATIONS.find(address):
            self.views.append(View(name, address, allocation, *layout))
        return int(address)


def encode_tensor_maps(patches: Patches) -> None:
    driver = importlib.import_module("cuda.bindings.driver")

    class EncodedMap(driver.CUtensorMap):  # type: ignore[name-defined]
        _lowtide_map: TensorMap

    def outer_first(numbers: Any) -> list[int]:
        return [int(number) for number in reversed(numbers)]

    def encode(kind: Any, rank: int, address: int, sizes: Any, strides: Any, box: Any, *rest: Any) -> object:
        steps, interleave, swizzle, _, fill = rest
        if int(interleave) or int(swizzle) >= len(SWIZZLES):
            raise failure("a tensor map with this interleaving or swizzle cannot be simulated")
        element, bits = ELEMENTS[_PTX_ELEMENTS.get(int(kind), int(kind))]
        encoded = EncodedMap()
        encoded._lowtide_map = TensorMap(
            int(address),
            outer_first(box),
            element=element,
            shape=outer_first(sizes),
            strides=[8 * stride // bits for stride in outer_first(strides)] + [1],
            element_strides=outer_first(steps),
            swizzle=SWIZZLES[int(swizzle)],
            nan_fill=bool(int(fill)),
        )
        return driver.CUresult.CUDA_SUCCESS, encoded

    patches.replace(driver, "cuTensorMapEncodeTiled", encode)
