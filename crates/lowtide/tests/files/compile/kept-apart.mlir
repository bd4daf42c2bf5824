// lowtide compile %s --target sm_90 --module names --emit llvm-ir -o -
// lowtide compile %s --target gfx942 --module names --emit llvm-ir -o -
// lowtide compile %s --target sm_90 --module bytes --emit llvm-ir -o -
// lowtide compile %s --target gfx942 --module rounded_once --emit llvm-ir -o -
// lowtide compile %s --target sm_90 --module rounded_once --emit llvm-ir -o -

// Each of these names is one that LLVM, ptxas or a device library has its own use for.
gpu.module @names {
  memref.global "private" @k_param_0 : memref<i32> = dense<1>
  memref.global "private" @k.kd : memref<i32> = dense<2>
  memref.global "private" @function_name : memref<i32> = dense<3>
  func.func private @__ockl_get_local_size() {
    return
  }
  gpu.func @k(%out: !llvm.ptr) kernel {
    func.call @__ockl_get_local_size() : () -> ()
    %size = gpu.block_dim x
    %number = arith.index_cast %size : index to i32
    llvm.store %number, %out : i32, !llvm.ptr
    gpu.return
  }
}

// A view may read bytes as any type that fits in them. An `i24` has four bytes to itself.
gpu.module @bytes {
  memref.global "private" @table : memref<8xi8> = dense<1>
  memref.global "private" @samples : memref<3xi24> = dense<[1, 0, -1]>
  gpu.func @k(%at: index, %value: i8)
      workgroup(%odd: memref<3xi8, #gpu.address_space<workgroup>>, %raw: memref<64xi8, #gpu.address_space<workgroup>>)
      private(%own: memref<32xi8, #gpu.address_space<private>>) kernel {
    memref.store %value, %odd[%at] : memref<3xi8, #gpu.address_space<workgroup>>
    memref.store %value, %raw[%at] : memref<64xi8, #gpu.address_space<workgroup>>
    memref.store %value, %own[%at] : memref<32xi8, #gpu.address_space<private>>
    gpu.return
  }
}

gpu.module @rounded_once {
  func.func @fused(%half: f16, %pair: vector<2xf32>) -> (f16, vector<2xf32>) {
    %scalar = math.fma %half, %half, %half : f16
    %row = vector.fma %pair, %pair, %pair : vector<2xf32>
    return %scalar, %row : f16, vector<2xf32>
  }
}
