// lowtide opt %s --convert-nvgpu-to-nvvm --canonicalize --cse
// lowtide compile %s --target sm_75 --emit mlir -o -
// lowtide compile %s --target gfx942 --emit mlir -o -
#shared = #gpu.address_space<workgroup>
!barriers = !nvgpu.mbarrier.group<memorySpace = #shared, num_barriers = 3>
gpu.module @ampere {
  gpu.func @copy(%source: memref<32x8xf16>, %valid: index, %out: memref<2xvector<2xf16>>) workgroup(%tile: memref<32x8xf16, #shared>) kernel {
    %c0 = arith.constant 0 : index
    %lane = gpu.thread_id x
    %whole = nvgpu.device_async_copy %source[%lane, %c0], %tile[%lane, %c0], 8 {bypassL1} : memref<32x8xf16> to memref<32x8xf16, #shared>
    %padded = nvgpu.device_async_copy %source[%lane, %c0], %tile[%lane, %c0], 4, %valid : memref<32x8xf16> to memref<32x8xf16, #shared>
    %group = nvgpu.device_async_create_group %whole, %padded
    nvgpu.device_async_wait %group {numGroups = 1 : i32}
    %tiles = nvgpu.ldmatrix %tile[%lane, %c0] {numTiles = 2 : i32, transpose = true} : memref<32x8xf16, #shared> -> vector<2x2xf16>
    %second = vector.extract %tiles[1] : vector<2xf16> from vector<2x2xf16>
    memref.store %second, %out[%c0] : memref<2xvector<2xf16>>
    gpu.return
  }
  gpu.func @dense(%a: memref<vector<2x2xbf16>>, %b: memref<vector<1x2xbf16>>, %c: memref<vector<2x2xf32>>) kernel {
    %0 = memref.load %a[] : memref<vector<2x2xbf16>>
    %1 = memref.load %b[] : memref<vector<1x2xbf16>>
    %2 = memref.load %c[] : memref<vector<2x2xf32>>
    %3 = nvgpu.mma.sync(%0, %1, %2) {mmaShape = [16, 8, 8]} : (vector<2x2xbf16>, vector<1x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
    memref.store %3, %c[] : memref<vector<2x2xf32>>
    gpu.return
  }
  gpu.func @sparse(%m: memref<vector<2x2xf16>>, %positions: vector<2xi16>) kernel {
    %0 = memref.load %m[] : memref<vector<2x2xf16>>
    %1 = nvgpu.mma.sp.sync(%0, %0, %0) metadata(%positions) {mmaShape = [16, 8, 16], sparsitySelector = 1 : i32} : (vector<2x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
    memref.store %1, %m[] : memref<vector<2x2xf16>>
    gpu.return
  }
  gpu.func @arrive(%i: index, %out: memref<i32>) kernel {
    %barriers = nvgpu.mbarrier.create -> !barriers
    nvgpu.mbarrier.init %barriers[%i], %i : !barriers
    %0 = nvgpu.mbarrier.arrive %barriers[%i] : !barriers -> !nvgpu.mbarrier.token
    %1 = nvgpu.mbarrier.arrive.nocomplete %barriers[%i], %i : !barriers -> !nvgpu.mbarrier.token
    %2 = nvgpu.mbarrier.get %barriers[%i] : !barriers -> i32
    memref.store %2, %out[] : memref<i32>
    gpu.return
  }
  gpu.func @reciprocal(%m: memref<vector<1x2xf32>>) kernel {
    %0 = memref.load %m[] : memref<vector<1x2xf32>>
    %1 = nvgpu.rcp %0 {rounding = approx, ftz} : vector<1x2xf32>
    memref.store %1, %m[] : memref<vector<1x2xf32>>
    gpu.return
  }
}
