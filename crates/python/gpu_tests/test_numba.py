"""Ordinary numba-cuda-mlir tests. Nothing here knows of lowtide."""

import numpy as np
import pytest
import torch
from numba_cuda_mlir import cuda
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore:Grid size|Host array")


@cuda.jit
def add(x, amount):
    at = cuda.grid(1)
    if at < len(x):
        x[at] += amount


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint64, np.float16, np.float32, np.complex64])
def test_scalars_and_elements_of_each_type(kind):
    x = cuda.to_device(np.arange(5).astype(kind))
    add[1, 32](x, kind(3))
    assert x.copy_to_host().tolist() == [3, 4, 5, 6, 7]


def test_each_kind_of_array():
    managed, mapped, host = cuda.managed_array(4), cuda.mapped_array(4), np.zeros(8)
    managed[:] = mapped[:] = 0
    tensor = torch.zeros(4, 2, device="cuda", dtype=torch.float64)
    for array in managed, mapped, host[:4], tensor[:, 0], cuda.as_cuda_array(tensor[:, 1]):
        add.forall(4)(array, 2.0)
    cuda.synchronize()
    assert [array.sum() for array in (managed, mapped, host, tensor)] == [8, 8, 8, 16]


def test_a_device_array_from_the_host():
    x = cuda.to_device(np.zeros((3, 4), np.int32, order="F"))
    x[1] = 7
    x[2, 3] = 9
    add[1, 3](x[:, 0], 1)
    assert x.copy_to_host().tolist() == [[1, 0, 0, 0], [8, 7, 7, 7], [1, 0, 0, 9]] and x[1, 0] == 8
    square = cuda.to_device(np.arange(6.0).reshape(2, 3))
    assert_array_equal(square.T.copy_to_host(), np.arange(6.0).reshape(2, 3).T)


def test_torch_shares_a_device_array():
    x = cuda.to_device(np.arange(3.0))
    torch.as_tensor(x, device="cuda").mul_(2)
    assert x.copy_to_host().tolist() == [0, 2, 4]


def test_streams_and_events():
    stream, start, end = cuda.stream(), cuda.event(), cuda.event()
    pinned = cuda.pinned_array(9, np.int64)
    pinned[:] = 1
    with stream.auto_synchronize():
        start.record(stream)
        x = cuda.to_device(pinned, stream)
        add[1, 9, stream](x, 4)
        x.copy_to_host(pinned, stream)
        end.record(stream)
    assert pinned.tolist() == [5] * 9 and cuda.event_elapsed_time(start, end) >= 0
    assert cuda.get_current_device().WARP_SIZE == 32 and len(cuda.gpus) == 1


WEIGHTS = np.array([1.0, 10.0, 100.0])


@cuda.jit("void(float64[::1], float32, int32)")
def weigh(x, factor, count):
    weights, own = cuda.const.array_like(WEIGHTS), cuda.local.array(3, np.float64)
    for at in range(count):
        own[at] = factor * weights[at]
    x[cuda.threadIdx.x] = own[cuda.threadIdx.x % count]


def test_a_stated_signature_with_constant_and_local_arrays():
    x = cuda.device_array(4)
    weigh[1, 4](x, 2, 3)
    assert x.copy_to_host().tolist() == [2, 20, 200, 2]


@cuda.jit
def move(particles, arrays, is_forward, *step):
    at = cuda.grid(1)
    particles[at].position += step[0] * particles[at].speed * (1 if is_forward else -1)
    arrays[0][at] = arrays[1][at] + step[1]


def test_records_and_tuples():
    particles = np.ones(4, np.dtype([("speed", np.int16), ("position", np.float64)], align=True))
    arrays = (cuda.device_array(4), cuda.to_device(np.arange(4.0)))
    move[1, 4](particles, arrays, False, 0.5, 3)
    assert particles["position"].tolist() == [0.5] * 4 and arrays[0].copy_to_host().tolist() == [3, 4, 5, 6]


@cuda.jit(debug=True, opt=False)
def invert(x):
    at = cuda.threadIdx.x
    if x[at] < 0:
        raise ValueError("negative")
    if x[at] >= 100:
        raise IndexError
    x[at] = 60 // x[at]


@pytest.mark.parametrize("bad, error", [(-1, ValueError), (100, IndexError)])
def test_exceptions(bad, error):
    with pytest.raises(error):
        invert[1, 2](np.array([5, bad]))
    x = np.array([5, 6])
    invert[1, 2](x)
    assert x.tolist() == [12, 10]


@cuda.jit
def vote(x, out):
    at = cuda.threadIdx.x
    out[0, at] = cuda.ballot_sync(0xFFFFFFFF, x[at] > 0)
    out[1, at] = cuda.match_any_sync(0xFFFFFFFF, x[at] // 4)
    out[2, at] = cuda.popc(x[at]) + cuda.shfl_xor_sync(0xFFFFFFFF, at, 1)


def test_votes():
    x, out = np.arange(32) % 2 * 3, np.zeros((3, 32), np.int64)
    vote[1, 32](x, out)
    assert (out[0] & 0xFFFFFFFF == 0xAAAAAAAA).all() and (out[1] & 0xFFFFFFFF == 0xFFFFFFFF).all()
    assert_array_equal(out[2], x // 3 * 2 + (np.arange(32) ^ 1))


@cuda.jit
def rotate(x):
    grid, at = cuda.cg.this_grid(), cuda.grid(1)
    taken = x[(at + 32) % len(x)]
    grid.sync()
    x[at] = taken


def test_a_barrier_for_the_grid():
    x = np.arange(96)
    rotate[3, 32](x)
    assert_array_equal(x, np.roll(np.arange(96), -32))


@cuda.jit
def add_halves(x, out):
    out[cuda.threadIdx.x] = (x[:2] + x[2:])[cuda.threadIdx.x]


def test_a_temporary_array():
    out = np.zeros(2)
    add_halves[1, 2](np.arange(4.0), out)
    assert out.tolist() == [2, 4]


@cuda.jit
def greet(x):
    print("thread", cuda.threadIdx.x, "has", x[cuda.threadIdx.x])


def test_printing(capfd):
    greet[1, 2](np.array([1.5, 2.5]))
    cuda.synchronize()
    assert capfd.readouterr().out == "thread 0 has 1.500000\nthread 1 has 2.500000\n"
