"""What only sm_90 has: TMA from Gluon and numba, specialised warps, and clusters."""

import numpy as np
import torch
import triton
import triton.language as tl
from numba_cuda_mlir import cuda
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor


@gluon.jit
def produce(a, tile, loaded):
    hopper.mbarrier.expect(loaded, 2 * 64 * 64)
    hopper.tma.async_load(a, [0, 0], loaded, tile)


@gluon.jit
def consume(out, tile, loaded):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    hopper.mbarrier.wait(loaded, 0)
    product = hopper.warpgroup_mma(tile, tile, gl.zeros([64, 64], gl.float32, layout))
    rows, columns = gl.arange(0, 64, gl.SliceLayout(1, layout)), gl.arange(0, 64, gl.SliceLayout(0, layout))
    gl.store(out + 64 * rows[:, None] + columns[None, :], product)


@gluon.jit
def square(a, out):
    tile = gl.allocate_shared_memory(gl.float16, [64, 64], a.layout)
    loaded = gl.allocate_shared_memory(gl.int64, [1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(loaded, count=1)
    gl.warp_specialize([(consume, (out, tile, loaded)), (produce, (a, tile, loaded))], [1], [24])


def test_specialised_warps_in_gluon():
    a, out = torch.randint(-3, 4, (64, 64), device="cuda").half(), torch.empty(64, 64, device="cuda")
    layout = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float16)
    square[(1,)](TensorDescriptor.from_tensor(a, [64, 64], layout), out)
    assert torch.equal(out, a.float() @ a.float())


@triton.jit
def sum_rows(x, sums):
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(x + 2048 * tl.program_id(0) + tl.arange(0, 2048))))


def test_a_reduction_across_a_cluster():
    x, sums = torch.randint(99, (3, 2048), device="cuda"), torch.empty(3, dtype=torch.int64, device="cuda")
    sum_rows[(3,)](x, sums, num_ctas=2)
    assert torch.equal(sums, x.sum(1))


@cuda.jit
def number_clusters(tensor_map, out):
    out[cuda.blockIdx.x] = cuda.intrin.block_idx_in_cluster()


def test_numba_launches_clusters_with_a_tensor_map():
    matrix, out = torch.zeros(64, 64, device="cuda"), cuda.device_array(4, np.int32)
    number_clusters[4, 1, 0, 0, 2](cuda.tensor_map.create_tensor_map_from_tensor(matrix, (32, 8)), out)
    assert out.copy_to_host().tolist() == [0, 0, 1, 1]
