// lowtide opt %s
func.func @every_op(%z: complex<f32>, %x: f16, %n: i8) attributes {unit = #complex.number<:f16 0.0, -1.0>} {
  %abs = complex.abs %z : complex<f32>
  %angle = complex.angle %z : complex<f32>
  %conj = complex.conj %z : complex<f32>
  %cos = complex.cos %z : complex<f32>
  %exp = complex.exp %z : complex<f32>
  %expm1 = complex.expm1 %z : complex<f32>
  %im = complex.im %z : complex<f32>
  %log = complex.log %z : complex<f32>
  %log1p = complex.log1p %z : complex<f32>
  %neg = complex.neg %z : complex<f32>
  %re = complex.re %z : complex<f32>
  %rsqrt = complex.rsqrt %z : complex<f32>
  %sign = complex.sign %z : complex<f32>
  %sin = complex.sin %z : complex<f32>
  %sqrt = complex.sqrt %z : complex<f32>
  %tan = complex.tan %z : complex<f32>
  %tanh = complex.tanh %z : complex<f32>
  %add = complex.add %z, %z : complex<f32>
  %atan2 = complex.atan2 %z, %z : complex<f32>
  %div = complex.div %z, %z : complex<f32>
  %eq = complex.eq %z, %z : complex<f32>
  %mul = complex.mul %z, %z : complex<f32>
  %neq = complex.neq %z, %z : complex<f32>
  %pow = complex.pow %z, %z : complex<f32>
  %sub = complex.sub %z, %z : complex<f32>
  %fast = complex.mul %z, %z fastmath<nnan,contract> : complex<f32>
  %powi = complex.powi %z, %n fastmath<fast> : complex<f32>, i8
  %pair = complex.create %x, %x : complex<f16>
  %bits = complex.bitcast %pair : complex<f16> to i32
  %whole = complex.constant [3 : i8, -4 : i8] : complex<i8>
  return
}
