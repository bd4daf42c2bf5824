// lowtide compile %s --target gfx942 --emit llvm-ir -o -
// lowtide compile %s --target gfx1201 -o -

#translation = #iree_codegen.translation_info<pipeline = None workgroup_size = [64, 2, 1] subgroup_size = 64, {llvm_func_attrs = {"amdgpu-waves-per-eu" = "2"}}>
module attributes {transform.with_named_sequence} {
  stream.executable private @copy {
    stream.executable.export public @copy workgroups(%n: index) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      stream.return %n, %c1, %c1 : index, index, index
    }
    builtin.module {
      func.func @copy(%from: !stream.binding, %unused: !stream.binding, %to: !stream.binding, %n: index) attributes {translation_info = #translation} {
        %c0 = arith.constant 0 : index
        %0 = stream.binding.subspan %from[%c0] : !stream.binding -> memref<f16>
        %1 = stream.binding.subspan %to[%c0] : !stream.binding -> memref<f16>{%n}
        %block = stream.dispatch.workgroup.id[0] : index
        %all = memref.reinterpret_cast %1 to offset: [0], sizes: [%n], strides: [1] : memref<f16> to memref<?xf16, strided<[1]>>
        %value = memref.load %0[] : memref<f16>
        memref.store %value, %all[%block] : memref<?xf16, strided<[1]>>
        return
      }
    }
  }
  func.func @host(%a: !hal.buffer_view, %b: !hal.buffer_view, %ready: !hal.fence, %done: !hal.fence) -> !hal.buffer_view {
    %c0 = arith.constant 0 : index
    %size = hal.buffer_view.dim<%b : !hal.buffer_view>[0] : index
    %0 = hal.tensor.import wait(%ready) => %a : !hal.buffer_view -> tensor<1xf16>
    %1 = hal.tensor.import wait(%ready) => %b : !hal.buffer_view -> tensor<?xf16>{%size}
    %n = tensor.dim %1, %c0 : tensor<?xf16>
    %2:2 = flow.dispatch @copy::@copy[%n](%0, %0, %1, %n) : (tensor<1xf16>, tensor<1xf16>, tensor<?xf16>{%n}, index) -> (%0, %1{%n})
    %3:2 = hal.tensor.barrier join(%2#0, %2#1 : tensor<1xf16>, tensor<?xf16>) => %done : !hal.fence
    %4 = hal.tensor.export %3#1 : tensor<?xf16>{%n} -> !hal.buffer_view
    return %4 : !hal.buffer_view
  }
}
