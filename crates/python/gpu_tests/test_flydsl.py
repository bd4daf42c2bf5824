"""Ordinary FlyDSL tests. Nothing here knows of lowtide."""

import ctypes

import flydsl.compiler as flyc
import flydsl.expr as fx
import pytest
import torch
from flydsl.autotune import Config, autotune


@flyc.kernel
def add_kernel(x: fx.Tensor, amount: fx.Float32, count: fx.Int64):
    at = fx.block_idx.x * fx.block_dim.x + fx.thread_idx.x
    if at < count:
        x[at] = x[at] + amount


@flyc.jit
def add(x: fx.Tensor, amount: fx.Float32, count: fx.Int64, threads: fx.Constexpr[int] = 64):
    add_kernel(x, amount, count).launch(grid=((count + threads - 1) // threads, 1, 1), block=(threads, 1, 1))


@pytest.mark.parametrize("wrap", [lambda x: x, flyc.from_dlpack, flyc.from_torch_tensor])
def test_a_view_in_each_wrapping(wrap):
    whole = torch.zeros(100, device="cuda")
    add(wrap(whole[8:78]), 1.5, 70)
    assert whole.tolist() == [0] * 8 + [1.5] * 70 + [0] * 22


def test_a_compiled_function():
    first, second = torch.zeros(2, 64, device="cuda")
    compiled = flyc.compile(add, first, 1.0, 64, 64)
    compiled(second, 2.0, 3, 64)
    assert (first.sum(), second.sum()) == (64, 6)


@flyc.kernel
def count_kernel(out: fx.Pointer):
    out[fx.thread_idx.x] = fx.thread_idx.x


@flyc.jit
def count(out: fx.Pointer, stream: fx.Stream):
    count_kernel(out).launch(grid=(1, 1, 1), block=(8, 1, 1), stream=stream)


def test_a_bare_pointer_on_a_stream():
    out = torch.zeros(8, dtype=torch.int32, device="cuda")
    count(flyc.from_c_void_p(fx.Int32, out.data_ptr()), torch.cuda.Stream())
    assert out.tolist() == list(range(8))


def test_autotuning():
    configs = [Config(threads=64), Config(threads=128)]
    tuned = autotune(configs, key=["count"], restore_value=["x"])(add)
    x = torch.zeros(200, device="cuda")
    tuned(x, 1.0, 200)
    assert x.tolist() == [1] * 200


@flyc.kernel
def greet_kernel():
    fx.printf("thread {}", fx.thread_idx.x)


@flyc.jit
def greet():
    greet_kernel().launch(grid=(1, 1, 1), block=(2, 1, 1))


def test_printing(capfd):
    greet()
    torch.cuda.synchronize()
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out.split() == ["thread", "0", "thread", "1"]
