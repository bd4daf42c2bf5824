// lowtide opt %s --gpu-launch-sink-index-computations --gpu-kernel-outlining
func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}

func.func @scale(%data: memref<?xf32>, %blocks: index) {
  %one = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    %next = arith.addi %bx, %one : index
    %x = memref.load %data[%next] : memref<?xf32>
    %y = func.call @twice(%x) : (f32) -> f32
    memref.store %y, %data[%next] : memref<?xf32>
    gpu.terminator
  }
  return
}
