// lowtide opt %s --pass-pipeline=builtin.module(gpu.module(convert-gpu-to-nvvm))
// A module's data layout holds in the modules inside it, unless they have their own.
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32>} {
  gpu.module @inherits {
    gpu.func @k(%n: index) kernel {
      gpu.return
    }
  }
  gpu.module @overrides attributes {dlti.dl_spec = #dlti.dl_spec<index = 64>} {
    gpu.func @k(%n: index) kernel {
      gpu.return
    }
  }
}
