"""Ordinary Triton tests, for any chip. Nothing here knows of lowtide."""

from typing import NamedTuple

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda").to(dtype)


@triton.jit
def scale(source, target, factor, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, factor * tl.load(source + at, at < count), at < count)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.int8])
def test_a_view_is_changed_in_place(dtype):
    whole = torch.arange(120, device="cuda").to(dtype)
    wanted = torch.cat([whole[:3], -whole[3:104], whole[104:]])
    scale[(2,)](whole[3:], whole[3:], -1, 101, 64)
    assert torch.equal(whole, wanted)


def test_bf16_rounds_to_nearest():
    x, y = randn(512), randn(512, dtype=torch.bfloat16)
    scale[(1,)](x, y, 3.0, 512, 512)
    assert torch.equal(y, (3 * x).bfloat16())


@triton.jit
def convert(source, target):
    at = tl.arange(0, 512)
    tl.store(target + at, tl.load(source + at).to(target.dtype.element_ty))


def test_small_floats_round_to_even():
    is_fnuz = triton.runtime.driver.active.get_current_target().arch == "gfx942"
    x = torch.arange(512.0, device="cuda") / 4
    small = torch.empty(512, device="cuda", dtype=torch.float8_e4m3fnuz if is_fnuz else torch.float8_e5m2)
    wide = torch.empty_like(x)
    convert[(1,)](x, small)
    convert[(1,)](small, wide)
    assert torch.equal(wide, x.to(small.dtype).float())


def test_empty_grids_and_tensors():
    nothing = torch.empty(0, device="cuda")
    scale[(0,)](nothing, nothing, 2.0, 0, 64)
    scale[(1,)](nothing, nothing, 2.0, 0, 64)
    assert nothing.shape == (0,)


def test_a_reinterpreted_tensor():
    bits = torch.ones(64, device="cuda").view(torch.int32)
    floats = triton.reinterpret(bits, tl.float32)
    scale[(1,)](floats, floats, 4.0, 64, 64)
    assert bits.view(torch.float32).tolist() == [4] * 64


def test_a_kernel_that_was_compiled_ahead():
    x = randn(64)
    y = torch.zeros_like(x)
    compiled = scale.warmup(torch.float32, torch.float32, 2.0, 64, 64, grid=(1,))
    compiled[1, 1, 1](x, y, 2.0, 64, 64)
    assert torch.equal(y, 2 * x)


@triton.jit
def sum_listed(table, total, addresses, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    sums = tl.zeros([BLOCK], tl.float32)
    for number in range(count):
        sums += tl.load(tl.load(table + number).to(tl.pointer_type(tl.float32)) + at)
    tl.store(total + at, sums)
    tl.store(addresses, (total + 5).to(tl.int64))


def test_tensors_hold_addresses():
    rows = [randn(128), randn(3, 128)[1], randn(128)]
    table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
    total, addresses = randn(128), torch.zeros(1, dtype=torch.int64, device="cuda")
    sum_listed[(1,)](table, total, addresses, 3, 128)
    assert_close(total, sum(rows))
    assert addresses.item() == total[5:].data_ptr()


class Window(NamedTuple):
    start: object
    length: object


@triton.jit
def clear(window, fill: tl.bfloat16, mask: tl.uint64, flags):
    at = tl.arange(0, 64)
    tl.store(window.start + at, fill, at < window.length)
    tl.store(flags, mask)


def test_named_tuples_and_annotated_scalars():
    x, flags = torch.zeros(64, device="cuda"), torch.zeros(1, dtype=torch.uint64, device="cuda")
    clear[(1,)](Window(x, 9), 1.5, 2**64 - 2, flags)
    assert x.tolist() == [1.5] * 9 + [0] * 55
    assert flags.item() == 2**64 - 2


@triton.jit
def statistics(keys, ordered, counts, picked, peak, noise):
    at = tl.arange(0, 256)
    values = tl.load(keys + at)
    tl.store(ordered + at, tl.sort(values))
    tl.store(counts + tl.arange(0, 32), tl.histogram(values, 32))
    tl.store(picked + at, tl.gather(values, 255 - at, 0))
    tl.store(peak, tl.argmax(values, 0))
    tl.store(noise + at, tl.rand(7, at))


def test_sorting_counting_and_random_numbers():
    keys = torch.randint(32, (256,), dtype=torch.int32, device="cuda")
    ordered, counts, picked, peak = (keys.new_empty(size) for size in (256, 32, 256, 1))
    noise = randn(256)
    statistics[(1,)](keys, ordered, counts, picked, peak, noise)
    assert torch.equal(ordered, keys.sort().values) and torch.equal(picked, keys.flip(0))
    assert counts.tolist() == keys.bincount(minlength=32).tolist() and peak == keys.argmax()
    assert 0 <= noise.min() < noise.max() < 1 and abs(noise.mean() - 0.5) < 0.1


@triton.jit
def multiply(a, b, c, depth, TILE: tl.constexpr):
    row, column = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], c.dtype.element_ty)
    for start in range(0, depth, TILE):
        left, right = tl.load(a + row * depth + start + column), tl.load(b + (start + row) * TILE + column)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(c + row * TILE + column, total)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int8])
