"""Tests a kernel on a machine with no GPU: `pytest examples/python`."""

from pathlib import Path

import numpy as np
import pytest

import lowtide

SAXPY = Path(__file__).with_name("saxpy.mlir").read_text()


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "sm_90"])
@pytest.mark.parametrize("n", [1, 256, 1000])
def test_it_matches_numpy(target, n):
    x, y = np.random.default_rng(0).random((2, n), dtype=np.float32)
    expected = 2.5 * x + y
    lowtide.run(SAXPY, kernel="saxpy", target=target, grid=(4, 1, 1), block=(256, 1, 1), args=[2.5, x, y, n])
    np.testing.assert_allclose(y, expected, rtol=1e-6)


def test_a_length_that_is_too_large_is_caught():
    x, y = np.ones((2, 100), np.float32)
    with pytest.raises(lowtide.Error, match="out of bounds") as caught:
        lowtide.run(SAXPY, kernel="saxpy", block=128, args=[2.5, x, y, 101])
    assert caught.value.diagnostics[0].location.line == 7


def test_it_fills_the_chip():
    report = lowtide.compile(SAXPY, target="gfx942").kernels[0].report()
    assert report.registers.spill_bytes == 0
    assert report.occupancy.waves == report.occupancy.max_waves
