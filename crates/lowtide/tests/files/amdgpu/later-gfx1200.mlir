// lowtide opt %s
// lowtide compile %s --target gfx1200 --emit llvm-opt -o -
// lowtide compile %s --target gfx1200 -o /dev/null
// lowtide compile %s --target gfx942 -o /dev/null
gpu.module @device {
  func.func @dots(%h: vector<2xf16>, %b: vector<2xbf16>, %i8: vector<4xi8>, %i4: vector<8xi4>, %x: vector<4xf8E4M3FN>,
                  %y: vector<4xf8E5M2>, %f: f32, %half: f16, %n: i32) -> (f32, f16, i32) {
    %0 = amdgpu.dot %h * %h + %f clamp : vector<2xf16>, vector<2xf16>, f32
    %1 = amdgpu.dot %b * %b + %0 : vector<2xbf16>, vector<2xbf16>, f32
    %2 = amdgpu.dot %x * %y + %1 : vector<4xf8E4M3FN>, vector<4xf8E5M2>, f32
    %3 = amdgpu.dot %h * %h + %half : vector<2xf16>, vector<2xf16>, f16
    %4 = amdgpu.dot %i8 * %i8 + %n : vector<4xi8>, vector<4xi8>, i32
    %5 = amdgpu.dot %i8 * %i8 + %4 {unsignedA} : vector<4xi8>, vector<4xi8>, i32
    %6 = amdgpu.dot %i4 * %i4 + %5 unsignedA unsignedB clamp : vector<8xi4>, vector<8xi4>, i32
    return %2, %3, %6 : f32, f16, i32
  }
  func.func @lanes(%x: f64, %y: f16, %from: i32, %g: memref<64xf16>, %i: index) -> (f64, f16, vector<8xf16>) {
    %0 = amdgpu.permlane_var %x, %from cross(true) : f64
    %1 = amdgpu.permlane_var %y, %from {fetch_inactive = true} : f16
    %2 = amdgpu.global_transpose_load %g[%i] : memref<64xf16> -> vector<8xf16>
    return %0, %1, %2 : f64, f16, vector<8xf16>
  }
  func.func @sparse(%a: vector<8xbf16>, %b: vector<16xbf16>, %p: vector<8xi4>, %q: vector<16xi4>, %n: vector<8xi32>,
                    %at: vector<4xi8>) -> (vector<8xbf16>, vector<8xi32>) {
    %0 = amdgpu.sparse_wmma 16x16x32 %a * %b + %a sparse(%at : vector<4xi8>) : vector<8xbf16>, vector<16xbf16>, vector<8xbf16>
    %1 = amdgpu.sparse_wmma 16x16x32 %p * %q + %n sparse(%at : vector<4xi8>) unsignedB : vector<8xi4>, vector<16xi4>, vector<8xi32>
    return %0, %1 : vector<8xbf16>, vector<8xi32>
  }
}
