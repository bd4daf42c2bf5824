// lowtide translate --mlir-to-llvmir %s
module attributes {gpu.container_module, dlti.dl_spec = #dlti.dl_spec<"dlti.endianness" = "little", i64 = dense<64> : vector<2xi64>>} {
  gpu.binary @kernels <#gpu.select_object<1>> [#gpu.object<#rocdl.target, "ELF">, #gpu.object<#nvvm.target, assembly = "PTX">]
  llvm.func @main(%data: !llvm.ptr, %n: i64, %stream: !llvm.ptr, %side: i32) {
    gpu.launch_func @kernels::@fill blocks in (%n, %n, %n) threads in (%n, %n, %n) : i64 args(%data : !llvm.ptr, %n : i64)
    gpu.launch_func <%stream : !llvm.ptr> @kernels::@fill clusters in (%side, %side, %side)
        blocks in (%side, %side, %side) threads in (%side, %side, %side) : i32 dynamic_shared_memory_size %side
    llvm.return
  }
}
