"""Has FlyDSL compile one kernel, with the hints that the argument gives as JSON. It needs no GPU."""

import json
import sys

import flydsl.compiler as flyc
import flydsl.expr as fx
import torch


@flyc.kernel
def blend_kernel(a: fx.Tensor, b: fx.Tensor, out: fx.Tensor, weight: fx.Float32):
    first = fx.thread_idx.x * 8
    values = [a[first + k] * weight + b[first + k] for k in fx.range_constexpr(8)]
    for k in fx.range_constexpr(8):
        out[first + k] = values[k] * values[7 - k]


@flyc.jit
def blend(a: fx.Tensor, b: fx.Tensor, out: fx.Tensor, weight: fx.Float32):
    blend_kernel(a, b, out, weight).launch(grid=(1, 1, 1), block=(64, 1, 1))


blend.compile_hints = json.loads(sys.argv[1])
blend(torch.zeros(512), torch.zeros(512), torch.zeros(512), 0.5)
