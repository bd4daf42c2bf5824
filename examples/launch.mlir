// Host code with a gpu.launch. lowtide outlines the launch as the kernel `softplus_kernel` and compiles that.
//
// The kernel calls library maths, so it needs ocml for AMD or libdevice for NVIDIA.
func.func @softplus(%values: memref<?xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %count = memref.dim %values, %c0 : memref<?xf16>
  %blocks = arith.ceildivui %count, %c128 : index

  gpu.launch blocks(%bx, %by, %bz) in (%grid_x = %blocks, %grid_y = %c1, %grid_z = %c1)
             threads(%tx, %ty, %tz) in (%size_x = %c128, %size_y = %c1, %size_z = %c1) {
    %i = affine.apply affine_map<(block, thread) -> (block * 128 + thread)>(%bx, %tx)
    %exists = arith.cmpi ult, %i, %count : index
    scf.if %exists {
      %x = memref.load %values[%i] : memref<?xf16>
      %grown = math.exp %x : f16
      %y = math.log1p %grown : f16
      memref.store %y, %values[%i] : memref<?xf16>
    }
    gpu.terminator
  }
  return
}
