// lowtide opt %s --convert-nvgpu-to-nvvm --canonicalize --cse
// lowtide compile %s --target sm_80 --emit mlir -o -
// lowtide compile %s --target sm_90 --emit mlir -o -
!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!tile = memref<64x64xf16, 3>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = l2promo_64b, oob = nan, interleave = none>
!a = !nvgpu.warpgroup.descriptor<tensor = memref<64x32xf16, 3>>
!b = !nvgpu.warpgroup.descriptor<tensor = memref<32x8xf16, 3>>
!sum = !nvgpu.warpgroup.accumulator<fragmented = vector<64x8xf32>>
func.func @host(%tensor: memref<*xf16>, %side: index) -> !map {
  %map = nvgpu.tma.create.descriptor %tensor box[%side, %side] : memref<*xf16> -> !map
  return %map : !map
}
gpu.module @hopper {
  gpu.func @copy(%map: !map, %x: index, %y: index, %blocks: i16, %out: memref<i1>) workgroup(%tile: !tile) kernel {
    %c0 = arith.constant 0 : index
    %bytes = arith.constant 8192 : index
    %even = arith.constant false
    %leader = nvvm.elect.sync -> i1
    %barrier = nvgpu.mbarrier.create -> !barrier
    nvgpu.mbarrier.init %barrier[%c0], %x, predicate = %leader : !barrier
    nvgpu.tma.fence.descriptor %map : !map
    nvgpu.tma.prefetch.descriptor %map : !map
    nvgpu.tma.prefetch.descriptor %map, predicate = %leader : !map
    nvgpu.mbarrier.arrive.expect_tx %barrier[%c0], %bytes : !barrier
    nvgpu.mbarrier.arrive.expect_tx %barrier[%c0], %bytes, predicate = %leader : !barrier
    nvgpu.tma.async.load %map[%x, %y], %barrier[%c0] to %tile : !map, !barrier -> !tile
    nvgpu.tma.async.load %map[%x, %y], %barrier[%c0] to %tile multicast_mask = %blocks, predicate = %leader : !map, !barrier -> !tile
    nvgpu.mbarrier.try_wait.parity %barrier[%c0], %even, %bytes : !barrier
    nvgpu.tma.async.store %tile to %map[%y, %x] : !tile -> !map
    nvgpu.tma.async.store %tile to %map[%y, %x], predicate = %leader : !tile -> !map
    %token = nvgpu.mbarrier.arrive %barrier[%c0] : !barrier -> !nvgpu.mbarrier.token
    %done = nvgpu.mbarrier.test.wait %barrier[%c0], %token : !barrier, !nvgpu.mbarrier.token
    memref.store %done, %out[] : memref<i1>
    gpu.return
  }
  // Along its rows a factor steps by 32 bytes, and transposed by 16 rows of 128.
  gpu.func @multiply(%map: !map, %out: memref<64x8xf32>) workgroup(%lhs: !tile, %rhs: !tile) kernel {
    %a = nvgpu.warpgroup.generate.descriptor %lhs, %map : !tile, !map -> !a
    %b = nvgpu.warpgroup.generate.descriptor %rhs, %map : !tile, !map -> !b
    %zero = nvgpu.warpgroup.mma.init.accumulator -> !sum
    %sum = nvgpu.warpgroup.mma %a, %b, %zero {transposeB, waitGroup = 0 : i64} : !a, !b, !sum -> !sum
    nvgpu.warpgroup.mma.store %sum, %out : !sum to memref<64x8xf32>
    gpu.return
  }
}
