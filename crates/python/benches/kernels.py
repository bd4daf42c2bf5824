"""Tests for Triton's interpreter and for lowtide alike. Each `test_bug` should fail, and no other."""

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.language.extra import libdevice

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, device=DEVICE, dtype=dtype)


@triton.jit
def add(x, y, out, loaded, stored, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < loaded) + tl.load(y + at, at < loaded), at < stored)


def check_add(count, loaded, stored, dtype=torch.float32):
    x, y, out = (randn(count, dtype=dtype) for _ in range(3))
    add[(triton.cdiv(count, 1024),)](x, y, out, loaded, stored, 1024)
    assert torch.equal(out, x + y)


def test_bug_a_mask_leaves_out_an_element():
    check_add(1000, 1000, 999)


def test_bug_a_load_past_the_end():
    check_add(1001, 1002, 1001)


def test_bug_a_store_past_the_end():
    check_add(1001, 1001, 1002)


@triton.jit
def sum_rows(x, total):
    at = tl.arange(0, 256)
    tl.store(total + at, tl.load(total + at) + tl.load(x + 256 * tl.program_id(0) + at))


def test_bug_blocks_add_with_no_atomic():
    x, total = randn(8, 256), torch.zeros(256, device=DEVICE)
    sum_rows[(8,)](x, total)
    assert_close(total, x.sum(0))


@triton.jit
def reverse(x, scratch):
    at = tl.arange(0, 1024)
    tl.store(scratch + at, tl.load(x + at))
    tl.store(x + at, tl.load(scratch + 1023 - at))


def test_bug_a_missing_barrier():
    x = randn(1024)
    wanted = x.flip(0)
    reverse[(1,)](x, torch.empty_like(x))
    assert torch.equal(x, wanted)


@triton.jit
def multiply(a, b, c, size, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = TILE * tl.program_id(0) + tl.arange(0, TILE)[:, None]
    columns = TILE * tl.program_id(1) + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, size, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * size + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total)


def check_multiply(depth, stages):
    a, b, c = randn(512, 512, dtype=torch.float16), randn(512, 512, dtype=torch.float16), randn(512, 512)
    multiply[8, 8](a, b, c, 512, 64, depth, num_stages=stages)
    assert_close(c, a.float() @ b.float(), atol=1e-3, rtol=1e-3)


def test_bug_tiles_too_large_for_shared_memory():
    check_multiply(256, 4)


def test_sound_addition_in_bf16():
    check_add(1000, 1000, 1000, torch.bfloat16)


@triton.jit
def tanh(x):
    at = tl.arange(0, 256)
    tl.store(x + at, libdevice.tanh(tl.load(x + at)))


def test_sound_call_of_libdevice():
    x = randn(256)
    wanted = x.tanh()
    tanh[(1,)](x)
    assert_close(x, wanted)


def test_time_adding_a_million_numbers():
    check_add(1 << 20, 1 << 20, 1 << 20)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), columns < width)


def test_time_softmax_of_1000_by_1000():
    x, out = randn(1000, 1000), randn(1000, 1000)
    softmax[(1000,)](x, out, 1000, 1024)
    assert_close(out, x.softmax(1))


def test_time_f16_matrix_multiply_of_512_cubed():
    check_multiply(32, 2)
