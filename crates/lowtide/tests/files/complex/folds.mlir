// lowtide opt %s --canonicalize
!c = complex<f32>
func.func @folded(%z: !c, %w: !c, %x: f32) -> (!c, !c, !c, !c, f32, f32) {
  %zero = complex.constant [0.0 : f32, 0.0 : f32] : !c
  %0 = complex.conj %z : !c
  %1 = complex.conj %0 : !c
  %2 = complex.sub %z, %zero : !c
  %3 = complex.sub %z, %w : !c
  %4 = complex.add %3, %w fastmath<fast> : !c
  %re = complex.re %z : !c
  %im = complex.im %z : !c
  %5 = complex.create %re, %im : !c
  %6 = complex.create %re, %x : !c
  %7 = complex.im %6 : !c
  %8 = complex.re %zero : !c
  return %1, %2, %4, %5, %7, %8 : !c, !c, !c, !c, f32, f32
}
// Each of these would change a zero's sign, a rounding or a branch.
func.func @kept(%z: !c, %w: !c) -> (!c, !c, !c) {
  %zero = complex.constant [0.0 : f32, 0.0 : f32] : !c
  %0 = complex.add %z, %zero : !c
  %1 = complex.sub %z, %w : !c
  %2 = complex.add %1, %w : !c
  %3 = complex.exp %z fastmath<fast> : !c
  %4 = complex.log %3 fastmath<fast> : !c
  return %0, %2, %4 : !c, !c, !c
}
