"""Launches lowtide's PTX with CuPy, on an NVIDIA GPU. This has not been run on hardware."""

from pathlib import Path

import cupy as cp
import numpy as np

import lowtide


def memref(array):
    """What a kernel takes for a memref: two pointers, an offset, the sizes, and the strides in elements."""
    strides = [stride // array.itemsize for stride in array.strides]
    return [array, array, *map(np.int64, [0, *array.shape, *strides])]


text = Path(__file__).with_name("saxpy.mlir").read_text()
code = lowtide.compile(text, target=f"sm_{cp.cuda.Device().compute_capability}")
module = cp.cuda.Module()
module.load(code.binary)
saxpy = module.get_function(code.kernels[0].name)

n = 1000
x, y = cp.arange(n, dtype=cp.float32), cp.ones(n, dtype=cp.float32)
saxpy((4, 1, 1), (256, 1, 1), (np.float32(2.5), *memref(x), *memref(y), np.int64(n)))
np.testing.assert_allclose(y.get(), 2.5 * np.arange(n) + 1)
print("saxpy is right")
