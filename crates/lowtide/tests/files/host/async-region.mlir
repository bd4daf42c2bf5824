// lowtide opt %s --gpu-async-region
func.func @chain(%n: index, %host: memref<?xf32>, %x: f32, %flag: i1) {
  %device = gpu.alloc (%n) : memref<?xf32>
  %pure = arith.addf %x, %x : f32
  gpu.memset %device, %pure : memref<?xf32>, f32
  gpu.memcpy %host, %device : memref<?xf32>, memref<?xf32>
  %first = memref.load %host[%n] : memref<?xf32>
  scf.if %flag {
    gpu.memset %device, %first : memref<?xf32>, f32
  }
  gpu.dealloc %device : memref<?xf32>
  gpu.wait
  return
}
