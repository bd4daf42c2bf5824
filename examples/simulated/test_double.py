"""The kernel gives the right values, but its store has no mask. Try `pytest --lowtide=gfx950`."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, y, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < count))


def test_double():
    x = torch.randn(1000, device="cuda")
    y = torch.empty_like(x)
    double[(4,)](x, y, 1000, BLOCK=256)
    assert torch.equal(y, 2 * x)
