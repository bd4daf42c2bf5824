// lowtide compile %s --target sm_90 --emit llvm-opt -o -
gpu.module @kernels {
  func.func @swaps_halves(%lane: index, %part: vector<1xi32>) -> vector<1xi32> {
    %swapped = gpu.warp_execute_on_lane_0(%lane)[2] args(%part : vector<1xi32>) -> (vector<1xi32>) {
    ^bb0(%whole: vector<2xi32>):
      %reversed = vector.shuffle %whole, %whole [1, 0] : vector<2xi32>, vector<2xi32>
      gpu.yield %reversed : vector<2xi32>
    }
    return %swapped : vector<1xi32>
  }
}
