// lowtide compile %s --target gfx942 --emit llvm-ir -o -
// lowtide compile %s --target sm_90 --emit llvm-ir -o -
gpu.module @kernels {
  gpu.func @report(%small: i8, %number: f32, %holds: i1) kernel {
    gpu.printf "\22%d\22 \\ %f\n", %small, %number : i8, f32
    cf.assert %holds, "100% wrong"
    gpu.return
  }
}
