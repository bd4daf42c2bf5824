// lowtide opt %s --pass-pipeline='builtin.module(gpu.module(convert-gpu-to-rocdl),gpu-module-to-binary)'
gpu.module @halves [#rocdl.target<chip = "gfx1100", features = "+wavefrontsize64">] {
  gpu.func @crosses(%out: memref<i32>, %offset: i32, %width: i32) kernel {
    %other, %valid = gpu.shuffle xor %offset, %offset, %width : i32
    memref.store %other, %out[] : memref<i32>
    gpu.return
  }
}
