// lowtide opt %s
// lowtide opt %s --mlir-print-op-generic
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">
module attributes {
  gpu.container_module,
  dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 32>, "dlti.endianness" = "little", i64 = dense<64> : vector<2xi64>>,
  dlti.target_system_spec = #dlti.target_system_spec<"GPU" = #dlti.target_device_spec<"lanes" = 64>>,
  app.mappings = [#gpu.warp<linear_dim_0>, #gpu.mask<0xf0>,
                  #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]
} {
  gpu.binary @built <#gpu.select_object<1>> [
    #gpu.object<#nvvm.target, properties = {O = 2}, assembly = "text">,
    #gpu.object<#rocdl.target, kernels = <[#gpu.kernel_metadata<"k", () -> (), metadata = {vgprs = 4}>]>, "\7FELF">]

  gpu.module @kernels [#nvvm.target] {
    gpu.func @together(%x: f32, %n: i32)
        workgroup(%tile: memref<4xf32, #gpu.address_space<workgroup>> {llvm.align = 16})
        private(%own: memref<1xf32, 5>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      %thread = gpu.thread_id x upper_bound 64
      %blocks = gpu.cluster_dim_blocks y
      %lane = gpu.lane_id
      %wave = gpu.subgroup_id upper_bound 2 : index
      %sum = gpu.all_reduce add %x uniform {} : (f32) -> f32
      %first = gpu.all_reduce %x {
      ^bb0(%lhs: f32, %rhs: f32):
        gpu.yield %lhs : f32
      } : (f32) -> f32
      %most = gpu.subgroup_reduce maxsi %n cluster(size = 4, stride = 2) : (i32) -> i32
      %swapped:2 = gpu.shuffle xor %x, %n, %n : f32
      %turned:2 = gpu.rotate %x, 1, 16 : f32
      %same = gpu.subgroup_broadcast %x, specific_lane %n : f32
      %part = gpu.warp_execute_on_lane_0(%lane)[32] -> (vector<1xf32>) {
        %whole = ub.poison : vector<32xf32>
        gpu.yield %whole : vector<32xf32>
      }
      %rest = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      gpu.barrier
      gpu.printf "%f\n", %sum : f32
      gpu.return
    }

    gpu.func @matrices(%m: memref<32x32xf16>, %i: index, %x: f16) {
      %a = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 32 : index} : memref<32x32xf16> -> !a
      %b = gpu.subgroup_mma_load_matrix %m[%i, %i] {leadDimension = 32 : index, transpose} : memref<32x32xf16> -> !b
      %c = gpu.subgroup_mma_constant_matrix %x : !c
      %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
      %e = gpu.subgroup_mma_elementwise addf %c, %d : (!c, !c) -> !c
      %mine = gpu.subgroup_mma_extract_thread_local %e[%i] : !c -> f16
      %f = gpu.subgroup_mma_insert_thread_local %mine, %d[%i] : f16, !c -> !c
      gpu.subgroup_mma_store_matrix %f, %m[%i, %i] {leadDimension = 32 : index} : !c, memref<32x32xf16>
      gpu.return
    }
  }

  func.func @host(%n: index, %long: i64, %bytes: i32, %x: f32) {
    %start = gpu.wait async
    %buffer, %made = gpu.alloc async [%start] (%n) : memref<?xf32>
    %filled = gpu.memset async [%made] %buffer, %x : memref<?xf32>, f32
    gpu.wait [%filled]
    gpu.launch_func @kernels::@together blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : f32, %bytes : i32)
    %done = gpu.launch_func async @built::@k clusters in (%long, %long, %long) blocks in (%long, %long, %long)
        threads in (%long, %long, %long) : i64 dynamic_shared_memory_size %bytes
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
        threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) module(@named) workgroup(%tile: memref<4xf32, 3>) {
      memref.store %x, %tile[%tx] : memref<4xf32, 3>
      gpu.terminator
    }
    gpu.dealloc %buffer : memref<?xf32>
    return
  }
}
