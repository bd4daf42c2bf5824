// lowtide opt %s
// lowtide compile %s --target gfx1250 --emit llvm-opt -o -
!near = memref<64x64xi32, 3>
gpu.module @kernels {
  func.func @products(%h: vector<16xbf16>, %a: vector<32xf8E4M3FN>, %b: vector<32xf8E5M2>, %i8: vector<32xi8>, %f: vector<8xf32>, %n: vector<8xi32>)
      -> (vector<8xf32>, vector<8xf32>, vector<8xi32>) {
    %0 = amdgpu.wmma 16x16x32 %h * %h + %f : vector<16xbf16>, vector<16xbf16>, vector<8xf32>
    %1 = amdgpu.wmma 16x16x64 %a * %b + %f : vector<32xf8E4M3FN>, vector<32xf8E5M2>, vector<8xf32>
    %2 = amdgpu.wmma 16x16x64 %i8 * %i8 + %n {clamp, unsignedA} : vector<32xi8>, vector<32xi8>, vector<8xi32>
    return %0, %1, %2 : vector<8xf32>, vector<8xf32>, vector<8xi32>
  }

  func.func @scaled_products(%a: vector<64xf8E5M2>, %b: vector<64xf4E2M1FN>, %tall: vector<128xf4E2M1FN>, %four: vector<4xf8E8M0FNU>,
                             %eight: vector<8xf8E4M3FN>, %f: vector<8xf32>, %g: vector<16xf32>) -> (vector<8xf32>, vector<16xf32>) {
    %0 = amdgpu.scaled_wmma 16x16x128 (%four * %a) * (%four * %b) + %f {a_first_scale_lane = 16 : i32, b_first_scale_lane = 0 : i32}
        : vector<4xf8E8M0FNU>, vector<64xf8E5M2>, vector<4xf8E8M0FNU>, vector<64xf4E2M1FN>, vector<8xf32>
    %1 = amdgpu.scaled_wmma 32x16x128 (%eight * %tall) * (%eight * %b) + %g {a_first_scale_lane = 0 : i32, b_first_scale_lane = 16 : i32}
        : vector<8xf8E4M3FN>, vector<128xf4E2M1FN>, vector<8xf8E4M3FN>, vector<64xf4E2M1FN>, vector<16xf32>
    return %0, %1 : vector<8xf32>, vector<16xf32>
  }

  func.func @scaled_casts(%bytes: vector<8xf8E4M3FN>, %sixes: vector<16xf6E3M2FN>, %scales: vector<4xf8E8M0FNU>) -> (vector<8xf16>, vector<16xf32>) {
    %0 = amdgpu.scaled_ext_packed_matrix %bytes scale(%scales) blockSize(32) firstScaleLane(16) firstScaleByte(3)
        : vector<8xf8E4M3FN>, vector<4xf8E8M0FNU> -> vector<8xf16>
    %1 = amdgpu.scaled_ext_packed_matrix %sixes scale(%scales) blockSize(16) firstScaleLane(0) firstScaleByte(1)
        : vector<16xf6E3M2FN>, vector<4xf8E8M0FNU> -> vector<16xf32>
    return %0, %1 : vector<8xf16>, vector<16xf32>
  }

  func.func @tiles(%far: memref<64x64xi32, 1>, %near: !near, %barrier: memref<1xi64, 3>, %rows: vector<3xi32>, %groups: vector<16xi1>) {
    %zero = arith.constant 0 : index
    %two = arith.constant 2 : index
    %eight = arith.constant 8 : i32
    %true = arith.constant true
    %base = amdgpu.make_dma_base %far[%zero, %zero], %near[%zero, %zero] : memref<64x64xi32, 1>, !near -> !amdgpu.tdm_base<i32>
    %deep = amdgpu.make_dma_descriptor %base globalSize [3, 70000, 64] globalStride [8589934592, 64, 1] sharedSize [%two, 4, 16]
        : !amdgpu.tdm_base<i32> -> !amdgpu.tdm_descriptor
    amdgpu.tensor_store_from_lds %deep : !amdgpu.tdm_descriptor
    %full = amdgpu.make_dma_descriptor %base globalSize [64, 64] globalStride [64, 1] sharedSize [8, 16] padShared(%eight every %eight)
        workgroupMask %groups earlyTimeout %true atomicBarrier(%barrier[%zero] : memref<1xi64, 3>) iterate %two, %eight, %two
        : !amdgpu.tdm_base<i32> -> !amdgpu.tdm_descriptor
    amdgpu.tensor_load_to_lds %full : !amdgpu.tdm_descriptor
    %gather = amdgpu.make_gather_dma_base %far[%zero, %zero], %near[%zero, %zero] : memref<64x64xi32, 1>, !near -> !amdgpu.tdm_gather_base<i32, i32>
    %picked = amdgpu.make_gather_dma_descriptor %gather[%rows] globalSize [64, 64] globalStride [64, 1] sharedSize [3, 16]
        : !amdgpu.tdm_gather_base<i32, i32>, vector<3xi32> -> !amdgpu.tdm_descriptor
    amdgpu.tensor_load_to_lds %picked : !amdgpu.tdm_descriptor
    amdgpu.memory_counter_wait load(1) store(2) ds(3) tensor(0)
    amdgpu.lds_barrier
    return
  }

  func.func @buffers(%m: memref<16xf32>, %i: i32) -> f32 {
    %x = amdgpu.raw_buffer_load %m[%i] : memref<16xf32>, i32 -> f32
    return %x : f32
  }
}
