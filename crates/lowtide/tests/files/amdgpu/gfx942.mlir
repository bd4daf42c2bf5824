// lowtide opt %s
// lowtide compile %s --target gfx942 --emit llvm-opt -o -
!fat = memref<4x8xf32, #amdgpu.address_space<fat_raw_buffer>>
!tall = memref<?x8xf32, #amdgpu.address_space<fat_raw_buffer>>
gpu.module @kernels {
  func.func @raw_loads(%rows: memref<4x?xi8>, %cell: memref<f16>, %i: i32) -> (i8, vector<2xi8>, vector<8xi8>, f16) {
    %0 = amdgpu.raw_buffer_load %rows[%i, %i] : memref<4x?xi8>, i32, i32 -> i8
    %1 = amdgpu.raw_buffer_load {boundsCheck = false} %rows[%i, %i] : memref<4x?xi8>, i32, i32 -> vector<2xi8>
    %2 = amdgpu.raw_buffer_load {indexOffset = 3 : i32} %rows[%i, %i] sgprOffset %i : memref<4x?xi8>, i32, i32 -> vector<8xi8>
    %3 = amdgpu.raw_buffer_load %cell[] : memref<f16> -> f16
    return %0, %1, %2, %3 : i8, vector<2xi8>, vector<8xi8>, f16
  }

  func.func @raw_updates(%floats: memref<16xf32, strided<[1], offset: 4>>, %ints: memref<16xi32>, %halves: memref<16xf16>,
                         %i: i32, %x: f32, %one: vector<1xf32>, %pair: vector<2xf16>) -> f32 {
    amdgpu.raw_buffer_store {indexOffset = 3 : i32} %one -> %floats[%i] sgprOffset %i : vector<1xf32> -> memref<16xf32, strided<[1], offset: 4>>, i32
    amdgpu.raw_buffer_atomic_fadd %pair -> %halves[%i] : vector<2xf16> -> memref<16xf16>, i32
    amdgpu.raw_buffer_atomic_smax %i -> %ints[%i] : i32 -> memref<16xi32>, i32
    amdgpu.raw_buffer_atomic_umin %i -> %ints[%i] : i32 -> memref<16xi32>, i32
    %old = amdgpu.raw_buffer_atomic_cmpswap %x, %x -> %floats[%i] : f32 -> memref<16xf32, strided<[1], offset: 4>>, i32
    return %old : f32
  }

  func.func @fat_buffers(%m: memref<4x8xf32, strided<[8, 1], offset: ?>, 1>, %plain: memref<?x8xf32>, %bytes: i64, %stride: i14, %i: index) {
    %0 = amdgpu.fat_raw_buffer_cast %m validBytes(%bytes) cacheSwizzleStride(%stride) resetOffset
        : memref<4x8xf32, strided<[8, 1], offset: ?>, 1> to !fat
    %1 = amdgpu.fat_raw_buffer_cast %plain boundsCheck(false) : memref<?x8xf32> to !tall
    %x = memref.load %0[%i, %i] : !fat
    memref.store %x, %1[%i, %i] : !tall
    return
  }

  func.func @to_workgroup(%far: memref<64xf16, 1>, %near: memref<8x8xf16, 3>, %i: index) {
    amdgpu.gather_to_lds %far[%i], %near[%i, %i] : vector<2xf16>, memref<64xf16, 1>, memref<8x8xf16, 3>
    amdgpu.memory_counter_wait load(17) ds(2)
    amdgpu.lds_barrier
    amdgpu.sched_barrier allow = <valu|ds_read>
    return
  }

  func.func @lanes(%old: f16, %x: f16, %wide: f64, %row: vector<3xf16>) -> (f16, f64, f64, vector<3xf16>) {
    %0 = amdgpu.dpp %old %x quad_perm([1 : i32, 0 : i32, 3 : i32, 2 : i32]) {bound_ctrl = true} : f16
    %1 = amdgpu.dpp %wide %wide row_shr(3 : i32) {row_mask = 10 : i32} : f64
    %2 = amdgpu.dpp %wide %1 row_bcast_15 : f64
    %3 = amdgpu.swizzle_bitmode %row 31 2 5 : vector<3xf16>
    return %0, %1, %2, %3 : f16, f64, f64, vector<3xf16>
  }

  func.func @small_floats(%one: f8E5M2FNUZ, %four: vector<4xf8E4M3FNUZ>, %x: f32, %seed: i32)
      -> (f32, vector<2xf32>, vector<4xf8E4M3FNUZ>, vector<4xf8E5M2FNUZ>, vector<4xf8E4M3FNUZ>) {
    %0 = amdgpu.ext_packed_fp8 %one[0] : f8E5M2FNUZ to f32
    %1 = amdgpu.ext_packed_fp8 %four[1] : vector<4xf8E4M3FNUZ> to vector<2xf32>
    %2 = amdgpu.packed_trunc_2xfp8 %x, %0 into %four[word 1] : f32 to vector<4xf8E4M3FNUZ> into vector<4xf8E4M3FNUZ>
    %3 = amdgpu.packed_trunc_2xfp8 %x, undef into undef[word 0] : f32 to vector<4xf8E5M2FNUZ>
    %4 = amdgpu.packed_stoch_round_fp8 %x + %seed into %four[2] : f32 to vector<4xf8E4M3FNUZ> into vector<4xf8E4M3FNUZ>
    return %0, %1, %2, %3, %4 : f32, vector<2xf32>, vector<4xf8E4M3FNUZ>, vector<4xf8E5M2FNUZ>, vector<4xf8E4M3FNUZ>
  }

  func.func @sparse(%a: vector<4xbf16>, %b: vector<8xbf16>, %c: vector<4xf32>, %at: vector<4xi8>,
                    %a8: vector<8xi8>, %b8: vector<16xi8>, %c8: vector<16xi32>, %at8: vector<2xi16>) -> (vector<4xf32>, vector<16xi32>) {
    %0 = amdgpu.sparse_mfma 16x16x32 %a * %b + %c sparse(%at : vector<4xi8>) {abid = 1 : i32} : vector<4xbf16>, vector<8xbf16>, vector<4xf32>
    %1 = amdgpu.sparse_mfma 32x32x32 %a8 * %b8 + %c8 sparse(%at8 : vector<2xi16>) : vector<8xi8>, vector<16xi8>, vector<16xi32>
    return %0, %1 : vector<4xf32>, vector<16xi32>
  }
}
