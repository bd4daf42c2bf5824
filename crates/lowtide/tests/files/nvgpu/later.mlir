// lowtide opt %s
func.func @f(%m: memref<8xf16, 3>, %i: index, %v: vector<2xf32>, %token: !nvgpu.device.async.token) {
  %0 = nvgpu.ldmatrix %m[%i] numTiles = 1 transpose = true : memref<8xf16, 3> -> vector<1x2xf16>
  nvgpu.device_async_wait %token numGroups = 2
  %1 = nvgpu.rcp %v {approx = true, ftz = true} : vector<2xf32>
  %2 = nvgpu.rcp %v <approx = true, ftz = true> : vector<2xf32>
  %3 = "nvgpu.rcp"(%v) <{approx = true, ftz = true, rounding = #nvvm.fp_rnd_mode<none>}> : (vector<2xf32>) -> vector<2xf32>
  %4 = nvgpu.truncf %v <rnd = rz, sat = none, relu = true> : vector<2xf32> to vector<2xf16>
  %5 = nvgpu.extf %4 {relu = true} : vector<2xf16> to vector<2xf64>
  return
}
