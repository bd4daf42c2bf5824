// lowtide compile %s --target gfx90a -o -
// lowtide compile %s --target gfx942 -o -
// lowtide compile %s --target gfx950 -o -
// lowtide compile %s --target gfx1201 -o -
// lowtide compile %s --target sm_90 -o -
gpu.module @kernels {
  func.func @f(%x: f8E4M3FN, %a: vector<16xf16>, %c: vector<8xf32>) -> (f32, vector<8xf32>) {
    %0 = amdgpu.ext_packed_fp8 %x[0] : f8E4M3FN to f32
    %1 = amdgpu.wmma 16x16x16 %a * %a + %c : vector<16xf16>, vector<16xf16>, vector<8xf32>
    return %0, %1 : f32, vector<8xf32>
  }
}
