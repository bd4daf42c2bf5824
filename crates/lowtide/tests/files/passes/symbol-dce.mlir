// lowtide opt %s --symbol-dce
module attributes {gpu.container_module} {
  memref.global "private" @read : memref<f32>
  memref.global "private" @unread : memref<f32>
  func.func private @only_itself() {
    call @only_itself() : () -> ()
    return
  }
  func.func private @helper() -> memref<f32> {
    %0 = memref.get_global @read : memref<f32>
    return %0 : memref<f32>
  }
  gpu.module @kernels {
    func.func private @helper()
    gpu.func @launched() kernel attributes {sym_visibility = "private"} {
      gpu.return
    }
  }
  func.func @main(%n: index) {
    %0 = call @helper() : () -> memref<f32>
    gpu.launch_func @kernels::@launched blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}
