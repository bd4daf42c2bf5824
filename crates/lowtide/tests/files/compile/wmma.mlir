// lowtide compile %s --target sm_80 --bare-pointers --emit llvm-opt -o -
// lowtide compile %s --target sm_70 --bare-pointers -o -
!a = !gpu.mma_matrix<8x16xsi8, "AOp">
!b = !gpu.mma_matrix<16x32xsi8, "BOp">
!c = !gpu.mma_matrix<8x32xi32, "COp">
gpu.module @kernels {
  gpu.func @bytes(%a: memref<8x16xi8>, %b: memref<32x16xi8>, %c: memref<8x32xi32>, %bias: i32) kernel {
    %zero = arith.constant 0 : index
    %left = gpu.subgroup_mma_load_matrix %a[%zero, %zero] {leadDimension = 16 : index} : memref<8x16xi8> -> !a
    %right = gpu.subgroup_mma_load_matrix %b[%zero, %zero] {leadDimension = 16 : index, transpose} : memref<32x16xi8> -> !b
    %start = gpu.subgroup_mma_constant_matrix %bias : !c
    %product = gpu.subgroup_mma_compute %left, %right, %start {b_transpose} : !a, !b -> !c
    %negated = gpu.subgroup_mma_elementwise negates %product : (!c) -> !c
    %first = gpu.subgroup_mma_extract_thread_local %product[%zero] : !c -> i32
    %result = gpu.subgroup_mma_insert_thread_local %first, %negated[%zero] : i32, !c -> !c
    gpu.subgroup_mma_store_matrix %result, %c[%zero, %zero] {leadDimension = 32 : index} : !c, memref<8x32xi32>
    gpu.return
  }
}
