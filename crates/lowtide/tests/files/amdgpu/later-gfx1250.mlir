// lowtide opt %s
// lowtide compile %s --target gfx1250 --emit llvm-opt -o -
// lowtide compile %s --target gfx1250 -o /dev/null
// lowtide compile %s --target gfx1200 -o /dev/null
!state = !amdgpu.ds_barrier_state
!barriers = memref<2x!state, 3>
gpu.module @device {
  func.func @barriers(%out: memref<4xi32>, %waves: i32, %count: i64, %b: !barriers) {
    %c1 = arith.constant 1 : index
    amdgpu.ds_barrier_init %b[%c1], %waves : !barriers, i32
    amdgpu.ds_async_barrier_arrive %b[%c1] : !barriers
    %old = amdgpu.ds_barrier_arrive %b[%c1], %count : !barriers, i64 -> !state
    %now = amdgpu.ds_barrier_poll_state %b[%c1] : !barriers -> !state
    %0 = amdgpu.ds_barrier_state_init_count %old : !state -> i32
    %1 = amdgpu.ds_barrier_state_pending_count %old : !state -> i32
    %2 = amdgpu.ds_barrier_state_phase %old : !state -> i32
    %odd = amdgpu.ds_barrier_state_phase_parity %now : !state -> i1
    %3 = arith.extui %odd : i1 to i32
    %all = vector.from_elements %0, %1, %2, %3 : vector<4xi32>
    %c0 = arith.constant 0 : index
    vector.store %all, %out[%c0] : memref<4xi32>, vector<4xi32>
    return
  }
  func.func @loads(%g: memref<64xi8, 1>, %l: memref<64xi8, 3>, %i: index, %far: i64, %mask: i1)
      -> (vector<16xi4>, vector<3xi32>, vector<8xi8>) {
    amdgpu.global_load_async_to_lds %g[%i], %l[%i] : i8, memref<64xi8, 1>, memref<64xi8, 3>
    amdgpu.global_load_async_to_lds %g[%i], %l[%i], %mask : vector<16xi8>, memref<64xi8, 1>, memref<64xi8, 3>
    amdgpu.global_prefetch %g[%far] HT DEV : memref<64xi8, 1>
    amdgpu.global_prefetch %g[%far] NT_HT SE speculative : memref<64xi8, 1>
    %0 = amdgpu.global_transpose_load %g[%i] : memref<64xi8, 1> -> vector<16xi4>
    %1 = amdgpu.global_transpose_load %g[%i] : memref<64xi8, 1> -> vector<16xi6>
    %2 = amdgpu.transpose_load %l[%i] : memref<64xi8, 3> -> vector<8xi8>
    %words = vector.bitcast %1 : vector<16xi6> to vector<3xi32>
    return %0, %words, %2 : vector<16xi4>, vector<3xi32>, vector<8xi8>
  }
  func.func @sparse(%a: vector<16xbf16>, %b: vector<32xbf16>, %c: vector<8xf32>, %at: vector<4xi8>,
                    %p: vector<32xi8>, %q: vector<64xi8>, %n: vector<8xi32>,
                    %x: vector<32xf8E4M3FN>, %y: vector<64xf8E5M2>) -> (vector<8xf32>, vector<8xi32>) {
    %0 = amdgpu.sparse_wmma 16x16x64 %a * %b + %c sparse(%at : vector<4xi8>) reuseA : vector<16xbf16>, vector<32xbf16>, vector<8xf32>
    %1 = amdgpu.sparse_wmma 16x16x128 %p * %q + %n sparse(%at : vector<4xi8>) unsignedA clamp : vector<32xi8>, vector<64xi8>, vector<8xi32>
    %2 = amdgpu.sparse_wmma 16x16x128 %x * %y + %0 sparse(%at : vector<4xi8>) : vector<32xf8E4M3FN>, vector<64xf8E5M2>, vector<8xf32>
    return %2, %1 : vector<8xf32>, vector<8xi32>
  }
}
