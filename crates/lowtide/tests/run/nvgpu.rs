//! Ampere's path from global memory through shared memory to the tensor cores.

use lowtide::{Argument, Buffer};

use crate::launch;

/// A is 16x8, and B is given by its columns. Both are `f32`, copied with `cp.async` and read with `ldmatrix`.
const MULTIPLY: &str = "
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %row = arith.remui %thread, %c16 : index
    %half = arith.divui %thread, %c16 : index
    %column = arith.muli %half, %c4 : index
    %0 = nvgpu.device_async_copy %a[%row, %column], %near_a[%row, %column], 4 {bypassL1} : memref<16x8xf32> to memref<16x8xf32, 3>
    %quad = arith.divui %thread, %c4 : index
    %member = arith.remui %thread, %c4 : index
    %pair = arith.muli %member, %c2 : index
    %1 = nvgpu.device_async_copy %columns[%quad, %pair], %near_b[%quad, %pair], 2, %c1 : memref<8x8xf32> to memref<8x8xf32, 3>
    %2 = nvgpu.device_async_create_group %0, %1
    nvgpu.device_async_wait %2
    gpu.barrier
    %lhs = nvgpu.ldmatrix %near_a[%row, %column] {numTiles = 4 : i32, transpose = false} : memref<16x8xf32, 3> -> vector<4x1xf32>
    %line = arith.remui %thread, %c8 : index
    %tile = arith.divui %thread, %c8 : index
    %depth = arith.muli %tile, %c4 : index
    %rhs = nvgpu.ldmatrix %near_b[%line, %depth] {numTiles = 2 : i32, transpose = false} : memref<8x8xf32, 3> -> vector<2x1xf32>
    %ones = arith.constant dense<1.0> : vector<2x2xf32>
    %sum = nvgpu.mma.sync(%lhs, %rhs, %ones) {mmaShape = [16, 8, 8], tf32Enabled} : (vector<4x1xf32>, vector<2x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>
    %upper = vector.extract %sum[0] : vector<2xf32> from vector<2x2xf32>
    %lower = vector.extract %sum[1] : vector<2xf32> from vector<2x2xf32>
    %below = arith.addi %quad, %c8 : index
    vector.store %upper, %c[%quad, %pair] : memref<16x8xf32>, vector<2xf32>
    vector.store %lower, %c[%below, %pair] : memref<16x8xf32>, vector<2xf32>";

#[test]
fn copies_loads_and_a_multiply_give_the_product() {
    let signature = "(%a: memref<16x8xf32>, %columns: memref<8x8xf32>, %c: memref<16x8xf32>)
        workgroup(%near_a: memref<16x8xf32, 3>, %near_b: memref<8x8xf32, 3>)";
    let mut a: Vec<f32> = (0..128u8).map(f32::from).collect();
    let mut columns: Vec<f32> = (0..64u8).map(|index| f32::from(index * 3 % 11)).collect();
    let mut c = vec![0f32; 128];
    let mut arguments = [&mut a, &mut columns, &mut c].map(|buffer| {
        let rows = buffer.len() / 8;
        Argument::Buffer(Buffer::new(&mut buffer[..]).shape(&[rows, 8]))
    });
    launch("sm_80", (signature, MULTIPLY), [1, 32], &mut arguments).unwrap();
    // Each copy of B reads one element of two, and fills in a zero for the other.
    let entry =
        |at: usize| (0..8).step_by(2).map(|k| a[at / 8 * 8 + k] * columns[at % 8 * 8 + k]).sum::<f32>() + 1.0;
    assert_eq!(c, (0..128).map(entry).collect::<Vec<_>>());
}