def test_matrix_multiplies(dtype):
    a, b = (torch.randint(-4, 5, shape, device="cuda") for shape in [(64, 192), (192, 64)])
    c = torch.empty(64, 64, device="cuda", dtype=torch.int32 if dtype == torch.int8 else torch.float32)
    multiply[(1,)](a.to(dtype), b.to(dtype), c, 192, 64, num_stages=2)
    assert torch.equal(c.long(), a @ b)


@triton.jit
def transpose_tiles(source, target, rows, columns):
    made_here = tl.make_tensor_descriptor(target, [columns, rows], [rows, 1], [32, 32])
    top, left = 32 * tl.program_id(0), 32 * tl.program_id(1)
    made_here.store([left, top], source.load([top, left]).T)


def test_descriptors_from_the_host_and_the_device():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    source, target = randn(44, 80)[4:, 16:72], randn(56, 40)
    transpose_tiles[2, 2](TensorDescriptor.from_tensor(source, [32, 32]), target, 40, 56)
    assert torch.equal(target, source.T)


@triton.jit
def accumulate(total, tile):
    at = tl.arange(0, 32)
    total.atomic_add([0, 0], tl.load(tile + 32 * at[:, None] + at[None, :]))


def test_atomics_through_a_descriptor():
    total, tile = torch.zeros(32, 32, device="cuda"), randn(32, 32)
    accumulate[(2,)](TensorDescriptor.from_tensor(total, [32, 32]), tile)
    assert torch.equal(total, 2 * tile)


@gluon.jit
def reverse_through_shared_memory(x, LANES: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1], [LANES], [4], [0])
    other: gl.constexpr = gl.BlockedLayout([2], [LANES], [4], [0])
    staged = gl.allocate_shared_memory(gl.float32, [512], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    staged.store(gl.load(x + gl.arange(0, 512, layout)))
    gl.store(x + 511 - gl.arange(0, 512, other), staged.load(other))


def test_gluon():
    x = randn(512)
    wanted = x.flip(0)
    reverse_through_shared_memory[(1,)](x, triton.runtime.driver.active.get_current_target().warp_size)
    assert torch.equal(x, wanted)


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        y = torch.empty_like(x)
        scale[(1,)](x, y, 3.0, x.numel(), 64)
        return y

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        return Triple.forward(context, gradient.contiguous())


def test_autograd():
    layer, x = torch.nn.Linear(4, 8, device="cuda"), randn(5, 4)
    Triple.apply(layer(x)).sum().backward()
    assert layer.bias.grad.is_cuda and layer.bias.grad.tolist() == [15] * 8


@torch.library.custom_op("tests::halve", mutates_args=(), device_types="cuda")
def halve(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty(x.shape, device="cuda")
    scale[(1,)](x, y, 0.5, x.numel(), 64)
    return y


def test_a_custom_op_under_torch_compile():
    x = randn(50)
    assert torch.equal(torch.compile(lambda x: halve(x) + 1)(x), x / 2 + 1)


def test_benchmarks_end():
    x = randn(64)
    assert triton.testing.do_bench(lambda: scale[(1,)](x, x, 1.0, 64, 64), warmup=1, rep=1) > 0
