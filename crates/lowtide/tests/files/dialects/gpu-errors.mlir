// lowtide opt %s --split-input-file --output-split-marker=
func.func @f(%n: index) {
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
// -----
module attributes {gpu.container_module} {
gpu.module @m {  }
func.func @f(%n: index) {
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
}
// -----
module attributes {gpu.container_module} {
gpu.module @m { gpu.func @k() { gpu.return } }
func.func @f(%n: index) {
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
  return
}
}
// -----
module attributes {gpu.container_module} {
gpu.module @m { gpu.func @k(%x: f32) kernel { gpu.return } }
func.func @f(%n: index) {
  gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
  return
}
}
// -----
gpu.module @m { gpu.func @k(%x: f32) -> f32 kernel { gpu.return %x : f32 } }
// -----
gpu.module @m { gpu.func @k() workgroup(%b: memref<4xf32, #gpu.address_space<private>>) { gpu.return } }
// -----
func.func private @f() attributes {gpu.known_block_size = array<i32: 64>}
// -----
func.func @f(%x: f32) {
  %0 = gpu.all_reduce xor %x {} : (f32) -> f32
  return
}
// -----
func.func @f(%x: f32) {
  %0 = gpu.subgroup_reduce add %x cluster(size = 3) : (f32) -> f32
  return
}
// -----
func.func @f(%x: f32) {
  %0:2 = gpu.rotate %x, 16, 16 : f32
  return
}
// -----
func.func @f() {
  %0 = gpu.dynamic_shared_memory : memref<?xi8>
  return
}
// -----
func.func @f(%a: !gpu.mma_matrix<16x16xf16, "AOp">, %c: !gpu.mma_matrix<16x16xf16, "COp">) {
  %0 = gpu.subgroup_mma_compute %a, %a, %c : !gpu.mma_matrix<16x16xf16, "AOp">, !gpu.mma_matrix<16x16xf16, "AOp"> -> !gpu.mma_matrix<16x16xf16, "COp">
  return
}
// -----
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32, index = 64>} {}
// -----
module attributes {dlti.dl_spec = #dlti.dl_spec<i64 = dense<[64, 32]> : vector<2xi64>>} {}
