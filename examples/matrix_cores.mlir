// One wave multiplies two 16x16 f16 matrices with a single MFMA instruction: C = A B^T.
//
// For AMD chips with matrix cores, from gfx908 on. Launch one block of 64 threads.
gpu.module @tiles {
  gpu.func @tile_product(%a: memref<16x16xf16>, %b: memref<16x16xf16>, %c: memref<16x16xf32>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %zeros = arith.constant dense<0.0> : vector<4xf32>

    // A lane holds four neighbours from one row of each operand, and gets four from one column of the result.
    %lane = gpu.lane_id
    %quarter, %line = affine.delinearize_index %lane into (4, 16) : index, index
    %first = affine.apply affine_map<(quarter) -> (quarter * 4)>(%quarter)

    %from_a = vector.load %a[%line, %first] : memref<16x16xf16>, vector<4xf16>
    %from_b = vector.load %b[%line, %first] : memref<16x16xf16>, vector<4xf16>
    %column = amdgpu.mfma 16x16x16 %from_a * %from_b + %zeros blgp = none : vector<4xf16>, vector<4xf16>, vector<4xf32>
    vector.transfer_write %column, %c[%first, %line] {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>}
        : vector<4xf32>, memref<16x16xf32>
    gpu.return
  }
}
