// lowtide compile %s --target gfx942 --emit mlir -o -
// lowtide compile %s --target sm_90 --emit mlir -o -
gpu.module @kernels {
  func.func @by_type(%h: f16, %b: bf16, %f: f32, %d: vector<2xf64>) -> (f16, bf16, f32, vector<2xf64>, i1) {
    %0 = math.sin %h : f16
    %1 = math.tanh %b : bf16
    %2 = math.cos %f fastmath<afn> : f32
    %3 = math.atan2 %d, %d : vector<2xf64>
    %4 = math.isfinite %f : f32
    return %0, %1, %2, %3, %4 : f16, bf16, f32, vector<2xf64>, i1
  }
}
