// lowtide translate --mlir-to-llvmir --split-input-file %s
llvm.func @amd(%out: !llvm.ptr<1>, %x: f32) attributes {
    rocdl.kernel, rocdl.reqd_work_group_size = array<i32: 64, 2, 1>, rocdl.max_flat_work_group_size = 128 : i32,
    rocdl.waves_per_eu = 2 : i32, rocdl.unsafe_fp_atomics = true} {
  %id = rocdl.workitem.id.x range <i32, 0, 64> : i32
  // The library gives 64 bits. They are cut for a use as i32, and kept for a use as i64.
  %size = rocdl.workgroup.dim.x range <i32, 1, 65> : i32
  %sum = llvm.add %id, %size : i32
  %wide = llvm.sext %size : i32 to i64
  %wrapped = rocdl.grid.dim.y range <i32, 1, -2147483648> : i64
  llvm.store %wide, %out : i64, !llvm.ptr<1>
  rocdl.barrier
  %old = llvm.atomicrmw fadd %out, %x monotonic {rocdl.no_remote_memory} : !llvm.ptr<1>, f32
  %first = rocdl.readfirstlane %x : f32
  llvm.return
}

// -----

llvm.func @nvidia(%table: !llvm.ptr {llvm.byval = i64, nvvm.grid_constant}, %x: f32,
    %big: i128 {llvm.range = #llvm.constant_range<i128, 18446744073709551616, 5>})
    attributes {nvvm.kernel, nvvm.maxntid = array<i32: 128, 2>, nvvm.cluster_max_blocks = 4 : i32} {
  %all = llvm.mlir.constant(-1 : i32) : i32
  %lane = nvvm.read.ptx.sreg.laneid range <i32, 0, 32> : i32
  %0 = nvvm.shfl.sync bfly %all, %x, %lane, %all {return_value_and_is_valid} : f32 -> !llvm.struct<(f32, i1)>
  %1 = llvm.extractvalue %0[1] : !llvm.struct<(f32, i1)>
  %2 = nvvm.vote.sync ballot %all, %1 -> i32
  %3 = nvvm.redux.sync umax %2, %all : i32 -> i32
  %4 = nvvm.barrier #nvvm.reduction<or> %3 -> i32
  nvvm.barrier0
  llvm.return
}
