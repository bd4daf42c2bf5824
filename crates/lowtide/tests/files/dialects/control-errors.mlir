// lowtide opt %s --split-input-file --output-split-marker=
func.func @f(%n: i32) {
  %0 = index.casts %n : i32 to i64
  return
}
// -----
func.func @f(%c: i1) {
  cf.cond_br %c weights([1]), ^next, ^next
  ^next:
  return
}
// -----
func.func @f(%c: i1, %n: i32) {
  %0 = scf.if %c -> i32 { scf.yield %n : i32 }
  return
}
// -----
func.func @f(%i: index, %x: f32) {
  %0 = scf.for %k = %i to %i step %i iter_args(%a = %x) -> f32 { scf.yield %k : index }
  return
}
// -----
func.func @f(%i: index) {
  scf.index_switch %i case 1 {} case 1 {} default {}
  return
}
// -----
func.func @f(%c: i1) {
  scf.while : () -> () { scf.yield } do { scf.yield }
  return
}
// -----
func.func @f(%i: index) {
  %zero = arith.constant 0 : index
  scf.parallel (%k) = (%i) to (%i) step (%zero) {}
  return
}
// -----
func.func @f() {
  scf.forall (%a, %b) in (2, 2) {} {mapping = [#gpu.thread<x>]}
  return
}
// -----
func.func @f(%t: tensor<4xf32>) {
  %0 = linalg.copy ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return
}
