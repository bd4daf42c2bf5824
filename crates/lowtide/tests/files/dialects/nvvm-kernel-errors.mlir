// lowtide opt %s --split-input-file
gpu.module @too_old [#nvvm.target<chip = "sm_90a">, #nvvm.target<chip = "sm_80">] {
  func.func @f() {
    nvvm.wgmma.fence.aligned
    return
  }
}
// -----
gpu.module @unchecked [#nvvm.target<chip = "sm_80", verifyTarget = false>] {
  func.func @f() {
    nvvm.wgmma.fence.aligned
    return
  }
}
// -----
llvm.func @not_by_value(%p: !llvm.ptr {nvvm.grid_constant}) attributes {nvvm.kernel} {
  llvm.return
}
