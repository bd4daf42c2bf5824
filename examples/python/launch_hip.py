"""Launches lowtide's code object through HIP: `launch_hip.py gfx942`. This has not been run on hardware."""

import ctypes
import struct
import sys
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np

import lowtide

hip = ctypes.CDLL("libamdhip64.so")


def call(function, *arguments):
    if status := getattr(hip, function)(*arguments):
        sys.exit(f"{function} failed with status {status}")


def upload(array):
    pointer = c_void_p()
    call("hipMalloc", byref(pointer), c_size_t(array.nbytes))
    call("hipMemcpyHtoD", pointer, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
    return pointer


code = lowtide.compile(Path(__file__).with_name("saxpy.mlir").read_text(), target=sys.argv[1])
module, saxpy = c_void_p(), c_void_p()
call("hipModuleLoadData", byref(module), code.binary)
call("hipModuleGetFunction", byref(saxpy), module, code.kernels[0].name.encode())

n = 1000
x, y = np.arange(n, dtype=np.float32), np.ones(n, dtype=np.float32)
on_x, on_y = upload(x), upload(y)

# A memref is two pointers, an offset, its size and its stride. The report says where each value goes.
values = [2.5, on_x.value, on_x.value, 0, n, 1, on_y.value, on_y.value, 0, n, 1, n]
arguments = code.kernels[0].report().arguments
packed = ctypes.create_string_buffer(arguments[-1].offset + arguments[-1].size)
for argument, value in zip(arguments, values, strict=True):
    struct.pack_into("f" if isinstance(value, float) else "Q", packed, argument.offset, value)

size = c_size_t(len(packed))
BUFFER_POINTER, BUFFER_SIZE, END = 1, 2, 3
extra = (c_void_p * 5)(BUFFER_POINTER, ctypes.addressof(packed), BUFFER_SIZE, ctypes.addressof(size), END)
call("hipModuleLaunchKernel", saxpy, 4, 1, 1, 256, 1, 1, 0, None, None, extra)
call("hipMemcpyDtoH", c_void_p(y.ctypes.data), on_y, c_size_t(y.nbytes))
np.testing.assert_allclose(y, 2.5 * x + 1)
print("saxpy is right")
